"""What the fetcher learns about hosts, and what that means for the next fetch list."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.outages.record import resting_sites, stored_outages
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import CrawlDb, HostDb

# A host that failed in this many rounds in a row is rested, for a time that doubles with each further one.
FAILED_ROUNDS = 2
_FIRST_REST = 600 * clock.SECOND
# A failing host's share of a list that other hosts compete for.
_PROBES = 5
_HOSTS = pa.schema({"host": pa.string()})


def longest_wait(config: Config) -> float:
    """The longest pause, in seconds, that a round sits through."""
    return max(config.max_crawl_delay, config.delay) if config.max_crawl_delay >= 0 else 1e9


def host_limits(
    crawldb: CrawlDb, hostdb: HostDb, config: Config, now: int, run_started: int | None, contested: bool
) -> str:
    """SQL for the origins that may have at `most` so many URLs in a fetch list."""
    failing = f"failed_rounds >= {FAILED_ROUNDS}"
    rest = f"least({_FIRST_REST} * 2 ** least(failed_rounds - {FAILED_ROUNDS}, 10), {clock.DAY})"
    # A new run tries every failing host again: its user may have just mended the cause.
    resting = f"{failing} and failed_at >= {run_started or 0} and {now} - failed_at between 0 and {rest}"
    if crawldb.files("outages"):
        in_outage = f"origin in (select origin from {stored_outages(crawldb)} where is_held)"
        resting = f"if({in_outage}, origin in ({resting_sites(crawldb, now, run_started)}), {resting})"
    # No pause is that long, unless it was noted under a clock that was ahead.
    until = f"max(paused_until) filter (paused_until < {now + 8 * clock.DAY}) over (partition by host)"
    paused = f"{until} > {now + longest_wait(config) * clock.SECOND}"
    outage_hosts = f"select origin, {sql.host_of('origin')} as host from {stored_outages(crawldb)}"
    return f"""
        select origin, host as limited_host, case
            when {paused} or {resting} then 0
            when crawl_delay > {longest_wait(config)} then 1
            when {failing} and {contested} then {_PROBES} end as most
        from {hostdb.rows()} full join ({outage_hosts}) using (origin, host) qualify most is not null"""


def known_hosts(job: Job, hostdb: HostDb, segment: Segment | None, hosts: list[str]) -> list[dict[str, Any]]:
    """The newest record of each origin of these hosts, from the hostdb or the segment being fetched."""
    if not (len(hostdb) or (segment and segment.files("hosts"))):
        return []
    with job.queries(hostdb) as db:
        sql.load(db, "wanted", _HOSTS, [pa.table([hosts], schema=_HOSTS)])
        records = f"from {hostdb.rows_of_hosts(db, 'from wanted')}"
        records += f" union all from {segment.rows('hosts')}" if segment else ""
        rows = sql.fetch(db, _newest(f"from ({records}) semi join wanted using (host)"))
    return list(rows.to_pylist())


def update_hostdb(job: Job, hostdb: HostDb, segment: Segment) -> None:
    """Move the host records that a fetcher has left in its segment into the hostdb."""
    if not segment.files("hosts"):
        return
    with job.queries(hostdb) as db:
        sql.keep(db, "learned", _newest(f"from {segment.rows('hosts')}"))
        _take_learned(db, hostdb)
    segment.commit({"hosts": []})


def remember_servers(job: Job, hostdb: HostDb, records: Sequence[tuple[Any, ...]]) -> None:
    """For what is learned outside any segment."""
    with job.queries(hostdb) as db:
        sql.load(db, "learned", schemas.HOSTDB, [schemas.batch_of(records, schemas.HOSTDB)])
        _take_learned(db, hostdb)


def _take_learned(db: sql.Database, hostdb: HostDb) -> None:
    for part, learned in hostdb.changing(db, "learned"):
        old = sql.conformed("from old", schemas.HOSTDB)
        hostdb.check_in(db, part, _newest(f"from {old} union all from {learned}"))
    hostdb.make_room(db)
    hostdb.commit()


def _newest(records: str) -> str:
    return f"from ({records}) qualify row_number() over (partition by origin order by updated desc) = 1"
