"""A 304 gives no body and no links, so a page may be asked for one only while its stored copy will do."""

from __future__ import annotations

import zlib
from contextlib import suppress
from pathlib import Path

from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.config.properties import PROPERTIES
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.urls.extension_points import active_filters, active_normalizers

_DECIDE_LINKS = ("urlfilter.", "urlnormalizer.", "db.ignore.", "db.max.outlink", "parser.robots.ignore.")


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


def with_trusted_validators(config: Config, rows: str, now: int) -> str:
    """The rows, less the validators that a server might go on confirming wrongly.

    Those are the ones that have been confirmed for long, dates that were in the future when they came, and
    those of a body that format 1 or an import has brought, whose time is unknown.
    """
    is_new = (
        f"(last_fetch_time = body_time or {now} - body_time <= {config.validator_seconds * clock.SECOND})"
    )
    date = "epoch_ms(try_strptime(regexp_extract(last_modified, '\\d.*\\d:\\d\\d'), '%d %b %Y %H:%M:%S'))"
    return f"""
        select * replace (
            if({is_new}, etag, null) as etag,
            if({is_new} and {date} <= least(body_time, {now}), last_modified, null) as last_modified)
        from {sql.conformed(rows, schemas.FETCH_LIST)}"""
