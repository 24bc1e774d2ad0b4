"""Scrapy's `downloader/` stats. Its own middleware would count bodies after our handler has decoded them."""

from __future__ import annotations

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Self

from scrapy.downloadermiddlewares.stats import DownloaderStats
from scrapy.http.response.body_file import BodyFileResponse

from nutchscrapy.components.requests import NOT_MODIFIED, default_headers
from nutchscrapy.components.wiring import TASK

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.http import Headers, Response

# About what the first line and the punctuation of a message take.
_FRAMING = 18


class WireStats(DownloaderStats):
    _default_sizes: dict[str, int]

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        made, headers = super().from_crawler(crawler), default_headers(crawler.settings)
        made._default_sizes = {name: len(f"{name}: {value}\r\n") for name, value in headers.items()}
        return made

    def process_request(self, request: Request) -> None:  # type: ignore[override]
        count, size = self.stats.inc_value, len(request.url) + len(request.body)
        count("downloader/request_count")
        count(f"downloader/request_method_count/{request.method}")
        headers = request.headers
        size += sum(each for name, each in self._default_sizes.items() if not (headers and name in headers))
        count("downloader/request_bytes", size + _size(headers))

    def process_response(self, request: Request, response: Response) -> Response:  # type: ignore[override]
        count, task = self.stats.inc_value, request.meta.get(TASK)
        sent = request.meta.get(NOT_MODIFIED, response)
        if isinstance(sent, BodyFileResponse):
            size = Path(sent.body_file).stat().st_size
        else:
            encoded = task and task.encoded
            size = len(encoded.sent if encoded and encoded.plain is sent.body else sent.body)
        count("downloader/response_count")
        count(f"downloader/response_status_count/{sent.status}")
        count("downloader/response_bytes", size + _size(sent.headers))
        return response


def _size(headers: Headers) -> int:
    # Headers' own methods copy every list of values.
    values = chain.from_iterable(dict.values(headers))
    return _FRAMING + 4 * len(headers) + sum(map(len, headers)) + sum(map(len, values))
