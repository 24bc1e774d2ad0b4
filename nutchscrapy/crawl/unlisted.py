"""Requests that are on no fetch list. They wait in the fetcher's queues like any page, between two lists."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from typing import TYPE_CHECKING

from scrapy import Request
from scrapy.exceptions import IgnoreRequest

from nutchscrapy import clock
from nutchscrapy.components import callbacks
from nutchscrapy.components.refusals import outcome_of
from nutchscrapy.components.requests import SEED_HEADERS
from nutchscrapy.components.wiring import TASK
from nutchscrapy.fetch.fetcher import Fetcher
from nutchscrapy.fetch.outcomes import Outcome
from nutchscrapy.fetch.tasks import RoundState, Server
from nutchscrapy.net.body import SIZE_LIMIT
from nutchscrapy.steps.hostdb import remember_servers
from nutchscrapy.urls.hosts import origin_of

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

_META = {"verbatim_url": True, "dont_redirect": True, "allow_offsite": True, "playwright": False}


class NoAnswer(Exception):
    """Its text says why."""


class NotSent(NoAnswer):
    """The request was refused or put off, so its server has had no say."""


class UnlistedRequests:
    def __init__(self, crawler: Crawler, fetcher: Fetcher) -> None:
        self._crawler, self._fetcher = crawler, fetcher

    async def meet(self, batch: Iterable[tuple[str, bool]]) -> None:
        """Load the servers of some URLs, each given with whether it is on a seed's site."""
        batch = list(batch)
        await self._fetcher.servers.meet(origin_of(url) for url, _ in batch)
        for url, is_seed_site in batch:
            self._server(url).is_seed_site |= is_seed_site

    async def send(self, url: str, vouched: bool, size_limit: int, method: str = "GET") -> Outcome:
        """The server's answer. A redirect is not followed, and only a GET is tried again."""
        server = self._server(url)
        visit, present = callbacks.Visit(), asyncio.current_task()
        assert present is not None
        visit.running.add(present)
        callbacks.enter(visit, vouches=vouched or server.is_seed_site)
        headers = self._crawler.settings.getdict(SEED_HEADERS) if server.is_seed_site else {}
        meta = {**_META, SIZE_LIMIT: size_limit, "dont_retry": method != "GET"}
        request = Request(url, method=method, headers=headers, meta=meta, dont_filter=True)
        try:
            await self._crawler.engine.download_async(request)
        except Exception as error:
            cause = outcome_of(error).cause.removeprefix("a middleware ignored the request. ")
            raise (NotSent if isinstance(error, IgnoreRequest) else NoAnswer)(cause) from error
        finally:
            visit.running.clear()
            if server.paused_until > clock.now():
                await self.remember()  # a kill must not make us forget it
        task = request.meta.pop(TASK, None)
        if task is None or task.outcome is None:
            raise NotSent("a middleware answered the request")
        outcome: Outcome = task.outcome
        task.outcome = None  # so that the body is not kept
        return outcome

    async def remember(self) -> None:
        """Save the rules and pauses that have been learned."""
        fetcher = self._fetcher
        if records := [server.record() for server in fetcher.servers.take_changed()]:
            assert fetcher.hosts.hostdb is not None
            await fetcher.steps.run(remember_servers, fetcher.job, fetcher.hosts.hostdb, records)

    def end_batch(self, *, is_last: bool) -> None:
        """What these requests met says nothing about a site's pages, so the next round starts afresh."""
        fetcher = self._fetcher
        if not fetcher.frontier.queued:
            fetcher.frontier.forget_idle()
        surplus = fetcher.servers.surplus()
        for server in list(fetcher.round.touched) if is_last else surplus:
            for neighbour in server.queue.servers:
                neighbour.round = RoundState()
            fetcher.round.touched.discard(server)
        fetcher.servers.forget(surplus)

    def _server(self, url: str) -> Server:
        return self._fetcher.servers.by_origin[origin_of(url)]
