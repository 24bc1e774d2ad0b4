"""The columns of every stored file. docs/storage.md explains them. Times are epoch milliseconds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa

TEXT = pa.string()
TIME = pa.int64()
METADATA = pa.map_(TEXT, TEXT)

CRAWLDB = pa.schema(
    {
        "url": TEXT,
        "host": TEXT,
        "status": pa.int8(),
        "score": pa.float32(),
        "fetch_time": TIME,
        "modified_time": TIME,
        "fetch_interval": pa.int32(),
        "retries": pa.int16(),
        "signature": pa.binary(),
        "depth": pa.int32(),
        "max_depth": pa.int32(),
        "last_fetch_time": TIME,
        "paid": pa.float32(),
        "parent": TEXT,
        "seed": pa.bool_(),
        "vouched": pa.bool_(),
        "etag": TEXT,
        "last_modified": TEXT,
        "protocol_status": TEXT,
        "http_status": pa.int16(),
        "response_ms": pa.int32(),
        "content_type": TEXT,
        "repr_url": TEXT,
        "fixed_interval": pa.int32(),
        "had_page": pa.bool_(),
        "content_hash": pa.int64(),
        "changes_seen": pa.float32(),
        "changed_seconds": pa.float32(),
        "unchanged_seconds": pa.float32(),
        "generate_time": TIME,
        "waiting": pa.bool_(),
        "dropped": pa.bool_(),
        "kept": pa.bool_(),
        "trap": TEXT,
        "duplicate_of": TEXT,
        "duplicate_by": TEXT,
        "duplicate_signature": pa.binary(),
        "body_time": TIME,
        "content_signal": TEXT,
        "marks_crc32": pa.int64(),
        "metadata": METADATA,
    }
)

ROOTS = pa.schema({"origin": TEXT, "host": TEXT, "injected": pa.bool_()})

DEAD_ROWS = pa.schema({"file_row_number": pa.int64()})

LINKDB = pa.schema({"from_url": TEXT, "to_url": TEXT, "anchor": TEXT, "host": TEXT, "segment": TEXT})

HOSTDB = pa.schema(
    {
        "origin": TEXT,
        "host": TEXT,
        "updated": TIME,
        "paused_until": TIME,
        "backoff_level": pa.int16(),
        "crawl_delay": pa.float64(),
        "failed_rounds": pa.int32(),
        "failed_at": TIME,
        "failing_since": TIME,
        "problem": TEXT,
        "robots_time": TIME,
        "robots": TEXT,
    }
)

FETCH_LIST = pa.schema(
    [
        *CRAWLDB,
        ("segment", TEXT),
        ("hops", pa.int16()),
        ("seed_site", pa.bool_()),
        ("outage_since", TIME),
        ("outage_seen", TIME),
    ]
)

# The GET Requests that a page's callback yielded, each with its stored form.
REQUESTS = pa.schema({"url": TEXT, "anchor": TEXT, "request": TEXT, "vouched": pa.bool_()})

# What a page hands on to its links travels with it, so that parsing needs no join.
CARRIED = ("score", "paid", "depth", "max_depth", "seed", "repr_url", "metadata")

FETCH = pa.schema(
    [
        ("url", TEXT),
        ("status", pa.int8()),
        ("fetch_time", TIME),
        ("protocol_status", TEXT),
        ("tries", pa.int16()),
        ("http_status", pa.int16()),
        ("response_ms", pa.int32()),
        ("private", pa.bool_()),
        ("content_type", TEXT),
        ("headers", TEXT),
        ("body", pa.binary()),
        ("truncated", TEXT),
        ("etag", TEXT),
        ("last_modified", TEXT),
        ("location", TEXT),
        ("requests", pa.list_(pa.struct(REQUESTS))),
        ("only_requests", pa.bool_()),
        *(CRAWLDB.field(name) for name in CARRIED),
        ("segment", TEXT),
        # The Content-Encoding that `body` still has, and the size and CRC-32 of the decoded body.
        ("body_encoding", TEXT),
        ("body_size", pa.int64()),
        ("body_crc32", pa.int64()),
        # A later fetch holds this very body, so this one has given up its body, text and links.
        ("moved", pa.bool_()),
        ("authenticated", pa.bool_()),
        ("cookies", pa.list_(TEXT)),
        ("content_signal", TEXT),
        ("marks_crc32", pa.int64()),
    ]
)

# What a page says of itself. Each is a field of a Parse, and is null in a parse of format 1.
SAID = {
    "main_text": TEXT,
    "description": TEXT,
    "language": TEXT,
    "canonical": TEXT,
    "author": TEXT,
    "published": TEXT,
    "structured": TEXT,
    "opt_outs": pa.list_(TEXT),
    "robots": pa.list_(TEXT),
}

PARSE = pa.schema(
    {
        "url": TEXT,
        "segment": TEXT,
        "parsed": pa.bool_(),
        "status": TEXT,
        "content_type": TEXT,
        "title": TEXT,
        "text": TEXT,
        "metadata": METADATA,
        "noindex": pa.bool_(),
        "signature": pa.binary(),
        **SAID,
        "content_hash": pa.int64(),
        # See `parse.page_keys`.
        "twin_key": pa.int64(),
        "not_found_key": pa.int64(),
        "is_shell": pa.bool_(),
    }
)

# What stays of the parse of a page that has moved on to a later segment.
MOVED = pa.schema(
    PARSE.field(name)
    for name in (
        "url",
        "segment",
        "parsed",
        "status",
        "content_type",
        "title",
        "noindex",
        "signature",
        "content_hash",
    )
)

LINKS = pa.schema(
    {
        "from_url": TEXT,
        "to_url": TEXT,
        "anchor": TEXT,
        "segment": TEXT,
        "kind": pa.int8(),
        "internal": pa.bool_(),
        "score": pa.float32(),
        "depth": pa.int32(),
        "max_depth": pa.int32(),
        "seed": pa.bool_(),
        "vouched": pa.bool_(),
        "repr_url": TEXT,
        "metadata": METADATA,
    }
)

# `file` counts through the parse files of all segments, oldest first.
PAGES = pa.schema(
    {
        "url": TEXT,
        "host": TEXT,
        "segment": TEXT,
        "file": pa.int32(),
        "row": pa.int64(),
        "signature": pa.binary(),
        "noindex": pa.bool_(),
    }
)


def batch_of(rows: Sequence[Iterable[Any]], schema: pa.Schema) -> pa.RecordBatch:
    """Rows whose values are in the schema's order. Columns past their end are null."""
    columns = [*zip(*rows, strict=True)]
    columns += [(None,) * len(rows)] * (len(schema) - len(columns))
    arrays = [pa.array(values, column.type) for values, column in zip(columns, schema, strict=True)]
    return pa.record_batch(arrays, schema=schema)


def rows_of(table: pa.Table | pa.RecordBatch, names: Iterable[str]) -> Iterable[tuple[Any, ...]]:
    return zip(*(table.column(name).to_pylist() for name in names), strict=True)
