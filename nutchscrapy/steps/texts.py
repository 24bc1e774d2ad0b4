"""Reading back what a few pages say, and cutting it into words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from urllib.parse import unquote_plus

import pyarrow as pa

from nutchscrapy.store import sql
from nutchscrapy.store.pages import PageDb, Parses, pages_beside
from nutchscrapy.store.segment import Segment

# Scripts that put no spaces between words are taken a character at a time. A price or a date is one word.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
WORD = re.compile(rf"[^\W_{_UNSPACED}]+(?:[.,:-]\d+)*|[{_UNSPACED}]")
# What a page says of the moment that it was served: a time with seconds, or how long it took.
CLOCK = re.compile(r"\d\d:\d\d:\d\d[\d.,:+zZ-]{0,16}|\d{1,4}[.,]\d{1,20} ?(?:ms|s|secs?|seconds)\b")


def words_of_url(url: str) -> set[str]:
    return set(re.findall(r"[^\W_]+", unquote_plus(url).lower()))


def locate_parses(db: sql.Database, segments: list[Segment], urls: str) -> Parses:
    """Fill `located` with `url`, `segment`, `file` and `row` for the newest parse of a query's URLs."""
    parses = Parses(segments)
    for segment in segments:
        segment.check_as_one_of(len(segments))
    if not segments:
        sql.keep(db, "located", f"from {parses.newest()}")
        return parses
    with PageDb.read(pages_beside(segments[0].segments_folder), missing_ok=True) as table:
        sql.keep(db, "located", f"from {parses.newest(table)} where url in ({urls})")
    return parses


def read_parses(db: sql.Database, parses: Parses, places: str, *columns: str) -> Iterator[pa.RecordBatch]:
    """Some columns of the parses that a query's rows of `located` name. `db` may be used in between."""
    found = db.execute(f"select file, row from ({places}) order by all").fetchall()
    for number, rows in groupby(found, itemgetter(0)):
        segment, file = parses.files[number]
        with segment.reader("parse", file, columns) as reader:
            yield from reader.take([row for _, row in rows])
