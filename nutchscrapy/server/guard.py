"""Who may ask, and what a browser may do with the answer.

The token travels in each request, never in a cookie: a browser would send that to every port of the
machine, and with the requests of other sites.
"""

from __future__ import annotations

import ipaddress
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    # A page's URL holds the token, and its links lead to crawled sites.
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
]
_NOT_KEPT = (b"cache-control", b"no-store")
_REVALIDATED = (b"cache-control", b"no-cache")


@dataclass(frozen=True, slots=True)
class Access:
    # None where only search is served, to anyone.
    token: str | None
    # The names that a request's Host may give, beside addresses. None: any.
    hosts: frozenset[str] | None
    # Whether those without a token may find the pages that were fetched with credentials.
    with_login_pages: bool = False

    def knows_host(self, header: str) -> bool:
        """Another name is a web site's, which has pointed itself at this machine (DNS rebinding)."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
            return self.hosts is None or name in self.hosts or bool(ipaddress.ip_address(name))
        except ValueError:
            return False

    def admits(self, request: Request) -> bool:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        given = bearer.strip() if scheme.lower() == "bearer" else request.query_params.get("token", "")
        return self.token is None or secrets.compare_digest(given.encode(), self.token.encode())


class Guard:
    def __init__(self, app: ASGIApp, access: Access, refuse: Callable[[Request, int, str], Response]) -> None:
        self._app, self._access, self._refuse = app, access, refuse

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        # Nutch takes /job/ for /job.
        scope["path"] = scope["path"].removesuffix("/") or "/"
        request, is_asset = Request(scope), scope["path"].startswith("/static/")

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS, _REVALIDATED if is_asset else _NOT_KEPT]
            await send(message)

        answer = self._app
        if not self._access.knows_host(request.headers.get("host", "")):
            answer = self._refuse(request, 421, "this server is not known by that name: see -allowHost")
        elif not (is_asset or self._access.admits(request)):
            answer = self._refuse(request, 401, "give the token that nutchserver printed when it started")
            answer.headers["WWW-Authenticate"] = "Bearer"
        return await answer(scope, receive, with_headers)
