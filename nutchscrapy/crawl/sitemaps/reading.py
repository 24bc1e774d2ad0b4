"""Reads the sitemaps that are wanted, a batch at a time. A batch's results are committed together."""

from __future__ import annotations

import asyncio
import logging
from collections import Counter
from typing import TYPE_CHECKING

import pyarrow as pa

from nutchscrapy import clock
from nutchscrapy.crawl.sitemaps.requests import Requests
from nutchscrapy.crawl.unlisted import NoAnswer
from nutchscrapy.fetch.fetcher import Fetcher
from nutchscrapy.fetch.outcomes import Outcome
from nutchscrapy.net.body import SIZE_LIMIT
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.scope import scope_in
from nutchscrapy.steps.sitemaps import formats
from nutchscrapy.steps.sitemaps.admission import OUTSIDE, Admission
from nutchscrapy.steps.sitemaps.listing import MOST_PER_HOST, ROBOTS, Listing, Result, Sitemap
from nutchscrapy.steps.sitemaps.update import update_crawldb
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.text import printable
from nutchscrapy.urls.hosts import origin_of

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

logger = logging.getLogger("nutchscrapy")

_GUESS = "/sitemap.xml"
# The protocol has one level of indexes, and some sites have three. robots.txt is a level too.
_DEEPEST = 6
_ROWS_IN_MEMORY = 200_000
_ROWS_PER_UPDATE = 4_000_000
_MOST_UNPARSED_BYTES = 32 * 1024 * 1024
_MOST_WARNINGS = 10
_PROGRESS_EVERY = 30 * clock.SECOND


