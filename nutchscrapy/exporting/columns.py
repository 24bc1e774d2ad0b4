"""The columns of an exported page, and a user's condition on them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.errors import InputError
from nutchscrapy.parse.language import language_of
from nutchscrapy.readers.page_markdown import SOURCES, markdown_of
from nutchscrapy.scoring.filters import replaced
from nutchscrapy.steps.job import first_line
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.stored_pages import Shard

TEXT = pa.string()
PAGE = pa.schema(
    {
        "url": TEXT,
        "host": TEXT,
        "segment": TEXT,
        "fetch_time": pa.timestamp("ms", "UTC"),
        "status": TEXT,
        "score": pa.float32(),
        "depth": pa.int32(),
        "signature": TEXT,
        "content_type": TEXT,
        "title": TEXT,
        "text": TEXT,
        "metadata": schemas.METADATA,
        **schemas.SAID,
        "markdown": TEXT,
        "headers": TEXT,
        "body": pa.binary(),
    }
)
OPTIONAL = ("markdown", "headers", "body")
USUAL = tuple(name for name in PAGE.names if name not in OPTIONAL)
MATCHES = pa.schema({"fetch_file": pa.int32(), "fetch_row": pa.int32()})

_TESTABLE = (*USUAL, "headers")
_ROWS_AT_ONCE = 64
_MADE_FROM = {"language": ("text", "main_text"), "markdown": SOURCES}


def pages_of(shard: Shard, columns: Sequence[str]) -> Iterator[pa.Table]:
    """The columns that are asked for, and then the pages' places."""
    schema = pa.schema([*map(PAGE.field, columns), *MATCHES])
    sources = (source for name in columns for source in _MADE_FROM.get(name, ()))
    for pages in shard.pages({*columns, *sources}):
        if "language" in columns:
            pages = replaced(pages, language=_languages(pages))
        if "markdown" in columns:
            pages = replaced(pages, markdown=pa.array((text for _, text in with_markdown(pages)), TEXT))
        yield pages.select(schema.names).cast(schema)


def with_markdown(
    pages: pa.Table, *others: str, anchors: bool = False
) -> Iterator[tuple[dict[str, Any], str | None]]:
    for batch in pages.select(["url", "content_type", *SOURCES, *others]).to_batches(_ROWS_AT_ONCE):
        rows = batch.to_pylist()
        yield from zip(rows, markdown_of(rows, anchors=anchors), strict=True)


def named_in(db: sql.Database, condition: str) -> list[str]:
    """The columns that a condition cannot do without. Raise if it is not a condition."""
    _meeting(db, PAGE.empty_table().select(_TESTABLE), condition)
    return [name for name in _TESTABLE if not _works_with(db, set(_TESTABLE) - {name}, condition)]


def matches(db: sql.Database, shard: Shard, condition: str, columns: Sequence[str]) -> pa.Table:
    found = [MATCHES.empty_table()]
    for pages in pages_of(shard, columns):
        found.append(_meeting(db, pages, condition, ", ".join(MATCHES.names)).cast(MATCHES))
    return pa.concat_tables(found)


def _works_with(db: sql.Database, columns: Collection[str], condition: str) -> bool:
    try:
        db.from_arrow(PAGE.empty_table().select(list(columns))).filter(condition)
    except duckdb.BinderException:
        return False
    return True


def _meeting(db: sql.Database, pages: pa.Table, condition: str, columns: str = "*") -> pa.Table:
    db.execute("set TimeZone = 'UTC'")
    try:
        return db.from_arrow(pages).filter(condition).project(columns).to_arrow_table()
    except (duckdb.ProgrammingError, duckdb.DataError) as error:
        raise InputError(
            f"-where must be an SQL condition on {', '.join(_TESTABLE)}: {first_line(error)}"
        ) from error


def _languages(pages: pa.Table) -> pa.Array:
    """A page that was parsed in format 1 has no main text, and no language either."""
    is_old = pc.and_(pc.is_null(pages["main_text"]), pc.is_null(pages["language"]))
    texts = pc.if_else(is_old, pages["text"], None).to_pylist()
    return pc.coalesce(
        pages["language"], pa.array([language_of(text) if text else None for text in texts], TEXT)
    )
