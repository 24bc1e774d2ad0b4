"""A small summary of a page's main text, by which its near-duplicates are found."""

from __future__ import annotations

import heapq
import re
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from nutchscrapy.steps.texts import CLOCK, WORD
from nutchscrapy.store import schemas
from nutchscrapy.store.stored_pages import Shard

SIZE = 128
# A shorter text says too little to tell a copy from a sibling.
_LEAST_WORDS = 20
_LONGEST_HEADING = 120
_PICTURE = re.compile(rb"""(?:src=|url\()["']?[^"'\s<>()?]{0,500}?([^"'\s<>()?/]{1,200})["'\s<>()?]""")
SKETCHES = pa.schema(
    {
        "url": pa.string(),
        "title": pa.string(),
        "heading": pa.string(),
        "canonical": pa.string(),
        "media": pa.int64(),
        "digest": pa.int64(),
        "phrases": pa.list_(pa.int64()),
        "codes": pa.list_(pa.int64()),
    }
)


class Sketch(NamedTuple):
    url: str
    title: str
    heading: str
    canonical: str | None
    # Checksums of its pictures' names, if it has little text beside them; and of its text, if it has enough.
    media: int
    digest: int | None
    # The lowest hashes of its three-word phrases.
    phrases: list[int]
    # Checksums of its prices, dates and other numbers, and of its words in capitals.
    codes: list[int]


def sketches_of(shard: Shard) -> Iterator[pa.RecordBatch]:
    columns = ("url", "canonical", "body", "title", "main_text", "text")
    for pages in shard.pages(columns):
        yield schemas.batch_of([_sketch(*row) for row in schemas.rows_of(pages, columns)], SKETCHES)


def _sketch(
    url: str, canonical: str | None, body: bytes | None, title: str, main_text: str | None, text: str
) -> Sketch:
    said = CLOCK.sub(" ", main_text or text or "")
    words = WORD.findall(said)
    sums = {word: zlib.crc32(word.lower().encode()) for word in set(words)}
    codes = [code for word, code in sums.items() if not word.isalpha() or (word.isupper() and word[1:])]
    # Python's own hash of a tuple of numbers is the same in every process.
    numbers = [*map(sums.__getitem__, words), 0, 0]
    phrases = heapq.nsmallest(SIZE, set(map(hash, zip(numbers, numbers[1:], numbers[2:], strict=False))))
    pictures = sorted(set(_PICTURE.findall(body or b""))) if len(words) < SIZE else ()
    first_line = said.partition("\n")[0]
    return Sketch(
        url,
        (title or "").lower(),
        first_line.lower() if len(first_line) <= _LONGEST_HEADING else "",
        canonical,
        zlib.crc32(b" ".join(pictures)),
        hash(tuple(numbers)) if len(words) >= _LEAST_WORDS else None,
        phrases,
        codes,
    )
