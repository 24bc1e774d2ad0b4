"""Runs one of our spiders from the `nutchscrapy` command."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from scrapy.crawler import AsyncCrawlerProcess
from scrapy.exceptions import UsageError
from scrapy.spiderloader import get_spider_loader
from scrapy.utils.conf import feed_process_params_from_cli

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.project import scrapy_settings
from nutchscrapy.crawl.spider import DEFINES, ONLY_JOINS, DrivenSpider
from nutchscrapy.errors import InputError
from nutchscrapy.exits import FAILED
from nutchscrapy.spiders.nutch import Nutch, NutchSpider

if TYPE_CHECKING:
    from nutchscrapy.crawl.driver import Driver


class _SegmentSpider(DrivenSpider):
    name = "nutch"
    segments: Sequence[str]

    def _nutch_plan(self, driver: Driver) -> Callable[[], Awaitable[bool]]:
        from nutchscrapy.crawl.fetch_command import SegmentsAlone

        return SegmentsAlone(driver.fetcher, self.segments, driver.resources).run


def crawl(call: Call, arguments: Mapping[str, object], settings: Mapping[str, object] = {}) -> int:
    """`scrapy crawl nutch` with these `-a` arguments. Returns the exit status."""
    return run_spider(Nutch, call, arguments, settings)


def fetch(call: Call, segments: Sequence[str]) -> int:
    return run_spider(_SegmentSpider, call, {"segments": segments})


def join(call: Call, spider: str, arguments: Mapping[str, object], feed: str | None) -> int:
    """Work for the crawl of this spider, and begin no run."""
    settings = scrapy_settings(call.settings)
    kind: type[NutchSpider] = Nutch
    if spider != Nutch.name:
        loader = get_spider_loader(settings)
        if spider not in loader.list() or not issubclass(found := loader.load(spider), NutchSpider):
            raise InputError(f"the crawl's spider is {spider!r}: run this in the project that has it")
        kind = found
    more: dict[str, object] = {ONLY_JOINS: True}
    if feed:
        try:
            more["FEEDS"] = feed_process_params_from_cli(settings, [feed])
        except UsageError as error:
            raise InputError(f"-o: {error}") from None
    return run_spider(kind, call, arguments, more)


def run_spider(
    base: type[DrivenSpider], call: Call, arguments: Mapping[str, object], settings: Mapping[str, object] = {}
) -> int:
    threads = call.count("-threads")
    defines = call.defines + ([f"fetcher.threads.fetch={threads}"] if threads else [])
    process = AsyncCrawlerProcess(scrapy_settings({**call.settings, **settings}))
    crawler = process.create_crawler(base)
    crawler.settings.set(DEFINES, defines, "cmdline")
    process.crawl(crawler, **arguments)
    process.start()
    return FAILED if process.bootstrap_failed or crawler.stats.get_value("finish_reason_error") else 0
