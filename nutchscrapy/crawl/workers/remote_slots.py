"""Turns that one worker reserves with another, for the odd request to a site that it does not own."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from time import monotonic

from nutchscrapy.crawl.workers.owners import Owners
from nutchscrapy.fetch.fetcher import Fetcher
from nutchscrapy.fetch.tasks import Refusal, RemoteTask, Task

LEADER = "leader"
_BETWEEN_LISTS = Owners([LEADER], {})


class RemoteSlots:
    """`relay(worker, method, *arguments)` calls `reserve` or `release` in another process."""

    def __init__(self, fetcher: Fetcher, name: str, relay: Callable[..., Awaitable[object]]) -> None:
        self._fetcher, self._name, self._relay = fetcher, name, relay
        self._reserved: dict[str, Task | None] = {}
        self.owners = _BETWEEN_LISTS
        # Set once the hosts' pauses can be looked up.
        self.may_reserve = asyncio.Event()
        fetcher.dispatcher.share_sites(self._ask_owner)

    async def reserve(self, token: str, url: str) -> bool | None:
        """Keep the host's next turn until the token comes back. None if we are giving the site up."""
        self._reserved[token] = None
        await self.may_reserve.wait()
        if token not in self._reserved:
            return False
        task = await self._fetcher.dispatcher.admit(url, lambda server: RemoteTask(url, server, False))
        if await task.turn:
            self._reserved.pop(token, None)
            return False if self._fetcher.stop.is_running else None
        is_still_wanted = token in self._reserved
        self._reserved[token] = task
        if not is_still_wanted:
            self.release(token)
        return is_still_wanted

    def release(self, token: str, wait: float = 0.0, paused_until: int = 0) -> None:
        """With the rest that the other worker has learned the host to want."""
        task = self._reserved.pop(token, None)
        if task in self._fetcher.frontier.in_flight:
            task.server.paused_until = max(task.server.paused_until, paused_until)
            self._fetcher.dispatcher.release(task, wait)
            self._fetcher.engine.wake()

    def end_list(self) -> None:
        self.owners = _BETWEEN_LISTS
        for token in list(self._reserved):
            self.release(token)
        if self._name != LEADER:
            self.may_reserve.set()  # for those that still wait, and now find their token gone
            self.may_reserve.clear()

    async def _ask_owner(self, task: Task) -> Refusal | None:
        fetcher, server = self._fetcher, task.server
        (site,) = await fetcher.servers.sites([server.host])
        owner = self.owners.of(site)
        if owner == self._name:
            return None
        token = secrets.token_hex(8)

        async def give_back() -> None:
            wait = server.queue.ready_at - monotonic()
            await self._relay(owner, "release", token, wait, server.paused_until)

        fetcher.dispatcher.note_borrowed(task, give_back)
        is_reserved = await self._relay(owner, "reserve", token, task.url)
        if is_reserved is None and self.owners is not _BETWEEN_LISTS:
            fetcher.stop.recall()  # so that the page is shared out again, and is not taken to have failed
        return None if is_reserved else Refusal("its host is set aside")
