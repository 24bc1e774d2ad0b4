"""Before a list is made, corrects the rows that the segments, rules or clock no longer bear out."""

from __future__ import annotations

import logging

from nutchscrapy import clock
from nutchscrapy.status import Status
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.upkeep import change_rows
from nutchscrapy.steps.validators import link_rules
from nutchscrapy.store.changes import had_page
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import Segment, rows_of, segments_in
from nutchscrapy.store.stored_pages import watching
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.text import counted

logger = logging.getLogger("nutchscrapy")

# Clocks that are a little apart, or are corrected, do no harm.
CLOCK_SLACK = 600 * clock.SECOND
_NO_VALIDATORS = "null as etag, null as last_modified"


def correct_stale(step: Step[CrawlDb], segments: Folder) -> None:
    """Commit the corrections, if there are any."""
    before = step.table.manifest
    _after_new_rules(step)
    _after_lost_segments(step, segments)
    _after_clock_jump(step)
    if step.table.manifest != before:
        step.table.commit()


def lost_segments(crawldb: CrawlDb, segments: Folder) -> set[str]:
    """The identities of the applied segments that are gone, and that nothing has accounted for."""
    names = set(segments.names())
    unknown = crawldb.state.get("applied", {}).keys() - crawldb.state.get("emptied", ())
    lost = {identity for identity in unknown if identity.rpartition("-")[0] not in names}
    return lost - {each.identity for each in segments_in(segments, missing_ok=True)} if lost else lost


def missing_pages(crawldb: CrawlDb, segments: list[Segment]) -> str:
    """SQL for the pages whose last body no segment holds. Format 1 knows when it was first seen."""
    stored = f"""
        select url, fetch_time as time from {rows_of(segments, "fetch")}
        where status = {Status.FETCH_SUCCESS} and moved is not true"""
    return f"""
        select url, host from (from {crawldb.rows()} page where {had_page("page")}) page
        anti join ({stored}) got
            on got.url = page.url and coalesce(time = body_time, time >= modified_time)"""


def fetched_in_future(now: int) -> str:
    """SQL for whether a row was written under a clock that was ahead."""
    first_due = f"if(status = {Status.DB_UNFETCHED} and retries = 0, fetch_time, null)"
    return f"coalesce(last_fetch_time, {first_due}) > {now + CLOCK_SLACK}"


def _after_new_rules(step: Step[CrawlDb]) -> None:
    """A 304 brings no links, so those that the old rules refused would never be found."""
    crawldb, rules = step.table, link_rules(step.job.config, step.table)
    if crawldb.state.get("link_rules") != rules and crawldb.state.get("applied"):
        validated = f"select url, host from {crawldb.rows()} where coalesce(etag, last_modified) is not null"
        change_rows(step, validated, _NO_VALIDATORS)
    crawldb.stage(link_rules=rules)


def _after_lost_segments(step: Step[CrawlDb], segments: Folder) -> None:
    crawldb = step.table
    if is_copy := crawldb.state.get("copied"):
        crawldb.stage(copied=False)
    if not (lost := lost_segments(crawldb, segments)):
        return
    # Whoever keeps segments in several folders has lost nothing.
    is_whole = CrawlFolder(crawldb.folder.parent).segments.way_to(segments) == "."
    refetches = is_whole and not is_copy and step.job.config.refetch_missing
    due = f", least(fetch_time, {step.now}) as fetch_time" if refetches else ""
    with watching([segments]):
        missing = missing_pages(crawldb, segments_in(segments, missing_ok=True))
        count = change_rows(step, missing, _NO_VALIDATORS + due)
    if count and refetches:
        logger.warning(
            "%s missing from %s, with the newest copies of %s, which will be fetched again",
            *(counted(len(lost), "segment"), segments, counted(count, "page")),
        )
    crawldb.stage(emptied=[*crawldb.state.get("emptied", ()), *sorted(lost)])


def _after_clock_jump(step: Step[CrawlDb]) -> None:
    crawldb, now = step.table, step.now
    ends = (ended for _, ended in crawldb.state.get("past_runs", ()))
    if crawldb.state.get("latest", max(ends, default=0)) <= now + CLOCK_SLACK:
        return
    ahead = f"select url, host from {crawldb.rows()} where {fetched_in_future(now)}"
    # When they were really fetched is unknown, so they count as old.
    long_ago = f"if(last_fetch_time is null, null, {now - clock.DAY}) as last_fetch_time"
    if count := change_rows(step, ahead, f"{now} as fetch_time, {long_ago}, {_NO_VALIDATORS}"):
        logger.warning("The clock has gone back: %s dated in the future, and now due", counted(count, "URL"))
    crawldb.stage(latest=now)
