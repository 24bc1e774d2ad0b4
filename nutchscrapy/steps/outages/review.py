"""Judges each site once a segment's list is fetched, and takes an outage's answers out of the segment."""

from __future__ import annotations

import pyarrow as pa

from nutchscrapy import clock
from nutchscrapy.status import Status
from nutchscrapy.steps import fetchlist
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.outages.evidence import Evidence, gather
from nutchscrapy.steps.outages.record import is_believed, stored_outages
from nutchscrapy.steps.page_files import KEYS, without
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.changes import had_page
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import CrawlDb

RECHECKS = 5
_OF_THE_PAGE = (
    "body",
    "body_encoding",
    "body_size",
    "body_crc32",
    "content_type",
    "etag",
    "last_modified",
    "requests",
)
_SITES = pa.schema(
    {"origin": pa.string(), "host": pa.string(), "has_stand_ins": pa.bool_(), "has_only_poor_new": pa.bool_()}
)


def review(job: Job, segment: Segment, *, may_recheck: bool) -> bool:
    """Return whether a list of other pages was added, which must be fetched before the next call."""
    if "outages" in segment.state or segment.hops:
        return False
    with job.queries(segment) as db, CrawlDb.read(segment.crawldb_folder, missing_ok=True) as crawldb:
        if not (sites := _evidence(db, job, segment, crawldb)):
            return False
        # Before a loss is believed, other pages must show that the site is well.
        unsure = [site for site in sites if not site.is_plainly_healthy]
        others, unlisted = _other_pages(db, crawldb, unsure)
        if may_recheck and not segment.state.get("rechecked"):
            _load(db, [site for site in unsure if _may_be_chance(site, unlisted.get(site.origin, 0))])
            if _add_rechecks(db, job, segment, crawldb, others):
                return True
        _decide(db, job, segment, crawldb, sites, unlisted)
        held = segment.state["held"]
        if moving := [site.origin for site in unsure if site.moved and site.origin not in held]:
            segment.stage(moving=moving)
        segment.commit()
    return False


def review_moves(job: Job, segment: Segment) -> None:
    """Once redirects have been followed, judge again the sites whose pages seemed to have moved."""
    if not (moving := segment.state.get("moving")):
        return
    with job.queries(segment) as db, CrawlDb.read(segment.crawldb_folder, missing_ok=True) as crawldb:
        sites = [site for site in _evidence(db, job, segment, crawldb) if site.origin in moving]
        _decide(db, job, segment, crawldb, sites, _other_pages(db, crawldb, sites)[1])
        segment.commit(moving=[])


def forget_doubtful(job: Job, segment: Segment) -> None:
    """Have a round that was interrupted ask again for what went bad, since the spell may have passed."""
    if "outages" in segment.state or segment.hops or not segment.count("fetch"):
        return
    with job.queries(segment) as db, CrawlDb.read(segment.crawldb_folder, missing_ok=True) as crawldb:
        if sites := _evidence(db, job, segment, crawldb):
            _take_out(db, job, segment, sites, keeps_attempts=False)
            segment.commit(fetched_before_list=-1)


def _evidence(db: sql.Database, job: Job, segment: Segment, crawldb: CrawlDb) -> list[Evidence]:
    # A first run has no page to recheck, and must not pay for a look.
    started = segment.state.get("run_started") or 0
    has_old_pages = crawldb.state.get("past_runs") or started < _lately(segment)
    good = f"{segment.rows('generate')} page where {had_page('page')}"
    if has_old_pages or crawldb.files("outages") or sql.count(db, good):
        return gather(db, job, segment, crawldb)
    return []


def _lately(segment: Segment) -> int:
    """New pages cause no recheck of a page fetched since then, lest broken links make a run repeat itself."""
    now = clock.now()
    return max(min(segment.state.get("run_started") or now, now - clock.HOUR), now - clock.DAY)


def _load(db: sql.Database, sites: list[Evidence]) -> None:
    rows = [(site.origin, site.host, site.has_stand_ins, site.has_only_poor_new) for site in sites]
    sql.load(db, "sites", _SITES, [schemas.batch_of(rows, _SITES)])


def _other_pages(db: sql.Database, crawldb: CrawlDb, sites: list[Evidence]) -> tuple[str, dict[str, int]]:
    """SQL for these sites' good pages that are on no list of the round, and how many each site has."""
    _load(db, sites)
    good = f"""
        select *, {sql.origin_of("url")} as origin from {crawldb.rows_of_hosts(db, "from sites")} page
        where host in (select host from sites) and {had_page("page")}"""
    others = f"from ({good}) anti join answers using (url)"
    return others, dict(
        db.execute(f"select origin, count(*) {others} group by 1").fetchall() if sites else ()
    )


