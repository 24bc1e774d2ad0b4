"""Judges the patterns of the sites under review, from as few of their pages as will do.

It works on the temporary table `known`: the sites' URLs with `pattern`, `parent`, `is_tried` and more.
"""

from __future__ import annotations

import pyarrow as pa

from nutchscrapy.steps.texts import locate_parses, read_parses
from nutchscrapy.steps.traps.novelty import Page, are_distinct, id_parts, idle_part, one_of_each, useful
from nutchscrapy.steps.traps.patterns import without_part
from nutchscrapy.steps.traps.verdicts import Verdict
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.pages import Parses
from nutchscrapy.store.segment import Segment

LEAST_PAGES = 20
# How many of a pattern's newest pages are read at first, and if those leave doubt.
_GLANCE, _STUDY = 24, 1000
_PAIRS = 3
_MOST_CHILDREN = 50
_WEIGHED = pa.schema({"url": pa.string(), "is_useful": pa.bool_()})


def judge(db: sql.Database, segments: list[Segment], verdicts: list[Verdict]) -> None:
    """Bring the verdicts up to date, and fill `weighed` with the pages of those that hold URLs back."""
    sql.load(db, "weighed", _WEIGHED, [])
    if not verdicts:
        return
    names = ", ".join(sql.quote(verdict.pattern) for verdict in verdicts)
    parses = locate_parses(db, segments, f"select url from known where is_tried and pattern in ({names})")
    # The highest hashes end a fetch list, so the newest pages lie in few files.
    newest = f"""
        select url, pattern, parent, segment, file, row, children,
            row_number() over (partition by pattern order by segment desc, hash(url) desc) as place
        from located join known using (url) left join (
            select parent as url, min(url, {_MOST_CHILDREN}) as children from known group by parent)
            using (url)
        qualify place <= {_STUDY}"""
    sql.keep(db, "located", newest)
    for verdict in verdicts:
        parts = {each.idle_part or "" for each in verdicts if each.site == verdict.site}
        _examine(db, parses, verdict, sorted(part for part in parts if part.startswith("?")))


def _examine(db: sql.Database, parses: Parses, verdict: Verdict, idle_parameters: list[str]) -> None:
    own = f"from located where pattern = {sql.quote(verdict.pattern)}"
    if not verdict.holds and are_distinct(pages := _read(db, parses, _glance(db, own))):
        verdict.recent = verdict.useful = len(pages)
        return
    pages = _read(db, parses, own)
    if len(pages) < LEAST_PAGES:
        return  # its segments may have been deleted, so what was known stands
    verdict.idle_part = idle_part(pages, verdict.idle_part, idle_parameters)
    pages = one_of_each(pages, verdict.idle_part)
    found = useful(pages)
    last_round = db.execute(f"select url {own} qualify segment = max(segment) over ()").fetchall()
    verdict.recent, verdict.useful = len(pages), len(found)
    verdict.is_barren = len(pages) - len(found) >= LEAST_PAGES and not found >= {url for (url,) in last_round}
    if verdict.is_barren:
        rows = [(page.url, page.url in found) for page in pages]
        sql.put(db, "insert into weighed", pa.table(schemas.batch_of(rows, _WEIGHED)))


def _glance(db: sql.Database, own: str) -> str:
    """The newest pages, and a few pairs whose URLs differ only in an id: copies are seldom neighbours."""
    newest = f"place <= {_GLANCE}"
    parts = id_parts(url for (url,) in db.execute(f"select url {own} and {newest}").fetchall())
    pairs = (
        f"""url in (
            select unnest(pair) from (
                select min(url, 2) as pair {own} group by {without_part("url", part)}
                having count(*) > 1 order by min(place) limit {_PAIRS}))"""
        for part in parts
    )
    return f"{own} and ({' or '.join([newest, *pairs])})"


def _read(db: sql.Database, parses: Parses, places: str) -> list[Page]:
    """Oldest first."""
    columns = ("url", "title", "main_text", "text")
    texts = {
        url: f"{title}\n{main_text or text}"
        for batch in read_parses(db, parses, places, *columns)
        for url, title, main_text, text in schemas.rows_of(batch, columns)
    }
    rows = db.execute(f"select url, parent, children {places} order by place desc").fetchall()
    return [Page.of(url, parent, texts[url], children or ()) for url, parent, children in rows]
