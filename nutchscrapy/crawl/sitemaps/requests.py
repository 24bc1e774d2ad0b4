"""Requests for sitemaps, and for the robots.txt files that name them."""

from __future__ import annotations

import asyncio

from nutchscrapy import clock
from nutchscrapy.crawl.unlisted import NoAnswer, UnlistedRequests
from nutchscrapy.fetch.outcomes import Outcome
from nutchscrapy.fetch.tasks import Server
from nutchscrapy.net import robots
from nutchscrapy.steps.hostdb import longest_wait
from nutchscrapy.steps.sitemaps.listing import Sitemap
from nutchscrapy.urls.hosts import origin_of

_FIRST_POLL, _LONGEST_POLL = 0.005, 0.5


class Requests(UnlistedRequests):
    async def get(self, sitemap: Sitemap) -> Outcome:
        """A success or a redirect."""
        fetcher, server = self._fetcher, self._server(sitemap.url)
        if not sitemap.seed and server.queue.crawl_delay > longest_wait(fetcher.config):
            # Such a host gets one request in a run, and its pages would never have it.
            raise NoAnswer("its host's Crawl-delay is over fetcher.max.crawl.delay")
        outcome = await self.send(sitemap.url, sitemap.vouched, fetcher.config.sitemap_bytes)
        if outcome.http_status != 200 and not outcome.location:
            raise NoAnswer(f"HTTP {outcome.http_status}")
        return outcome

    async def named_by_robots(self, sitemap: Sitemap) -> tuple[list[str], bool]:
        """The sitemaps that a server's robots.txt names, and whether it is at a private address."""
        fetcher, server = self._fetcher, self._server(sitemap.url)
        vouched = sitemap.vouched or server.is_seed_site
        is_stale = server.rules is None or server.robots_time + robots.LIFETIME_MS < clock.now()
        if is_stale and not server.is_asking_robots:
            task = fetcher.politeness.ask_robots(server, vouched)
            await fetcher.dispatcher.admit(sitemap.url, lambda _: task)
        pause = _FIRST_POLL
        while server.is_asking_robots:
            await asyncio.sleep(pause := min(pause * 2, _LONGEST_POLL))
        if server.rules is None:
            raise NoAnswer(server.round.set_aside or "a private address that no seed leads to")
        named = server.rules.sitemaps
        is_elsewhere = any(origin_of(url) not in ("", server.origin) for url in named)
        return named, vouched and is_elsewhere and await self._is_private(server)

    async def _is_private(self, server: Server) -> bool:
        try:
            addresses = await self._fetcher.resolver.addresses(server.host)
        except OSError:
            return False
        return all(map(self._fetcher.guard.is_private, addresses))
