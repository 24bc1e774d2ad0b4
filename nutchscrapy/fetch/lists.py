"""Fetching one list: its rows go to the frontier, and their outcomes to the segment."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.parquet as pq

from nutchscrapy.fetch import recall, verdicts
from nutchscrapy.fetch.fetcher import Fetcher, Interrupted, Recalled
from nutchscrapy.fetch.tasks import Listed, RoundState, Server, Task
from nutchscrapy.fetch.writer import SegmentWriter
from nutchscrapy.steps import fetchlist, outages
from nutchscrapy.steps.bodies import OldBodies
from nutchscrapy.store import schemas
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.segment import Segment
from nutchscrapy.urls.hosts import origin_of

# The most of a fetch list that is in memory, and how much is read at once.
_WINDOW = 50_000
_READ_ROWS = 2_000


def writer_for(fetcher: Fetcher, segment: Segment) -> SegmentWriter:
    room = fetcher.budget.writer_has_room
    writer = SegmentWriter(segment, fetcher.parser, fetcher.worker, room, fetcher.on_background_end)
    writer.before_journal = fetcher.before_journal
    return writer


async def fetch_list(fetcher: Fetcher, segment: Segment) -> None:
    """Fetch what is left of the newest list of a segment, or of a part of one."""
    writer, frontier = writer_for(fetcher, segment), fetcher.frontier
    try:
        await fetcher.worker.run(writer.recover)
        fetcher.tally.resumed = segment.count("fetch") - fetcher.tally.statuses.total()
        fetcher.segment, fetcher.writer = segment, writer
        if rest := await fetcher.worker.run(fetchlist.unfetched, fetcher.job, segment):
            if rest.rows > _READ_ROWS:
                await fetcher.worker.run(fetcher.job.release_memory)
            if fetcher.has_callbacks and fetcher.config.conditional_requests:
                fetcher.old_bodies = await fetcher.worker.run(OldBodies.for_list, segment, rest)
            for prepare in fetcher.before_list:
                await prepare(segment)
            await _feed(fetcher, segment, rest)
        await fetcher.wait(lambda: not (frontier.queued or frontier.in_flight or fetcher.has_loose_ends))
        fetcher.remember_now()
        await writer.seal_all()
    except (Interrupted, Recalled) as stop:
        if isinstance(stop, Recalled):
            await recall.drain(fetcher)
        fetcher.remember_now()
        await writer.seal_all()
        raise
    finally:
        fetcher.segment = fetcher.writer = None
        if fetcher.old_bodies:
            fetcher.old_bodies.close()
            fetcher.old_bodies = None
        fetcher.pages_written += writer.pages_written
        await writer.close()
    fetcher.check()
    if not frontier.queued:
        frontier.forget_idle()
    await judge_outages(fetcher, segment)


async def close_round(fetcher: Fetcher, segment: Segment) -> None:
    """Stage, in the segment, what the round has shown of each server."""
    _settle(fetcher, list(fetcher.touched))
    fetcher.end_round()
    if changed := fetcher.servers.take_changed():
        records = pa.table(schemas.batch_of([server.record() for server in changed], schemas.HOSTDB))
        saved = await fetcher.worker.run(segment.save_table, "hosts", records)
        segment.stage({"hosts": [*segment.files("hosts"), saved]})
    fetcher.servers.forget(fetcher.servers.surplus())


async def _feed(fetcher: Fetcher, segment: Segment, file: DataFile) -> None:
    servers = fetcher.servers
    with pq.ParquetFile(await fetcher.worker.run(segment.path, file)) as reader:
        for batch in reader.iter_batches(_READ_ROWS, columns=list(Listed._fields), use_threads=False):
            await fetcher.wait(lambda: fetcher.frontier.queued < _WINDOW)
            if fetcher.cut_short:
                fetcher.tally.deferred += len(batch)
                continue
            # A server whose pages may be failing as one is kept until that has been judged.
            if idle := servers.surplus(
                unless=lambda server: bool(server.round.known_pages and not server.round.is_healthy)
            ):
                _settle(fetcher, idle)
                fetcher.remember_now()
                servers.forget(idle)
            rows = list(map(Listed._make, schemas.rows_of(batch, Listed._fields)))
            origins = [origin_of(row.url) for row in rows]
            await servers.meet(origins)
            for row, origin in zip(rows, origins, strict=True):
                server = servers.by_origin[origin]
                server.is_seed_site |= row.seed_site
                fetcher.add(Task(row.url, server, row.vouched, row))
            fetcher.wake()
            await asyncio.sleep(0)


async def judge_outages(fetcher: Fetcher, segment: Segment) -> None:
    if segment.hops:
        return
    servers, known = fetcher.servers, segment.state.get("held", {})
    found = await fetcher.worker.run(outages.suspects, fetcher.job, segment)
    suspects = [suspect for suspect in found if suspect.origin not in known]
    await servers.meet(suspect.origin for suspect in suspects)
    held = verdicts.hold_outages(suspects, fetcher.touched, servers, fetcher.politeness)
    fetcher.touched.update(servers.by_origin[origin] for origin in held)
    fetcher.tally.outages = known | held
    segment.stage(held=known | held)


def _settle(fetcher: Fetcher, servers: Iterable[Server]) -> None:
    """Carry these servers' round into their lasting records."""
    tally, settled = fetcher.tally, fetcher.touched.intersection(servers)
    for server in settled:
        seen = server.round
        if seen.set_aside == fetcher.cut_short:
            seen.set_aside = None
        elif seen.set_aside:
            tally.note_set_aside(server.origin, seen.set_aside)
        if seen.failure:
            tally.last_problem = f"{server.origin}: {seen.set_aside or seen.failure.cause}"
        if verdicts.close_round(server, server.origin in tally.outages):
            fetcher.servers.changed.add(server)
    for queue in {server.queue for server in settled}:
        for server in queue.servers:
            server.round = RoundState()
    fetcher.touched -= settled
