"""Requests for sitemaps. They wait in the fetcher's queues like any page, between two fetch lists."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from scrapy import Request

from nutchscrapy import clock
from nutchscrapy.components import callbacks
from nutchscrapy.components.refusals import outcome_of
from nutchscrapy.components.requests import SEED_HEADERS
from nutchscrapy.components.wiring import TASK
from nutchscrapy.fetch.fetcher import Fetcher
from nutchscrapy.fetch.outcomes import Outcome
from nutchscrapy.fetch.tasks import RoundState, Server
from nutchscrapy.net import robots
from nutchscrapy.net.body import SIZE_LIMIT
from nutchscrapy.steps.hostdb import longest_wait, remember_servers
from nutchscrapy.steps.sitemaps.listing import Sitemap
from nutchscrapy.urls.hosts import origin_of

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

_META = {"verbatim_url": True, "dont_redirect": True, "allow_offsite": True, "playwright": False}
_FIRST_POLL, _LONGEST_POLL = 0.005, 0.5


class Unreadable(Exception):
    """Its text says why."""


class Requests:
    def __init__(self, crawler: Crawler, fetcher: Fetcher) -> None:
        self._crawler, self._fetcher = crawler, fetcher

    async def meet(self, batch: list[tuple[Sitemap, bool]]) -> None:
        await self._fetcher.servers.meet(origin_of(sitemap.url) for sitemap, _ in batch)
        for sitemap, is_seed_site in batch:
            self._server(sitemap).is_seed_site |= is_seed_site

    async def get(self, sitemap: Sitemap) -> Outcome:
        """A success or a redirect."""
        fetcher, server = self._fetcher, self._server(sitemap)
        if not sitemap.seed and server.queue.crawl_delay > longest_wait(fetcher.config):
            # Such a host gets one request in a run, and its pages would never have it.
            raise Unreadable("its host's Crawl-delay is over fetcher.max.crawl.delay")
        visit, present = callbacks.Visit(), asyncio.current_task()
        assert present is not None
        visit.running.add(present)
        callbacks.enter(visit, vouches=sitemap.vouched or server.is_seed_site)
        headers = self._crawler.settings.getdict(SEED_HEADERS) if server.is_seed_site else {}
        meta = {**_META, SIZE_LIMIT: fetcher.config.sitemap_bytes}
        request = Request(sitemap.url, headers=headers, meta=meta, dont_filter=True)
        try:
            await self._crawler.engine.download_async(request)
        except Exception as error:
            cause = outcome_of(error).cause.removeprefix("a middleware ignored the request. ")
            raise Unreadable(cause) from error
        finally:
            visit.running.clear()
            if server.paused_until > clock.now():
                await self.remember()  # a kill must not make us forget it
        task = request.meta.pop(TASK, None)
        if task is None or task.outcome is None:
            raise Unreadable("a middleware answered the request")
        outcome: Outcome = task.outcome
        task.outcome = None  # so that the body is not kept
        if outcome.http_status != 200 and not outcome.location:
            raise Unreadable(f"HTTP {outcome.http_status}")
        return outcome

    async def named_by_robots(self, sitemap: Sitemap) -> tuple[list[str], bool]:
        """The sitemaps that a server's robots.txt names, and whether it is at a private address."""
        fetcher, server = self._fetcher, self._server(sitemap)
        vouched = sitemap.vouched or server.is_seed_site
        is_stale = server.rules is None or server.robots_time + robots.LIFETIME_MS < clock.now()
        if is_stale and not server.is_asking_robots:
            task = fetcher.politeness.ask_robots(server, vouched)
            await fetcher.dispatcher.admit(sitemap.url, lambda _: task)
        pause = _FIRST_POLL
        while server.is_asking_robots:
            await asyncio.sleep(pause := min(pause * 2, _LONGEST_POLL))
        if server.rules is None:
            raise Unreadable(server.round.set_aside or "a private address that no seed leads to")
        named = server.rules.sitemaps
        is_elsewhere = any(origin_of(url) not in ("", server.origin) for url in named)
        return named, vouched and is_elsewhere and await self._is_private(server)

    async def remember(self) -> None:
        """Save the rules and pauses that have been learned."""
        fetcher = self._fetcher
        if records := [server.record() for server in fetcher.servers.take_changed()]:
            assert fetcher.hosts.hostdb is not None
            await fetcher.steps.run(remember_servers, fetcher.job, fetcher.hosts.hostdb, records)

    def end_batch(self, *, is_last: bool) -> None:
        """A broken sitemap says nothing about its site's pages, so the next round starts afresh."""
        fetcher = self._fetcher
        if not fetcher.frontier.queued:
            fetcher.frontier.forget_idle()
        surplus = fetcher.servers.surplus()
        for server in list(fetcher.round.touched) if is_last else surplus:
            for neighbour in server.queue.servers:
                neighbour.round = RoundState()
            fetcher.round.touched.discard(server)
        fetcher.servers.forget(surplus)

    def _server(self, sitemap: Sitemap) -> Server:
        return self._fetcher.servers.by_origin[origin_of(sitemap.url)]

    async def _is_private(self, server: Server) -> bool:
        try:
            addresses = await self._fetcher.resolver.addresses(server.host)
        except OSError:
            return False
        return all(map(self._fetcher.guard.is_private, addresses))
