"""Scrapy's downloader, whose transfers can be cancelled while the engine goes on."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from scrapy.exceptions import DownloadCancelledError

from nutchscrapy.components.refusals import Deferral
from nutchscrapy.components.scrapy_private import DownloaderBase
from nutchscrapy.components.wiring import TASK, parts_of
from nutchscrapy.errors import LeaseLost
from nutchscrapy.fetch.tasks import AwaitedTask

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.http import Response


class NutchDownloader(DownloaderBase):
    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._stop = parts_of(crawler).fetcher.stop
        # The scheduler keeps this limit. Here it would also count requests that are waiting for their turn.
        self.total_concurrency = 0
        self._transfers: set[asyncio.Task[object]] = set()

    def has_waited(self, request: Request) -> bool:
        meta = request.meta
        task = meta.get(TASK)
        is_scheduled = task is not None and not isinstance(task, AwaitedTask)
        return (
            is_scheduled and meta.get("download_slot") == meta[TASK].server.queue.key and "delay" not in meta
        )

    async def transfer(self, download: Callable[[], Awaitable[Response]]) -> Response:
        transfer = asyncio.current_task()
        assert transfer is not None
        self._transfers.add(transfer)
        try:
            self._stop.check_lease()
            return await download()
        except (asyncio.CancelledError, LeaseLost):
            transfer.uncancel()
            if self.crawler.engine.running and self._stop.is_stopping:
                raise Deferral("its site has passed to another worker") from None
            # Scrapy would pass it on to the callback that awaits the request, and then wait for ever.
            raise DownloadCancelledError("the crawl is stopping") from None
        finally:
            self._transfers.discard(transfer)

    def cancel_transfers(self) -> int:
        return sum(transfer.cancel() for transfer in self._transfers)

    async def stop(self) -> int:
        self._stop.cancel_downloads()
        return await super().stop() + self.cancel_transfers()
