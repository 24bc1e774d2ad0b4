"""Runs a spider's callbacks on a response, with all that follows from them, and says when that is done."""

from __future__ import annotations

import asyncio
import logging
import traceback
from collections.abc import AsyncIterator, Awaitable, Coroutine, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from inspect import CO_OPTIMIZED
from types import FrameType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from scrapy import Request, signals
from scrapy.downloadermiddlewares.uriuserinfo import UriUserInfoMiddleware
from scrapy.exceptions import CloseSpider, DownloadCancelledError, IgnoreRequest
from scrapy.http import Response
from twisted.internet.defer import CancelledError
from twisted.python.failure import Failure

from nutchscrapy.components import scrapy_private, stored_requests
from nutchscrapy.components.departures import MetaCheck
from nutchscrapy.components.duplicates import Duplicate, DuplicateFilter, StartRequests
from nutchscrapy.components.refusals import Deferral
from nutchscrapy.components.requests import FILTERED_HOPS, announce, decodable, drop_our_notes
from nutchscrapy.components.shared_values import SharedValues, mutable_values
from nutchscrapy.components.stored_requests import UnstorableRequest
from nutchscrapy.components.watchdog import CallbackTimeout, Watchdog
from nutchscrapy.components.wiring import TASK
from nutchscrapy.fetch.stopping import State
from nutchscrapy.text import printable, without_credentials
from nutchscrapy.urls.basic import is_file
from nutchscrapy.urls.rules import FILE_FROM_WEB

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

    from nutchscrapy.fetch.fetcher import Fetcher

T = TypeVar("T")
logger = logging.getLogger("nutchscrapy")

_MOST_REPORTED = 20


class Found(NamedTuple):
    """A GET Request that a callback yielded: a row of `schemas.REQUESTS`."""

    url: str
    anchor: str
    request: str
    vouched: bool


@dataclass(slots=True, eq=False)
class Visit:
    """One page's callback, and the requests that it sets off at once. They succeed or are repeated as one."""

    url: str = ""
    found: dict[str, Found] = field(default_factory=dict)
    # Those of its Requests that hold a value which the callback may still change.
    unsettled: dict[str, Request] = field(default_factory=dict)
    # Why the page must stay due.
    failure: str | None = None
    # Whether the watchdog has stopped it.
    has_hung: bool = False
    # Whether it only stands for a request that is with the downloader's middlewares.
    is_download: bool = False
    # The reason that a callback gave CloseSpider. It may not have yielded all it had.
    closed_spider: str | None = None
    # Whether this is login(), whose requests are all sent at once.
    is_login: bool = False
    # Whether the page is done already, and is visited again only for its cookies.
    is_repeat: bool = False
    # The names of the cookies that its requests have set.
    cookies: set[str] = field(default_factory=set)
    # How many requests it has sent at once.
    sent: int = 0
    running: set[asyncio.Task[None]] = field(default_factory=set)

    async def finish(self) -> None:
        while self.running:
            await asyncio.wait(self.running)


class _Context(NamedTuple):
    visit: Visit
    # Whether the response at hand may lead to private addresses.
    vouches: bool
    # Whether it may lead to local files.
    is_local: bool


_CONTEXT: ContextVar[_Context | None] = ContextVar("nutchscrapy_visit", default=None)


def _context() -> _Context | None:
    # The engine's timers inherit the context of whoever set them, and outlive its visit.
    context = _CONTEXT.get()
    return context if context and context.visit.running else None


def is_vouched_here() -> bool:
    context = _context()
    return context is not None and context.vouches


def is_logging_in() -> bool:
    context = _context()
    return context is not None and context.visit.is_login


def is_repeating() -> bool:
    context = _context()
    return context is not None and context.visit.is_repeat


def note_cookies(names: Iterable[str]) -> None:
    if context := _context():
        context.visit.cookies.update(names)


def note_exception(error: Exception) -> None:
    """A callback has ended early, though not by a fault."""
    if (context := _context()) and isinstance(error, CloseSpider):
        context.visit.closed_spider = error.reason or "cancelled"
    elif context:
        context.visit.failure = context.visit.failure or str(error) or type(error).__name__


def note_unanswered(request: Request, error: Exception) -> None:
    """Its page stays due, even if a callback or a media pipeline carries on without the answer."""
    if context := _context():
        context.visit.failure = context.visit.failure or _why_unanswered(request, error)


def enter(visit: Visit, *, vouches: bool, is_local: bool = False) -> None:
    """What the present asyncio task yields from now on belongs to the visit."""
    _CONTEXT.set(_Context(visit, vouches, is_local))


