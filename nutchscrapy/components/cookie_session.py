"""Gives a spider back the cookies that it had, by repeating the requests that set them.

No cookie's value is stored. A page's record names the cookies that it set, and a process that lacks them
fetches that page again.
"""

from __future__ import annotations

import asyncio
import logging
import re
from collections import Counter, defaultdict
from typing import TYPE_CHECKING, Self

from scrapy.utils.httpobj import urlparse_cached

from nutchscrapy import clock
from nutchscrapy.components.callbacks import Callbacks, is_logging_in, note_cookies
from nutchscrapy.components.requests import NOT_MODIFIED, WANTED_WHOLE, RequestBuilder
from nutchscrapy.components.wiring import TASK, parts_of
from nutchscrapy.errors import NutchError
from nutchscrapy.fetch.tasks import AwaitedTask, PageTask
from nutchscrapy.steps.cookie_pages import BY_CALLBACK, CookiePage, cookie_pages
from nutchscrapy.text import printable
from nutchscrapy.urls.hosts import host_of, site_of

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.http import Response

    from nutchscrapy.fetch.fetcher import Fetcher
    from nutchscrapy.store.segment import Segment

logger = logging.getLogger("nutchscrapy")

_MOST_PER_PAGE = 50
_MOST_REPORTED = 8
_FIRST_CHANGES = 10
# A page's fetch time is taken a moment after its cookies are.
_UNTIL_RECORDED = 50


class CookieSessionMiddleware:
    """Runs after the cookies are taken from a response, and before a redirect is followed."""

    def __init__(self, crawler: Crawler, fetcher: Fetcher, callbacks: Callbacks) -> None:
        self._crawler, self._fetcher, self._callbacks = crawler, fetcher, callbacks
        self._values: dict[str, int] = {}
        self._changes: Counter[str] = Counter()
        # When this process last had each cookie set.
        self._set_at: dict[str, int] = {}
        self._has_others_pages = True
        self._reported = 0
        fetcher.spider.before_list.append(self._restore)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        parts = parts_of(crawler)
        return cls(crawler, parts.fetcher, parts.callbacks)

    def process_response(self, request: Request, response: Response) -> Response:
        task = request.meta.get(TASK)
        if isinstance(task, PageTask) and b"Set-Cookie" in response.headers:
            task.cookies += tuple(names := self._changed_by(request, response))
            self._changes.update(names)
            # A 304 need not set them again. A cookie that changes with every page will not be missed.
            if NOT_MODIFIED not in request.meta and any(
                self._changes[name] <= _FIRST_CHANGES for name in names
            ):
                request.meta[WANTED_WHOLE] = True
        elif isinstance(task, AwaitedTask):
            names = self._changed_by(request, response)
            if not is_logging_in():  # which every process does for itself
                note_cookies(BY_CALLBACK + name for name in names)
        return response

    def _changed_by(self, request: Request, response: Response) -> list[str]:
        address, changed = urlparse_cached(request), []
        for line in response.headers.getlist("Set-Cookie")[:_MOST_PER_PAGE]:
            name, _, value = line.partition(b";")[0].decode("latin-1").partition("=")
            if self._values.get(key := f"{address.hostname} {name.strip()[:100]}") != hash(value):
                self._values[key] = hash(value)
                changed.append(key)
        # A form may change a session that the server keeps, and the spider may bring cookies of its own.
        if request.cookies or (request.method not in ("GET", "HEAD") and b"Cookie" in request.headers):
            changed.append(f"{address.hostname} {re.sub('[0-9]+', '0', address.path[:100])}")
        self._set_at.update(dict.fromkeys(changed, clock.now() + _UNTIL_RECORDED))
        return changed

    async def _restore(self, segment: Segment) -> None:
        fetcher = self._fetcher
        if not (fetcher.spider.has_callbacks and self._has_others_pages):
            return
        found = await fetcher.steps.run(cookie_pages, fetcher.job, segment, dict(self._set_at))
        # Only other workers can add to what one process has seen.
        self._has_others_pages = found.has_more or "hops" in segment.state
        by_site = defaultdict(list)
        for page in found.pages:
            by_site[site_of(host_of(page.url))].append(page)
        repeating = asyncio.gather(*(self._repeat(pages, found.is_pass) for pages in by_site.values()))
        await fetcher.until_done(repeating)
        if repeating.done() and not repeating.cancelled():
            repeating.result()

    async def _repeat(self, pages: list[CookiePage], is_pass: bool) -> None:
        requests = RequestBuilder(self._crawler, self._fetcher)
        for page in pages:
            url = printable(page.url)
            if self._reported < _MOST_REPORTED:
                self._reported += 1
                how = "running the callback of" if page.by_callback else "fetching"
                logger.info("Restoring the spider's cookies by %s %s again", how, url)
            request = requests.stored(page.url, page.metadata, page.depth)
            failure = await self._callbacks.repeat(request, page.is_private, calls_back=page.by_callback)
            self._set_at.update(dict.fromkeys(page.cookies, clock.now()))
            if not failure or self._fetcher.stop.is_stopping or not self._crawler.engine.running:
                continue
            problem = f"the cookies that {url} set cannot be restored ({failure})"
            if is_pass and page.by_callback:
                raise NutchError(f"{problem}. Try again, or begin a new pass with -a refetch=all")
            logger.warning("Going on, though %s", problem)
