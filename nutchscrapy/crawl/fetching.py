"""Fetching a whole segment: its list, then a list for each hop of its redirects."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from nutchscrapy.fetch import lists
from nutchscrapy.fetch.fetcher import Fetcher
from nutchscrapy.fetch.stopping import Interrupted
from nutchscrapy.fetch.tally import Tally
from nutchscrapy.steps import fetchlist, parts
from nutchscrapy.steps.hostdb import update_hostdb
from nutchscrapy.steps.outages.review import forget_doubtful, review, review_moves
from nutchscrapy.store import sql
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import HostDb

if TYPE_CHECKING:
    from nutchscrapy.crawl.workers.coordinator import Coordinator

_MOST_OVERRUN = 1.2


async def fetch_segment(
    fetcher: Fetcher,
    segment: Segment,
    hostdb: HostDb,
    *,
    parse: bool,
    coordinator: Coordinator | None = None,
    sends: bool = True,
) -> Tally:
    """Unless it `sends`, the segment is closed with what it has."""
    run, job = fetcher.steps.run, fetcher.job
    await run(_prepare, fetcher, segment, hostdb, parse)
    await collect(fetcher, segment, hostdb)
    await run(fetchlist.take_turn, job, segment)
    await run(forget_doubtful, job, segment)
    fetcher.round.begin(_time_limit(fetcher, segment))
    tally = fetcher.round.tally
    if not sends:
        tally.cut_short = "a new run took the place of its own"
    try:
        while sends:
            tally.due = segment.count("generate")
            if coordinator:
                await coordinator.fetch_list(segment, hostdb, tally)
            else:
                await lists.fetch_list(fetcher, segment)
            is_over = bool(fetcher.round.cut_short or tally.cut_short)
            # A pass sends only what its spider requests.
            if await run(
                review, job, segment, may_recheck=not (is_over or segment.state.get("pass_started"))
            ):
                continue
            if is_over or not await run(fetchlist.add_follow_ups, job, segment):
                break
    except Interrupted:
        await collect(fetcher, segment, hostdb)
        raise
    await run(review_moves, job, segment)
    tally.outages = segment.state.get("held", {})
    tally.misses_seed |= bool(segment.state.get("held_seeds"))
    await lists.close_round(fetcher, segment)
    if segment.count("links") > sql.BATCH_ROWS:
        fetcher.engine.close_idle_tls()  # updatedb will need the memory
    fetcher.stop.check()
    await run(update_hostdb, job, hostdb, segment)
    # Why listed URLs were not tried, for `why`.
    segment.stage(cut_short=tally.cut_short, set_aside=dict(list(tally.set_aside.items())[:200]))
    await run(segment.commit, {"rest": []}, fetched=True, parse_version=int(segment.state["parses"]))
    return tally


async def collect(fetcher: Fetcher, segment: Segment, hostdb: HostDb) -> None:
    """Take into the segment and the hostdb all that fetchers have left in journals and parts."""

    def recover(unsealed: Segment) -> None:
        fetcher.writer_for(unsealed).recover()

    await fetcher.steps.run(recover, segment)
    await fetcher.steps.run(parts.adopt_all, segment, recover, seize=fetcher.stop.is_clustered)
    await fetcher.steps.run(update_hostdb, fetcher.job, hostdb, segment)


def _time_limit(fetcher: Fetcher, segment: Segment) -> float:
    minutes, planned = fetcher.config.round_minutes, segment.state.get("round_seconds")
    # A host that turns out slower than planned must not become the long tail after all.
    overrun = planned * _MOST_OVERRUN + 2 * fetcher.config.delay + 1 if planned else math.inf
    return min(minutes * 60 if minutes > 0 else math.inf, overrun)


def _prepare(fetcher: Fetcher, segment: Segment, hostdb: HostDb, parse: bool) -> None:
    hostdb.commit(fetching=True)
    if "parses" not in segment.state:
        keeps_bodies = fetcher.config.store_content
        segment.commit(parses=parse or not keeps_bodies, bodies_dropped=not keeps_bodies)
