"""The tables that the leader of a crawl holds open for writing."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import TypeVar

from nutchscrapy.fetch.fetcher import Fetcher
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.dataset import Dataset
from nutchscrapy.store.files import Folder
from nutchscrapy.store.table import CrawlDb, HostDb, LinkDb

D = TypeVar("D", bound=Dataset)


class Tables:
    def __init__(self, crawl: CrawlFolder, fetcher: Fetcher, resources: ExitStack, *, seize: bool) -> None:
        """`seize` takes them from a leader that has lost its lease but may still hold their locks."""
        self.crawl, guard = crawl, fetcher.stop.check_lease

        def opened(kind: type[D], folder: Folder) -> D:
            table = kind.write(folder, create=True, seize=seize, guard=guard)
            resources.callback(table.close)
            return table

        if seize:
            # Side by side, since on a far store each takes seconds, and the crawl stands still meanwhile.
            with ThreadPoolExecutor() as threads:
                hostdb = threads.submit(opened, HostDb, crawl.hostdb)
                linkdb = threads.submit(opened, LinkDb, crawl.linkdb)
                self.crawldb = opened(CrawlDb, crawl.crawldb)
            self.hostdb, self.linkdb = hostdb.result(), linkdb.result()
        else:
            self.crawldb = opened(CrawlDb, crawl.crawldb)
            self.hostdb, self.linkdb = opened(HostDb, crawl.hostdb), opened(LinkDb, crawl.linkdb)
