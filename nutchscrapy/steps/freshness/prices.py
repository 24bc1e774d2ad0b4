"""The least price of a fetch at which pages ask for no more than their host, or the budget, can give."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.freshness import model
from nutchscrapy.steps.freshness.model import IS_SCHEDULED, LEVELS, WEIGHT
from nutchscrapy.store import sql
from nutchscrapy.store.crawl import hostdb_beside
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.table import CrawlDb, HostDb

DAY_SECONDS = clock.DAY // clock.SECOND
BUSY_HOSTS = pa.schema({"host": pa.string(), "least_level": pa.float64()})
# The rest of a host's time is left for its new URLs, its failures and the gaps between rounds.
_HOST_SHARE = 0.5
# The search tries so many levels at once, then as many between the best two.
_TRIES, _PASSES = 24, 3
# Pages that are alike are priced together.
_KINDS = pa.schema(dict.fromkeys(("least_level", "pages", "weight", "rate", "first", "last"), pa.float64()))
# Pages pile up just past the price, as they are seldom fetched there, so `last` is cut finely.
_ALIKE = "round(log2(weight)), round(16 * last)"
_TOTALS = """
    sum(pages)::double as pages, wavg(weight, pages) as weight, wavg(rate, pages) as rate,
    min(first) as first, max(last) as last"""
# A kind's pages are given up evenly between two levels. Counted all at once, they could take twice the limit.
_KEPT = "least(greatest((last - level) / greatest(last - first, 1e-9), 0), 1)"


def level_for(step: Step[CrawlDb], usual: float, budget: float) -> float:
    """The level of price that spends the budget. Stages the hosts that need a higher one."""
    db, config = step.db, step.job.config
    with HostDb.read(hostdb_beside(step.table.folder), missing_ok=True) as hostdb:
        slow = f"from {hostdb.rows()} where crawl_delay > {config.delay}"
        sql.keep(db, "delays", f"select host, max(crawl_delay) as crawl_delay {slow} group by host")
    step.broadcast("delays")
    busy: list[DataFile] = []

    def kinds() -> Iterator[pa.Table]:
        for found, hosts in step.each(partial(_survey, usual=usual, budget=budget), step.parts()):
            busy.extend(hosts)
            yield found

    sql.load(db, "surveyed", _KINDS, kinds())
    step.table.stage({"busy_hosts": busy})
    _search(db, config, f"(select '' as host, {budget!r}::double as most, * from surveyed)")
    return float(sql.value(db, "select level from levels"))


def _survey(step: Step[CrawlDb], part: int, usual: float, budget: float) -> tuple[pa.Table, list[DataFile]]:
    db, config = step.db, step.job.config
    pages = f"(from {step.table.rows(part)} where {IS_SCHEDULED})"
    # A delay runs from the end of a response. With none, a host has several requests out.
    delay = f"coalesce(crawl_delay, {config.delay})"
    turn = f"if({delay} > 0, {delay} + response, response / {config.queue_concurrency})"
    hosts = f"""
        select host, count(*) as pages, greatest(avg(response_ms), 1) / 1000 as response
        from {pages} group by host"""
    limited = f"""
        select host, {_HOST_SHARE * DAY_SECONDS} / {turn} as most
        from ({hosts}) left join delays using (host)
        where most < least({budget!r}, pages * {DAY_SECONDS / model.shortest(config)})"""
    # Hosts that cannot reach their limit need not be told apart.
    kinds = f"""
        select if(most is null, '', host) as host, most, null::double as least_level, {_TOTALS}
        from (
            select host, 1 as pages, {WEIGHT} as weight, {model.rate(usual)} as rate,
                {model.last_level()} as last, last as first
            from {pages})
        left join ({limited}) using (host) group by 1, 2, {_ALIKE}"""
    sql.keep(db, "kinds", kinds)
    if not sql.count(db, "kinds where most is not null"):
        return sql.fetch(db, "select * exclude (host, most) from kinds"), []
    _search(db, config, "(from kinds where most is not null)")
    busy = step.table.save_query(db, "busy_hosts", "select host, level as least_level from levels")
    merged = f"""
        select level as least_level, {_TOTALS} from kinds left join levels using (host)
        group by level, {_ALIKE}"""
    return sql.fetch(db, merged), [busy]


def _search(db: sql.Database, config: Config, kinds: str) -> None:
    """Fill `levels` with the least `level` at which each `host` asks for at `most` so many fetches a day."""
    bounds = f"(select distinct host, {LEVELS.stop}::double as level from {kinds})"
    stride = float(len(LEVELS))
    for _ in range(_PASSES):
        stride /= _TRIES
        tried = f"""(
            select kinds.*, bounds.level - cut * {stride!r}::double as tried, cut,
                greatest(tried, least_level) as level
            from {kinds} kinds join {bounds} bounds using (host), range({_TRIES}) cuts (cut))"""
        fitting = f"""
            select host, tried from {model.with_wait(tried, config, _KEPT)}
            group by host, most, cut, tried
            having cut = 0 or sum(pages * {DAY_SECONDS} / wait) <= most"""
        sql.keep(db, "levels", f"select host, min(tried) as level from ({fitting}) group by host")
        bounds = "levels"
