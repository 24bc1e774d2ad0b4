"""Counts each finished page, and writes it to the segment whose list is being fetched."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from nutchscrapy.fetch.outcomes import left_due
from nutchscrapy.fetch.round import Round
from nutchscrapy.fetch.stopping import Stop
from nutchscrapy.fetch.tasks import PageTask, Server
from nutchscrapy.fetch.writer import SegmentWriter
from nutchscrapy.parse.document import Parse
from nutchscrapy.status import CALLBACK_FAILED, DATA_LOST, Status
from nutchscrapy.steps.bodies import OldBodies
from nutchscrapy.store.segment import Segment


class Recorder:
    def __init__(self, stop: Stop, round: Round, writer_for: Callable[[Segment], SegmentWriter]) -> None:
        self._stop, self._round, self._writer_for = stop, round, writer_for
        self._writer: SegmentWriter | None = None
        self.segment: Segment | None = None
        # The stored bodies of the list's pages, which a callback gets after a 304.
        self.old_bodies: OldBodies | None = None
        self.pages_written = 0

    @property
    def is_open(self) -> bool:
        return self._writer is not None

    @asynccontextmanager
    async def recording(self, segment: Segment) -> AsyncIterator[SegmentWriter]:
        writer = self._writer_for(segment)
        try:
            await writer.open()
            self.segment, self._writer = segment, writer
            yield writer
        finally:
            self.segment = self._writer = None
            self.keep_old_bodies(None)
            self.pages_written += writer.pages_written
            await writer.close()

    def keep_old_bodies(self, bodies: OldBodies | None) -> None:
        if self.old_bodies is not None:
            self.old_bodies.close()
        self.old_bodies = bodies

    def add(self, page: PageTask, parse: Parse | None) -> None:
        outcome, tally = page.outcome, self._round.tally
        if not (outcome and self._writer):
            return
        if outcome.fault:  # which must cost the page nothing
            tally.own_failure = outcome.fault.value
            tally.misses_seed |= page.listed.is_good and (page.listed.seed or page.listed.seed_site)
            if not page.listed.waiting:
                tally.deferred += 1
                return
            # A pass asks once, and must learn that it has.
            outcome.protocol_status = left_due(outcome.fault.value).protocol_status
        tally.statuses[outcome.status] += 1
        tally.answers += outcome.http_status is not None
        if (outcome.http_status or 0) >= 400:
            tally.last_problem = f"{page.server.origin}: HTTP {outcome.http_status}"
        if outcome.protocol_status.startswith(CALLBACK_FAILED) and not outcome.fault:
            tally.refusals["left due, since a callback or login failed"] += 1
        elif outcome.truncated:
            is_lost = outcome.truncated == DATA_LOST
            tally.refusals["cut off by the server" if is_lost else f"cut at {outcome.truncated}"] += 1
        elif outcome.status == Status.FETCH_GONE and outcome.http_status is None:
            tally.refusals[outcome.refusal] += 1
            tally.blocked += 1
        try:
            self._writer.add(page, parse)
        except Exception as error:
            self._stop.fail(error)

    def add_last(self, page: PageTask) -> None:
        if self._writer:
            self._writer.add_last(page)

    def add_servers(self, servers: list[Server]) -> None:
        assert self._writer is not None
        try:
            self._writer.add_servers(servers)
        except Exception as error:
            self._stop.fail(error)

    def flush(self) -> None:
        if self._writer:
            self._writer.flush()
