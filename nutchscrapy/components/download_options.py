"""Scrapy's own rules for a download: its size limit, its signals, `body_file` and lost data.

A page of the plain crawl may be cut and kept. A request of a spider or a pipeline arrives whole, or fails.
"""

from __future__ import annotations

import logging
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import aiohttp
from scrapy import signals
from scrapy.exceptions import DownloadCancelledError, StopDownload
from twisted.python.failure import Failure

from nutchscrapy.net.body import SIZE_LIMIT, TIME_LIMIT, Transfer
from nutchscrapy.status import DATA_LOST
from nutchscrapy.text import without_credentials

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.http import Headers

    from nutchscrapy.net.connections import Answer

logger = logging.getLogger("nutchscrapy")

# Scrapy's flag for a response that a signal handler has cut short.
STOPPED = "download_stopped"
CUT_FLAGS = (SIZE_LIMIT, TIME_LIMIT, STOPPED, DATA_LOST)
_UNLIMITED = 2**62


class TooLarge(DownloadCancelledError):
    pass


class Download:
    """One request under those rules."""

    def __init__(self, crawler: Crawler, request: Request, transfer: Transfer, cut_at: int | None) -> None:
        """With `cut_at`, a body that is larger, or too slow, is cut instead of failing."""
        self._crawler, self._request, self._transfer, self._cut_at = crawler, request, transfer, cut_at
        self._most = self._option("download_maxsize", crawler.settings.getint) or _UNLIMITED
        self.limit = min(self._most, cut_at or _UNLIMITED)
        self.stop: StopDownload | None = None

    async def read(self, answer: Answer, headers: Headers) -> bytes:
        """The body as sent. It is empty if it went to a file."""
        declared = headers.get("Content-Length") or b""
        length = int(declared) if declared.isdigit() and len(declared) < 19 else None
        if self._is_stopped_by(signals.headers_received, headers=headers, body_length=length):
            answer.connection.close()
            return b""
        if (length or 0) > self._most == self.limit and self._request.method != "HEAD":
            raise self._too_large()
        with ExitStack() as closing:
            path = self._request.meta.get("body_file")
            file = closing.enter_context(Path(path).open("wb")) if path else None

            def is_last(chunk: bytes) -> bool:
                if file:
                    file.write(chunk)
                return self._is_stopped_by(signals.bytes_received, data=chunk)

            try:
                return await self._transfer.read(answer, self.limit, is_last, keeps=file is None)
            except aiohttp.ClientPayloadError:
                if not self._allows_loss():
                    raise
                answer.connection.close()
                self._transfer.truncated = DATA_LOST
                return self._transfer.received()

    def check(self, body: bytes) -> None:
        """Raise if the decoded body may not be given to whoever asked for it."""
        cut = self._transfer.truncated
        if cut == SIZE_LIMIT and self.limit == self._most:
            raise self._too_large()
        if cut == TIME_LIMIT and self._cut_at is None:
            if not self._allows_loss():
                raise TimeoutError
            self._transfer.truncated = DATA_LOST
        meta = self._request.meta
        is_expected = "download_maxsize" in meta and "download_warnsize" not in meta
        usual = self._option("download_warnsize", self._crawler.settings.getint)
        if 0 < usual < len(body) and not is_expected:
            logger.warning("%s is larger than the download warn size (%s bytes)", self._url(), usual)

    def _allows_loss(self) -> bool:
        return not self._option("download_fail_on_dataloss", self._crawler.settings.getbool)

    def _option(self, name: str, setting: Any) -> Any:
        meta = self._request.meta
        return meta[name] if name in meta else setting(name.upper())

    def _is_stopped_by(self, signal: object, **arguments: Any) -> bool:
        crawler = self._crawler
        for handler, result in crawler.signals.send_catch_log(
            signal, request=self._request, spider=crawler.spider, **arguments
        ):
            if isinstance(result, Failure) and isinstance(result.value, StopDownload):
                self.stop, self._transfer.truncated = result.value, STOPPED
                said = f"<{self._request.method} {self._url()}>", getattr(handler, "__qualname__", handler)
                logger.debug("Download stopped for %s from signal handler %s", *said)
        return self.stop is not None

    def _too_large(self) -> TooLarge:
        problem = f"larger than the download max size ({self._most} bytes)"
        logger.warning("%s is %s", self._url(), problem)
        return TooLarge(problem)

    def _url(self) -> str:
        return without_credentials(self._request.url)
