"""Scrapy's downloader, with a short way for requests that only our own components will see."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from functools import cached_property
from time import monotonic
from typing import TYPE_CHECKING, Any

from pydispatch.dispatcher import getAllReceivers, liveReceivers
from scrapy import signals
from scrapy.core.downloader import Downloader, Slot
from scrapy.downloadermiddlewares.httpproxy import HttpProxyMiddleware
from scrapy.exceptions import DownloadCancelledError
from scrapy.extensions.corestats import CoreStats
from scrapy.extensions.throttle import AutoThrottle
from twisted.internet.defer import Deferred

from nutchscrapy.components.handler import NutchDownloadHandler
from nutchscrapy.components.middleware import FrontierMiddleware
from nutchscrapy.components.scheduler import POLL, NutchScheduler
from nutchscrapy.components.wiring import fetcher_of
from nutchscrapy.errors import LeaseLost
from nutchscrapy.fetch.tasks import TASK, Deferral

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.http import Response

_PER_REQUEST_SIGNALS = (
    signals.request_reached_downloader,
    signals.request_left_downloader,
    signals.response_downloaded,
    signals.response_received,
)


class NutchDownloader(Downloader):
    """The scheduler has already waited for the slot, so a second queue would only cost time.

    With nobody else's code in the crawl, no callback wants the response either. The slot and
    AutoThrottle stay. All use of the downloader's private names is here.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._fetcher = fetcher_of(crawler)
        # The scheduler keeps this limit. Here it would also count requests that are waiting for their turn.
        self.total_concurrency = 0
        self._transfers: set[asyncio.Task[None]] = set()
        self._downloads = self._fetcher.downloads
        self._downloads.requests = self.active
        self._outcomes = FrontierMiddleware(crawler)

    def fetch(self, request: Request, spider: Any = None) -> Deferred[Response | Request]:
        task = request.meta.get(TASK)
        is_ours = task is not None and not (task.turn or task.request)
        if not (is_ours and self._is_alone):
            return super().fetch(request)
        done: Deferred[Response | Request] = Deferred()
        self.active.add(request)
        self._transfers.add(transfer := asyncio.create_task(self._transfer(request, done)))
        transfer.add_done_callback(self._transfers.discard)
        return done

    async def stop(self) -> int:
        self._fetcher.hang_up()
        # Let those that were just created begin: a task cancelled before then never runs its `finally`.
        await asyncio.sleep(0)
        transfers = list(self._transfers)
        for transfer in transfers:
            transfer.cancel()
        await asyncio.gather(*transfers, return_exceptions=True)
        return len(transfers) + await super().stop()

    async def _download(self, slot: Slot, request: Request) -> Response:
        transfer = asyncio.current_task()
        assert transfer is not None
        self._downloads.transfers.add(transfer)
        try:
            self._fetcher.check_lease()
            return await super()._download(slot, request)
        except (asyncio.CancelledError, LeaseLost):
            if self.crawler.engine.running and self._fetcher.is_stopping:
                raise Deferral("its site has passed to another worker") from None
            # Scrapy would pass it on to the callback that awaits the request, and then wait for ever.
            raise DownloadCancelledError("the crawl is stopping") from None
        finally:
            self._downloads.transfers.discard(transfer)

    async def _transfer(self, first: Request, done: Deferred[Response | Request]) -> None:
        """Stands for one request to the engine, but goes on with others for as long as one is ready."""
        transfer, scheduler = asyncio.current_task(), self.crawler.engine.scheduler
        assert transfer is not None and isinstance(scheduler, NutchScheduler)
        self._downloads.transfers.add(transfer)
        request: Request | None = first
        try:
            # A failure may come without any waiting, and a run of them would starve the other transfers.
            while request is not None and await self._is_answered(request):
                request = scheduler.next_for_downloader()
        except Exception as error:
            self._fetcher.stop(error)
        finally:
            self._downloads.transfers.discard(transfer)
            done.callback(POLL)

    async def _is_answered(self, request: Request) -> bool:
        fetcher, task, response = self._fetcher, request.meta[TASK], None
        _, slot = self._get_slot(request)
        slot.active.add(request)
        self.active.add(request)
        try:
            if fetcher.borrow_turn and not task.listed:
                await fetcher.borrow_turn(task)
            slot.lastseen = monotonic()
            response = await self._handler(request.url).download_request(request)
        except Exception as error:
            self._outcomes.failed(task, error)
        else:
            for throttle in self._throttles:
                throttle(response=response, request=request, spider=self.crawler.spider)
            self.crawler.stats.inc_value("response_received_count")
            self._outcomes.answered(task, request, response)
        finally:
            slot.active.remove(request)
            self.active.remove(request)
            del request.meta[TASK]  # the engine keeps the first request, which must not keep its body
        if task in fetcher.with_spider:
            fetcher.record(task)
        return response is not None

    def _handler(self, url: str) -> Any:
        return self.handlers._get_handler(url.partition(":")[0])

    @cached_property
    def _throttles(self) -> list[Callable[..., object]]:
        """Looked up once: sending a signal costs several times what AutoThrottle does with it."""
        return _receivers(self.crawler, signals.response_downloaded)

    @cached_property
    def _is_alone(self) -> bool:
        others = [
            middleware
            for middleware in self.middleware.middlewares
            if not isinstance(middleware, FrontierMiddleware)
            and not (isinstance(middleware, HttpProxyMiddleware) and not middleware.proxies)
        ]
        has_our_handlers = all(
            isinstance(self._handler(url), NutchDownloadHandler) for url in ("http:", "https:")
        )
        is_watched = has_listeners(self.crawler, *_PER_REQUEST_SIGNALS)
        return has_our_handlers and not (others or is_watched or self._fetcher.shares)


def has_listeners(crawler: Crawler, *wanted: object) -> bool:
    """Whether anything but Scrapy's own counting and throttling is connected to one of these signals."""
    owners = (getattr(each, "__self__", None) for signal in wanted for each in _receivers(crawler, signal))
    return any(not isinstance(owner, CoreStats | AutoThrottle) for owner in owners)


def _receivers(crawler: Crawler, signal: object) -> list[Callable[..., object]]:
    return list(liveReceivers(getAllReceivers(crawler, signal)))