def _may_be_chance(site: Evidence, unlisted: int) -> bool:
    """False if the bad pages are most of the site, whatever the others would show."""
    return bool(unlisted) and site.bad * site.listed * 2 <= site.tried * (site.listed + unlisted)


def _add_rechecks(db: sql.Database, job: Job, segment: Segment, crawldb: CrawlDb, others: str) -> bool:
    if not sql.count(db, "sites"):
        return False
    place = f"row_number() over (partition by origin order by hash(url || {sql.quote(segment.name)}))"
    # A few more than are needed, since today's URL rules may refuse some.
    candidates = f"""
        select page.* from ({others}) page join sites using (origin)
        where not has_only_poor_new or last_fetch_time < {_lately(segment)}
        qualify {place} <= {RECHECKS * 8}"""
    sql.keep(db, "rechecks", candidates)
    fetchlist.drop_refused(db, job, crawldb, "rechecks")
    if not sql.keep(db, "rechecks", f"select *, 0 as hops from rechecks qualify {place} <= {RECHECKS}"):
        return False
    listed = fetchlist.save(db, job, segment, crawldb, "select * exclude (origin) from rechecks", clock.now())
    lists = [*segment.files("generate"), listed]
    segment.commit(
        {"generate": lists, "rest": []}, fetched_before_list=segment.count("fetch"), rechecked=True
    )
    return True


def _decide(
    db: sql.Database,
    job: Job,
    segment: Segment,
    crawldb: CrawlDb,
    sites: list[Evidence],
    unlisted: dict[str, int],
) -> None:
    """Stage the verdicts."""
    now = clock.now()
    began = dict(db.execute(f"select origin, least(since, {now}) from {stored_outages(crawldb)}").fetchall())
    outages: dict[str, list[int] | None] = {}
    held = []
    for site in sites:
        others = unlisted.get(site.origin, 0) + site.rechecked
        # A site's only page cannot be told from a deleted one.
        is_alone = site.listed + others == 1 and not (site.is_failing or site.has_only_poor_new)
        if (site.is_mostly_bad(others) and not is_alone) or site.had_a_spell:
            since = began.get(site.origin, now)
            if is_believed(job.config, site.origin, since):
                since = min(since, now - job.config.outage_seconds * clock.SECOND)
            else:
                held.append(site)
            outages[site.origin] = [since, now]
        elif site.origin in began and (site.tried or site.rechecked or site.healthy_new):
            outages[site.origin] = None
    _take_out(db, job, segment, held, keeps_attempts=True)
    seeds = f"select distinct origin from sites semi join {crawldb.roots()} using (origin)"
    state = segment.state
    segment.stage(
        outages=state.get("outages", {}) | outages,
        held=state.get("held", {}) | {site.origin: _describe(site) for site in held},
        held_seeds=[*state.get("held_seeds", ()), *(origin for (origin,) in db.execute(seeds).fetchall())],
    )


def _describe(site: Evidence) -> str:
    if site.bad + site.bad_rechecks == site.tried + site.rechecked:
        return f"every page gave {site.symptom}"
    return f"{'a run of' if site.had_a_spell else 'most'} pages gave {site.symptom}"


def _take_out(
    db: sql.Database, job: Job, segment: Segment, sites: list[Evidence], *, keeps_attempts: bool
) -> None:
    """Stage the segment without these sites' doubtful answers, so that no reader has to know of outages.

    An attempt that is kept becomes a failed one, which still shows the answer's status and headers.
    """
    _load(db, sites)
    doubtful = f"""
        select url from answers join sites using (origin)
        where not is_target and (
            kind = 'bad' or status in ({Status.FETCH_REDIR_PERM}, {Status.FETCH_REDIR_TEMP})
            or (kind = 'changed' and has_stand_ins))"""
    if not sql.keep(db, "doubtful", doubtful):
        return
    emptied = ", ".join(f"null as {name}" for name in _OF_THE_PAGE)
    failures = f"""
        select * replace ({Status.FETCH_RETRY} as status, {emptied})
        from {sql.parquet(segment.paths("fetch"), schemas.FETCH)} semi join doubtful using (url)"""
    attempts = (
        [segment.save_query(db, "fetch", f"from {sql.conformed(failures, schemas.FETCH)}")]
        if keeps_attempts
        else []
    )
    step = Step(job, db, segment, clock.now())
    # A pass goes wherever today's answers lead its spider.
    kept = ("links", "redirects") if keeps_attempts and segment.state.get("pass_started") else ()
    parts = [part for part in KEYS if part not in kept]
    if "moving" in segment.state and not kept:
        targets = "select url as stop from answers where is_target"
        reached = f"select stop from ways semi join doubtful using (url) semi join ({targets}) using (stop)"
        sql.keep(db, "doubtful", f"from doubtful union {reached}")
    segment.stage({part: without(step, segment, part, "select url as given from doubtful") for part in parts})
    segment.stage({"fetch": [*segment.files("fetch"), *attempts]})
