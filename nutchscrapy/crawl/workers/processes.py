"""The further processes of `-a workers=N`, and the items that they send to the one that started them."""

from __future__ import annotations

import asyncio
import logging
import pickle
import socket
import subprocess
import sys
from dataclasses import replace
from time import monotonic
from typing import TYPE_CHECKING

from nutchscrapy.components.watchdog import HUNG
from nutchscrapy.crawl.status import process_name
from nutchscrapy.crawl.workers.channel import Channel
from nutchscrapy.crawl.workers.sockets import SocketChannel
from nutchscrapy.errors import NutchError

if TYPE_CHECKING:
    from nutchscrapy.crawl.driver import Driver
    from nutchscrapy.crawl.workers.spider_spec import SpiderSpec

logger = logging.getLogger("nutchscrapy")

# Deaths in a row after which the work is taken to be what kills them.
_MOST_DEATHS = 3
_EXIT_SECONDS = 10.0


class Processes:
    def __init__(self, driver: Driver, spec: SpiderSpec, count: int) -> None:
        self._driver, self._spec, self._count = driver, spec, count
        self._running: dict[str, subprocess.Popen[bytes]] = {}
        self._deaths, self._last_death = 0, 0.0
        self.channels: dict[str, Channel] = {}

    @property
    def seconds_since_death(self) -> float:
        return monotonic() - self._last_death

    async def refresh(self) -> None:
        """Start those that are missing."""
        dead = {name: self._bury(name) for name, each in list(self.channels.items()) if each.closed.done()}
        # One that hung has recorded its page, so the next will not meet it.
        if set(dead.values()) - {HUNG}:
            self._deaths, self._last_death = self._deaths + 1, monotonic()
        for name, status in dead.items():
            if self._deaths >= _MOST_DEATHS:
                raise NutchError(f"{_MOST_DEATHS} workers in a row died on one list: try -a workers=1")
            logger.warning("Worker %s ended with status %s; another takes over its part", name, status)
        for name in map(str, range(1, self._count + 1)):
            if name not in self.channels:
                await self._start(name)

    def name_of(self, member: str) -> str:
        return process_name(self._running[member].pid)

    def note_success(self) -> None:
        self._deaths = 0

    async def close(self) -> None:
        for channel in self.channels.values():
            channel.tell("stop")
        for name, channel in list(self.channels.items()):
            await asyncio.wait([channel.closed], timeout=_EXIT_SECONDS)
            self._bury(name)

    def _bury(self, name: str) -> int:
        self.channels.pop(name).close()
        process = self._running.pop(name)
        process.kill()
        return process.wait()

    async def _start(self, name: str) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-m", "nutchscrapy.crawl.workers", str(theirs.fileno()), name]
            # A process group of its own, so that Ctrl-C reaches us alone, and we stop them in order.
            self._running[name] = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()], process_group=0
            )
        channel = self.channels[name] = SocketChannel(*await asyncio.open_connection(sock=ours))
        channel.handlers["item"] = self._take_item
        channel.send_frame(replace(self._spec, forwards_items=self._driver.pipeline.are_items_wanted))

    async def _take_item(self, pickled: bytes) -> str | bool:
        """Pass an item through the one set of pipelines and feeds. Answer True, or why not."""
        crawler = self._driver.crawler
        if not crawler.engine.running:
            return False
        failure = await self._driver.callbacks.run_item(pickle.loads(pickled))
        self._driver.fetcher.engine.flush_items()
        return failure or True
