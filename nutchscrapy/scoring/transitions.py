"""Nutch's decision table: what one fetch does to a crawldb record."""

from __future__ import annotations

from typing import NamedTuple

from nutchscrapy.clock import DAY, SECOND
from nutchscrapy.config import Config
from nutchscrapy.scoring.schedules import Change, FetchSchedule, Visit, gone_interval
from nutchscrapy.status import Status


class Attempt(NamedTuple):
    url: str
    outcome: int
    time: int
    retries: int
    fetch_interval: int
    modified_time: int
    fixed_interval: int | None
    old_signature: bytes | None
    new_signature: bytes | None
    # Its callback failed, so it must be fetched again.
    is_unfinished: bool = False
    # By its content hashes, if it has an old one and a new one.
    has_changed: bool | None = None


class Decision(NamedTuple):
    url: str
    status: int
    fetch_time: int
    modified_time: int
    fetch_interval: int
    retries: int
    signature: bytes | None


_REDIRECTS: dict[int, Status] = {
    Status.FETCH_REDIR_TEMP: Status.DB_REDIR_TEMP,
    Status.FETCH_REDIR_PERM: Status.DB_REDIR_PERM,
}
_FAILURES = frozenset({Status.FETCH_RETRY, Status.FETCH_GONE, Status.PARSE_FAILED})
_MOST_RETRIES = 127


def decide(attempt: Attempt, schedule: FetchSchedule, config: Config) -> Decision:
    url, outcome, time, retries, interval, modified_time, fixed_interval, old, new, *_ = attempt
    if attempt.is_unfinished:
        return Decision(url, Status.DB_UNFETCHED, time, modified_time, interval, retries, old)
    if outcome in _FAILURES:
        return _after_failure(attempt, config)
    if outcome in _REDIRECTS:
        status, change, signature = _REDIRECTS[outcome], Change.UNKNOWN, old
    elif outcome == Status.FETCH_NOTMODIFIED or (old is not None and old == new):
        status, change, signature = Status.DB_NOTMODIFIED, Change.UNMODIFIED, old
    else:
        status, signature = Status.DB_FETCHED, new
        change = Change.UNKNOWN if old is None or new is None else Change.MODIFIED
    # The status follows the signature, as in Nutch, but the schedule is told only of real changes.
    if attempt.has_changed is not None:
        change = Change.MODIFIED if attempt.has_changed else Change.UNMODIFIED
    plan = schedule.plan(Visit(url, time, change, interval, modified_time, fixed_interval))
    if change is not Change.UNMODIFIED:
        modified_time = plan.modified_time
    return Decision(url, status, plan.due, modified_time, plan.interval, 0, signature)


def _after_failure(attempt: Attempt, config: Config) -> Decision:
    retries, interval = attempt.retries, attempt.fetch_interval
    if attempt.outcome == Status.FETCH_RETRY:
        retries = min(retries + 1, _MOST_RETRIES)
    if attempt.outcome == Status.FETCH_RETRY and retries < config.retry_max:
        status, due = Status.DB_UNFETCHED, attempt.time + DAY
    else:
        status = Status.DB_PARSE_FAILED if attempt.outcome == Status.PARSE_FAILED else Status.DB_GONE
        interval = gone_interval(interval or config.fetch_interval, config.max_interval)
        due = attempt.time + interval * SECOND
    return Decision(attempt.url, status, due, attempt.modified_time, interval, retries, attempt.old_signature)
