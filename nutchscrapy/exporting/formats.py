"""Writing one shard of an export. A task returns how many pages it wrote."""

from __future__ import annotations

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nutchscrapy.exporting.columns import PAGE, pages_of
from nutchscrapy.exporting.names import markdown_name
from nutchscrapy.exporting.output import Output, gzipped
from nutchscrapy.exporting.warc import Warc
from nutchscrapy.scoring.filters import replaced
from nutchscrapy.steps.executor import Step
from nutchscrapy.store import sql
from nutchscrapy.store.stored_pages import Shard

FRONT_MATTER = ("url", "title", "fetch_time", "content_type")

WriteRows = Callable[[Step[Output], Shard, pa.Schema, Iterable[pa.Table]], None]

_AS_JSON = {
    "fetch_time": "strftime(epoch_ms(epoch_ms(fetch_time)), '%Y-%m-%dT%H:%M:%S.%gZ')",
    # By way of text, so that 0.1 does not become 0.10000000149011612. JSON has no infinity.
    "score": "if(isfinite(score), score::varchar::double, null)",
    "body": "base64(body)",
}
# JSON allows these in a string, but many readers end a line at them.
_LINE_ENDS = "\x85\u2028\u2029"
_UNSAFE_IN_YAML = re.compile(f"[{_LINE_ENDS}\x7f-\x9f\ufffe\uffff]")
_REPEATING = ["host", "segment", "status", "depth", "content_type", "language"]


def write_pages(step: Step[Output], shard: Shard, write: WriteRows, columns: Sequence[str]) -> int:
    rows = (pages.select(columns) for pages in pages_of(shard, columns))
    write(step, shard, pa.schema(map(PAGE.field, columns)), rows)
    return len(shard.places)


def write_jsonl(
    step: Step[Output], shard: Shard, schema: pa.Schema, pieces: Iterable[pa.Table], compressed: bool
) -> None:
    lines = (data for rows in pieces for data in jsonl_of(step.db, rows, schema.names))
    step.table.put(f"{_stem(shard)}.jsonl{'.gz' * compressed}", map(gzipped, lines) if compressed else lines)


def jsonl_of(db: sql.Database, rows: pa.Table, columns: Sequence[str]) -> Iterator[bytes]:
    values = ", ".join(f"{sql.quote(name)}: {_AS_JSON.get(name, name)}" for name in columns)
    return map(
        _lines, db.from_arrow(rows).project(f"to_json({{{values}}})").to_arrow_table().column(0).chunks
    )


def write_parquet(step: Step[Output], shard: Shard, schema: pa.Schema, pieces: Iterable[pa.Table]) -> None:
    def without_maps(rows: pa.Table) -> pa.Table:
        """Hugging Face's `datasets` cannot load a map."""
        if "metadata" not in schema.names:
            return rows
        texts = step.db.from_arrow(rows.select(["metadata"])).project("to_json(metadata)::varchar")
        return replaced(rows, metadata=texts.to_arrow_table().column(0).cast(pa.string()))

    def data() -> Iterator[bytes]:
        sink = _Drain()
        with pq.ParquetWriter(
            sink,
            without_maps(schema.empty_table()).schema,
            compression="zstd",
            use_dictionary=_REPEATING,
            write_statistics=[*_REPEATING, "fetch_time", "score"],
            write_batch_size=64,
        ) as writer:
            for rows in pieces:
                writer.write_table(without_maps(rows))
                yield sink.drained()
        yield sink.drained()

    step.table.put(f"{_stem(shard)}.parquet", data())


def write_markdown(step: Step[Output], shard: Shard, columns: Sequence[str]) -> int:
    taken: set[str] = set()
    for pages in pages_of(shard, columns):
        step.table.put_many(
            (f"{_stem(shard)}/{markdown_name(page['url'], taken)}", _markdown_file(page))
            for page in _with_plain_times(pages.select(columns)).to_pylist()
        )
    return len(shard.places)


def write_warc(step: Step[Output], shard: Shard, warc: Warc, pattern: str = "part-{:05}.warc") -> int:
    sizes: list[int] = []

    def counted(pieces: Iterable[pa.Table]) -> Iterator[pa.Table]:
        for pages in map(with_bodies, pieces):
            sizes.append(len(pages))
            yield pages

    name = pattern.format(shard.number) + ".gz" * warc.compressed
    step.table.put(name, warc.file(name, counted(shard.pages(warc.columns))))
    return sum(sizes)


def with_bodies(pages: pa.Table) -> pa.Table:
    return pages.filter(pc.is_valid(pages["body"])) if pages["body"].null_count else pages


def _stem(shard: Shard) -> str:
    return f"part-{shard.number:05}"


def _lines(objects: pa.Array) -> bytes:
    ended = pa.concat_arrays([objects, pa.array([""], objects.type)])
    data: bytes = (
        pc.binary_join(pa.ListArray.from_arrays([0, len(ended)], ended), "\n")[0].as_buffer().to_pybytes()
    )
    for character in _LINE_ENDS:
        # RE2 looks for a character ten times as fast as `bytes.replace` does.
        if pc.match_substring_regex(objects, character).true_count:
            data = data.replace(character.encode(), _escaped(character).encode())
    return data


def _escaped(json_text: str) -> str:
    return _UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", json_text)


def _with_plain_times(pages: pa.Table) -> pa.Table:
    """Without a zone, which Python could read only with a database of zones."""
    place = pages.column_names.index("fetch_time")
    return pages.set_column(place, "fetch_time", pages["fetch_time"].cast(pa.timestamp("ms")))


def _markdown_file(page: dict[str, Any]) -> bytes:
    text = page.pop("markdown")
    lines = "".join(f"{name}: {_as_yaml(value)}\n" for name, value in page.items())
    return f"---\n{lines}---\n\n{text}".encode()


def _as_yaml(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds") + "Z"
    # A reader that knows no front matter would take a title's tags for HTML.
    return _escaped(json.dumps(value, ensure_ascii=False)).replace("<", "\\u003c")


class _Drain(io.RawIOBase):
    """A file whose bytes can be taken away as they are written."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._pieces.append(bytes(data))
        return len(data)

    def drained(self) -> bytes:
        pieces, self._pieces = self._pieces, []
        return b"".join(pieces)
