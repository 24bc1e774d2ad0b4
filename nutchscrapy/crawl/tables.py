"""The tables that the leader of a crawl holds open for writing."""

from __future__ import annotations

from contextlib import ExitStack

from nutchscrapy.fetch.fetcher import Fetcher
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.table import CrawlDb, HostDb, LinkDb


class Tables:
    def __init__(self, crawl: CrawlFolder, fetcher: Fetcher, resources: ExitStack, *, seize: bool) -> None:
        """`seize` takes them from a leader that has lost its lease but may still hold their locks."""
        self.crawl, guard = crawl, fetcher.stop.check_lease
        self.crawldb = resources.enter_context(
            CrawlDb.write(crawl.crawldb, create=True, seize=seize, guard=guard)
        )
        self.hostdb = resources.enter_context(
            HostDb.write(crawl.hostdb, create=True, seize=seize, guard=guard)
        )
        self.linkdb = resources.enter_context(
            LinkDb.write(crawl.linkdb, create=True, seize=seize, guard=guard)
        )
