"""What a fetch adds to a page's history of changes."""

from __future__ import annotations

from nutchscrapy.clock import SECOND
from nutchscrapy.config import Config
from nutchscrapy.config.areas.freshness import FRESHNESS
from nutchscrapy.status import Status
from nutchscrapy.store.changes import had_page, has_changed, has_content

_SUMS = ("changes_seen", "changed_seconds", "unchanged_seconds")
# Pages change their habits, so a history fades: with each fetch, and over a few of the longest intervals.
_KEPT_PER_FETCH, _INTERVALS_REMEMBERED = 0.98, 4


def history_columns(config: Config) -> str:
    """For updatedb's join of a row (`old`), its attempt (`got`) and what that does to it (`decided`)."""
    kept = f"""
        if(decided.status = {Status.DB_UNFETCHED}, {had_page("old")}, null) as had_page,
        if(outcome = {Status.FETCH_SUCCESS}, new_content_hash, old.content_hash) as content_hash"""
    if config.schedule != FRESHNESS:
        return ", ".join([kept, *(f"old.{name}" for name in _SUMS)])
    # After a failure, the time of the last copy is no longer known.
    is_comparable = f"""{has_content("old")} and {has_content("decided")} and time > old.last_fetch_time
        and (outcome = {Status.FETCH_NOTMODIFIED} or (old.signature = new_signature) is not null)"""
    changed = f"({has_changed('old', 'new_signature', 'new_content_hash')} is true)::integer"
    gap = f"((time - old.last_fetch_time) / {SECOND})"
    fading = f"{_KEPT_PER_FETCH} * exp(-{gap} / {_INTERVALS_REMEMBERED * config.max_interval})"
    news = (changed, f"{changed} * {gap}", f"(1 - {changed}) * {gap}")
    sums = (
        f"if({is_comparable}, coalesce(old.{name}, 0) * {fading} + {added}, old.{name}) as {name}"
        for name, added in zip(_SUMS, news, strict=True)
    )
    return ", ".join([kept, *sums])
