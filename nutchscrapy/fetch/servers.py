"""The servers that a fetcher has met: loaded from the hostdb, and sorted into queues."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from time import monotonic
from typing import Any

from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.fetch.outcomes import LONGEST_PAUSE
from nutchscrapy.fetch.tasks import Queue, Server, Site
from nutchscrapy.net import robots
from nutchscrapy.net.dns import Resolver
from nutchscrapy.steps.hostdb import longest_wait
from nutchscrapy.urls.hosts import domain_of, host_of, origin_of, site_of, www_twin

# Past either, idle servers are forgotten. What matters about them is on disk.
_MOST_SERVERS = 10_000
_MOST_RULE_BYTES = 4 * 1024 * 1024


class Servers:
    def __init__(
        self,
        config: Config,
        resolver: Resolver,
        look_up: Callable[[list[str]], Awaitable[list[dict[str, Any]]]],
    ) -> None:
        self._config = config
        self.resolver = resolver
        self._look_up = look_up
        self._queues: dict[str, Queue] = {}
        self._queue_of_host: dict[str, Queue] = {}
        self._sites: dict[str, Site] = {}
        self._rule_bytes = 0
        self._loading = asyncio.Lock()
        self.by_origin: dict[str, Server] = {}
        self.changed: set[Server] = set()
        self.agents = (config.agent_name, *config.robots_agents)
        # When the last fetcher sent its last request, and whether it recorded all it had learned.
        self.last_stop = 0
        self.was_clean = True
        # A robots.txt that was read before this moment is read again.
        self.oldest_rules = 0

    async def meet(self, origins: Iterable[str]) -> None:
        """Make sure that `by_origin` has these origins."""
        async with self._loading:
            new = {origin: host_of(origin + "/") for origin in origins if origin not in self.by_origin}
            hosts = [host for host in dict.fromkeys(new.values()) if host not in self._queue_of_host]
            for host, key in zip(hosts, await self._keys(hosts), strict=True):
                shared = self._queues.get(key) or self._queues.get(www_twin(key))
                self._queue_of_host[host] = shared or self._new_queue(key, host)
            for record in await self._look_up(hosts) if hosts else ():
                self._restore(record)
            for origin, host in new.items():
                if origin not in self.by_origin:
                    self._add(Server(origin, host, self._queue_of_host[host]))

    def take_changed(self) -> list[Server]:
        changed, self.changed = list(self.changed), set()
        for server in changed:
            server.updated = max(clock.now(), server.updated + 1)
        return changed

    def surplus(self) -> list[Server]:
        """The servers of the idle queues, if there are too many servers."""
        if len(self.by_origin) <= _MOST_SERVERS and self._rule_bytes <= _MOST_RULE_BYTES:
            return []
        now = monotonic()
        return [
            server
            for queue in self._queues.values()
            if queue.is_idle and queue.ready_at <= now
            for server in queue.servers
        ]

    def forget(self, servers: list[Server]) -> None:
        for server in servers:
            self._rule_bytes -= _weight(server.rules)
            del self.by_origin[server.origin]
            self._queue_of_host.pop(server.host, None)
            self._queues.pop(server.queue.key, None)
            server.queue.servers.remove(server)  # or the two would wait for a full collection
        if servers:
            kept = {queue.site for queue in self._queues.values()}
            self._sites = {name: site for name, site in self._sites.items() if site in kept}

    def forget_all(self, last_stop: int, *, was_clean: bool) -> None:
        """Another process may have contacted any of them since, up to that moment."""
        self.forget([server for server in self.by_origin.values() if server.queue.is_idle])
        self.note_last_stop(last_stop, was_clean=was_clean)

    def note_last_stop(self, moment: int, *, was_clean: bool) -> None:
        self.last_stop, self.was_clean = moment, was_clean

    def vouches_for(self, url: str) -> bool:
        server = self.by_origin.get(origin_of(url))
        return server is not None and server.is_vouched

    async def sites(self, hosts: list[str]) -> list[str]:
        """For each host, the unit that only one process at a time may contact."""
        return await self._keys(hosts) if self._config.queue_mode == "byIP" else list(map(_domain, hosts))

    def set_rules(self, server: Server, rules: robots.Robots | None) -> None:
        self._rule_bytes += _weight(rules) - _weight(server.rules)
        server.rules = rules
        if rules:
            server.crawl_delay = min(rules.crawl_delay, LONGEST_PAUSE)
        server.queue.crawl_delay = max(other.crawl_delay for other in (server, *server.queue.servers))

    async def _keys(self, hosts: list[str]) -> list[str]:
        if self._config.queue_mode == "byHost":
            return hosts
        if self._config.queue_mode == "byDomain":
            return [_domain(host) for host in hosts]
        answers = await asyncio.gather(*map(self.resolver.addresses, hosts), return_exceptions=True)
        # A host with no address queues alone, and fails when its turn comes.
        return [
            min(found) if isinstance(found, list) else host
            for host, found in zip(hosts, answers, strict=True)
        ]

    def _new_queue(self, key: str, host: str) -> Queue:
        queue = self._queues[key] = Queue(key, self._sites.setdefault(site_of(host), Site()))
        self._rest_until(queue, self.last_stop + self._config.delay * clock.SECOND)
        return queue

    def _restore(self, record: dict[str, Any]) -> None:
        text = record.pop("robots")
        server = self._add(Server(queue=self._queue_of_host[record["host"]], **record))
        if server.paused_until > clock.now() + LONGEST_PAUSE * clock.SECOND + clock.DAY:
            server.paused_until = 0  # it was noted under a clock that was ahead
        # Rules from the future, after the clock was set back, would outlive their day.
        is_usable = text and self.oldest_rules <= server.robots_time <= clock.now()
        self.set_rules(server, robots.from_text(text, self.agents) if is_usable else None)
        rested = self.last_stop + int(server.crawl_delay * clock.SECOND)
        if server.crawl_delay <= longest_wait(self._config):
            self._rest_until(server.queue, rested)
        elif not self.was_clean and rested > server.paused_until:
            # A long Crawl-delay is recorded as a pause, but the kill may have come first.
            server.paused_until = rested
            self.changed.add(server)
        self._rest_until(server.queue, server.paused_until)

    def _add(self, server: Server) -> Server:
        self.by_origin[server.origin] = server
        server.queue.servers.append(server)
        return server

    @staticmethod
    def _rest_until(queue: Queue, moment: float) -> None:
        wait = (moment - clock.now()) / clock.SECOND
        if wait > 0:
            queue.ready_at = max(queue.ready_at, monotonic() + wait)


def _weight(rules: robots.Robots | None) -> int:
    # Short files are shared between servers.
    return len(rules.text) if rules and len(rules.text) > 1024 else 0


def _domain(host: str) -> str:
    """The registered domain, or for an intranet name its last two labels."""
    return min(domain_of(host), site_of(host), key=len)
