"""A crawl at a glance, for the summary at the end of a run."""

from __future__ import annotations

from dataclasses import dataclass

from nutchscrapy import clock
from nutchscrapy.status import CALLBACK_FAILED, HAS_CONTENT, Status
from nutchscrapy.steps.job import Job
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.segment import segments_in
from nutchscrapy.store.table import CrawlDb, HostDb, LinkDb

_SHARES_OF_INTERVAL, _LONGEST_WAIT = 3, clock.HOUR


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

    @property
    def pages(self) -> int:
        return sum(self.statuses.get(status, 0) for status in HAS_CONTENT)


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


def gathered_time(job: Job, crawldb: CrawlDb, looked_at: int, fetched_since: int, refetch: int | None) -> int:
    """When the pages that have begun to fall due since generate looked will be worth a round; 0 for now.

    A refetch may wait for others, by a share of its interval. A new URL does not, nor does what a round
    had no room for.
    """
    due = "fetch_time"
    if refetch:
        due = f"least(fetch_time, if(last_fetch_time >= {fetched_since}, last_fetch_time + {refetch}, null))"
    patience = f"least((due - coalesce(last_fetch_time, due)) // {_SHARES_OF_INTERVAL}, {_LONGEST_WAIT})"
    with job.queries(crawldb) as db:
        first, last, has_backlog = db.execute(f"""
            with known as (select host, last_fetch_time, {due} as due from {crawldb.rows()}),
            coming as (from known where due > {looked_at})
            select min(due), max(due), exists (
                from known where due <= {looked_at}
                    and host in (select host from known where last_fetch_time >= {looked_at}))
            from coming where due <= (select min(due + greatest({patience}, 0)) from coming)""").fetchall()[0]
    return int(last) if first and first <= clock.now() and not has_backlog else 0


def sizes(crawl: CrawlFolder, pages: int) -> tuple[int, int]:
    """The bytes of the segments and the main tables, and about how many of them prune would free.

    `pages` is how many URLs have been fetched.
    """
    segments = segments_in(crawl.segments, missing_ok=True)
    with (
        CrawlDb.read(crawl.crawldb, missing_ok=True) as crawldb,
        LinkDb.read(crawl.linkdb, missing_ok=True) as linkdb,
    ):
        tables = crawldb.size + linkdb.size
    stored = sum(segment.size for segment in segments)
    past = sum(file.size for segment in segments for file in segment.files("past"))
    versions = sum(segment.count("parse") for segment in segments)
    replaced = max(0, versions - pages)
    return tables + stored, past + (stored - past) * replaced // max(versions, 1)
