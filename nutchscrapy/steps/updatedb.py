"""updatedb: fetched segments into the crawldb, each exactly once."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Unpack

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.scoring.transitions import Attempt, Decision, decide
from nutchscrapy.status import BLOCKED, CALLBACK_FAILED, Status
from nutchscrapy.steps import orphans, passes, upkeep
from nutchscrapy.steps.changes import News, cut_changes
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.fetchlist import is_held
from nutchscrapy.steps.freshness.history import history_columns
from nutchscrapy.steps.freshness.plan import replan, scheduled
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.links import (
    IS_ASKED_AGAIN,
    TAKES_REQUEST,
    new_rows,
    requested_columns,
    with_new_request,
)
from nutchscrapy.steps.outages.record import note_outages
from nutchscrapy.steps.rescoring import scored
from nutchscrapy.steps.traps.sites import count_round
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.exchange import Exchange, Piece
from nutchscrapy.store.segment import Segment, rows_of
from nutchscrapy.store.state import CrawlDbState
from nutchscrapy.store.table import CrawlDb

_DECISIONS = pa.schema([schemas.CRAWLDB.field(name) for name in Decision._fields])
_LINKED_PLACES = "select link.place from old where link is not null"
_ORPHANS = "scoring-orphan"


@dataclass(slots=True)
class Updated:
    applied: list[Segment] = field(default_factory=list)
    unfetched: list[Segment] = field(default_factory=list)
    added: int = 0


def updatedb(
    job: Job,
    crawldb: CrawlDb,
    segments: list[Segment],
    *,
    normalize: bool = False,
    filter: bool = False,
    additions: bool = True,
    **state: Unpack[CrawlDbState],
) -> Updated:
    """`state` is committed with the changes."""
    config, result = job.config, Updated()
    normalize, filter = normalize or config.crawldb_normalize, filter or config.crawldb_filter
    # For each segment, the version of its parse that the crawldb has seen.
    seen: dict[str, int] = dict(crawldb.state.get("applied", {}))
    for segment in {segment.identity: segment for segment in segments}.values():
        if not segment.is_fetched:
            result.unfetched.append(segment)
        elif seen.get(segment.identity, -1) < segment.parse_version:
            result.applied.append(segment.check_fully())
    if sum(segment.count("links") for segment in result.applied) > sql.BATCH_ROWS:
        job.release_memory()  # what fetching and parsing have left
    with Step.begin(job, crawldb) as step:
        if config.purge_gone:
            upkeep.purge(step, Status.DB_GONE)
        if config.purge_orphans:
            upkeep.purge(step, Status.DB_ORPHAN)
        if normalize or filter:
            upkeep.reapply_rules(step, normalize=normalize, filter=filter)
        before = len(crawldb)
        if result.applied:
            unseen = [segment for segment in result.applied if segment.identity not in seen]
            _clear_marks(step, unseen)
            _keep_held_due(step, unseen)
            note_outages(step.db, crawldb, unseen)
            if config.trap_policy != "off":
                count_round(step.db, crawldb, unseen)
            news = News(seen, normalize, filter)
            attempts, targets = cut_changes(step, result.applied, news)
            step.make_room(max(0, targets.rows - len(crawldb)))
            task = partial(_update_partition, news=news, additions=additions and config.additions_allowed)
            crawldb.add_roots(step.db, step.each(task, step.pieces(attempts, targets)))
            step.make_room()
            if crawldb.state.get("has_callbacks"):
                passes.settle(step, unseen)
            crawldb.stage(latest=max(step.now, crawldb.state.get("latest", 0)))
            replan(step, sum(segment.count("fetch") for segment in result.applied))
        if _ORPHANS in job.scoring.filters:
            step.map(orphans.mark_orphans, step.parts())
    seen |= {segment.identity: segment.parse_version for segment in result.applied}
    crawldb.stage(**state)
    crawldb.commit(applied=seen)
    result.added = len(crawldb) - before
    return result


def _keep_held_due(step: Step[CrawlDb], segments: list[Segment]) -> None:
    """So that every run tries a site that is in an outage, whatever made its pages due this time."""
    if held := [segment for segment in segments if segment.state.get("held")]:
        listed = f"select url, host from {rows_of(held, 'generate')} where {is_held(step.db, held)}"
        upkeep.change_rows(step, listed, f"least(fetch_time, {step.now}) as fetch_time")


def _clear_marks(step: Step[CrawlDb], segments: list[Segment]) -> None:
    """Free the URLs that generate marked, so that those the fetcher never tried stay due."""
    if marked := [segment for segment in segments if segment.state.get("marked")]:
        marks = step.exchange("marks")
        step.map(partial(_cut_marks, marks=marks), zip(step.shares(marked, "generate")))
        step.map(_clear_partition, step.pieces(marks))


def _cut_marks(step: Step[CrawlDb], segments: list[Segment], marks: Exchange) -> None:
    marks.add(step.db, f"select url, host, generate_time from {rows_of(segments, 'generate')} where hops = 0")


def _clear_partition(step: Step[CrawlDb], part: int, piece: Piece) -> None:
    marks = piece.load(step.db, "select url, max(generate_time) as mark from {} group by url".format)
    step.table.check_out(step.db, part, f"from {marks}", joined=True)
    # A later generate's mark stays.
    cleared = "select * replace (nullif(generate_time, mark) as generate_time) from old"
    step.table.check_in(step.db, part, cleared)


def _update_partition(
    step: Step[CrawlDb], part: int, fetched: Piece, linked: Piece, news: News, additions: bool
) -> pa.Table | None:
    """Return the sites that seeds redirect to.

    What no row needs is left out of the query: for a small round, planning is most of the cost.
    """
    db, crawldb, job = step.db, step.table, step.job
    attempts, targets = news.newest(db, fetched), linked.load(db)
    tried, seeds, requests = sql.value(
        db,
        f"select [(select count(*) from {attempts}), count(*) filter (seed), count(metadata)] from {targets}",
    )
    if job.scoring.has("new_score"):
        crawldb.check_out(db, part, f"select url from {targets}")
        sql.keep(db, targets, _rescored(db, job, targets))
    # This is the one large join: each known row takes along what its links bring.
    brought = "place := rowid, score, depth, seed, vouched" + (", parent, metadata" if requests else "")
    keys = f"""
        select url, struct_pack({brought}) as link from {targets}
        union all select url, null from {attempts} anti join {targets} using (url)"""
    known = crawldb.check_out(db, part, keys, joined=True)
    rows, late, unfetched = [], None, ""
    if tried:
        if _decide(db, attempts, job, additions) < tried:
            late = attempts
        rows.append(scheduled(step, _fetched_rows(attempts, targets, job.config, bool(requests))))
        unfetched = "anti join decided using (url)"
    rows.append(_linked_rows(f"old {unfetched}", late, bool(requests), step.now))
    unknown = f"(from {targets} {unfetched} where {targets}.rowid not in ({_LINKED_PLACES}))"
    added = new_rows(unknown, job.config, step.now) if additions else ""
    crawldb.check_in(db, part, " union all by name ".join(rows), added, sort=known < sql.BATCH_ROWS)
    if _ORPHANS in job.scoring.filters:
        orphans.note_links(step, part, targets)
    return crawldb.sites_of(db, f"from {targets} where seed", injected=False) if seeds else None


def _decide(db: sql.Database, attempts: str, job: Job, additions: bool) -> int:
    """Fill `decided` with what the attempts that count do to their rows, and count them."""
    # A row that nothing has fetched since it was listed takes the fetch, even if the clock was set back.
    count = sql.keep(
        db,
        "undecided",
        f"""
        select url, outcome, time, got.retries, got.fetch_interval,
            coalesce(old.modified_time, got.modified_time) as modified_time,
            coalesce(old.fixed_interval, got.fixed_interval) as fixed_interval,
            old.signature as old_signature, new_signature,
            old.content_hash != new_content_hash as has_changed,
            starts_with(got.protocol_status, '{CALLBACK_FAILED}') as is_unfinished
        from {attempts} got {"left" if additions else ""} join old using (url)
        where not again
            and (time >= coalesce(old.last_fetch_time, 0) or old.last_fetch_time = got.last_fetch_time)""",
    )
    sql.load(db, "decided", _DECISIONS, _decisions(db, job))
    return count


def _rescored(db: sql.Database, job: Job, targets: str) -> str:
    """The targets, each bringing what it takes to give its URL the score that the filters want."""
    sums = f"""
        select url, coalesce(old.score, 0) as old_score, best as best_link, old_score + link.score as score
        from {targets} link left join old using (url)"""
    return f"""(
        select link.* replace (value::double - coalesce(old.score, 0) as score) from {targets} link
        join {scored(db, job.scoring, "new_score", sums, "score")} using (url) left join old using (url))"""


def _decisions(db: sql.Database, job: Job) -> Iterator[pa.RecordBatch]:
    schedule, config = job.schedule, job.config
    for batch in sql.batches(db, "undecided"):
        attempts = map(Attempt._make, schemas.rows_of(batch, Attempt._fields))
        yield schemas.batch_of([decide(attempt, schedule, config) for attempt in attempts], _DECISIONS)


def _fetched_rows(attempts: str, targets: str, config: Config, has_requests: bool) -> str:
    def validator(name: str) -> str:
        # A 304 for an empty shell would keep it from ever being rendered.
        return f"""case when outcome = {Status.FETCH_SUCCESS} then if(got.is_shell, null, got.{name})
            when outcome in ({Status.FETCH_NOTMODIFIED}, {Status.FETCH_RETRY}) then old.{name}
            end as {name}"""

    metadata = "if(old.url is null, got.metadata, old.metadata)"
    if config.parse_metadata_keys:
        metadata = sql.overlaid(metadata, "parse_metadata")
    # Finding near-duplicates is costly, so one that has not changed stays marked.
    stays = f"old.duplicate_by != 'signature' and decided.status = {Status.DB_NOTMODIFIED}"
    takes, is_asked_again = (TAKES_REQUEST, IS_ASKED_AGAIN) if has_requests else ("false", "false")
    parent = f"if({takes}, link.parent, old.parent)"
    # A redirect's target was listed with the score that `link` now brings it.
    return f"""
        select decided.* replace (if({stays}, {Status.DB_DUPLICATE}, decided.status) as status),
            if({stays}, old.duplicate_of, null) as duplicate_of,
            if({stays}, old.duplicate_signature, null) as duplicate_signature,
            if({stays}, old.duplicate_by, null) as duplicate_by, got.host, time as last_fetch_time,
            coalesce(old.score, if(hops > 0, 0, got.score)) + coalesce(link.score, 0) as score,
            greatest(paid_now, old.paid) as paid,
            least(old.depth, got.depth, link.depth) as depth,
            coalesce(old.max_depth, got.max_depth) as max_depth,
            if(old.url is null, got.parent, {parent}) as parent,
            case when {is_asked_again} and got.dropped then true when got.waiting is not null then false
                end as waiting,
            if(got.dropped and not {is_asked_again}, true, null) as dropped, old.kept,
            got.seed or coalesce(old.seed, false) or coalesce(link.seed, false) as seed,
            got.vouched or coalesce(old.vouched, false) or coalesce(link.vouched, false) as vouched,
            {validator("etag")}, {validator("last_modified")}, {validator("content_signal")},
            {validator("marks_crc32")}, got.protocol_status,
            if(outcome = {Status.FETCH_SUCCESS}, time, old.body_time) as body_time,
            coalesce(got.http_status, old.http_status) as http_status,
            coalesce(got.response_ms, old.response_ms) as response_ms,
            coalesce(got.content_type, old.content_type) as content_type,
            coalesce(got.repr_url, old.repr_url) as repr_url,
            coalesce(old.fixed_interval, got.fixed_interval) as fixed_interval, {history_columns(config)},
            {with_new_request(metadata) if has_requests else metadata} as metadata
        from decided join {attempts} got using (url)
        left join old using (url) left join {targets} link using (url)"""


def _linked_rows(known: str, late: str | None, has_requests: bool, now: int) -> str:
    """Known URLs with no new fetch: rescored, and given the signature of a parse that came late."""
    if late:
        known = f"""(
            select old.* replace (
                coalesce(late.new_signature, old.signature) as signature,
                coalesce(late.new_content_hash, old.content_hash) as content_hash,
                coalesce(late.paid_now, old.paid) as paid,
                {sql.overlaid("old.metadata", "late.parse_metadata")} as metadata)
            from {known}
            left join {late} late on late.url = old.url and late.time = old.last_fetch_time) old"""
    unblocked = f"link.vouched and not old.vouched and starts_with(old.protocol_status, '{BLOCKED}')"
    due = f"if({unblocked}, {now}, old.fetch_time)"
    plain = f"least(old.depth, link.depth) as depth, {due} as fetch_time"
    return f"""
        select old.* exclude (link) replace (
            old.score + coalesce(link.score, 0) as score,
            old.seed or coalesce(link.seed, false) as seed,
            old.vouched or coalesce(link.vouched, false) as vouched,
            {requested_columns(now, due) if has_requests else plain})
        from {known}"""
