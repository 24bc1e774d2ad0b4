"""A whole crawl: inject, rounds of generate, fetch and updatedb, then invertlinks."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from nutchscrapy import clock
from nutchscrapy.crawl import history, passes, report, stats, status
from nutchscrapy.crawl.arguments import UNTIL_DONE, Arguments
from nutchscrapy.crawl.driver import Driver
from nutchscrapy.crawl.fetching import fetch_segment
from nutchscrapy.crawl.history import Run
from nutchscrapy.crawl.passes import Plan
from nutchscrapy.crawl.progress import Progress
from nutchscrapy.crawl.script import SCRIPT, STOP_FILE, Script
from nutchscrapy.crawl.sitemaps.discovery import CrawlSitemaps
from nutchscrapy.crawl.spider_phases import Idle, SpiderPhases
from nutchscrapy.crawl.tables import Tables
from nutchscrapy.errors import InputError
from nutchscrapy.fetch.tally import Tally
from nutchscrapy.steps.fold import fold_segments
from nutchscrapy.steps.freshness.retention import is_time_to_prune, prune_old
from nutchscrapy.steps.generate import Wanted, generate
from nutchscrapy.steps.inject import inject
from nutchscrapy.steps.invertlinks import invertlinks
from nutchscrapy.steps.overview import gathered_time, overview, sizes
from nutchscrapy.steps.pages import update_pages
from nutchscrapy.steps.parse import parse_segment
from nutchscrapy.steps.requests import drop_other_starts, seed_batches
from nutchscrapy.steps.unchanged import move_unchanged
from nutchscrapy.steps.updatedb import updatedb
from nutchscrapy.store import status_file
from nutchscrapy.store.crawl import FOREVER
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import segments_in

if TYPE_CHECKING:
    from nutchscrapy.crawl.cluster.start_urls import StartUrlQueue
    from nutchscrapy.crawl.workers.coordinator import Coordinator

logger = logging.getLogger("nutchscrapy")

P = ParamSpec("P")
T = TypeVar("T")

DEFAULT_DEPTH = 5
# A long run brings the linkdb up to date after this many rounds, as well as at its end.
_ROUNDS_PER_INVERSION = 20
# In an endless run, a round smaller than this is not followed at once by another like it.
_SMALL_ROUND = 1000
_LONGEST_SLEEP = 60.0
_POLL_SECONDS = 0.25
_STATS_SECONDS = 1.0
# How often Scrapy repeats `spider_idle`.
_IDLE_SECONDS = 5.0


class Rounds:
    def __init__(
        self, driver: Driver, spider: str, arguments: Arguments, tables: Tables, *, takes_over: bool = False
    ) -> None:
        """One that `takes_over` goes on with another worker's run, whatever its own arguments."""
        self._fetcher = fetcher = driver.fetcher
        self._job, self._steps = fetcher.job, fetcher.steps
        self._tables, self._crawl, self._crawldb = tables, tables.crawl, tables.crawldb
        crawldb = tables.crawldb
        history.claim(crawldb, spider, None if takes_over else arguments.scope)
        fetcher.hosts.use(tables.hostdb)
        self._is_resumed, self.takes_over = bool(crawldb.state.get("run")), takes_over
        self._arguments, self._has_start = arguments, driver.features.is_custom
        self._phases = SpiderPhases(driver, crawldb)
        stored = crawldb.state.get("run")
        self._plan = passes.plan_for(self._job, crawldb, arguments)
        had_callbacks = bool(crawldb.state.get("has_callbacks"))
        is_new = had_callbacks and self._plan is Plan.NEW_PASS and not takes_over
        if not (takes_over or (had_callbacks and self._plan is Plan.OPEN_PASS)):
            is_new |= history.is_superseded(crawldb, arguments)
        self._is_resumed &= not is_new
        self.run = (
            Run(**stored)
            if takes_over and stored
            else Run.of(crawldb, arguments, DEFAULT_DEPTH, is_new=is_new)
        )
        self._script: Script | None = driver.crawler.settings[SCRIPT]
        self._sitemaps = CrawlSitemaps(driver, tables, self.run.started)
        self._driver, self._crawler = driver, driver.crawler
        self._blocked_by = lambda: driver.callbacks.watchdog.news
        self._total = Tally()
        # The last round whose counts are in the total.
        self._counted: Tally | None = None
        self._coordinator: Coordinator | None = None
        self._start_urls: StartUrlQueue | None = None
        self._round_name, self._step = "", "start"
        # The first inversion catches up with whatever earlier runs and commands have left.
        self._uninverted = {
            each.identity: each for each in segments_in(self._crawl.segments, missing_ok=True)
        }
        for segment in self._uninverted.values():
            segment.check_sizes()
        applied = crawldb.state.get("applied", {})
        self._inherited = [
            segment.folder
            for identity, segment in self._uninverted.items()
            if stored and segment.state.get("run_started") == stored["started"] and identity not in applied
        ]
        self._open_rounds = [] if is_new else list(self._inherited)
        # Whether the rounds went on until nothing was due.
        self._is_exhausted = False
        self._has_unchecked_pages = True

    async def crawl(
        self,
        coordinator: Coordinator | None = None,
        start_urls: StartUrlQueue | None = None,
        status_seconds: float = status_file.REFRESH_SECONDS,
        is_leading: Callable[[], bool] = lambda: True,
    ) -> bool:
        self._coordinator, self._start_urls = coordinator, start_urls
        async with status.publishing(self._crawl, self._status, status_seconds, is_leading, self._blocked_by):
            with ExitStack() as background:
                background.callback(self._publish_stats)
                background.callback(asyncio.create_task(self._keep_stats()).cancel)
                if coordinator:
                    background.callback(asyncio.create_task(coordinator.watch()).cancel)
                await self._begin()
                await self._run_rounds()
            return await self._finish()

    async def replay(self) -> bool:
        # A spider whose callbacks are named only in start() has them stored with its pages.
        self._fetcher.spider.has_callbacks |= bool(self._crawldb.state.get("has_callbacks"))
        report.replayed(*await self._phases.replay(list(self._uninverted.values())))
        await self._steps.run(self._crawldb.commit)
        return not self._phases.has_failed

    async def _do(self, step: str, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        self._step = step
        return await self._steps.run(work, *args, **kwargs)

    def _tally(self) -> Tally:
        return self._coordinator.progress() if self._coordinator else self._fetcher.round.tally

    async def _keep_stats(self) -> None:
        while True:
            await asyncio.sleep(_STATS_SECONDS)
            self._publish_stats()

    def _publish_stats(self) -> None:
        present = self._tally()
        stats.publish(
            self._crawler.stats, self._total.plus(() if present is self._counted else [present]), self._job
        )

    def _status(self) -> status_file.Status:
        workers = (
            self._coordinator.workers() if self._coordinator else [status.describe_worker(self._fetcher)]
        )
        described = status.describe_crawl(self._round_name, self._step, self._tally(), workers)
        return described | {"used": self._coordinator.limits.used if self._coordinator else {}}

    async def _begin(self) -> None:
        fetcher = self._fetcher
        if self.takes_over:
            fetcher.spider.has_callbacks |= self._crawldb.state["has_callbacks"]
            return
        for folder in () if self._open_rounds else self._inherited:
            await self._close_abandoned(folder)
        requests = await self._phases.start() if self._has_start else []
        if fetcher.spider.has_callbacks and not (self._arguments.depth or self._is_resumed):
            self.run.depth = UNTIL_DONE
        await self._do("inject", self._inject, requests)

    async def _close_abandoned(self, folder: Folder) -> None:
        """Keep what an interrupted pass had fetched, and send no more of its requests."""
        fetcher = self._fetcher
        async with fetcher.writing(folder, seize=fetcher.stop.is_clustered) as segment:
            if not segment.is_fetched:
                await fetch_segment(fetcher, segment, self._tables.hostdb, parse=True, sends=False)
        self._counted = self._tally()
        await self._do("updatedb", updatedb, self._job, self._crawldb, [segment])
        self._uninverted[segment.identity] = segment

    @property
    def _pass_started(self) -> int | None:
        return self._crawldb.state.get("pass_started")

    def _inject(self, requests: list[tuple[str, str]]) -> None:
        self._crawldb.stage(has_callbacks=self._fetcher.spider.has_callbacks, run=self.run.state())
        command = history.command_of(
            self.run, self._arguments, self._job.config, logs_in=bool(self._driver.session)
        )
        self._crawldb.stage(command=command)
        if self._fetcher.spider.has_callbacks:
            passes.begin(
                self._job,
                self._crawldb,
                self._plan,
                self._arguments,
                self.run.started if self._plan is Plan.NEW_PASS else clock.now(),
            )
            if self._plan is Plan.INCREMENTAL and self._has_start and len(self._crawldb):
                drop_other_starts(self._job, self._crawldb, requests)
        if self._is_resumed and not self._pass_started:
            report.resuming(self.run)
        if injected := self._sitemaps.inject(self._arguments.seeds, again=self._is_resumed):
            report.injected(injected, self._job)
        self._inject_requests(requests, again=self._is_resumed, is_start=True)
        if not self._has_a_start:
            raise InputError("the spider has no seeds: give it start_urls or start(), or use -a seeds=urls")

    @property
    def _has_a_start(self) -> bool:
        return bool(
            len(self._crawldb) or self._phases.has_started or self._start_urls or self._sitemaps.has_table
        )

    def _inject_requests(
        self, requests: list[tuple[str, str]], *, again: bool, is_start: bool = False
    ) -> None:
        if requests:
            seeds = partial(seed_batches, self._job, requests)
            report.injected(
                inject(self._job, self._crawldb, seeds, update=True, again=again, is_start=is_start),
                self._job,
            )
        self._phases.add_found()
        if self._has_a_start:
            self._crawldb.commit()

    async def _take_pushed_urls(self, start_urls: StartUrlQueue) -> None:
        async for outputs in start_urls.batches():
            requests = await self._phases.start(outputs)
            self._crawldb.stage(has_callbacks=self._fetcher.spider.has_callbacks)
            try:
                await self._do("inject", self._inject_requests, requests, again=True)
            except InputError as error:
                logger.warning("%s: %s", start_urls.key, error)

    async def _run_rounds(self) -> None:
        run, start_urls, script = self.run, self._start_urls, self._script
        with Progress(self._tally) as progress:
            while not self._fetcher.stop.is_stopping:
                if script and STOP_FILE.exists() and not self._open_rounds:
                    logger.info("Stopping, since there is a file %s here", STOP_FILE)
                    break
                if is_time_to_prune(self._job.config, self._crawldb) and not self._open_rounds:
                    await self._do("prune", self._prune)
                if start_urls and run.has_rounds_left and not self._open_rounds:
                    await self._take_pushed_urls(start_urls)
                if run.has_rounds_left and not self._open_rounds:
                    self._step = "sitemaps"
                    await self._sitemaps.before_round()
                looked_at, cutoff = clock.now(), run.cutoff()
                if (folder := await self._do("generate", self._next_segment)) is not None:
                    progress.round = self._round_name = report.round_name(run)
                    listed = await self._round(folder)
                    if run.depth == FOREVER and not script and listed < _SMALL_ROUND:
                        await self._gather(looked_at, cutoff or 0)
                elif (run.has_rounds_left and await self._sitemaps.read_more()) or (
                    run.has_rounds_left and await self._has_more_when_idle()
                ):
                    continue
                elif script and script.wait is not None and run.has_rounds_left:
                    logger.info("Nothing is due: waiting %g s", script.wait)
                    await self._sleep(script.wait)
                    run.rounds_done += 1
                elif run.depth == FOREVER and not script:
                    await self._check_links()
                    await self._sleep_until_due(looked_at, cutoff or 0)
                elif start_urls and start_urls.keeps_waiting and run.has_rounds_left:
                    logger.info("Waiting for URLs at the Redis key %s", start_urls.key)
                    if not await self._sleep(start_urls.longest_wait):
                        self._is_exhausted = True
                        break
                else:
                    self._is_exhausted = run.has_rounds_left
                    break

    async def _has_more_when_idle(self) -> bool:
        answer = await self._phases.idle()
        if answer is Idle.HAS_WORK:
            await self._steps.run(self._crawldb.commit)
        elif answer is Idle.WAITS:
            await self._sleep(_IDLE_SECONDS)
        return answer is not Idle.DONE

    async def _finish(self) -> bool:
        self._fetcher.stop.check()
        await self._do("invertlinks", self._invert)
        is_indexed = await self._index(is_last=True)
        await self._check_links()
        state = await self._steps.run(overview, self._job, self._crawldb, self._tables.hostdb)
        if self._pass_started:
            # A spider that closes itself has all it wants, and tomorrow's run begins anew as under Scrapy.
            reason, _ = self._fetcher.stop.closed_for or ("closespider_", False)
            was_cut_short = not self._is_exhausted and reason.startswith("closespider_")
            await self._steps.run(passes.end, self._job, self._crawldb, was_cut_short=was_cut_short)
        await self._steps.run(self.run.finish, self._crawldb)
        is_fine = report.summary(self._crawl, self._total, self._job, state, resumed=self._is_resumed)
        report.size(self._crawl, *await self._steps.run(sizes, self._crawl, state.pages))
        if self._phases.has_failed or (state.unfinished and self._is_resumed):
            report.unfinished(state.unfinished)
            return False
        return is_fine and is_indexed

    async def _check_links(self) -> None:
        if self.run.check_links and not self._fetcher.stop.is_stopping and self._has_unchecked_pages:
            from nutchscrapy.crawl.link_check import LinkCheck

            self._step, self._has_unchecked_pages = "checking links", False
            await LinkCheck(self._driver, self._crawl).run(self.run.started, self.run.cutoff())

    async def _index(self, *, is_last: bool) -> bool:
        if not (target := self._arguments.index or self.run.index):
            return True
        from nutchscrapy.crawl.indexing import catch_up

        return await self._do("index", catch_up, self._job, self._tables, target, is_last=is_last)

    def _next_segment(self) -> Folder | None:
        if self._open_rounds:
            return self._open_rounds.pop(0)
        if not self.run.has_rounds_left:
            return None
        wanted = Wanted(
            self.run.top_n,
            refetch_before=self.run.cutoff(),
            run_started=self.run.started,
            round_seconds=self.run.round_seconds,
            in_order_once=self.run.depth == UNTIL_DONE and not self._pass_started,
            pass_started=self._pass_started,
        )
        return next(iter(generate(self._job, self._crawldb, self._crawl.segments, wanted)), None)

    async def _round(self, folder: Folder) -> int:
        """Return how many URLs it listed."""
        run, name, fetcher = self.run, self._round_name, self._fetcher
        self._step = "fetch"
        # The last leader of a cluster may only be paused.
        seize = fetcher.stop.is_clustered and folder in self._inherited
        async with fetcher.writing(folder, seize=seize) as segment:
            report.round_begins(name, segment)
            tally = Tally(resumed=segment.count("fetch"))
            if not segment.is_fetched:
                tally = await fetch_segment(
                    fetcher, segment, self._tables.hostdb, parse=True, coordinator=self._coordinator
                )
            if not segment.parse_version:  # the fetch command has been at it
                await self._do("parse", parse_segment, self._job, segment)
        await self._phases.end_round(forgets=not self._pass_started)
        await self._steps.run(
            self._phases.add_found, self._coordinator.take_found() if self._coordinator else ()
        )
        fetcher.stop.check()
        run.rounds_done, self._has_unchecked_pages = run.rounds_done + 1, True
        updated = await self._do("updatedb", updatedb, self._job, self._crawldb, [segment], run=run.state())
        self._total.include([tally])
        self._counted = self._tally()
        self._crawler.stats.inc_value("nutch/rounds")
        report.round_ends(name, tally, updated.added)
        if run.depth == FOREVER:  # which has no summary to wait for
            report.outages(tally, self._job)
        self._uninverted[segment.identity] = segment
        if run.rounds_done % _ROUNDS_PER_INVERSION == 0:
            await self._do("invertlinks", self._invert)
            await self._steps.run(self._job.release_memory)  # DuckDB keeps a little of every query
        if self._script:
            await self._do("dedup", self._script.after_round, self._job, self._tables)
        if run.has_rounds_left:
            await self._index(is_last=False)
        return segment.count("generate")

    def _invert(self) -> None:
        segments = list(self._uninverted.values())
        invertlinks(self._job, self._tables.linkdb, segments, normalize=False, filter=False)
        move_unchanged(self._job, self._crawldb, self._crawl.segments)
        fold_segments(self._job, self._crawldb, self._tables.linkdb, self._crawl.segments)
        update_pages(self._job, self._crawl.segments)
        self._uninverted.clear()

    def _prune(self) -> None:
        self._invert()  # while the segments are still as they were loaded
        prune_old(self._job, self._crawldb, self._crawl.segments)

    async def _sleep_until_due(self, looked_at: int, cutoff: int) -> None:
        # As of generate's look, or what has fallen due since would be taken for held back.
        hostdb = self._tables.hostdb
        state = await self._steps.run(overview, self._job, self._crawldb, hostdb, looked_at, cutoff)
        seconds = report.sleeping(state, self.run.refetch)
        if not await self._sleep(min(seconds, 3600.0) if seconds > 0 else _LONGEST_SLEEP):
            await self._gather(looked_at, cutoff)

    async def _gather(self, looked_at: int, cutoff: int) -> None:
        """If pages are falling due one after another, wait for them, so that they share a round."""
        until = await self._steps.run(
            gathered_time, self._job, self._crawldb, looked_at, cutoff, self.run.refetch
        )
        if (seconds := (until - clock.now()) / clock.SECOND) > 0:
            await self._sleep(seconds + 0.01)

    async def _sleep(self, seconds: float) -> bool:
        """Return whether a URL that was pushed has ended it early."""
        loop = asyncio.get_running_loop()
        until = loop.time() + seconds
        if self._uninverted:
            await self._do("invertlinks", self._invert)
        self._step = "waiting"
        while loop.time() < until and not self._fetcher.stop.is_stopping:
            if self._start_urls and await self._start_urls.has_urls():
                return True
            await asyncio.sleep(_POLL_SECONDS)
        return False
