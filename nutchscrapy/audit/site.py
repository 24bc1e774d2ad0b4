"""The temporary tables and views that the audit's queries are written over.

`answers`, `redirects` and `detours` are described in answers.py. The others are:

- `pages`: each live HTML page, with what it says of itself.
- `links`: what those pages and their style sheets refer to, with the referrer as `found_on`.
- `seeds`: the URLs that the user gave.
- `listed`: the entries of sitemaps, with the sitemap as `found_on`.
"""

from __future__ import annotations

from nutchscrapy import clock
from nutchscrapy.audit.answers import keep_answers, keep_detours
from nutchscrapy.audit.reference_cache import cached_references
from nutchscrapy.config import Config
from nutchscrapy.explain.settings import Settings
from nutchscrapy.parse.mime import HTML, XHTML
from nutchscrapy.status import LinkKind, Status
from nutchscrapy.steps.sitemaps.update import listed_entries
from nutchscrapy.store import sql
from nutchscrapy.store.link_checks import LinkChecks
from nutchscrapy.store.pages import files_of, numbered_rows
from nutchscrapy.store.segment import rows_of
from nutchscrapy.store.snapshot import Snapshot
from nutchscrapy.store.stored_pages import PLACE, Stored


class Site:
    def __init__(self, now: Snapshot, given: Config, before: int | None = None) -> None:
        """As the crawl's data showed it at the time `before`, if that is given."""
        self.now, self.db, self._before = now, now.db, before
        self.began = clock.now()
        settings = Settings(given, now.crawldb, now.segments)
        # Links must be normalised as the crawl normalised them.
        self.config, self.rules = settings.config, settings.rules()
        self._read_answers()
        self._read_pages()
        self._read_style_sheets()
        self.db.execute(f"""
            create or replace temp view seeds as
                select url from {now.crawldb.rows()} where seed and parent is null;
            create or replace temp view listed as
                select url, sitemap as found_on from {listed_entries(now.sitemaps)}""")

    def read_new_checks(self) -> None:
        self._read_answers()
        self._read_style_sheets()

    def _read_style_sheets(self) -> None:
        """Add to `links` what the pages' style sheets refer to, and those that they import."""
        sheets = f"""
            select url, refers_to from {self.checks.rows()} where fetch_time < {self._before or 2**62}
            qualify row_number() over (partition by url order by fetch_time desc) = 1"""
        count = sql.keep(
            self.db, "sheets", f"select url as sheet, unnest(refers_to, recursive := true) from ({sheets})"
        )
        used = f"""
            with recursive used(url) as (
                select url from page_links where {bool(count)} and kind = 'stylesheet'
                union select next from used join (
                    select sheet as url, sheets.url as next from sheets where kind = 'stylesheet'
                    union all select url, location from redirects) using (url))
            from sheets where sheet in (from used)"""
        sql.keep(self.db, "sheets", used)
        self.db.execute("""
            create or replace temp view links as
                from page_links union all select null, sheet, url, null, kind, null, false, false
                from sheets""")

    def _read_answers(self) -> None:
        self.checks = self.now.pins.enter_context(LinkChecks.read(self.now.crawl.checks, missing_ok=True))
        keep_answers(self.now, self.checks, self.rules, self._before)
        keep_detours(self.db)

    def _read_pages(self) -> None:
        now, db, stored = self.now, self.db, Stored(self.now.segments)
        fetches = stored.fetches(with_parses=True)
        live = "select url from answers where verdict = 'live'"
        fetches = f"(from {fetches} where status = {Status.FETCH_SUCCESS} and url in ({live}))"
        last = "qualify row_number() over (partition by url order by position desc) = 1"
        if self._before:
            # Of the copies of an unchanged page, only the newest keeps its body.
            fetches = f"(select *, coalesce(body_crc32::bigint, -1 - position) as version from {fetches})"
            then = f"from {fetches} where fetch_time < {self._before} {last}"
            fetches = f"(from {fetches} semi join ({then}) using (url, version))"
        newest = f"from {fetches} {last}"
        sql.keep(
            db,
            "fetched",
            f"""select (md5_number_lower(fetch_time || url) >> 1)::bigint as page, {PLACE},
                noindex, signature
            from ({newest}) where content_type in ('{HTML}', '{XHTML}')""",
        )
        cache = cached_references(now, stored, self.config, self.rules, prunes=not self._before)
        bodiless = f"select page from {cache.rows('pages')} where bytes is null"
        sql.keep(db, "bodiless", f"from fetched where page in ({bodiless})")
        # Without its body, a page is known only by its parse, which has no title if it says noindex.
        segments = stored.segments if sql.count(db, "bodiless") else []
        parses = f"""
            select page, url, segment, if(bodiless.noindex, null, title) as title,
                if(main_text is null, null, coalesce(description, '')) as description
            from bodiless join (
                select segment, title, description, main_text, file_index, file_row_number
                from {numbered_rows(files_of(segments, "parse"), "parse", bulky=True)})
                on file_index = parse_file and file_row_number = parse_row"""
        sql.keep(db, "bodiless", parses)
        sql.keep(
            db,
            "pages",
            f"""select page, fetched.url, {sql.host_of("fetched.url")} as host, bytes, refreshes, noindex,
                signature, coalesce(read.title, bodiless.title) as title,
                if(bytes is null, bodiless.description, coalesce(read.description, '')) as description
            from fetched join {cache.rows("pages")} read using (page) left join bodiless using (page)""",
        )
        db.execute(f"""
            create or replace temp view ids as
                select url, ids from pages join {cache.rows("pages")} using (page) where ids is not null;
            create or replace temp view page_links as
                select page, url as found_on, to_url as url, fragment, kind, hreflang, is_malformed,
                    is_nofollow
                from {cache.rows("links")} join (select page, url from pages) using (page)
                union all
                select page, from_url, to_url, null, 'link', null, false, false
                from {rows_of(segments, "links")} link
                join bodiless on bodiless.url = from_url and bodiless.segment = link.segment
                where kind in ({LinkKind.OUTLINK}, {LinkKind.REFRESH})""")
