"""The work of the `sitemap` command."""

from __future__ import annotations

import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TYPE_CHECKING

from nutchscrapy import clock
from nutchscrapy.crawl import report
from nutchscrapy.crawl.sitemaps.reading import Reading
from nutchscrapy.crawl.spider import DrivenSpider
from nutchscrapy.steps.sitemaps.given import read_given
from nutchscrapy.steps.sitemaps.listing import Listing
from nutchscrapy.store.crawl import hostdb_beside
from nutchscrapy.store.files import Folder
from nutchscrapy.store.hosts import SitemapDb, sitemaps_beside
from nutchscrapy.store.table import CrawlDb, HostDb

if TYPE_CHECKING:
    from nutchscrapy.crawl.driver import Driver

logger = logging.getLogger("nutchscrapy")


class SitemapsAlone(DrivenSpider):
    name = "nutch"
    crawldb: Folder
    hostdb: Folder | None
    given: str | None

    def _nutch_plan(self, driver: Driver) -> Callable[[], Awaitable[bool]]:
        fetcher, hold = driver.fetcher, driver.resources.enter_context
        urls = read_given(fetcher.job, self.given) if self.given else []
        hosts = hold(HostDb.read(self.hostdb)) if self.hostdb else None
        crawldb = hold(CrawlDb.write(self.crawldb, create=True))
        # Held throughout: two fetchers of one crawl would not keep each other's delays.
        fetcher.hosts.use(hold(HostDb.write(hostdb_beside(self.crawldb), create=True)))
        table = hold(SitemapDb.write(sitemaps_beside(self.crawldb), create=True))
        listing = Listing(fetcher.job, table, crawldb, clock.now())
        if urls:
            listing.give(urls)
        if hosts:
            listing.ask_all(hosts)
        return partial(_read, driver, listing, crawldb)


async def _read(driver: Driver, listing: Listing, crawldb: CrawlDb) -> bool:
    fetcher = driver.fetcher
    await fetcher.steps.run(crawldb.commit)
    reading = Reading(driver.crawler, fetcher, listing, crawldb)
    await reading.run()
    reading.report()
    report.losses(fetcher.round.tally, fetcher.job)
    if listing.has_given and not reading.counts["read"]:
        logger.error("No sitemap could be read")
        return False
    return True
