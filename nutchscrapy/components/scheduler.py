"""Scrapy's scheduler for a Nutch crawl: it builds a Request only when the host is free for it."""

from __future__ import annotations

import asyncio
from time import monotonic
from typing import TYPE_CHECKING, Any, Self

from scrapy import Request
from scrapy.core.scheduler import BaseScheduler

from nutchscrapy.components.pipeline import SegmentPipeline
from nutchscrapy.components.requests import request_for
from nutchscrapy.components.wiring import fetcher_of
from nutchscrapy.fetch.tasks import TASK, Task

if TYPE_CHECKING:
    from scrapy import Spider
    from scrapy.crawler import Crawler

# The setting that holds the headers which only the seeds' own sites may see.
SEED_HEADERS = "NUTCHSCRAPY_SEED_HEADERS"
# The engine has no public call that makes it poll; scheduling this, which is then dropped, does.
POLL = Request("data:,", dont_filter=True)
# uvloop rounds a shorter wait down to none, and the engine would then poll without a pause.
_SHORTEST_WAIT = 0.001


class NutchScheduler(BaseScheduler):
    supports_skip_dupefilter_once = True

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._fetcher = fetcher_of(crawler)
        self._frontier = self._fetcher.frontier
        self._seed_headers: dict[str, str] = crawler.settings.getdict(SEED_HEADERS)
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = 0.0

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open(self, spider: Spider) -> None:
        self._spider = spider
        self._pipeline = SegmentPipeline.of(self._crawler)
        self._slots = self._crawler.engine.downloader.slots
        self._fetcher.wake = self._wake
        self._fetcher.politeness.throttled_until = self._throttled_until

    def close(self, reason: str) -> None:
        if self._timer:
            self._timer.cancel()

    def __len__(self) -> int:
        return self._frontier.queued

    def has_pending_requests(self) -> bool:
        # The engine asks only when its hands are empty. A task still out is lost: `spider_idle` ends it.
        return bool(self._frontier.queued) and not self._frontier.in_flight

    def enqueue_request(self, request: Request) -> bool:
        if request is POLL:
            return True
        request.meta.pop("skip_dupefilter_once", None)
        task = request.meta.get(TASK)
        if task in self._frontier.in_flight and task.turn is None:
            task.request = request
            self._fetcher.politeness.send_again(task)
        else:
            self._pipeline.callbacks.take(request)
        return True

    def next_request(self) -> Request | None:
        now = monotonic()
        while self._fetcher.may_send and (task := self._frontier.take(now)):
            if task.turn is None:
                return self._request_for(task)
            if task.turn.done():  # whoever awaited it has been cancelled
                self._fetcher.politeness.release(task)
                self._fetcher.note_progress()
            else:
                task.turn.set_result(None)
        self._set_timer()
        return None

    def next_for_downloader(self) -> Request | None:
        """What the engine would ask for next, without the trip through it."""
        engine = self._crawler.engine
        if engine.paused or engine.needs_backout():
            return None
        request = self.next_request()
        self._set_timer()  # the engine would also ask for those after it
        return request

    def _set_timer(self) -> None:
        due = self._frontier.next_time if self._fetcher.may_send else None
        if due is not None and (self._timer is None or due < self._timer_due):
            if self._timer:
                self._timer.cancel()
            wait = due - monotonic()
            wait = max(wait, _SHORTEST_WAIT) if wait > 0 else 0
            self._timer, self._timer_due = asyncio.get_running_loop().call_later(wait, self._ring), due

    def _request_for(self, task: Task) -> Request:
        if task.request is not None:
            return task.request
        headers: dict[str, Any] = dict(self._seed_headers) if task.server.is_seed_site else {}
        if task.listed and self._fetcher.can_use_304(task.url):
            if task.listed.etag:
                headers["If-None-Match"] = task.listed.etag
            if task.listed.last_modified:
                headers["If-Modified-Since"] = task.listed.last_modified
        return request_for(task, self._spider, headers)

    def _throttled_until(self, key: str) -> float:
        slot = self._slots.get(key)
        return slot.lastseen + slot.delay if slot else 0.0

    def _ring(self) -> None:
        self._timer = None
        self._wake()

    def _wake(self) -> None:
        if self._crawler.engine.running:
            self._crawler.engine.crawl(POLL)
