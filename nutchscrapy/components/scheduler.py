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
from nutchscrapy.fetch.tasks import AwaitedTask, PageTask, RemoteTask, RobotsTask, Task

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
        self._fetcher = parts.fetcher
        self._requests = RequestBuilder(crawler, parts.fetcher)
        self._timer: asyncio.TimerHandle | None = None
        self._timer_due = 0.0

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler, parts_of(crawler))

    def open(self, spider: Spider) -> None:
        scrapy_private.intercept_results(self._crawler.engine, self._pipeline.take)
        self._callbacks.watch_components()

    def close(self, reason: str) -> None:
        if self._timer:
            self._timer.cancel()

    def __len__(self) -> int:
        return self._frontier.queued

    def has_pending_requests(self) -> bool:
        # Between rounds the crawl is not idle. It sends `spider_idle` itself, once nothing is due.
        return not self._callbacks.is_idle

    def enqueue_request(self, request: Request) -> bool:
        task = request.meta.get(TASK)
        if task in self._frontier.in_flight and not isinstance(task, AwaitedTask):
            # A middleware has put this in the place of the task's request.
            assert task is not None
            request.meta.pop("skip_dupefilter_once", None)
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
            if self._frontier.in_flight and not self._fetcher.engine.is_downloading():
                self._end_lost_tasks()
            self._set_timer()
        return request

    def _end_lost_tasks(self) -> None:
        """A middleware may answer a request with an unrelated one, and the first then never comes back."""
        # While the crawl is stopping, a task may be out because we have cancelled its download.
        for task in () if self._fetcher.stop.is_stopping else list(self._frontier.in_flight):
            if not isinstance(task, RemoteTask):
                self._end_unanswered(task, "a middleware dropped the request")

    def _end_unanswered(self, task: Task, reason: str) -> None:
        self._dispatcher.answered(task, outcomes.refused(reason))
        if isinstance(task, PageTask):
            self._dispatcher.record(task)

    def _start(self, task: Task) -> Request | None:
        if isinstance(task, AwaitedTask):
            if task.turn.done():  # whoever awaited it has been cancelled
                self._dispatcher.release(task)
            else:
                task.turn.set_result(None)
            return None
        request = task.replacement if isinstance(task.replacement, Request) else self._requests.build(task)
        is_repeat = bool(task.tries) or request is task.replacement
        if isinstance(task, PageTask) and not announce(self._crawler, request, is_repeat=is_repeat):
            self._end_unanswered(task, "a request_scheduled handler dropped the request")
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
        self._fetcher.engine.wake()
