"""generate's part: reviews the sites that are due for it, and marks the URLs to hold back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import astuple

from nutchscrapy import clock
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.links import HAS_REQUEST
from nutchscrapy.steps.traps.judging import LEAST_PAGES, judge
from nutchscrapy.steps.traps.patterns import (
    MOST_PATTERNS,
    POOL,
    folder_of,
    site_of,
    size_of,
    with_patterns,
    without_part,
)
from nutchscrapy.steps.traps.sites import new_by_site, save_sites, stored_sites
from nutchscrapy.steps.traps.verdicts import VERDICTS, Verdict, read_verdicts, stored_verdicts
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.exchange import Piece
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import segments_in
from nutchscrapy.store.stored_pages import watching
from nutchscrapy.store.table import CrawlDb

SAMPLES = 8
# A URL is cut to samples if so many in a row, ending with it, have each grown from their parent; and if its
# pattern has so many times its free URLs, since a deep tree of bare folders grows in the same way.
_GROWTHS, _TIMES_FREE = 5, 10
_SMALL_CRAWLDB, _ROWS_PER_FETCH = 200_000, 500


def choose_around_traps(
    step: Step[CrawlDb], choose: Callable[[], None], segments: Folder, run_started: int | None
) -> None:
    """`choose` fills `chosen` with URLs that have no mark. What it first picks tells what to review."""
    policy = step.job.config.trap_policy
    if policy == "off":
        _release(step)
    choose()
    if policy != "off" and _review(step, segments, run_started):
        choose()
    if policy == "last" and not sql.count(step.db, "chosen") and _release(step):
        choose()


def _review(step: Step[CrawlDb], segments: Folder, run_started: int | None) -> bool:
    """Look at the sites that `chosen` takes past their next review. Return whether any mark has changed."""
    db, crawldb, free = step.db, step.table, step.job.config.trap_free_urls
    if len(crawldb) <= free or not crawldb.files("sites"):
        return False
    # A spider's Requests are never held back.
    if crawldb.state.get("has_callbacks") and not sql.count(db, f"chosen where not {HAS_REQUEST}"):
        return False
    recently = f"between {max(run_started or 0, step.now - clock.DAY)} and {step.now}"
    due = f"""
        select site, fetched + coalesce(listed, 0) as total,
            total - coalesce(review_at, {free + 1}) as overdue,
            coalesce(sampled_time not {recently}, false) as is_sampled, sampled_time is not null as held
        from {stored_sites(crawldb)} left join {new_by_site("chosen")} using (site)
        where is_sampled or (fetched >= {LEAST_PAGES} and overdue >= 0)"""
    if not sql.keep(db, "reviewed", due):
        return False
    # A review scans the crawldb, so in a large one it waits until enough fetches are at stake.
    least = (len(crawldb) - _SMALL_CRAWLDB) // _ROWS_PER_FETCH
    is_worth_it = f"select bool_or(is_sampled) or sum(greatest(overdue, 0)) >= {least} from reviewed"
    if sql.count(db, "chosen") and not sql.value(db, is_worth_it):
        return False
    _keep_known(step)
    _keep_verdicts(step, segments)
    _keep_held_back(step)
    changes = """
        select url, host, held_back.pattern as trap from known left join held_back using (url)
        where known.trap is distinct from held_back.pattern"""
    changed = _mark(step, changes)
    _save(step)
    crawldb.commit()
    return changed


def _release(step: Step[CrawlDb]) -> bool:
    """Hold nothing back until the next review. Return whether anything was."""
    db, crawldb = step.db, step.table
    if not (crawldb.files("sites") and sql.count(db, f"{stored_sites(crawldb)} where sampled_time > 0")):
        return False
    changed = _mark(
        step, f"select url, host, null::text as trap from {crawldb.rows()} where trap is not null"
    )
    save_sites(db, crawldb, f"select site, fetched from {stored_sites(crawldb)}")
    crawldb.commit()
    return changed


def _keep_known(step: Step[CrawlDb]) -> None:
    """Fill `known` with the reviewed sites' URLs."""
    db, crawldb = step.db, step.table
    hosts = f"select host, {site_of('host')} as site from (select distinct host from {crawldb.rows()})"
    sql.keep(db, "site_hosts", f"from ({hosts}) semi join reviewed using (site)")
    rows = f"""(
        select url, host, site, parent, depth, trap, last_fetch_time is not null as is_tried,
            seed or parent is null or {HAS_REQUEST} as is_asked_for, false as is_copy
        from {crawldb.rows_of_hosts(db, "from site_hosts")} join site_hosts using (host))"""
    sql.keep(db, "known", with_patterns(rows))
    small = f"""
        select pattern from known group by site, pattern
        qualify count(*) over (partition by site) > {MOST_PATTERNS}
            and count(*) filter (is_tried) < {step.job.config.trap_free_urls // 2}"""
    db.execute(f"update known set pattern = '{POOL}' || site || '/**' where pattern in ({small})")


