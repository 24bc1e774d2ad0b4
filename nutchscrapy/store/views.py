"""The views that users query: `nutchscrapy sql` and `nutchscrapy.open`."""

from __future__ import annotations

import os
import re
import secrets
import tempfile
import weakref
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import duckdb

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError
from nutchscrapy.status import SUCCESS, LinkKind, Status
from nutchscrapy.store import schemas, sql, webpage
from nutchscrapy.store.bodies import SAME_BODY
from nutchscrapy.store.changes import changes_view
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.files import Folder
from nutchscrapy.store.hosts import SitemapDb, hostdb_view, sitemaps_beside, sitemaps_view
from nutchscrapy.store.pages import PageDb, Parses, files_of, numbered_rows, pages_beside
from nutchscrapy.store.segment import Segment, rows_of, segments_in
from nutchscrapy.store.table import CrawlDb, HostDb, LinkDb

STATUS_NAME = "case status " + " ".join(f"when {status} then '{status.label}'" for status in Status) + " end"

# The views' times are UTC, so now() must be compared with them as such.
_IN_UTC = "set TimeZone = 'UTC'"
_ABOUT_THE_CATALOG = re.compile(r"(?i)\b(?:show|pragma|information_schema)\b|\b(?:duckdb|sqlite|pg)_")
_LAST_MODIFIED = "coalesce(epoch_ms(try_strptime(last_modified, '%a, %d %b %Y %H:%M:%S GMT')), 0)"
_DATED_SUCCESS = f"'success(1), lastModified=' || {_LAST_MODIFIED}"
# Nutch keeps these in a record's metadata; here they are typed columns.
_RESERVED_KEYS = {
    "_ngt_": "generate_time",
    "_pst_": f"if(protocol_status = '{SUCCESS}', {_DATED_SUCCESS}, protocol_status)",
    "_rs_": "response_ms",
    "Content-Type": "content_type",
    "nutch.protocol.code": "http_status",
    "_repr_": "repr_url",
    "fixedInterval": "fixed_interval::float",
    "_maxdepth_": "max_depth",
}
_RESERVED_ENTRIES = ", ".join(f"('{key}', {column}::varchar)" for key, column in _RESERVED_KEYS.items())
NUTCH_METADATA = (
    "map_concat(coalesce(metadata, map {}), "
    f"map_from_entries(list_filter([{_RESERVED_ENTRIES}], lambda entry: entry[2] is not null)))"
)


def metadata_value(key: str) -> str:
    """SQL for one key of a crawldb row's NUTCH_METADATA."""
    return _RESERVED_KEYS.get(key) or f"metadata[{sql.quote(key)}]"


def reader(memory_mb: int = Config().memory_mb) -> sql.Database:
    """A connection that writes nothing into the crawl."""
    db = sql.connect(Path(tempfile.gettempdir()) / f"nutchscrapy-{secrets.token_hex(6)}", memory_mb)
    db.execute(_IN_UTC)
    return db


def open_crawl(
    root: Folder | os.PathLike[str], memory_mb: int = Config().memory_mb, *, query: str = ""
) -> sql.Database:
    """A DuckDB connection with the crawl's views, as the crawl is now: all, or those that a query names."""
    crawl = CrawlFolder(root)
    crawl.require()
    with ExitStack() as pins:

        @cache
        def segments() -> list[Segment]:
            if crawl.segments.exists():
                pins.enter_context(crawl.segments.watched())
            found = segments_in(crawl.segments, missing_ok=True)
            for segment in found:
                segment.check_as_one_of(len(found))
            return found

        @cache
        def newest() -> str:
            table = pins.enter_context(PageDb.read(pages_beside(crawl.segments), missing_ok=True))
            return Parses(segments()).newest(table)

        views: dict[str, Callable[[], str]] = {
            "crawldb": lambda: crawldb_view(pins.enter_context(CrawlDb.read(crawl.crawldb)).rows()),
            "fetches": lambda: fetches_view(segments()),
            "contents": lambda: contents_view(segments()),
            "pages": lambda: pages_view(segments(), newest()),
            "outlinks": lambda: outlinks_view(segments(), newest()),
            "linkdb": lambda: linkdb_view(pins.enter_context(LinkDb.read(crawl.linkdb, missing_ok=True))),
            "hostdb": lambda: hostdb_view(pins.enter_context(HostDb.read(crawl.hostdb, missing_ok=True))),
            "sitemaps": lambda: sitemaps_view(
                pins.enter_context(SitemapDb.read(sitemaps_beside(crawl.crawldb), missing_ok=True))
            ),
            "changes": lambda: changes_view(segments(), pins.enter_context(CrawlDb.read(crawl.crawldb))),
            "webpage": lambda: webpage.webpage_view(**_webpage_parts(query, words)),
        }
        words = set() if _ABOUT_THE_CATALOG.search(query) else set(re.findall(r"\w+", query.lower()))
        words |= set(webpage.SOURCES if "webpage" in words else ())
        definitions = {name: views[name]() for name in [name for name in views if name in words] or views}
        db = reader(memory_mb)
        for name, definition in definitions.items():
            db.execute(f"create view {name} as {definition}")
        weakref.finalize(db, pins.pop_all().close)
    return db


