"""SQL that rebuilds the records of Nutch's six segment parts from ours.

A row is a CrawlDatum, with the crawldb's columns, or a `text`. A record may go on over several rows, in the
order of `piece` and `line`; its first row has `piece` 0. Bodies and pages' texts are too large for a sort,
so a row gives only their `start` and `size` in a file, from the table `spooled`.
"""

from __future__ import annotations

from collections.abc import Collection
from enum import IntEnum

import pyarrow as pa

from nutchscrapy.readers.records import METADATA_LINES, each_entry, record
from nutchscrapy.status import LinkKind, Status
from nutchscrapy.steps.parse import NOT_PARSED
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.segment import Segment


class NutchPart(IntEnum):
    """In the order in which they are shown."""

    CONTENT = 0
    GENERATE = 1
    FETCH = 2
    PARSE = 3
    PARSEDATA = 4
    PARSETEXT = 5


# Rows of the parse part for which Nutch has a ParseData and a ParseText.
HAS_PARSE = f"status != '{NOT_PARSED}'"

SPOOLED = pa.schema({"url": pa.string(), "part": pa.int8(), "start": pa.int64(), "size": pa.int64()})

_DATUM = ("status", "fetch_time", "modified_time", "retries", "fetch_interval", "score", "signature")
_ROW = pa.schema(
    [
        *(schemas.CRAWLDB.field(name) for name in ("url", *_DATUM)),
        *{"piece": pa.int8(), "line": pa.int64(), "start": pa.int64(), "size": pa.int64()}.items(),
        *dict.fromkeys(("metadata_lines", "text"), pa.string()).items(),
    ]
)
_OUTCOME = ("protocol_status", "http_status", "response_ms", "content_type", "last_modified")
_GOT_OUTCOME = ", ".join(f"got.{column}" for column in _OUTCOME)
_FETCHER_METADATA = """[
    ('nutch.fetch.time', got.fetch_time::varchar), ('nutch.segment.name', got.segment),
    ('_fst_', got.status::varchar), ('nutch.crawl.score', java_float(got.score))]"""
_HEADERS = "list_filter(string_split(coalesce(got.headers, ''), '\n'), lambda header: header != '')"


def records_of(segment: Segment, parts: Collection[NutchPart], link_interval: int, url: str | None) -> str:
    """SQL for `url`, `part`, `begins`, `text`, `start` and `size`, by URL and then by part."""
    sources = {
        NutchPart.CONTENT: [_contents(segment)],
        NutchPart.GENERATE: [_datums(f"from {segment.rows('generate')} where hops = 0")],
        NutchPart.FETCH: [_datums(_attempts(segment)), _redirect_targets(segment, link_interval)],
        NutchPart.PARSE: [_signatures(segment), _link_targets(segment, link_interval)],
        NutchPart.PARSEDATA: _parse_data(segment),
        NutchPart.PARSETEXT: [_parse_texts(segment)],
    }
    rows = " union all ".join(
        f"select *, {part} as part from {sql.conformed(source, _ROW)}"
        for part in parts
        for source in sources[part]
    )
    wanted = "true" if url is None else f"url = {sql.quote(url)}"
    return f"""
        select url, part, coalesce(piece, 0) = 0 as begins,
            coalesce(text, {record("metadata_lines")}) as text, start, size
        from (from ({rows}) where {wanted} order by url, part, piece, status, line, score)"""


def _datums(rows: str) -> str:
    return f"select url, {', '.join(_DATUM)}, {METADATA_LINES} as metadata_lines from ({rows})"


def _attempts(segment: Segment) -> str:
    return f"""
        select got.status, got.fetch_time, {_GOT_OUTCOME},
            listed.* exclude (status, fetch_time, {", ".join(_OUTCOME)})
        from {segment.rows("fetch")} got join {segment.rows("generate")} listed using (url)"""


def _linked(interval: int) -> str:
    return f"""
        to_url as url, {Status.LINKED} as status, got.fetch_time, 0 as modified_time, 0 as retries,
        {interval} as fetch_interval, link.score"""


