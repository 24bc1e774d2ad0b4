"""Scrapy's scheduler for a Nutch crawl: it builds a Request only when the host is free for it."""

from __future__ import annotations

import asyncio
from time import monotonic
from typing import TYPE_CHECKING, Self

from scrapy import Request
from scrapy.core.scheduler import BaseScheduler

from nutchscrapy.components import scrapy_private
from nutchscrapy.components.requests import RequestBuilder, announce
from nutchscrapy.components.wiring import TASK, Parts, parts_of
from nutchscrapy.fetch import outcomes
from nutchscrapy.fetch.tasks import AwaitedTask, PageTask, RobotsTask, Task

if TYPE_CHECKING:
    from scrapy import Spider
    from scrapy.crawler import Crawler

# uvloop rounds a shorter wait down to none, and the engine would then poll without a pause.
_SHORTEST_WAIT = 0.001


class NutchScheduler(BaseScheduler):
    supports_skip_dupefilter_once = True

    def __init__(self, crawler: Crawler, parts: Parts) -> None:
        self._crawler, self._callbacks, self._pipeline = crawler, parts.callbacks, parts.pipeline
        self._dispatcher, self._frontier = parts.fetcher.dispatcher, parts.fetcher.frontier
        self._wake = parts.fetcher.engine.wake
        self._requests = RequestBuilder(crawler, parts.fetcher)
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = 0.0

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler, parts_of(crawler))

    def open(self, spider: Spider) -> None:
        scrapy_private.intercept_results(self._crawler.engine, self._pipeline.take)

    def close(self, reason: str) -> None:
        if self._timer:
            self._timer.cancel()

    def __len__(self) -> int:
        return self._frontier.queued

    def has_pending_requests(self) -> bool:
        # The engine asks only when its hands are empty. A task still out is lost: `spider_idle` ends it.
        return bool(self._frontier.queued) and not self._frontier.in_flight

    def enqueue_request(self, request: Request) -> bool:
        request.meta.pop("skip_dupefilter_once", None)
        task = request.meta.get(TASK)
        if task in self._frontier.in_flight and not isinstance(task, AwaitedTask):
            # A middleware has put this in the place of the task's request.
            assert task is not None
            task.replacement = request
            self._dispatcher.politeness.send_again(task)
        elif not isinstance(task, PageTask | RobotsTask):  # or it is a retry, which is queued already
            self._callbacks.take(request)
        return True

    def next_request(self) -> Request | None:
        dispatcher, now = self._dispatcher, monotonic()
        request = None
        while request is None and dispatcher.may_send and (task := self._frontier.take(now)):
            request = self._start(task)
        while dispatcher.unsent:
            self._pipeline.take_unsent(dispatcher.unsent.popleft())
        if request is None:
            self._set_timer()
        return request

    def _start(self, task: Task) -> Request | None:
        if isinstance(task, AwaitedTask):
            if task.turn.done():  # whoever awaited it has been cancelled
                self._dispatcher.release(task)
            else:
                task.turn.set_result(None)
            return None
        if isinstance(task.replacement, Request):
            return task.replacement
        request = self._requests.build(task)
        if isinstance(task, PageTask) and not announce(self._crawler, request, is_repeat=bool(task.tries)):
            self._dispatcher.answered(task, outcomes.refused("a request_scheduled handler dropped it"))
            self._dispatcher.record(task)
            return None
        return request

    def _set_timer(self) -> None:
        due = self._frontier.next_time if self._dispatcher.may_send else None
        if due is not None and (self._timer is None or due < self._timer_due):
            if self._timer:
                self._timer.cancel()
            wait = due - monotonic()
            wait = max(wait, _SHORTEST_WAIT) if wait > 0 else 0
            self._timer, self._timer_due = asyncio.get_running_loop().call_later(wait, self._ring), due

    def _ring(self) -> None:
        self._timer = None
        self._wake()
