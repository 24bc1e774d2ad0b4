"""Finds the pages that gave a spider its cookies, for a process that has not had them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from nutchscrapy.steps.job import Job
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.segment import Segment, rows_of, segments_in
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.urls.hosts import host_of, site_of

# Precedes the name of a cookie that was set for a request of the page's callback, not for the page itself.
BY_CALLBACK = "!"


class CookiePage(NamedTuple):
    url: str
    metadata: list[tuple[str, str]] | None
    depth: int
    is_private: bool
    cookies: list[str]
    by_callback: bool


class CookiePages(NamedTuple):
    # In the order in which they were fetched.
    pages: list[CookiePage]
    # Whether some were left out, since the list has no page of their site.
    has_more: bool
    is_pass: bool


def cookie_pages(job: Job, segment: Segment, set_at: Mapping[str, int]) -> CookiePages:
    """The first and the last page to set each cookie, unless `set_at` shows that it has been set since."""
    with CrawlDb.read(segment.crawldb_folder, missing_ok=True) as crawldb:
        began = crawldb.state.get("pass_started")
    segments = [
        each
        for each in segments_in(segment.segments_folder)
        if each.files("fetch") and began in (None, each.state.get("pass_started", began))
    ]
    if not segments:
        return CookiePages([], False, bool(began))
    with job.queries(segment) as db:
        named = f"""
            select url, metadata, depth, private, fetch_time, unnest(cookies) as cookie
            from {rows_of(segments, "fetch")} where cookies is not null"""
        ends = f"""
            select *, ltrim(cookie, '{BY_CALLBACK}') as name,
                fetch_time = min(fetch_time) over (partition by name) as is_first
            from ({named})
            qualify is_first or fetch_time = max(fetch_time) over (partition by name)"""
        if not sql.keep(db, "setters", ends):
            return CookiePages([], False, bool(began))
        listed = sql.parquet([segment.path(segment.files("generate")[-1])], schemas.FETCH_LIST)
        sites = {site_of(host) for (host,) in db.execute(f"select distinct host from {listed}").fetchall()}
        # One that is about to be fetched sets them anyway.
        coming = f"select url from {listed} anti join {segment.rows('fetch')} using (url)"
        rows = db.execute(f"""
            select url, map_entries(metadata), depth, private, fetch_time, name, cookie != name, is_first
            from setters where url not in ({coming}) order by fetch_time, url""").fetchall()
    pages: dict[str, CookiePage] = {}
    has_more = False
    for url, metadata, depth, private, time, name, by_callback, is_first in rows:
        if name in set_at and (is_first or time <= set_at[name]):
            continue
        if not by_callback and site_of(host_of(url)) not in sites:
            has_more = True
            continue
        entries = [(entry["key"], entry["value"]) for entry in metadata or ()]
        page = pages.get(url) or CookiePage(url, entries, depth, bool(private), [], False)
        pages[url] = page._replace(cookies=[*page.cookies, name], by_callback=page.by_callback or by_callback)
    return CookiePages(list(pages.values()), has_more, bool(began))
