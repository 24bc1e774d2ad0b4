"""generate: the URLs that are due, best first, into new segments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.status import CALLBACK_FAILED
from nutchscrapy.steps import fetchlist
from nutchscrapy.steps.eligibility import row_conditions, score_condition, with_final_sort_value
from nutchscrapy.steps.executor import Source, Step
from nutchscrapy.steps.freshness.plan import replan
from nutchscrapy.steps.hostdb import host_limits
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.links import IS_WAITING, PRIORITY
from nutchscrapy.steps.ranking import BEST_FIRST, Cut, leading
from nutchscrapy.steps.ranking_cache import Due, ranking_cache_for, scan
from nutchscrapy.steps.round_settings import remembered
from nutchscrapy.steps.scope import scope_in
from nutchscrapy.steps.selection import PICKS, RoundBudget, Selection
from nutchscrapy.steps.stale import correct_stale
from nutchscrapy.steps.traps.holdback import choose_around_traps
from nutchscrapy.steps.validators import link_rules
from nutchscrapy.store import sql, views
from nutchscrapy.store.crawl import hostdb_beside
from nutchscrapy.store.exchange import Piece
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import CrawlDb, HostDb
from nutchscrapy.urls.scope import Scope

_HOSTS = pa.schema({"host": pa.string()})
_MOST_CANDIDATES = 1_000_000


@dataclass(frozen=True, slots=True)
class Wanted:
    top_n: int | None = None
    segments: int = 1
    add_days: float = 0
    condition: str | None = None
    filter: bool = True
    # A URL last fetched before this time is due too.
    refetch_before: int | None = None
    # When the crawl that is asking began; None for the generate command.
    run_started: int | None = None
    # For a run that goes on until nothing is due: each URL once, and listings before what they list.
    in_order_once: bool = False
    # Each host gets only what it can serve in so many seconds.
    round_seconds: float | None = None
    # In a pass, exactly the rows that wait for it are due.
    pass_started: int | None = None
    # Every priority that a spider's Requests have, lowest first, if they differ. `generate` fills it in.
    priorities: tuple[int, ...] = ()


def generate(job: Job, crawldb: CrawlDb, segments: Folder, wanted: Wanted) -> list[Folder]:
    """Return the new segments: none if nothing is due."""
    config, made = job.config, []
    with (
        Step.begin(job, crawldb) as step,
        HostDb.read(hostdb_beside(crawldb.folder), missing_ok=True) as hostdb,
    ):
        correct_stale(step, segments)
        if replan(step):
            crawldb.commit()
        db, started = step.db, step.now
        horizon = started + int(wanted.add_days * clock.DAY)
        if crawldb.state.get("has_callbacks") and wanted.top_n:
            found = db.execute(f"select distinct {PRIORITY} from {crawldb.rows()} order by 1").fetchall()
            wanted = replace(wanted, priorities=tuple(each for (each,) in found if len(found) > 1))
        # A pass tries each request once, so it lets no failing host rest.
        since = started + 1 if wanted.pass_started else wanted.run_started
        limits = host_limits(crawldb, hostdb, config, started, since, bool(wanted.top_n))
        if has_limits := bool(sql.keep(db, "limits", limits)):
            step.broadcast("limits")

        def choose() -> None:
            seconds = wanted.round_seconds
            budget = RoundBudget(db, config, hostdb, segments, seconds) if seconds else None
            selection = Selection(config, wanted.top_n, wanted.segments, budget)
            _choose(step, wanted, selection, Due(horizon, wanted.refetch_before), has_limits)

        choose_around_traps(step, choose, segments, wanted.run_started)
        if wanted.in_order_once:
            # A page's new request comes from its parent's callback, which must therefore run first.
            shallowest = "select min(depth) from chosen"
            db.execute(f"delete from chosen where last_fetch_time is not null and depth > ({shallowest})")
        for (index,) in db.execute("select distinct list from chosen order by 1").fetchall():
            chosen = f"""
                select * replace ({fetchlist.waiting(wanted.pass_started)}), 0 as hops
                from ({_clamped(config, horizon)}) where list = {index}"""
            with Segment.begin(segments, crawldb.guard) as segment:
                segment.stage(link_rules=link_rules(config, crawldb))
                scope = crawldb.state.get("scope", "any")
                segment.stage(**remembered(config, scope, wanted.top_n, wanted.condition))
                segment.commit(
                    {"generate": [fetchlist.save(db, job, segment, crawldb, chosen, started)]},
                    crawldb=segment.folder.way_to(crawldb.folder),
                    due_by=horizon,
                    refetch_before=wanted.refetch_before,
                    run_started=wanted.run_started,
                    pass_started=wanted.pass_started,
                    marked=config.mark_generated,
                    round_seconds=wanted.round_seconds,
                )
            made.append(segment.folder)
        if made and config.mark_generated:
            marked = step.exchange("marked")
            marked.add(db, "select url, host from chosen")
            step.map(_mark, step.pieces(marked))
            crawldb.commit()
    return made


def _mark(step: Step[CrawlDb], part: int, chosen: Piece) -> None:
    step.table.check_out(step.db, part, f"select url from {chosen.load(step.db)}")
    step.table.check_in(step.db, part, f"select * replace ({step.now} as generate_time) from old")


def _ranked(step: Step[CrawlDb], parts: Sequence[int], cached: bool, wanted: Wanted, due: Due) -> str:
    """The rows of some partitions that may be listed, each with its `sort_value`."""
    job, known = step.job, step.table.rows_in(parts, cached=cached)
    is_due = IS_WAITING if wanted.pass_started else due.sql(job.config)
    tests = [is_due, *row_conditions(job.config, due.horizon).values()]
    rows = f"from {known} where {' and '.join(tests)}"
    if wanted.run_started and not wanted.pass_started:
        unless = "false" if wanted.in_order_once else f"not starts_with(protocol_status, '{CALLBACK_FAILED}')"
        rows += f" and (last_fetch_time is null or last_fetch_time < {wanted.run_started} or {unless})"
    if wanted.condition:
        rows += f" and url in ({views.matching(step.db, known, wanted.condition)})"
    rows = f"(from ({with_final_sort_value(step.db, job, rows)}) where {score_condition(job.config)})"
    if not wanted.priorities:
        return rows
    # The score decides only among Requests of one priority.
    rank = f"list_position({list(wanted.priorities)}, {PRIORITY}) + atan(sort_value) / 4"
    return f"(select * replace (({rank})::float as sort_value) from {rows})"


def _stretches(
    step: Step[CrawlDb], wanted: Wanted, due: Due, reach: int
) -> Iterator[tuple[list[Source], str, int]]:
    """The ranking in order: the sources of each stretch, what selects it, and the most rows it can have."""

    def sources(cached: bool) -> list[Source]:
        ranked = partial(_ranked, cached=cached, wanted=wanted, due=due)
        each: list[Source] = [partial(ranked, parts=span) for span in step.spans()]
        # A user's code runs once for a row, however many scans follow.
        if wanted.condition or step.job.scoring.has("sort_value"):
            return step.regroup("ranked", each, "url", step.tasks_for(len(step.table)))
        return each

    is_usual = not (wanted.pass_started or wanted.priorities)
    cache, rest = ranking_cache_for(step, due, reach) if is_usual else None, "true"
    if cache:
        yield sources(True), cache.cut.above() if cache.cut else "true", cache.due_rows
        if not cache.cut:
            return
        rest = cache.cut.below()
    yield sources(False), rest, len(step.table)


def _clamped(config: Config, horizon: int) -> str:
    """The chosen rows, with those due further off than the longest interval brought back within it."""
    far = fetchlist.is_too_far_off(config, horizon)
    too_long = f"{far} and fetch_interval > {config.max_interval}"
    return f"""
        select * replace (
            if({far}, {horizon}, fetch_time) as fetch_time,
            if({too_long}, {round(config.max_interval * 0.9)}, fetch_interval) as fetch_interval)
        from chosen"""


def _choose(step: Step[CrawlDb], wanted: Wanted, selection: Selection, due: Due, has_limits: bool) -> None:
    """Fill `chosen`, looking further down the ranking for as long as filters and caps leave room."""
    db, job, scope = step.db, step.job, scope_in(step)

    def picks() -> Iterator[pa.Table]:
        for batch in sql.batches(db, "candidates", "rowid as position, url, host, most"):
            if not selection.room:
                return
            yield selection.deal(_admitted(batch, job, scope, wanted.filter))

    reach = selection.room * (4 if selection.is_capped else 1)
    store = "create or replace temp table chosen as"
    is_contested = wanted.top_n or selection.is_capped or has_limits
    ranking = f" order by {BEST_FIRST}" if is_contested else ""
    for sources, stretch, most in _stretches(step, wanted, due, reach):
        left = stretch
        while True:
            if selection.full_hosts:
                sql.load(db, "full_hosts", _HOSTS, [pa.table([list(selection.full_hosts)], schema=_HOSTS)])
                step.broadcast("full_hosts")
            narrowed = partial(
                _open_rows, left=left, has_full=bool(selection.full_hosts), has_limits=has_limits
            )
            open_rows: list[Source] = [partial(narrowed, source=source) for source in sources]
            order = ranking + (f" limit {reach}" if wanted.top_n else "")
            found = _find_candidates(step, open_rows, order, reach, most)
            sql.load(db, "picks", PICKS, picks())
            db.execute(f"""
                {store} select candidates.* exclude (most), list
                from candidates join picks on candidates.rowid = picks.position""")
            store = "insert into chosen"
            if not selection.room:
                return
            if found < reach:
                break
            last = f"select sort_value, hash(url) from candidates where rowid = {found - 1}"
            left = f"{stretch} and {Cut(*db.execute(last).fetchall()[0]).below()}"
            reach = max(reach, min(max(reach * 8, 10_000), _MOST_CANDIDATES))


def _find_candidates(step: Step[CrawlDb], sources: list[Source], order: str, reach: int, most: int) -> int:
    """Fill `candidates` with the first rows, and count them."""

    def keep(condition: str) -> int:
        rows = scan(step, sources, "*", f"where {condition}{order}")
        return sql.keep(step.db, "candidates", f"from {rows}{order if step.is_on_cluster else ''}")

    is_long = most > max(sql.BATCH_ROWS, 2 * reach)
    cut = leading(step.db, partial(scan, step, sources), reach) if is_long else None
    return reach if cut and keep(cut.above()) == reach else keep("true")


def _open_rows(step: Step[CrawlDb], source: Source, left: str, has_full: bool, has_limits: bool) -> str:
    """The rows whose hosts can take more, each with its origin's limit, `most`."""
    rows = f"from {source(step)} where {left}"
    if has_full:
        rows = f"from ({rows}) anti join full_hosts using (host)"
    if not has_limits:
        return f"select *, null::integer as most from ({rows})"
    return f"""
        select * exclude (origin, limited_host) from ({rows})
        left join limits on host = limited_host and starts_with(url, origin || '/')
        where most is distinct from 0"""


def _admitted(batch: pa.Table, job: Job, scope: Scope | None, filter: bool) -> pa.Table:
    if scope:
        batch = batch.filter(scope.admits(batch["url"].chunk(0)))
    if filter and len(batch):
        kept, _ = job.rules.clean(batch["url"].combine_chunks(), normalize=False)
        batch = batch.filter(pc.is_valid(kept))
    return batch