def _webpage_parts(query: str, words: set[str]) -> dict[str, bool]:
    """Those that a query may read."""
    if (
        "webpage" not in words
        or "select" not in words
        or re.search(r"(?i)(?<!count\()\*|columns|describe", query)
    ):
        return {}
    return {
        "content": bool(words & {"content", "headers"}),
        "links": bool(re.search("(?i)(in|out)links", query)),
    }


def crawldb_view(rows: str) -> str:
    return f"""(
        select url, host, {STATUS_NAME} as status, score, epoch_ms(fetch_time) as fetch_time,
            epoch_ms(nullif(modified_time, 0)) as modified_time, fetch_interval, retries,
            lower(hex(signature)) as signature, depth, {NUTCH_METADATA} as metadata,
            epoch_ms(last_fetch_time) as last_fetch_time, http_status, content_type, parent, seed,
            trap, duplicate_of, duplicate_by
        from {rows})"""


def matching(db: sql.Database, rows: str, condition: str) -> str:
    """SQL for the URLs of the crawldb rows that meet a user's condition on the crawldb view."""
    urls = f"select url from {crawldb_view(rows)} crawldb where ({condition}\n)"
    db.execute(_IN_UTC)
    try:
        sql.keep(db, "matching", urls)
    except (duckdb.ProgrammingError, duckdb.DataError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"-expr must be an SQL condition, such as \"status = 'db_gone'\": {cause}"
        ) from error
    return "from matching"


def fetches_view(segments: Iterable[Segment]) -> str:
    return f"""(
        select url, segment, {STATUS_NAME} as status, http_status, epoch_ms(fetch_time) as fetch_time,
            protocol_status, tries, response_ms, content_type, truncated, location
        from {rows_of(segments, "fetch", "past")})"""


def contents_view(segments: list[Segment]) -> str:
    files = files_of(segments, "fetch") + files_of(segments, "past")
    stored = numbered_rows(files, "fetch", bulky=True)
    # The size, where there is one, spares decoding a body to see that it is there.
    own = f"from {stored} where if(body_size is null, body is not null, moved is not true)"
    columns = "select url, segment, content_type, headers, body"
    if not (old := [segment for segment in segments if segment.files("moved") or segment.files("past")]):
        return f"({columns} {own})"
    holders = f"""
        select {SAME_BODY}, max(file_index) as file_index from {numbered_rows(files, "fetch")}
        where moved is not true group by all"""
    moved = f"""
        from (select * exclude (body) from {rows_of(old, "fetch", "past")} where moved)
        join ({holders}) using ({SAME_BODY})"""
    return f"""(
        {columns} {own} union all
        {columns} from (select url, file_index, body from {stored}) join ({moved}) using (url, file_index))"""


def newest_parses(segments: Iterable[Segment]) -> str:
    return (
        f"(select url, max(segment) as segment from {rows_of(segments, 'parse')} where parsed group by url)"
    )


def pages_view(segments: list[Segment], newest: str = "") -> str:
    # The URL is taken from `page`, so that a look-up opens only the file that holds it.
    parses = Parses(segments)
    return f"""(
        select page.url, page.segment, content_type, title, text, metadata, page.noindex,
            {", ".join(schemas.SAID)}
        from {parses.rows()} parse join {newest or parses.newest()} page
            on page.file::ubigint = parse.file_index and page.row = parse.file_row_number)"""


def outlinks_view(segments: list[Segment], newest: str = "") -> str:
    return f"""(
        select from_url, to_url, anchor, segment, internal
        from {rows_of(segments, "links")} link
        semi join {newest or newest_parses(segments)} page
            on page.url = link.from_url and page.segment = link.segment
        where kind = {LinkKind.OUTLINK})"""


def linkdb_view(linkdb: LinkDb) -> str:
    links = f"select from_url, to_url, anchor from {linkdb.rows()}"
    most = linkdb.state.get("max_inlinks", 0)
    # Every link is stored, so that dropping one frees a place. Ranking them is needed only past the limit.
    if linkdb.state.get("inlinks_bound", 0) > most:
        links += f" qualify row_number() over (partition by to_url order by from_url, anchor) <= {most}"
    return f"({links})"
