"""Puts one process's fetcher together from its parts, and waits on them."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import Final

from nutchscrapy.fetch.dispatcher import Dispatcher
from nutchscrapy.fetch.engine import Engine, SpiderNeeds
from nutchscrapy.fetch.known_hosts import KnownHosts
from nutchscrapy.fetch.recorder import Recorder
from nutchscrapy.fetch.round import Round
from nutchscrapy.fetch.step_thread import StepThread
from nutchscrapy.fetch.stopping import Recalled, State, Stop
from nutchscrapy.fetch.writer import SegmentWriter
from nutchscrapy.net.budget import ByteBudget
from nutchscrapy.net.dns import Resolver
from nutchscrapy.net.guard import Guard
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.parse import SegmentParser
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import Segment

_TICK_SECONDS = 0.25
_PARSER_GRACE = 2.0


class Fetcher:
    """It has no state of its own: each part keeps what belongs to it."""

    def __init__(self, job: Job, engine: Engine, spider: SpiderNeeds) -> None:
        self.job: Final = job
        self.config: Final = job.config
        self.engine: Final = engine
        self.spider: Final = spider
        self.steps: Final = StepThread("steps")
        self.parser: Final = SegmentParser(job)
        self.parser.allowed_domains = spider.allowed_domains
        self.guard: Final = Guard(job.config.public_networks)
        self.resolver: Final = Resolver()
        self.budget: Final = ByteBudget()
        self.stop: Final = Stop()
        self.round: Final = Round(self.stop)
        self.recorder: Final = Recorder(self.stop, self.round, self.writer_for)
        self.hosts: Final = KnownHosts(job, self.steps, self.resolver, self.recorder)
        self.servers: Final = self.hosts.servers
        self.dispatcher: Final = Dispatcher(
            job, engine, spider, self.stop, self.round, self.hosts, self.recorder, self.budget
        )
        self.politeness: Final = self.dispatcher.politeness
        self.frontier: Final = self.dispatcher.frontier
        self.stop.on_change(self._interrupt_steps)

    def writer_for(self, segment: Segment) -> SegmentWriter:
        room, on_sealed = self.budget.writer_has_room, self.dispatcher.on_background_end
        return SegmentWriter(segment, self.parser, self.steps, room, on_sealed, self.engine.flush_items)

    @asynccontextmanager
    async def writing(self, folder: Folder, *, seize: bool = False) -> AsyncIterator[Segment]:
        """A segment that takes commits for as long as the lease runs. Storage may be slow to answer."""
        segment = await self.steps.run(Segment.write, folder, seize=seize, guard=self.stop.check_lease)
        try:
            yield segment
        finally:
            await self.steps.run(segment.close)

    async def wait(self, is_over: Callable[[], bool]) -> None:
        """Wait for a condition, keeping the journal fresh and the time limit."""
        loop, stop, progress = asyncio.get_running_loop(), self.stop, self.dispatcher.progress
        while True:
            stop.check()
            if stop.state is State.RECALLED:
                raise Recalled
            self.round.check_time()
            if self.frontier.queued and (reason := self.round.cut_short):
                for server in self.round.touched:
                    self.politeness.set_aside(server, reason)
            if stop.state is State.CLOSED or is_over():
                return
            progress.clear()
            tick = loop.call_later(_TICK_SECONDS, progress.set)
            await progress.wait()
            tick.cancel()
            self.hosts.save_changes()
            self.recorder.flush()

    async def until_done(self, work: Awaitable[object]) -> None:
        """Wait for work that may send requests outside a round, unless the crawl stops first."""
        running = asyncio.ensure_future(work)
        running.add_done_callback(lambda _: self.dispatcher.progress.set())
        try:
            await self.wait(running.done)
        finally:
            running.cancel()

    def close(self) -> None:
        self.parser.close()
        self.steps.close()
        self.job.close()

    def _interrupt_steps(self) -> None:
        if self.stop.state is State.INTERRUPTED:
            # A document that hangs its parser stays in the journal.
            asyncio.get_running_loop().call_later(_PARSER_GRACE, self.parser.close)
            if not self.recorder.is_open:
                self.job.interrupt()
