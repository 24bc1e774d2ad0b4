"""Answers one browser page's requests, through our own download handler."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from playwright.async_api import Error as PlaywrightError
from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.utils.defer import ensure_awaitable

from nutchscrapy.components.logins.credentials import merged_cookies
from nutchscrapy.components.logins.logout_links import is_logout_or_delete
from nutchscrapy.components.stored_requests import CREDENTIAL_NAME
from nutchscrapy.net.guard import REFUSAL, PrivateAddressError
from nutchscrapy.urls.hosts import origin_of
from nutchscrapy.urls.resolve import resolve

if TYPE_CHECKING:
    from playwright.async_api import Page, Route
    from playwright.async_api import Request as BrowserRequest
    from scrapy.http import Response

    from nutchscrapy.components.wiring import Parts

# Takes a request, and whether it may reach a private address; None leaves that to its task.
Download = Callable[[Request, bool | None], Awaitable["Response"]]

_AT_ONCE = 6
_MOST_REQUESTS = 1_000
_MOST_REDIRECTS = 10
_OUR_HEADERS = frozenset({"user-agent", "accept-encoding", "host", "content-length", "connection"})
# The body that the browser gets is whole, and may have been decompressed.
_FRAMING = frozenset({b"content-length", b"transfer-encoding"})


class PageTraffic:
    def __init__(
        self,
        parts: Parts,
        download: Download,
        request: Request,
        document: Response,
        is_unwanted: Callable[[BrowserRequest], Any] | None,
    ) -> None:
        fetcher, self._session = parts.fetcher, parts.session
        self._fetcher, self._download, self._is_unwanted = fetcher, download, is_unwanted
        self._url, self._origin = request.url, origin_of(request.url)
        self._proxy = request.meta.get("proxy")
        self._headers = {
            str(name).lower(): str(value) for name, value in request.headers.to_unicode_dict().items()
        }
        self._document: Response | None = document
        self._is_private = document.ip_address is not None and fetcher.guard.is_private(document.ip_address)
        self._is_steered = any(map(request.meta.get, ("playwright_page_methods", "playwright_include_page")))
        self._room = asyncio.Semaphore(_AT_ONCE)
        self._sent = 0
        self.page: Page | None = None
        # Where the page's own script has tried to go. The crawl follows it as a redirect.
        self.moved_to: str | None = None

    async def attach(self, page: Page) -> None:
        self.page = page
        await page.route("**", self._answer)

    async def _answer(self, route: Route, asked: BrowserRequest) -> None:
        with suppress(PlaywrightError):  # the page has closed
            is_main = asked.is_navigation_request() and asked.frame.parent_frame is None
            if is_main and self._document:
                document, self._document = self._document, None
                await _fulfil(route, document)
            elif is_main and not self._is_steered:
                if asked.method == "GET" and asked.url != self._url:
                    self.moved_to = self.moved_to or asked.url
                    await route.fulfill(content_type="text/html", body="")
                else:
                    await route.abort("aborted")
            elif response := await self._fetch(asked, is_chosen=is_main):
                await _fulfil(route, response)
            else:
                await route.abort()

    async def _fetch(self, asked: BrowserRequest, *, is_chosen: bool) -> Response | None:
        self._sent += 1
        if self._sent > _MOST_REQUESTS:
            return None
        if self._is_unwanted and await ensure_awaitable(self._is_unwanted(asked)):
            return None
        given = await asked.all_headers()
        try:
            async with self._room:
                return await self._follow(asked, given, is_chosen)
        except PrivateAddressError:
            self._fetcher.round.tally.refusals[f"asked for by a browser page, but {REFUSAL}"] += 1
        except Exception as error:
            self._fetcher.round.tally.refusals[
                f"a browser page's request failed: {type(error).__name__}"
            ] += 1
        return None

    async def _follow(self, asked: BrowserRequest, given: dict[str, str], is_chosen: bool) -> Response:
        """Redirects are followed here: the browser would not ask us for their targets."""
        url, method, body, vouched = asked.url, asked.method, asked.post_data_buffer, self._is_private
        headers = {name: value for name, value in given.items() if name not in _OUR_HEADERS}
        for _ in range(_MOST_REDIRECTS):
            if not url.startswith(("http:", "https:")) or (not is_chosen and self._ends_session(url)):
                break
            meta = {"proxy": self._proxy, "verbatim_url": True}
            request = Request(url, method=method, headers=self._completed(url, headers), body=body, meta=meta)
            response = await self._download(request, vouched)
            location = (response.headers.get("Location") or b"").decode(errors="surrogateescape")
            if not 300 <= response.status < 400:
                return response
            target = resolve(url, location) if location else None
            if target is None:
                break
            if response.status not in (307, 308):
                method, body = "GET", None
            if origin_of(target) != origin_of(url):
                headers = {name: value for name, value in headers.items() if not CREDENTIAL_NAME.search(name)}
            address = response.ip_address
            url, vouched = target, vouched and address is not None and self._fetcher.guard.is_private(address)
        raise IgnoreRequest

    def _completed(self, url: str, headers: dict[str, str]) -> dict[str, str]:
        """The page's own site gets the credentials that the page was fetched with."""
        ours = {
            name: value
            for name, value in self._headers.items()
            if name in ("user-agent", "proxy-authorization")
            or (CREDENTIAL_NAME.search(name) and origin_of(url) == self._origin)
        }
        cookies = merged_cookies(ours.get("cookie"), headers.get("cookie"))
        return ours | headers | ({"cookie": cookies} if cookies else {})

    def _ends_session(self, url: str) -> bool:
        session = self._session
        is_guarded = session and self._fetcher.config.skip_logout_links and session.is_logged_in_to(url)
        return bool(is_guarded) and is_logout_or_delete(url)


async def _fulfil(route: Route, response: Response) -> None:
    headers = {
        name.decode("latin-1"): (b"\n" if name == b"Set-Cookie" else b", ").join(values).decode("latin-1")
        for name, values in response.headers.items()
        if name.lower() not in _FRAMING
    }
    await route.fulfill(status=response.status, headers=headers, body=response.body)
