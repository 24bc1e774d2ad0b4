"""readseg's -dump, -get and -list."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any

from nutchscrapy import clock
from nutchscrapy.readers.segment_records import HAS_PARSE, SPOOLED, NutchPart, records_of
from nutchscrapy.readers.streams import batches, escaped
from nutchscrapy.steps.parse import content_of
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.segment import Part, Segment, parse_records
from nutchscrapy.text import decode_page

# By NutchPart.
_DUMP_HEADINGS = ("Content", "CrawlDatum", "CrawlDatum", "CrawlDatum", "ParseData", "ParseText")
_GET_HEADINGS = ("Content", "Crawl Generate", "Crawl Fetch", "Crawl Parse", "ParseData", "ParseText")
_LIST_HEADING = "NAME\t\tGENERATED\tFETCHER START\t\tFETCHER END\t\tFETCHED\tPARSED"
_BATCH_ROWS, _PAGES_AT_ONCE = 8192, 32

_Row = tuple[str, int, bool, str]


@dataclass(frozen=True, slots=True)
class SegmentReader:
    db: sql.Database
    parts: Collection[NutchPart]
    # What linked records show, as the segment does not store one for each link.
    link_interval: int
    recode: bool = False

    def dump(self, segment: Segment) -> Iterator[bytes]:
        number, current = 0, None
        for rows in self._rows(segment):
            pieces = []
            for url, part, begins, text in rows:
                if url != current:
                    pieces += ["\n" if number else "", f"\nRecno:: {number}\nURL:: {url}\n"]
                    number, current = number + 1, url
                pieces.append(f"\n{_DUMP_HEADINGS[part]}::\n{text}" if begins else text)
            yield escaped("".join(pieces).encode())
        if number:
            yield b"\n"

    def get(self, segment: Segment, url: str) -> Iterator[bytes]:
        ending = ""
        for rows in self._rows(segment, url):
            for _, part, begins, text in rows:
                yield escaped((f"{ending}{_GET_HEADINGS[part]}::\n{text}" if begins else text).encode())
                ending = "\n"
        if ending:
            yield b"\n"

    def listing(self, segments: Iterable[Segment]) -> Iterator[str]:
        yield _LIST_HEADING
        for segment in segments:
            generated = parsed = "?"
            if NutchPart.GENERATE in self.parts:
                generated = self._count(f"{segment.rows('generate')} where hops = 0")
            if NutchPart.PARSEDATA in self.parts and (segment.parse_version or segment.count("parse")):
                parsed = self._count(f"{parse_records([segment])} where {HAS_PARSE}")
            yield f"{segment.name}\t{generated}\t\t{self._fetch_columns(segment)}\t{parsed}"

    def _fetch_columns(self, segment: Segment) -> str:
        if NutchPart.FETCH not in self.parts or not segment.count("fetch"):
            return f"?\t\t?\t{0 if NutchPart.FETCH in self.parts and segment.is_fetched else '?'}"
        times = sql.value(self.db, f"select [min(fetch_time), max(fetch_time)] from {segment.rows('fetch')}")
        start, end = (datetime.fromtimestamp(time // clock.SECOND).isoformat() for time in times)
        fetched = segment.count("fetch")
        if segment.files("redirects"):
            # As in Nutch, a redirect's target counts once, whether it was fetched or left for later.
            followed = f"select url from {segment.rows('generate')} where hops > 0"
            fetched += sql.count(self.db, f"{segment.rows('redirects')} where to_url not in ({followed})")
        return f"{start}\t{end}\t{fetched}"

    def _count(self, rows: str) -> str:
        return str(sql.count(self.db, rows))

    def _rows(self, segment: Segment, url: str | None = None) -> Iterator[list[_Row]]:
        with tempfile.TemporaryFile() as spool:
            places = (
                (page, part, spool.tell(), spool.write(text.encode()))
                for page, part, text in self._bulk(segment, url)
            )
            pieces = iter(lambda: list(islice(places, _BATCH_ROWS)), [])
            sql.load(self.db, "spooled", SPOOLED, (schemas.batch_of(piece, SPOOLED) for piece in pieces))
            spool.flush()
            for batch in batches(self.db, records_of(segment, self.parts, self.link_interval, url)):
                rows: list[_Row] = []
                for page, part, begins, text, start, size in schemas.rows_of(batch, batch.schema.names):
                    bulk = os.pread(spool.fileno(), size, start).decode() if size else ""
                    rows.append((page, part, begins, text + bulk))
                    if size:
                        yield rows
                        rows = []
                yield rows

    def _bulk(self, segment: Segment, url: str | None) -> Iterator[tuple[str, NutchPart, str]]:
        if NutchPart.CONTENT in self.parts:
            for page, body, headers in _stored(segment, "fetch", ("url", "body", "headers"), url):
                if body is not None:
                    yield page, NutchPart.CONTENT, self._decoded(page, body, headers)
        if NutchPart.PARSETEXT in self.parts:
            # Nutch's text has its own final newline.
            ending = "" if "imported" in segment.state else "\n"
            for page, text in _stored(segment, "parse", ("url", "text"), url):
                yield page, NutchPart.PARSETEXT, text + ending if text else ""

    def _decoded(self, url: str, body: bytes, headers: str) -> str:
        if self.recode:
            text = decode_page(body, content_of(url, body, "", headers).content_type, url)[1]
        else:
            text = body.decode(errors="replace")
        # A carriage return would be shown as an escape at the end of every line.
        return text.replace("\r\n", "\n")


def _stored(
    segment: Segment, part: Part, columns: tuple[str, ...], url: str | None
) -> Iterator[tuple[Any, ...]]:
    """A part's rows, or those of one URL."""
    for file in segment.files(part):
        with segment.reader(part, file, ["url"]) as reader:
            rows = [row for row, each in enumerate(reader.read()["url"].to_pylist()) if url in (None, each)]
        with segment.reader(part, file, columns) as reader:
            for batch in reader.take(rows, _PAGES_AT_ONCE):
                yield from schemas.rows_of(batch, columns)