class Reading:
    """One pass. `counts` has the sitemaps `read` and `failed`, and the URLs `listed`, `new` and `due`."""

    def __init__(self, crawler: Crawler, fetcher: Fetcher, listing: Listing, crawldb: CrawlDb) -> None:
        self._fetcher, self._job, self._listing, self._crawldb = fetcher, fetcher.job, listing, crawldb
        self._requests, self._table = Requests(crawler, fetcher), listing.table
        self._began, self._unparsed_bytes, self._warnings = clock.now(), 0, 0
        self._results: list[Result] = []
        self._found: list[Sitemap] = []
        self._entries: list[pa.Table] = []
        self.counts: Counter[str] = Counter()
        self.has_tried, self._told = False, self._began

    async def run(self, most_per_host: int = MOST_PER_HOST) -> None:
        fetcher, run = self._fetcher, self._fetcher.steps.run
        await run(self._table.commit)
        while not fetcher.stop.is_stopping and (
            batch := await run(self._listing.next_batch, self._began, most_per_host)
        ):
            if not self.has_tried:
                self._admission, self.has_tried = await run(self._new_admission), True
            await self._requests.meet((sitemap.url, is_seed_site) for sitemap, is_seed_site in batch)
            try:
                await fetcher.until_done(self._read_all([sitemap for sitemap, _ in batch]))
            finally:
                await self._requests.remember()
            fetcher.stop.check()
            await run(self._commit)
            self._requests.end_batch(is_last=False)
        fetcher.stop.check()
        self._requests.end_batch(is_last=True)
        self.counts += await run(update_crawldb, self._job, self._crawldb, self._table)

    def report(self) -> None:
        counts = self.counts
        logger.info(
            "Sitemaps: %s read%s; URLs: %s listed, %s new, %s due since they have changed",
            f"{counts['read']:,}",
            f", {counts['failed']:,} failed" if counts["failed"] else "",
            *(f"{counts[name]:,}" for name in ("listed", "new", "due")),
        )

    def _new_admission(self) -> Admission:
        with Step.begin(self._job, self._crawldb) as step:
            return Admission(self._job, scope_in(step), self._fetcher.parser.allowed_domains(), self._began)

    async def _read_all(self, batch: list[Sitemap]) -> None:
        by_host: dict[str, list[Sitemap]] = {}
        for sitemap in batch:
            by_host.setdefault(sitemap.host, []).append(sitemap)
        try:
            await asyncio.gather(*map(self._read_host, by_host.values()))
        except Exception as error:
            self._fetcher.stop.fail(error)

    async def _read_host(self, sitemaps: list[Sitemap]) -> None:
        for sitemap in sitemaps:
            try:
                await self._read(sitemap)
            except NoAnswer as error:
                if self._fetcher.stop.is_stopping or not self._fetcher.stop.is_running:
                    return  # it has not been tried, and stays wanted
                failure = Result(sitemap.url, clock.now(), problem=str(error))
                await self._fetcher.steps.run(self._note, sitemap, failure)

    async def _read(self, sitemap: Sitemap) -> None:
        fetcher, run = self._fetcher, self._fetcher.steps.run
        if sitemap.url == origin_of(sitemap.url) + ROBOTS:
            named, is_private = await self._requests.named_by_robots(sitemap)
            named = named or [_GUESS] * self._job.config.sitemap_guess
            await run(self._follow, sitemap, named, is_private, "robots")
            return
        outcome = await self._requests.get(sitemap)
        if outcome.location:
            await run(self._follow, sitemap, [outcome.location], bool(outcome.private), "redirect")
            return
        # Bodies that wait for the parser hold the downloads back, as pages that wait for the writer do.
        self._unparsed_bytes += (size := len(outcome.body or b""))
        if self._unparsed_bytes > _MOST_UNPARSED_BYTES:
            fetcher.budget.writer_has_room.clear()
        try:
            await run(self._take, sitemap, outcome)
        finally:
            self._unparsed_bytes -= size
            if self._unparsed_bytes <= _MOST_UNPARSED_BYTES:
                fetcher.budget.writer_has_room.set()
                fetcher.engine.wake()

    # The rest runs in the step thread.

    def _take(self, sitemap: Sitemap, outcome: Outcome) -> None:
        config, is_private = self._job.config, bool(outcome.private)
        cut_by = "sitemap.size.max" if outcome.truncated == SIZE_LIMIT else outcome.truncated
        document = formats.parse(outcome.body or b"", config.sitemap_bytes, config.sitemap_entries, cut_by)
        outcome.body, entries, outside = None, document.entries, 0
        if document.kind == formats.INDEX:
            self._follow(sitemap, [entry[0] for entry in entries], is_private, "index", document.problem)
            return
        if entries:
            rows, outside = self._admission.pages(sitemap, entries, is_private)
            self._entries.append(rows)
            self.counts["listed"] += len(entries)
            if sum(map(len, self._entries)) >= _ROWS_IN_MEMORY:
                self._save_entries()
        self._note(
            sitemap, Result(sitemap.url, clock.now(), document.kind, len(entries), outside, document.problem)
        )

    def _follow(
        self, parent: Sitemap, locations: list[str], is_private: bool, kind: str, problem: str | None = None
    ) -> None:
        is_endless = parent.hops >= self._job.config.sitemap_redirects or locations == [parent.url]
        if kind == "redirect" and is_endless:
            self._note(parent, Result(parent.url, clock.now(), problem="over sitemap.redir.max redirects"))
            return
        if kind == "index" and parent.level >= _DEEPEST:
            locations, problem = [], "an index within too many others"
        found, outside = self._admission.sitemaps(parent, locations, is_private, kind)
        self._found += found
        if len(self._found) >= _ROWS_IN_MEMORY // 4:
            self._offer()
        self._note(parent, Result(parent.url, clock.now(), kind, len(locations), outside, problem))

    def _note(self, sitemap: Sitemap, result: Result) -> None:
        self._results.append(result)
        if result.read_time > self._told + _PROGRESS_EVERY:
            self._told = result.read_time
            logger.info("Sitemaps: %s read so far", f"{self.counts['read']:,}")
        # Most sites have nothing at the guessed address, and the view has what is not logged.
        is_guess = sitemap.level and not sitemap.seed and sitemap.url.endswith(_GUESS)
        if is_guess and result.problem in ("HTTP 404", "HTTP 410", formats.NOT_A_SITEMAP):
            return
        if result.kind not in ("robots", "redirect"):
            self.counts["read" if result.kind else "failed"] += 1
        outside = f"{result.outside:,} entries are {OUTSIDE} (sitemap.strict.parsing)" * bool(result.outside)
        for problem in filter(None, (result.problem, outside)):
            self._warnings += 1
            if self._warnings <= _MOST_WARNINGS:
                logger.warning("Sitemap %s", printable(f"{sitemap.url}: {problem}"))
            elif self._warnings == _MOST_WARNINGS + 1:
                logger.warning("More sitemaps have problems: see the view `sitemaps`")

    def _save_entries(self) -> None:
        tables, self._entries = self._entries, []
        if sum(map(len, tables)):
            saved = self._table.save_table("entries", pa.concat_tables(tables))
            self._table.stage({"entries": [*self._table.files("entries"), saved]})

    def _offer(self) -> None:
        found, self._found = self._found, []
        self._listing.offer(found)

    def _commit(self) -> None:
        results, self._results = self._results, []
        self._save_entries()
        self._listing.record(results)
        self._offer()
        self._table.commit()
        if self._table.count("entries") >= _ROWS_PER_UPDATE:
            self.counts += update_crawldb(self._job, self._crawldb, self._table)
