"""Finding the files that hold some pages, dealing them to tasks, and rewriting them without those pages."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.steps.executor import Step
from nutchscrapy.store import bodies, sql
from nutchscrapy.store.dataset import Dataset
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.parquet import ParquetReader
from nutchscrapy.store.segment import SCHEMAS, Part, Segment

# The parts that fetching and parsing give, each with the column that names its page.
KEYS: dict[Part, str] = {
    "fetch": "url",
    "parse": "url",
    "redirects": "from_url",
    "links": "from_url",
    "moved": "url",
}
# Later steps read a file whole.
FILE_BYTES = 24 * 1024 * 1024
_BUNDLE_ROWS = 400_000
_BUNDLE_BYTES = 64 * 1024 * 1024


class PageFile(NamedTuple):
    dataset: Dataset
    file: DataFile
    pages: pa.Table

    def read(self, part: Part) -> pa.Table:
        """All the file's rows, with bodies as they are stored."""
        with ParquetReader(self.dataset.path(self.file), SCHEMAS[part]) as reader:
            return reader.read()


def files_holding(db: sql.Database, dataset: Dataset, role: str, key: str, pages: str) -> Iterator[PageFile]:
    """The files with any URL in a query's column `given`, each with the query's rows for those it has.

    A column `stored` is added, with the number of the page's rows in the file.
    """
    if not (files := dataset.files(role)):
        return
    # A virtual column can be named only in the query that reads the files.
    source = sql.parquet(dataset.paths(role), pa.schema({key: pa.string()}))[1:-1]
    stored = f"select file_index, {key} as given, count(*) as stored {source} group by all"
    placed = f"from ({stored}) join ({pages}) using (given)"
    if len(files) == 1:
        if only := sql.fetch(db, f"select * exclude (file_index) {placed}"):
            yield PageFile(dataset, files[0], only)
        return
    sql.keep(db, "placed", f"{placed} order by file_index")
    end = 0
    for index, count in db.execute(
        "select file_index, count(*) from placed group by 1 order by 1"
    ).fetchall():
        start, end = end, end + count
        held = f"select * exclude (file_index) from placed where rowid >= {start} and rowid < {end}"
        yield PageFile(dataset, files[index], sql.fetch(db, held))


def without(step: Step[Any], segment: Segment, part: Part, pages: str) -> list[DataFile]:
    """A part's files, with those that hold any URL in a query's column `given` replaced."""
    files = {file: [file] for file in segment.files(part)}

    def to_rewrite() -> Iterator[tuple[PageFile, Part]]:
        distinct = f"select distinct given from ({pages})"
        for held in files_holding(step.db, segment, part, KEYS.get(part, "url"), distinct):
            files[held.file] = []
            if pc.sum(held.pages["stored"]).as_py() < held.file.rows:
                yield held, part

    for old, new in step.map(_rewrite, to_rewrite()):
        files[old] = [new]
    return [file for each in files.values() for file in each]


def _rewrite(step: Step[Any], held: PageFile, part: Part) -> tuple[DataFile, DataFile]:
    segment, file, pages = held
    if part == "generate":  # the one file that may not fit in memory
        sql.put(step.db, "create or replace temp table dropped as", pages)
        listed = sql.parquet([segment.path(file)], SCHEMAS[part])
        return file, segment.save_query(step.db, part, f"from {listed} anti join dropped on url = given")
    rows = held.read(part)
    is_dropped = pc.is_in(rows[KEYS.get(part, "url")], pages["given"].combine_chunks())
    return file, segment.save_table(part, rows.filter(pc.invert(is_dropped)))


def bundled(files: Iterable[PageFile]) -> Iterator[list[PageFile]]:
    """Runs of files that are each worth a task."""
    bundle: list[PageFile] = []
    rows = size = 0
    for each in files:
        if bundle and (rows + each.file.rows > _BUNDLE_ROWS or size + each.file.size > _BUNDLE_BYTES):
            yield bundle
            bundle, rows, size = [], 0, 0
        bundle.append(each)
        rows, size = rows + each.file.rows, size + each.file.size
    if bundle:
        yield bundle


def joined(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Small tables put together, and none cut."""
    waiting: list[pa.Table] = []
    size = 0
    for table in filter(len, tables):
        if waiting and size + bodies.weight(table) > FILE_BYTES:
            yield pa.concat_tables(waiting)
            waiting, size = [], 0
        waiting.append(table)
        size += bodies.weight(table)
    if waiting:
        yield pa.concat_tables(waiting)
