"""A process of `-a workers=N` after the first: its tie to that one, and the items that it sends there."""

from __future__ import annotations

import asyncio
import os
import pickle
import socket
from typing import TYPE_CHECKING, Any, ClassVar, Self

from nutchscrapy.components.callbacks import note_exception
from nutchscrapy.components.refusals import Deferral
from nutchscrapy.components.wiring import parts_of
from nutchscrapy.crawl.workers.channel import Channel
from nutchscrapy.crawl.workers.limits import Meter
from nutchscrapy.crawl.workers.member import Member
from nutchscrapy.crawl.workers.sockets import SocketChannel
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.files import Folder

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

    from nutchscrapy.crawl.driver import Driver

_POLL_SECONDS = 0.05


class Child:
    # A process holds one of these; __main__ sets how it reaches its parent.
    socket: ClassVar[socket.socket]
    name: ClassVar[str]
    parent: ClassVar[Channel]

    def __init__(self, driver: Driver, location: str) -> None:
        self._driver, self._crawl = driver, CrawlFolder(Folder(location, driver.fetcher.config.storage))
        self._is_told_to_stop = False
        self.meter = Meter(driver.crawler, counts_items=False)

    async def connect(self) -> None:
        Child.parent = SocketChannel(*await asyncio.open_connection(sock=self.socket))
        self.parent.handlers["stop"] = self._stop
        self.parent.closed.add_done_callback(self._leave)

    async def serve_parent(self) -> bool:
        """With no Redis, the parent is the leader."""
        await self.connect()
        member = Member(self._driver, self._crawl, self.parent, self.name, self.meter)
        await member.serve(self.parent.closed)
        return await self.wait_for_stop()

    async def wait_for_stop(self) -> bool:
        while not self._is_told_to_stop:
            await asyncio.sleep(_POLL_SECONDS)
        return True

    async def _stop(self) -> None:
        self._is_told_to_stop = True
        if self._driver.crawler.engine.running:
            await self._driver.crawler.engine.stop_async()

    def _leave(self, _: object) -> None:
        # With no parent, the next run may be about to contact our sites. The journal holds what was done.
        if not self._is_told_to_stop:
            os._exit(1)


class ForwardingPipeline:
    """A child's only item pipeline: the project's own, and its feeds, run once, in the parent."""

    def __init__(self, crawler: Crawler) -> None:
        parts = parts_of(crawler)
        self._crawler, self._callbacks, self._stop = crawler, parts.callbacks, parts.fetcher.stop

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_item(self, item: Any) -> Any:
        with self._callbacks.watchdog.excused():  # the parent watches its own pipelines
            return await self._forward(item)

    async def _forward(self, item: Any) -> Any:
        fail = self._callbacks.fail
        try:
            pickled = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
        except Exception as error:
            fail(f"an item cannot be sent from a worker to the pipelines: {error}", report=True)
            return item
        answer = await Child.parent.ask("item", pickled)
        if answer is False:
            # The parent's pipelines are closing. Once we are stopped or recalled, the page gets no record.
            while self._crawler.engine.running and not self._stop.is_stopping:
                await asyncio.sleep(_POLL_SECONDS)
        if answer is False or (answer is not True and self._stop.is_stopping):
            note_exception(Deferral("the crawl is stopping"))
        elif answer is not True:
            fail(answer)
        return item
