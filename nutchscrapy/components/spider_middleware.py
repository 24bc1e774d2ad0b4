"""The middlewares around a spider's callbacks. Through the first, its Requests become seeds and outlinks."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from scrapy import Request, signals
from scrapy.exceptions import CloseSpider

from nutchscrapy.components import scrapy_private
from nutchscrapy.components.callbacks import Callbacks, is_repeating, note_exception
from nutchscrapy.components.requests import decodable
from nutchscrapy.components.wiring import TASK, parts_of
from nutchscrapy.fetch.tasks import PageTask

if TYPE_CHECKING:
    from scrapy.crawler import Crawler
    from scrapy.http import Response

_END = object()


class RequestsMiddleware:
    """Runs last, so that the other middlewares see every Request first. Items pass."""

    def __init__(self, crawler: Crawler, callbacks: Callbacks) -> None:
        self._crawler, self._callbacks = crawler, callbacks
        crawler.signals.connect(self._guard_callbacks, signals.spider_opened)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler, parts_of(crawler).callbacks)

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        # The crawl reads it when it is ready to, which in a replay is never.
        self._callbacks.start.set_result(start)
        return
        yield

    def process_spider_exception(self, response: Response | None, exception: Exception) -> list[Any] | None:
        """An awaited request that we have put off is not the spider's fault, so it gets no traceback."""
        is_ours = self._callbacks.is_our_doing(exception)
        if is_ours or isinstance(exception, CloseSpider):
            note_exception(exception)
        return [] if is_ours else None

    async def process_spider_output(
        self, response: Response | None, result: AsyncIterator[Any]
    ) -> AsyncIterator[Any]:
        take = self._callbacks.take
        async for output in result:
            if isinstance(output, Request):
                take(output)
            elif not is_repeating():  # or its items are out already
                yield output

    def _guard_callbacks(self) -> None:
        scrapy_private.wrap_callbacks(self._crawler.engine, partial(_guarded, self._callbacks))


class DecodableMiddleware:
    """An answer that the spider awaits is decoded on its way back, in the search for a meta refresh."""

    def process_response(self, request: Request, response: Response) -> Response:
        task = request.meta.get(TASK)
        # A listed page is stored as it came.
        return response if isinstance(task, PageTask) else decodable(response)


class CallbackAborted(Exception):
    """Stands for a BaseException, such as a native library's panic."""


def _guarded(
    callbacks: Callbacks, call: Callable[[Any, Request], Awaitable[Any]]
) -> Callable[[Any, Request], Awaitable[Any]]:
    """Scrapy catches only Exception, and would wait for ever for a callback that raised anything else."""

    async def guarded(result: Any, request: Request) -> AsyncIterator[Any]:
        with _only_exceptions():
            return _guarded_output(callbacks, await callbacks.bounded(call(result, request)))

    return guarded


@contextmanager
def _only_exceptions() -> Iterator[None]:
    try:
        yield
    except (Exception, GeneratorExit):
        raise
    except BaseException as error:
        task = asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            raise  # the callback itself is being cancelled
        raise CallbackAborted(repr(error)) from error


async def _guarded_output(
    callbacks: Callbacks, output: Iterable[Any] | AsyncIterator[Any]
) -> AsyncIterator[Any]:
    with _only_exceptions():
        if isinstance(output, AsyncIterator):
            while (each := await callbacks.bounded(anext(output, _END))) is not _END:
                yield each
        else:
            for each in output:
                yield each
