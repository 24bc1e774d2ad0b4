"""The leader's side: it leases the members parts of each list, and gathers the results."""

from __future__ import annotations

import asyncio
import inspect
from collections import Counter
from collections.abc import Awaitable, Mapping
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, Protocol

from nutchscrapy import clock
from nutchscrapy.crawl.fetching import collect
from nutchscrapy.crawl.status import describe_worker, process_name
from nutchscrapy.crawl.workers.channel import Channel, ChannelClosed
from nutchscrapy.crawl.workers.leases import Lease, Report, accept, fetch_part
from nutchscrapy.crawl.workers.limits import Limits, Meter
from nutchscrapy.crawl.workers.owners import Owners, share_out
from nutchscrapy.crawl.workers.remote_slots import LEADER, RemoteSlots
from nutchscrapy.fetch import lists, recall
from nutchscrapy.fetch.stopping import State
from nutchscrapy.fetch.tally import Tally
from nutchscrapy.steps import fetchlist, parts

if TYPE_CHECKING:
    from nutchscrapy.crawl.driver import Driver
    from nutchscrapy.store.crawl import CrawlFolder
    from nutchscrapy.store.manifest import DataFile
    from nutchscrapy.store.segment import Segment
    from nutchscrapy.store.table import HostDb

_WATCH_SECONDS = 0.25
# A list with this long to go is cut again for a newcomer.
_WORTH_RECUTTING_SECONDS = 60.0


class Members(Protocol):
    """Child processes, or those that have joined through Redis."""

    channels: dict[str, Channel]

    async def refresh(self) -> None:
        """Make `channels` those that can take a part now."""

    def name_of(self, member: str) -> str:
        """Its machine and process."""

    def note_success(self) -> None:
        """A list has been seen through."""


