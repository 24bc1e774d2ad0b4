"""One part of a Nutch segment's parse_data, parse_text and crawl_parse, as rows of `parse` and `links`."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.importing import records
from nutchscrapy.importing.layout import NutchSegment
from nutchscrapy.importing.pages import in_order, side_by_side
from nutchscrapy.importing.reading import MOST_BYTES, Reading
from nutchscrapy.importing.records import Datum, ParseData
from nutchscrapy.importing.sequence_file import SourceFile
from nutchscrapy.importing.spool import Spool, entries_weight, reading_for, weight_of
from nutchscrapy.importing.trust import UNKNOWN_DEPTH
from nutchscrapy.scoring.filters import replaced
from nutchscrapy.status import LinkKind, Status
from nutchscrapy.steps.executor import Step
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.segment import Segment
from nutchscrapy.urls.hosts import hosts_of

# The records of crawl_parse that a page has given to the URLs it leads to.
_Given = list[tuple[str, Datum]]

_LINKS = pa.schema(
    schemas.LINKS.field(name)
    for name in (
        "from_url",
        "to_url",
        "anchor",
        "kind",
        "score",
        "depth",
        "max_depth",
        "repr_url",
        "metadata",
    )
)
_NOT_ADDED = (None, None, None, None, None)
_NO_INDEX = re.compile("(?i)noindex|none")
_IS_REFRESH = "success(1,100)"


def convert_parses(
    step: Step[Segment], number: int, source: NutchSegment, tried: list[DataFile], skips: bool
) -> tuple[list[DataFile], list[DataFile]]:
    """Return the files of `parse` and of `links`."""
    reading, segment = reading_for(step, skips), step.table
    attempts = sql.parquet([segment.path(file) for file in tried], records.DATUMS)
    sql.keep(step.db, "types", f"select url, content_type from {attempts} where status != {Status.LINKED}")
    parsed = Spool(segment, "parse", schemas.PARSE, partial(_with_types, step.db))
    links = Spool(segment, "links", _LINKS, partial(_as_links, source.name))
    data, text, scores = (
        source.parse_data[number],
        source.parse_text.get(number),
        source.crawl_parse.get(number),
    )
    if scores and _is_merged(data, scores):
        scores = None
    given = _given(reading, scores)
    parses = in_order(reading, data, records.parse_data(reading, data))
    texts = in_order(reading, text, records.parse_texts(reading, text))
    for url, values in side_by_side(parses, texts, in_order(reading, scores, given)):
        found = {type(value): value for value in values}
        if (parse := found.get(ParseData)) is None:
            reading.note("parse records that have no parse_data, not kept")
            continue
        row = _page(url, source.name, parse, found.get(str, ""))
        parsed.add(row, len(url) + len(row[5]) + len(row[6]) + entries_weight(parse.parse_metadata))
        if parse.outlinks or found.get(list):
            if list in found:
                rows, size = _scored(url, parse, found[list])
            else:
                reading.note("pages that crawl_parse has no scores for; their links got equal shares")
                rows, size = _shared(url, parse), 0
            if (size := size + len(url) * len(rows) + sum(map(len, parse.outlinks))) > MOST_BYTES:
                reading.unreadable(data, f"the links of {url[:200]!r} are over {MOST_BYTES >> 20} MiB")
            else:
                links.add_together(rows, size)
    return parsed.close(), links.close()


def _given(reading: Reading, file: SourceFile | None) -> Iterator[tuple[str, _Given]]:
    """Nutch writes each page's signature, then a record for each URL that the page leads to."""
    page, size = None, 0
    given: _Given = []
    for url, datum in records.datums(reading, file):
        if datum.status == Status.SIGNATURE:
            if page is not None:
                yield page, given
            page, given, size = url, [], 0
        elif datum.status == Status.LINKED and page is not None:
            if (size := size + len(url) + weight_of(datum) + 400) > MOST_BYTES:
                reading.unreadable(file, f"the links of {page[:200]!r} are over {MOST_BYTES >> 20} MiB")
            else:
                given.append((url, datum))
        # updatedb takes parse metadata from the parse itself.
        elif datum.status != Status.PARSE_METADATA:
            reading.note(f"records of crawl_parse with the status {datum.status} and no page, not kept")
    if page is not None:
        yield page, given


