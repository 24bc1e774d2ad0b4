"""Follows at once the redirects by which a site hands out a cookie or a session id before it shows a page.

Other redirects are only recorded, and their targets are listed as pages of their own.
"""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from urllib.parse import unquote

from scrapy import Request
from scrapy.http.cookies import CookieJar
from scrapy.settings import SETTINGS_PRIORITIES

from nutchscrapy.components.logins.credentials import merged_cookies
from nutchscrapy.components.logins.evidence import HAD_LOGIN
from nutchscrapy.components.logins.logout_guard import harm_of
from nutchscrapy.components.requests import OWN_URL, SEED_HEADERS, raw_headers
from nutchscrapy.components.response_cache import ResponseCache
from nutchscrapy.components.wiring import KEPT_ANSWER
from nutchscrapy.fetch import outcomes
from nutchscrapy.net.body import SIZE_LIMIT, body_limit
from nutchscrapy.urls.hosts import host_of, origin_of, site_of

if TYPE_CHECKING:
    from scrapy.crawler import Crawler
    from scrapy.http import Response

    from nutchscrapy.fetch.fetcher import Fetcher
    from nutchscrapy.fetch.tasks import PageTask

# The meta keys for a page's chain, and for whether a request on its way may reach a private address.
CHAIN, HOP = "_nutch_chain", "_nutch_hop"
_HOP_META = {"verbatim_url": True, "dont_redirect": True, "playwright": False}
_MOST_VISITS = 3
_KEPT_SECONDS = 3600
_MOST_PLACES = 100_000
_ENTRANCE = re.compile(r"(?i)\?|sess|cookie|consent|check|init|verify|challenge|gate|guest|visitor|auth|sso")
_VALUE = re.compile(r"(?<=[?&])([^&=]*=)?[^&]*")


@dataclass(slots=True)
class _Chain:
    """The page's own request, and what has happened since."""

    request: Request
    jar: CookieJar = field(default_factory=CookieJar)
    has_cookies: bool = False
    visits: Counter[str] = field(default_factory=Counter)
    # The URLs that would answer as before, since no cookie has been set after their visit.
    settled: set[str] = field(default_factory=set)
    # The answers for other URLs, each with whether a cookie was sent for it.
    answers: dict[str, tuple[Response, bool]] = field(default_factory=dict)

    def take(self, request: Request, response: Response) -> str | None:
        """Return where the response redirects to."""
        self.visits[request.url] += 1
        self.settled.add(request.url)
        target = outcomes.of_response(request.url, response.status, raw_headers(response), b"", None).location
        if target and response.headers.get("Set-Cookie"):
            self.jar.extract_cookies(response, request)
            self.settled.clear()
            self.has_cookies = True
        return target and target.partition("#")[0]


@dataclass(slots=True)
class _Learned:
    """Of one round. A later one must not be given its answers."""

    segment: object = None
    # The places that have led back to a page, and those that have not.
    entrances: set[str] = field(default_factory=set)
    dead_ends: set[str] = field(default_factory=set)
    answers: ResponseCache = field(default_factory=lambda: ResponseCache(_KEPT_SECONDS))


