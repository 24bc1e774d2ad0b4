"""Writes what a fetcher receives into its segment: first to a journal, then sealed into Parquet."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from operator import attrgetter
from time import monotonic
from typing import Any

import pyarrow as pa
from zlib_ng import zlib_ng

from nutchscrapy import clock
from nutchscrapy.fetch.outcomes import Outcome
from nutchscrapy.fetch.step_thread import StepThread
from nutchscrapy.fetch.tasks import Encoded, PageTask, Server
from nutchscrapy.parse.document import Content, Parse
from nutchscrapy.scoring.filters import replaced
from nutchscrapy.status import Status
from nutchscrapy.steps.parse import SegmentParser, Signed, save_parsed
from nutchscrapy.store import bodies, schemas
from nutchscrapy.store.journal import Journal, journal_in
from nutchscrapy.store.manifest import is_past
from nutchscrapy.store.parquet import conform
from nutchscrapy.store.segment import SCHEMAS, Part, Segment

_JOURNAL_BYTES = 4 * 1024 * 1024
_SEAL_BYTES = 16 * 1024 * 1024
# A slow crawl still shows in the views this often, at a few files each time.
_SEAL_SECONDS = 900.0
_MOST_UNSEALED_BYTES = 2 * _SEAL_BYTES
# Where a task has each column of its row. A field of Outcome that is named after a column fills it.
_SOURCES = {
    **{each.name: f"outcome.{each.name}" for each in fields(Outcome) if each.name in schemas.FETCH.names},
    **{name: f"listed.{name}" for name in (*schemas.CARRIED, "content_signal")},
    "url": "url",
    "tries": "tries",
    "fetch_time": "outcome.time",
}
del _SOURCES["body"]
_BODY_COLUMNS = ("body", bodies.ENCODING, "body_size", "body_crc32")
_ROW = pa.schema(map(schemas.FETCH.field, ["segment", *_SOURCES, *_BODY_COLUMNS]))
_row_of = attrgetter(*_SOURCES.values())


@dataclass(slots=True)
class _Chunk:
    """The contents of one journal."""

    journal: Journal
    batches: dict[Part, list[pa.RecordBatch]] = field(default_factory=lambda: {"fetch": [], "hosts": []})
    parses: dict[str, Signed] = field(default_factory=dict)
    size: int = 0
    began: float = field(default_factory=monotonic)


class SegmentWriter:
    def __init__(
        self,
        segment: Segment,
        parser: SegmentParser,
        steps: StepThread,
        has_room: asyncio.Event,
        on_sealed: Callable[[asyncio.Future[None]], None],
        flush_items: Callable[[], None] = lambda: None,
    ) -> None:
        self._segment = segment
        self._name = segment.name
        self._parser = parser
        self._steps = steps
        self._syncer = StepThread("sync")
        self._has_room = has_room
        self._on_sealed = on_sealed
        self._rows: list[tuple[Any, ...]] = []
        # Pages are parsed a few at a time, so that their decoded bodies need not wait for the seal.
        self._unparsed: list[tuple[Content, Parse | None]] = []
        self._parsing: set[asyncio.Future[None]] = set()
        self._row_bytes = self._unsealed_bytes = self.pages_written = 0
        self._chunk = self._next_chunk(0)
        self._sealing: dict[asyncio.Future[None], Journal] = {}
        self._syncing: asyncio.Future[None] | None = None
        self._sync_at, self._is_dirty = monotonic() + self._chunk.journal.sync_seconds, False
        self._has_failed = False
        # Runs before pages are recorded as done, so that their items are safe first.
        self._flush_items = flush_items

    async def open(self) -> None:
        await self._steps.run(self.recover)

    def recover(self) -> None:
        """Seal what a fetcher that was killed left in its journals. Runs in the step thread."""
        segment, epoch = self._segment, self._segment.manifest.epoch
        # A fenced fetcher may wake and write more journals, of pages that another has fetched since.
        counted = segment.state.get("journals", "")
        journals = Journal.all_in(segment.folder)
        for journal in journals:
            if journal.epoch == counted and journal.number > segment.state.get("sealed", 0):
                chunk = _Chunk(journal)
                for part, batch in journal.replay():
                    chunk.batches[part].append(batch)
                self._seal(chunk)
        if counted != epoch:
            segment.commit(journals=epoch)
        for journal in journals:
            if journal.epoch == epoch or is_past(journal.epoch, epoch):
                journal.delete()
        self._chunk = self._next_chunk(segment.state.get("sealed", 0))

    def add(self, task: PageTask, parse: Parse | None = None) -> None:
        got = task.outcome
        assert got is not None
        self._rows.append(self._row(task, got.body))
        task.encoded = None
        if got.status == Status.FETCH_SUCCESS and self._segment.state["parses"]:
            content = task.listed.content(got, got.body or b"")
            self._unparsed.append((content, parse))
        self._row_bytes += len(got.body or b"") + 1024
        if self._row_bytes >= _JOURNAL_BYTES:
            self.flush()

    def add_last(self, task: PageTask) -> None:
        """Store one page at once, from another thread, before a process whose event loop hangs exits."""
        assert task.outcome is not None
        row = self._row(task, task.outcome.body)
        self._append("fetch", conform(schemas.batch_of([row], _ROW), schemas.FETCH))
        self._sync([*self._sealing.values(), self._chunk.journal])

    def add_servers(self, servers: list[Server]) -> None:
        self._append("hosts", schemas.batch_of([server.record() for server in servers], schemas.HOSTDB))
        # Whoever takes over must know of a pause, even if a few pages are fetched again.
        if any(server.paused_until > clock.now() for server in servers):
            self._sync_at = 0.0
            self._sync_if_due()

    def flush(self) -> None:
        """Hand what has arrived to the system, which keeps it if we are killed; sync or seal if due."""
        if self._rows:
            rows, self._rows, self._row_bytes = self._rows, [], 0
            self._flush_items()
            self._append("fetch", conform(schemas.batch_of(rows, _ROW), schemas.FETCH))
            self.pages_written += len(rows)
        if self._unparsed:
            pages, self._unparsed = self._unparsed, []
            size = sum(len(content.body) for content, _ in pages)
            self._parsing.add(future := self._in_background(size, self._parse, pages, self._chunk))
            future.add_done_callback(self._parsing.discard)
        chunk = self._chunk
        if chunk.size >= _SEAL_BYTES or (chunk.size and monotonic() - chunk.began > _SEAL_SECONDS):
            self._start_sealing()
        self._sync_if_due()

    async def seal_all(self) -> None:
        self.flush()
        if self._chunk.size:
            self._start_sealing()
        await asyncio.gather(*self._sealing)

    async def close(self) -> None:
        unsealed = [*self._sealing.values(), self._chunk.journal]
        await asyncio.gather(*self._parsing, *self._sealing, return_exceptions=True)
        if self._segment.folder.is_remote:
            # What cannot be uploaded now is fetched again.
            await asyncio.gather(self._syncer.run(self._sync, unsealed), return_exceptions=True)
        await self._syncer.run(self._chunk.journal.close)
        self._syncer.close()

    def _row(self, task: PageTask, body: bytes | None) -> tuple[Any, ...]:
        return self._name, *_row_of(task), *self._stored_body(body, task.encoded)

    def _stored_body(self, body: bytes | None, encoded: Encoded | None) -> tuple[Any, ...]:
        """The values of `_BODY_COLUMNS`. A body that is not to be kept is journalled for its parse alone."""
        if body is None or self._segment.state["bodies_dropped"]:
            return body, None, None, None
        # A middleware may have put another body in its place.
        stored = encoded[:2] if encoded and encoded.plain is body else (body, None)
        return *stored, len(body), zlib_ng.crc32(body)

    def _sync_if_due(self) -> None:
        now, journal = monotonic(), self._chunk.journal
        if self._is_dirty and now >= self._sync_at and (self._syncing is None or self._syncing.done()):
            self._sync_at, self._is_dirty = now + journal.sync_seconds, False
            self._syncing = self._syncer.run(self._sync, [*self._sealing.values(), journal])
            self._syncing.add_done_callback(self._on_sealed)

    def _sync(self, journals: list[Journal]) -> None:
        self._segment.guard()
        for journal in journals:
            journal.sync()

    def _next_chunk(self, after: int) -> _Chunk:
        return _Chunk(journal_in(self._segment.folder, after + 1, self._segment.manifest.epoch))

    def _append(self, part: Part, batch: pa.RecordBatch) -> None:
        chunk = self._chunk
        self._segment.guard()
        chunk.journal.append(part, batch)
        chunk.batches[part].append(batch)
        # A batch of a row or two takes far more memory than its values.
        chunk.size += bodies.weight(batch) + 8192
        self._is_dirty = True

    def _start_sealing(self) -> None:
        chunk, self._chunk = self._chunk, self._next_chunk(self._chunk.journal.number)
        self._syncer.run(chunk.journal.close)
        future = self._in_background(chunk.size, self._seal, chunk)
        self._sealing[future] = chunk.journal
        future.add_done_callback(self._sealing.pop)

    def _in_background(
        self, size: int, work: Callable[..., None], *arguments: object
    ) -> asyncio.Future[None]:
        """Fetching pauses while too many bytes wait for the step thread."""
        self._unsealed_bytes += size
        if self._unsealed_bytes >= _MOST_UNSEALED_BYTES:
            self._has_room.clear()

        def done(future: asyncio.Future[None]) -> None:
            self._unsealed_bytes -= size
            if self._unsealed_bytes < _MOST_UNSEALED_BYTES:
                self._has_room.set()
            self._on_sealed(future)

        future = self._steps.run(work, *arguments)
        future.add_done_callback(done)
        return future

    def _parse(self, pages: list[tuple[Content, Parse | None]], chunk: _Chunk) -> None:
        chunk.parses.update(zip([content.url for content, _ in pages], self._parser.read(pages), strict=True))

    def _seal(self, chunk: _Chunk) -> None:
        if self._has_failed:
            return  # committing a later journal would mark the failed one as sealed
        self._has_failed = True
        segment, state = self._segment, self._segment.state
        fetched, hosts = (
            pa.Table.from_batches(chunk.batches.pop(part), SCHEMAS[part]) for part in ("fetch", "hosts")
        )
        files = {"hosts": [segment.save_table("hosts", hosts)]} if len(hosts) else {}
        refreshes = state.get("refreshes", 0)
        if len(fetched):
            if state["parses"]:
                parsed = self._parser.parse(fetched, chunk.parses)
                files |= save_parsed(segment, parsed)
                refreshes += parsed.refreshes
                del parsed
            if len(redirects := self._parser.redirects(fetched)):
                files["redirects"] = [segment.save_table("redirects", redirects)]
            if state["bodies_dropped"]:
                fetched = replaced(fetched, body=pa.nulls(len(fetched), pa.binary()))
            files["fetch"] = [segment.save_table("fetch", fetched)]
        grown = {part: [*segment.files(part), *saved] for part, saved in files.items()}
        segment.stage(allowed_domains=sorted(self._parser.allowed_domains()))
        segment.commit(grown, sealed=chunk.journal.number, refreshes=refreshes)
        chunk.journal.delete()
        self._has_failed = False
