"""DuckDB: connections, and the few ways in which SQL meets Arrow and Parquet."""

from __future__ import annotations

import os
import re
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from nutchscrapy.store import bodies
from nutchscrapy.store.parquet import name_ending

Database = duckdb.DuckDBPyConnection

BATCH_ROWS = 122_880
PARQUET_OPTIONS = (
    "format parquet, compression zstd, compression_level 1, parquet_version v2, row_group_size_bytes '32MB'"
)
_STREAM_ROWS = 16_384
# What a thread holds cannot spill, so more threads than this allows would run out of memory.
_THREAD_MB = 128
URLS = pa.schema({"url": pa.string()})

_SQL_TYPES = {
    pa.string(): "VARCHAR",
    pa.binary(): "BLOB",
    pa.bool_(): "BOOLEAN",
    pa.int8(): "TINYINT",
    pa.int16(): "SMALLINT",
    pa.int32(): "INTEGER",
    pa.int64(): "BIGINT",
    pa.float32(): "FLOAT",
    pa.float64(): "DOUBLE",
}


_interrupted: weakref.WeakSet[Database] = weakref.WeakSet()
_connections: weakref.WeakSet[Database] = weakref.WeakSet()
_file_systems: list[Any] = []


def connect(spill_to: Path, memory_mb: int) -> Database:
    db = duckdb.connect(
        config={
            "memory_limit": f"{memory_mb}MB",
            "threads": max(1, min(os.cpu_count() or 1, memory_mb // _THREAD_MB)),
            "temp_directory": str(spill_to),
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
        }
    )
    db.execute("set enable_progress_bar = false")
    db.create_function("decoded_body", bodies.decode, ["BLOB", "VARCHAR"], "BLOB")
    _connections.add(db)
    for system in _file_systems:
        db.register_filesystem(system)
    return db


def add_file_system(system: Any) -> None:
    """Let every connection, open or to come, read through an fsspec file system."""
    _file_systems.append(system)
    for db in list(_connections):
        with suppress(duckdb.ConnectionException):
            db.register_filesystem(system)


def interrupt(db: Database) -> None:
    """End the running query and refuse later ones: DuckDB forgets an interrupt that comes between two."""
    _interrupted.add(db)
    with suppress(duckdb.Error):
        db.interrupt()


def check(db: Database) -> None:
    """Raise if the connection has been interrupted."""
    if db in _interrupted:
        raise duckdb.InterruptException("Interrupted")


def quote(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def sql_type(kind: pa.DataType) -> str:
    if pa.types.is_map(kind):
        return f"MAP({sql_type(kind.key_type)}, {sql_type(kind.item_type)})"
    if pa.types.is_list(kind):
        return f"{sql_type(kind.value_type)}[]"
    if pa.types.is_struct(kind):
        return f"STRUCT({', '.join(f'{part.name} {sql_type(part.type)}' for part in kind)})"
    return _SQL_TYPES[kind]


def no_rows(schema: pa.Schema) -> str:
    columns = ", ".join(f'null::{sql_type(column.type)} as "{column.name}"' for column in schema)
    return f"(select {columns} where false)"


def conformed(query: str, schema: pa.Schema) -> str:
    """The query with exactly the schema's columns; those it lacks are null."""
    columns = ", ".join(f'"{column.name}"::{sql_type(column.type)} as "{column.name}"' for column in schema)
    return f"(select {columns} from (({query}) union all by name {no_rows(schema)}))"


def parquet(paths: Sequence[Path], schema: pa.Schema, *, numbered: bool = False, weight: int = 0) -> str:
    """SQL for the files' rows. A column of the schema that a file lacks is null.

    `weight` is how many rows the planner takes them for. A join holds its lighter side in memory.
    """
    if not paths:
        return no_rows(schema.append(pa.field("file_row_number", pa.int64())) if numbered else schema)
    names = ", ".join(map(_literal, paths))
    # It would also read a=b in a folder's name as a column.
    options = f"hive_partitioning = false, file_row_number = {numbered}"
    # Given a schema, DuckDB plans without the files' statistics, so it gets one only where it may be needed.
    ending = name_ending(schema.names)
    if not all(path.name.endswith(ending) for path in paths):
        columns = ", ".join(
            f"'{each.name}': {{name: '{each.name}', type: '{sql_type(each.type)}', default_value: null}}"
            for each in schema
        )
        options += f", schema = map {{{columns}}}"
    return f"(from read_parquet([{names}], {options}{f', explicit_cardinality = {weight}' * bool(weight)}))"


def columns_in(db: Database, path: Path) -> list[str]:
    return db.sql(f"from read_parquet({_literal(path)}, hive_partitioning = false)").columns


def _literal(path: Path) -> str:
    # DuckDB would read *, ? and [ in a folder's name as a pattern.
    return quote(re.sub(r"[*?\[]", r"[\g<0>]", str(path.absolute())))


def host_of(url: str) -> str:
    """SQL for the host of a normalised URL."""
    authority = f"split_part({url}, '/', 3)"
    bracketed = rf"regexp_extract({authority}, '^(\[[^\]]*\]|[^:]*)')"
    return f"if(contains({url}, '['), {bracketed}, split_part({authority}, ':', 1))"


def origin_of(url: str) -> str:
    return f"regexp_extract({url}, '^[a-z]+://[^/]*')"


def value(db: Database, query: str) -> Any:
    check(db)
    try:
        return db.execute(query).fetchall()[0][0]
    except duckdb.OutOfMemoryException:
        if _threads(db) == 1:
            raise
    # Very wide rows may need all the memory for one thread.
    with fewer_threads(db, 0):
        return value(db, query)


@contextmanager
def fewer_threads(db: Database, share: float) -> Iterator[None]:
    """Meanwhile, queries use that share of their threads, or else one."""
    threads = _threads(db)
    db.execute(f"set threads = {max(1, int(threads * share))}")
    try:
        yield
    finally:
        db.execute(f"set threads = {threads}")


def _threads(db: Database) -> int:
    return int(value(db, "select current_setting('threads')"))


def count(db: Database, rows: str) -> int:
    return int(value(db, f"select count(*) from {rows}"))


def fetch(db: Database, query: str) -> pa.Table:
    check(db)
    return db.sql(query).to_arrow_table()


def keep(db: Database, name: str, query: str) -> int:
    """Store a query's rows as a temporary table, and count them."""
    return int(value(db, f"create or replace temp table {name} as {query}"))


def load(db: Database, name: str, schema: pa.Schema, parts: Iterable[pa.Table | pa.RecordBatch]) -> None:
    """Store Arrow rows as a temporary table. Producing them may use `db`."""
    check(db)
    columns = ", ".join(f'"{column.name}" {sql_type(column.type)}' for column in schema)
    db.execute(f"create or replace temp table {name} ({columns})")
    for part in parts:
        if len(part):
            put(db, f"insert into {name} by name", pa.table(part))


def put(
    db: Database,
    statement: str,
    rows: pa.Table | pa.RecordBatchReader,
    query: Callable[[str], str] | None = None,
) -> None:
    """Run a statement that ends in a query, with Arrow rows for that query."""
    check(db)
    db.register("arrow_rows", rows)
    db.execute(f"{statement} {query('arrow_rows') if query else 'from arrow_rows'}")
    db.unregister("arrow_rows")


def stream(db: Database, query: str) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """A query's rows, a bounded piece at a time. `db` may not be used until they end."""
    check(db)
    reader = db.sql(query).to_arrow_reader(_STREAM_ROWS)

    def pieces() -> Iterator[pa.RecordBatch]:
        try:
            yield from reader
        except OSError as error:  # which is how Arrow reports any failure in mid-stream
            check(db)
            raise duckdb.IOException(str(error)) from error

    return reader.schema, pieces()


def batches(db: Database, table: str, columns: str = "*") -> Iterator[pa.Table]:
    """A temporary table in order, a bounded piece at a time. `db` may be used in between."""
    for start in range(0, count(db, table), BATCH_ROWS):
        rows = f"rowid >= {start} and rowid < {start + BATCH_ROWS}"
        yield fetch(db, f"select {columns} from {table} where {rows}").combine_chunks()


def overlaid(under: str, over: str) -> str:
    """SQL for one metadata map laid over another. Either may be null."""
    return f"if({under} is null or {over} is null, coalesce({over}, {under}), map_concat({under}, {over}))"
