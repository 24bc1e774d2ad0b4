"""A crawl at a glance, for the summary at the end of a run."""

from __future__ import annotations

from dataclasses import dataclass

from nutchscrapy import clock
from nutchscrapy.status import CALLBACK_FAILED, Status
from nutchscrapy.steps.job import Job
from nutchscrapy.store.table import CrawlDb, HostDb


@dataclass(frozen=True, slots=True)
class Overview:
    statuses: dict[Status, int]
    due_now: int
    # Pages left due by a callback that failed.
    unfinished: int
    next_due: int | None
    oldest_fetch: int | None
    # A few of the hosts that have asked for a pause, each with its end, soonest first.
    pauses: list[tuple[str, int]]
    # How many URLs each trap's pattern has held back, most first.
    traps: list[tuple[str, int]]


def overview(job: Job, crawldb: CrawlDb, hostdb: HostDb, now: int = 0, fetched_since: int = 0) -> Overview:
    """As of `now`, if given. `oldest_fetch` is the oldest since `fetched_since`."""
    now = now or clock.now()
    with job.queries(crawldb) as db:
        rows = db.execute(f"""
            select status, count(*),
                count(*) filter (fetch_time <= {now} and trap is null and dropped is not true),
                min(fetch_time) filter (fetch_time > {now}),
                min(last_fetch_time) filter (last_fetch_time >= {fetched_since}),
                count(*) filter (starts_with(protocol_status, '{CALLBACK_FAILED}') and dropped is not true)
            from {crawldb.rows()} group by status order by status""").fetchall()
        held = f"select trap, count(*) from {crawldb.rows()} where trap is not null group by 1"
        traps = db.execute(f"{held} order by 2 desc, 1").fetchall() if crawldb.count("patterns") else []
        pauses = db.execute(f"""
            select host, max(paused_until) from {hostdb.rows()} where paused_until > {now}
            group by host order by 2 limit 3""").fetchall()
    return Overview(
        statuses={Status(row[0]): row[1] for row in rows},
        due_now=sum(row[2] for row in rows),
        unfinished=sum(row[5] for row in rows),
        next_due=min((row[3] for row in rows if row[3]), default=None),
        oldest_fetch=min((row[4] for row in rows if row[4]), default=None),
        pauses=pauses,
        traps=traps,
    )
