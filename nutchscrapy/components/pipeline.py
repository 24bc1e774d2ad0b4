"""The last stretch of every page: to the spider, its items to the pipelines and feeds, and to the segment."""

from __future__ import annotations

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING, Any

from scrapy import signals
from scrapy.exceptions import CloseSpider, IgnoreRequest
from scrapy.extensions.corestats import CoreStats
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

from nutchscrapy.components import scrapy_private
from nutchscrapy.components.callbacks import Callbacks, Visit
from nutchscrapy.components.requests import left_by_downloader, request_for_spider, response_from
from nutchscrapy.components.wiring import TASK
from nutchscrapy.errors import InputError
from nutchscrapy.status import CALLBACK_FAILED, Status
from nutchscrapy.steps.parse import content_of

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.http import Response

    from nutchscrapy.fetch.fetcher import Fetcher
    from nutchscrapy.fetch.outcomes import Outcome
    from nutchscrapy.fetch.tasks import Listed, PageTask
    from nutchscrapy.parse.document import Parse


class PagePipeline:
    """A page is stored only after its items have left the pipelines, so a crash cannot skip an item."""

    def __init__(self, crawler: Crawler, fetcher: Fetcher, callbacks: Callbacks) -> None:
        self._crawler, self._callbacks = crawler, callbacks
        self._dispatcher, self._recorder, self._stop = fetcher.dispatcher, fetcher.recorder, fetcher.stop
        self._spider, self._parser, self._steps = fetcher.spider, fetcher.parser, fetcher.steps

    @cached_property
    def are_items_wanted(self) -> bool:
        """Whether anything would see an item: a pipeline, a spider middleware, a feed or an extension."""
        settings = self._crawler.settings
        tables = (settings.getdict(name).values() for name in ("ITEM_PIPELINES", "SPIDER_MIDDLEWARES"))
        listeners = scrapy_private.listeners(self._crawler, signals.item_scraped)
        return any(rank is not None for ranks in tables for rank in ranks) or not all(
            isinstance(listener, CoreStats) for listener in listeners
        )

    def take(self, result: Response | Failure, request: Request) -> Deferred[None] | None:
        """Take a scheduled request's result from the engine, which stays open until this is done."""
        page = request.meta.get(TASK)
        if page is not None and page in self._dispatcher.unrecorded:
            if not (self._spider.has_callbacks or self.are_items_wanted):
                self._dispatcher.record(page)
                return None
            given = result.value if isinstance(result, Failure) else result
            assert given is not None
            work = self._process(page, given)
        elif isinstance(result, Failure) and isinstance(result.value, CloseSpider):
            work = scrapy_private.scrape(self._crawler.engine, result, request)
        else:
            return None  # robots.txt, or a download that we cancelled
        running = asyncio.create_task(work)
        running.add_done_callback(self._dispatcher.on_background_end)
        return Deferred.fromFuture(running)

    def take_unsent(self, page: PageTask) -> None:
        """For a page that was settled without a request, such as one that robots.txt forbids."""
        assert page.outcome is not None
        self._dispatcher.spawn(self._process(page, IgnoreRequest(page.outcome.cause)))

    async def _process(self, page: PageTask, result: Response | BaseException) -> None:
        got, has_callbacks, old_bodies = page.outcome, self._spider.has_callbacks, self._recorder.old_bodies
        assert got is not None
        parses: list[Parse] = []
        if got.status == Status.FETCH_NOTMODIFIED and has_callbacks and old_bodies:
            stored = old_bodies.get(page.url)
            result = response_from(page.url, *stored) if stored else result
        if has_callbacks or got.status == Status.FETCH_SUCCESS:
            visit = await self.visit(page.listed, got, result, parses)
            is_stopping = self._stop.is_stopping or not self._crawler.engine.running
            # A page that hangs its callback is recorded even then, or the next worker would hang on it.
            if visit.closed_spider or (visit.failure and is_stopping and not visit.has_hung):
                if self._stop.is_stopping:
                    self._dispatcher.unrecorded.discard(page)
                return  # cut off by a stop, so it gets no record
            if visit.failure:
                got.protocol_status = f"{CALLBACK_FAILED}, lastModified=0: {visit.failure}"
            got.requests = list(visit.found.values())
        got.only_requests = not self._spider.follows_outlinks
        self._dispatcher.record(page, *parses)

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
            self._callbacks.fail(f"{listed.url}: {error}", report=True)
            return Visit(failure=str(error))
        if not self._spider.has_callbacks:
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
        return await self._callbacks.run(request, result, vouches=bool(got.private), visit=Visit(listed.url))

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
        parse = await self._steps.run(self._parser.parse_one, content)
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
