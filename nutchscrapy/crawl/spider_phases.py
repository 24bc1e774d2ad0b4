"""What a custom spider does outside the rounds: its start(), and a replay of stored pages."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Iterable, Iterator
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from scrapy import Request, signals
from scrapy.exceptions import CloseSpider, DontCloseSpider
from twisted.python.failure import Failure

from nutchscrapy.components import callbacks, scrapy_private
from nutchscrapy.components.callbacks import Visit
from nutchscrapy.components.shared_values import mutable_values
from nutchscrapy.errors import InputError, NutchError
from nutchscrapy.fetch.outcomes import Outcome
from nutchscrapy.fetch.tasks import Listed
from nutchscrapy.status import HAS_CONTENT, SUCCESS, Status
from nutchscrapy.steps.bodies import newest_bodies
from nutchscrapy.steps.requests import add_requests
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.urls.allowed import is_allowed
from nutchscrapy.urls.hosts import host_of

if TYPE_CHECKING:
    from nutchscrapy.crawl.driver import Driver

logger = logging.getLogger("nutchscrapy")

_REPLAYED_AT_ONCE = 32
_FOUND_PER_STEP = 200_000
_LONG_START_SECONDS = 60
_LONG_START = (
    "start() is still running, and the first round waits for its end. "
    "Give an endless supply of requests through redis_key or a spider_idle handler"
)


class Idle(Enum):
    """What a spider makes of having nothing left to fetch."""

    DONE = auto()
    HAS_WORK = auto()
    WAITS = auto()


class SpiderPhases:
    def __init__(self, driver: Driver, crawldb: CrawlDb) -> None:
        self._is_pass = driver.features.wants_pass
        self._crawler, self._fetcher, self._crawldb = driver.crawler, driver.fetcher, crawldb
        self._callbacks, self._pipeline = driver.callbacks, driver.pipeline
        # Whether start() has yielded anything.
        self.has_started = False
        self._found: list[tuple[Any, ...]] = []

    @property
    def has_failed(self) -> bool:
        return self._callbacks.has_failed

    async def start(self, outputs: AsyncIterator[Any] | None = None) -> list[tuple[str, str]]:
        """Read the spider's start(), or what stands for it. Return the seeds: URLs with stored Requests."""
        outputs = outputs or await self._callbacks.start
        seeds: list[tuple[str, str]] = []
        visit = Visit()
        visit.running.add(reading := asyncio.create_task(self._read_start(outputs, visit, seeds)))
        reading.add_done_callback(visit.running.discard)
        notice = asyncio.get_running_loop().call_later(_LONG_START_SECONDS, logger.warning, _LONG_START)
        reading.add_done_callback(lambda _: notice.cancel())
        await self._fetcher.until_done(visit.finish())
        if reading.done():
            reading.result()
        self._keep(visit, None, 1)
        return seeds

    async def end_round(self, *, forgets: bool = True) -> None:
        """Let the requests that belong to no page finish too."""
        runner = self._callbacks
        await self._fetcher.until_done(runner.strays.finish())
        self._keep(runner.strays, None, 1)
        if forgets:
            runner.duplicates.forget()

    async def idle(self) -> Idle:
        """Send `spider_idle`, and take the requests that its handlers make."""
        runner, crawler, visit = self._callbacks, self._crawler, Visit()
        raised: list[BaseException] = []

        async def send() -> None:
            callbacks.enter(visit, vouches=not runner.has_read_public_page)
            runner.is_idle = True
            results = crawler.signals.send_catch_log(
                signals.spider_idle, spider=crawler.spider, dont_log=(CloseSpider, DontCloseSpider)
            )
            runner.is_idle = False
            raised.extend(each.value for _, each in results if isinstance(each, Failure) and each.value)

        await self.end_round(forgets=False)
        if scrapy_private.listeners(crawler, signals.spider_idle):
            visit.running.add(sending := asyncio.create_task(send()))
            sending.add_done_callback(visit.running.discard)
            await self._fetcher.until_done(visit.finish())
        self._keep(visit, None, 1)
        added = await self._fetcher.steps.run(self.add_found) if self._found else 0
        if added or visit.sent:
            return Idle.HAS_WORK
        if any(isinstance(error, DontCloseSpider) for error in raised):
            return Idle.WAITS
        for error in raised:
            if isinstance(error, CloseSpider):
                runner.finish_reason, runner.has_failed = error.reason, runner.has_failed or error.error
        return Idle.DONE

    def take_found(self) -> list[tuple[Any, ...]]:
        found, self._found = self._found, []
        return found

    def add_found(self, elsewhere: Iterable[tuple[Any, ...]] = ()) -> int:
        """Stage what has been found outside any page, here and by other workers."""
        return add_requests(self._fetcher.job, self._crawldb, [*self.take_found(), *elsewhere])

    async def replay(self, segments: list[Segment]) -> tuple[int, int]:
        """Give each stored page to its callback again. Count the pages, and the new URLs."""
        fetcher, pages, added = self._fetcher, 0, 0
        self._callbacks.is_offline = True
        stored = self._stored_pages(segments)
        while (
            not fetcher.stop.is_stopping
            and (batch := await fetcher.steps.run(next, stored, None)) is not None
        ):
            for start in range(0, len(batch), _REPLAYED_AT_ONCE):
                if self._crawler.engine.running:
                    await asyncio.gather(
                        *(self._replay(*page) for page in batch[start : start + _REPLAYED_AT_ONCE])
                    )
            pages += len(batch)
            if len(self._found) > _FOUND_PER_STEP:
                added += await fetcher.steps.run(self.add_found)
        fetcher.stop.check()
        return pages, added + await fetcher.steps.run(self.add_found)

    async def _read_start(
        self, outputs: AsyncIterator[Any], visit: Visit, seeds: list[tuple[str, str]]
    ) -> None:
        # The user wrote these URLs, so they may be private.
        callbacks.enter(visit, vouches=True)
        try:
            await self._take_start(outputs, seeds)
        except CloseSpider as closing:
            raise InputError(f"start() closed the spider: {closing.reason}") from closing
        except NutchError:
            raise
        except Exception as error:
            if self._callbacks.is_our_doing(error):
                if self._crawler.engine.running:
                    raise InputError(f"start() failed: {visit.failure or error}") from error
            else:
                logger.exception("Error in start()")
                # An incremental crawl would drop the requests that start() has not come to.
                if not (self._is_pass and self._fetcher.spider.has_callbacks and self.has_started):
                    problem = f"start() raised {type(error).__name__}, so nothing was crawled"
                    raise InputError(problem) from error
                self._callbacks.has_failed = True

    async def _take_start(self, outputs: AsyncIterator[Any], seeds: list[tuple[str, str]]) -> None:
        first_forms: dict[str, str] = {}
        unsettled: dict[int, Request] = {}
        async for output in outputs:
            self.has_started = True
            if not isinstance(output, Request):
                await scrapy_private.process_item(self._crawler.engine, output)
                continue
            self._fetcher.spider.has_callbacks |= output.callback is not None
            if (stored := self._callbacks.encode(output)) is None:
                self._callbacks.take(output)
                continue
            self._callbacks.starts.add(output)
            if not (output.dont_filter or self._callbacks.duplicates.url_to_store(output)):
                continue
            # A URL has one record, which holds only the first request for it.
            is_known = (address := output.url.partition("#")[0]) in first_forms
            is_other = first_forms.setdefault(address, stored) != stored
            if output.dont_filter and (is_other or (is_known and self._fetcher.spider.has_callbacks)):
                self._callbacks.take(output)
                continue
            if any(mutable_values(output)):
                unsettled[len(seeds)] = output
            seeds.append((output.url, stored))
        for place, stored in self._callbacks.settle(unsettled).items():
            seeds[place] = seeds[place][0], stored

    def _keep(self, visit: Visit, parent: str | None, depth: int) -> None:
        domains = self._fetcher.parser.allowed_domains()
        self._found += [
            (*found, parent, depth + 1)
            for found in visit.found.values()
            if is_allowed(host_of(found.url).lower(), domains)
        ]
        visit.found.clear()

    async def _replay(self, listed: Listed, got: Outcome) -> None:
        self._keep(await self._pipeline.replay(listed, got), listed.url, listed.depth)

    def _stored_pages(self, segments: list[Segment]) -> Iterator[list[tuple[Listed, Outcome]]]:
        if not segments:
            raise InputError(f"{self._crawldb.folder.parent} has no stored pages to replay")
        gone = ", ".join(
            str(int(status)) for status in Status if status not in (*HAS_CONTENT, Status.DB_UNFETCHED)
        )
        with self._fetcher.job.queries(self._crawldb) as db:
            live = f"from {self._crawldb.rows()} where last_fetch_time is not null and status not in ({gone})"
            live += " and dropped is not true"
            padded = sql.conformed(live, schemas.FETCH_LIST)
            pages = sql.fetch(db, f"select {', '.join(Listed._fields)} from {padded}")
        place = {url: row for row, url in enumerate(pages["url"].to_pylist())}
        wanted = ("url", "fetch_time", "private", "content_type", "headers", "body")
        for rows in newest_bodies(segments, pages["url"]):
            listed = pages.take(pa.array([place[url] for url in rows["url"].to_pylist()]))
            yield [
                (
                    Listed._make(row),
                    Outcome(
                        Status.FETCH_SUCCESS,
                        SUCCESS,
                        time,
                        private=private,
                        content_type=kind,
                        headers=headers,
                        body=body,
                    ),
                )
                for row, (_, time, private, kind, headers, body) in zip(
                    schemas.rows_of(listed, Listed._fields), schemas.rows_of(rows, wanted), strict=True
                )
            ]
