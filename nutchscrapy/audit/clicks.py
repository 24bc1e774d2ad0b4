"""The fewest clicks that lead to each page.

The crawldb's depth is no measure of that: it counts redirects, and is 1 for all of a sitemap's URLs.
"""

from __future__ import annotations

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.audit.references import CLICKED
from nutchscrapy.store import sql

_CLICKS = pa.schema({"number": pa.int64(), "clicks": pa.int32()})


def keep_clicks(db: sql.Database) -> None:
    """Fill `clicks` with each page's `url`, its `clicks` if any way leads to it, and `is_linked`."""
    # Each URL that ends at a page, with the page's number.
    sql.keep(
        db,
        "ways_in",
        """select url, rowid::integer as number from pages
        union all select detours.url, pages.rowid::integer from detours join pages on pages.url = final""",
    )
    sql.keep(
        db,
        "edges",
        f"""select pages.rowid::integer as source, number as target
        from (select page, url from links where kind in {CLICKED}) join ways_in using (url)
        join pages using (page) where source != target""",
    )
    # A crawl that was given only sitemaps starts at the home pages that they list.
    homes = "select url from listed where regexp_matches(url, '^[^/]*//[^/]*/$')"
    starts = f"select distinct number from ways_in semi join (from seeds union all {homes}) using (url)"
    depths = _breadth_first(_adjacency(db), sql.fetch(db, starts)["number"].to_pylist())
    sql.load(db, "depths", _CLICKS, [pa.table([range(len(depths)), depths], schema=_CLICKS)])
    sql.keep(
        db,
        "clicks",
        """select url, host, clicks, number in (select target from edges) as is_linked
        from pages join depths on number = pages.rowid""",
    )
    db.execute("drop table edges")


def _adjacency(db: sql.Database) -> pa.ListArray:
    counts = """
        select coalesce(links, 0)::integer as links from pages
        left join (select source, count(*) as links from edges group by source) on source = pages.rowid
        order by pages.rowid"""
    ends = pc.cumulative_sum(sql.fetch(db, counts)["links"].combine_chunks())
    targets = sql.fetch(db, "select target from edges order by source")["target"].combine_chunks()
    return pa.ListArray.from_arrays(pa.concat_arrays([pa.array([0], pa.int32()), ends]), targets)


def _breadth_first(links: pa.ListArray, starts: list[int]) -> list[int | None]:
    """Not in SQL, where each of a long pagination's steps would read all links again."""
    depths: list[int | None] = [None] * len(links)
    reached, depth = starts, 0
    while reached:
        for page in reached:
            depths[page] = depth
        linked = links.take(reached).flatten().unique().to_pylist()
        reached, depth = [page for page in linked if depths[page] is None], depth + 1
    return depths
