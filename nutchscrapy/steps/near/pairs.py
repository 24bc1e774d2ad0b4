"""Finds the pages whose main text nearly repeats a better page's, or that name another as canonical."""

from __future__ import annotations

import re
from collections.abc import Iterator

import pyarrow as pa

from nutchscrapy.status import Status
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.near.sketches import SIZE, SKETCHES, sketches_of
from nutchscrapy.steps.texts import WORD
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import Segment, segments_in
from nutchscrapy.store.stored_pages import PLACE, Shard, Stored, watching
from nutchscrapy.store.table import CrawlDb

# A phrase on more pages than this is part of a template. Leaving those out also keeps the cost linear.
_MOST_SHARING = 16
_LEAST_SHARED = 10
# A page with no more than this has no text to lose.
_FEWEST_PHRASES = 2
_SHARD_PAGES = 2_000
_TITLE_BREAK = re.compile(r"[|()\[\]·•»]| [-\u2013\u2014] |: ")
_PLACES = pa.schema({"place": pa.int64(), "kept": pa.int64(), "duplicate_by": pa.string()})


def find_near(step: Step[CrawlDb], segments: Folder, pages: str, order: str) -> None:
    """Fill `near` with `url`, `duplicate_of` and `duplicate_by`.

    `pages` gives `url`, `scope` (within which texts are compared) and what `order` needs.
    """
    db = step.db
    with watching([segments]):
        _sketch_all(step, segments_in(segments), pages)
    # The page that others name is the one to keep.
    named = "url in (select canonical from sketches where canonical != url)"
    ranked = f"""
        select url, scope, row_number() over (order by coalesce({named}, false) desc, {order}) as place
        from {pages} semi join sketches using (url)"""
    sql.keep(db, "sketches", f"from sketches join ({ranked}) using (url)")
    _keep_pairs(db, step.job.config.dedup_similarity)
    kept = _by_canonical(db, step.job.config.dedup_similarity)
    kept |= {place: (better, "text") for place, better in _by_text(db, kept)}
    rows = [(place, _last(kept, place), kept[place][1]) for place in list(kept)]
    sql.load(db, "near", _PLACES, [schemas.batch_of(rows, _PLACES)])
    named_rows = """
        select page.url, better.url as duplicate_of, duplicate_by
        from near join sketches page using (place) join sketches better on better.place = kept"""
    sql.keep(db, "near", named_rows)


def _sketch_all(step: Step[CrawlDb], segments: list[Segment], pages: str) -> None:
    db, stored = step.db, Stored(segments)
    # A page that asks to stay out of the index must not keep another out.
    newest = f"""
        select {PLACE} from (
            from {stored.fetches(with_parses=True)} semi join {pages} using (url)
            where status = {Status.FETCH_SUCCESS}
            qualify row_number() over (partition by url order by position desc) = 1)
        where parsed and noindex is not true"""
    shards = stored.shards(db, newest, _SHARD_PAGES)
    sql.load(db, "sketches", SKETCHES, step.each(_sketch_shard, zip(shards)))


def _sketch_shard(step: Step[CrawlDb], shard: Shard) -> pa.Table:
    table = pa.Table.from_batches(sketches_of(shard), SKETCHES)
    if table["canonical"].null_count == len(table):
        return table
    named = table["canonical"].drop_null().unique()
    cleaned = dict(
        zip(named.to_pylist(), step.job.rules.clean(named, filter=False)[0].to_pylist(), strict=True)
    )
    column = pa.array(map(cleaned.get, table["canonical"].to_pylist()), pa.string())
    return table.set_column(SKETCHES.get_field_index("canonical"), "canonical", column)


