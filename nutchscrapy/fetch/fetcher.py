"""One process's fetcher: its servers and queues, and the way of each task from them to the writer."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from time import monotonic
from typing import Any

from scrapy.exceptions import IgnoreRequest

from nutchscrapy import clock
from nutchscrapy.errors import LeaseLost
from nutchscrapy.fetch.downloads import Downloads
from nutchscrapy.fetch.outcomes import Outcome
from nutchscrapy.fetch.politeness import Politeness
from nutchscrapy.fetch.servers import Servers
from nutchscrapy.fetch.step_thread import StepThread
from nutchscrapy.fetch.tally import Tally
from nutchscrapy.fetch.tasks import Deferral, Server, Task
from nutchscrapy.fetch.writer import SegmentWriter
from nutchscrapy.net.budget import ByteBudget
from nutchscrapy.net.dns import Resolver
from nutchscrapy.net.guard import Guard
from nutchscrapy.parse.document import Parse
from nutchscrapy.status import CALLBACK_FAILED, Status
from nutchscrapy.steps.bodies import OldBodies
from nutchscrapy.steps.hostdb import known_hosts
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.parse import SegmentParser
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import HostDb
from nutchscrapy.urls.hosts import origin_of

_TICK_SECONDS = 0.25
_PARSER_GRACE = 2.0


class Interrupted(Exception):
    """The user has stopped the fetch. Running the same command goes on from here."""


class Recalled(Exception):
    """The leader wants the rest of the list back, to share it out again."""


class Fetcher:
    def __init__(self, job: Job, *, obey_robots: bool) -> None:
        self.job, self.config = job, job.config
        self.worker = StepThread("steps")
        self.parser = SegmentParser(job)
        self.guard = Guard(self.config.public_networks)
        self.resolver = Resolver()
        self.budget = ByteBudget()
        self.servers = Servers(self.config, self.resolver, self._look_up)
        self.politeness = Politeness(self.config, self.servers, self, obey_robots=obey_robots)
        self.frontier = self.politeness.frontier
        self.tally = Tally()
        # Whether other people's code sees responses or items.
        self.shares = False
        # Whether the spider has callbacks, and whether it wants every link followed all the same.
        self.has_callbacks = self.wants_outlinks = False
        self.old_bodies: OldBodies | None = None
        self.handler: object = None
        self.downloads = Downloads()
        # In a cluster: whether this process's lease still runs. It may be called in any thread.
        self.holds_lease: Callable[[], bool] = _always
        self.is_clustered = False
        # With several workers: waits for a turn from the one that owns the task's site.
        self.borrow_turn: Callable[[Task], Awaitable[None]] | None = None
        # Set by the pipeline: gives the spider a page that was settled without a request.
        self.hand_over: Callable[[Task], None] = self.record
        # Whether downloads that fail now were cancelled by us.
        self.is_hanging_up = False
        # Set by the scheduler: asks the engine to look for requests.
        self.wake: Callable[[], None] = lambda: None
        self.before_journal: Callable[[], None] = lambda: None
        self.before_list: list[Callable[[Segment], Awaitable[None]]] = []
        # Pages that have been answered and are with the spider.
        self.with_spider: set[Task] = set()
        self._waiting_turns: set[asyncio.Future[None]] = set()
        self.hostdb: HostDb | None = None
        # While a list is being fetched.
        self.segment: Segment | None = None
        self.writer: SegmentWriter | None = None
        self.pages_written = 0
        # The servers that this round has had requests for.
        self.touched: set[Server] = set()
        self._admitting: set[asyncio.Task[object]] = set()
        self._progress = asyncio.Event()
        self._failure: BaseException | None = None
        self.deadline = float("inf")
        self.cut_short: str | None = None
        self._engine_is_gone = self.has_sent = self.is_recalled = self.is_closing = False
        # The reason and whether it is an error, if the spider or one of Scrapy's limits has closed it.
        self.closed_for: tuple[str, bool] | None = None

    @property
    def may_send(self) -> bool:
        most = self.config.concurrency
        # Pages that are waiting for a request of their own must not be what keeps it from being sent.
        is_spider_behind = len(self.with_spider) >= most and not self._waiting_turns
        return (
            len(self.frontier.in_flight) - self.downloads.borrowed < most
            and not (self._failure or self.is_recalled or is_spider_behind)
            and self.budget.writer_has_room.is_set()
        )

    @property
    def follows_outlinks(self) -> bool:
        return self.wants_outlinks or not self.has_callbacks

    def can_use_304(self, url: str) -> bool:
        """A callback needs the body, so the stored one must be at hand."""
        return self.config.conditional_requests and (not self.has_callbacks or url in (self.old_bodies or ()))

    def use(self, hostdb: HostDb) -> None:
        self.hostdb = hostdb
        self.servers.was_clean = not hostdb.state.get("fetching")
        stopped = hostdb.state.get("stopped", 0) if self.servers.was_clean else clock.now()
        # The clock may have been set back since.
        self.servers.last_stop = min(stopped, clock.now())

    @property
    def is_stopping(self) -> bool:
        return self._engine_is_gone or self.is_recalled or self.has_failed

    @property
    def has_failed(self) -> bool:
        return self._failure is not None or not self.holds_lease()

    def check_lease(self) -> None:
        if not self.holds_lease():
            raise LeaseLost

    @asynccontextmanager
    async def writing(self, folder: Folder, *, seize: bool = False) -> AsyncIterator[Segment]:
        """A segment that takes commits for as long as the lease runs. Storage may be slow to answer."""
        segment = await self.worker.run(Segment.write, folder, seize=seize, guard=self.check_lease)
        try:
            yield segment
        finally:
            await self.worker.run(segment.close)

    def begin_round(self, seconds: float) -> None:
        self.tally = Tally(hosts=len(self.touched))
        self.deadline = monotonic() + seconds

    def end_round(self) -> None:
        self.tally.cut_short = self.cut_short or self.tally.cut_short
        self.deadline = float("inf")
        if not self._engine_is_gone:
            self.cut_short = None

    def stop(self, failure: BaseException | None = None, reason: str = "") -> None:
        """Nothing more will be fetched. Without a failure, the round is closed with what it has."""
        self._failure = self._failure or failure
        if failure is None:
            self._engine_is_gone, self.cut_short, self.is_closing = True, reason, True
        self._progress.set()

    def recall(self) -> None:
        self.is_recalled = True
        self.hang_up()
        self._progress.set()

    def carry_on(self) -> None:
        """Forget a recall or a failure, once nothing is left of the work that it ended."""
        if not self.is_closing:
            self._failure = self.cut_short = None
            self.is_recalled = self.is_hanging_up = False

    def interrupt(self) -> None:
        """Stop soon, and leave the round to be resumed."""
        self.is_closing = True
        self.stop(Interrupted())
        # A document that hangs its parser stays in the journal.
        asyncio.get_running_loop().call_later(_PARSER_GRACE, self.parser.close)
        if self.writer is None:
            self.job.interrupt()

    @property
    def is_interrupted(self) -> bool:
        return isinstance(self._failure, Interrupted)

    def check(self) -> None:
        if self._failure:
            raise self._failure
        self.check_lease()

    async def close(self, *, cleanly: bool) -> None:
        await self.resolver.close()
        if cleanly:
            await self.note_clean_stop()

    async def note_clean_stop(self) -> None:
        if self.hostdb is not None and self.hostdb.state.get("fetching") and self.has_sent:
            await self.worker.run(self.hostdb.commit, fetching=False, stopped=clock.now())

    def vouches_for(self, url: str) -> bool:
        server = self.servers.by_origin.get(origin_of(url))
        return server is not None and server.is_vouched

    def answered(self, task: Task, outcome: Outcome) -> None:
        if outcome.location and self._is_detour(task, outcome.location):
            task.detour, outcome.is_worth_retrying = outcome.location, True
        is_final = self.politeness.answered(task, outcome)
        if is_final and task.listed:
            self.with_spider.add(task)
        else:
            if task.turn and not is_final:
                task.is_repeating = True
                self._await_turn(task)
            self.note_progress()

    def _is_detour(self, task: Task, location: str) -> bool:
        """Whether the redirect's target has no row to be fetched under but the page's own."""
        server, location = task.server, location.partition("#")[0]
        return (
            bool(task.listed and self.config.redirect_max and not task.detour)
            and location != task.url
            and origin_of(location) == server.origin
            and self.job.rules.normalize(location) == task.url
            and (server.rules is None or server.rules.allows(location[len(server.origin) :]))
        )

    def hang_up(self) -> None:
        self.is_hanging_up = True
        for turn in list(self._waiting_turns):
            _refuse(turn, Deferral("the crawl is stopping"))

    async def until_done(self, work: Awaitable[None]) -> None:
        """Wait for work that may send requests outside a round, unless the crawl stops first."""
        running = asyncio.ensure_future(work)
        running.add_done_callback(lambda _: self._progress.set())
        try:
            await self.wait(running.done)
        finally:
            running.cancel()

    def record(self, task: Task, parse: Parse | None = None) -> None:
        """The task is done: write its outcome down."""
        if len(self.with_spider) == self.config.concurrency:
            self.wake()
        self.with_spider.discard(task)
        outcome, tally = task.outcome, self.tally
        if task.listed and outcome and self.writer:
            tally.statuses[outcome.status] += 1
            tally.answers += outcome.http_status is not None
            if (outcome.http_status or 0) >= 400:
                tally.last_problem = f"{task.server.origin}: HTTP {outcome.http_status}"
            if outcome.protocol_status.startswith(CALLBACK_FAILED):
                tally.refusals["left due, since a callback or login failed"] += 1
            elif outcome.truncated:
                tally.refusals[f"cut at {outcome.truncated}"] += 1
            elif outcome.status == Status.FETCH_GONE and outcome.http_status is None:
                tally.refusals[outcome.refusal] += 1
            try:
                self.writer.add(task, parse)
            except Exception as error:
                self.stop(error)
        self.note_progress()

    def note_progress(self) -> None:
        if not (self.frontier.queued or self.frontier.in_flight):
            self._progress.set()

    async def admitted(self, url: str, make_task: Callable[[Server], Task]) -> Task:
        """Queue a request that is on no list, once its server is known."""
        if self.hostdb is not None and not self.hostdb.state.get("fetching"):
            await self.worker.run(self.hostdb.commit, fetching=True)
        await self.servers.meet([origin_of(url)])
        task = make_task(self.servers.by_origin[origin_of(url)])
        if not task.robots_for:
            self._await_turn(task)
        self.add(task)
        self.wake()
        return task

    def _await_turn(self, task: Task) -> None:
        task.turn = turn = asyncio.get_running_loop().create_future()
        self._waiting_turns.add(turn)
        turn.add_done_callback(self._waiting_turns.discard)
        if self.is_hanging_up:
            self.hang_up()

    # What Politeness reports.

    def finished(self, task: Task) -> None:
        assert task.outcome is not None
        if task.turn:
            cause = task.outcome.cause or "forbidden by robots.txt"
            _refuse(task.turn, Deferral(cause) if task.outcome.problem else IgnoreRequest(cause))
            self.note_progress()
        elif self.has_callbacks:
            self.hand_over(task)
        else:
            self.record(task)

    def deferred(self, task: Task, reason: str) -> None:
        self.tally.deferred += task.listed is not None
        if task.turn:
            _refuse(task.turn, Deferral(reason))
        self.note_progress()

    def send_errand(self, location: str, task: Task, vouched: bool) -> bool:
        url, _ = self.job.rules.clean_one(location, filter=False)
        if url is None:
            return False

        def next_hop(server: Server) -> Task:
            # Anyone may lead to a seed's site, but only a private address to another.
            hop = Task(url, server, vouched or server.is_seed_site, robots_for=task.robots_for)
            hop.redirects, hop.size_limit = task.redirects + 1, task.size_limit
            return hop

        self.spawn(self.admitted(url, next_hop))
        return True

    def remember_now(self) -> None:
        if self.writer and self.servers.changed:
            try:
                self.writer.add_servers(self.servers.take_changed())
            except Exception as error:
                self.stop(error)

    def add(self, task: Task) -> None:
        self.has_sent = True
        server = task.server
        if server not in self.touched:
            self.touched.add(server)
            self.tally.hosts += 1
            if self.cut_short:
                server.round.set_aside = self.cut_short
        self.politeness.add(task)

    @property
    def has_loose_ends(self) -> bool:
        return bool(self.with_spider or self._admitting)

    async def wait(self, is_over: Callable[[], bool]) -> None:
        """Wait for a condition, keeping the journal fresh and the time limit."""
        loop = asyncio.get_running_loop()
        while True:
            self.check()
            if self.is_recalled and not self._engine_is_gone:
                raise Recalled
            if not self.cut_short and monotonic() > self.deadline:
                self.cut_short = "the round's time limit was reached"
            if self.cut_short and self.frontier.queued:
                for server in self.touched:
                    self.politeness.set_aside(server, self.cut_short)
            if self._engine_is_gone or is_over():
                return
            self._progress.clear()
            tick = loop.call_later(_TICK_SECONDS, self._progress.set)
            await self._progress.wait()
            tick.cancel()
            if self.writer:
                self.remember_now()
                self.writer.flush()

    async def _look_up(self, hosts: list[str]) -> list[dict[str, Any]]:
        if self.hostdb is None:
            return []
        return await self.worker.run(known_hosts, self.job, self.hostdb, self.segment, hosts)

    def spawn(self, work: Coroutine[Any, Any, object]) -> None:
        self._admitting.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._admitting.discard)
        task.add_done_callback(self.on_background_end)

    def on_background_end(self, future: asyncio.Future[Any]) -> None:
        if not future.cancelled() and (error := future.exception()):
            self.stop(error)
        self.note_progress()
        self.wake()


def _always() -> bool:
    return True


def _refuse(turn: asyncio.Future[None], error: IgnoreRequest) -> None:
    if not turn.done():
        turn.set_exception(error)
