"""Takes each task from its admission, through politeness and its answer, to its record."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from nutchscrapy.fetch.engine import Engine, SpiderNeeds
from nutchscrapy.fetch.known_hosts import KnownHosts
from nutchscrapy.fetch.outcomes import Outcome, contradicts, refused
from nutchscrapy.fetch.politeness import Politeness
from nutchscrapy.fetch.recorder import Recorder
from nutchscrapy.fetch.round import Round
from nutchscrapy.fetch.stopping import Stop
from nutchscrapy.fetch.tasks import AwaitedTask, PageTask, Refusal, RobotsTask, Server, Task
from nutchscrapy.net.budget import ByteBudget
from nutchscrapy.net.open_files import fitting_concurrency
from nutchscrapy.parse.document import Parse
from nutchscrapy.status import Status
from nutchscrapy.steps.job import Job
from nutchscrapy.urls.hosts import origin_of

T = TypeVar("T", bound=Task)

_STOPPING = Refusal("the crawl is stopping")


class Dispatcher:
    def __init__(
        self,
        job: Job,
        engine: Engine,
        spider: SpiderNeeds,
        stop: Stop,
        round: Round,
        hosts: KnownHosts,
        recorder: Recorder,
        budget: ByteBudget,
    ) -> None:
        self._job, self._config, self._engine, self._spider = job, job.config, engine, spider
        self._stop, self._round, self._hosts, self._recorder = stop, round, hosts, recorder
        self._servers, self._writer_has_room = hosts.servers, budget.writer_has_room
        self.politeness = Politeness(job.config, hosts.servers, self, obey_robots=spider.obeys_robots)
        self._concurrency = fitting_concurrency(job.config.concurrency)
        self.frontier = self.politeness.frontier
        # Pages that have their last outcome, and no record yet.
        self.unrecorded: set[PageTask] = set()
        # Those of them that were settled without a request, until the scheduler takes them to the spider.
        self.unsent: deque[PageTask] = deque()
        # Set whenever something that `Fetcher.wait` waits for may have come true.
        self.progress = asyncio.Event()
        self._turns: set[asyncio.Future[Refusal | None]] = set()
        self._background: set[asyncio.Task[object]] = set()
        self._ask_owner: Callable[[Task], Awaitable[Refusal | None]] | None = None
        self._borrowed = 0
        stop.on_change(self._on_stop)

    @property
    def may_send(self) -> bool:
        most = self._concurrency
        # Pages that are waiting for a request of their own must not be what keeps it from being sent.
        is_spider_behind = len(self.unrecorded) >= most and not self._turns
        return (
            len(self.frontier.in_flight) - self._borrowed < most
            and self._stop.is_running
            and not is_spider_behind
            and self._writer_has_room.is_set()
        )

    @property
    def has_loose_ends(self) -> bool:
        return bool(self.unrecorded or self._background)

    @property
    def is_idle(self) -> bool:
        return not (self.frontier.queued or self.frontier.in_flight or self.has_loose_ends)

    def add(self, task: Task) -> None:
        self._hosts.note_request()
        self._round.touch(task.server)
        self.politeness.add(task)

    async def admit(self, url: str, make_task: Callable[[Server], T]) -> T:
        """Queue a request that is on no list, once its server is known."""
        await self._hosts.note_fetching()
        await self._servers.meet([origin_of(url)])
        task = make_task(self._servers.by_origin[origin_of(url)])
        if isinstance(task, AwaitedTask):
            self._watch_turn(task)
        self.add(task)
        self._engine.wake()
        return task

    def answered(self, task: Task, outcome: Outcome, throttle: float = 0.0) -> bool:
        """Take in a request's end, and AutoThrottle's delay. Return whether it will be sent again."""
        if outcome.status == Status.FETCH_NOTMODIFIED and isinstance(task, PageTask):
            self._doubt_304(task, outcome)
        is_repeated = self.politeness.answered(task, outcome, throttle)
        if isinstance(task, PageTask) and not is_repeated:
            self.unrecorded.add(task)
            return False
        if isinstance(task, AwaitedTask) and is_repeated:
            task.is_repeating, task.turn = True, asyncio.get_running_loop().create_future()
            self._watch_turn(task)
        self.note_progress()
        return is_repeated

    def release(self, task: Task, wait: float = 0.0) -> None:
        """End a task whose answer is not known here."""
        self.politeness.release(task, wait)
        self.note_progress()

    @contextmanager
    def out_of_turn(self, page: PageTask) -> Iterator[None]:
        """Free the page's queue while it waits for another request. It must be answered or released next."""
        self.unrecorded.add(page)
        page.server.queue.away += 1
        self.politeness.release(page)
        try:
            yield
        finally:
            self.frontier.occupy(page)
            page.server.queue.away -= 1
            self.unrecorded.discard(page)

    def record(self, page: PageTask, parse: Parse | None = None) -> None:
        """The page is done: write its outcome down."""
        if len(self.unrecorded) == self._concurrency:
            self._engine.wake()
        self.unrecorded.discard(page)
        self._recorder.add(page, parse)
        self.note_progress()

    def note_progress(self) -> None:
        if not (self.frontier.queued or self.frontier.in_flight):
            self.progress.set()

    def spawn(self, work: Coroutine[Any, Any, object]) -> None:
        """Run work that the list must wait for."""
        self._background.add(task := asyncio.ensure_future(work))
        task.add_done_callback(self._background.discard)
        task.add_done_callback(self.on_background_end)

    def on_background_end(self, future: asyncio.Future[Any]) -> None:
        if not future.cancelled() and (error := future.exception()):
            self._stop.fail(error)
        self.note_progress()
        self._engine.wake()

    # With several workers, a site's requests take their turns from the one that owns it.

    def share_sites(self, ask_owner: Callable[[Task], Awaitable[Refusal | None]]) -> None:
        self._ask_owner = ask_owner

    async def owners_turn(self, task: Task) -> Refusal | None:
        return await self._ask_owner(task) if self._ask_owner else None

    def note_borrowed(self, task: Task, give_back: Callable[[], Coroutine[Any, Any, object]]) -> None:
        """The owner counts the task. Counted here too, borrowers could block two workers for ever."""

        def on_release() -> None:
            self._borrowed -= 1
            self.spawn(give_back())

        self._borrowed += 1
        task.on_release = on_release
        self._engine.wake()

    # What Politeness reports.

    def finished(self, task: Task) -> None:
        assert task.outcome is not None
        if task.outcome.is_denied_by_robots:
            self._engine.count("robotstxt/forbidden")
        if isinstance(task, AwaitedTask):
            cause = task.outcome.cause or "forbidden by robots.txt"
            _refuse(task.turn, Refusal(cause, is_final=not task.outcome.problem))
            self.note_progress()
        elif isinstance(task, PageTask) and self._spider.has_callbacks:
            self.unrecorded.add(task)
            self.unsent.append(task)
            self._engine.wake()
        elif isinstance(task, PageTask):
            self.record(task)

    def deferred(self, task: Task, reason: str) -> None:
        if isinstance(task, AwaitedTask):
            _refuse(task.turn, Refusal(reason))
        elif self._spider.has_callbacks and task.server.round.failure and task.server.rules is None:
            # Its robots.txt is out of reach, which an errback must hear of.
            task.outcome = refused(reason)
            task.outcome.fault = task.server.round.failure.fault
            self.finished(task)
        else:
            self._round.tally.deferred += 1
        self.note_progress()

    def follow_robots_redirect(self, location: str, task: RobotsTask, vouched: bool) -> bool:
        url, _ = self._job.rules.clean_one(location, filter=False)
        if url is None:
            return False

        def next_hop(server: Server) -> RobotsTask:
            # Anyone may lead to a seed's site, but only a private address to another.
            may_be_private = vouched or server.is_seed_site
            return RobotsTask(
                url, server, may_be_private, wanted_by=task.wanted_by, redirects=task.redirects + 1
            )

        self.spawn(self.admit(url, next_hop))
        return True

    def save_servers(self) -> None:
        self._hosts.save_changes()

    def _doubt_304(self, page: PageTask, outcome: Outcome) -> None:
        """One that names another version than ours confirms nothing, so the page is asked for whole."""
        if contradicts(outcome, page.listed):
            page.listed = page.listed._replace(etag=None, last_modified=None)
            page.retry_times = self._config.retry_times + 1
            outcome.status, outcome.is_worth_retrying = Status.FETCH_RETRY, True

    def _watch_turn(self, task: AwaitedTask) -> None:
        self._turns.add(task.turn)
        task.turn.add_done_callback(self._turns.discard)
        if not self._stop.is_running:
            _refuse(task.turn, _STOPPING)

    def _on_stop(self) -> None:
        if not self._stop.is_running:
            for turn in list(self._turns):
                _refuse(turn, _STOPPING)
            # They get no record, and so stay due.
            self.unrecorded.difference_update(self.unsent)
            self.unsent.clear()
        self.progress.set()


def _refuse(turn: asyncio.Future[Refusal | None], refusal: Refusal) -> None:
    if not turn.done():
        turn.set_result(refusal)
