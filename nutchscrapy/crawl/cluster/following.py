"""Fetching for one leader of a cluster, for as long as the lease runs."""

from __future__ import annotations

import asyncio
import logging
from contextlib import suppress
from typing import TYPE_CHECKING

from nutchscrapy.crawl.cluster import identity
from nutchscrapy.crawl.cluster.session import Session
from nutchscrapy.crawl.status import process_name
from nutchscrapy.crawl.workers.channel import Channel, ChannelClosed
from nutchscrapy.crawl.workers.member import Member
from nutchscrapy.errors import LeaseLost
from nutchscrapy.fetch import recall

if TYPE_CHECKING:
    from nutchscrapy.crawl.cluster.peer import Peer

logger = logging.getLogger("nutchscrapy")

_POLL_SECONDS = 0.1

# Its result is whether the run went well; None if the leader leaves before the end.
Dismissal = asyncio.Future[bool | None]


async def follow(peer: Peer, session: Session) -> bool | None:
    """Return whether the run went well, if it has ended."""
    fetcher, leader = peer.driver.fetcher, session.channel(session.leader)
    dismissed: Dismissal = asyncio.get_running_loop().create_future()

    async def dismiss(is_fine: bool | None) -> None:
        dismissed.set_result(is_fine)
        await is_silent.wait()

    is_silent, has_served, leader.handlers["dismiss"] = asyncio.Event(), False, dismiss
    session.start()
    try:
        with suppress(ChannelClosed):
            if has_served := await _is_admitted(peer, session, leader, dismissed):
                await _serve(peer, session, leader, dismissed)
    finally:
        await recall.withdraw(fetcher)
        is_silent.set()
        await fetcher.steps.run(fetcher.job.close)
        await session.leave()
    if not dismissed.done():
        if session.was_lost and has_served and not fetcher.stop.is_closing:
            raise LeaseLost
        return None
    if (is_fine := dismissed.result()) is not None:
        ending = "has ended" if is_fine else "has ended with errors, which the leader has logged"
        logger.info("The run %s. This worker has had %s responses", ending, f"{peer.responses:,}")
    return is_fine


async def _is_admitted(peer: Peer, session: Session, leader: Channel, dismissed: Dismissal) -> bool:
    terms = leader.ask("join")
    while not terms.done():
        if dismissed.done() or peer.driver.fetcher.stop.is_closing:
            terms.cancel()
            return False
        await asyncio.wait([terms], timeout=_POLL_SECONDS)
    identity.check_terms(peer.terms, terms.result())
    if await identity.shares_storage(peer.crawl, session.leader):
        return True
    if session.is_valid() and not dismissed.done():
        raise identity.other_storage(peer.crawl)
    return False


async def _serve(peer: Peer, session: Session, leader: Channel, dismissed: Dismissal) -> None:
    peer.driver.fetcher.stop.depend_on_lease(session.is_valid)
    peer.has_taken_part = True
    member = Member(peer.driver, peer.crawl, leader, session.id, peer.meter, leaves_on_failure=True)
    leader.tell("ready", process_name())
    logger.info("Joined the crawl, through Redis at %s", peer.connection.address)
    await member.serve(dismissed)
