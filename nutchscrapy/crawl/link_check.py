"""`-a check_links=1`: asks for the head of each URL that pages refer to but the crawl does not fetch."""

from __future__ import annotations

import asyncio
import logging
import re
import shlex
from collections import Counter
from contextlib import ExitStack
from typing import TYPE_CHECKING

from nutchscrapy import clock
from nutchscrapy.audit.answers import MOST_HOPS
from nutchscrapy.audit.css import css_references
from nutchscrapy.audit.site import Site
from nutchscrapy.audit.unchecked import Target, keep_due, take_batch
from nutchscrapy.crawl.unlisted import NoAnswer, NotSent, UnlistedRequests
from nutchscrapy.fetch import outcomes
from nutchscrapy.fetch.outcomes import Outcome
from nutchscrapy.store import sql
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.link_checks import Check, LinkChecks
from nutchscrapy.store.snapshot import Snapshot
from nutchscrapy.text import counted, decode
from nutchscrapy.urls.resolve import resolve

if TYPE_CHECKING:
    from nutchscrapy.crawl.driver import Driver

logger = logging.getLogger("nutchscrapy")

# The ending of a download, as against that of a page or of a script on the server.
_FILE_ENDING = re.compile(
    r"(?i)(?<=[^/])(?:\.(?!(?:[sx]?html?|php\d?|aspx?|jsp|cgi|cfm|do|action|pl)$)\w{1,5})+$"
)
_STYLE_SHEET_BYTES = 2_000_000
_PROGRESS_EVERY = 30 * clock.SECOND


class LinkCheck:
    def __init__(self, driver: Driver, crawl: CrawlFolder) -> None:
        self._driver, self._fetcher, self._crawl = driver, driver.fetcher, crawl
        self._requests = UnlistedRequests(driver.crawler, driver.fetcher)
        self._results: list[Check] = []
        self._counts: Counter[str] = Counter()
        self._due, self._told = 0, clock.now()

    async def run(self, run_started: int, refetch_before: int | None) -> None:
        fetcher, run, held = self._fetcher, self._fetcher.steps.run, ExitStack()
        try:
            checks, site = await run(self._open, held)
            # Each pass goes one redirect, or one style sheet, further.
            for _ in range(MOST_HOPS + 1):
                due = (
                    0 if fetcher.stop.is_stopping else await run(keep_due, site, run_started, refetch_before)
                )
                if not due:
                    break
                if not self._due:
                    logger.info("Checking %s", counted(due, "link"))
                self._due += due
                while not fetcher.stop.is_stopping and (batch := await run(take_batch, site.db)):
                    await self._check_batch(batch, checks)
                await run(site.read_new_checks)
            fetcher.stop.check()
            self._requests.end_batch(is_last=True)
            await run(checks.compact, site.db)
        finally:
            await run(held.close)
        if self._due:
            ends = (f"{count:,} {end}" for end, count in self._counts.most_common())
            logger.info("Links: %s", ", ".join(ends))
            logger.info("To list the problems: nutchscrapy audit %s", shlex.quote(str(self._crawl.root)))

    def _open(self, held: ExitStack) -> tuple[LinkChecks, Site]:
        config, stop = self._fetcher.config, self._fetcher.stop
        # Only the crawldb's writer writes these, so another holder of the lock is a leader that was replaced.
        checks = LinkChecks.write(
            self._crawl.checks, create=True, seize=stop.is_clustered, guard=stop.check_lease
        )
        held.enter_context(checks)
        now = held.enter_context(Snapshot(self._crawl, config.memory_mb))
        db = now.db
        stop.on_change(lambda: sql.interrupt(db) if stop.is_interrupted else None)
        return checks, Site(now, config)

    async def _check_batch(self, batch: list[Target], checks: LinkChecks) -> None:
        fetcher, by_host = self._fetcher, dict[str, list[Target]]()
        for target in batch:
            by_host.setdefault(target.host, []).append(target)
        await self._requests.meet((target.url, target.is_seed_site) for target in batch)
        try:
            await fetcher.until_done(self._check_hosts(list(by_host.values())))
        finally:
            results, self._results = self._results, []
            await self._requests.remember()
            await fetcher.steps.run(checks.add, results)
        fetcher.stop.check()
        self._requests.end_batch(is_last=False)

    async def _check_hosts(self, hosts: list[list[Target]]) -> None:
        try:
            await asyncio.gather(*map(self._check_host, hosts))
        except Exception as error:
            self._fetcher.stop.fail(error)

    async def _check_host(self, targets: list[Target]) -> None:
        stop = self._fetcher.stop
        for target in targets:
            outcome = self._left_alone(target) or await self._ask(target)
            if stop.is_stopping or not stop.is_running:
                return  # the request may have been cancelled
            self._note(target.url, outcome)

    async def _ask(self, target: Target) -> Outcome:
        """Many servers refuse HEAD, or answer it wrongly, so only a GET may say that a link is broken."""
        # Only the crawl's own style sheets are read, for the images and fonts that they name.
        is_read = target.is_style_sheet and target.is_crawled_host
        for method in ("GET",) if is_read else ("HEAD", "GET"):
            try:
                outcome = await self._requests.send(
                    target.url, target.vouched, _STYLE_SHEET_BYTES if is_read else 1, method
                )
            except NotSent as refusal:
                return outcomes.refused(f"not requested: {refusal}")
            except NoAnswer as error:
                outcome = outcomes.of_error(error.__cause__ or error)
            # A 429 says nothing of the link, and asks us to send less.
            if outcome.location or outcome.http_status in (*range(200, 300), 429) or outcome.is_blocked:
                break
        return outcome

    def _left_alone(self, target: Target) -> Outcome | None:
        """Following a link may change something, which is often why the crawl has not followed it."""
        url, config = target.url, self._fetcher.config
        if config.check_exclude and re.search(config.check_exclude, url):
            return outcomes.skipped("excluded by audit.check.exclude")
        if not target.is_unfollowed:
            return None
        path, mark, query = url.partition("?")
        as_page = _FILE_ENDING.sub("", path) + mark + query
        if self._driver.is_logged_in_to(url) and (target.is_nofollow or as_page == url or query):
            return outcomes.skipped(
                "a link that the crawl does not follow, on a site that it is logged in to"
            )
        rules = self._fetcher.job.rules
        if target.is_crawled_host and rules.rejection(url) and rules.rejection(as_page):
            return outcomes.skipped("excluded by the URL filters")
        return None

    def _named_in(self, url: str, outcome: Outcome) -> list[tuple[str, str]] | None:
        if outcome.content_type != "text/css" or outcome.truncated or not outcome.body:
            return None
        rules = self._fetcher.job.rules
        resolved = ((resolve(url, href) or "", kind) for href, kind in css_references(decode(outcome.body)))
        cleaned = (
            (rules.clean_one(each.partition("#")[0], filter=False)[0], kind) for each, kind in resolved
        )
        return [(each, kind) for each, kind in cleaned if each]

    def _note(self, url: str, outcome: Outcome) -> None:
        code, named = outcome.http_status, self._named_in(url, outcome)
        answer = (outcome.status, clock.now(), outcome.protocol_status, code, outcome.private)
        self._results.append(Check(url, *answer, named, outcome.sets_cookie))
        end = f"HTTP {code}" if code else "with no answer" if outcome.problem else "not requested"
        self._counts[end] += 1
        if clock.now() > self._told + _PROGRESS_EVERY:
            self._told = clock.now()
            logger.info("Links: %s of %s checked", f"{self._counts.total():,}", f"{self._due:,}")
