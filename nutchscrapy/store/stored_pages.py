"""Where the segments hold each fetch and its parse, and reading them back a bounded piece at a time."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nutchscrapy.errors import InputError
from nutchscrapy.status import Status
from nutchscrapy.store import bodies, schemas, sql
from nutchscrapy.store.files import Folder
from nutchscrapy.store.pages import Parses, SegmentFile, files_of, numbered_rows
from nutchscrapy.store.parquet import conform
from nutchscrapy.store.segment import SCHEMAS, Part, Segment

PARTS: tuple[Part, ...] = ("fetch", "parse")
# The columns that are too bulky, or too seldom wanted, to go through a query.
IN_FILES: dict[Part, tuple[str, ...]] = {
    "fetch": ("http_status", "truncated", "headers", "body", bodies.ENCODING),
    "parse": ("title", "text", "metadata", *schemas.SAID),
}
# SQL that is true of a row of `Stored.fetches` for which the fetcher stores a body.
HAS_BODY = f"content_type is not null and status != {Status.FETCH_GONE}"
# The columns of `Stored.fetches` that a shard needs.
PLACE = "url, content_type, fetch_time, fetch_file, fetch_row, parse_file, parse_row"

_ANSWERS = (Status.FETCH_SUCCESS, Status.FETCH_REDIR_TEMP, Status.FETCH_REDIR_PERM, Status.FETCH_GONE)
_PIECE_ROWS, _ROWS_WITH_BODIES, _DECODED_AT_ONCE = 16_384, 2048, 16
_SIGNPOST_CHARACTERS = 300
_PIECE_BYTES = 8 * 1024 * 1024


class Stored:
    """The fetch and parse files of some segments, numbered from the oldest."""

    def __init__(self, segments: Iterable[Segment]) -> None:
        self.segments = Parses(segments).segments
        self._files = {part: files_of(self.segments, part) for part in PARTS}
        for segment in self.segments:
            segment.check_as_one_of(len(self.segments))

    def fetches(self, *, with_parses: bool) -> str:
        """SQL for each fetch that said what is at its URL. A later one has a higher `position`."""
        fetches = f"""(
            select url, status, content_type, fetch_time, body_crc32, {self._places("fetch")},
                (file_index::bigint << 32) + file_row_number as position
            from {numbered_rows(self._files["fetch"], "fetch")}
            where status in ({", ".join(str(int(status)) for status in _ANSWERS)}))"""
        if not with_parses:
            return f"(select *, null::integer as parse_file, null::integer as parse_row from {fetches})"
        parses = f"""(
            select url, parsed, noindex, signature, content_hash, opt_outs, canonical,
                twin_key, not_found_key, {self._places("parse")}
            from {numbered_rows(self._files["parse"], "parse")})"""
        return f"(from {fetches} left join {parses} using (url, source))"

    def signposts(self) -> str:
        """SQL for the places of the parses that hold little but a prompt meta refresh."""
        # Materialized, or the scan would test every text before its status.
        return f"""
            with refreshes as materialized (
                select {self._places("parse")}, length(text) as characters
                from {numbered_rows(self._files["parse"], "parse")}
                where starts_with(status, 'success(1,100)') and regexp_matches(status, '=[0-5]$'))
            select parse_file, parse_row from refreshes where characters < {_SIGNPOST_CHARACTERS}"""

    def shards(self, db: sql.Database, query: str, size: int, columns: str = "*") -> Iterator[Shard]:
        """A query's rows, which have the columns of `PLACE`, in the order stored. There is at least one."""
        total = sql.keep(db, "places", f"from ({query}) order by fetch_file, parse_file, fetch_row")
        for number, start in enumerate(range(0, max(total, 1), size)):
            places = sql.fetch(
                db, f"select {columns} from places where rowid >= {start} and rowid < {start + size}"
            )
            files = {
                (part, file): self._files[part][file]
                for part in PARTS
                for file in places[f"{part}_file"].unique().drop_null().to_pylist()
            }
            yield Shard(number, places, files)

    def _places(self, part: Part) -> str:
        numbers = {segment.identity: number for number, segment in enumerate(self.segments)}
        sources = [numbers[segment.identity] for segment, _ in self._files[part]]
        return f"""file_index::integer as {part}_file, file_row_number::integer as {part}_row,
            ({sources}::integer[])[file_index::bigint + 1] as source"""


