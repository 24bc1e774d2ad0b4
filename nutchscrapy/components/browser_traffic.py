"""Answers one browser page's requests, through our own download handler."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING, Any

from playwright.async_api import Error as PlaywrightError
from scrapy import Request
from scrapy.exceptions import IgnoreRequest
from scrapy.utils.defer import ensure_awaitable

from nutchscrapy.components.logins.credentials import merged_cookies
from nutchscrapy.components.logins.logout_guard import harm_of
from nutchscrapy.components.stored_requests import CREDENTIAL_NAME
from nutchscrapy.components.sub_requests import Paused, Refused, SubRequests
from nutchscrapy.net.guard import REFUSAL, PrivateAddressError
from nutchscrapy.parse.shells import is_shell
from nutchscrapy.urls.hosts import origin_of, site_of
from nutchscrapy.urls.resolve import resolve

if TYPE_CHECKING:
    from playwright.async_api import Page, Route
    from playwright.async_api import Request as BrowserRequest
    from scrapy.http import Response

    from nutchscrapy.components.wiring import Parts
    from nutchscrapy.fetch.tasks import Server

# No text or link depends on these.
_NOT_FETCHED = frozenset({"image", "font", "media", "texttrack", "manifest", "ping"})
_CACHED = frozenset({"script", "stylesheet"})
_SILENCE_SECONDS = 0.5
# A page that polls never falls silent. The longer time is for one whose requests wait for their host's delay,
# and for a shell whose data is still on its way.
_SETTLING_SECONDS, _PACED_SECONDS = 5.0, 30.0
_MOST_REQUESTS = 1_000
_MOST_REDIRECTS = 10
_OUR_HEADERS = frozenset({"user-agent", "accept-encoding", "host", "content-length", "connection"})
# The body that the browser gets is whole, and may have been decompressed.
_FRAMING = frozenset({b"content-length", b"transfer-encoding"})


class PageTraffic:
    def __init__(
        self,
        parts: Parts,
        requests: SubRequests,
        server: Server,
        request: Request,
        document: Response,
        is_unwanted: Callable[[BrowserRequest], Any] | None,
    ) -> None:
        fetcher, self._session = parts.fetcher, parts.session
        self._fetcher, self._requests, self._is_unwanted = fetcher, requests, is_unwanted
        self._server = server
        self._url, self._origin = request.url, origin_of(request.url)
        self._proxy = request.meta.get("proxy")
        self._headers = {
            name.decode().lower(): b", ".join(values).decode(errors="replace")
            for name, values in request.headers.items()
            if values
        }
        self._document: Response | None = document
        self._is_private = document.ip_address is not None and fetcher.guard.is_private(document.ip_address)
        self._is_steered = any(map(request.meta.get, ("playwright_page_methods", "playwright_include_page")))
        self._sent = 0
        self._pending: set[asyncio.Task[Response]] = set()
        self._last_answer, self._is_closed = monotonic(), False
        # Whether the page's own site has asked for a pause, so that the page lacks something.
        self.is_held_up = False
        self.page: Page | None = None
        # Where the page's own script has tried to go. The crawl follows it as a redirect.
        self.moved_to: str | None = None

    async def attach(self, page: Page) -> None:
        self.page = page
        await page.route("**", self._answer)

    async def settle(self, page: Page, must_fill: bool) -> None:
        """Wait until the page has stopped asking for things, and if it `must_fill`, is no longer a shell."""
        began, queue = monotonic(), self._server.queue
        longest = min(_PACED_SECONDS, max(self._fetcher.config.time_limit / 2, _SETTLING_SECONDS))
        self._last_answer = began
        while not self.is_held_up:
            if (waited := monotonic() - began) > longest:
                return
            if waited > _SETTLING_SECONDS and not self._requests.is_pacing(queue):
                if self._is_silent or not (must_fill and await _is_shell(page)):
                    return
                await asyncio.sleep(_SILENCE_SECONDS / 2)
            if self._is_silent:
                # Asking also waits for a script that is still running, and may be about to send a request.
                is_empty = must_fill and not self.moved_to and await _is_shell(page)
                if self._is_silent and not is_empty:
                    return
                await asyncio.sleep(_SILENCE_SECONDS / 2)
            await asyncio.sleep(_SILENCE_SECONDS / 10)

    @property
    def _is_silent(self) -> bool:
        return not self._pending and monotonic() >= self._last_answer + _SILENCE_SECONDS

    def close(self) -> None:
        """What is still waiting for its turn is not sent."""
        self._is_closed = True
        for request in self._pending:
            request.cancel()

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
        if asked.resource_type in _NOT_FETCHED:
            return None
        self._sent += 1
        if self._sent > _MOST_REQUESTS:
            return None
        if self._is_unwanted and await ensure_awaitable(self._is_unwanted(asked)):
            return None
        given = await asked.all_headers()
        is_prefetch = "prefetch" in given.get("sec-purpose", given.get("purpose", ""))
        if self._is_closed or self.is_held_up or is_prefetch:
            return None
        is_cached, key = asked.resource_type in _CACHED and asked.method == "GET", (self._origin, asked.url)
        if is_cached and (response := self._requests.cache.get(key)):
            self._last_answer = monotonic()
            return response
        self._pending.add(following := asyncio.create_task(self._follow(asked, given, is_chosen)))
        try:
            await asyncio.wait([following])
            if following.cancelled():
                return None
            response = following.result()
            if (
                is_cached
                and response.status == 200
                and b"no-store" not in (response.headers.get("Cache-Control") or b"")
            ):
                self._requests.cache.put(key, response)
            return response
        except Refused as refusal:
            self._fetcher.round.tally.refusals[f"asked for by a browser page, but {refusal}"] += 1
            if isinstance(refusal, Paused) and site_of(refusal.server.host) == site_of(self._server.host):
                self.is_held_up = True
        except PrivateAddressError:
            self._fetcher.round.tally.refusals[f"asked for by a browser page, but {REFUSAL}"] += 1
        except Exception as error:
            self._fetcher.round.tally.refusals[
                f"a browser page's request failed: {type(error).__name__}"
            ] += 1
        finally:
            self._pending.discard(following)
            self._last_answer = monotonic()
        return None

    async def _follow(self, asked: BrowserRequest, given: dict[str, str], is_chosen: bool) -> Response:
        """Redirects are followed here: the browser would not ask us for their targets."""
        url, method, body, vouched = asked.url, asked.method, asked.post_data_buffer, self._is_private
        headers = {name: value for name, value in given.items() if name not in _OUR_HEADERS}
        for _ in range(_MOST_REDIRECTS):
            is_inside = not is_chosen and self._session and self._session.is_logged_in_to(url)
            if not url.startswith(("http:", "https:")) or (is_inside and harm_of(url, self._fetcher.config)):
                break
            meta = {"proxy": self._proxy, "verbatim_url": True}
            request = Request(url, method=method, headers=self._completed(url, headers), body=body, meta=meta)
            response = await self._requests.send(
                request, vouched, self._server, may_wait=asked.resource_type not in _CACHED
            )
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


async def _is_shell(page: Page) -> bool:
    try:
        return is_shell((await page.content()).encode(errors="replace"))
    except PlaywrightError:  # it is on its way elsewhere
        return True


async def _fulfil(route: Route, response: Response) -> None:
    headers = {
        name.decode("latin-1"): (b"\n" if name == b"Set-Cookie" else b", ").join(values).decode("latin-1")
        for name, values in response.headers.items()
        if name.lower() not in _FRAMING
    }
    await route.fulfill(status=response.status, headers=headers, body=response.body)
