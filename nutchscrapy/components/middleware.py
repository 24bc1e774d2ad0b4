"""The downloader middleware that makes every request wait its turn, and tells the frontier how it ended."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from scrapy.exceptions import IgnoreRequest

from nutchscrapy.components.callbacks import is_logging_in, is_vouched_here, note_unanswered
from nutchscrapy.components.logins.evidence import LoginEvidence
from nutchscrapy.components.refusals import outcome_of, raise_if
from nutchscrapy.components.wiring import TASK, Parts, parts_of
from nutchscrapy.fetch import outcomes
from nutchscrapy.fetch.outcomes import Outcome
from nutchscrapy.fetch.tasks import AwaitedTask, PageTask, RobotsTask, Server, Task
from nutchscrapy.net.body import SIZE_LIMIT, TIME_LIMIT

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.http import Response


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
        self._slot_settings = crawler.settings.getdict("DOWNLOAD_SLOTS")

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler, parts_of(crawler))

    async def process_request(self, request: Request) -> None:
        task = request.meta.get(TASK)
        if task is None or task not in self._in_flight or isinstance(task, AwaitedTask):
            self._evidence.note_own_request(request)
            task = await self._await_turn(request, task)
        if not isinstance(task, PageTask):
            if isinstance(task, RobotsTask):
                self._crawler.stats.inc_value("robotstxt/request_count")
            raise_if(await self._dispatcher.owners_turn(task))
        if self._slot_settings and "delay" in self._slot_settings.get(request.meta.get("download_slot"), ()):
            # AutoThrottle would let the slot's own delay decay.
            request.meta.setdefault("autothrottle_dont_adjust_delay", True)

    async def process_response(self, request: Request, response: Response) -> Response | Request:
        task = request.meta.get(TASK)
        if task is None or task not in self._in_flight:
            return response
        headers = {name.title(): values for name, values in dict.items(response.headers)}
        cut = next((flag for flag in response.flags if flag in (SIZE_LIMIT, TIME_LIMIT)), None)
        outcome = outcomes.of_response(task.url, response.status, headers, response.body, cut)
        outcome.response_ms = int(request.meta.get("download_latency", 0) * 1000)
        outcome.authenticated = self._evidence.is_authenticated(request, response)
        if response.ip_address is not None:
            outcome.private = self._guard.is_private(response.ip_address)
        if isinstance(task, RobotsTask):
            self._crawler.stats.inc_value("robotstxt/response_count")
            self._crawler.stats.inc_value(f"robotstxt/response_status_count/{response.status}")
        return self._repeat(request, task, outcome) or response

    async def process_exception(self, request: Request, exception: Exception) -> Request | None:
        task = request.meta.get(TASK)
        if (task is None or isinstance(task, AwaitedTask)) and self._callbacks.is_our_doing(exception):
            note_unanswered(request, exception)
        if task is None or task not in self._in_flight:
            return None
        if not self._stop.is_running or self._stop.is_stopping:
            return None  # we cancelled it, so the URL has not been tried
        return self._repeat(request, task, outcome_of(exception))

    def _repeat(self, request: Request, task: Task, outcome: Outcome) -> Request | None:
        """Report the outcome. Return the request again if the frontier will repeat it."""
        slot = self._crawler.engine.downloader.slots.get(task.server.queue.key)
        is_repeated = self._dispatcher.answered(task, outcome, slot.download_delay() if slot else 0.0)
        if outcome.problem and is_repeated:
            self._crawler.stats.inc_value("retry/count")
        elif outcome.problem and outcome.is_worth_retrying:
            self._crawler.stats.inc_value("retry/max_reached")
        return request.copy() if is_repeated else None

    async def _await_turn(self, request: Request, task: Task | None) -> AwaitedTask:
        vouched = is_vouched_here()
        if task is not None and task in self._in_flight:
            # Another middleware has answered its response with this request, as for a redirect.
            self._dispatcher.release(task)
            vouched = task.peer is not None and self._guard.is_private(task.peer)
        if not (isinstance(task, AwaitedTask) and task.is_repeating):
            task = await self._admit(request, vouched)
        task.is_repeating = False
        raise_if(await task.turn)
        request.meta.update({TASK: task, "download_slot": task.server.queue.key})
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
                retry_times=0 if meta.get("dont_retry") else meta.get("max_retry_times"),
                obeys_robots=not meta.get("dont_obey_robotstxt"),
                is_deliberate=is_deliberate,
            )

        return await self._dispatcher.admit(url, awaited)
