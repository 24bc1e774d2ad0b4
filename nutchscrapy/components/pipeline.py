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
from nutchscrapy.components.redirects import Redirects
from nutchscrapy.components.requests import (
    UNREADABLE,
    RequestBuilder,
    as_spider_made_it,
    decodable,
    response_from,
)
from nutchscrapy.components.wiring import TASK
from nutchscrapy.status import CALLBACK_FAILED, REQUEST_KEY, Status
from nutchscrapy.store import schemas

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
        self._crawler, self._fetcher, self._callbacks = crawler, fetcher, callbacks
        self._redirects = Redirects(crawler)
        self._dispatcher, self._stop = fetcher.dispatcher, fetcher.stop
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
            work = self._process(page, request, given)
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
        failure = page.server.round.failure if page.server.rules is None else None
        error = failure.error if failure and failure.error else IgnoreRequest(page.outcome.cause)
        self._dispatcher.spawn(self._process(page, self._stored_request(page.listed), error))

    async def replay(self, listed: Listed, got: Outcome) -> Visit:
        """Give a stored page to its callback."""
        request = self._stored_request(listed)
        response = response_from(request.url.partition("#")[0], got.headers or "", got.body or b"")
        return await self._visit(listed, got, request, response, [])

    def _stored_request(self, listed: Listed) -> Request:
        return RequestBuilder(self._crawler, self._fetcher).stored(listed.url, listed.metadata, listed.depth)

    async def _process(self, page: PageTask, request: Request, result: Response | BaseException) -> None:
        got, has_callbacks = page.outcome, self._spider.has_callbacks
        assert got is not None
        parses: list[Parse] = []
        if page.listed.is_requested if has_callbacks else got.status == Status.FETCH_SUCCESS:
            visit = await self._answer(page, got, as_spider_made_it(request), result, parses)
            is_stopping = self._stop.is_stopping or not self._crawler.engine.running
            # A page that hangs its callback is recorded even then, or the next worker would hang on it.
            if visit.closed_spider or (visit.failure and is_stopping and not visit.has_hung):
                if self._stop.is_stopping:
                    self._dispatcher.unrecorded.discard(page)
                return  # cut off by a stop, so it gets no record
            if visit.failure:
                got.protocol_status = f"{CALLBACK_FAILED}, lastModified=0: {visit.failure}"
            got.requests = list(visit.found.values())
            got.cookies = sorted({*page.cookies, *visit.cookies}) or None
        elif has_callbacks:
            got.location = None
        got.only_requests = not self._spider.follows_outlinks
        self._dispatcher.record(page, *parses)

    async def _answer(
        self,
        page: PageTask,
        got: Outcome,
        request: Request,
        result: Response | BaseException,
        parses: list[Parse],
    ) -> Visit:
        """As in Scrapy, an answer that redirects does not reach the callback."""
        if self._spider.has_callbacks and not isinstance(result, BaseException):
            try:
                target = self._redirects.target(request, result := decodable(result))
            except (IgnoreRequest, ValueError) as error:
                target, result = None, error
            if target is not None:
                return await self._follow(page, got, target)
        if self._spider.has_callbacks:
            got.location = None  # so that the crawl does not follow what Scrapy would not
        return await self._visit(page.listed, got, request, result, parses)

    async def _follow(self, page: PageTask, got: Outcome, target: Request) -> Visit:
        visit, metadata = Visit(page.url), dict(page.listed.metadata or ())
        is_itself = self._fetcher.job.rules.normalize(target.url) == page.url
        if is_itself and target.url == page.url and not target.dont_filter:
            got.location = None  # Scrapy's duplicate filter drops it
            return visit
        stored = None if is_itself else self._callbacks.encode(target)
        if stored is not None and got.location:
            self._callbacks.starts.add(target)
            # The redirect's link hands this on. An injected URL's target stays as free of a Request as it is.
            if REQUEST_KEY in metadata:
                page.listed = page.listed._replace(metadata=list((metadata | {REQUEST_KEY: stored}).items()))
            return visit
        got.location = None
        # `take` sends at once what has `dont_filter`. A target that can be stored needs it no more.
        target.dont_filter = stored is None and (is_itself or target.dont_filter)
        await self._callbacks.follow(target, visit, vouches=bool(got.private))
        return visit

    async def _visit(
        self,
        listed: Listed,
        got: Outcome,
        request: Request,
        result: Response | BaseException,
        parses: list[Parse],
    ) -> Visit:
        """Give a page to its callback. A parse made on the way is added to `parses`."""

        async def page_item(response: Response) -> dict[str, Any]:
            return await self._page_item(listed, got, response.body, parses)

        if problem := request.meta.get(UNREADABLE):
            self._callbacks.fail(f"{listed.url}: {problem}", report=True)
            return Visit(failure=problem)
        if not self._spider.has_callbacks:
            request.callback = page_item
        if not isinstance(result, BaseException):
            # A downloader middleware may have bound it to another request, and so to another callback.
            result.request = (self._spider.has_callbacks and result.request) or request
        elif request.errback is None:
            return Visit()
        return await self._callbacks.run(request, result, vouches=bool(got.private), visit=Visit(listed.url))

    async def _page_item(
        self, listed: Listed, got: Outcome, body: bytes, parses: list[Parse]
    ) -> dict[str, Any]:
        content = listed.content(got, body)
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
            **{name: getattr(parse, name) for name in schemas.SAID},
        }
