"""A member's side: it fetches the parts that the leader leases to it."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from nutchscrapy.crawl.spider_phases import SpiderPhases
from nutchscrapy.crawl.status import describe_worker
from nutchscrapy.crawl.workers.channel import Channel, ChannelClosed
from nutchscrapy.crawl.workers.leases import Lease, Report, accept, fetch_part
from nutchscrapy.crawl.workers.limits import Meter
from nutchscrapy.crawl.workers.owners import Owners
from nutchscrapy.crawl.workers.remote_slots import RemoteSlots
from nutchscrapy.fetch import recall
from nutchscrapy.fetch.stopping import Interrupted, Recalled
from nutchscrapy.fetch.tally import Tally
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.table import CrawlDb, HostDb

if TYPE_CHECKING:
    from nutchscrapy.crawl.driver import Driver

_REPORT_SECONDS = 0.25


class Member:
    def __init__(
        self,
        driver: Driver,
        crawl: CrawlFolder,
        leader: Channel,
        name: str,
        meter: Meter,
        *,
        leaves_on_failure: bool = False,
    ) -> None:
        """Unless it `leaves_on_failure`, a failure goes to the leader, and stops the crawl."""
        self._fetcher = fetcher = driver.fetcher
        self._session = driver.session
        self._crawl, self._leader, self._meter = crawl, leader, meter
        self._phases = SpiderPhases(driver, CrawlDb(crawl.crawldb))
        self._slots = RemoteSlots(fetcher, name, self._relay)
        self._working = asyncio.Lock()
        self._leaves_on_failure, self._is_leaving = leaves_on_failure, False
        self._failure: Exception | None = None
        leader.handlers |= {"fetch": self._fetch, "recall": self._recall, "rest": self._rest}
        leader.handlers |= {"reserve": self._slots.reserve, "release": self._slots.release}

    async def serve(self, dismissed: asyncio.Future[Any]) -> None:
        """Until then, or until the spider closes or the leader is gone."""
        fetcher = self._fetcher
        # Queries spill beside the crawldb, which outlasts every part.
        with fetcher.job.queries(CrawlDb(self._crawl.crawldb)):
            pass
        while not (
            fetcher.stop.is_closing or self._failure or self._leader.closed.done() or dismissed.done()
        ):
            await asyncio.wait([dismissed], timeout=_REPORT_SECONDS)
            # An idle worker's pipelines may still be taking its children's items.
            if self._working.locked() or self._meter.has_news:
                self._report()
        if fetcher.stop.closed_for:
            self._leader.tell("closing", *fetcher.stop.closed_for)
        self._is_leaving = True
        fetcher.stop.recall()
        async with self._working:
            self._forget_hostdb()
        if self._failure:
            raise self._failure

    async def _fetch(self, given: Sequence[Any], owners: Sequence[Any]) -> Report:
        fetcher, job, lease = self._fetcher, self._fetcher.job, Lease._make(given)
        async with self._working:
            try:
                is_whole = await self._work(lease, Owners._make(owners))
            except (Interrupted, Recalled):
                await recall.withdraw(fetcher)
                is_whole = False
            except Exception as error:
                await recall.withdraw(fetcher)
                if not self._leaves_on_failure:
                    raise
                # Its count would include pages that were not stored, and will be fetched again.
                self._failure, is_whole = error, False
                fetcher.round.resume(Tally(), fetcher.round.deadline)
        self._report()
        dropped, notes, job.dropped, job.notes = job.dropped, job.notes, Counter(), Counter()
        session = self._session
        has_failed = self._phases.has_failed or bool(session and session.has_failed)
        return Report(
            is_whole, fetcher.round.tally.plain(), dropped, notes, has_failed, self._phases.take_found()
        )

    async def _work(self, lease: Lease, owners: Owners) -> bool:
        fetcher = self._fetcher
        if self._is_leaving:
            raise Recalled
        accept(fetcher, lease)
        self._slots.owners = owners
        # Kept after the part is done, for the turns that others still borrow.
        self._forget_hostdb()
        fetcher.hosts.read_from(await fetcher.steps.run(HostDb.read, self._crawl.hostdb))
        self._slots.may_reserve.set()
        is_whole = await fetch_part(fetcher, self._crawl, lease)
        await self._phases.end_round()
        return is_whole and not fetcher.stop.closed_for

    def _recall(self) -> None:
        self._fetcher.stop.recall()

    async def _rest(self) -> bool:
        """The list is over, and every site is the leader's again. Answer whether we take another."""
        async with self._working:
            self._slots.end_list()
            if self._is_leaving or self._failure or self._fetcher.stop.is_closing:
                return False
            await recall.start_afresh(self._fetcher)
            self._forget_hostdb()
        return True

    def _report(self) -> None:
        self._leader.tell("progress", describe_worker(self._fetcher), self._meter.take())

    def _forget_hostdb(self) -> None:
        if self._fetcher.hosts.hostdb is not None:
            self._fetcher.hosts.hostdb.close()
            self._fetcher.hosts.read_from(None)

    async def _relay(self, *call: object) -> object:
        try:
            return await self._leader.ask("relay", *call)
        except ChannelClosed:
            return False
