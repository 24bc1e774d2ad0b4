"""Decides, from as few of its pages as will do, whether a pattern still brings anything new.

It works on the temporary table `known`: the sites' URLs with `pattern`, `parent`, `is_tried` and more.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

import pyarrow as pa

from nutchscrapy.steps.traps.evidence import Evidence
from nutchscrapy.steps.traps.fingerprint import Gist
from nutchscrapy.steps.traps.novelty import (
    LEAST_REPEATS,
    PLENTY,
    USEFUL,
    Novelty,
    Page,
    idle_part,
    one_of_each,
    weigh,
)
from nutchscrapy.steps.traps.patterns import POOL, without_part
from nutchscrapy.steps.traps.verdicts import Verdict
from nutchscrapy.store import sql

LEAST_PAGES = 20
# How many of the newest pages are read. Each look is taken only if the last leaves doubt.
_GLANCE, _LOOK, _STUDY, _CENSUS = 8, 64, 512, 4096
_MOST_RECENT = 200
# A pattern is barren if at most one recent page in so many is useful.
_BARREN = 20
_RICH = 20
_LEAST_UNIFORM = 50


@dataclass(slots=True)
class Case:
    verdict: Verdict
    # Most of its URLs are yet to be fetched; they are made of few parts.
    is_growing: bool
    is_combinatorial: bool
    # Its recent pages and the novelty of each, if they say little.
    recent: dict[str, int] = field(default_factory=dict)


def examine(db: sql.Database, evidence: Evidence, case: Case) -> None:
    """Find the pattern's idle part, and whether its text has run dry."""
    verdict = case.verdict
    # The highest hashes end a fetch list, so a glance reads few files. They also lose ties for a place in
    # the list, so the rest are taken in another order.
    newest = "row_number() over (order by segment desc, hash(url) desc)"
    places = db.execute(f"""
        select url, file, row from firsts semi join (from known where pattern = {sql.quote(verdict.pattern)})
        using (url)
        order by least({newest}, {_GLANCE + 1}), segment desc, md5(url) limit {_CENSUS}""").fetchall()
    if len(places) < LEAST_PAGES:
        return  # its segments may have been deleted, so what was known stands
    gists: dict[str, Gist] = {}
    read = 0
    for size in (_STUDY, _CENSUS) if verdict.holds else (_GLANCE, _LOOK, _STUDY, _CENSUS):
        gists |= evidence.gists(places[read:size])
        read = size
        pages = _pages(places[:size], gists)
        if size > _GLANCE:
            part = idle_part(pages, verdict.idle_part)
            verdict.idle_part = None if part and _copies_lead_on(db, verdict.pattern, part) else part
        pages = one_of_each(pages, verdict.idle_part)
        novelty = weigh(pages)
        if size >= len(places) or not _is_in_doubt(case, size, novelty):
            break
    count = min(len(pages) // 2, _MOST_RECENT)
    recent = {page.url: score for page, score in zip(pages[::-1][:count], novelty.scores[::-1], strict=False)}
    verdict.recent, verdict.useful = count, sum(score >= USEFUL for score in recent.values())
    verdict.is_barren = len(pages) >= LEAST_PAGES and verdict.useful * _BARREN <= count
    verdict.is_uniform = False
    if not verdict.is_barren:
        verdict.fertile = None
        return
    if verdict.fertile is None and read < len(places):
        # Real pages may have come before the trap, and their links may still be waiting.
        gists |= evidence.gists(places[read:])
        pages = one_of_each(_pages(places, gists), verdict.idle_part)
        novelty = weigh(pages)
    case.recent = recent
    unique = (page.url for page, is_so in zip(pages, novelty.is_unique, strict=True) if is_so)
    verdict.fertile = sorted({*(url for url in verdict.fertile or () if url not in gists), *unique})


def _pages(places: list[tuple[str, int, int]], gists: dict[str, Gist]) -> list[Page]:
    return [Page(url, gists[url]) for url, _, _ in reversed(places) if url in gists]


def _copies_lead_on(db: sql.Database, pattern: str, part: str) -> bool:
    """Pages of one listing may differ only in links, which are not main text."""
    if not part.startswith("?"):
        return False
    own = f"known where pattern = {sql.quote(pattern)} and is_tried"
    place = f"row_number() over (partition by {without_part('url', part)} order by depth, url)"
    elsewhere = f"pattern != {sql.quote(pattern)} and url = {without_part('url', part)}"
    copies, leading = sql.value(
        db,
        f"""select [count(*), count(*) filter (url in (select parent from known where {elsewhere}))]
        from (select url from {own} qualify {place} > 1)""",
    )
    return bool(leading >= LEAST_REPEATS and leading * 2 > copies)


def _is_in_doubt(case: Case, size: int, novelty: Novelty) -> bool:
    later = novelty.scores[len(novelty.scores) // 2 :]
    useful = sum(score >= USEFUL for score in later)
    if size == _GLANCE:
        least = min(novelty.scores, default=0)
        if least >= PLENTY and not case.is_combinatorial:
            return False
        return least < _RICH or case.is_growing or novelty.repeated > 0.15
    if size == _LOOK:
        return useful < 0.95 * len(later) or novelty.repeated > 0.1
    # Pages that list the same things in ever new ways run dry only when most have been seen.
    return novelty.repeated > 0.6 and useful > 0


def credit_links(db: sql.Database, cases: Iterable[Case], verdicts: list[Verdict], all_rows: str) -> None:
    """A page with nothing to say is still useful if it was the first to lead to a pattern that has."""
    doubted = [case for case in cases if case.recent]
    if doubted:
        away = f"select parent from {all_rows} anti join site_hosts using (host)"
        moved = "select url from known where is_redirect"
        sql.keep(db, "moved_away", f"{moved} and url in ({away})" if sql.count(db, f"({moved})") else moved)
    while doubted:  # a listing of listings is cleared only after they are
        _keep_leaders(db, [each.pattern for each in verdicts if each.is_barren])
        for case in doubted:
            _credit(db, case)
        if all(case.verdict.is_barren for case in doubted):
            return
        doubted = [case for case in doubted if case.verdict.is_barren]


def _keep_leaders(db: sql.Database, barren: list[str]) -> None:
    """Fill `leaders` with the URLs that were the first to lead to something useful."""
    dry = ", ".join(map(sql.quote, barren))
    useful = f"from known where pattern not in ({dry}) and not is_copy and parent is not null"
    # Each page of a trap may have its own link to a login page, or to one that is missing or denied.
    leads = f"is_redirect and url in (select parent {useful} union all from moved_away)"
    dead = f"""
        select pattern from known group by pattern having not bool_or(has_content)
            and count(*) filter (is_gone or is_redirect) >= {_BARREN} * greatest(count(*) filter ({leads}), 1)
        """
    sql.keep(db, "leaders", f"from moved_away union select parent {useful} and pattern not in ({dead})")


def _credit(db: sql.Database, case: Case) -> None:
    verdict = case.verdict
    sql.load(db, "recent", sql.URLS, [pa.table({"url": list(case.recent)})])
    own = f"select url from known where pattern = {sql.quote(verdict.pattern)}"
    # Short links have no text, so the few that have expired would be all the evidence.
    since = "select min(last_fetch_time) from known semi join recent using (url)"
    moved = f"{own} and is_redirect and last_fetch_time >= ({since})"
    leading = _urls(db, f"url in (from recent union all {moved}) and url in (from leaders)")
    listed = _urls(db, f"url in (from recent) and parent not in ({own})")
    useful = leading | {url for url, score in case.recent.items() if score >= USEFUL}
    # Of pages that another kind of page lists, a single new word or number will do if it is common.
    if len(differing := {url for url in listed if case.recent[url]}) * 4 > len(listed):
        useful |= differing
    verdict.recent, verdict.useful = len(useful | set(case.recent)), len(useful)
    verdict.is_barren = verdict.useful * _BARREN <= verdict.recent
    verdict.fertile = sorted({*(verdict.fertile or ()), *useful}) if verdict.is_barren else None
    is_same = not (useful or verdict.pattern.startswith(POOL))
    verdict.is_uniform = is_same and len(listed) >= _LEAST_UNIFORM


def _urls(db: sql.Database, condition: str) -> set[str]:
    return {url for (url,) in db.execute(f"select url from known where {condition}").fetchall()}
