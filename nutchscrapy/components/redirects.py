"""Asks Scrapy's own middlewares where a spider's page redirects, so that all of their options hold."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

from scrapy import Request
from scrapy.downloadermiddlewares.redirect import MetaRefreshMiddleware, RedirectMiddleware

from nutchscrapy.components.requests import OWN_HEADERS

if TYPE_CHECKING:
    from scrapy.crawler import Crawler
    from scrapy.http import Response


class Redirects:
    """In the downloader they pass a listed page by, since its target gets a record of its own."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @cached_property
    def _middlewares(self) -> list[Any]:
        kinds: tuple[Any, ...] = (RedirectMiddleware, MetaRefreshMiddleware)
        return list(filter(None, map(self._crawler.get_downloader_middleware, kinds)))

    def target(self, request: Request, response: Response) -> Request | None:
        for middleware in self._middlewares:
            if isinstance(target := middleware.process_response(request, response), Request):
                # Downloader middlewares add theirs again, and some are secrets that could not be stored.
                for name in target.headers.keys() - {b"Referer", *request.meta.get(OWN_HEADERS, ())}:
                    del target.headers[name]
                return target
        return None
