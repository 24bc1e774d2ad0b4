"""The crawldb's list of the sites that are in an outage."""

from __future__ import annotations

import pyarrow as pa

from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.urls.hosts import host_of

# A site is listed from the round that finds most of it bad, `since`, until one finds it well.
# It is held until the outage is believed.
OUTAGES = pa.schema(
    {"origin": pa.string(), "since": schemas.TIME, "seen": schemas.TIME, "is_held": pa.bool_()}
)
_SHORTEST_REST, _LONGEST_REST = 600 * clock.SECOND, clock.HOUR


def stored_outages(crawldb: CrawlDb) -> str:
    return sql.parquet(crawldb.paths("outages"), OUTAGES)


def is_believed(config: Config, origin: str, since: int | None) -> bool:
    if any(name.lower().rstrip("/") in (origin, host_of(origin + "/")) for name in config.believed_sites):
        return True
    return clock.now() - (since or clock.now()) >= config.outage_seconds * clock.SECOND


def note_outages(db: sql.Database, crawldb: CrawlDb, segments: list[Segment]) -> None:
    """Stage what these rounds have found."""
    news = {
        origin: (origin, *(times or (None, None)), origin in segment.state.get("held", ()))
        for segment in segments
        for origin, times in segment.state.get("outages", {}).items()
    }
    if rows := list(news.values()):
        sql.load(db, "news", OUTAGES, [schemas.batch_of(rows, OUTAGES)])
        others = f"from {stored_outages(crawldb)} anti join news using (origin)"
        saved = crawldb.save_query(db, "outages", f"{others} union all from news where since is not null")
        crawldb.stage({"outages": [saved] if saved.rows else []})


def resting_sites(crawldb: CrawlDb, now: int, run_started: int | None) -> str:
    """SQL for the origins in an outage that were tried a moment ago.

    A new run tries them all: its user may have just mended the cause. The generate command knows of no runs,
    and tries a seed's site, for which fetch's exit status ends a shell loop.
    """
    rest = f"least(greatest(seen - since, {_SHORTEST_REST}), {_LONGEST_REST})"
    is_no_seed = f"origin not in (select origin from {crawldb.roots()})"
    is_recent = f"seen >= {run_started}" if run_started else is_no_seed
    return f"""
        select origin from {stored_outages(crawldb)}
        where {is_recent} and {now} between seen and seen + {rest} and is_held"""
