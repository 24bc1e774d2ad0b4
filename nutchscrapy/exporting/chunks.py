"""Writing one shard of `export -chunks`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import Any

import pyarrow as pa

from nutchscrapy.exporting import contents
from nutchscrapy.exporting.columns import PAGE, TEXT, pages_of, with_markdown
from nutchscrapy.exporting.formats import WriteRows
from nutchscrapy.exporting.output import Output
from nutchscrapy.parse.chunks import chunks_of
from nutchscrapy.readers.page_markdown import SOURCES
from nutchscrapy.steps.executor import Step
from nutchscrapy.store import schemas
from nutchscrapy.store.stored_pages import Shard

CHUNK = pa.schema(
    {"id": TEXT, "url": TEXT, "anchor": TEXT, "title": TEXT, "headings": pa.list_(TEXT), "text": TEXT}
)


def write_chunks(
    step: Step[Output], shard: Shard, write: WriteRows, size: int, added: Sequence[str]
) -> tuple[int, pa.Table]:
    """How many chunks were written, and the pages' rows of `contents`.

    The shard's places have each page's `version`, and the digests of the chunks that are `known` of it.
    """
    others = list(dict.fromkeys(added))
    schema = pa.schema([*CHUNK, *map(PAGE.field, others)])
    places = iter(schemas.rows_of(shard.places, ("version", "known")))
    listed, counts = [schemas.batch_of([], contents.ROWS)], []

    def pieces() -> Iterator[pa.Table]:
        for pages in pages_of(shard, ["url", "content_type", "title", *SOURCES, *others]):
            new: list[tuple[Any, ...]] = []
            every: list[tuple[Any, ...]] = []
            for page, markdown in with_markdown(pages, "title", *others, anchors=True):
                version, known = next(places)
                rows = [(*row, *map(page.get, others)) for row in _chunks(page, markdown or "", size)]
                digests, had = [_digest(ascii(row)) for row in rows], set(known or ())
                new += [row for row, digest in zip(rows, digests, strict=True) if digest not in had]
                every += [
                    (page["url"], version, row[0], digest) for row, digest in zip(rows, digests, strict=True)
                ]
                if not rows:
                    every.append((page["url"], version, None, None))
            listed.append(schemas.batch_of(every, contents.ROWS))
            counts.append(len(new))
            if new:
                yield pa.table(schemas.batch_of(new, schema))

    write(step, shard, schema, pieces())
    return sum(counts), pa.Table.from_batches(listed)


def _chunks(page: dict[str, Any], markdown: str, size: int) -> Iterator[tuple[Any, ...]]:
    """An id stands for the URL and the words alone. Numbered anchors change with their neighbours."""
    repeats: Counter[str] = Counter()
    for chunk in chunks_of(markdown, size):
        repeats[chunk.text] += 1
        identity = _digest(f"{page['url']} {repeats[chunk.text]} {chunk.text}")
        yield identity, page["url"], chunk.anchor, page["title"] or "", chunk.headings, chunk.markdown


def _digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=16).hexdigest()
