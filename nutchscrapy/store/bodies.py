"""A body is stored as it arrived. Readers get it with its Content-Encoding undone."""

from __future__ import annotations

import pyarrow as pa

ENCODING = "body_encoding"
# The columns by which a fetch whose page has moved finds a fetch that holds it.
SAME_BODY = "url, body_size, body_crc32"
# The columns that SQL replaces in rows of `fetch`. Every connection has `decode` as `decoded_body`.
DECODED_COLUMNS = f"""
    if({ENCODING} is null, body, decoded_body(body, {ENCODING})) as body, null::varchar as {ENCODING}"""
# A file may be so many times larger once its bodies are decoded, unless they are large ones.
_DECODED_TIMES, _LARGE_BYTES = 4, 2 * 1024 * 1024


def decode(body: bytes, encoding: str) -> bytes:
    """A body is stored encoded only if the fetcher has decoded it whole, within its limits."""
    from nutchscrapy.net import decompress  # few commands read a body

    for layer in decompress.layers(encoding.encode()):
        body = b"".join(decompress.pieces(layer, body))
    return body


def decoded(rows: pa.Table | pa.RecordBatch) -> pa.Table | pa.RecordBatch:
    """Rows of `fetch` with plain bodies."""
    if rows[ENCODING].null_count == len(rows):
        return rows
    stored = zip(rows["body"].to_pylist(), rows[ENCODING].to_pylist(), strict=True)
    # One array of all would be copied each time that it grew.
    plain = pa.concat_arrays(
        [pa.array([decode(body, encoding) if encoding else body], pa.binary()) for body, encoding in stored]
    )
    for name, values in (("body", plain), (ENCODING, pa.nulls(len(rows), pa.string()))):
        rows = rows.set_column(rows.column_names.index(name), name, values)
    return rows


def weight(rows: pa.Table | pa.RecordBatch) -> int:
    """The bytes that rows count as when a file is filled, so that a reader can hold its bodies decoded."""
    stored = rows.select(["body_size", ENCODING]).to_pylist() if ENCODING in rows.column_names else ()
    sizes = (row["body_size"] for row in stored if row[ENCODING])
    return max(
        int(rows.nbytes), sum(size if size > _LARGE_BYTES else size // _DECODED_TIMES for size in sizes)
    )
