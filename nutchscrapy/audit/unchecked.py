"""Which of the URLs that pages refer to are due for a check."""

from __future__ import annotations

from typing import NamedTuple

from nutchscrapy import clock
from nutchscrapy.audit.site import Site
from nutchscrapy.store import sql
from nutchscrapy.store.segment import rows_of

_BATCH, _BATCH_PER_HOST = 2000, 200


class Target(NamedTuple):
    url: str
    host: str
    # Whether a page at a private address leads to it, so that it may have one too.
    vouched: bool
    is_seed_site: bool
    is_crawled_host: bool
    # Whether it is no image or the like, but a link that the crawl does not follow.
    is_unfollowed: bool
    is_nofollow: bool
    is_style_sheet: bool


def keep_due(site: Site, run_started: int, refetch_before: int | None) -> int:
    """Fill `due`, and count it. A URL that worked is due again when a page would be, any other each run."""
    now, db = site.now, site.db
    fresh = max(refetch_before or 0, clock.now() - site.config.fetch_interval * clock.SECOND)
    done = f"""
        select url from answers where is_crawled or time >= {max(run_started, min(fresh, site.began))}
            or verdict in ('live', 'redirect') and time >= {fresh}"""
    private = f"""
        select {sql.origin_of("url")} from (
            select url, private from {rows_of(now.segments, "fetch")}
            union all select url, private from {site.checks.rows()})
        where private"""
    on_the_way = """
        select unnest(way[:-2]) as url, kind from detours
        join (select distinct url, kind from links semi join redirects using (url)
            union all select url, 'link' from seeds)
        using (url)"""
    references = f"""
        select url, found_on, kind, is_nofollow from links where not is_malformed
        union all select location, url, kind, false from redirects join ({on_the_way}) using (url)"""
    targets = f"""
        select url, bool_or({sql.origin_of("found_on")} in ({private})) as vouched,
            bool_and(kind = 'link') as is_link, bool_or(kind = 'stylesheet') as is_style_sheet,
            coalesce(bool_or(is_nofollow), false) as is_nofollow
        from ({references}) where url not in ({done}) group by url"""
    query = f"""
        select url, {sql.host_of("url")} as host, vouched,
            {sql.origin_of("url")} in (select origin from {now.crawldb.roots()} where injected),
            host in (select host from pages), is_link and url not in (select url from {now.crawldb.rows()}),
            is_nofollow, is_style_sheet, row_number() over (partition by host order by url) as turn
        from ({targets}) order by turn, url"""
    return sql.keep(db, "due", query)


def take_batch(db: sql.Database) -> list[Target]:
    """The next of `due`. Each host has only so many, since the batch waits for the slowest."""
    first = f"from due where turn < (select min(turn) from due) + {_BATCH_PER_HOST} order by turn, url"
    rows = db.execute(f"{first} limit {_BATCH}").fetchall()
    db.execute(f"delete from due where url in (select url from ({first} limit {_BATCH}))")
    return [Target._make(row[:-1]) for row in rows]
