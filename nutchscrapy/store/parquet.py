"""Writing and reading Parquet files with Arrow. A column that a file lacks is read as null."""

from __future__ import annotations

import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Self, TypeVar

import pyarrow as pa

from nutchscrapy.errors import StorageError

# Long, distinct values: a dictionary or statistics would cost time and save nothing.
_BULKY = frozenset(
    {"body", "text", "main_text", "structured", "description", "canonical", "headers", "title"}
    | {"signature", "content_hash", "twin_key", "body_size", "body_crc32", "etag", "url", "metadata"}
)
_Rows = TypeVar("_Rows", pa.Table, pa.RecordBatch)


def name_ending(columns: Iterable[str]) -> str:
    """A file's name ends in a checksum of its columns' names, so a reader knows unopened if it has all."""
    return f"-{zlib.crc32(' '.join(columns).encode()):08x}.parquet"


def conform(rows: _Rows, schema: pa.Schema) -> _Rows:
    """The rows with exactly the schema's columns; those they lack are null."""
    stored = set(rows.column_names)
    # The cast is for maps, whose parts Arrow and DuckDB name differently in the files that they write.
    columns = [
        rows[each.name].cast(each.type) if each.name in stored else pa.nulls(len(rows), each.type)
        for each in schema
    ]
    return type(rows).from_arrays(columns, schema=schema)


class ParquetReader:
    """Reads a stored file's rows in some of a schema's columns, or in all."""

    def __init__(self, path: Path, schema: pa.Schema, columns: Iterable[str] | None = None) -> None:
        import pyarrow.parquet as pq  # slow to import, and most steps do without

        self._file = pq.ParquetFile(path)
        self._schema = schema if columns is None else pa.schema(map(schema.field, columns))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def read(self) -> pa.Table:
        return self._finished(self._file.read(self._needed(), use_threads=False))

    def batches(self, size: int) -> Iterator[pa.RecordBatch]:
        return map(self._finished, self._stored(size))

    def take(self, rows: Sequence[int], size: int = 4096) -> Iterator[pa.RecordBatch]:
        """The rows with these numbers, which ascend, in batches. Only their row groups are read."""
        end = 0
        for group in range(self._file.num_row_groups):
            start, end = end, end + self._file.metadata.row_group(group).num_rows
            for batch in self._stored(size, [group]) if _between(rows, start, end) else ():
                if here := [row - start for row in _between(rows, start, start + len(batch))]:
                    yield self._finished(batch if here == list(range(len(batch))) else batch.take(here))
                start += len(batch)

    def _stored(self, size: int, groups: list[int] | None = None) -> Iterator[pa.RecordBatch]:
        yield from self._file.iter_batches(size, groups, self._needed(), use_threads=False)

    def _needed(self) -> list[str]:
        return list(self._schema.names)

    def _finished(self, rows: _Rows) -> _Rows:
        return conform(rows, self._schema)


def _between(rows: Sequence[int], start: int, end: int) -> Sequence[int]:
    return rows[bisect_left(rows, start) : bisect_left(rows, end)]


def write_parquet(table: pa.Table, path: Path, *, is_remote: bool) -> None:
    import pyarrow.parquet as pq  # slow to import, and only fetching and parsing need it

    try:
        pq.write_table(
            table,
            path.absolute(),  # pyarrow would expand a leading ~
            compression="zstd",
            # Higher levels save space on prose, but little on links, and they cost a third more time.
            compression_level=2 if "body" in table.column_names else 3 if "text" in table.column_names else 1,
            use_dictionary=[name for name in table.column_names if name not in _BULKY],
            write_statistics=["segment"],
            write_batch_size=64 if "body" in table.column_names or "text" in table.column_names else 8192,
            # Large pages: zstd then finds what a site's pages share, in less time too.
            data_page_size=8 * 1024 * 1024,
            # Small groups make one page's text cheap to read, but on S3 each costs a scan a request.
            row_group_size=128 if "text" in table.column_names and not is_remote else None,
            store_schema=False,
        )
    except OSError as error:
        raise StorageError(f"cannot write {path}: {error.strerror or error}") from error
