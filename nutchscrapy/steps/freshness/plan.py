"""Keeps a price for fetches in the crawldb, and gives pages their due times by it."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

from nutchscrapy.config import Config
from nutchscrapy.config.areas.freshness import FRESHNESS
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.freshness import model
from nutchscrapy.steps.freshness.model import IS_SCHEDULED, WEIGHT
from nutchscrapy.steps.freshness.prices import BUSY_HOSTS, DAY_SECONDS, level_for
from nutchscrapy.store import sql
from nutchscrapy.store.table import CrawlDb

logger = logging.getLogger("nutchscrapy")

# Planning reads the whole crawldb, so a large one waits until one row in so many has been fetched.
ROWS_PER_FETCH = 16
SMALL_ROWS = 20_000
# A due time is rewritten only if its interval is out by this factor.
_DRIFT = 1.15


@dataclass(frozen=True, slots=True)
class Plan:
    settings: list[float]
    # The seconds between fetches if every page had an equal share.
    usual: float
    # The price of a fetch is 2 ** level.
    level: float
    # It doubles with each plan, so that a few pages among many unfetched URLs are soon planned for again.
    most_fetches: int
    fetches_since: int = 0

    @classmethod
    def of(cls, crawldb: CrawlDb) -> Plan | None:
        return cls(**state) if (state := crawldb.state.get("freshness")) else None


def scheduled(step: Step[CrawlDb], fetched: str) -> str:
    """Rows that have just been fetched, with the due times that the plan gives them."""
    config = step.job.config
    if config.schedule != FRESHNESS or not (plan := Plan.of(step.table)):
        return fetched
    return f"""
        select * exclude (wait) replace (
            if({IS_SCHEDULED}, {model.due(config)}, fetch_time) as fetch_time,
            if({IS_SCHEDULED}, round(wait), fetch_interval) as fetch_interval)
        from {_with_wait(step, plan, f"({fetched})")}"""


def replan(step: Step[CrawlDb], fetches: int = 0) -> bool:
    """Count a round's fetches, and stage a new plan if it is time for one. Return whether it was."""
    crawldb, config = step.table, step.job.config
    plan, settings = Plan.of(crawldb), _settings(config)
    if config.schedule != FRESHNESS:
        if plan and fetches:
            crawldb.stage({"busy_hosts": []}, freshness=None)
        return False
    is_new = plan is None or plan.settings != settings
    if plan and not is_new:
        plan = replace(plan, fetches_since=plan.fetches_since + fetches)
        enough = min(plan.most_fetches, (len(crawldb) - SMALL_ROWS) // ROWS_PER_FETCH)
        if not fetches or plan.fetches_since < enough:
            crawldb.stage(freshness=asdict(plan))
            return False
    if not (pages := sum(step.map(_count_pages, zip(step.spans())))):
        return False
    budget = config.freshness_budget or pages * DAY_SECONDS / max(config.fetch_interval, 1)
    usual = min(max(pages * DAY_SECONDS / budget, model.shortest(config)), config.max_interval)
    least = pages * DAY_SECONDS / config.max_interval
    if is_new and 0 < config.freshness_budget < least:
        logger.warning(
            "db.fetch.interval.max takes %.3g refetches a day, which is over the budget of %g: raise either",
            *(least, budget),
        )
    most_fetches = min(max(pages, 2 * plan.most_fetches if plan else 0), len(crawldb))
    plan = Plan(settings, usual, level_for(step, usual, budget), most_fetches)
    crawldb.stage(freshness=asdict(plan))
    step.map(partial(_retime, plan=plan), step.parts())
    return True


def _settings(config: Config) -> list[float]:
    intervals = (config.fetch_interval, config.freshness_min, config.max_interval)
    return [config.freshness_budget, *intervals, config.delay, config.queue_concurrency]


def _with_wait(step: Step[CrawlDb], plan: Plan, rows: str) -> str:
    level = f"{plan.level!r}::double"
    if busy := step.table.paths("busy_hosts"):
        rows = f"{rows} left join {sql.parquet(busy, BUSY_HOSTS)} using (host)"
        level = f"greatest({level}, least_level)"
    priced = f"""(
        select *{" exclude (least_level)" if busy else ""}, {WEIGHT} as weight,
            {model.rate(plan.usual)} as rate, {level} as level from {rows})"""
    return f"(select * exclude (weight, rate, level) from {model.with_wait(priced, step.job.config)})"


def _count_pages(step: Step[CrawlDb], parts: Sequence[int]) -> int:
    return sql.count(step.db, f"{step.table.rows_in(parts)} where {IS_SCHEDULED}")


def _retime(step: Step[CrawlDb], part: int, plan: Plan) -> None:
    """Move the due times that the price or a score has made wrong. What is already due stays so."""
    waiting = f"(from {step.table.rows(part)} where {IS_SCHEDULED} and fetch_time > {step.now})"
    moved = f"""
        select url, round(wait) as new_interval, {model.due(step.job.config, step.now)} as new_time
        from {_with_wait(step, plan, waiting)}
        where last_fetch_time is not null
            and round(wait) not between fetch_interval / {_DRIFT} and fetch_interval * {_DRIFT}"""
    if sql.keep(step.db, "moved", moved):
        step.table.check_out(step.db, part, "from moved", joined=True)
        sooner = "if(new_interval < fetch_interval, least(new_time, fetch_time), new_time)"
        rows = f"select * replace (new_interval as fetch_interval, {sooner} as fetch_time) from old"
        step.table.check_in(step.db, part, rows)
