"""Where each URL's newest parse is."""

from __future__ import annotations

import zlib
from collections.abc import Iterable, Sequence

import pyarrow as pa

from nutchscrapy.store import schemas, sql
from nutchscrapy.store.files import Folder
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.segment import SCHEMAS, Part, Segment, columns_of
from nutchscrapy.store.table import Table

SegmentFile = tuple[Segment, DataFile]
# How many rows a text and a body count as. Of the two, a join must hold the text.
_WEIGHTS = {"parse": 100, "fetch": 100_000}


class PageDb(Table):
    """Only a short cut: the segments give the same rows."""

    kind = "pagedb"
    schema = schemas.PAGES
    key = "url"


class Parses:
    """The parse files of some segments, oldest first.

    A file's name is never used again. So if the first files are still those that a table has seen, no segment
    among them has been deleted, merged or parsed again, and the later files are all that is new.
    """

    def __init__(self, segments: Iterable[Segment]) -> None:
        self.segments = sorted(segments, key=lambda segment: (segment.name, segment.identity))
        self.files = files_of(self.segments, "parse")

    def mark(self, count: int | None = None) -> list[int]:
        """What to store, to tell later which files have been seen."""
        names = [file.name for _, file in self.files[:count]]
        return [len(names), zlib.crc32(" ".join(names).encode())]

    def seen(self, mark: list[int] | None) -> int:
        """How many of the first files a mark stands for; none, if any of its files has changed."""
        return mark[0] if mark and mark == self.mark(mark[0]) else 0

    def rows(self) -> str:
        return numbered_rows(self.files, "parse", bulky=True)

    def newest_from(self, first: int, *, signed: bool = False) -> str:
        """SQL for the newest parses among the files from one on, as rows of the table.

        Their signatures are null unless `signed`, since they cost a second pass.
        """
        rows = numbered_rows(self.files[first:], "parse")
        names = ", ".join(sql.quote(segment.name) for segment, _ in self.files[first:])
        # One number for each URL: an aggregate that holds text cannot spill to disk.
        place = "max((file_index::bigint << 33) + 2 * file_row_number + (noindex is true)::bigint)"
        found = f"""(
            select url, [{names}][(place >> 33) + 1]::text as segment, (place >> 33)::ubigint as file_index,
                (place % (1::bigint << 33)) // 2 as file_row_number, place % 2 = 1 as noindex
            from (select url, {place} as place from {rows} where parsed group by url))"""
        signatures = f"(select file_index, file_row_number, signature from {rows})"
        return f"""(
            select url, {sql.host_of("url")} as host, segment, (file_index + {first})::integer as file,
                file_row_number as row, {"signature" if signed else "null::blob as signature"}, noindex
            from {found} {f"join {signatures} using (file_index, file_row_number)" if signed else ""})"""

    def newest(self, table: PageDb | None = None, *, signed: bool = False) -> str:
        """SQL for every URL's newest parse: the table's rows, and over them what it has not seen."""
        seen = self.seen(table.state.get("seen")) if table else 0
        if not (table and seen):
            return self.newest_from(0, signed=signed)
        if seen == len(self.files):
            return table.rows()
        return f"""(
            with unseen as {self.newest_from(seen, signed=signed)}
            from {table.rows()} anti join unseen using (url) union all from unseen)"""


def pages_beside(segments: Folder) -> Folder:
    return segments.parent / "pagedb"


def files_of(segments: Iterable[Segment], part: Part) -> list[SegmentFile]:
    return [(segment, file) for segment in segments for file in segment.files(part)]


def numbered_rows(files: Sequence[SegmentFile], part: Part, *, bulky: bool = False) -> str:
    """SQL for the files' rows, each with its `file_index` in the list and its `file_row_number`."""
    schema = SCHEMAS[part] if files else SCHEMAS[part].append(pa.field("file_index", pa.int64()))
    # DuckDB compares rows, not bytes, and would hold every page's text in order to join it to its URL.
    weight = sum(file.rows for _, file in files) * _WEIGHTS[part] if bulky else 0
    rows = sql.parquet([segment.path(file) for segment, file in files], schema, numbered=True, weight=weight)
    # A virtual column can be named only in the query that reads the files.
    return f"(select {columns_of(part)}, file_index {rows.removeprefix('(')}" if files else rows
