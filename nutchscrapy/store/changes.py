"""The `changes` view: what appeared, changed and vanished in each round.

A fetch list holds each page's record as it was before the round, so a round is compared with no other, and
whatever pruning leaves of it stays right.
"""

from __future__ import annotations

from collections.abc import Iterable

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.status import CALLBACK_FAILED, HAS_CONTENT, Status
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.segment import Segment, parse_records, rows_of
from nutchscrapy.store.table import CrawlDb

# What a folded segment stores of the rounds that it came from.
_CHANGES = pa.schema(
    {
        **dict.fromkeys(("segment", "url", "change"), schemas.TEXT),
        **dict.fromkeys(("fetch_time", "previous_fetch_time"), schemas.TIME),
        "http_status": pa.int16(),
        **dict.fromkeys(("protocol_status", "title"), schemas.TEXT),
    }
)


def has_content(record: str) -> str:
    return f"{record}.status in ({', '.join(f'{status}' for status in HAS_CONTENT)})"


def had_page(record: str) -> str:
    """SQL for whether a record's last real answer was a page: a passing failure hides that in its status."""
    return f"(if({record}.status = {Status.DB_UNFETCHED}, {record}.had_page, {has_content(record)}) is true)"


def has_changed(record: str, signature: str, content_hash: str) -> str:
    """SQL for whether a page has really changed. Format 1 has no content hash, so its signatures decide."""
    return f"coalesce({record}.content_hash != {content_hash}, {record}.signature != {signature})"


def version_of(parse: str) -> str:
    """SQL for a text that differs between two parses of a page if the page has really changed."""
    return f"coalesce({parse}.content_hash::text, hex({parse}.signature))"


def changes_view(segments: list[Segment], crawldb: CrawlDb) -> str:
    kept = {each.identity for each in segments if each.files("changes") or not each.state.get("pruned")}
    kept.update(identity for segment in segments for identity in segment.state.get("folded", ()))
    applied = crawldb.state.get("applied", {})
    lost = sorted({identity.rpartition("-")[0] for identity in applied if identity not in kept})
    return f"""(
        select * replace (
            epoch_ms(fetch_time) as fetch_time, epoch_ms(previous_fetch_time) as previous_fetch_time)
        from {round_changes(segments)}
        union all by name select unnest({_texts(lost)}) as segment, 'lost' as change)"""


def round_changes(segments: list[Segment]) -> str:
    stored = sql.parquet([path for segment in segments for path in segment.paths("changes")], _CHANGES)
    segments = [segment for segment in segments if not segment.files("changes")]
    was_there = had_page("listed")
    gives_up = f"listed.retries + 1 >= {_retry_limits(segments)}"
    changed = has_changed("listed", "parse.signature", "parse.content_hash")
    held = [segment.name + origin for segment in segments for origin in segment.state.get("held", ())]
    return f"""(
        select segment, url, case
                when starts_with(got.protocol_status, '{CALLBACK_FAILED}') then null
                when got.status in ({Status.FETCH_SUCCESS}, {Status.FETCH_NOTMODIFIED})
                    then case when not {was_there} then 'appeared' when {changed} then 'changed' end
                when segment || {sql.origin_of("url")} in (select unnest({_texts(held)})) then null
                when {was_there} and (got.status != {Status.FETCH_RETRY} or {gives_up}) then 'vanished'
            end as change,
            got.fetch_time, listed.last_fetch_time as previous_fetch_time,
            got.http_status, got.protocol_status, parse.title
        from {rows_of(segments, "fetch")} got join {rows_of(segments, "generate")} listed using (segment, url)
        left join {parse_records(segments)} parse using (segment, url)
        where change is not null
        union all from {stored})"""


def _retry_limits(segments: list[Segment]) -> str:
    """SQL for the `db.fetch.retry.max` of each row's round."""
    names: dict[int, list[str]] = {}
    for segment in segments:
        if (limit := segment.state.get("settings", {}).get("db.fetch.retry.max")) is not None:
            names.setdefault(int(limit), []).append(segment.name)
    limits = str(Config.retry_max)
    for limit, rounds in names.items():
        limits = f"if(segment in (select unnest({_texts(rounds)})), {limit}, {limits})"
    return limits


def _texts(values: Iterable[str]) -> str:
    return f"[{', '.join(map(sql.quote, values))}]::varchar[]"