class Coordinator:
    def __init__(
        self, driver: Driver, crawl: CrawlFolder, members: Members, limits: Limits, meter: Meter
    ) -> None:
        self._crawler, self._fetcher, self._callbacks = driver.crawler, driver.fetcher, driver.callbacks
        self._crawl, self._members, self._meter = crawl, members, meter
        self.limits = limits
        self._slots = RemoteSlots(self._fetcher, LEADER, self._relay)
        self._slots.may_reserve.set()
        # Those that own sites now.
        self._holders: dict[str, Channel] = {}
        self._leaving: set[str] = set()
        self._news: dict[str, Mapping[str, Any]] = {}
        self._round = Tally()
        self._is_leasing = self._has_lost_one = self._could_use_more = False
        self._closing: asyncio.Task[None] | None = None
        self._found: list[tuple[object, ...]] = []

    def attend(self, name: str, channel: Channel) -> None:
        channel.handlers |= {
            "progress": partial(self._note_progress, name),
            "relay": self._relay,
            "closing": self._close_spider,
        }

    def workers(self) -> list[Mapping[str, Any]]:
        """What each is doing, as `describe_worker` tells it."""
        news, members = self._news if self._is_leasing else {}, self._members
        own = describe_worker(self._fetcher) if self._is_leasing else {"name": process_name()}
        return [own, *(news.get(each, {"name": members.name_of(each)}) for each in members.channels)]

    def progress(self) -> Tally:
        """The round so far, with what every worker has done of the present list."""
        if not self._is_leasing:
            return self._round
        others = (Tally.of(news["tally"]) for news in self._news.values())
        return self._round.plus([self._fetcher.round.tally, *others])

    async def watch(self) -> None:
        """Keep Scrapy's limits over all workers, and recall the parts when the crawl or members change."""
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            self.limits.add(self._meter.take())
            if reason := self.limits.reached():
                self._close_spider(reason, reason.endswith("errorcount"))
            is_stopping = self._fetcher.stop.is_stopping or not self._crawler.engine.running
            if self._is_leasing and (is_stopping or self._is_worth_recutting()):
                self._recall()

    async def fetch_list(self, segment: Segment, hostdb: HostDb, tally: Tally) -> None:
        fetcher, run = self._fetcher, self._fetcher.steps.run
        self._round, deadline = tally, fetcher.round.deadline
        await lists.close_round(fetcher, segment)
        await collect(fetcher, segment, hostdb)
        fetcher.round.resume(tally, deadline)
        while rest := await run(fetchlist.unfetched, fetcher.job, segment):
            tally.resumed = segment.count("fetch") - tally.statuses.total()
            is_whole = await self._lease_out(segment, rest)
            if not self._crawler.engine.running:
                await fetcher.wait(lambda: False)  # the crawl is stopping, and has yet to say how
            fetcher.stop.check()
            await collect(fetcher, segment, hostdb)
            if is_whole or fetcher.round.cut_short:
                break
        tally.resumed = segment.count("fetch") - tally.statuses.total()
        self._members.note_success()

    def take_found(self) -> list[tuple[object, ...]]:
        found, self._found = self._found, []
        return found

    async def _lease_out(self, segment: Segment, rest: DataFile) -> bool:
        """Cut what is left among those who are here. Return whether all saw their parts through."""
        fetcher, tally, deadline = self._fetcher, self._round, self._fetcher.round.deadline
        await self._members.refresh()
        self._leaving &= self._members.channels.keys()
        holders = {name: each for name, each in self._members.channels.items() if name not in self._leaving}
        owners, part_of = await self._cut(segment, rest, [LEADER, *holders])
        fetcher.stop.check()
        terms = (deadline - monotonic(), fetcher.spider.has_callbacks, fetcher.servers.was_clean)
        leases = {name: Lease(segment.folder.name, part_of.get(name), *terms) for name in owners.workers}
        self._holders, self._slots.owners, self._is_leasing, self._has_lost_one = holders, owners, True, False
        self._news.clear()
        accept(fetcher, leases[LEADER])
        work = [self._fetch_own(leases[LEADER])]
        for name, channel in holders.items():
            self.attend(name, channel)
            work.append(self._await_report(channel.ask("fetch", leases[name], owners)))
            channel.closed.add_done_callback(self._on_loss)
        try:
            results = await asyncio.gather(*work)
            await self._take_sites_back()
        finally:
            self._is_leasing = False
            fetcher.round.resume(tally, deadline)
        is_whole = all(is_done for is_done, _ in results)
        for _, done in results:
            done.deferred *= is_whole  # otherwise they are tried again
            tally.include([done])
        return is_whole

    async def _cut(self, segment: Segment, rest: DataFile, names: list[str]) -> tuple[Owners, dict[str, str]]:
        fetcher, run = self._fetcher, self._fetcher.steps.run
        counts = await run(parts.host_counts, fetcher.job, segment, rest)
        site_of = dict(zip(counts, await fetcher.servers.sites(list(counts)), strict=True))
        self._could_use_more = len(set(site_of.values())) > len(names)

        def cut() -> tuple[Owners, dict[str, str]]:
            sizes: Counter[str] = Counter()
            for host, count in counts.items():
                sizes[site_of[host]] += count
            owners = share_out(sizes, names)
            owner_of = {host: owners.of(site) for host, site in site_of.items()}
            return owners, parts.cut(fetcher.job, segment, rest, owner_of)

        return await run(cut)

    async def _fetch_own(self, lease: Lease) -> tuple[bool, Tally]:
        try:
            is_whole = await fetch_part(self._fetcher, self._crawl, lease)
        except Exception as error:
            self._fetcher.stop.fail(error)
            is_whole = False
        return is_whole, self._fetcher.round.tally

    async def _await_report(self, answer: Awaitable[Any]) -> tuple[bool, Tally]:
        """A member's failure stops the crawl, once all have let go."""
        fetcher = self._fetcher
        try:
            report = Report._make(await answer)
        except Exception as error:
            if not isinstance(error, ChannelClosed):
                fetcher.stop.fail(error)
            return False, Tally()
        fetcher.steps.run(fetcher.job.dropped.update, report.dropped)
        fetcher.steps.run(fetcher.job.notes.update, report.notes)
        self._callbacks.has_failed |= report.has_failed
        self._found += report.found
        if not report.is_whole:
            self._recall()
        return report.is_whole, Tally.of(report.tally)

    async def _take_sites_back(self) -> None:
        fetcher, holders, self._is_leasing = self._fetcher, self._holders.values(), False
        stay = await asyncio.gather(*(channel.ask("rest") for channel in holders), return_exceptions=True)
        for (name, channel), stays in zip(self._holders.items(), stay, strict=True):
            channel.closed.remove_done_callback(self._on_loss)
            if stays is False:
                self._leaving.add(name)
        self._holders = {}
        self._slots.end_list()
        if fetcher.stop.state is State.RECALLED and fetcher.stop.holds_lease():
            await recall.start_afresh(fetcher)
        fetcher.servers.forget_all(clock.now(), was_clean=not self._has_lost_one)
        fetcher.hosts.note_request()

    def _on_loss(self, _: object) -> None:
        self._has_lost_one = True
        self._recall()

    def _recall(self) -> None:
        if self._is_leasing:
            self._fetcher.stop.recall()
            for channel in self._holders.values():
                channel.tell("recall")

    def _is_worth_recutting(self) -> bool:
        if not (
            self._could_use_more and self._members.channels.keys() - self._holders.keys() - self._leaving
        ):
            return False
        tally = self.progress()
        return 0 < tally.pages_per_second * _WORTH_RECUTTING_SECONDS < tally.due - tally.done

    def _note_progress(self, name: str, news: Mapping[str, Any], used: Mapping[str, int]) -> None:
        self._news[name] = news
        self.limits.add(used)

    def _close_spider(self, reason: str, error: bool) -> None:
        if self._crawler.engine.running and self._closing is None:
            self._closing = asyncio.create_task(
                self._crawler.engine.close_spider_async(reason=reason, error=error)
            )

    async def _relay(self, name: str, method: str, *arguments: Any) -> object:
        if name == LEADER:
            result = (self._slots.reserve if method == "reserve" else self._slots.release)(*arguments)
            return await result if inspect.isawaitable(result) else result
        try:
            return name in self._holders and await self._holders[name].ask(method, *arguments)
        except ChannelClosed:
            return False
