"""A small summary of a page's main text, by which its near-duplicates are found."""

from __future__ import annotations

import heapq
import re
import zlib
from array import array
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa

from nutchscrapy.maintext import main_element
from nutchscrapy.steps.parse import content_of
from nutchscrapy.steps.traps.fingerprint import HTML_TYPES, WORD, Gist, digest, without_clocks
from nutchscrapy.store import schemas
from nutchscrapy.store.stored_pages import Shard
from nutchscrapy.urls.resolve import resolve

SIZE = 128
# A shorter text says too little to tell a copy from a sibling.
_LEAST_WORDS = 20
_LINK_HEADER = re.compile(r'(?im)^link:.{0,2000}?<([^<>]{1,2000})>[^,<\n]{0,200};\s*rel="?canonical\b')
SKETCHES = pa.schema(
    {
        "url": pa.string(),
        "title": pa.string(),
        "heading": pa.string(),
        "canonical": pa.string(),
        "media": pa.binary(),
        "digest": pa.binary(),
        "phrases": pa.list_(pa.int64()),
    }
)


class Sketch(NamedTuple):
    url: str
    title: str
    heading: str
    canonical: str | None
    # Digests of its pictures' names, if it has little text beside them; and of all its main text.
    media: bytes
    digest: bytes | None
    # The lowest hashes of its three-word phrases.
    phrases: list[int]


def sketches_of(shard: Shard) -> Iterator[pa.RecordBatch]:
    columns = ("url", "content_type", "headers", "body", "title", "text")
    for pages in shard.pages(columns):
        yield schemas.batch_of([_sketch(*row) for row in schemas.rows_of(pages, columns)], SKETCHES)


def _sketch(url: str, mime_type: str, headers: str, body: bytes | None, title: str, text: str) -> Sketch:
    heading, named = "", _LINK_HEADER.findall(headers or "")
    base = url
    if body and mime_type in HTML_TYPES:
        main = main_element(content_of(url, body, mime_type, headers))
        gist = Gist.within(main)
        if found := main.css_first("h1, h2, h3"):
            heading = found.text().lower()
        if found := main.parser.css_first("base[href]"):
            base = resolve(url, found.attrs.get("href") or "") or url
        named += [each.attrs.get("href") for each in main.parser.css("head link[rel~=canonical i][href]")]
    else:
        gist = Gist((title or "").lower(), without_clocks(text or ""))
    # A page that names several has named none.
    targets = {resolve(base, each.strip()) for each in named if each}
    canonical = targets.pop() if len(targets) == 1 else None
    words = WORD.findall(gist.text)
    if len(words) < _LEAST_WORDS:
        return Sketch(url, gist.title, heading, canonical, b"", None, [])
    pictures = sorted({each.rpartition("/")[2] for each in gist.media} if len(words) < SIZE else ())
    # Python's own hash of a tuple of numbers is the same in every process.
    numbers = array("q", map(zlib.crc32, map(str.encode, words)))
    phrases = heapq.nsmallest(SIZE, set(map(hash, zip(numbers, numbers[1:], numbers[2:], strict=False))))
    return Sketch(url, gist.title, heading, canonical, digest(pictures), digest(words), phrases)
