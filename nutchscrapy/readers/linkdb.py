"""readlinkdb's -url and -dump."""

from __future__ import annotations

from collections.abc import Iterator

from nutchscrapy.readers.java import matching_urls
from nutchscrapy.readers.streams import text_of
from nutchscrapy.store import sql
from nutchscrapy.store.table import LinkDb
from nutchscrapy.store.views import linkdb_view

_INLINK = "concat('fromUrl: ', from_url, ' anchor: ', anchor, ' metadata: \n')"


def inlinks_of(db: sql.Database, linkdb: LinkDb, url: str) -> Iterator[bytes]:
    links = f"{linkdb_view(linkdb)} where to_url = {sql.quote(url)}"
    if sql.keep(db, "inlinks", f"from {links}"):
        yield from text_of(db, f"select {_INLINK} from inlinks order by from_url, anchor")
    else:
        yield b" - no link information.\n"


def dump(db: sql.Database, linkdb: LinkDb, regex: str | None) -> Iterator[bytes]:
    links = linkdb_view(linkdb)
    if regex:
        wanted = matching_urls(db, f"select distinct to_url from {links}", regex)
        links = f"(from {links} where to_url in ({wanted}))"
    # A URL's heading and closing line are rows too, so that no URL's inlinks need to fit in memory.
    rows = f"""
        select *, 1 as place from {links}
        union all by name select to_url, unnest([0, 2]) as place from (select distinct to_url from {links})
        order by to_url, place, from_url, anchor"""
    line = f"case place when 0 then to_url || '\tInlinks:\n' when 1 then ' ' || {_INLINK} else '\n' end"
    yield from text_of(db, f"select {line} from ({rows})")
