"""mergedb and mergelinkdb: several tables into a new one."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

from nutchscrapy import clock
from nutchscrapy.errors import InputError
from nutchscrapy.status import Status
from nutchscrapy.steps import upkeep
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.invertlinks import invertlinks
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.traps.sites import merge_findings
from nutchscrapy.store import sql
from nutchscrapy.store.exchange import Exchange, Piece
from nutchscrapy.store.state import State
from nutchscrapy.store.table import CrawlDb, LinkDb, Table

_NARROWEST_FIRST = ("prefix", "host", "domain", "any")
# What Nutch keeps in a record's metadata, so that a loser fills in what the winner lacks.
_FILLED = (
    *("protocol_status", "http_status", "response_ms", "content_type"),
    *("repr_url", "fixed_interval", "max_depth"),
)
# Nutch has only the due time less the interval, which is too early for a page that a sitemap has made due.
_LAST_FETCH = f"""if(status = {Status.DB_UNFETCHED}, 0,
    coalesce(last_fetch_time, fetch_time - fetch_interval::bigint * {clock.SECOND}))"""


def mergedb(
    job: Job, merged: CrawlDb, inputs: Sequence[CrawlDb], *, normalize: bool = False, filter: bool = False
) -> None:
    """`merged` is new, and open for writing."""
    state = _crawl_state(inputs)
    normalize, filter = normalize or job.config.crawldb_normalize, filter or job.config.crawldb_filter
    with Step.begin(job, merged) as step:
        rows = step.exchange("records")
        parts = [(number, *each) for number, table in enumerate(inputs) for each in _parts_of(table)]
        step.map(partial(_cut_records, out=rows, normalize=normalize, filter=filter), parts)
        step.make_room(rows.rows)
        step.map(_merge_records, step.pieces(rows))
        roots = " union ".join(f"from {table.roots()}" for table in inputs)
        merged.stage({"roots": [merged.save_query(step.db, "roots", f"from ({roots}) order by all")]})
        merge_findings(step.db, merged, inputs)
    merged.commit(**state)


def mergelinkdb(
    job: Job, merged: LinkDb, inputs: Sequence[LinkDb], *, normalize: bool = False, filter: bool = False
) -> None:
    """`merged` is new, and open for writing."""
    with Step.begin(job, merged) as step:
        rows = step.exchange("links")
        step.map(partial(_cut_links, out=rows), [each for table in inputs for each in _parts_of(table)])
        step.make_room(rows.rows)
        step.map(_merge_links, step.pieces(rows))
    choices = inputs[0].state.get("choices")
    merged.stage(
        applied=_applied([table for table in inputs if table.state.get("choices") == choices]),
        choices=choices,
        inlinks_bound=sum(table.state.get("inlinks_bound", 0) for table in inputs),
    )
    invertlinks(job, merged, [], normalize=normalize, filter=filter)


def _parts_of(table: Table) -> list[tuple[Table, int]]:
    return [(table.check_fully(), part) for part in range(table.partitions)]


def _applied(tables: Sequence[Table]) -> dict[str, int]:
    versions = [pair for table in tables for pair in table.state.get("applied", {}).items()]
    return dict(sorted(versions))


def _crawl_state(inputs: Sequence[CrawlDb]) -> State:
    def values(key: str) -> list[Any]:
        return [value for table in inputs if (value := table.state.get(key))]

    if len(spiders := sorted(set(values("spider")))) > 1:
        raise InputError(f"the crawldbs belong to different spiders: {', '.join(map(repr, spiders))}")
    kept = ("spider", "has_callbacks", "dedup", "has_near", "past_runs")
    scope = max((table.state.get("scope", "any") for table in inputs), key=_NARROWEST_FIRST.index)
    return cast(State, {key: values(key)[0] for key in kept if values(key)}) | {
        "scope": scope,
        "copied": True,
        "applied": _applied(inputs),
        "emptied": sorted({identity for each in values("emptied") for identity in each}),
    }


def _cut_records(
    step: Step[CrawlDb], number: int, table: CrawlDb, part: int, out: Exchange, normalize: bool, filter: bool
) -> None:
    config = step.job.config
    purged = (
        [0] + [Status.DB_GONE.value] * config.purge_gone + [Status.DB_ORPHAN.value] * config.purge_orphans
    )
    rows = f"(select *, {number} as input from {table.rows(part)} where status not in {purged})"
    if (normalize or filter) and upkeep.find_changes(
        step.db, f"select url from {rows}", step.job.rules, normalize=normalize, filter=filter
    ):
        rows = f"(select * replace ({sql.host_of('url')} as host) from {upkeep.with_changes(rows, 'url')})"
    out.add(step.db, f"from {rows}")


def _merge_records(step: Step[CrawlDb], part: int, piece: Piece) -> None:
    db, records = step.db, piece.load(step.db)
    # Only narrow columns are ranked, and only the losers that add something are gathered.
    order = f"partition by url order by {_LAST_FETCH} desc, fetch_time desc, input, score desc, depth"
    losers = f"""
        select rowid as id, first(rowid) over rivals as winner, row_number() over rivals as place
        from {records} where hash(url) in (select hash(url) from {records} group by 1 having count(*) > 1)
        window rivals as ({order}) qualify place > 1"""
    rows = f"select * exclude (input) from {records}"
    if sql.keep(db, "losers", losers):
        sql.keep(db, "extras", _extras(records))
        filled = ", ".join(f"coalesce(won.{name}, extra.{name}) as {name}" for name in _FILLED)
        # A stored body that differs from the winner's must not pass for it after a 304.
        validators = ", ".join(f"if(differs, null, {name}) as {name}" for name in ("etag", "last_modified"))
        rows = f"""
            select won.* exclude (input) replace (
                {filled}, {validators}, {sql.overlaid("extra.metadata", "won.metadata")} as metadata,
                won.seed or coalesce(extra.seed, false) as seed, least(won.depth, extra.depth) as depth,
                won.vouched or coalesce(extra.vouched, false) as vouched,
                if(extra.asked_for, null, trap) as trap, {upkeep.unmarked("is_disputed")})
            from {records} won left join extras extra on extra.winner = won.rowid
            where won.rowid not in (select id from losers)"""
    step.table.rewrite(db, part, rows)
    db.execute(f"drop table {records}")


def _extras(records: str) -> str:
    """SQL for what each winner takes from the records that it beat."""
    differs = "lost.signature != won.signature and coalesce(won.etag, won.last_modified) is not null"
    is_disputed = "lost.duplicate_of is distinct from won.duplicate_of and won.duplicate_of is not null"
    asked_for = "won.trap is not null and (lost.seed or lost.parent is null)"
    adds = [
        *(is_disputed, asked_for),
        *(f"won.{name} is null and lost.{name} is not null" for name in _FILLED),
        *("lost.seed > won.seed", "lost.vouched > won.vouched", "lost.depth < won.depth", differs),
        "not list_has_all(coalesce(map_keys(won.metadata), []), map_keys(lost.metadata))",
    ]
    filled = ", ".join(f"arg_min(lost.{name}, place) as {name}" for name in _FILLED)
    maps = "list(lost.metadata order by place desc) filter (lost.metadata is not null)"
    return f"""
        select winner, {filled}, bool_or(lost.seed) as seed, bool_or(lost.vouched) as vouched,
            min(lost.depth) as depth, bool_or({differs}) as differs,
            bool_or({is_disputed}) as is_disputed, bool_or({asked_for}) as asked_for,
            list_reduce({maps}, lambda under, above: map_concat(under, above)) as metadata
        from losers join {records} lost on lost.rowid = id join {records} won on won.rowid = winner
        where {" or ".join(adds)} group by winner"""


def _cut_links(step: Step[LinkDb], table: LinkDb, part: int, out: Exchange) -> None:
    out.add(step.db, f"from {table.rows(part)}")


def _merge_links(step: Step[LinkDb], part: int, piece: Piece) -> None:
    links = piece.load(step.db)
    distinct = f"select from_url, to_url, anchor, host, max(segment) as segment from {links} group by all"
    step.table.rewrite(step.db, part, distinct)
