"""JavaScript pages through scrapy-playwright. All use of its private parts is here."""

from __future__ import annotations

import asyncio
import logging
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Any

from playwright.async_api import Error as PlaywrightError
from scrapy.core.downloader.handlers.http11 import HTTP11DownloadHandler
from scrapy.exceptions import DownloadFailedError, DownloadTimeoutError
from scrapy.http import Response, TextResponse
from scrapy.utils.misc import load_object
from scrapy_playwright import handler as scrapy_playwright  # type: ignore[import-untyped]
from scrapy_playwright.page import PageMethod  # type: ignore[import-untyped]

from nutchscrapy.components.browser_traffic import PageTraffic
from nutchscrapy.components.sub_requests import Download, SubRequests
from nutchscrapy.components.wiring import parts_of
from nutchscrapy.errors import InputError
from nutchscrapy.net.body import SIZE_LIMIT, body_limit
from nutchscrapy.steps.job import first_line

if TYPE_CHECKING:
    from playwright.async_api import Page
    from scrapy import Request
    from scrapy.crawler import Crawler

logger = logging.getLogger("nutchscrapy")

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
# What is not handed to us, such as a WebSocket or the browser's own traffic, reaches no address at all.
_NO_NETWORK = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
)
_PAGES_AT_ONCE = 8
_LEFT_FOR_SPIDER = ("playwright_page", "playwright_context")


class _NoClient(HTTP11DownloadHandler):
    """Stands in for the Twisted client under scrapy-playwright's handler, which would need the reactor."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    async def close(self) -> None:
        """It holds no connection."""


class _Playwright(scrapy_playwright.ScrapyPlaywrightDownloadHandler, _NoClient):  # type: ignore[misc]
    def __init__(self, crawler: Crawler) -> None:
        check = scrapy_playwright.verify_installed_reactor
        scrapy_playwright.verify_installed_reactor = lambda _: None
        try:
            super().__init__(crawler)
        finally:
            scrapy_playwright.verify_installed_reactor = check
        config = self.config
        if not crawler.settings.getint("PLAYWRIGHT_MAX_PAGES_PER_CONTEXT"):
            config.max_pages_per_context = _PAGES_AT_ONCE
        if config.browser_type_name != "chromium" or config.cdp_url or config.connect_url:
            logger.warning("Only a Chromium started here can be kept from opening WebSockets and pop-ups")
        else:
            config.launch_options = _confined(config.launch_options)

    async def _create_browser_context(self, name: str, context_kwargs: Any, spider: Any = None) -> Any:
        options = {"user_agent": self._crawler.settings["USER_AGENT"], "service_workers": "block"}
        options |= context_kwargs or {}
        if options.get("user_data_dir") and self.config.browser_type_name == "chromium":
            options = _confined(options)
        return await super()._create_browser_context(name, options, spider)


class Browser:
    """The browser only runs pages. Our handler fetches for it, with its guard, limits and certificates."""

    def __init__(self, crawler: Crawler, download: Download) -> None:
        self._parts = parts_of(crawler)
        self._fetcher = self._parts.fetcher
        self._requests = SubRequests(self._fetcher, download)
        self._playwright = _Playwright(crawler)
        self._has_contexts, self._numbers = bool(crawler.settings.getdict("PLAYWRIGHT_CONTEXTS")), count()
        self._launched: asyncio.Task[None] | None = None
        self._room = asyncio.Semaphore(self._playwright.config.max_pages_per_context)

    async def close(self) -> None:
        if self._launched:
            await asyncio.wait([self._launched])
            with suppress(Exception):  # Ctrl-C has reached the browser too
                await self._playwright.close()

    async def render(self, request: Request, document: Response, *, is_shell: bool = False) -> Response:
        """A shell gets time to fill itself, and shares no cookies or storage with another page."""
        self._launched = self._launched or asyncio.create_task(self._launch())
        await asyncio.shield(self._launched)
        server = await self._requests.server_of(request.url)
        self._fetcher.politeness.charge(server.queue, server.queue)  # for the page itself
        unwanted = self._playwright.abort_request
        traffic = PageTraffic(self._parts, self._requests, server, request, document, unwanted)
        context = f"page {next(self._numbers)}" if is_shell and not self._has_contexts else None
        seconds = request.meta.get("download_timeout", self._fetcher.config.time_limit)
        try:
            async with self._room, asyncio.timeout(seconds if seconds > 0 else None):
                shown = await self._show(request, traffic, context, is_shell)
        except (TimeoutError, PlaywrightError) as error:
            if traffic.page:
                with suppress(PlaywrightError):
                    await traffic.page.close()
            if isinstance(error, TimeoutError):
                raise DownloadTimeoutError("timed out in the browser") from None
            raise DownloadFailedError(f"in the browser: {first_line(error)}") from None
        finally:
            if not request.meta.get("playwright_include_page"):
                traffic.close()
            if own := self._playwright.context_wrappers.get(context):
                with suppress(PlaywrightError):
                    await own.context.close()
        if traffic.is_held_up:
            raise DownloadFailedError("in the browser: the site asked for a pause before the page was whole")
        if traffic.moved_to:
            headers = {"Location": traffic.moved_to}
            return Response(request.url, status=302, headers=headers, ip_address=document.ip_address)
        return self._as_answer(document, shown)

    async def _launch(self) -> None:
        try:
            await self._playwright._launch()
            await self._playwright._maybe_launch_browser()
        except PlaywrightError as error:
            advice = "install Chromium, or set executable_path in PLAYWRIGHT_LAUNCH_OPTIONS"
            self._fetcher.stop.fail(InputError(f"the browser cannot start ({first_line(error)}): {advice}"))
            raise

    async def _show(
        self, request: Request, traffic: PageTraffic, context: str | None, is_shell: bool
    ) -> Response:
        theirs = request.meta.get("playwright_page_init_callback")

        async def prepare(page: Page, sent: Request) -> None:
            await traffic.attach(page)
            if theirs:
                initialize: Callable[[Page, Request], Awaitable[None]] = load_object(theirs)
                await initialize(page, sent)

        meta = {**request.meta, "playwright": True, "playwright_page_init_callback": prepare}
        meta |= {"playwright_context": context} if context else {}
        meta.setdefault("playwright_page_methods", [PageMethod(traffic.settle, is_shell)])
        sent = request.replace(meta=meta, headers={}, method="GET", body=b"")
        try:
            shown: Response = await self._playwright.download_request(sent)
        finally:
            request.meta.update(
                {name: sent.meta[name] for name in _LEFT_FOR_SPIDER if name in sent.meta and not context}
            )
        return shown

    def _as_answer(self, document: Response, shown: Response) -> Response:
        limit, headers = body_limit(self._fetcher.config), document.headers.copy()
        for name in ("Content-Length", "ETag", "Last-Modified"):
            headers.pop(name, None)
        if isinstance(shown, TextResponse):
            headers["Content-Type"] = f"text/html; charset={shown.encoding}"
        else:
            headers["Content-Type"] = shown.headers.get("Content-Type")
        flags = [*shown.flags, *document.flags, *[SIZE_LIMIT] * (len(shown.body) > limit)]
        return shown.replace(
            headers=headers,
            body=shown.body[:limit],
            flags=flags,
            ip_address=document.ip_address,
            request=None,
        )


def _confined(given: dict[str, Any]) -> dict[str, Any]:
    options = {"handle_sigint": False, **given, "args": [*given.get("args", ()), *_NO_NETWORK]}
    if not given.keys() & {"executable_path", "channel"}:
        options["executable_path"] = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    return options
