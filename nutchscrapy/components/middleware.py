"""The downloader middleware that makes every request wait its turn, and tells the frontier how it ended."""

from __future__ import annotations

import asyncio
import logging
from functools import cached_property
from typing import TYPE_CHECKING, Self

from scrapy.core.engine import EngineState
from scrapy.exceptions import IgnoreRequest
from scrapy.http.response.body_file import BodyFileResponse

from nutchscrapy.components import scrapy_private
from nutchscrapy.components.callbacks import is_logging_in, is_vouched_here, note_unanswered
from nutchscrapy.components.download_errors import ConnectionExpired
from nutchscrapy.components.download_options import CUT_FLAGS
from nutchscrapy.components.logins.evidence import LoginEvidence
from nutchscrapy.components.redirect_chains import CHAIN, HOP, RedirectChains
from nutchscrapy.components.refusals import outcome_of, raise_if
from nutchscrapy.components.requests import NOT_MODIFIED, WANTED_WHOLE, raw_headers, retry_limit
from nutchscrapy.components.stored_requests import OUR_SLOT, has_own_slot
from nutchscrapy.components.wiring import TASK, Parts, parts_of
from nutchscrapy.fetch import outcomes
from nutchscrapy.fetch.outcomes import Outcome
from nutchscrapy.fetch.tasks import MAYBE_CUT, AwaitedTask, PageTask, RobotsTask, Server, Task
from nutchscrapy.net.body import SIZE_LIMIT, TIME_LIMIT, body_limit
from nutchscrapy.status import DATA_LOST
from nutchscrapy.text import without_credentials

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.http import Response

logger = logging.getLogger("nutchscrapy")

_OUR_SCHEMES = ("http:", "https:", "file:")
_POLL_SECONDS = 0.01
_LOSSES = (DATA_LOST, TIME_LIMIT)
_WAS_RESENT = "_nutch_was_resent"
_BEFORE_RUNNING = (EngineState.SPIDER_OPENING, EngineState.SPIDER_OPEN, EngineState.STARTING)


