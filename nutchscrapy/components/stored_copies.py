"""Turns a 304 into the stored page, before a spider's downloader middlewares or its HTTP cache see it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from nutchscrapy.components.requests import NOT_MODIFIED, asks_conditionally, raw_headers, response_from
from nutchscrapy.components.wiring import TASK, parts_of
from nutchscrapy.fetch import outcomes
from nutchscrapy.fetch.tasks import PageTask

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.http import Response

    from nutchscrapy.fetch.recorder import Recorder


class StoredCopyMiddleware:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(parts_of(crawler).fetcher.recorder)

    def process_response(self, request: Request, response: Response) -> Response:
        request.meta.pop(NOT_MODIFIED, None)  # an earlier try's
        page, old_bodies = request.meta.get(TASK), self._recorder.old_bodies
        if response.status in outcomes.THROTTLED and isinstance(page, PageTask):
            request.meta["dont_retry"] = True  # the frontier must hear of it, and keep the pause
        if not (response.status == 304 and page and old_bodies and asks_conditionally(request)):
            return response
        confirmed = outcomes.of_response(page.url, 304, raw_headers(response), b"", None)
        stored = old_bodies.get(page.url)
        if stored is None or outcomes.contradicts(confirmed, page.listed):
            return response
        copy = response_from(response.url, *stored)
        # RFC 9111, 3.2. Today's cookies come this way too.
        copy.headers.update(
            {name: values for name, values in response.headers.items() if not name.startswith(b"Content-")}
        )
        copy.flags.clear()  # until it has passed Scrapy's cache, which would not keep a `cached` one
        copy.ip_address, copy.protocol = response.ip_address, response.protocol
        request.meta[NOT_MODIFIED] = response
        return copy