def _sourced(links: str, attempts: str) -> str:
    return f"{links} link join {attempts} got on got.url = link.from_url where link.score is not null"


def _redirect_targets(segment: Segment, interval: int) -> str:
    links = _sourced(segment.rows("redirects"), f"({_attempts(segment)})")
    inherited = (
        f"{_GOT_OUTCOME}, got.generate_time, got.fixed_interval, link.max_depth, link.repr_url, link.metadata"
    )
    return _datums(f"select {_linked(interval)}, null::blob as signature, {inherited} from {links}")


def _link_targets(segment: Segment, interval: int) -> str:
    # Most links have no metadata, and building an empty map for each would take most of the time.
    plain = "link.max_depth is null and link.repr_url is null and link.metadata is null"
    links = _sourced(segment.rows("links"), segment.rows("fetch"))
    described = f"select {_linked(interval)}, link.max_depth, link.repr_url, link.metadata from {links}"
    others = _datums(f"from {sql.conformed(f'{described} and not ({plain})', schemas.CRAWLDB)}")
    return f"select {_linked(interval)} from {links} and {plain} union all by name {others}"


def _signatures(segment: Segment) -> str:
    return f"""
        select url, {Status.SIGNATURE} as status, got.fetch_time, 0 as modified_time, 0 as retries,
            0 as fetch_interval, 0 as score, signature
        from {segment.rows("parse")} join {segment.rows("fetch")} got using (url)"""


def _response_metadata(equals: str, separator: str) -> str:
    ours = f"list_transform({_FETCHER_METADATA}, lambda entry: entry[1] || '{equals}' || entry[2])"
    headers = f"list_transform({_HEADERS}, lambda header: regexp_replace(header, ': ', '{equals}'))"
    return f"array_to_string({ours} || {headers}, '{separator}')"


def _contents(segment: Segment) -> str:
    return f"""
        select url, start, size, concat(
            'Version: -1\nurl: ', url, '\nbase: ', url, '\ncontentType: ', content_type,
            '\nmetadata: ', {_response_metadata("=", " ")}, '\nContent:\n') as text
        from {segment.rows("fetch")} got join {_spooled(NutchPart.CONTENT)} using (url)"""


def _pages(segment: Segment) -> str:
    return f"(from {segment.rows('parse')} where {HAS_PARSE})"


def _parse_data(segment: Segment) -> list[str]:
    # A page's links are in one file, in document order.
    numbered = sql.parquet(segment.paths("links"), schemas.LINKS, numbered=True)
    outlinks = f"(from {numbered} where kind = {LinkKind.OUTLINK})"
    counts = f"(select from_url as url, count(*) as outlinks from {outlinks} group by 1)"
    head = f"""
        select url, 0 as piece, concat(
            'Version: 5\nStatus: ', status, '\nTitle: ', title,
            '\nOutlinks: ', coalesce(outlinks, 0), '\n') as text
        from {_pages(segment)} left join {counts} using (url)"""
    middle = f"""
        select from_url as url, 1 as piece, file_row_number as line,
            concat('  outlink: toUrl: ', to_url, ' anchor: ', anchor, '\n') as text
        from {outlinks}"""
    response = _response_metadata(" = ", "\n  ")
    found = each_entry("page.metadata", "'  ', entry.key, ' = ', entry.value, '\n'")
    tail = f"""
        select url, 2 as piece, concat(
            'Content Metadata:\n  ', {response}, '\n  nutch.content.digest = ', lower(hex(signature)),
            '\nParse Metadata:\n', {found}) as text
        from {_pages(segment)} page join {segment.rows("fetch")} got using (url)"""
    return [head, middle, tail]


def _parse_texts(segment: Segment) -> str:
    texts = _spooled(NutchPart.PARSETEXT)
    return f"select url, '' as text, start, size from {_pages(segment)} join {texts} using (url)"


def _spooled(part: NutchPart) -> str:
    return f"(select url, start, size from spooled where part = {part})"