def _keep_pairs(db: sql.Database, least: float) -> None:
    """Fill `pairs` with each page and the better ones whose text it nearly has."""
    firsts = "select *, min(place) over (partition by scope, digest, media, title) as first from sketches"
    sql.keep(db, "texts", f"{firsts} where digest is not null")
    uses = "select place, hash(scope, unnest(phrases)) as phrase from texts where place = first"
    sql.keep(db, "uses", uses)
    rare = f"select phrase from uses group by phrase having count(*) <= {_MOST_SHARING}"
    sql.keep(db, "uses", f"from uses semi join ({rare}) using (phrase)")
    sql.keep(db, "rare_counts", "select place, count(*) as rare from uses group by place")
    shared = """
        select page.place, other.place as better, count(*) as shared
        from uses page join uses other on page.phrase = other.phrase and other.place < page.place
        group by all"""
    sql.keep(db, "pairs", shared)
    # What is each page's own must be mostly shared too, or a long template would make siblings alike.
    own = f"""
        select pairs.* from pairs
        join rare_counts page using (place) join rare_counts other on other.place = better
        where shared >= {_LEAST_SHARED} and shared * 2 >= page.rare + other.rare - shared"""
    sql.keep(db, "pairs", own)
    for side, column in (("page", "place"), ("other", "better")):
        described = "struct_pack(title, heading, media, phrases, codes)"
        joined = f"select pairs.*, {described} as {side} from pairs join texts t on t.place = pairs.{column}"
        sql.keep(db, "pairs", joined)
    lowest = f"list_sort(list_distinct(page.phrases || other.phrases))[:{SIZE}]"
    both = f"list_intersect(list_intersect(page.phrases, other.phrases), {lowest})"
    alike = f"""
        select place, better, page.title, page.heading, other.title as other_title,
            other.heading as other_heading
        from pairs where {_agree("page", "other")} and len({both}) >= {least} * len({lowest})
        union all select place, first, '', '', '', '' from texts where place != first order by 1, 2"""
    sql.keep(db, "pairs", alike)


def _agree(page: str, other: str) -> str:
    """SQL for whether two pages have the same pictures, and neither has a number in place of the other's."""
    nested = f"list_has_all({page}.codes, {other}.codes) or list_has_all({other}.codes, {page}.codes)"
    return f"{page}.media = {other}.media and ({nested})"


def _by_canonical(db: sql.Database, least: float) -> dict[int, tuple[int, str]]:
    """Sites name the first page of a thread, or their front page, so the text must be on the named page."""
    # Above its highest hash, the sketch of a long text says nothing.
    seen = f"""list_filter(
        page.phrases, lambda phrase: len(target.phrases) < {SIZE} or phrase <= target.phrases[-1])"""
    is_there = f"len(list_intersect(page.phrases, target.phrases)) >= {least} * greatest(len({seen}), 1)"
    is_front = r"regexp_full_match(target.url, '[a-z]+://[^/]*/(index\.\w+)?')"
    is_blank = f"len(page.phrases) <= {_FEWEST_PHRASES} and not {is_front}"
    moves = db.execute(f"""
        select page.place, target.place from sketches page join sketches target on target.url = page.canonical
        where page.place != target.place and {_agree("page", "target")} and ({is_there} or {is_blank})
        order by 1 desc""").fetchall()
    kept: dict[int, tuple[int, str]] = {}
    for place, target in moves:
        if _last(kept, target) != place:  # of a ring, the best stays
            kept[place] = target, "canonical"
    return kept


def _by_text(db: sql.Database, by_canonical: dict[int, tuple[int, str]]) -> Iterator[tuple[int, int]]:
    """Each page goes with the best page that it is like and that stays, so no chain joins unlike pages."""
    leaders: dict[int, int] = {}
    for batch in sql.batches(db, "pairs"):
        for place, better, *names in schemas.rows_of(batch, batch.column_names):
            if place in leaders or place in by_canonical or _last(by_canonical, better) == place:
                continue
            is_equal = not any(names)
            if (is_equal or not (better in leaders or better in by_canonical)) and _are_named_alike(*names):
                leaders[place] = better
                yield place, better


def _are_named_alike(title: str, heading: str, other_title: str, other_heading: str) -> bool:
    """Pages of one template differ in their titles, or in headings that the title does not repeat.

    One title may add a part to the other, such as a site's name.
    """

    def words(text: str) -> frozenset[str]:
        return frozenset(WORD.findall(text))

    one, other = ({*map(words, _TITLE_BREAK.split(each))} - {frozenset()} for each in (title, other_title))
    is_nested = (one <= other or other <= one) and all(
        word.isalpha() for part in one ^ other for word in part
    )
    headings = words(heading), words(other_heading)
    is_repeated = one == other and any(each and each <= words(title) for each in headings)
    return is_nested and (is_repeated or headings[0] == headings[1] or not all(headings))


def _last(kept: dict[int, tuple[int, str]], place: int) -> int:
    """The page that stays in the end."""
    passed = []
    while place in kept:
        passed.append(place)
        place = kept[place][0]
    for each in passed:  # so that a long chain is walked once
        kept[each] = place, kept[each][1]
    return place
