"""One process of a crawl on Redis. It leads if nobody does, and otherwise fetches for the leader."""

from __future__ import annotations

import asyncio
import logging
from time import monotonic
from typing import TYPE_CHECKING

from nutchscrapy.components.feeds import claim_feeds, prepare_feeds
from nutchscrapy.crawl import history
from nutchscrapy.crawl.cluster import identity
from nutchscrapy.crawl.cluster.connection import Connection, RedisOutage
from nutchscrapy.crawl.cluster.following import follow
from nutchscrapy.crawl.cluster.leading import Leadership
from nutchscrapy.crawl.cluster.session import RENEWALS_PER_LEASE, Session
from nutchscrapy.crawl.cluster.start_urls import StartUrlQueue
from nutchscrapy.crawl.spider import IS_MEMBER, ONLY_JOINS
from nutchscrapy.crawl.status import process_name
from nutchscrapy.crawl.workers import limits
from nutchscrapy.crawl.workers.child import Child
from nutchscrapy.crawl.workers.processes import Processes
from nutchscrapy.errors import LeaseLost, NutchError, StorageError
from nutchscrapy.fetch import recall
from nutchscrapy.steps.job import explained
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.files import Folder
from nutchscrapy.store.table import CrawlDb, HostDb

if TYPE_CHECKING:
    from nutchscrapy.crawl.arguments import Arguments
    from nutchscrapy.crawl.driver import Driver
    from nutchscrapy.crawl.spider import DrivenSpider
    from nutchscrapy.crawl.workers.spider_spec import SpiderSpec

logger = logging.getLogger("nutchscrapy")

_LONGEST_BACKOFF = 15.0
# Children that die more seconds apart than this have not died in a row.
_DEATHS_COUNT_FOR = 300.0


