"""Fetching one list: its rows go to the frontier, and their outcomes to the segment."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable

import pyarrow as pa

from nutchscrapy import clock
from nutchscrapy.fetch import recall
from nutchscrapy.fetch.fetcher import Fetcher
from nutchscrapy.fetch.politeness import OUTAGE_SAMPLE
from nutchscrapy.fetch.stopping import Interrupted, Recalled
from nutchscrapy.fetch.tasks import Listed, PageTask, RoundState, Server
from nutchscrapy.steps import fetchlist
from nutchscrapy.steps.bodies import OldBodies
from nutchscrapy.store import schemas
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.segment import Segment
from nutchscrapy.urls.hosts import origin_of

# The most of a fetch list that is in memory, and how much is read at once.
_WINDOW = 50_000
_READ_ROWS = 2_000


async def fetch_list(fetcher: Fetcher, segment: Segment) -> None:
    """Fetch what is left of the newest list of a segment, or of a part of one."""
    frontier, tally = fetcher.frontier, fetcher.round.tally
    async with fetcher.recorder.recording(segment) as writer:
        try:
            tally.resumed = segment.count("fetch") - tally.statuses.total()
            if rest := await fetcher.steps.run(fetchlist.unfetched, fetcher.job, segment):
                await _prepare(fetcher, segment, rest)
                await _feed(fetcher, segment, rest)
            await fetcher.wait(lambda: fetcher.dispatcher.is_idle)
            fetcher.hosts.save_changes()
            await writer.seal_all()
        except (Interrupted, Recalled) as stop:
            if isinstance(stop, Recalled):
                await recall.drain(fetcher)
            fetcher.hosts.save_changes()
            await writer.seal_all()
            raise
    fetcher.stop.check()
    if not frontier.queued:
        frontier.forget_idle()
    for server in fetcher.round.touched:
        if server.round.symptoms_in_a_row >= OUTAGE_SAMPLE:  # its rechecks must still be sent
            server.round = RoundState(answers=server.round.answers)


async def close_round(fetcher: Fetcher, segment: Segment) -> None:
    """Stage, in the segment, what the round has shown of each server."""
    _settle(fetcher, list(fetcher.round.touched))
    fetcher.round.end()
    if changed := fetcher.servers.take_changed():
        records = pa.table(schemas.batch_of([server.record() for server in changed], schemas.HOSTDB))
        saved = await fetcher.steps.run(segment.save_table, "hosts", records)
        segment.stage({"hosts": [*segment.files("hosts"), saved]})
    fetcher.servers.forget(fetcher.servers.surplus())


async def _prepare(fetcher: Fetcher, segment: Segment, rest: DataFile) -> None:
    if rest.rows > _READ_ROWS:
        await fetcher.steps.run(fetcher.job.release_memory)
    if fetcher.spider.has_callbacks and fetcher.config.conditional_requests:
        fetcher.recorder.keep_old_bodies(await fetcher.steps.run(OldBodies.for_list, segment, rest))
    for prepare in fetcher.spider.before_list:
        await prepare(segment)


async def _feed(fetcher: Fetcher, segment: Segment, file: DataFile) -> None:
    servers, is_recheck = fetcher.servers, segment.state.get("rechecked") and not segment.hops
    with await fetcher.steps.run(segment.reader, "generate", file, Listed._fields) as reader:
        for batch in reader.batches(_READ_ROWS):
            await fetcher.wait(lambda: fetcher.frontier.queued < _WINDOW)
            if fetcher.round.cut_short:
                fetcher.round.tally.deferred += len(batch)
                continue
            if idle := servers.surplus():
                _settle(fetcher, idle)
                fetcher.hosts.save_changes()
                servers.forget(idle)
            rows = list(map(Listed._make, schemas.rows_of(batch, Listed._fields)))
            origins = [origin_of(row.url) for row in rows]
            await servers.meet(origins)
            for row, origin in zip(rows, origins, strict=True):
                server = servers.by_origin[origin]
                server.is_seed_site |= row.seed_site
                if is_recheck and 0 < fetcher.config.max_failures <= server.round.failures_in_a_row:
                    server.round.set_aside = None  # until its next failure
                if row.outage_seen and server.robots_time <= row.outage_seen:
                    servers.set_rules(server, None)  # its robots.txt may have been part of the outage
                fetcher.dispatcher.add(PageTask(row.url, server, row.vouched, row))
            fetcher.engine.wake()
            await asyncio.sleep(0)


def _settle(fetcher: Fetcher, servers: Iterable[Server]) -> None:
    """Carry these servers' round into their lasting records."""
    tally, settled = fetcher.round.tally, fetcher.round.touched.intersection(servers)
    for server in settled:
        seen = server.round
        if seen.set_aside == fetcher.round.cut_short:
            seen.set_aside = None
        elif seen.set_aside:
            tally.note_set_aside(server.origin, seen.set_aside)
        if seen.failure:
            tally.last_problem = f"{server.origin}: {seen.set_aside or seen.failure.cause}"
            tally.own_failure = seen.failure.fault.value if seen.failure.fault else tally.own_failure
        if _note_round(server):
            fetcher.servers.changed.add(server)
    for queue in {server.queue for server in settled}:
        for server in queue.servers:
            server.round = RoundState()
    fetcher.round.touched.difference_update(settled)


def _note_round(server: Server) -> bool:
    """Return whether the server's record changed."""
    seen = server.round
    if seen.failure and not seen.answers:
        # A few bad URLs are no sign of a bad server.
        if seen.set_aside:
            server.failed_rounds += 1
            server.failed_at, server.problem = clock.now(), seen.set_aside
            # After a failure of our own the server only rests, so that the run can end.
            if not seen.failure.fault:
                server.failing_since = min(server.failing_since or clock.now(), clock.now())
        return True
    if seen.answers and (server.failed_rounds or server.failing_since):
        server.failed_rounds = server.failed_at = server.failing_since = 0
        server.problem = None
        return True
    return False
