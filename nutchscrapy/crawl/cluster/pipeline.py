"""Stands in for scrapy-redis's RedisPipeline, which needs the reactor and fails an item in an outage."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any, Self

from redis import exceptions
from scrapy.settings import Settings
from scrapy_redis import pipelines

from nutchscrapy.components.wiring import parts_of
from nutchscrapy.crawl.cluster.sentinel import redis_settings

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

_RETRY_SECONDS = 0.5


class RedisPipeline:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        settings: Any = redis_settings(crawler.settings)
        self._theirs = pipelines.RedisPipeline.from_settings(Settings(settings))

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_item(self, item: Any) -> Any:
        key, data = self._theirs.item_key(item, self._crawler.spider), self._theirs.serialize(item)
        while True:
            try:
                await asyncio.to_thread(self._theirs.server.rpush, key, data)
                return item
            except (exceptions.ConnectionError, exceptions.TimeoutError):
                if not self._crawler.engine.running:
                    raise
                with parts_of(self._crawler).callbacks.watchdog.excused():
                    await asyncio.sleep(_RETRY_SECONDS)
