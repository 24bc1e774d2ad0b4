"""A segment's fetch lists: the first from generate, then one for each hop of redirects."""

from __future__ import annotations

import pyarrow as pa

from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.status import LinkKind, Status
from nutchscrapy.steps import upkeep
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.links import IS_WAITING, PRIORITY, gather_targets, new_rows, requested_columns
from nutchscrapy.steps.outages.record import stored_outages
from nutchscrapy.steps.scope import drop_outside, keep_inside, scope_of
from nutchscrapy.steps.validators import link_rules, with_trusted_validators
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.segment import Segment, later_segments, name_after, rows_of
from nutchscrapy.store.table import CrawlDb

_HOSTS_AT_ONCE = 10_000
_HELD = pa.schema({"segment": pa.string(), "origin": pa.string()})


def is_due(config: Config, horizon: int, refetch_before: int | None) -> str:
    due = f"fetch_time <= {horizon} or {is_too_far_off(config, horizon)}"
    return f"({due})" if refetch_before is None else f"({due} or last_fetch_time < {refetch_before})"


def is_too_far_off(config: Config, horizon: int) -> str:
    return f"fetch_time > {horizon + config.max_interval * clock.SECOND}"


def waiting(pass_started: int | None) -> str:
    """SQL for a listed row's `waiting`, by which updatedb knows that a pass has had its answer."""
    return f"{'true' if pass_started else 'null'}::boolean as waiting"


def save(
    db: sql.Database, job: Job, segment: Segment, crawldb: CrawlDb, rows: str, generated: int
) -> DataFile:
    """Write a list in which hosts take turns, so that any stretch of it keeps many hosts busy."""
    rows = with_trusted_validators(job.config, rows, generated)
    # A seed's site may move to https, but what is meant for an https seed is never sent in the clear.
    origins = "unnest([origin, replace(origin, 'http://', 'https://')])"
    seed_sites = f"select {origins} from {crawldb.roots()} where injected"
    listed = f"select * replace ({sql.origin_of('url')} in ({seed_sites}) as seed_site) from ({rows})"
    if crawldb.files("outages"):
        listed = f"""
            select listed.* replace (since as outage_since, seen as outage_seen) from ({listed}) listed
            left join {stored_outages(crawldb)} on origin = {sql.origin_of("url")}"""
    turns = "row_number() over (partition by host order by hash(url)), hash(host)"
    if sql.value(db, f"select count(distinct host) from ({rows})") > _HOSTS_AT_ONCE:
        # In blocks, so that the fetcher can forget one before the next. Long lists come last, and overlap.
        place = f"(row_number() over (order by count(*), hash(host)) - 1) // {_HOSTS_AT_ONCE}"
        blocks = f"select host, {place} as block from ({rows}) group by host"
        listed, turns = f"from ({listed}) join ({blocks}) using (host)", f"block, {turns}"
    if crawldb.state.get("has_callbacks"):
        turns = f"{PRIORITY} desc, {turns}"
    # Filled out last, so that the sort carries no column that it need not.
    filled = f"""
        select * replace (
            vouched or seed_site as vouched, {generated}::bigint as generate_time,
            {sql.quote(segment.name)} as segment)
        from {sql.conformed(f"{listed} order by {turns}", schemas.FETCH_LIST)}"""
    return segment.save_query(db, "generate", filled)


def take_turn(job: Job, segment: Segment) -> None:
    """Before fetching: rename a segment whose URLs a later one has fetched, so that its pages are the newest.

    What those URLs have paid their links since it was generated is not paid again.
    """
    if segment.count("fetch") or not (later := later_segments(segment)):
        return
    with job.queries(segment) as db:
        paying = f"status in ({Status.FETCH_SUCCESS}, {Status.FETCH_REDIR_TEMP}, {Status.FETCH_REDIR_PERM})"
        overtaken = f"""
            select url, max(score) filter ({paying}) as paid_since from {rows_of(later, "fetch")}
            semi join {segment.rows("generate")} using (url) group by url"""
        if not sql.keep(db, "overtaken", overtaken):
            return
        name = name_after(later[-1].name, ())
        rows = f"""
            select listed.* exclude (file_row_number) replace (
                {sql.quote(name)} as segment, greatest(paid, paid_since) as paid,
                if(overtaken.url is null, etag, null) as etag,
                if(overtaken.url is null, last_modified, null) as last_modified)
            from {sql.parquet(segment.paths("generate"), schemas.FETCH_LIST, numbered=True)} listed
            left join overtaken using (url) order by file_row_number"""
        segment.commit({"generate": [segment.save_query(db, "generate", rows)]}, name=name)


