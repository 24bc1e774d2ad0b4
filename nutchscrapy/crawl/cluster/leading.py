"""One term as the leader of a cluster."""

from __future__ import annotations

import asyncio
import logging
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from nutchscrapy import clock
from nutchscrapy.crawl.cluster import identity
from nutchscrapy.crawl.cluster.connection import RedisOutage
from nutchscrapy.crawl.cluster.roster import Roster
from nutchscrapy.crawl.cluster.session import RENEWALS_PER_LEASE, Session
from nutchscrapy.crawl.rounds import Rounds
from nutchscrapy.crawl.tables import Tables
from nutchscrapy.crawl.workers.coordinator import Coordinator
from nutchscrapy.crawl.workers.limits import Limits
from nutchscrapy.errors import InputError, LeaseLost, NutchError, StorageError
from nutchscrapy.fetch import recall
from nutchscrapy.fetch.stopping import Interrupted
from nutchscrapy.steps.job import explained
from nutchscrapy.store import status_file

if TYPE_CHECKING:
    from nutchscrapy.crawl.cluster.peer import Peer

logger = logging.getLogger("nutchscrapy")


class Leadership:
    def __init__(self, peer: Peer, session: Session) -> None:
        self._peer, self._session = peer, session
        self._fetcher, self._crawl = peer.driver.fetcher, peer.crawl
        self._seconds = self._fetcher.config.lease_seconds
        self._roster = Roster(session, peer.terms, gathering_seconds=self._seconds / RENEWALS_PER_LEASE)
        self._resources = ExitStack()
        self._may_sign_off = False

    async def run(self) -> bool | None:
        """Return whether the run went well; None if there was none for us to lead."""
        self._session.start()
        is_fine = None
        try:
            return (is_fine := await self._lead())
        except Exception as error:
            # A woken leader may have seized a table, which the next must seize back.
            self._may_sign_off &= not isinstance(explained(error), StorageError)
            raise
        finally:
            await self._step_down(is_fine)

    async def _lead(self) -> bool | None:
        peer, fetcher, session = self._peer, self._fetcher, self._session
        expired, expiry = peer.expired_leader
        is_recent = clock.steady() < expiry + self._seconds / 2
        last = await fetcher.steps.run(identity.last_leader, self._crawl)
        if last == expired and is_recent:
            # We have watched its lease run out, so Redis has not just forgotten it. Its members' ended first.
            await asyncio.sleep(expiry - clock.steady())
        elif last:
            await self._outwait_last_leader()
        fetcher.stop.depend_on_lease(session.is_valid)
        if (rounds := await fetcher.steps.run(self._open, bool(last))) is None:
            return None
        self._roster.is_open.set()
        past = await fetcher.steps.run(status_file.read_status, self._crawl) if rounds.takes_over else None
        limits = Limits(rounds.run.limits, past["used"] if past else {})
        if past and peer.has_taken_part:
            limits.used["TIMEOUT"] += (clock.now() - past["updated"]) // clock.SECOND  # with no leader
        coordinator = Coordinator(peer.driver, self._crawl, self._roster, limits, peer.meter)
        logger.info("Leading the crawl, through Redis at %s", peer.connection.address)
        peer.has_taken_part = True
        status_seconds = min(status_file.REFRESH_SECONDS, self._seconds / 5)
        return await rounds.crawl(coordinator, peer.start_urls, status_seconds, session.is_fresh)

    async def _outwait_last_leader(self) -> None:
        """If Redis has forgotten its leases, their holders stop only when they would have run out."""
        logger.info("The last leader did not stop cleanly: waiting %g s for its leases to end", self._seconds)
        seen = []
        for _ in range(2):
            for _ in range(RENEWALS_PER_LEASE):
                await asyncio.sleep(self._seconds / RENEWALS_PER_LEASE / 2)
                if self._fetcher.stop.is_closing:
                    raise Interrupted
            if not self._session.is_valid():
                raise LeaseLost
            news = await self._fetcher.steps.run(status_file.read_status, self._crawl)
            seen.append(news and news["updated"])
        if seen[0] != seen[1]:
            # In a run that we are part of, it is a leader whose Redis has yet to learn of a failover.
            kind = RedisOutage if self._peer.has_taken_part else InputError
            raise kind(f"{self._crawl.root} is being crawled by a process that does not use this Redis")

    def _open(self, seize: bool) -> Rounds | None:
        peer = self._peer
        tables = Tables(self._crawl, self._fetcher, self._resources, seize=seize)
        identity.sign(self._crawl, self._session.id)
        self._may_sign_off = True
        if not peer.has_work(tables.crawldb):
            return None
        takes_over = bool(tables.crawldb.state.get("run")) and (peer.has_taken_part or peer.only_joins)
        rounds = Rounds(peer.driver, peer.spider.name, peer.arguments, tables, takes_over=takes_over)
        stored = tables.crawldb.state.get("terms")
        if takes_over and stored and stored[0] == rounds.run.started:
            # The run keeps its rules, though nobody is left to hold us to them.
            identity.check_terms(peer.terms, stored[1])
            self._roster.terms = stored[1]
        if not takes_over:
            rounds.run.limits = peer.limits
            tables.crawldb.stage(terms=[rounds.run.started, peer.terms])
        return rounds

    async def _step_down(self, is_fine: bool | None) -> None:
        fetcher = self._fetcher
        await recall.withdraw(fetcher)
        await self._roster.dismiss(is_fine)
        # Whatever fails here, the next leader takes for a kill.
        with suppress(NutchError, OSError):
            if self._may_sign_off:
                fetcher.stop.check_lease()
                await fetcher.hosts.note_clean_stop()
                await fetcher.steps.run(identity.sign_off, self._crawl)
        fetcher.hosts.read_from(None)
        await fetcher.steps.run(fetcher.job.close)
        with suppress(NutchError, OSError):
            await fetcher.steps.run(self._resources.close)
        await self._session.leave()
