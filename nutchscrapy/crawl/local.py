"""A run on one machine: this process leads, alone or with its children."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nutchscrapy.components.feeds import prepare_feeds
from nutchscrapy.crawl import history
from nutchscrapy.crawl.arguments import Arguments
from nutchscrapy.crawl.driver import Driver
from nutchscrapy.crawl.rounds import Rounds
from nutchscrapy.crawl.tables import Tables
from nutchscrapy.errors import InputError
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.files import Folder

if TYPE_CHECKING:
    from nutchscrapy.crawl.workers.spider_spec import SpiderSpec


class LocalRun:
    def __init__(self, driver: Driver, spider: str, arguments: Arguments, spec: SpiderSpec | None) -> None:
        self._driver, self._arguments, self._spec = driver, arguments, spec
        self._crawl = crawl = CrawlFolder(Folder(arguments.dir, driver.fetcher.config.storage))
        crawl.require_crawl_or_blank()
        if arguments.replay:
            crawl.require()
        if not (arguments.seeds or driver.features.is_custom or crawl.exists()):
            raise InputError(f"there is no crawl at {crawl.root} yet: give seeds, as in -a seeds=urls")
        tables = Tables(crawl, driver.fetcher, driver.resources, seize=False)
        self._rounds = Rounds(driver, spider, arguments, tables)
        past = history.past_of(driver.fetcher.job, tables.crawldb, tables.hostdb, arguments)
        prepare_feeds(driver.crawler.settings, spider, past)

    async def run(self) -> bool:
        if self._arguments.replay:
            return await self._rounds.replay()
        if self._spec is None:
            return await self._rounds.crawl()
        from nutchscrapy.crawl.workers.coordinator import Coordinator
        from nutchscrapy.crawl.workers.limits import Limits, Meter, limits_in
        from nutchscrapy.crawl.workers.processes import Processes

        driver = self._driver
        children = Processes(driver, self._spec, self._arguments.workers - 1)
        try:
            await children.refresh()
            limits = Limits(limits_in(driver.crawler.settings))
            return await self._rounds.crawl(
                Coordinator(driver, self._crawl, children, limits, Meter(driver.crawler))
            )
        finally:
            await children.close()
