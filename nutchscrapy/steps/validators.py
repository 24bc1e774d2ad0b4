"""A 304 gives no body and no links, so a page may be asked for one only while its stored copy will do."""

from __future__ import annotations

import zlib
from contextlib import suppress
from pathlib import Path

from nutchscrapy.config import Config
from nutchscrapy.config.properties import PROPERTIES
from nutchscrapy.status import Status
from nutchscrapy.store import sql
from nutchscrapy.store.segment import Segment, rows_of, segments_in
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.urls.extension_points import active_filters, active_normalizers

_DECIDE_LINKS = ("urlfilter.", "urlnormalizer.", "db.ignore.", "db.max.outlink")


def link_rules(config: Config, crawldb: CrawlDb) -> int:
    """A checksum of all that decides which of a page's links reach the crawldb."""
    chosen: list[object] = [
        crawldb.state.get("scope", "any"),
        active_filters(config),
        active_normalizers(config),
    ]
    for field, described in PROPERTIES.items():
        if described.name.startswith(_DECIDE_LINKS):
            chosen.append(value := getattr(config, field))
            if field.endswith("_file"):
                with suppress(OSError):
                    chosen.append(zlib.crc32(((config.conf_dir or Path()) / value).read_bytes()))
    return zlib.crc32(repr(chosen).encode())


def with_usable_validators(db: sql.Database, segment: Segment, crawldb: CrawlDb, rows: str) -> str:
    """The rows, less the validators of pages whose segment is deleted or was made under other link rules."""
    if not sql.value(db, f"select exists (from ({rows}) where coalesce(etag, last_modified) is not null)"):
        return rows
    rules = segment.state["link_rules"]
    usable = [
        each
        for each in segments_in(segment.segments_folder)
        if each.files("fetch") and each.state.get("link_rules", rules) == rules
    ]
    # prune empties only segments whose bodies are all replaced.
    accounted_for = {*crawldb.state.get("emptied", ()), *(each.identity for each in usable)}
    if crawldb.state.get("applied", {}).keys() <= accounted_for:
        return rows
    has_body = f"status = {Status.FETCH_SUCCESS} and moved is not true"
    stored = f"url in (select url from {rows_of(usable, 'fetch')} where {has_body})"
    return f"""
        select * replace (
            if({stored}, etag, null) as etag, if({stored}, last_modified, null) as last_modified)
        from ({rows})"""