class RedirectChains:
    def __init__(self, crawler: Crawler, fetcher: Fetcher) -> None:
        self._crawler, self._fetcher = crawler, fetcher
        self._config, self._rules = fetcher.config, fetcher.job.rules
        settings = crawler.settings
        # Otherwise Scrapy keeps the cookies, or the user wants none.
        is_chosen = (settings.getpriority("COOKIES_ENABLED") or 0) > SETTINGS_PRIORITIES["addon"]
        self._keeps_cookies = not (settings.getbool("COOKIES_ENABLED") or is_chosen)
        self._of_round = _Learned()

    def offer_answer(self, request: Request, page: PageTask) -> None:
        """A redirect's target that a chain has fetched already is not asked for again."""
        for may_be_private in (False, True):
            if response := self._learned.answers.pop((page.url, may_be_private)):
                response.request = None
                request.meta.update({KEPT_ANSWER: response, HAD_LOGIN: may_be_private})

    async def advance(self, request: Request, response: Response, page: PageTask) -> Request | None:
        """Given the page's answer, return the request with which to ask for the page again, if any."""
        chain: _Chain = request.meta.pop(CHAIN, None) or _Chain(request)
        target, last = chain.take(request, response), response
        while target and self._goes_on(chain, page, target, last):
            if self._is_page(target, page):
                again = chain.request.replace(url=target, meta={**chain.request.meta, OWN_URL: target})
                again.meta[CHAIN] = chain
                return self._with_cookies(again, chain)
            hop = self._with_cookies(self._hop(target, page, last), chain)
            try:
                with self._fetcher.dispatcher.out_of_turn(page):
                    last = await self._crawler.engine.download_async(hop)
            except Exception:
                if page.server.round.set_aside:
                    return chain.request.copy()  # which is put off with the server's other pages
                if not self._fetcher.stop.is_running or _place(target) in self._learned.entrances:
                    raise
                self._learned.dead_ends.add(_place(target))
                break
            chain.answers[target] = last, chain.has_cookies
            target = chain.take(hop, last)
        if self._keeps_cookies and request is not chain.request:
            # Any visitor would have been given these cookies, so they are no evidence of a login.
            request.headers["Cookie"] = chain.request.headers.get("Cookie")
        if chain.answers:
            self._learn(chain, page, has_arrived=not 300 <= response.status < 400 or response.status == 304)
        return None

    @property
    def _learned(self) -> _Learned:
        learned, segment = self._of_round, self._fetcher.recorder.segment
        if learned.segment is not segment or len(learned.entrances) + len(learned.dead_ends) > _MOST_PLACES:
            self._of_round = _Learned(segment)
        return self._of_round

    def _goes_on(self, chain: _Chain, page: PageTask, target: str, last: Response) -> bool:
        server, has_callbacks = page.server, self._fetcher.spider.has_callbacks
        if (
            chain.visits.total() > self._config.redirect_max
            or target in chain.settled
            or chain.visits[target] >= _MOST_VISITS
        ):
            return False
        # A spider with callbacks gets Scrapy's own treatment of redirects, and its cookies.
        if self._is_page(target, page):
            is_allowed = not server.rules or server.rules.allows(target[len(server.origin) :])
            is_here = origin_of(target) == server.origin
            return is_here and is_allowed and not (has_callbacks and target == page.url)
        if has_callbacks or not self._may_visit(target, page, last):
            return False
        if _place(target) in self._learned.entrances:
            return True
        if chain.visits.total() == 1 and _place(target) in self._learned.dead_ends:
            return False
        is_temporary, path = last.status in outcomes.TEMPORARY, target[len(origin_of(target)) :]
        if site_of(host_of(target)) != site_of(server.host):
            # Another site is visited only if it is told the way back.
            return is_temporary and server.host in unquote(unquote(path))
        if not is_temporary:
            return chain.has_cookies or (bool(chain.answers) and bool(_ENTRANCE.search(path)))
        return bool(chain.has_cookies or chain.answers or page.listed.seed or _ENTRANCE.search(path))

    def _may_visit(self, url: str, page: PageTask, last: Response) -> bool:
        config = self._config
        if not url.startswith("http") or self._rules.rejection(url) or harm_of(url, config):
            return False
        if origin_of(url) == page.server.origin:
            return True
        if config.ignore_external_links and config.ignore_also_redirects and host_of(url) != page.server.host:
            return False
        # What a private page has vouched for is still closed to a public one.
        server = self._fetcher.servers.by_origin.get(origin_of(url))
        return not (server and server.is_vouched) or server.is_seed_site or self._is_private(last)

    def _is_page(self, url: str, page: PageTask) -> bool:
        return url == page.url or self._rules.normalize(url) == page.url

    def _is_private(self, response: Response) -> bool:
        return response.ip_address is not None and self._fetcher.guard.is_private(response.ip_address)

    def _hop(self, url: str, page: PageTask, last: Response) -> Request:
        is_seed_site = page.server.is_seed_site and origin_of(url) == page.server.origin
        headers = self._crawler.settings.getdict(SEED_HEADERS) if is_seed_site else {}
        meta = {**_HOP_META, HOP: self._is_private(last), SIZE_LIMIT: body_limit(self._config)}
        return Request(url, headers=headers, meta=meta, dont_filter=True)

    def _with_cookies(self, request: Request, chain: _Chain) -> Request:
        if self._keeps_cookies and chain.has_cookies:
            given = request.headers.pop("Cookie", None) or [b""]
            chain.jar.add_cookie_header(request)
            both = (
                each.decode(errors="replace") for each in (given[0], request.headers.get("Cookie") or b"")
            )
            request.headers["Cookie"] = merged_cookies(*both) or None
        return request

    def _learn(self, chain: _Chain, page: PageTask, *, has_arrived: bool) -> None:
        learned = self._learned
        if has_arrived:
            learned.entrances.update(map(_place, chain.answers))
            return
        # The URLs on the way will be listed next.
        learned.dead_ends.update(map(_place, (page.url, *chain.answers)))
        is_front_page = page.url == page.server.origin + "/"
        for url, (response, had_cookies) in chain.answers.items():
            if response.status < 500 and response.status not in outcomes.THROTTLED and not response.flags:
                # A link that logs its visitor in sets a cookie and redirects. So do many front pages.
                learned.answers.put((self._rules.normalize(url), had_cookies and not is_front_page), response)


def _place(url: str) -> str:
    """The URL without its query's values: a login page has one for each page that leads to it."""
    return _VALUE.sub(r"\1", url)
