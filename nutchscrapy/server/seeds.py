"""Seed lists that requests have made."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from nutchscrapy import clock
from nutchscrapy.errors import InputError
from nutchscrapy.server.errors import Forbidden, NotFound
from nutchscrapy.server.folder import SEED_LISTS, ServedFolder
from nutchscrapy.server.models import NewSeedList, Seed, SeedList
from nutchscrapy.steps.seeds.addresses import as_url, unwrapped
from nutchscrapy.steps.seeds.lines import NUMBER_COLUMNS, LineReader
from nutchscrapy.steps.seeds.report import SeedReport, shown
from nutchscrapy.text import without_credentials
from nutchscrapy.urls.resolve import resolve

# Other keys that start with _ are the crawler's own, such as a stored Request.
_KEY = re.compile(r"_maxdepth_|[^\W_][\w.:-]*")
_LONGEST_LINE = 10_000
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f]")


class SeedLists:
    def __init__(self, folder: ServedFolder) -> None:
        self._folder = folder
        self.by_name: dict[str, SeedList] = {}

    def create(self, wanted: NewSeedList) -> str:
        """Write the list, and return its path. Its name is never part of that."""
        seeds = [_checked(seed) for seed in wanted.seed_urls]
        lines = ("\t".join([seed.url, *map("=".join, seed.metadata.items())]) + "\n" for seed in seeds)
        path = f"{SEED_LISTS}/seed-{clock.now()}-{secrets.token_hex(2)}"
        target = self._folder.below(path)
        target.make()
        target.create("urls.txt", "".join(lines).encode())
        self.by_name[wanted.name] = SeedList(name=wanted.name, seed_urls=seeds, seed_file_path=path)
        return path

    @contextmanager
    def on_trial(self, name: str, seeds: Sequence[Seed]) -> Iterator[str | None]:
        """The path of a new list, if there are seeds. It is removed again if the block fails."""
        path = self.create(NewSeedList(name=name, seed_urls=list(seeds))) if seeds else None
        try:
            yield path
        except BaseException:
            if path:
                self.by_name.pop(name, None)
                self._folder.below(path).delete_all()
                self._folder.below(SEED_LISTS).delete_if_empty()
            raise

    def path_of(self, name: str) -> str:
        if name not in self.by_name:
            raise NotFound(f"there is no seed list {name!r}")
        return self.by_name[name].seed_file_path


def typed_seeds(text: str) -> list[Seed]:
    """Lines are read as those of a seed file, but one that inject would only remark on is refused."""
    reader, seeds = LineReader("line", report := SeedReport()), []
    reader.first_seed_line = 0  # so that no line passes for a title
    for number, line in enumerate(text.splitlines(), 1):
        if len(line) > _LONGEST_LINE or _CONTROL.search(line):
            raise InputError(f"line {number} of the seeds is too long, or holds a control character")
        for seed in reader.seeds(number, line):
            numbers = {key: str(seed[column]) for key, column in NUMBER_COLUMNS.items() if column in seed}
            metadata = {key.strip(): value for key, value in seed["metadata"] or ()}
            seeds.append(Seed(url=seed["url"], metadata=numbers | metadata))
        if report.examples:
            raise InputError(f"line {number} of the seeds, {report.examples[0].partition(': ')[2]}")
    return seeds


def _checked(seed: Seed) -> Seed:
    given = without_credentials(unwrapped(seed.url))
    if (url := as_url(given)) is None or resolve(url, url) is None:
        raise InputError(f"{shown(given)!r} is not a URL")
    if not url.lower().startswith(("http://", "https://")):
        raise Forbidden(f"{given!r} is not an http or https URL")
    if wrong := [key for key in seed.metadata if not _KEY.fullmatch(key) or key.lower() == "cookie"]:
        raise Forbidden(f"a seed cannot have the metadata {wrong[0]!r}")
    # In a seed file, a space can start another URL or more metadata.
    return Seed(url=without_credentials(url).replace(" ", "%20"), metadata=seed.metadata)
