"""generate's part: reviews the sites that are due for it, and marks the URLs to hold back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import astuple

from nutchscrapy import clock
from nutchscrapy.status import Status
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.links import HAS_REQUEST
from nutchscrapy.steps.traps.evidence import Evidence
from nutchscrapy.steps.traps.judging import LEAST_PAGES, Case, credit_links, examine
from nutchscrapy.steps.traps.patterns import MOST_PATTERNS, POOL, site_of, with_patterns, without_part
from nutchscrapy.steps.traps.sites import new_by_site, save_sites, stored_sites
from nutchscrapy.steps.traps.verdicts import VERDICTS, Verdict, read_verdicts, stored_verdicts
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.changes import has_content
from nutchscrapy.store.exchange import Piece
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import segments_in
from nutchscrapy.store.table import CrawlDb

SAMPLES = 8
# What a barren pattern gets in each round for as long as a few of its pages are useful.
_TRICKLE = 200
_LONGEST_WAIT = 64
# A crawl with nothing else to fetch skips the first waits, so that it never ends on an untested verdict.
_LONGEST_SKIPPED_WAIT = 8
_MOST_SEGMENTS = 1024
_SMALL_CRAWLDB, _ROWS_PER_FETCH = 200_000, 500
# A site with a trap is reviewed as soon as it may have minted URLs, unless it is too large for that.
_NEXT_REVIEW = "1 + fetched + fetched // 256"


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
        if _is_idle(step) and _review(step, segments, run_started):
            choose()
    if policy == "last" and not sql.count(step.db, "chosen") and _release(step):
        choose()


def _is_idle(step: Step[CrawlDb]) -> bool:
    return step.job.config.trap_policy == "sample" and not sql.count(step.db, "chosen")


def _review(step: Step[CrawlDb], segments: Folder, run_started: int | None) -> bool:
    """Look at the sites that `chosen` takes past their next review. Return whether any mark has changed."""
    db, crawldb, free = step.db, step.table, step.job.config.trap_free_urls
    if len(crawldb) <= free or not crawldb.files("sites"):
        return False
    is_idle = _is_idle(step)
    due = f"""
        select site, fetched + coalesce(listed, 0) as total,
            total - coalesce(review_at, {free + 1}) as overdue,
            coalesce(sampled_time < {max(run_started or 0, step.now - clock.DAY)}, false) as is_stale,
            is_stale or coalesce(sampled_round + wait <= {crawldb.state["rounds"]}
                or ({is_idle} and wait <= {_LONGEST_SKIPPED_WAIT}), false) as is_sampled
        from {stored_sites(crawldb)} left join {new_by_site("chosen")} using (site)
        where is_sampled or (fetched >= {LEAST_PAGES} and overdue >= 0)
            or ({is_idle} and wait is not null and {_NEXT_REVIEW} > review_at)"""
    if not sql.keep(db, "reviewed", due):
        return False
    # A review scans the crawldb, so in a large one it waits until enough fetches are at stake.
    least = (len(crawldb) - _SMALL_CRAWLDB) // _ROWS_PER_FETCH
    is_worth_it = f"select bool_or(is_stale) or sum(greatest(overdue, 0)) >= {least} from reviewed"
    if not (is_idle or sql.value(db, is_worth_it)):
        return False
    _keep_known(step)
    verdicts = _judge(step, segments)
    changed = _mark(step, _holds(db, [verdict for verdict in verdicts if verdict.holds], free))
    _save(step, verdicts)
    crawldb.commit()
    return changed


def _release(step: Step[CrawlDb]) -> bool:
    """Hold nothing back until the next review. Return whether anything was."""
    db, crawldb = step.db, step.table
    if not (crawldb.files("sites") and sql.count(db, f"{stored_sites(crawldb)} where wait is not null")):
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
        select url, host, site, parent, depth, trap, last_fetch_time, last_fetch_time is not null as is_tried,
            status in ({Status.DB_REDIR_TEMP}, {Status.DB_REDIR_PERM}) as is_redirect,
            status = {Status.DB_GONE} as is_gone, {has_content("page")} as has_content,
            seed or parent is null or {HAS_REQUEST} as is_asked_for, false as is_copy
        from {crawldb.rows_of_hosts(db, "from site_hosts")} page join site_hosts using (host))"""
    sql.keep(db, "known", with_patterns(rows))
    small = f"""
        select pattern from known group by site, pattern
        qualify count(*) over (partition by site) > {MOST_PATTERNS}
            and count(*) filter (is_tried) < {step.job.config.trap_free_urls // 2}"""
    db.execute(f"update known set pattern = '{POOL}' || site || '/**' where pattern in ({small})")


