"""Counts each site's fetches, so that generate can tell at little cost which sites are due for review."""

from __future__ import annotations

from collections.abc import Sequence

import pyarrow as pa

from nutchscrapy.steps.traps.patterns import site_of
from nutchscrapy.steps.traps.verdicts import stored_verdicts
from nutchscrapy.store import sql
from nutchscrapy.store.segment import Segment, rows_of
from nutchscrapy.store.table import CrawlDb

SITES = pa.schema(
    {
        "site": pa.string(),
        "fetched": pa.int64(),
        # The count, with what is about to be listed, at which it is next reviewed.
        "review_at": pa.int64(),
        # When its held-back URLs were last sampled. Null unless it has a trap.
        "sampled_time": pa.int64(),
    }
)


def stored_sites(crawldb: CrawlDb) -> str:
    return sql.parquet(crawldb.paths("sites"), SITES)


def save_sites(db: sql.Database, crawldb: CrawlDb, rows: str) -> None:
    crawldb.stage({"sites": [crawldb.save_query(db, "sites", f"from {sql.conformed(rows, SITES)}")]})


def merge_findings(db: sql.Database, merged: CrawlDb, inputs: Sequence[CrawlDb]) -> None:
    """Stage what several crawldbs have learned, without which their marks could never be lifted."""
    if not any(table.files("sites") for table in inputs):
        return
    sites = " union all ".join(f"from {stored_sites(table)}" for table in inputs)
    firsts = (
        f"select distinct on (site) * from ({sites}) order by site, sampled_time nulls last, fetched desc"
    )
    save_sites(db, merged, f"select * replace (null as review_at) from ({firsts})")
    verdicts = " union all ".join(f"from {stored_verdicts(table)}" for table in inputs)
    newest = f"select distinct on (pattern) * from ({verdicts}) order by pattern, fetched desc"
    rounds = max(table.state.get("rounds", 0) for table in inputs)
    merged.stage({"patterns": [merged.save_query(db, "patterns", newest)]}, rounds=rounds)


def new_by_site(listed: str) -> str:
    """SQL for how many of a list's URLs each site has that were never tried: `site`, `listed`."""
    hosts = f"select host, count(*) as listed from {listed} where last_fetch_time is null group by host"
    return f"(select {site_of('host')} as site, sum(listed) as listed from ({hosts}) group by 1)"


def count_round(db: sql.Database, crawldb: CrawlDb, segments: list[Segment]) -> None:
    """Stage the counts after segments that are applied for the first time."""
    counted = f"""
        select * exclude (listed) replace (coalesce(fetched, 0) + coalesce(listed, 0) as fetched)
        from {stored_sites(crawldb)} full join {new_by_site(rows_of(segments, "generate"))} using (site)"""
    save_sites(db, crawldb, counted)
    crawldb.stage(rounds=crawldb.state.get("rounds", 0) + 1)
