"""The last stop of every page: it goes to the spider, its items to pipelines and feeds, and it is stored."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any, Self

from scrapy.exceptions import IgnoreRequest

from nutchscrapy.components.callbacks import Callbacks, Visit
from nutchscrapy.components.requests import left_by_downloader, request_for_spider, response_from
from nutchscrapy.components.wiring import fetcher_of
from nutchscrapy.errors import InputError
from nutchscrapy.status import CALLBACK_FAILED, Status
from nutchscrapy.steps.parse import content_of

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.http import Response

    from nutchscrapy.fetch.outcomes import Outcome
    from nutchscrapy.fetch.tasks import Listed, Task
    from nutchscrapy.parse.document import Parse


class SegmentPipeline:
    """A page is stored only after its items have left the pipelines, so a crash cannot skip an item."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._fetcher = fetcher_of(crawler)
        self._fetcher.hand_over = self._hand_over
        self.callbacks = Callbacks(crawler, self._fetcher)
        # The spider's start(), once it has been through the spider middlewares.
        self.start: asyncio.Future[AsyncIterator[Any]] = asyncio.get_event_loop().create_future()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @classmethod
    def of(cls, crawler: Crawler) -> Self:
        pipeline = crawler.get_item_pipeline(cls)
        assert pipeline is not None
        return pipeline

    async def process_page(self, task: Task, result: Response | BaseException) -> None:
        fetcher, got, listed = self._fetcher, task.outcome, task.listed
        assert got is not None and listed is not None
        parses: list[Parse] = []
        if got.status == Status.FETCH_NOTMODIFIED and fetcher.has_callbacks and fetcher.old_bodies:
            stored = fetcher.old_bodies.get(task.url)
            result = response_from(task.url, *stored) if stored else result
        if fetcher.has_callbacks or got.status == Status.FETCH_SUCCESS:
            visit = await self.visit(listed, got, result, parses)
            is_stopping = fetcher.is_stopping or not self._crawler.engine.running
            if visit.closed_spider or (visit.failure and is_stopping):
                if fetcher.is_stopping:
                    fetcher.with_spider.discard(task)
                return  # cut off by a stop, so it gets no record
            if visit.failure:
                got.protocol_status = f"{CALLBACK_FAILED}, lastModified=0: {visit.failure}"
            got.requests = list(visit.found.values())
        got.only_requests = not fetcher.follows_outlinks
        fetcher.record(task, *parses)

    async def visit(
        self, listed: Listed, got: Outcome, result: Response | BaseException, parses: list[Parse]
    ) -> Visit:
        """Give a page to its callback. A parse made on the way is added to `parses`."""

        async def page_item(response: Response) -> dict[str, Any]:
            return await self._page_item(listed, got, response.body, parses)

        spider = self._crawler.spider
        assert spider is not None
        try:
            request = request_for_spider(listed, spider)
        except InputError as error:
            self.callbacks.fail(f"{listed.url}: {error}", report=True)
            return Visit(failure=str(error))
        if not self._fetcher.has_callbacks:
            request = request.replace(callback=page_item)
        if isinstance(result, BaseException):
            if request.errback is None:
                return Visit()
        elif 300 <= result.status < 400 and not self._wants_redirect(request, result.status):
            return Visit()  # its target inherits the request
        else:
            if result.request is not None:
                # What downloader middlewares and handlers have left for the spider, such as a browser's page.
                request.meta.update(left_by_downloader(result.request))
            result.request = request
        return await self.callbacks.run(request, result, vouches=bool(got.private))

    def _hand_over(self, task: Task) -> None:
        """For a page that was settled without a request, such as one that robots.txt forbids."""
        assert task.outcome is not None
        self._fetcher.with_spider.add(task)
        self._fetcher.spawn(self.process_page(task, IgnoreRequest(task.outcome.cause)))

    def _wants_redirect(self, request: Request, status: int) -> bool:
        handled = getattr(self._crawler.spider, "handle_httpstatus_list", ())
        meta = request.meta
        return bool(
            meta.get("handle_httpstatus_all") or status in meta.get("handle_httpstatus_list", handled)
        )

    async def _page_item(
        self, listed: Listed, got: Outcome, body: bytes, parses: list[Parse]
    ) -> dict[str, Any]:
        content = content_of(listed.url, body, got.content_type or "", got.headers or "")
        parser = self._fetcher.parser
        if parser.may_block(content.mime_type):
            parse = await asyncio.to_thread(parser.parse_one, content)
        else:
            parse = parser.parse_one(content)
        parses.append(parse)
        return {
            "url": listed.url,
            "title": parse.title,
            "text": parse.text,
            "content_type": content.mime_type,
            "fetch_time": got.time,
            "depth": listed.depth,
            "score": listed.score,
            "metadata": dict(listed.metadata or ()) | parse.metadata,
        }
