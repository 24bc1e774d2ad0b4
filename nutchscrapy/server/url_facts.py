"""What the page about one URL shows beyond what `why` reads."""

from __future__ import annotations

from functools import cached_property

from nutchscrapy.explain.facts import Listing, Row, UrlFacts
from nutchscrapy.status import LinkKind
from nutchscrapy.store import views
from nutchscrapy.store.pages import files_of
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import LinkDb

MOST_LINKS = 200
# Links within a host are only in the segments, where finding them means reading every link.
_LINKS_SEARCHED = 5_000_000
_LINKS_READ_AT_ONCE = 300_000
_BODY_BYTES_READ_AT_ONCE = 1_000_000


class PageFacts(UrlFacts):
    @cached_property
    def record(self) -> Row | None:
        """Its row of the crawldb view, and a few columns as they are stored."""
        more = """(
            select status as code, fetch_time as due, modified_time as changed, metadata as own_metadata
            from record)"""
        return self.row and self.first(f"from {views.crawldb_view('record')}, {more}")

    @property
    def requests(self) -> Listing:
        """Its attempts, without those in which no request was sent."""
        sent = [each for each in self.history.rows if not each["is_blocked"]]
        return Listing(sent, self.history.total - len(self.history.rows) + len(sent))

    @cached_property
    def outlinks(self) -> Listing:
        segment = next(
            (each for each in self.segments if self.page and each.name == self.page["segment"]), None
        )
        if segment is None:
            return Listing([], 0)
        query = f"""
            select to_url as url, anchor from {segment.rows("links")}
            where from_url = {self.quoted} and kind = {LinkKind.OUTLINK}"""
        return self.listing(query, "url, anchor", MOST_LINKS)

    @cached_property
    def inlinks(self) -> Listing:
        """From the newest segments, and for other pages from the linkdb."""
        recent = self._recent_segments
        with LinkDb.read(self.crawl.linkdb, missing_ok=True) as linkdb:
            query = f"select from_url, anchor from {views.outlinks_view(recent)} where to_url = {self.quoted}"
            if not self.has_all_inlinks:
                query += f"""
                    union all select from_url, anchor from {linkdb.rows()}
                    anti join {views.newest_parses(recent)} page on page.url = from_url
                    where to_url = {self.quoted}"""
            return self.listing(
                f"select distinct from_url as url, anchor from ({query})", "url, anchor", MOST_LINKS
            )

    @property
    def has_all_inlinks(self) -> bool:
        return len(self._recent_segments) == len(self.segments)

    @property
    def inlinks_are_quick(self) -> bool:
        return sum(segment.count("links") for segment in self.segments) <= _LINKS_READ_AT_ONCE

    @property
    def why_is_quick(self) -> bool:
        """A URL that is not in the crawldb is looked for in the bodies of pages."""
        bodies = 0 if self.row else sum(file.size for _, file in files_of(self.segments, "fetch"))
        return self.inlinks_are_quick and bodies <= _BODY_BYTES_READ_AT_ONCE

    @cached_property
    def _recent_segments(self) -> list[Segment]:
        return self.recent_segments(_LINKS_SEARCHED)
