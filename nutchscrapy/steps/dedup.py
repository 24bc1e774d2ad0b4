"""dedup: of the pages with one signature, or nearly one text, all but the best become db_duplicate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError, suggestion
from nutchscrapy.status import HAS_CONTENT, Status
from nutchscrapy.steps.executor import Source, Step
from nutchscrapy.steps.job import Job
from nutchscrapy.store import sql
from nutchscrapy.store.exchange import Exchange, Piece
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.urls.hosts import domain_of

GROUPS = ("none", "host", "domain")
_DEFAULT_ORDER = ("score", "fetchTime", "urlLength")
# Each criterion as SQL that puts the URL to keep first.
_CRITERIA = {
    "score": "score desc",
    "fetchTime": "fetch_time desc",
    "httpsOverHttp": "starts_with(url, 'http:') and has_secure_twin",
    "urlLength": "length(coalesce(try(url_decode(url)), url))",
}
_DOMAINS = pa.schema({"host": pa.string(), "domain": pa.string()})
# A page whose last fetch failed still counts as a twin, and a duplicate returns only when it has none.
STANDING = f"case status when {Status.DB_DUPLICATE} then 2 when {Status.DB_UNFETCHED} then 1 else 0 end"
_COMPARED = "url, host, signature, standing, score, fetch_time"
_WITH_CONTENT = ", ".join(str(int(status)) for status in HAS_CONTENT)
_IS_COMPARABLE = f"signature is not null and status in ({_WITH_CONTENT}, {Status.DB_UNFETCHED})"
_IS_NEAR = f"(status = {Status.DB_DUPLICATE} and coalesce(duplicate_by != 'signature', false))"


class Rule(NamedTuple):
    """Which pages are compared, and how."""

    group: str
    order: list[str]

    @classmethod
    def of(cls, config: Config, last: Mapping[str, Any] = {}) -> Rule:
        """What the properties say, else what the last dedup used."""
        group = config.dedup_group.lower() or last.get("group", GROUPS[0])
        if group not in GROUPS:
            raise InputError(f"the dedup group is {group!r}, but must be one of {', '.join(GROUPS)}")
        return cls(group, _checked(config.dedup_order or last.get("order", _DEFAULT_ORDER)))


class Deduplicated(NamedTuple):
    marked: int
    restored: int


def dedup(job: Job, crawldb: CrawlDb, rule: Rule, *, only_exact: bool = False) -> Deduplicated:
    """Earlier near-duplicates stay marked, unless they are looked for again or `only_exact` is given."""
    with Step.begin(job, crawldb) as step:
        near = _settle_near(step, rule, only_exact)
        pages = [partial(_comparable, parts=parts) for parts in step.spans()]
        groups = step.regroup("comparable", pages, "signature", step.tasks_for(len(crawldb)))
        marks = step.exchange("marks")
        counts = [near, *step.map(partial(_decide, rule=rule, marks=marks), zip(groups))]
        step.map(_mark, step.pieces(marks))
    crawldb.commit(dedup=rule._asdict())
    return Deduplicated(*map(sum, zip(*counts, strict=True)))


def _settle_near(step: Step[CrawlDb], rule: Rule, only_exact: bool) -> Deduplicated:
    db, crawldb = step.db, step.table
    pages = f"(select *, {STANDING} as standing from {crawldb.rows()} where status in ({_WITH_CONTENT}))"
    if step.job.config.dedup_near and not only_exact:
        from nutchscrapy.steps.near.pairs import find_near

        sql.keep(db, "compared", f"select {_COMPARED} from {pages}")
        rivals, order = _rivals(db, "compared", rule, "true")
        find_near(step, crawldb.folder.parent / "segments", f"({rivals})", order)
        signed = "select url as duplicate_of, signature as duplicate_signature from compared"
        sql.keep(db, "near", f"from near join ({signed}) using (duplicate_of)")
    elif crawldb.state.get("has_near"):
        present = f"(from {crawldb.rows()} where {_IS_COMPARABLE} and not {only_exact})"
        sql.keep(db, "near", _lasting_marks(crawldb, present))
    else:
        return Deduplicated(0, 0)
    crawldb.stage(has_near=bool(sql.count(db, "near")))
    marks = step.exchange("near_marks")
    counts = _send_changes(db, pages, "near", _IS_NEAR, marks)
    step.map(_mark, step.pieces(marks))
    return counts


def _lasting_marks(crawldb: CrawlDb, pages: str) -> str:
    """SQL for the near-duplicates whose twin is among some pages, and has not changed."""
    return f"""
        select url, duplicate_of, duplicate_by, duplicate_signature from {crawldb.rows()} marked
        semi join {pages} twin on twin.url = marked.duplicate_of
            and coalesce(twin.signature = marked.duplicate_signature, true)
        where {_IS_NEAR}"""


def _comparable(step: Step[CrawlDb], parts: range) -> str:
    return f"""
        select url, host, signature, status, score, fetch_time, duplicate_of, duplicate_by,
            duplicate_signature, {STANDING} as standing
        from {step.table.rows_in(parts)} where {_IS_COMPARABLE} and not {_IS_NEAR}"""


def _decide(step: Step[CrawlDb], source: Source, rule: Rule, marks: Exchange) -> Deduplicated:
    pages = source(step)
    find_losers(step.db, pages, rule)
    losers = """(
        select url, duplicate_of, 'signature' as duplicate_by, null::blob as duplicate_signature
        from losers where standing != 1)"""
    return _send_changes(step.db, pages, losers, f"status = {Status.DB_DUPLICATE}", marks)


def _send_changes(
    db: sql.Database, pages: str, losers: str, was_marked: str, marks: Exchange
) -> Deduplicated:
    """Send on the marks that differ from what `pages` have."""
    changes = f"""
        select url, page.host, loser.duplicate_of, loser.duplicate_by, loser.duplicate_signature,
            status = {Status.DB_DUPLICATE} as was
        from (select *, {was_marked} as was_marked from {pages}) page left join {losers} loser using (url)
        where if(loser.duplicate_of is null, was_marked, loser.duplicate_of is distinct from page.duplicate_of
            or loser.duplicate_by is distinct from page.duplicate_by
            or loser.duplicate_signature is distinct from page.duplicate_signature)"""
    sql.keep(db, "changes", changes)
    marks.add(db, "from changes")
    return Deduplicated(
        sql.count(db, "changes where not was"), sql.count(db, "changes where duplicate_of is null")
    )


def _mark(step: Step[CrawlDb], part: int, piece: Piece) -> None:
    columns = "url, duplicate_of as twin, duplicate_by as cause, duplicate_signature as twin_signature"
    marks = f"select {columns} from {piece.load(step.db)}"
    step.table.check_out(step.db, part, marks, joined=True)
    status = f"if(twin is null, {Status.DB_FETCHED}, {Status.DB_DUPLICATE})"
    rows = f"""
        select * replace (
            {status} as status, twin as duplicate_of, cause as duplicate_by,
            twin_signature as duplicate_signature)
        from old"""
    step.table.check_in(step.db, part, rows)


def find_losers(db: sql.Database, pages: str, rule: Rule, crawldb: CrawlDb | None = None) -> None:
    """Fill `losers` with the pages that have a better twin. A lower `standing` counts before the rule.

    A near-duplicate that a `crawldb` has marked is one too, if the page that was kept is among the pages.
    """
    has_near = crawldb is not None and crawldb.state.get("has_near")
    if crawldb and has_near:
        sql.keep(db, "near", _lasting_marks(crawldb, f"(from {pages} where standing < 3)"))
        sql.keep(
            db, "near", f"select url, host, standing, near.duplicate_of from {pages} join near using (url)"
        )
        pages = f"(from {pages} anti join near using (url))"
    shared = f"select signature from {pages} group by signature having count(*) > 1"
    sql.keep(db, "losers", f"select {_COMPARED} from {pages} where signature in ({shared})")
    twins, order = _rivals(db, "losers", rule, "signature")
    best = f"first_value(url) over (partition by signature, scope order by {order})"
    losers = f"select url, host, standing, {best} as duplicate_of from ({twins}) qualify url != duplicate_of"
    sql.keep(db, "losers", losers + (" union all from near" if has_near else ""))


def _rivals(db: sql.Database, pages: str, rule: Rule, alike: str) -> tuple[str, str]:
    """SQL for a table's pages, each with the `scope` within which it is compared, and for their order."""
    scope = {"none": "''", "host": "host", "domain": "domain"}[rule.group]
    if rule.group == "domain":
        sql.keep(db, "hosts", f"select distinct host from {pages}")
        hosts = (batch["host"].to_pylist() for batch in sql.batches(db, "hosts"))
        domains = (pa.table([names, list(map(domain_of, names))], _DOMAINS.names) for names in hosts)
        sql.load(db, "domains", _DOMAINS, domains)
        pages += " join domains using (host)"
    columns = f"*, {scope} as scope"
    if "httpsOverHttp" in rule.order:
        twins = f"partition by {alike}, regexp_replace(url, '^https?:', '')"
        columns += f", bool_or(starts_with(url, 'https:')) over ({twins}) as has_secure_twin"
    order = ", ".join(["standing", *(_CRITERIA[name] for name in rule.order), "url"])
    return f"select {columns} from {pages}", order


def _checked(order: Sequence[str]) -> list[str]:
    by_lower = {name.lower(): name for name in _CRITERIA}
    for name in order:
        if name.lower() not in by_lower:
            hint = suggestion(name, _CRITERIA) or f": use {', '.join(_CRITERIA)}"
            raise InputError(f"dedup cannot compare by {name!r}{hint}")
    # The default criteria that are not named break what ties are left.
    return list(dict.fromkeys([*(by_lower[name.lower()] for name in order), *_DEFAULT_ORDER]))
