"""Sitemaps within a crawl: those among its seeds, and those that its hosts name.

The leader reads them between rounds, when every site is its own, so no worker's delay is broken.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from nutchscrapy import clock
from nutchscrapy.crawl.script import SCRIPT, Script
from nutchscrapy.errors import InputError
from nutchscrapy.steps.inject import Injected, inject
from nutchscrapy.steps.seeds import SeedReport, read_seeds
from nutchscrapy.store.hosts import SitemapDb, sitemaps_beside

if TYPE_CHECKING:
    import pyarrow as pa

    from nutchscrapy.crawl.driver import Driver
    from nutchscrapy.crawl.tables import Tables
    from nutchscrapy.steps.sitemaps.listing import Listing


class _OnlySitemaps(Exception):
    """The seeds hold nothing for inject."""


class CrawlSitemaps:
    def __init__(self, driver: Driver, tables: Tables, run_started: int) -> None:
        self._driver, self._fetcher, self._job = driver, driver.fetcher, driver.fetcher.job
        self._tables, self._run_started = tables, run_started
        self._script: Script = driver.crawler.settings[SCRIPT] or Script()
        self._discovers = self._job.config.sitemap_discovery or self._script.discovers_once
        self._folder = sitemaps_beside(tables.crawl.crawldb)
        self._listing: Listing | None = None
        self.has_table = SitemapDb.exists(self._folder)

    def inject(self, seeds: str | None, *, again: bool) -> Injected | None:
        """Inject the seeds that are pages, and note the others as sitemaps to read."""
        if self._script.sitemaps:
            from nutchscrapy.steps.sitemaps.given import read_given

            self._give(read_given(self._job, self._script.sitemaps))
        if not seeds:
            return None

        def pages(report: SeedReport) -> Iterator[pa.RecordBatch]:
            sitemaps: list[str] = []
            yield from read_seeds(
                seeds, self._job.rules, report, storage=self._job.config.storage, sitemaps=sitemaps
            )
            if sitemaps:
                self._give(sitemaps)
                if not report.accepted:
                    raise _OnlySitemaps(report)

        try:
            return inject(self._job, self._tables.crawldb, pages, again=again)
        except _OnlySitemaps as only:
            return Injected(only.args[0]) if only.args[0].examples else None

    async def before_round(self) -> None:
        if not (self.has_table or self._discovers):
            return
        await self._fetcher.steps.run(self._want)
        has_tried = await self._read(self._job.config.sitemaps_per_round)
        if has_tried and not (len(self._tables.crawldb) or self._fetcher.stop.is_stopping):
            raise InputError("the sitemaps gave no URL to crawl")

    async def read_more(self) -> bool:
        """With nothing else due, go on with those that were left for later. Return whether any were."""
        return self._listing is not None and await self._read(self._job.config.sitemaps_per_round)

    async def _read(self, most_per_host: int) -> bool:
        from nutchscrapy.crawl.sitemaps.reading import Reading

        reading = Reading(self._driver.crawler, self._fetcher, self._opened(), self._tables.crawldb)
        await reading.run(most_per_host)
        if +reading.counts:
            reading.report()
        return reading.has_tried

    def _want(self) -> None:
        listing, config = self._opened(), self._job.config
        listing.cutoff = max(self._run_started, clock.now() - config.sitemap_interval * clock.SECOND)
        listing.renew_given()
        if self._discovers:
            listing.discover(self._tables.hostdb)
        self._discovers = config.sitemap_discovery

    def _give(self, urls: list[str]) -> None:
        listing = self._opened()
        listing.give(urls)
        # Before the crawldb's commit: a worker that takes the run over has no seeds.
        listing.table.commit()

    def _opened(self) -> Listing:
        if self._listing is None:
            from nutchscrapy.steps.sitemaps.listing import Listing

            fetcher = self._fetcher
            table = SitemapDb.write(
                self._folder, create=True, seize=fetcher.stop.is_clustered, guard=fetcher.stop.check_lease
            )
            self._driver.resources.enter_context(table)
            self._listing = Listing(self._job, table, self._tables.crawldb, self._run_started)
            self.has_table = True
        return self._listing
