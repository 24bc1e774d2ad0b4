"""A crawl as it is at one moment, with the fetches that its crawldb has not taken in yet."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import Any, Self

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.errors import StorageError
from nutchscrapy.status import Status
from nutchscrapy.store import schemas, sql, views
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.exchange import partition_of
from nutchscrapy.store.files import Folder
from nutchscrapy.store.hosts import SitemapDb, sitemaps_beside
from nutchscrapy.store.journal import Journal
from nutchscrapy.store.segment import PARTS, Segment, rows_of, segments_in
from nutchscrapy.store.table import CrawlDb, HostDb

Row = dict[str, Any]

_ATTEMPT = "url, segment, status, fetch_time, protocol_status, http_status, response_ms, depth, score, seed"
_BECOMES = {
    Status.FETCH_SUCCESS: Status.DB_FETCHED,
    Status.FETCH_NOTMODIFIED: Status.DB_NOTMODIFIED,
    Status.FETCH_REDIR_TEMP: Status.DB_REDIR_TEMP,
    Status.FETCH_REDIR_PERM: Status.DB_REDIR_PERM,
    Status.FETCH_GONE: Status.DB_GONE,
    Status.FETCH_RETRY: Status.DB_UNFETCHED,
}
_FROM_ATTEMPT = ("status", "protocol_status", "http_status", "response_ms", "last_fetch_time")
_FROM_CRAWLDB = ("host", "depth", "score", "seed")


class Snapshot:
    """Each part is read when it is first asked for. It takes no lock that a crawl would wait for."""

    # A reader of a few rows sums this much less of each file than a query of the whole crawl would.
    _lighter_check = 1

    def __init__(self, crawl: CrawlFolder, memory_mb: int = Config().memory_mb) -> None:
        self.crawl, self._memory_mb = crawl, memory_mb
        with ExitStack() as pins:
            # Before the segments, so that none seems applied whose changes are not in it.
            self.crawldb = pins.enter_context(CrawlDb.read(crawl.crawldb))
            self.crawldb.check_as_one_of(self.crawldb.partitions * self._lighter_check)
            if crawl.segments.exists():
                pins.enter_context(crawl.segments.watched())
            self.pins = pins.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.pins.close()

    @cached_property
    def db(self) -> sql.Database:
        return self.pins.enter_context(views.reader(self._memory_mb))

    def rows(self, query: str) -> list[Row]:
        rows: list[Row] = sql.fetch(self.db, query).to_pylist()
        return rows

    def first(self, query: str) -> Row | None:
        return next(iter(self.rows(f"{query} limit 1")), None)

    @cached_property
    def hostdb(self) -> HostDb:
        hostdb = self.pins.enter_context(HostDb.read(self.crawl.hostdb, missing_ok=True))
        hostdb.check_as_one_of(hostdb.partitions * self._lighter_check)
        return hostdb

    @cached_property
    def sitemaps(self) -> SitemapDb:
        return self.pins.enter_context(SitemapDb.read(sitemaps_beside(self.crawl.crawldb), missing_ok=True))

    @cached_property
    def segments(self) -> list[Segment]:
        segments = segments_in(self.crawl.segments, missing_ok=True)
        for segment in segments:
            segment.check_as_one_of(len(segments) * self._lighter_check)
        return segments

    @cached_property
    def unapplied(self) -> list[Segment]:
        """A merged segment is not among them: its pages came in by the segments that it was made from."""
        applied = self.crawldb.state.get("applied", {})
        return [each for each in self.segments if each.identity not in applied and not each.files("origins")]

    @cached_property
    def unsealed(self) -> str:
        """SQL for the fetches that are still in a journal."""
        sql.load(self.db, "unsealed", schemas.FETCH, self._journalled())
        return "unsealed"

    def progress_of(self, segment: Segment) -> Hashable:
        """A value that changes whenever a segment gets more fetches."""
        sizes = []
        for folder in self._being_fetched(segment):
            with suppress(FileNotFoundError, StorageError):
                sizes += [(name, folder.size(name)) for name in folder.names() if name != PARTS]
        return (*segment.files("fetch"), *sizes)

    def attempts(self, segments: list[Segment]) -> str:
        """SQL for the segments' fetches so far, with those in journals and in the parts of workers."""
        sources = [rows_of(segments, "fetch")]
        if unfinished := [each for each in segments if not each.is_fetched]:
            names = ", ".join(sql.quote(each.name) for each in unfinished)
            sources += [f"{each} where segment in ({names})" for each in (self.unsealed, self._in_parts)]
        # A journal may have been sealed while it was being read.
        union = " union " if unfinished else " union all "
        return f"({union.join(f'select {_ATTEMPT} from {each}' for each in sources)})"

    def urls(self, part: int | None = None) -> str:
        """SQL for the crawldb's URLs, or one partition's, as the unapplied fetches will leave them."""
        known = self.crawldb.rows(part)
        if not self._news:
            return f"(select url, trap, {', '.join(_FROM_ATTEMPT + _FROM_CRAWLDB)} from {known})"
        is_newer = "new.last_fetch_time > coalesce(old.last_fetch_time, 0)"
        columns = [f"if({is_newer}, new.{name}, old.{name}) as {name}" for name in _FROM_ATTEMPT]
        columns += [f"coalesce(old.{name}, new.{name}) as {name}" for name in _FROM_CRAWLDB]
        news = "news" if part is None else f"(from news where part = {part})"
        return f"(select url, trap, {', '.join(columns)} from {known} old full join {news} new using (url))"

    @cached_property
    def outages(self) -> dict[str, str]:
        """The origins whose answers the last run has not believed, and what those answers were."""
        run = self.segments and self.segments[-1].state.get("run_started")
        last = [each for each in self.segments if run and each.state.get("run_started") == run]
        return {
            origin: how
            for each in last or self.segments[-1:]
            for origin, how in each.state.get("held", {}).items()
        }

    def failing_servers(self) -> str:
        """SQL for the origins that fail as a whole, with their `problem`."""
        return f"""(
            select origin, host, problem, failed_rounds, failing_since from {self.hostdb.rows()}
            where failed_rounds > 0 and problem is not null)"""

    @cached_property
    def _news(self) -> int:
        if not self.unapplied:
            return 0
        becomes = " ".join(f"when {fetched} then {stored}" for fetched, stored in _BECOMES.items())
        newest = f"""
            select * exclude (fetch_time) replace (case status {becomes} end as status),
                fetch_time as last_fetch_time, {sql.host_of("url")} as host
            from {self.attempts(self.unapplied)}
            qualify row_number() over (partition by url order by fetch_time desc) = 1"""
        sql.keep(self.db, "news", newest)
        hosts = sql.fetch(self.db, "select distinct host from news")
        parts = [partition_of(host, self.crawldb.partitions) for host in hosts["host"].to_pylist()]
        placed = hosts.append_column("part", pa.array(parts, pa.int32()))
        sql.load(self.db, "partitions", placed.schema, [placed])
        return sql.keep(self.db, "news", "from news join partitions using (host)")

    @cached_property
    def _in_parts(self) -> str:
        """They are copied, since the leader deletes a part once it has taken it in."""
        columns = _ATTEMPT.split(", ")

        def fetches() -> Iterator[pa.Table]:
            for folder in (each for segment in self.segments for each in self._being_fetched(segment)[1:]):
                with suppress(FileNotFoundError, StorageError), Segment.read(folder, missing_ok=True) as part:
                    for file in part.files("fetch"):
                        with part.reader("fetch", file, columns) as reader:
                            yield reader.read()

        sql.load(self.db, "in_parts", pa.schema(map(schemas.FETCH.field, columns)), fetches())
        return "in_parts"

    def _journalled(self) -> Iterator[pa.RecordBatch]:
        for folder in (each for segment in self.segments for each in self._being_fetched(segment)):
            # Its fetcher may seal and delete a journal at any moment.
            with suppress(FileNotFoundError, StorageError):
                for journal in Journal.all_in(folder):
                    yield from (batch for part, batch in journal.replay() if part == "fetch")

    @staticmethod
    def _being_fetched(segment: Segment) -> list[Folder]:
        """An unfinished segment's folder, then those of its workers' parts."""
        parts = segment.folder / PARTS
        return [] if segment.is_fetched else [segment.folder, *(parts / name for name in parts.names())]
