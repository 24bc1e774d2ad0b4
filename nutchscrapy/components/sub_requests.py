"""Politeness for what a rendered page asks for.

The page holds its host's turn, so these requests cannot wait for one in the frontier. They are sent at once,
and the delay that each owes is added to the rest that follows the page.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from scrapy import Request

from nutchscrapy import clock
from nutchscrapy.components.requests import raw_headers
from nutchscrapy.components.response_cache import ResponseCache
from nutchscrapy.fetch import outcomes
from nutchscrapy.net import robots
from nutchscrapy.net.body import TIME_LIMIT
from nutchscrapy.steps.hostdb import longest_wait
from nutchscrapy.urls.hosts import origin_of

if TYPE_CHECKING:
    from scrapy.http import Response

    from nutchscrapy.fetch.fetcher import Fetcher
    from nutchscrapy.fetch.tasks import Queue, Server

# Takes a request, and whether it may reach a private address; None leaves that to its task.
Download = Callable[[Request, bool | None], Awaitable["Response"]]

# So many requests may be ahead of a host's delay before those for data have to wait.
_BURST = 10
# A request that is open for longer is waiting for news, and must not hold up the others.
_LONG_POLL_SECONDS = 2.0
_ROBOTS_RETRY_SECONDS = 60.0
_CACHED_SECONDS = 900


class Refused(Exception):
    """Its text says why the request is not sent."""


class Paused(Refused):
    def __init__(self, server: Server) -> None:
        super().__init__("its host has asked for a pause")
        self.server = server


class SubRequests:
    def __init__(self, fetcher: Fetcher, download: Download) -> None:
        self._fetcher, self._download, self._politeness = fetcher, download, fetcher.politeness
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        # Scripts and styles, by the origin of the page and their own URL.
        self.cache = ResponseCache(_CACHED_SECONDS)
        self._robots_retry_at: dict[str, float] = {}

    async def server_of(self, url: str) -> Server:
        servers = self._fetcher.servers
        await servers.meet([origin_of(url)])
        return servers.by_origin[origin_of(url)]

    def is_pacing(self, queue: Queue) -> bool:
        """Whether requests for data are waiting for the queue's delay, or are about to."""
        delay = self._politeness.delay_of(queue)
        return delay > 0 and queue.ready_at - monotonic() > (_BURST - 1) * delay

    async def send(self, request: Request, vouched: bool, page: Server, *, may_wait: bool) -> Response:
        server = await self.server_of(request.url)
        turn = self._turns.setdefault(server.queue.key, asyncio.Lock())
        if self._fetcher.spider.obeys_robots:
            async with self._turns.setdefault(server.origin, asyncio.Lock()):
                rules = await self._rules(server, request, vouched, page)
            if not rules.allows(request.url[len(server.origin) :]):
                raise Refused("forbidden by robots.txt")
        if server.queue is not page.queue and server.queue.crawl_delay > longest_wait(self._fetcher.config):
            raise Refused("its host's Crawl-delay is over fetcher.max.crawl.delay")
        while True:
            async with turn:
                self._check_pause(server)
                owed = server.queue.ready_at - monotonic() - _BURST * self._politeness.delay_of(server.queue)
                if owed <= 0 or not may_wait:
                    sending = asyncio.ensure_future(self._send(request, vouched, server, page))
                    # If the page has closed by then, nobody asks how it ended.
                    sending.add_done_callback(lambda done: done.cancelled() or done.exception())
                    await asyncio.wait([sending], timeout=_LONG_POLL_SECONDS)
                    break
            await asyncio.sleep(owed)
        return await sending

    async def _send(self, request: Request, vouched: bool, server: Server, page: Server) -> Response:
        self._politeness.charge(server.queue, page.queue)
        response = await self._download(request, vouched)
        if response.status in outcomes.THROTTLED:
            outcome = outcomes.of_response(request.url, response.status, raw_headers(response), b"", None)
            self._politeness.pause(server, outcome)
            raise Paused(server)
        return response

    @staticmethod
    def _check_pause(server: Server) -> None:
        if any(each.paused_until > clock.now() for each in server.queue.servers):
            raise Paused(server)

    async def _rules(self, server: Server, asked: Request, vouched: bool, page: Server) -> robots.Robots:
        if server.rules and server.robots_time + robots.LIFETIME_MS >= clock.now():
            return server.rules
        self._check_pause(server)
        if self._robots_retry_at.get(server.origin, 0) < monotonic():
            outcome = await self._ask_robots(server, asked, vouched, page)
            if not outcome.problem and outcome.truncated != TIME_LIMIT:
                self._robots_retry_at.pop(server.origin, None)
                return self._politeness.learn_rules(server, outcome)
            self._robots_retry_at[server.origin] = monotonic() + _ROBOTS_RETRY_SECONDS
        raise Refused("its host's robots.txt is unreachable")

    async def _ask_robots(
        self, server: Server, asked: Request, vouched: bool, page: Server
    ) -> outcomes.Outcome:
        url, guard = server.origin + "/robots.txt", self._fetcher.guard
        for _ in range(self._fetcher.config.robots_redirect_max + 1):
            request = Request(url, meta=asked.meta)
            response = await self._send(request, vouched, await self.server_of(url), page)
            cut = TIME_LIMIT if TIME_LIMIT in response.flags else None
            outcome = outcomes.of_response(url, response.status, raw_headers(response), response.body, cut)
            if not (outcome.location or "").startswith(("http:", "https:")):
                break
            url = outcome.location or ""
            vouched = vouched and response.ip_address is not None and guard.is_private(response.ip_address)
        return outcome
