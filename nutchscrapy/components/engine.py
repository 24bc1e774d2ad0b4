"""Scrapy's engine, as the fetcher sees it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from nutchscrapy.components import scrapy_private
from nutchscrapy.components.downloader import NutchDownloader
from nutchscrapy.components.feeds import feed_flusher

if TYPE_CHECKING:
    from scrapy.crawler import Crawler


class ScrapyEngine:
    """It is made before the engine is, so it looks everything up late."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    def wake(self) -> None:
        scrapy_private.poll_scheduler(self._crawler.engine)

    def is_downloading(self) -> bool:
        return bool(self._crawler.engine.downloader.active)

    def cancel_downloads(self) -> None:
        downloader = self._crawler.engine.downloader
        assert isinstance(downloader, NutchDownloader)
        downloader.cancel_transfers()

    def close_idle_tls(self) -> None:
        from nutchscrapy.components.handler import NutchDownloadHandler  # which imports this module

        NutchDownloadHandler.close_idle_tls(self._crawler)

    def flush_items(self) -> None:
        self._flush_feeds()

    def count(self, stat: str) -> None:
        self._crawler.stats.inc_value(stat)

    @cached_property
    def _flush_feeds(self) -> Callable[[], None]:
        return feed_flusher(self._crawler)
