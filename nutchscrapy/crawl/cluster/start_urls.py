"""scrapy-redis's `<spider>:start_urls`: what is pushed there is injected at the next round."""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING, Any, TypeVar

from redis import Redis, ResponseError
from scrapy import FormRequest, Request
from scrapy.utils.misc import arg_to_iter
from scrapy_redis import defaults

from nutchscrapy.crawl.cluster.connection import Connection, RedisOutage
from nutchscrapy.errors import InputError
from nutchscrapy.text import printable, without_credentials

if TYPE_CHECKING:
    from nutchscrapy.crawl.spider import DrivenSpider

logger = logging.getLogger("nutchscrapy")

T = TypeVar("T")

_BATCH = 20_000
# Entries wait under a second key until they are in the crawldb, so that a kill in between loses none.
_TAKE = """
if redis.call('EXISTS', KEYS[2]) == 0 then
  local pop = ({set = 'SPOP', zset = 'ZPOPMAX'})[redis.call('TYPE', KEYS[1]).ok] or 'LPOP'
  for _ = 1, tonumber(ARGV[1]) do
    local entry = redis.call(pop, KEYS[1])
    if type(entry) == 'table' then entry = entry[1] end
    if not entry then break end
    redis.call('RPUSH', KEYS[2], entry)
  end
end
return redis.call('LRANGE', KEYS[2], 0, -1)
"""
# Only for the leader that took them: a later one may have taken others since.
_ACKNOWLEDGE = "if redis.call('GET', KEYS[2]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"


class StartUrlQueue:
    def __init__(self, connection: Connection, spider: DrivenSpider) -> None:
        self._connection, self._spider = connection, spider
        settings = spider.settings
        pattern = spider.redis_key or settings.get("REDIS_START_URLS_KEY", defaults.START_URLS_KEY)
        self.key: str = pattern.replace("%(name)s", spider.name)
        self.keys = self.key, f"{self.key}:taken"
        if not hasattr(spider, "server"):
            vars(spider)["server"] = connection.redis  # as a RedisSpider has
        self.keeps_waiting = bool(spider.redis_key)
        idle = getattr(spider, "max_idle_time", None) or settings["MAX_IDLE_TIME_BEFORE_CLOSE"] or 0
        try:
            self.longest_wait = float(idle) or float("inf")
        except ValueError:
            raise InputError(f"MAX_IDLE_TIME_BEFORE_CLOSE is {idle!r}, but must be a number") from None
        # The leader's key and our id, while we lead; and what raises once we no longer do.
        self.leadership = "", ""
        self.check: Callable[[], None] = lambda: None

    async def has_urls(self) -> bool:
        return bool(await self._call(lambda redis: redis.exists(*self.keys)))

    async def batches(self) -> AsyncIterator[AsyncIterator[Any]]:
        """Each must be in the crawldb before the next is asked for."""
        while entries := await self._call(self._take):
            yield self._requests(entries)
            if not self._spider.crawler.engine.running:
                return  # they may not all have been read
            await self._call(lambda redis: redis.eval(_ACKNOWLEDGE, 2, self.keys[1], *self.leadership))
            self.check()
            # A steady trickle must not keep the round from starting.
            if len(entries) < _BATCH:
                return

    def _take(self, redis: Redis) -> Any:
        try:
            return redis.eval(_TAKE, 2, *self.keys, _BATCH)
        except ResponseError as error:
            if "WRONGTYPE" in str(error):
                raise InputError(f"the Redis key {self.key} must be a list, a set or a sorted set") from None
            raise

    async def _call(self, work: Callable[[Redis], T]) -> T:
        while True:
            try:
                return await self._connection.call(work)
            except RedisOutage:
                self.check()
                await asyncio.sleep(0.2)

    async def _requests(self, entries: list[bytes]) -> AsyncIterator[Any]:
        for number, entry in enumerate(entries):
            try:
                made = list(arg_to_iter(self._spider.make_request_from_data(entry)))
            except Exception as error:  # one bad entry must not block those behind it for ever
                shown = printable(without_credentials(entry[:200].decode(errors="replace")))
                logger.warning("%s: left out %s (%s)", self.key, shown, type(error).__name__)
                continue
            for output in made:
                yield output
            if not number % 1000:
                await asyncio.sleep(0)


def request_from(spider: DrivenSpider, entry: bytes) -> Request:
    """A URL, or scrapy-redis's JSON: `url`, `method`, `meta`, and any other keys as form data."""
    encoding = getattr(spider, "redis_encoding", None) or spider.settings["REDIS_ENCODING"] or "utf-8"
    text = entry.decode(encoding).strip()
    if not text.startswith("{"):
        return Request(text)
    form = json.loads(text)
    url, method, meta = form.pop("url"), form.pop("method", "GET").upper(), form.pop("meta", None)
    return FormRequest(url, method=method, formdata=form, meta=meta, dont_filter=True)