def _keep_verdicts(step: Step[CrawlDb], segments: Folder) -> None:
    """Fill `verdicts`, for the sites with a pattern that is past its free URLs or is about to be."""
    db = step.db
    stored = read_verdicts(db, f"from {stored_verdicts(step.table)} semi join reviewed using (site)")
    known = {verdict.pattern: verdict for verdict in stored}
    sizes = db.execute(f"""
        select site, pattern, count(*) filter (is_tried) as fetched,
            count(*) filter (is_tried or trap is not null or url in (select url from chosen)) as soon
        from known group by site, pattern having fetched >= {LEAST_PAGES}
        qualify max(soon) over (partition by site) > {step.job.config.trap_free_urls}
            or bool_or(bool_or(trap is not null)) over (partition by site)
        order by pattern""").fetchall()
    verdicts, due = [], []
    for site, pattern, fetched, soon in sizes:
        verdicts.append(verdict := known.get(pattern) or Verdict(site, pattern, 0))
        if verdict.holds or (fetched != verdict.fetched and soon * 2 >= verdict.fetched * 3):
            verdict.fetched = fetched
            due.append(verdict)
    with watching([segments]):
        judge(db, segments_in(segments, missing_ok=True) if due else [], due)
    sql.load(db, "verdicts", VERDICTS, [schemas.batch_of(list(map(astuple, verdicts)), VERDICTS)])
    for verdict in verdicts:
        if part := verdict.idle_part:
            alike = f"partition by {without_part('url', part)} order by is_tried desc, depth, url"
            db.execute(f"""
                update known set is_copy = true where url in (
                    select url from known where pattern = {sql.quote(verdict.pattern)}
                    qualify row_number() over ({alike}) > 1)""")


def _keep_held_back(step: Step[CrawlDb]) -> None:
    """Fill `held_back` with the URLs that are slowed or cut, less those whose turn it is."""
    db, config = step.db, step.job.config
    if not sql.count(db, "verdicts where is_barren or idle_part is not null"):
        sql.keep(db, "held_back", "select url, pattern from known limit 0")
        return
    # A listing with nothing to say is useful all the same if it was the first to lead to pages that have.
    leaders = """
        select child.parent from known child join verdicts using (pattern) join known page
            on page.url = child.parent and page.pattern != child.pattern
        where useful * 2 > recent and not child.is_copy"""
    # Of the pages that were not read, those of a pattern with hardly any useful ones count as barren.
    barren = f"""
        select url, pattern from known join verdicts using (pattern) left join weighed using (url)
        where is_tried and is_barren and not coalesce(is_useful, useful * 10 > recent)
            and url not in ({leaders})"""
    minted = f"""
        select child.url from known child join ({barren}) page on page.url = child.parent
        left join verdicts on verdicts.pattern = child.pattern
        where is_barren and {folder_of("child.pattern")} = {folder_of("page.pattern")}"""
    grown = f"select url, parent from known where {size_of('url')} > {size_of('parent')}"
    ancestors = " ".join(f"join grown g{n} on g{n}.url = g{n - 1}.parent" for n in range(1, _GROWTHS))
    sql.keep(db, "grown", grown)
    huge = f"select pattern from known group by 1 having count(*) > {_TIMES_FREE * config.trap_free_urls}"
    suspects = f"""
        select url, site, pattern, depth, is_copy,
            is_copy or (pattern in ({huge}) and url in (select g0.url from grown g0 {ancestors})) as is_cut
        from known where not (is_tried or is_asked_for) and (is_copy or url in ({minted}))"""
    sql.keep(db, "suspects", suspects)
    others = "select pattern, count(*) as others from known anti join suspects using (url) group by pattern"
    room = f"""greatest(
        if(is_cut, 0, {config.trap_free_urls} - coalesce(others, 0)),
        if(is_cut, if(is_sampled or not held, {SAMPLES}, 0), {config.trap_round_urls}))"""
    # The shallowest take turns with a new draw in each round, so that no URL waits for ever.
    among = "row_number() over (partition by pattern, is_cut order by is_copy, {})"
    draw = f"md5(url || {step.table.state.get('rounds', 0)})"
    turn = f"least({among.format(f'depth, {draw}')}, {among.format(draw)})"
    held = f"""
        select url, pattern from (select *, {turn} as turn from suspects)
        join reviewed using (site) left join ({others}) using (pattern)
        qualify {among.format("turn, depth, url")} > {room}"""
    sql.keep(db, "held_back", held)


def _mark(step: Step[CrawlDb], changes: str) -> bool:
    marks = step.exchange("traps")
    marks.add(step.db, changes)
    return bool(step.map(_mark_partition, step.pieces(marks)))


def _mark_partition(step: Step[CrawlDb], part: int, piece: Piece) -> None:
    step.table.check_out(step.db, part, f"select url, trap as mark from {piece.load(step.db)}", joined=True)
    step.table.check_in(step.db, part, "select * replace (mark as trap) from old")


def _save(step: Step[CrawlDb]) -> None:
    db, crawldb = step.db, step.table
    others = f"from {stored_verdicts(crawldb)} anti join reviewed using (site)"
    crawldb.stage({"patterns": [crawldb.save_query(db, "patterns", f"{others} union all from verdicts")]})
    holds = "site in (select site from verdicts where is_barren or idle_part is not null)"
    sites = f"""
        select site, fetched, if({holds}, 1 + fetched, 1 + total + total // 8) as review_at,
            if({holds}, if(is_sampled or not held, {step.now}, sampled_time), null) as sampled_time
        from {stored_sites(crawldb)} join reviewed using (site)
        union all by name from {stored_sites(crawldb)} anti join reviewed using (site)"""
    save_sites(db, crawldb, sites)
