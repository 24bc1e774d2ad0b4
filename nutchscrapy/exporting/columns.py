"""The columns of an exported page, and a user's condition on them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

import duckdb
import pyarrow as pa

from nutchscrapy.errors import InputError
from nutchscrapy.exporting.language import languages_of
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
        "language": TEXT,
        "markdown": TEXT,
        "headers": TEXT,
        "body": pa.binary(),
    }
)
OPTIONAL = ("language", "markdown", "headers", "body")
USUAL = tuple(name for name in PAGE.names if name not in OPTIONAL)
MATCHES = pa.schema({"fetch_file": pa.int32(), "fetch_row": pa.int32(), "language": TEXT})

_TESTABLE = (*USUAL, "language", "headers")
_MADE_FROM = {"language": ("text",), "markdown": ("text", "headers", "body")}


def pages_of(shard: Shard, columns: Sequence[str]) -> Iterator[pa.Table]:
    """The columns that are asked for, and then the pages' places."""
    to_make = [name for name in _MADE_FROM if name in columns and name not in shard.places.column_names]
    schema = pa.schema([*map(PAGE.field, columns), *map(MATCHES.field, ("fetch_file", "fetch_row"))])
    for pages in shard.pages({*columns, *(source for name in to_make for source in _MADE_FROM[name])}):
        if "language" in to_make:
            pages = pages.append_column("language", pa.array(languages_of(pages["text"].to_pylist()), TEXT))
        if "markdown" in to_make:
            pages = pages.append_column("markdown", pa.array(_markdown_of(pages), TEXT))
        yield pages.select(schema.names).cast(schema)


def named_in(db: sql.Database, condition: str) -> list[str]:
    """The columns that a condition cannot do without. Raise if it is not a condition."""
    _meeting(db, PAGE.empty_table().select(_TESTABLE), condition)
    return [name for name in _TESTABLE if not _works_with(db, set(_TESTABLE) - {name}, condition)]


def matches(db: sql.Database, shard: Shard, condition: str, columns: Sequence[str]) -> pa.Table:
    found = [MATCHES.empty_table()]
    for pages in pages_of(shard, columns):
        if "language" not in columns:
            pages = pages.append_column("language", pa.nulls(len(pages), TEXT))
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


def _markdown_of(pages: pa.Table) -> Iterator[str | None]:
    # Slow to import, and most exports never need them.
    from nutchscrapy.exporting.markdown import Markdown, of_text
    from nutchscrapy.parse.mime import HTML, XHTML
    from nutchscrapy.steps.parse import content_of

    markdown = Markdown()
    for url, mime_type, headers, body, text in schemas.rows_of(
        pages, ("url", "content_type", "headers", "body", "text")
    ):
        if body is not None and mime_type in (HTML, XHTML):
            yield markdown.of_html(content_of(url, body, mime_type, headers or ""))
        else:
            yield None if text is None else of_text(text)
