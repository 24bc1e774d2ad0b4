"""Whether a page was fetched with credentials. Where that is in doubt, it was."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from nutchscrapy.urls.hosts import domain_of, host_of

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.http import Response
    from scrapy.settings import BaseSettings

# The meta key that says that one of the crawl's logins was put on a request.
HAD_LOGIN = "_had_login"

# A header that any visitor may send. Any other may be a credential, whatever its name.
_COMMON_HEADER = re.compile(
    rb"(?i)(?:accept|content|if|proxy|sec)\b|(?:cache-control|connection|cookie|dnt|from|host|origin|pragma"
    rb"|priority|range|referer|te|upgrade-insecure-requests|user-agent|x-requested-with)$"
)
_USER_INFO = re.compile(r"[^/]*//[^/?#]*@")
_SECRET_PARAMETER = re.compile(
    r"(?i)[?&;](?:[^=&]*(?:passw|secret(?!ar)|api[_-]?key|(?:api|access|auth|private)[_-]?token)[^=&]*"
    r"|auth|pass|pwd?|token)=[^&]"
)
_BROWSER_STATE = {
    "client_certificates",
    "extra_http_headers",
    "http_credentials",
    "storage_state",
    "user_data_dir",
}


class LoginEvidence:
    """A site's cookies count as credentials unless it has handed them to an anonymous visit.

    That holds only until something happens there that may be a login, since a session may keep its cookie.
    """

    def __init__(self, settings: BaseSettings, *, has_certificate: bool, logs_in: bool) -> None:
        self._has_certificate, self._logs_in = has_certificate, logs_in
        self._keeps_cookies = settings.getbool("COOKIES_ENABLED")
        defaults = settings.getdict("DEFAULT_REQUEST_HEADERS")
        self._always = _any_uncommon(name.encode() for name, value in defaults.items() if value)
        self._browser_has_state = any(
            _BROWSER_STATE & options.keys() for options in settings.getdict("PLAYWRIGHT_CONTEXTS").values()
        ) or bool(settings["PLAYWRIGHT_CDP_URL"] or settings["PLAYWRIGHT_CONNECT_URL"])
        self._entered: set[str] = set()
        self._anonymous_cookies: defaultdict[str, set[bytes]] = defaultdict(set)

    def note_own_request(self, request: Request) -> None:
        """A request that the spider sends by itself, outside the fetch list, may be its way to log in."""
        self._entered.add(_site(request))
        self._browser_has_state |= _gives_browser_state(request)

    def is_authenticated(self, request: Request, response: Response) -> bool:
        url, headers = request.url, request.headers
        if (
            self._always
            or request.meta.get(HAD_LOGIN)
            or (self._has_certificate and url.startswith("https:"))
            or _any_uncommon(headers)
            or ("@" in url and _USER_INFO.match(url))
        ):
            return True
        if request.method != "GET" or ("=" in url and _SECRET_PARAMETER.search(url)):
            self._entered.add(_site(request))
            return True
        if "playwright" in response.flags:  # the browser has cookies of its own
            self._browser_has_state |= _gives_browser_state(request)
            if self._browser_has_state or _site(request) in self._entered:
                return True
        if self._logs_in and "cached" in response.flags:
            return True
        if sent := headers.get("Cookie"):
            site = _site(request)
            if site in self._entered or not self._anonymous_cookies[site] >= _names(sent.split(b";")):
                return True
        if self._keeps_cookies:
            self._note_cookies(request, response)
        return False

    def _note_cookies(self, request: Request, response: Response) -> None:
        if given := response.headers.getlist("Set-Cookie"):
            # A link that logs its visitor in sets a cookie and redirects. So do many front pages.
            if 300 <= response.status < 400 and request.url.split("/", 3)[-1]:
                self._entered.add(_site(request))
            else:
                self._anonymous_cookies[_site(request)] |= _names(given)


def _site(request: Request) -> str:
    host = host_of(request.url)
    return domain_of(host) or host


def _any_uncommon(names: Iterable[bytes]) -> bool:
    return not all(map(_COMMON_HEADER.match, names))


def _names(cookies: Iterable[bytes]) -> set[bytes]:
    return {cookie.partition(b"=")[0].strip() for cookie in cookies}


def _gives_browser_state(request: Request) -> bool:
    """Whether the spider does more with the browser than wait for the page."""
    meta = request.meta
    steps = meta.get("playwright_page_methods") or ()
    steps = steps.values() if isinstance(steps, dict) else steps
    return bool(
        meta.get("playwright_include_page")
        or meta.get("playwright_page_init_callback")
        or _BROWSER_STATE & (meta.get("playwright_context_kwargs") or {}).keys()
        or not all(str(getattr(step, "method", "")).startswith("wait_for") for step in steps)
    )
