"""The folder that a server serves. Every name in a request becomes a path here, and nowhere else."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nutchscrapy.config.areas.storage import Storage
from nutchscrapy.errors import InputError, NutchError, suggestion
from nutchscrapy.server.errors import Forbidden, NotFound
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.files import DEFAULT_STORAGE, Folder

SEED_LISTS = "seedFiles"
USUAL_CRAWL = "crawl"

# Not hidden, not a flag or a home folder, and with no backslash or control character.
_NAME = re.compile(r"(?![.~\s-])[^\\\x00-\x1f\x7f-\x9f\ud800-\udfff]+")
_LONGEST_NAME_BYTES = 255
_DEEPEST = 8
# A job's log quotes the seed lines it rejects, so settings and credentials must not pass for seeds.
_SEED_ENDINGS = ("", ".txt", ".text", ".csv", ".tsv", ".list", ".lst", ".seeds", ".urls", ".gz")
# Jobs would take `conf` for their configuration, and `crawldb` would make the whole folder one crawl.
_RESERVED = ("conf", "crawldb", SEED_LISTS.lower())
# A stray folder in one of these would break its crawl.
_PARTS = {
    "crawldb",
    "linkdb",
    "hostdb",
    "pagedb",
    "segments",
    "index",
    "cluster",
    "sitemaps",
    "webgraphdb",
    "audit",
}


class ServedFolder:
    """Either one crawl, or a folder with a crawl in each of its folders."""

    def __init__(self, location: str, storage: Storage = DEFAULT_STORAGE) -> None:
        given = Folder(location, storage)
        if given.is_file() or not given.exists():
            raise InputError(
                f"there is no folder {location}: to start a crawl in the browser, "
                "run `nutchscrapy nutchserver` with no folder"
            )
        self._is_crawl = False
        self._is_local = not given.is_remote
        self.root = Folder(os.path.realpath(location), storage) if self._is_local else given

    @property
    def is_one_crawl(self) -> bool:
        # An empty folder may become a crawl, but a crawl never becomes a folder of them.
        self._is_crawl = self._is_crawl or CrawlFolder(self.root).exists()
        return self._is_crawl

    def crawl_ids(self) -> list[str]:
        if self.is_one_crawl:
            return [self.root.name]
        found = []
        for name in self.root.names():
            with suppress(NutchError, OSError):
                if CrawlFolder(self.below(name)).exists():
                    found.append(name)
        return found

    def unserved(self) -> list[tuple[str, str]]:
        """The crawls in the folder that no request may name, each with the reason."""
        found = []
        for name in () if self.is_one_crawl else self.root.names():
            try:
                self.crawl(name)
            except Forbidden as refusal:
                with suppress(NutchError, OSError):
                    found += [(name, str(refusal))] if CrawlFolder(self.root / name).exists() else []
        return found

    def default_id(self) -> str:
        ids = self.crawl_ids()
        return ids[0] if ids and USUAL_CRAWL not in ids else USUAL_CRAWL

    def crawl(self, crawl_id: str | None) -> CrawlFolder:
        """The place of a crawl, which may not have been made yet."""
        if self.is_one_crawl:
            if crawl_id and crawl_id != self.root.name:
                raise NotFound(
                    f"this server has only the crawl {self.root.name!r}: serve its parent folder to have more"
                )
            return CrawlFolder(self.root)
        crawl_id = crawl_id or self.default_id()
        if "/" in crawl_id or crawl_id.lower() in _RESERVED:
            raise Forbidden(f"a crawl cannot be named {crawl_id!r}")
        folder = self.below(crawl_id)
        for entry in self._entries(folder.path, depth=2):
            if entry.is_symlink():
                self._confine(Path(entry), crawl_id)
        return CrawlFolder(folder)

    def existing_crawl(self, crawl_id: str | None) -> CrawlFolder:
        crawl = self.crawl(crawl_id)
        if not crawl.exists():
            name = self.id_of(crawl)
            raise NotFound(f"there is no crawl {name!r}{suggestion(name, self.crawl_ids())}")
        return crawl

    def id_of(self, crawl: CrawlFolder) -> str:
        return crawl.root.location.rstrip("/").rpartition("/")[2]

    def part_of(self, crawl: CrawlFolder, path: str) -> Folder:
        """A table or segment, named as Nutch names it: `crawl/segments/20270103032305`."""
        name, _, rest = path.partition("/")
        if name != self.id_of(crawl) or not rest:
            raise Forbidden(f"{path!r} is not a path in the crawl, such as {self.id_of(crawl)}/crawldb")
        return self.below(rest if self.is_one_crawl else path)

    def output(self, path: str) -> Folder:
        names = path.lower().split("/")
        if names[0] in _RESERVED or not _PARTS.isdisjoint(names[:2]):
            raise Forbidden(f"nothing can be written to {path!r}")
        return self.below(path)

    def seeds(self, path: str) -> Folder:
        found = self.below(path)
        if not (found.exists() or found.is_file()):
            raise NotFound(f"there are no seeds at {path!r}")
        for entry in (found.path, *map(Path, self._entries(found.path, _DEEPEST))) if self._is_local else ():
            self._confine(entry, path)
            if entry.is_dir():
                # The walk does not follow links, but inject does.
                if entry.is_symlink() or len(entry.relative_to(found.path).parts) == _DEEPEST:
                    raise Forbidden(f"{path!r} has a link to a folder, or folders {_DEEPEST} deep")
            elif entry.resolve().suffix.lower() not in _SEED_ENDINGS and not entry.name.startswith("."):
                raise Forbidden(f"{entry.name!r} is not a seed file: name it .txt or .csv")
        return found

    def below(self, path: str) -> Folder:
        names, folder = path.removesuffix("/").split("/"), self.root
        if len(names) > _DEEPEST or not all(map(_is_plain, names)):
            raise Forbidden(f"{path!r} is not a plain name or path within the server's folder")
        for name in names:
            folder /= name
        self._confine(folder.path, path)
        return folder

    def _confine(self, path: Path, named: str) -> None:
        if self._is_local and not Path(os.path.realpath(path)).is_relative_to(self.root.path):
            raise Forbidden(f"{named!r} leads out of the server's folder by a symbolic link")

    def _entries(self, folder: Path, depth: int) -> Iterator[os.DirEntry[str]]:
        """The files and links down to a depth, and the folders at that depth."""
        if self._is_local and folder.is_dir():
            for entry in list(os.scandir(folder)):
                if depth > 1 and entry.is_dir(follow_symlinks=False):
                    with suppress(FileNotFoundError):  # a crawl may be removing it
                        yield from self._entries(Path(entry), depth - 1)
                else:
                    yield entry


def _is_plain(name: str) -> bool:
    return bool(_NAME.fullmatch(name)) and len(name.encode()) <= _LONGEST_NAME_BYTES
