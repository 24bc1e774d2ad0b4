"""check: verifies a crawl without changing it, and says how to mend what is wrong."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from nutchscrapy import clock
from nutchscrapy.errors import NutchError
from nutchscrapy.steps.stale import fetched_in_future, missing_pages
from nutchscrapy.store import manifest, sql
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.dataset import Dataset
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import Segment, segments_in
from nutchscrapy.store.stored_pages import watching
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.text import counted

_RESTORE = "restore a backup with `nutchscrapy restore BACKUP {root}`"
# What to do about a damaged folder, short of that.
_MENDS = {
    "crawldb": "or delete it, inject the seeds and run `nutchscrapy updatedb {folder} -dir {root}/segments`",
    "segments": "or delete {folder}: the next crawl fetches its pages again",
    "linkdb": "or delete {folder} and run `nutchscrapy invertlinks {root}/linkdb -dir {root}/segments`",
    "index": "or delete {root}/index and run `nutchscrapy index {root}`",
    "webgraphdb": "or delete {folder} and run `nutchscrapy webgraph` again",
}
_REBUILT = "or delete {folder}, which later commands fill again"


class Finding(NamedTuple):
    text: str
    advice: str
    # False for work that is merely unfinished.
    is_fault: bool = True


def check(db: sql.Database, crawl: CrawlFolder, *, refetches_missing: bool = True) -> Iterator[Finding]:
    with watching([crawl.segments]):
        if damage := list(damaged_files(crawl)):
            yield from damage
            return
        crawl.require()
        with CrawlDb.read(crawl.crawldb) as crawldb:
            yield from _disagreements(db, crawl, crawldb, refetches_missing)


def damaged_files(crawl: CrawlFolder) -> Iterator[Finding]:
    """Compare every file that a manifest names with its checksum."""
    root = shlex.quote(str(crawl.root))
    for top in crawl.root.names():
        for folder in _datasets(crawl.root / top):
            for problem in _damage(folder):
                mend = f"{_RESTORE}, {_MENDS.get(top, _REBUILT)}"
                yield Finding(problem, mend.format(root=root, folder=shlex.quote(str(folder))))
    if copied := CrawlDb.copied_over(crawl.crawldb):
        yield Finding(*copied)


def _datasets(folder: Folder) -> Iterator[Folder]:
    names = folder.names()
    if any(manifest.NAME.fullmatch(name) or name.endswith(".parquet") for name in names):
        yield folder
    elif folder.name not in ("search", "seedFiles"):
        for name in names:
            yield from _datasets(folder / name)


def _damage(folder: Folder) -> Iterator[str]:
    try:
        with _AnyDataset.read(folder) as dataset:
            for files in dataset.check_fully().manifest.files.values():
                for file in files:
                    try:
                        dataset.path(file)
                        folder.fetch(file.name)  # a remote file is summed as it is downloaded
                    except NutchError as error:
                        yield _cause(error)
    except NutchError as error:
        yield _cause(error)


def _cause(error: NutchError) -> str:
    return str(error).partition(": restore")[0]


class _AnyDataset(Dataset):
    kind = "dataset"

    def _is_of_kind(self, kind: str) -> bool:
        return True


def _disagreements(
    db: sql.Database, crawl: CrawlFolder, crawldb: CrawlDb, refetches_missing: bool
) -> Iterator[Finding]:
    root, again = shlex.quote(str(crawl.root)), "run the crawl again"
    segments = segments_in(crawl.segments, missing_ok=True)
    if missing := sql.count(db, f"({missing_pages(crawldb, segments)})"):
        text = f"no segment holds the newest copy of {counted(missing, 'page')}"
        yield Finding(text, f"put the missing segments back, or {again} to fetch them", refetches_missing)
    if ahead := sql.count(db, f"{crawldb.rows()} where {fetched_in_future(clock.now())}"):
        text = f"the times of {counted(ahead, 'URL')} are in the future"
        yield Finding(text, f"check this machine's clock, then {again} to fetch them")
    if crawldb.state.get("run"):
        yield Finding("a run is under way, or was interrupted", f"{again} to finish it", False)
        return
    applied = crawldb.state.get("applied", {})
    for segment in segments:
        if not segment.is_applied(applied) and not segment.state.get("folded"):
            step, command = _next_step(segment, root)
            yield Finding(f"segment {segment.name} is not {step}", f"run `nutchscrapy {command}`", False)


def _next_step(segment: Segment, root: str) -> tuple[str, str]:
    folder = shlex.quote(str(segment.folder))
    if not segment.is_fetched:
        return "fetched", f"fetch {folder}"
    if not segment.parse_version:
        return "parsed", f"parse {folder}"
    return "in the crawldb", f"updatedb {root}/crawldb {folder}"