class FrontierMiddleware:
    """Runs first on the way out and last on the way back, so it sees what the others make of a response."""

    def __init__(self, crawler: Crawler, parts: Parts) -> None:
        self._crawler, self._callbacks, self._session = crawler, parts.callbacks, parts.session
        fetcher = parts.fetcher
        self._dispatcher, self._in_flight = fetcher.dispatcher, fetcher.frontier.in_flight
        self._stop, self._guard, self._rules = fetcher.stop, fetcher.guard, fetcher.job.rules
        self._evidence = LoginEvidence(
            crawler.settings,
            has_certificate=bool(fetcher.config.client_certificate),
            logs_in=bool(parts.session),
        )
        self._spider, self._most_stored = fetcher.spider, body_limit(fetcher.config)
        settings = crawler.settings
        has_codes = fetcher.spider.has_callbacks or settings.getpriority("RETRY_HTTP_CODES")
        self._retry_codes = set(map(int, settings.getlist("RETRY_HTTP_CODES"))) if has_codes else None
        self._chains = RedirectChains(crawler, fetcher)
        self._slot_settings = crawler.settings.getdict("DOWNLOAD_SLOTS")

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler, parts_of(crawler))

    async def process_request(self, request: Request) -> None:
        task = request.meta.get(TASK)
        if task is None or task not in self._in_flight or isinstance(task, AwaitedTask):
            if not request.url.startswith(_OUR_SCHEMES):
                return  # such as data:, which has no host to be polite to
            if HOP not in request.meta:
                self._evidence.note_own_request(request)
            task = await self._await_turn(request, task)
        if not isinstance(task, PageTask):
            if isinstance(task, RobotsTask):
                self._crawler.stats.inc_value("robotstxt/request_count")
            raise_if(await self._dispatcher.owners_turn(task))
        if self._slot_settings and "delay" in self._slot_settings.get(request.meta.get("download_slot"), ()):
            # AutoThrottle would let the slot's own delay decay.
            request.meta.setdefault("autothrottle_dont_adjust_delay", True)
        if isinstance(task, PageTask) and task.listed.hops:
            self._chains.offer_answer(request, task)

    async def process_response(self, request: Request, response: Response) -> Response | Request:
        task = request.meta.get(TASK)
        if task is None or task not in self._in_flight:
            return response
        is_chained = (300 <= response.status < 400 and response.status != 304) or CHAIN in request.meta
        if is_chained and isinstance(task, PageTask):
            try:
                again = await self._chains.advance(request, response, task)
            except Exception as error:
                # Scrapy shows it to no middleware, since this one is the last.
                if not (again := await self.process_exception(request, error)):
                    raise
            if again:
                return again
        if (sent := request.meta.get(NOT_MODIFIED, response)) is not response:
            response.flags.append("cached")
        outcome = self._outcome(request, sent, task)
        return self._repeat(request, task, outcome) or response

    def _outcome(self, request: Request, response: Response, task: Task) -> Outcome:
        headers = raw_headers(response)
        cut = next((flag for flag in response.flags if flag in CUT_FLAGS), None)
        body = b"" if isinstance(response, BodyFileResponse) else response.body
        if len(body) > self._most_stored and isinstance(task, PageTask):
            body, cut = body[: self._most_stored], SIZE_LIMIT  # its callback still gets all of it
        status, has_callbacks = response.status, self._spider.has_callbacks
        # Nutch takes only a 200 for a page, and Scrapy any success.
        is_page = status == 203 or (has_callbacks and 200 < status < 300)
        outcome = outcomes.of_response(task.url, 200 if is_page else status, headers, body, cut)
        if is_page:
            outcome.http_status, outcome.etag, outcome.last_modified = status, None, None
        if has_callbacks and request.meta.pop(WANTED_WHOLE, False):
            outcome.etag = outcome.last_modified = None
        elif has_callbacks and b",".join(headers.get(b"Vary", ())).lower() not in (b"", b"accept-encoding"):
            outcome.last_modified = None  # a date cannot tell one language or session from another
        if self._retry_codes is not None and not isinstance(task, RobotsTask):
            outcome.is_worth_retrying = status in self._retry_codes
        if cut in _LOSSES and status == 200 and isinstance(task, PageTask) and not has_callbacks:
            outcome = _maybe_cut(outcome, task)
        outcome.response_ms = int(request.meta.get("download_latency", 0) * 1000)
        outcome.authenticated = self._evidence.is_authenticated(request, response)
        if response.ip_address is not None:
            outcome.private = self._guard.is_private(response.ip_address)
        if isinstance(task, RobotsTask):
            self._crawler.stats.inc_value("robotstxt/response_count")
            self._crawler.stats.inc_value(f"robotstxt/response_status_count/{response.status}")
        return outcome

    async def process_exception(self, request: Request, exception: Exception) -> Request | None:
        task = request.meta.get(TASK)
        if (task is None or isinstance(task, AwaitedTask)) and self._callbacks.is_our_doing(exception):
            note_unanswered(request, exception)
        if task is None or task not in self._in_flight:
            return None
        if not self._stop.is_running or self._stop.is_stopping:
            return None  # we cancelled it, so the URL has not been tried
        if isinstance(exception, ConnectionExpired) and not request.meta.get(_WAS_RESENT):
            # As a new request it waits for the host's delay, and counts as no try.
            return request.replace(meta={**request.meta, _WAS_RESENT: True})
        outcome = outcome_of(exception)
        if isinstance(task, RobotsTask):
            outcome.error = exception  # for the errbacks of the pages that cannot be tried
        return self._repeat(request, task, outcome)

    def _repeat(self, request: Request, task: Task, outcome: Outcome) -> Request | None:
        """Report the outcome. Return the request again if the frontier will repeat it."""
        slot = self._crawler.engine.downloader.slots.get(task.server.queue.key)
        if outcome.is_worth_retrying and self._spider.has_callbacks and not isinstance(task, RobotsTask):
            # The tries of the spider's own retry middleware count too.
            task.tries = max(task.tries, request.meta.get("retry_times", 0))
            outcome.is_worth_retrying = self._has_retry_middleware
        is_repeated = self._dispatcher.answered(task, outcome, slot.download_delay() if slot else 0.0)
        if outcome.problem and is_repeated:
            self._crawler.stats.inc_value("retry/count")
            _log_try("Retrying", task, outcome)
        elif outcome.problem and outcome.is_worth_retrying:
            self._crawler.stats.inc_value("retry/max_reached")
            _log_try("Gave up retrying", task, outcome)
        return request.copy() if is_repeated else None

    @cached_property
    def _has_retry_middleware(self) -> bool:
        """False if the project has turned Scrapy's off, and has put no subclass in its place."""
        from scrapy.downloadermiddlewares.retry import RetryMiddleware

        ranks = self._crawler.settings.getdict("DOWNLOADER_MIDDLEWARES")
        names = (RetryMiddleware, f"{RetryMiddleware.__module__}.RetryMiddleware")
        is_off = any(ranks.get(name, 0) is None for name in names)
        return not is_off or self._crawler.get_downloader_middleware(RetryMiddleware) is not None

    async def _await_turn(self, request: Request, task: Task | None) -> AwaitedTask:
        engine = self._crawler.engine
        # Like those of start(), the URLs of a `spider_opened` handler are the user's own.
        vouched = is_vouched_here() or (task is None and engine.state in _BEFORE_RUNNING)
        vouched = request.meta.get(HOP, vouched)
        if task is not None and task in self._in_flight:
            # Another middleware has answered its response with this request, as for a redirect.
            self._dispatcher.release(task)
            vouched = task.peer is not None and self._guard.is_private(task.peer)
            self._callbacks.duplicates.check_redirect(request)
        if not (isinstance(task, AwaitedTask) and task.is_repeating):
            task = await self._admit(request, vouched)
        task.is_repeating = False
        # The engine does not start until its signals' handlers have the answers that they await.
        while engine.state in _BEFORE_RUNNING and not task.turn.done():
            scrapy_private.send_next_request(engine)
            await asyncio.sleep(_POLL_SECONDS)
        raise_if(await task.turn)
        meta, key = request.meta, task.server.queue.key
        meta.update({TASK: task} if has_own_slot(meta) else {TASK: task, "download_slot": key, OUR_SLOT: key})
        if task.tries:
            meta["retry_times"] = task.tries
        return task

    async def _admit(self, request: Request, vouched: bool) -> AwaitedTask:
        if self._callbacks.is_offline:
            raise IgnoreRequest("a replay makes no requests")
        url, reason = self._rules.clean_one(request.url, filter=False)
        if url is None:
            raise IgnoreRequest(reason)
        if self._session:
            await self._session.admit(request)
        meta, is_deliberate = request.meta, request.method not in ("GET", "HEAD") or is_logging_in()

        def awaited(server: Server) -> AwaitedTask:
            return AwaitedTask(
                url,
                server,
                vouched or server.is_vouched,
                size_limit=meta.get(SIZE_LIMIT, 0),
                retry_times=retry_limit(meta),
                obeys_robots=not meta.get("dont_obey_robotstxt"),
                is_deliberate=is_deliberate,
            )

        return await self._dispatcher.admit(url, awaited)


def _log_try(verb: str, task: Task, outcome: Outcome) -> None:
    logger.debug(
        "%s %s (failed %d times): %s", verb, without_credentials(task.url), task.tries, outcome.problem
    )


def _maybe_cut(outcome: Outcome, page: PageTask) -> Outcome:
    """A page whose end may be missing is better than none, but not better than an older whole one."""
    is_lost = outcome.truncated == DATA_LOST
    if page.listed.is_held_whole:
        outcome = outcomes.refused("the body was cut off, so the stored copy is kept")
        outcome.http_status = 200
    else:
        outcome.protocol_status = MAYBE_CUT
    outcome.is_worth_retrying = is_lost and not page.tries
    return outcome