def _is_merged(data: SourceFile, scores: SourceFile) -> bool:
    """mergesegs sorts crawl_parse by URL, which parts each link from its page."""
    quietly = Reading(skips=True)
    urls = (url for url, _ in records.datums(quietly, scores))
    if any(url > following for url, following in itertools.pairwise(urls)):
        return False
    # A small segment may be in that order by chance.
    if any(
        datum.status == Status.LINKED for _, datum in itertools.islice(records.datums(quietly, scores), 1)
    ):
        return True
    for _, values in side_by_side(records.parse_data(quietly, data), _given(quietly, scores)):
        found = {type(value): value for value in values}
        parse, given = found.get(ParseData), found.get(list, [])
        outlinks = set(_decoded(parse.outlinks[::2])) if parse else set()
        refreshes = bool(parse and parse.status.startswith(_IS_REFRESH))
        if sum(url not in outlinks for url, _ in given) > refreshes:
            return True
    return False


def _decoded(texts: list[bytes]) -> list[str]:
    return [text.decode(errors="replace") for text in texts]


def _page(url: str, segment: str, parse: ParseData, text: str) -> tuple[Any, ...]:
    values = defaultdict(list)
    for name, value in parse.parse_metadata:
        values[name].append(value)
    metadata = {name: "\t".join(each) for name, each in values.items()}
    signature = None
    with suppress(ValueError):
        signature = bytes.fromhex(dict(parse.content_metadata).get("nutch.content.digest", "")[:256]) or None
    noindex = bool(_NO_INDEX.search(metadata.get("robots", "")))
    succeeded = parse.status.startswith("success")
    row = (url, segment, succeeded, parse.status, None, parse.title, text, metadata, noindex, signature)
    return row + (None,) * len(schemas.SAID)


def _link_fields(datum: Datum) -> tuple[Any, ...]:
    depth = UNKNOWN_DEPTH if datum.depth is None else datum.depth
    return datum.score, depth, datum.max_depth, datum.repr_url, datum.metadata


def _scored(page: str, parse: ParseData, given: _Given) -> tuple[list[tuple[Any, ...]], int]:
    """A row for each outlink, with its record if scoring left it one, and a row for each other record."""
    texts = _decoded(parse.outlinks)
    urls, others = texts[::2], []
    if urls == [url for url, _ in given]:
        link_fields = [_link_fields(datum) for _, datum in given]
    else:
        link_fields, places = [_NOT_ADDED] * len(urls), defaultdict(list)
        for place, url in enumerate(urls):
            places[url].append(place)
        # From the end, since the record of a meta refresh comes first and may repeat an outlink.
        for url, datum in reversed(given):
            if places[url]:
                link_fields[places[url].pop()] = _link_fields(datum)
            else:
                others.append((page, url, "", LinkKind.REFRESH, *_link_fields(datum)))
    kind = LinkKind.OUTLINK.value
    rows = [(page, *link, kind, *rest) for *link, rest in zip(urls, texts[1::2], link_fields, strict=True)]
    return rows + others, sum(weight_of(datum) for _, datum in given if datum.metadata or datum.repr_url)


def _shared(page: str, parse: ParseData) -> list[tuple[Any, ...]]:
    texts, score = _decoded(parse.outlinks), 0.0
    with suppress(ValueError):
        score = float(dict(parse.content_metadata).get("nutch.crawl.score", ""))
    link_fields = (score / (len(texts) // 2), UNKNOWN_DEPTH, None, None, None)
    return [
        (page, *link, LinkKind.OUTLINK, *link_fields) for link in zip(texts[::2], texts[1::2], strict=True)
    ]


def _with_types(db: sql.Database, pages: pa.Table) -> pa.Table:
    """The type that Nutch detected is in crawl_fetch, whose parts are cut otherwise."""
    sql.load(db, "parsed", sql.URLS, [pages.select(["url"])])
    types = sql.fetch(db, "from types semi join parsed using (url)")
    found = types["content_type"].take(pc.index_in(pages["url"], types["url"].combine_chunks()))
    return replaced(pages, content_type=found.fill_null(""))


def _as_links(segment: str, links: pa.Table) -> pa.Table:
    internal = pc.equal(*(hosts_of(links[end].combine_chunks()) for end in ("from_url", "to_url")))
    no = pa.repeat(False, len(links))
    whole = replaced(links, segment=pa.repeat(segment, len(links)), internal=internal, seed=no, vouched=no)
    return whole.select(schemas.LINKS.names)
