"""The work of the `fetch` command: segments of one crawl, and no other step."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

from nutchscrapy.crawl import report
from nutchscrapy.crawl.fetching import fetch_segment
from nutchscrapy.crawl.progress import Progress
from nutchscrapy.errors import InputError
from nutchscrapy.fetch.fetcher import Fetcher
from nutchscrapy.store.crawl import hostdb_beside
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import HostDb


class SegmentsAlone:
    def __init__(self, fetcher: Fetcher, locations: Sequence[str], resources: ExitStack) -> None:
        self._fetcher = fetcher
        self._segments = [
            resources.enter_context(Segment.write(Folder(each, fetcher.config.storage))) for each in locations
        ]
        if done := next((each for each in self._segments if each.is_fetched), None):
            raise InputError(f"{done.folder} is already fetched: generate a new segment")
        # Held for the whole fetch: two fetchers of one crawl would not keep each other's delays.
        self._hostdb = resources.enter_context(
            HostDb.write(hostdb_beside(self._segments[0].crawldb_folder), create=True)
        )
        fetcher.hosts.use(self._hostdb)

    async def run(self) -> bool:
        return all([await self._fetch(each) for each in self._segments if not self._fetcher.stop.is_stopping])

    async def _fetch(self, segment: Segment) -> bool:
        fetcher = self._fetcher
        report.round_begins("Fetcher", segment)
        with Progress(lambda: fetcher.round.tally) as progress:
            progress.round = "Fetcher"
            tally = await fetch_segment(fetcher, segment, self._hostdb, parse=fetcher.config.fetcher_parse)
        report.round_ends("Fetcher", tally)
        report.losses(tally, fetcher.job)
        return report.outages(tally, fetcher.job)
