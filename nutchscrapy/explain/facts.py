"""What a crawl has stored about one URL."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from nutchscrapy.steps.mergesegs import unapplied_rows
from nutchscrapy.store import outcomes, sql, views
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.exchange import partition_of
from nutchscrapy.store.link_checks import LinkChecks
from nutchscrapy.store.pages import files_of, numbered_rows
from nutchscrapy.store.segment import Segment, rows_of
from nutchscrapy.store.snapshot import Row as Row
from nutchscrapy.store.snapshot import Snapshot
from nutchscrapy.store.table import Table
from nutchscrapy.urls.hosts import host_of

MOST_FETCHES = 50
LONGEST_TEXT = 100_000


class Listing(NamedTuple):
    rows: list[Row]
    total: int


class UrlFacts(Snapshot):
    """Each fact is read when it is first asked for, and all from one version of the crawldb."""

    _lighter_check = 32

    def __init__(self, crawl: CrawlFolder, url: str) -> None:
        super().__init__(crawl)
        self.url, self.quoted = url, sql.quote(url)

    def listing(self, query: str, order: str, most: int) -> Listing:
        total = sql.keep(self.db, "listing", query)
        return Listing(self.rows(f"from listing order by {order} limit {most}"), total)

    def beside(self, table: Table, url: str | None = None) -> str:
        """SQL for the partition of a table that has the URL's host."""
        return table.rows(partition_of(host_of(url or self.url), table.partitions))

    @cached_property
    def row(self) -> Row | None:
        """Its crawldb row as it is stored. This also fills the temporary table `record`."""
        sql.keep(self.db, "record", f"from {self.beside(self.crawldb)} where url = {self.quoted}")
        return self.first("from record")

    @cached_property
    def check(self) -> Row | None:
        """The last answer that `-a check_links=1` got."""
        with LinkChecks.read(self.crawl.checks, missing_ok=True) as checks:
            return self.first(f"""
                select fetch_time, if({outcomes.OUTCOME} = 'fetched', 'it works', {outcomes.REASON}) as answer
                from {checks.rows()} where url = {self.quoted} order by fetch_time desc""")

    def segment(self, name: str) -> Segment:
        return next(segment for segment in reversed(self.segments) if segment.name == name)

    def is_applied(self, segment: Segment, page: str) -> bool:
        """Whether the crawldb has a segment's fetch and parse of a page."""
        applied = self.crawldb.state.get("applied", {})
        if applied.get(segment.identity, -1) >= segment.parse_version:
            return True
        # A merged segment's pages may have come in by the segments that it was made from.
        news = f"from {unapplied_rows([segment], 'fetch', applied)} where url = {sql.quote(page)}"
        return bool(segment.files("origins")) and not self.first(news)

    @cached_property
    def last_lists(self) -> list[Segment]:
        """The segments that the last generate made."""
        made = [segment for segment in self.segments if segment.state.keys() >= {"due_by", "marked"}]
        return [segment for segment in made if segment.state["due_by"] == made[-1].state["due_by"]]

    def _may_have_fetched(self) -> list[Segment]:
        """A segment has one list for hundreds of files of fetches, so the lists are searched first."""
        lists = files_of(self.segments, "generate")
        found = self.rows(
            f"select file_index from {numbered_rows(lists, 'generate')} where url = {self.quoted}"
        )
        listing = {lists[each["file_index"]][0].identity for each in found}
        # An imported segment may have come without its list.
        return [
            each
            for each in self.segments
            if each.identity in listing or each.count("generate") < each.count("fetch")
        ]

    @cached_property
    def history(self) -> Listing:
        """Its attempts, the newest first."""
        columns = f"""
            segment, {views.STATUS_NAME} as status, http_status, epoch_ms(fetch_time) as fetch_time,
            protocol_status, tries, response_ms, content_type, truncated, location, fetch_time as time,
            {outcomes.OUTCOME} = 'blocked' as is_blocked"""
        sources = (rows_of(self._may_have_fetched(), "fetch"), self.unsealed)
        attempts = " union ".join(
            f"select {columns} from {each} where url = {self.quoted}" for each in sources
        )
        return self.listing(attempts, "time desc", MOST_FETCHES)

    @cached_property
    def parses(self) -> list[Row]:
        """Its parses, the newest first, as far as the first that succeeded."""
        names = {row["segment"] for row in self.history.rows if row["status"] == "fetch_success"}
        is_cut, found = self.history.total > MOST_FETCHES, []
        for segment in reversed(self.segments):
            if segment.name in names or (is_cut and segment.name < self.history.rows[-1]["segment"]):
                found += self.rows(f"""
                    select * replace (left(text, {LONGEST_TEXT}) as text), length(text) as length
                    from {segment.rows("parse")} where url = {self.quoted}""")
                if found and found[-1]["parsed"]:
                    break
        return found

    @property
    def page(self) -> Row | None:
        """The newest parse that succeeded."""
        return next((parse for parse in self.parses if parse["parsed"]), None)

    def recent_segments(self, most_links: float) -> list[Segment]:
        """The newest, as many as have no more links than that."""
        recent: list[Segment] = []
        links = 0
        for segment in reversed(self.segments):
            if (links := links + segment.count("links")) > most_links:
                break
            recent.append(segment)
        return recent