class Peer:
    def __init__(
        self, driver: Driver, spider: DrivenSpider, arguments: Arguments, spec: SpiderSpec | None
    ) -> None:
        self.driver, self.spider, self.arguments = driver, spider, arguments
        self._fetcher, settings, config = driver.fetcher, driver.crawler.settings, driver.fetcher.config
        self._fetcher.stop.depend_on_lease(lambda: False)
        self._tick = config.lease_seconds / RENEWALS_PER_LEASE
        self.connection = Connection(settings, timeout=config.lease_seconds / 2)
        self.start_urls = StartUrlQueue(self.connection, spider)
        self.crawl = CrawlFolder(Folder(arguments.dir, config.storage))
        self.terms = identity.terms(spider, driver, self.crawl)
        self._child = Child(driver, arguments.dir) if settings.getbool(IS_MEMBER) else None
        self._children = Processes(driver, spec, arguments.workers - 1) if spec else None
        self.only_joins = settings.getbool(ONLY_JOINS) or self._child is not None
        self.meter = self._child.meter if self._child else limits.Meter(driver.crawler)
        self.limits = limits.limits_in(settings)
        # The leader keeps these for all. One process's own count would be too low, or from several runs.
        for name in limits.NAMES:
            if self.only_joins or name.endswith("_NO_ITEM"):
                del settings[f"CLOSESPIDER_{name}"]
                settings.set(f"CLOSESPIDER_{name}", 0, "cmdline")
        # Whether it has worked on the present run.
        self.has_taken_part = False
        # A child that starts during an outage leaves it to its parent to give up.
        self._has_reached_redis, self._has_worked = self._child is not None, False
        self._failing_since: float | None = None
        # The last leader whose lease this process has seen running out, with the time of its end.
        self.expired_leader: tuple[str, float] = "", 0.0
        self._last_notice = self._crawl_id = ""
        self._runs_before = None if self._child else self._look_at_crawl()

    @property
    def responses(self) -> int:
        return int(self.driver.crawler.stats.get_value("response_received_count", 0))

    async def run(self) -> bool:
        if self._child:
            await self._child.connect()
            await self._take_part()
            return await self._child.wait_for_stop()
        if self._children is None:
            return await self._take_part()
        keeping = asyncio.create_task(self._keep_children(self._children))
        try:
            return await self._take_part()
        finally:
            keeping.cancel()
            await self._children.close()

    def has_work(self, crawldb: CrawlDb) -> bool:
        """Whether there is a run to go on with, or this process's own to begin."""
        if self.only_joins:
            return bool(crawldb.state.get("run"))
        return bool(crawldb.state.get("past_runs") == self._runs_before)

    def _look_at_crawl(self) -> object:
        crawl, settings, name = self.crawl, self.driver.crawler.settings, self.spider.name
        crawl.require_crawl_or_blank()
        with (
            CrawlDb.read(crawl.crawldb, missing_ok=True) as crawldb,
            HostDb.read(crawl.hostdb, missing_ok=True) as hostdb,
        ):
            history.claim(crawldb, name, None)
            claim_feeds(settings, name, self.driver.resources)
            prepare_feeds(settings, name, history.past_of(self._fetcher.job, crawldb, hostdb, self.arguments))
            self._fetcher.job.close()
            return crawldb.state.get("past_runs")

    async def _keep_children(self, children: Processes) -> None:
        try:
            while not self._fetcher.stop.is_closing:
                if children.seconds_since_death > _DEATHS_COUNT_FOR:
                    children.note_success()
                await children.refresh()
                await asyncio.sleep(self._tick)
        except NutchError as error:
            logger.error("%s", error)

    async def _take_part(self) -> bool:
        fetcher = self._fetcher
        while not fetcher.stop.is_closing:
            pause, before = self._tick / 2, fetcher.recorder.pages_written
            try:
                is_fine = await self._one_lease()
            except Exception as error:
                if fetcher.recorder.pages_written != before:
                    self._note_progress()
                pause, is_fine = self._outlast(error), None
            if is_fine is not None:
                if not self.only_joins:
                    return is_fine
                self._forget_run()
            await recall.start_afresh(fetcher)
            until = monotonic() + pause
            while monotonic() < until and not fetcher.stop.is_closing:
                await asyncio.sleep(min(pause, 0.1))
        if fetcher.stop.is_interrupted and not self.only_joins:
            fetcher.stop.check()
        return True

    async def _one_lease(self) -> bool | None:
        """Return whether the run went well, if it has ended."""
        fetcher = self._fetcher
        has_pushed_urls = await self.connection.call(lambda redis: redis.exists(*self.start_urls.keys))
        self._has_reached_redis = True
        if self.has_taken_part:
            await fetcher.steps.run(identity.check_still_there, self.crawl, self._crawl_id)
        if (may_lead := await fetcher.steps.run(self._may_lead, bool(has_pushed_urls))) is None:
            logger.info("The run has ended")
            return True
        name = f"{self.spider.name}:{self.arguments.dir.rstrip('/')}"
        keys = await identity.keys_for(self.connection, self.crawl, name, create=may_lead)
        seconds = fetcher.config.lease_seconds
        session = await Session.enter(self.connection, keys, seconds, may_lead=may_lead) if keys else None
        if not (keys and session):
            if not (may_lead or self._child):
                self._notice(logging.INFO, f"Waiting for a crawl of {self.crawl.root} to begin")
            return None
        self._crawl_id = keys.crawl
        session.ended.add_done_callback(lambda _: fetcher.job.interrupt())
        self.driver.callbacks.watchdog.tell_others = lambda text: session.warn_others(
            f"{process_name()}: {text}"
        )
        try:
            if session.leader != session.id:
                return await follow(self, session)
            self.start_urls.leadership, self.start_urls.check = (
                (keys.of_leader, session.id),
                fetcher.stop.check,
            )
            return await Leadership(self, session).run()
        except Exception as error:
            # Whatever failed once the lease was lost may have failed because of that.
            if session.was_lost and not fetcher.stop.is_closing:
                raise LeaseLost from error
            raise
        finally:
            if session.leader != session.id and session.leader_expires:
                self.expired_leader = session.leader, session.leader_expires
            if session.refusal:
                raise session.refusal

    def _may_lead(self, has_pushed_urls: bool) -> bool | None:
        """None if the run that we came for has ended."""
        if self._child:
            return False
        with CrawlDb.read(self.crawl.crawldb, missing_ok=True) as crawldb:
            if not self.has_work(crawldb):
                return False if self.only_joins else None
            has_seeds = (
                self.arguments.seeds or self.driver.features.is_custom or self.start_urls.keeps_waiting
            )
            return bool(has_seeds or has_pushed_urls or len(crawldb) or crawldb.state.get("run"))

    def _forget_run(self) -> None:
        """Its errors must not fail the next one."""
        self.has_taken_part = self.driver.callbacks.has_failed = False
        if logins := self.driver.session:
            logins.has_failed = False
        self._note_progress()

    def _note_progress(self) -> None:
        self._has_worked, self._failing_since, self._last_notice = True, None, ""

    def _outlast(self, error: Exception) -> float:
        """Return the seconds to wait before trying again, or raise the error if waiting will not help."""
        known = explained(error)
        if self._fetcher.stop.is_closing:
            raise error
        if isinstance(known, LeaseLost):
            self._notice(logging.WARNING, "This worker has lost its lease: it drops its work and joins again")
            return 0.0
        if isinstance(known, RedisOutage) and self._has_reached_redis:
            self._notice(logging.WARNING, f"{known}. Waiting for it")
            return self._tick
        if not (isinstance(known, StorageError) and (self._has_worked or self.has_taken_part)):
            raise error
        self._failing_since = self._failing_since or monotonic()
        failing_for = monotonic() - self._failing_since
        if failing_for > self._fetcher.config.storage_patience:
            raise error
        self._notice(logging.WARNING, f"{known}. Trying again")
        return min(max(failing_for / 2, self._tick), _LONGEST_BACKOFF)

    def _notice(self, level: int, message: str) -> None:
        if message != self._last_notice:
            self._last_notice = message
            logger.log(level, "%s", message)