class Callbacks:
    def __init__(self, crawler: Crawler, fetcher: Fetcher) -> None:
        self._crawler = crawler
        self._fetcher = fetcher
        self.duplicates = DuplicateFilter(crawler)
        # A page that is fetched again after a recall must have its requests sent again.
        fetcher.stop.on_change(lambda: self.duplicates.forget() if fetcher.stop.is_running else None)
        self._reported = 0
        # Requests made outside any callback, as by a signal handler.
        self.strays = Visit()
        self.starts, self.shared = StartRequests(), SharedValues()
        self._check_meta = MetaCheck()
        # True only while `spider_idle` is being sent.
        self.is_idle = False
        # Whether a callback has read a page from a public address, whose URLs the spider may have kept.
        self.has_read_public_page = False
        self.finish_reason = "finished"
        self.is_offline = False
        self.has_failed = False
        # By the id of each request, or other process's item, that the spider or a pipeline has now.
        self._in_hand: dict[int, Visit] = {}
        self._downloads: WeakKeyDictionary[Request, Visit] = WeakKeyDictionary()
        self.watchdog = Watchdog(fetcher, self._visit_in, self._on_hang)
        crawler.signals.connect(self.watchdog.close, signals.engine_stopped)
        crawler.signals.connect(self._on_error, signals.spider_error)
        crawler.signals.connect(self._on_error, signals.item_error)

    @cached_property
    def start(self) -> asyncio.Future[AsyncIterator[Any]]:
        """The spider's start(), past the spider middlewares. `CrawlerProcess` has no loop until it starts."""
        return asyncio.get_running_loop().create_future()

    async def run(
        self, request: Request, result: Response | BaseException, *, vouches: bool, visit: Visit | None = None
    ) -> Visit:
        visit, tokens = visit or Visit(request.url), self.shared.tokens_of(request)
        self._spawn(visit, self._scrape(visit, request, result, vouches))
        await visit.finish()
        for url, stored in self.settle(visit.unsettled).items():
            visit.found[url] = visit.found[url]._replace(request=stored)
        self.shared.release(tokens)
        return visit

    async def repeat(self, request: Request, vouches: bool, *, calls_back: bool) -> str | None:
        """Fetch a page that is done, for its cookies. Return why that failed, if it did."""
        visit = Visit(request.url, is_repeat=True)
        request.meta["dont_redirect"] = True  # its target has a record of its own
        request.callback, request.errback = request.callback if calls_back else _ignore, None

        async def fetch() -> None:
            enter(visit, vouches=vouches)
            await self._fetch_now(visit, request)

        self._spawn(visit, fetch())
        await visit.finish()
        return visit.failure

    async def follow(self, request: Request, visit: Visit, *, vouches: bool) -> None:
        """Take a request that Scrapy has made of a page's answer, as if its callback had."""

        async def take() -> None:
            enter(visit, vouches=vouches)
            self.take(request)

        self._spawn(visit, take())
        await visit.finish()

    async def run_item(self, item: Any) -> str | None:
        """Pass on an item that another process has made. Return why it failed, if it did."""
        visit = Visit()

        async def process() -> None:
            enter(visit, vouches=False)
            with self._watched(item, visit):
                await scrapy_private.process_item(self._crawler.engine, item)

        self._spawn(visit, process())
        await visit.finish()
        return visit.failure

    async def bounded(self, step: Awaitable[T]) -> T:
        """Await a step of the spider's own callback, which the watchdog may cancel."""
        context = _context() if self._fetcher.spider.has_callbacks else None
        return await (self.watchdog.bounded(step, context.visit) if context else step)

    def watch_components(self) -> None:
        """A project's pipelines and downloader middlewares can hang as a callback can."""

        def bounded(step: Awaitable[T]) -> Awaitable[T]:
            return self.watchdog.bounded(step, context.visit) if (context := _context()) else step

        if self._crawler.settings.getdict("ITEM_PIPELINES"):
            scrapy_private.wrap_pipelines(self._crawler.engine, bounded)
        if self._crawler.settings.getdict("DOWNLOADER_MIDDLEWARES"):
            self.watchdog.start()

    def take(self, request: Request) -> None:
        """A GET becomes an outlink. Anything else is fetched now, since it cannot wait in the crawldb."""
        context = _context()
        # A password in the URL moves to meta, so that no log line or item shows it.
        if "@" in request.url:
            request = UriUserInfoMiddleware().process_request(request) or request
        if is_file(request.url) and not (context and context.is_local):
            self._fetcher.round.tally.refusals[FILE_FROM_WEB] += 1
        elif context and context.visit.is_login:
            request.callback = request.callback or _ignore
            request.meta.setdefault("allow_offsite", True)
            self._spawn(context.visit, self._fetch_now(context.visit, request))
        elif context and not request.dont_filter and (stored := self.encode(request)) is not None:
            url = self.duplicates.url_to_store(request)
            if url and url not in context.visit.found:
                anchor = str(request.meta.get("link_text", "")).strip()
                context.visit.found[url] = Found(url, anchor, stored, context.vouches)
                if any(mutable_values(request)):
                    context.visit.unsettled[url] = request
        elif not self.is_offline and self.duplicates.is_new(request):
            visit = context.visit if context else self.strays
            self._spawn(visit, self._fetch_now(visit, request))

    def encode(self, request: Request) -> str | None:
        """The request's stored form, if it can wait in the crawldb."""
        assert self._crawler.spider is not None
        self._check_meta(request)
        if not stored_requests.is_storable(request) or self.starts.has_other(request):
            return None
        try:
            return stored_requests.encode(request, self._crawler.spider, self.shared.tokens_of(request))
        except UnstorableRequest:
            return None

    def settle(self, requests: dict[T, Request]) -> dict[T, str]:
        """Their stored forms, now that the code which made them has ended."""
        self.shared.note(requests.values())
        return {key: stored for key, request in requests.items() if (stored := self.encode(request))}

    def fail(self, reason: str, *, report: bool = False) -> None:
        self.has_failed = True
        reason = printable(without_credentials(reason)).encode(errors="replace").decode()
        if context := _context():
            context.visit.failure = context.visit.failure or reason
        if report:
            self._report(reason)

    def _report(self, reason: str) -> None:
        if self._reported < _MOST_REPORTED:
            self._reported += 1
            logger.error("%s", reason)

    def is_our_doing(self, error: BaseException) -> bool:
        """Whether a request failed because we put it off or hung up on it, or we stopped a callback."""
        is_hang_up = isinstance(error, DownloadCancelledError | CancelledError | RuntimeError)
        return isinstance(error, Deferral | CallbackTimeout) or (
            is_hang_up and not self._crawler.engine.running
        )

    def _spawn(self, visit: Visit, work: Coroutine[Any, Any, None]) -> None:
        self.watchdog.start()
        visit.running.add(task := asyncio.create_task(work))
        task.add_done_callback(visit.running.discard)
        task.add_done_callback(self._fetcher.dispatcher.on_background_end)

    async def _fetch_now(self, visit: Visit, request: Request) -> None:
        engine = self._crawler.engine
        if not announce(self._crawler, request):
            return
        visit.sent += 1
        if not (visit.is_login or visit.is_repeat):
            request.meta[FILTERED_HOPS] = request.meta.get("redirect_times", 0)
        try:
            response = await engine.download_async(request)
        except Duplicate:
            return
        except Exception as error:
            if (
                isinstance(error, Deferral)
                or not engine.running
                or ((visit.is_login or visit.is_repeat) and not request.errback)
            ):
                visit.failure = visit.failure or _why_unanswered(request, error)
            elif request.errback:
                await self._scrape(visit, request, error, vouches=False)
            else:
                self._fetcher.round.tally.refusals[
                    f"a callback's request failed: {type(error).__name__}"
                ] += 1
                if not isinstance(error, IgnoreRequest):
                    self._report(_why_unanswered(request, error))
            return
        sent = response.request or request
        task = sent.meta.pop(TASK, None)
        if visit.is_repeat and response.status >= 400:
            visit.failure = visit.failure or f"HTTP {response.status}"
        await self._scrape(visit, sent, response, bool(task and task.outcome and task.outcome.private))

    async def _scrape(
        self, visit: Visit, request: Request, result: Response | BaseException, vouches: bool
    ) -> None:
        enter(visit, vouches=vouches, is_local=is_file(request.url))
        if isinstance(result, Response) and not vouches and result.url.startswith("http"):
            self.has_read_public_page = True
        drop_our_notes(request)
        given = _failure(result) if isinstance(result, BaseException) else decodable(result)
        with self._watched(request, visit):
            await scrapy_private.scrape(self._crawler.engine, given, request)

    @contextmanager
    def _watched(self, subject: object, visit: Visit) -> Iterator[None]:
        self._in_hand[id(subject)] = visit
        try:
            yield
        finally:
            self._in_hand.pop(id(subject), None)

    def _visit_in(self, frame: FrameType) -> Visit | None:
        """Whose code a stack is running. Another thread can see its variables, but not its context."""
        for each, _ in reversed(list(traceback.walk_stack(frame))):
            for value in list(each.f_locals.values()) if each.f_code.co_flags & CO_OPTIMIZED else ():
                # By type, since isinstance would run a proxy's code.
                if issubclass(type(value), Response | Failure):
                    value = getattr(value, "request", None)
                if visit := self._in_hand.get(id(value)):
                    return visit
                if issubclass(type(value), Request) and value in self._crawler.engine.downloader.active:
                    url = value.meta[TASK].url if TASK in value.meta else value.url
                    return self._downloads.setdefault(value, Visit(url, is_download=True))
        return None

    def _on_hang(self) -> None:
        self.has_failed = True

    def _on_error(self, failure: Any) -> None:
        # Scrapy has logged it, with its traceback.
        if isinstance(failure.value, Deferral) and self._fetcher.stop.state is State.RECALLED:
            note_exception(failure.value)  # its page is shared out again
        else:
            self.fail(f"{type(failure.value).__name__} in the spider or a pipeline")


def _failure(error: BaseException) -> Failure:
    # The scraper clears the traceback's frames, which would close the coroutines that are waiting for it.
    return Failure(error.with_traceback(None))  # type: ignore[no-untyped-call]


def _ignore(response: Response) -> None:
    """For an answer that is no page for parse()."""


def _why_unanswered(request: Request, error: Exception) -> str:
    url = without_credentials(request.url).partition("?")[0]
    cause = printable(without_credentials(str(error) or type(error).__name__))
    advice = ' (meta={"dont_obey_robotstxt": True} overrides it)' * cause.endswith("by robots.txt")
    return f"no answer from {url}: {cause}{advice}"