@contextmanager
def watching(folders: Iterable[Folder]) -> Iterator[None]:
    """Keep the files of the segments in these folders in place."""
    with ExitStack() as stack:
        for folder in {folder.location: folder for folder in folders}.values():
            if folder.exists():
                stack.enter_context(folder.watched())
        yield


def count_bodiless(db: sql.Database, written: int) -> int:
    """How many of the last shards' pages were not written. Raise if that is all of them."""
    if (bodiless := sql.count(db, "places") - written) and not written:
        raise InputError("the segments hold no bodies: fetcher.store.content was false")
    return bodiless


@dataclass(frozen=True, slots=True)
class Shard:
    """One task's pages."""

    number: int
    places: pa.Table
    files: dict[tuple[Part, int], SegmentFile]

    def pages(self, columns: Collection[str]) -> Iterator[pa.Table]:
        """The places, with `segment` and those of the columns that are `IN_FILES`.

        Bodies are decoded, unless their encoding is asked for too.
        """
        waiting: list[pa.Table] = []
        size = rows = 0
        for piece in self._pieces(columns):
            waiting.append(piece)
            size, rows = size + piece.nbytes, rows + len(piece)
            if size >= _PIECE_BYTES or rows >= _PIECE_ROWS:
                yield pa.concat_tables(waiting)
                waiting, size, rows = [], 0, 0
        if waiting:
            yield pa.concat_tables(waiting)

    def _pieces(self, columns: Collection[str]) -> Iterator[pa.Table]:
        decodes = "body" in columns and bodies.ENCODING not in columns
        columns = [*columns, *[bodies.ENCODING] * decodes]
        readers = [_Reader(part, [name for name in IN_FILES[part] if name in columns]) for part in PARTS]
        most, start = _ROWS_WITH_BODIES if "body" in columns else _PIECE_ROWS, 0
        numbers = (self.places[f"{part}_file"].to_pylist() for part in PARTS)
        for pair, count in Counter(zip(*numbers, strict=True)).items():
            files = [self.files.get(key) for key in zip(PARTS, pair, strict=True)]
            segment = self.files["fetch", pair[0]][0].name
            for done in range(0, count, most):
                piece = self.places.slice(start + done, min(most, count - done))
                piece = piece.append_column("segment", pa.repeat(segment, len(piece)))
                for reader, file in zip(readers, files, strict=True):
                    piece = reader.added_to(piece, file)
                yield from _decoded(piece) if decodes else [piece]
            start += count


def _decoded(pages: pa.Table) -> Iterator[pa.Table]:
    """A few at a time, since decoded bodies are several times as large."""
    step = len(pages) if pages[bodies.ENCODING].null_count == len(pages) else _DECODED_AT_ONCE
    for start in range(0, len(pages), step):
        yield bodies.decoded(pages.slice(start, step)).drop_columns(bodies.ENCODING)


class _Reader:
    """Some columns of one part. It holds a row group at a time."""

    def __init__(self, part: Part, columns: list[str]) -> None:
        self._part, self._columns = part, columns
        self._schema = pa.schema(map(SCHEMAS[part].field, columns))
        self._held: tuple[SegmentFile, int] | None = None
        self._rows: pa.Table = None

    def added_to(self, piece: pa.Table, file: SegmentFile | None) -> pa.Table:
        wanted = piece[f"{self._part}_row"]
        rows = self._take(file, wanted) if file and self._columns else None
        for column in self._schema:
            values = pa.nulls(len(piece), column.type) if rows is None else rows[column.name]
            piece = piece.append_column(column, values)
        return piece

    def _take(self, file: SegmentFile, rows: pa.ChunkedArray) -> pa.Table:
        order = pc.sort_indices(rows)
        in_order, taken, start = rows.take(order), [], 0
        numbers = in_order.to_pylist()
        with pq.ParquetFile(file[0].check_fully().path(file[1])) as reader:
            for group in range(reader.num_row_groups):
                end = start + reader.metadata.row_group(group).num_rows
                if here := in_order[bisect_left(numbers, start) : bisect_left(numbers, end)]:
                    if self._held != (file, group):
                        self._held, self._rows = (file, group), None
                        self._rows = reader.read_row_group(group, self._columns, use_threads=False)
                        self._rows = conform(self._rows, self._schema)
                    taken.append(self._rows.take(pc.subtract(here, start)))
                start = end
        found = pa.concat_tables(taken)
        return found if in_order == rows else found.take(pc.sort_indices(order))
