"""Which of a spider's stored Requests still count.

A row is `dropped` while nothing asks for it, and `waiting` from being asked for until it is answered. A row
that was injected or pushed is `kept`, and so never dropped.
"""

from __future__ import annotations

from nutchscrapy.status import CALLBACK_FAILED, REQUEST_KEY, Status
from nutchscrapy.steps import upkeep
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.fetchlist import is_held
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.links import IS_WAITING
from nutchscrapy.store import sql
from nutchscrapy.store.segment import Segment, rows_of
from nutchscrapy.store.table import CrawlDb

_MAY_BE_DROPPED = f"(metadata['{REQUEST_KEY}'] is not null and kept is not true)"


def begin_pass(job: Job, crawldb: CrawlDb) -> None:
    """Stage every Request as dropped, and every other URL as waiting."""
    if len(crawldb):
        with Step.begin(job, crawldb) as step:
            step.map(_begin_partition, step.parts())


def _begin_partition(step: Step[CrawlDb], part: int) -> None:
    rows = f"""
        select * replace ({_MAY_BE_DROPPED} as dropped, not {_MAY_BE_DROPPED} as waiting)
        from {step.table.rows_in([part])}"""
    step.table.rewrite(step.db, part, rows)


def count_waiting(job: Job, crawldb: CrawlDb) -> int:
    with job.queries(crawldb) as db:
        return int(sql.value(db, f"select count(*) from {crawldb.rows()} where {IS_WAITING}"))


def settle(step: Step[CrawlDb], segments: list[Segment]) -> None:
    """updatedb's last part, for a spider with callbacks."""
    if not step.table.state.get("pass_started"):
        _drop_unrequested(step, segments)
    elif held := [segment for segment in segments if segment.state.get("held")]:
        # An outage keeps an answer out of the crawldb, but its callback has had it.
        answered = f"""
            select url, host from {rows_of(held, "generate")}
            semi join {rows_of(held, "fetch")} using (url) where waiting and {is_held(step.db, held)}"""
        upkeep.change_rows(step, answered, "false as waiting")


def _drop_unrequested(step: Step[CrawlDb], segments: list[Segment]) -> None:
    """Drop the Requests that the segments' pages made before, and have not made again."""
    answered = f"""
        select url from {rows_of(segments, "fetch")}
        where requests is not null and status != {Status.FETCH_RETRY}
            and not starts_with(protocol_status, '{CALLBACK_FAILED}') and not {is_held(step.db, segments)}
            and url in (select url from {rows_of(segments, "generate")} where last_fetch_time is not null)"""
    if sql.keep(step.db, "answered", answered):
        made = f"select to_url from {rows_of(segments, 'links', 'redirects')}"
        _drop(step, f"parent in (from answered) and url not in ({made})")


def drop_unstarted(step: Step[CrawlDb], started: str) -> None:
    """Drop the Requests of an earlier start() whose URLs the query `started` lacks."""
    _drop(step, f"seed and parent is null and url not in ({started})")


def _drop(step: Step[CrawlDb], condition: str) -> None:
    """With each goes all that only it has asked for."""
    live = f"from {step.table.rows()} where {_MAY_BE_DROPPED} and dropped is not true"
    if sql.keep(step.db, "unwanted", f"select url, host {live} and {condition}"):
        sql.keep(step.db, "parents", f"select url, host, parent {live}")
        found = """
            with recursive found as (
                from unwanted
                union select parents.url, parents.host from parents join found on parent = found.url)
            from found"""
        sql.keep(step.db, "unwanted_all", found)
        upkeep.change_rows(step, "from unwanted_all", "true as dropped")