def unfetched(job: Job, segment: Segment) -> DataFile | None:
    """The newest list, less what an interrupted fetcher has recorded and what today's URL rules refuse."""
    whole = segment.files("generate")[-1]
    is_begun = segment.count("fetch") != segment.state.get("fetched_before_list", 0)
    with CrawlDb.read(segment.crawldb_folder, missing_ok=True) as crawldb:
        rules = link_rules(job.config, crawldb) if "link_rules" in segment.state else None
        has_new_rules = segment.state.get("link_rules") != rules
        if not (is_begun or has_new_rules):
            return whole
        listed = sql.parquet([segment.path(whole)], schemas.FETCH_LIST, numbered=True)
        # A later segment's page would win, so one that it has fetched is not asked for again.
        done = rows_of([segment, *(later_segments(segment) if is_begun else ())], "fetch")
        with job.queries(segment) as db:
            sql.keep(db, "untried", f"select url from {listed} anti join {done} using (url)")
            if has_new_rules:
                drop_refused(db, job, crawldb, "untried")
            left = f"from {listed} semi join untried using (url) order by file_row_number"
            rest = segment.save_query(db, "rest", f"select * exclude (file_row_number) from ({left})")
    segment.commit({"rest": [rest]})
    return rest if rest.rows else None


def drop_refused(db: sql.Database, job: Job, crawldb: CrawlDb, table: str) -> None:
    """Delete the rows of a temporary table whose `url` the URL filters or the scope refuse."""
    upkeep.find_changes(db, f"select url from {table}", job.rules, normalize=False, filter=True)
    sql.keep(db, table, f"from {table} where url not in (select url from changed where clean is null)")
    if scope := scope_of(db, crawldb):
        keep_inside(db, scope, table)


def add_follow_ups(job: Job, segment: Segment) -> bool:
    """Add the list of where the newest list's URLs redirect: each target once, if it is new or due."""
    config, state, hops = job.config, segment.state, segment.hops
    if hops >= config.redirect_max or not (segment.files("redirects") or state.get("refreshes")):
        return False
    with job.queries(segment) as db, CrawlDb.read(segment.crawldb_folder, missing_ok=True) as crawldb:
        sources = f"""
            select url from {segment.rows("generate")}
            where hops = {hops} and not {stops_redirects(db, [segment])}"""
        moves = f"""
            from {rows_of([segment], "redirects", "links")}
            anti join {segment.rows("generate")} on to_url = url
            where kind != {LinkKind.OUTLINK} and from_url in ({sources})
                and not {stops_redirects(db, [segment], "to_url")}"""
        if not gather_targets(db, f"({moves})", config):
            return False
        drop_outside(db, crawldb, "targets")
        sql.keep(db, "old", f"from {crawldb.rows_of_hosts(db, 'from targets')} semi join targets using (url)")
        pass_started = state.get("pass_started")
        due = IS_WAITING if pass_started else is_due(config, state["due_by"], state["refetch_before"])
        known = f"""
            from (
                select old.* replace (
                    old.score + link.score as score, {requested_columns(state["due_by"])},
                    old.seed or link.seed as seed, old.vouched or link.vouched as vouched,
                    coalesce(link.repr_url, old.repr_url) as repr_url)
                from old join targets link using (url))
            where {due} and dropped is not true"""
        if config.additions_allowed:
            known += f" union all by name {new_rows('(from targets anti join old using (url))', config)}"
        followed = f"""
            select * replace ({waiting(pass_started)}), {hops + 1} as hops
            from {sql.conformed(known, schemas.CRAWLDB)}"""
        if not sql.keep(db, "followed", followed):
            return False
        lists = [*segment.files("generate"), save(db, job, segment, crawldb, "from followed", clock.now())]
    segment.commit({"generate": lists, "rest": []}, fetched_before_list=segment.count("fetch"))
    return True


def stops_redirects(db: sql.Database, segments: list[Segment], url: str = "url") -> str:
    """As `is_held`, but a pass goes wherever today's answers lead its spider."""
    return is_held(db, [each for each in segments if not each.state.get("pass_started")], url)


def is_held(db: sql.Database, segments: list[Segment], url: str = "url") -> str:
    """SQL that is true for a segment's row from an origin whose outage must change nothing."""
    held = [(segment.name, origin) for segment in segments for origin in segment.state.get("held", ())]
    if not held:
        return "false"
    sql.load(db, "held", _HELD, [schemas.batch_of(held, _HELD)])
    return f"(segment || {sql.origin_of(url)} in (select segment || origin from held))"