def _judge(step: Step[CrawlDb], segments: Folder) -> list[Verdict]:
    """The verdict on each pattern that is past its free URLs, or is about to be."""
    db = step.db
    stored = read_verdicts(db, f"from {stored_verdicts(step.table)} semi join reviewed using (site)")
    known = {verdict.pattern: verdict for verdict in stored}
    sizes = db.execute(f"""
        select site, pattern, count(*) filter (is_tried) as fetched,
            count(*) filter (is_tried or trap is not null or url in (select url from chosen)),
            count(*), approx_count_distinct(leaf), bool_or(is_sampled)
        from known join reviewed using (site) group by all
        having fetched >= {LEAST_PAGES} order by pattern""").fetchall()
    verdicts, cases = [], []
    # A small pattern may be what mints a trap's URLs, so beside a trap all are judged.
    trapped = {verdict.site for verdict in stored if verdict.is_barren}
    for site, pattern, fetched, soon, urls, leaves, is_sampled in sizes:
        if soon <= step.job.config.trap_free_urls and pattern not in known and site not in trapped:
            continue
        verdicts.append(verdict := known.get(pattern) or Verdict(site, pattern, 0))
        has_grown = (fetched if verdict.holds else soon) * 2 >= verdict.fetched * 3
        if fetched != verdict.fetched and (has_grown or verdict.is_barren or (verdict.holds and is_sampled)):
            verdict.fetched = fetched
            cases.append(Case(verdict, urls >= 3 * fetched, urls >= 3 * leaves))
    if cases and segments.exists():
        with segments.watched():
            recent = [each for each in segments_in(segments) if each.is_fetched][-_MOST_SEGMENTS:]
            for segment in recent:
                segment.check_as_one_of(len(recent))
            names = ", ".join(sql.quote(case.verdict.pattern) for case in cases)
            urls = f"select url from known where is_tried and pattern in ({names})"
            evidence = Evidence(db, recent, "select host from site_hosts", urls)
            for case in cases:
                examine(db, evidence, case)
    for verdict in verdicts:
        _find_copies(db, verdict)
    credit_links(db, cases, verdicts, step.table.rows())
    return verdicts


def _find_copies(db: sql.Database, verdict: Verdict) -> None:
    if verdict.idle_part:
        alike = f"partition by {without_part('url', verdict.idle_part)} order by is_tried desc, depth, url"
        db.execute(f"""
            update known set is_copy = true where url in (
                select url from known where pattern = {sql.quote(verdict.pattern)}
                qualify row_number() over ({alike}) > 1)""")


def _holds(db: sql.Database, verdicts: list[Verdict], free: int) -> str:
    """SQL for the URLs whose mark changes."""
    sql.load(db, "holding", VERDICTS, [schemas.batch_of(list(map(astuple, verdicts)), VERDICTS)])
    # A URL that a useful page links to is fetched, unless all such have been the same.
    dry = """
        select url from known where is_tried and pattern in (select pattern from holding where is_barren)
        except select unnest(fertile) from holding"""
    suspects = f"""
        select url, site, pattern, depth, is_copy, is_tried, is_barren, useful,
            not (is_tried or is_asked_for)
                and (is_copy or (is_barren and (is_uniform or parent in ({dry})))) as is_suspect
        from known join holding using (site, pattern)"""
    room = f"""greatest(
        {free} - count(*) filter (not is_suspect) over (partition by pattern), if(is_sampled, {SAMPLES}, 0),
        if(is_barren and useful > 0 and not is_copy, {_TRICKLE}, 0))"""
    # The deepest take turns with the shallowest, to reach the files at the bottom of a tree of folders.
    among = "row_number() over (partition by pattern, is_suspect, is_copy order by depth {}, hash(url))"
    turns = f"select *, least({among.format('asc')}, {among.format('desc')}) as turn from ({suspects})"
    place = "row_number() over (partition by pattern, is_suspect order by is_copy, turn, depth, url)"
    held = f"""
        select url, pattern from ({turns}) join reviewed using (site)
        qualify is_suspect and {place} > {room}"""
    sql.keep(db, "held_back", held)
    return """
        select url, host, held_back.pattern as trap from known left join held_back using (url)
        where known.trap is distinct from held_back.pattern"""


def _mark(step: Step[CrawlDb], changes: str) -> bool:
    marks = step.exchange("traps")
    marks.add(step.db, changes)
    return bool(step.map(_mark_partition, step.pieces(marks)))


def _mark_partition(step: Step[CrawlDb], part: int, piece: Piece) -> None:
    step.table.check_out(step.db, part, f"select url, trap as mark from {piece.load(step.db)}", joined=True)
    step.table.check_in(step.db, part, "select * replace (mark as trap) from old")


def _save(step: Step[CrawlDb], verdicts: list[Verdict]) -> None:
    db, crawldb = step.db, step.table
    sql.load(db, "verdicts", VERDICTS, [schemas.batch_of(list(map(astuple, verdicts)), VERDICTS)])
    old = f"select pattern from {stored_verdicts(crawldb)} where is_barren"
    news = f"bool_or(is_barren and pattern not in ({old})) as has_news"
    sql.keep(db, "holding_sites", f"select site, true as holds, {news} from holding group by site")
    others = f"from {stored_verdicts(crawldb)} anti join reviewed using (site)"
    crawldb.stage({"patterns": [crawldb.save_query(db, "patterns", f"{others} union all from verdicts")]})
    sites = f"""
        select site, fetched, if(has_news, null, wait) as last_wait,
            is_sampled or last_wait is null as resets,
            if(holds, {_NEXT_REVIEW}, 1 + total + total // 8) as review_at,
            if(holds, if(resets, {step.now}, sampled_time), null) as sampled_time,
            if(holds, if(resets, {crawldb.state["rounds"]}, sampled_round), null) as sampled_round,
            if(holds, if(resets, least(2 * coalesce(last_wait, 1), {_LONGEST_WAIT}), wait), null) as wait
        from {stored_sites(crawldb)} join reviewed using (site)
        left join holding_sites using (site)
        union all by name from {stored_sites(crawldb)} anti join reviewed using (site)"""
    save_sites(db, crawldb, sites)
