"""Keeps the start of generate's ranking beside each base, so that a small round need not read the rest.

A base's cache holds each of its rows that ranks above one cut and falls due within one window of time. Rows
that have changed since are in the deltas, so the caches and deltas together hold every due row above the cut.
A cache's file has the role `head-N`, and the state's key `heads` describes them all.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import duckdb

from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.steps import fetchlist
from nutchscrapy.steps.executor import Source, Step
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.ranking import Cut, leading
from nutchscrapy.store import sql
from nutchscrapy.store.table import CrawlDb

# A smaller crawldb is read whole in about the time that using the cache takes.
LEAST_ROWS = 600_000
# The cache is made to last for so many rounds, and only if those need at most one row in `RARITY`.
ROUNDS = 16
RARITY = 16
_MINUTE = 60 * clock.SECOND
_LONGEST_WINDOW = 30 * clock.DAY


class Due(NamedTuple):
    horizon: int
    refetch_before: int | None

    def sql(self, config: Config) -> str:
        return f"({fetchlist.is_due(config, self.horizon, self.refetch_before)} and trap is null)"

    def later(self, wait: int) -> Due:
        return Due(self.horizon + wait, None if self.refetch_before is None else self.refetch_before + wait)


@dataclass(frozen=True, slots=True)
class RankingCache:
    order: str
    # None: the cache has every row that is due.
    cut: Cut | None
    # The window ends at `until`. What is due after `far` is too far off to be right, and so is due now.
    until: Due
    far: int
    due_rows: int = 0

    @classmethod
    def of(cls, state: dict[str, Any]) -> RankingCache:
        cut = Cut(float(state["cut"][0]), state["cut"][1]) if state["cut"] else None
        return cls(state["order"], cut, Due(*state["until"]), state["far"])

    def state(self) -> dict[str, Any]:
        cut = [repr(self.cut.sort_value), self.cut.tie] if self.cut else None  # JSON has no infinity
        return {"order": self.order, "cut": cut, "until": list(self.until), "far": self.far}

    def serves(self, job: Job, due: Due) -> bool:
        stale = self.until.refetch_before
        return (
            self.order == _order(job)
            and due.horizon <= self.until.horizon
            and _far(job, due) >= self.far
            and (due.refetch_before is None or (stale is not None and due.refetch_before <= stale))
        )

    def condition(self, job: Job) -> str:
        above = self.cut.above(_sort_value(job)) if self.cut else "true"
        return f"{above} and ({self.until.sql(job.config)} or fetch_time > {self.far})"


def with_sort_value(job: Job, rows: str) -> str:
    return f"select *, {_sort_value(job)} as sort_value from ({rows})"


def scan(step: Step[CrawlDb], sources: Sequence[Source], columns: str, tail: str) -> str:
    """A `ranking.Scan` of some sources."""
    return step.gather(
        "scan", [partial(_select, columns=columns, source=each, tail=tail) for each in sources]
    )


def ranking_cache_for(step: Step[CrawlDb], due: Due, reach: int) -> RankingCache | None:
    """Commit a cache that holds `reach` due rows, or all. None if it would save too little."""
    crawldb, job = step.table, step.job
    if len(crawldb) < LEAST_ROWS or job.scoring.has("sort_value"):
        return None
    cache = _still_useful(step, due, reach)
    if cache is None:
        if crawldb.state.get("heads"):
            crawldb.stage({f"head-{part}": [] for (part,) in step.parts()}, heads=None)
        cache = _planned(step, due, reach)
    if cache:
        uncached = [(part,) for (part,) in step.parts() if not crawldb.files(f"head-{part}")]
        step.map(partial(_save, condition=cache.condition(job)), uncached)
        crawldb.stage(heads=cache.state())
    if "heads" in crawldb.state:
        crawldb.commit()
    return cache


def _still_useful(step: Step[CrawlDb], due: Due, reach: int) -> RankingCache | None:
    if not (
        (state := step.table.state.get("heads")) and (cache := RankingCache.of(state)).serves(step.job, due)
    ):
        return None
    most = 2 * len(step.table) // RARITY
    found = _count(step, _due_rows(step, due, cached=True), cache.cut, most + 1)
    return replace(cache, due_rows=found) if (reach if cache.cut else 0) <= found <= most else None


def _planned(step: Step[CrawlDb], due: Due, reach: int) -> RankingCache | None:
    job, most, rows = step.job, len(step.table) // RARITY, _due_rows(step, due, cached=False)
    if (found := reach * ROUNDS) <= most:
        cut = leading(step.db, partial(scan, step, rows), found)
    elif (found := _count(step, rows, None, most + 1)) <= most:
        cut = None
    else:
        return None
    return RankingCache(_order(job), cut, due.later(_window(step, due, cut, most)), _far(job, due), found)


def _window(step: Step[CrawlDb], due: Due, cut: Cut | None, most: int) -> int:
    """For how long the cache can last, if at most so many of its rows are to come due in that time."""
    wait = f"fetch_time - {due.horizon}"
    if due.refetch_before is not None:
        wait = f"least({wait}, last_fetch_time - {due.refetch_before})"
    config, above = step.job.config, Cut(cut.sort_value).above() if cut else "true"
    coming = f"fetch_time > {due.horizon} and {due.later(_LONGEST_WINDOW).sql(config)} and {above}"
    rows = [partial(_rows, parts=span, condition="true", cached=False) for span in step.spans()]
    minutes = scan(
        step, rows, f"({wait}) // {_MINUTE} as minute, count(*) as rows", f"where {coming} group by 1"
    )
    reached = f"select minute, sum(rows) over (order by minute) as rows from {minutes} where minute >= 0"
    too_many = sql.value(step.db, f"select min(minute) from ({reached}) where rows > {most}")
    return _LONGEST_WINDOW if too_many is None else max(0, int(too_many) * _MINUTE - 1)


def _count(step: Step[CrawlDb], rows: list[Source], cut: Cut | None, most: int) -> int:
    tail = f"where {cut.above() if cut else 'true'} limit {most}"
    limited = [partial(_select, columns="1", source=each, tail=tail) for each in rows]
    return int(sql.value(step.db, f"select sum(rows) from {scan(step, limited, 'count(*) as rows', '')}"))


def _due_rows(step: Step[CrawlDb], due: Due, cached: bool) -> list[Source]:
    condition = due.sql(step.job.config)
    return [partial(_rows, parts=span, condition=condition, cached=cached) for span in step.spans()]


def _rows(step: Step[CrawlDb], parts: Sequence[int], condition: str, cached: bool) -> str:
    return with_sort_value(step.job, f"from {step.table.rows_in(parts, cached=cached)} where {condition}")


def _select(step: Step[CrawlDb], columns: str, source: Source, tail: str) -> str:
    return f"select {columns} from ({source(step)}) {tail}"


def _save(step: Step[CrawlDb], part: int, condition: str) -> None:
    step.table.save_cache(step.db, part, condition)


def _sort_value(job: Job) -> str:
    return f"({job.scoring.sort_sql})::float"


def _order(job: Job) -> str:
    """What the ranking depends on. Another DuckDB may hash URLs differently."""
    return f"{job.scoring.sort_sql}; DuckDB {duckdb.__version__}"


def _far(job: Job, due: Due) -> int:
    return due.horizon + job.config.max_interval * clock.SECOND
