"""The downloader middleware that puts credentials on a request, for as long as it is on the wire."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Self
from weakref import WeakKeyDictionary

from nutchscrapy.components.logins.credentials import merged_cookies
from nutchscrapy.components.logins.evidence import HAD_LOGIN
from nutchscrapy.components.logins.logout_guard import FOR_LOGIN
from nutchscrapy.components.wiring import parts_of
from nutchscrapy.urls.hosts import origin_of

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.http import Response

_CHALLENGE = re.compile(r'\bbasic\s+(?:[\w-]+=\S+,\s*)*realm=(?:"([^"]*)"|([^\s,]+))', re.IGNORECASE)
# The meta key for the URL that was challenged, and the realm.
_REALM = "_login_realm"


class CredentialsMiddleware:
    """Runs last on the way out and first on the way back, so no redirect, cache or spider gets a copy."""

    def __init__(self, crawler: Crawler) -> None:
        session = parts_of(crawler).session
        assert session is not None
        self._keyring = session.keyring
        self._last_realms: dict[str, str] = {}
        self._replaced: WeakKeyDictionary[Request, dict[str, list[bytes]]] = WeakKeyDictionary()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_request(self, request: Request) -> None:
        url, headers = request.url, request.headers
        is_chosen = request.meta.get(FOR_LOGIN) and "redirect_times" not in request.meta
        if self._keyring.is_downgrade(url) and not is_chosen:
            headers.pop("Cookie", None)
        elif login := self._keyring.login_for(url, self._realm(request)):
            self._replaced[request] = {name: headers.getlist(name) for name in ("Authorization", "Cookie")}
            request.meta[HAD_LOGIN] = True
            if login.authorization:
                headers.setdefault("Authorization", login.authorization)
            if login.cookies:
                # The jar's value wins, since a site may renew a cookie.
                headers["Cookie"] = merged_cookies(login.cookies, (headers.get("Cookie") or b"").decode())

    def process_response(self, request: Request, response: Response) -> Response | Request:
        self._restore(request)
        if response.status != 401 or request.meta.get(_REALM, ("",))[0] == request.url:
            return response
        challenges = b", ".join(response.headers.getlist("WWW-Authenticate")).decode(errors="replace")
        if challenge := _CHALLENGE.search(challenges):
            url, realm = request.url, challenge[1] or challenge[2]
            fitting = self._keyring.login_for(url, realm)
            if fitting and (fitting.scope.realm or self._realm(request)):
                self._last_realms[origin_of(url)] = realm
                return request.replace(meta={**request.meta, _REALM: (url, realm)})
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self._restore(request)

    def _realm(self, request: Request) -> str | None:
        url, realm = request.meta.get(_REALM, ("", None))
        return realm if url == request.url else self._last_realms.get(origin_of(request.url))

    def _restore(self, request: Request) -> None:
        for name, values in self._replaced.pop(request, {}).items():
            if values:
                request.headers.setlist(name, values)
            else:
                request.headers.pop(name, None)
