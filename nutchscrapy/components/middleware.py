"""The downloader middleware that makes every request wait its turn, and tells the frontier how it ended."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Self

from scrapy import Request, signals
from scrapy.exceptions import IgnoreRequest
from scrapy.utils.log import logformatter_adapter

from nutchscrapy.components.callbacks import is_vouched_here, note_unanswered
from nutchscrapy.components.pipeline import SegmentPipeline
from nutchscrapy.components.scheduler import POLL
from nutchscrapy.components.wiring import fetcher_of
from nutchscrapy.fetch import outcomes
from nutchscrapy.fetch.tasks import TASK, Server, Task
from nutchscrapy.net.body import SIZE_LIMIT, TIME_LIMIT

if TYPE_CHECKING:
    from scrapy.crawler import Crawler
    from scrapy.http import Response

# A listed page never returns to the engine, so its usual line is logged here.
_engine_logger = logging.getLogger("scrapy.core.engine")


class FrontierMiddleware:
    """Runs first on the way out and last on the way back, so it sees what the others have made of a response.

    A listed page goes from here to the pipeline, which knows when the spider is done with it; the engine gets
    POLL in its place. Any other response goes back to whoever awaits it.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._fetcher = fetcher_of(crawler)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_request(self, request: Request) -> None:
        fetcher, task = self._fetcher, request.meta.get(TASK)
        vouched = is_vouched_here()
        if task in fetcher.frontier.in_flight:
            if task.turn is None:
                if fetcher.borrow_turn and not task.listed:
                    await fetcher.borrow_turn(task)
                return
            # Another middleware has answered its response with this request, as for a redirect.
            fetcher.politeness.release(task)
            vouched = task.peer is not None and fetcher.guard.is_private(task.peer)
        if not (task and task.turn and task.is_repeating):
            task = await self._admitted(request, vouched)
        task.is_repeating = False
        assert task.turn is not None
        await task.turn
        request.meta.update({TASK: task, "download_slot": task.server.queue.key})
        if fetcher.borrow_turn:
            await fetcher.borrow_turn(task)

    async def process_response(self, request: Request, response: Response) -> Response | Request:
        task = request.meta.get(TASK)
        if task not in self._fetcher.frontier.in_flight:
            return response
        self.answered(task, request, response)
        if task.turn:
            return request.copy() if task.is_repeating else response
        response.request = response.request or request
        spider = self._crawler.spider
        assert spider is not None
        if line := self._crawler.logformatter.crawled(request, response, spider):
            _engine_logger.log(*logformatter_adapter(line), extra={"spider": spider})
        self._crawler.signals.send_catch_log(
            signals.response_received, response=response, request=request, spider=spider
        )
        return await self._passed_on(task, response)

    async def process_exception(self, request: Request, exception: Exception) -> Request | None:
        task = request.meta.get(TASK)
        is_awaited = task is None or task.turn
        if is_awaited and SegmentPipeline.of(self._crawler).callbacks.is_our_doing(exception):
            note_unanswered(request, exception)
        if task not in self._fetcher.frontier.in_flight:
            return None
        self.failed(task, exception)
        if task.turn:
            return request.copy() if task.is_repeating else None
        return await self._passed_on(task, exception)

    def answered(self, task: Task, request: Request, response: Response) -> None:
        headers = {name.title(): values for name, values in dict.items(response.headers)}
        cut = next((flag for flag in response.flags if flag in (SIZE_LIMIT, TIME_LIMIT)), None)
        outcome = outcomes.of_response(task.url, response.status, headers, response.body, cut)
        outcome.response_ms = int(request.meta.get("download_latency", 0) * 1000)
        if response.ip_address is not None:
            outcome.private = self._fetcher.guard.is_private(response.ip_address)
        self._fetcher.answered(task, outcome)

    def failed(self, task: Task, error: BaseException) -> None:
        fetcher = self._fetcher
        if fetcher.is_hanging_up or fetcher.is_stopping:
            return  # we hung up, so the URL has not been tried
        fetcher.answered(task, outcomes.of_error(error))

    async def _passed_on(self, task: Task, result: Response | BaseException) -> Request:
        if task in self._fetcher.with_spider:
            if self._fetcher.shares:
                await SegmentPipeline.of(self._crawler).process_page(task, result)
            else:
                self._fetcher.record(task)
        return POLL

    async def _admitted(self, request: Request, vouched: bool) -> Task:
        fetcher = self._fetcher
        if SegmentPipeline.of(self._crawler).callbacks.is_offline:
            raise IgnoreRequest("a replay makes no requests")
        url, reason = fetcher.job.rules.clean_one(request.url, filter=False)
        if url is None:
            raise IgnoreRequest(reason)
        if session := fetcher.politeness.session:
            await session.admit(request)

        def unlisted(server: Server) -> Task:
            may_retry = not request.meta.get("dont_retry")
            task = Task(url, server, vouched or server.is_vouched, request=request, may_retry=may_retry)
            task.size_limit = request.meta.get(SIZE_LIMIT, 0)
            return task

        return await fetcher.admitted(url, unlisted)
