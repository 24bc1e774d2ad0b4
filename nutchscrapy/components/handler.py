"""The download handler for http and https: aiohttp, with the size cuts and the address guard."""

from __future__ import annotations

import asyncio
import ipaddress
import re
import resource
import socket
import ssl
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import count
from time import monotonic
from typing import TYPE_CHECKING, Self
from weakref import WeakValueDictionary

import aiohttp
from aiohttp.http import HttpProcessingError
from scrapy.exceptions import (
    CannotResolveHostError,
    DownloadConnectionRefusedError,
    DownloadFailedError,
    DownloadTimeoutError,
    ResponseDataLossError,
)
from scrapy.http import Headers, Response
from scrapy.responsetypes import responsetypes
from yarl import URL

from nutchscrapy.components.wiring import TASK, parts_of
from nutchscrapy.errors import InputError
from nutchscrapy.fetch.outcomes import TlsError
from nutchscrapy.fetch.tasks import AwaitedTask, Encoded, RobotsTask
from nutchscrapy.net import decompress
from nutchscrapy.net.body import Transfer
from nutchscrapy.net.connections import Pool
from nutchscrapy.net.dns import PublicAddresses
from nutchscrapy.net.guard import REFUSAL, PrivateAddressError
from nutchscrapy.net.tls import CLIENT_CERTIFICATE_HINT, tls_context, tls_problem

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler
    from scrapy.settings import BaseSettings

    from nutchscrapy.components.browser import Browser
    from nutchscrapy.config import Config

BROWSER_URLS = "NUTCHSCRAPY_BROWSER_URLS"
_GIB = 1024**3
_ERROR_BODY_LIMIT = 256 * 1024
# Files that the rest of the process may need.
_SPARE_FILES = 256
# Finding the closed sockets takes longer than a whole request.
_SOCKETS_PER_RECOUNT = 64
_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError, ValueError, decompress.BrokenEncodingError)
# By the id of the crawler, which each keeps alive.
_HANDLERS: WeakValueDictionary[int, object] = WeakValueDictionary()
_declared_class = lru_cache(maxsize=256)(responsetypes.from_content_type)
_address = lru_cache(maxsize=10_000)(ipaddress.ip_address)


class NutchDownloadHandler:
    lazy = True

    def __init__(self, crawler: Crawler) -> None:
        self._fetcher = fetcher = parts_of(crawler).fetcher
        self._config = config = fetcher.config
        settings = crawler.settings
        self._limit = body_limit(config)
        self._crawler, self._browser_urls = crawler, browser_pattern(settings)
        self._browser: Browser | None = None
        self._headers = {
            "Accept": "*/*",
            **{name: value for name, value in settings.getdict("DEFAULT_REQUEST_HEADERS").items() if value},
            "User-Agent": settings["USER_AGENT"],
            "Accept-Encoding": decompress.ACCEPTED if settings.getbool("COMPRESSION_ENABLED") else "identity",
        }
        # Loading the authorities takes long, and a crawl may never need them.
        self._tls = cache(lambda: tls_context(config))
        bind = settings["DOWNLOAD_BIND_ADDRESS"]
        self._bind = (bind, 0) if isinstance(bind, str) else bind and tuple(bind)
        # Two pools, so that a connection to a private address is never lent to an unvouched request.
        self._pools: dict[bool, Pool] = {}
        self._sockets: set[socket.socket] = set()
        self._sockets_made = count()
        open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._most_sockets = (
            (open_files if 0 < open_files < 4096 else 4096) - _SPARE_FILES - config.concurrency
        )

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        # One serves both schemes, so that the bound on open connections covers them together.
        if (handler := _HANDLERS.get(id(crawler))) is None or not isinstance(handler, cls):
            handler = _HANDLERS[id(crawler)] = cls(crawler)
        return handler

    async def close(self) -> None:
        browser, self._browser = self._browser, None
        if browser:
            await browser.close()
        for pool in self._pools.values():
            await pool.close()

    async def download_request(self, request: Request) -> Response:
        if (self._browser_urls or "playwright" in request.meta) and self._wants_browser(request):
            return await self._started_browser().render(request)
        return await self._fetch(request, None)

    def _wants_browser(self, request: Request) -> bool:
        if isinstance(request.meta.get(TASK), RobotsTask):
            return False
        is_matched = self._browser_urls and request.method == "GET" and self._browser_urls.search(request.url)
        return bool(request.meta.get("playwright", is_matched))

    def _started_browser(self) -> Browser:
        if self._browser is None:
            try:
                _require_playwright()
            except InputError as error:
                self._fetcher.stop.fail(error)
                raise
            from nutchscrapy.components.browser import Browser

            self._browser = Browser(self._crawler, self._fetch)
        return self._browser

    async def _fetch(self, request: Request, vouched: bool | None) -> Response:
        meta = request.meta
        seconds = meta.get("download_timeout", self._config.time_limit)
        transfer = Transfer(self._config, self._fetcher.budget, asyncio.get_running_loop().time(), seconds)
        try:
            async with transfer.alarm:
                return await self._download(request, transfer, vouched)
        except TimeoutError as error:
            raise DownloadTimeoutError("timed out") from error
        except _FAILURES as error:
            raise _translated(error, request.url) from error
        finally:
            transfer.close()

    async def _download(self, request: Request, transfer: Transfer, vouched: bool | None) -> Response:
        meta = request.meta
        task = meta.get(TASK)
        if vouched is None:
            is_its_own = task and (isinstance(task, AwaitedTask) or task.url == request.url)
            vouched = task.vouched if task and is_its_own else self._fetcher.servers.vouches_for(request.url)
        proxy = meta.get("proxy")
        peer = await self._target_behind_proxy(request.url, vouched) if proxy else None
        pool = self._pools.get(guarded := not (vouched or proxy)) or self._open_pool(guarded)
        started = monotonic()
        answer = await pool.send(
            request.method, request.url, self._request_headers(request), request.body, proxy
        )
        meta["download_latency"] = monotonic() - started
        status, limit = answer.head.code, (task and task.size_limit) or self._limit
        if status >= 300:
            limit = min(limit, _ERROR_BODY_LIMIT)
        try:
            body = await transfer.read(answer, limit)
        except BaseException as error:
            answer.connection.close()
            # A redirect or a Retry-After stands, whatever became of the body.
            if status < 300 or not isinstance(error, aiohttp.ClientError):
                raise
            body = b""
        answer.connection.release()
        received = _headers(answer.head.raw_headers)
        if encodings := answer.head.headers.getall("Content-Encoding", None):
            sent, encoding = body, ",".join(encodings).encode(errors="replace")
            try:
                body = await transfer.decode(sent, encoding, limit)
                if task and body != sent and not transfer.truncated:
                    task.encoded = Encoded(sent, b", ".join(decompress.layers(encoding)[::-1]).decode(), body)
            except decompress.BrokenEncodingError:
                if status < 300:
                    raise
            del received[b"Content-Encoding"]
        kind = _response_class(received, request.url, body)
        peer = peer if proxy else answer.peer
        if task:
            task.peer = peer
        flags = [transfer.truncated] if transfer.truncated else None
        response = kind(
            request.url, status, body=body, flags=flags, ip_address=_address(peer) if peer else None
        )
        response.headers = received
        return response

    def _request_headers(self, request: Request) -> dict[str, str]:
        headers = dict(self._headers)
        for name, values in request.headers.items():
            headers[name.decode().title()] = b", ".join(values).decode(errors="replace")
        if len(self._sockets) > self._most_sockets:
            headers["Connection"] = "close"
        return headers

    async def _target_behind_proxy(self, url: str, vouched: bool) -> str | None:
        """An address of the target, a public one if it has any, as far as this machine can tell."""
        host = URL(url, encoded=True).raw_host or ""
        try:
            addresses = await self._fetcher.resolver.addresses(host)
        except OSError:
            if host.rstrip(".").rpartition(".")[2] != "localhost":
                return None  # only the proxy knows this name
            addresses = ["127.0.0.1"]  # RFC 6761, 6.3
        private = [address for address in addresses if self._fetcher.guard.is_private(address)]
        if private and not vouched:
            raise PrivateAddressError(REFUSAL)
        return min(addresses, key=private.__contains__)

    def _open_pool(self, guarded: bool) -> Pool:
        def new_socket(entry: aiohttp.AddrInfoType) -> socket.socket:
            family, kind, protocol, _, address = entry
            if guarded and self._fetcher.guard.is_private(str(address[0])):
                raise PrivateAddressError(REFUSAL)
            if not next(self._sockets_made) % _SOCKETS_PER_RECOUNT:
                self._sockets = {opened for opened in self._sockets if opened.fileno() >= 0}
            self._sockets.add(opened := socket.socket(family, kind, protocol))
            return opened

        resolver = self._fetcher.resolver
        addresses = PublicAddresses(resolver, self._fetcher.guard) if guarded else resolver
        pool = self._pools[guarded] = Pool(
            addresses, new_socket, self._bind, self._tls, self._fetcher.stop.check_lease
        )
        return pool


def body_limit(config: Config) -> int:
    return config.content_limit if config.content_limit >= 0 else _GIB


def browser_pattern(settings: BaseSettings) -> re.Pattern[str] | None:
    if not (given := settings[BROWSER_URLS]):
        return None
    _require_playwright()
    try:
        return re.compile("|".join(given) if isinstance(given, list | tuple) else given)
    except (re.error, TypeError) as error:
        raise InputError(f"{BROWSER_URLS} must be a regular expression: {error}") from None


def _require_playwright() -> None:
    if find_spec("scrapy_playwright") is None:
        raise InputError("JavaScript pages need scrapy-playwright: pip install 'nutchscrapy[browser]'")


def _response_class(headers: Headers, url: str, body: bytes) -> type[Response]:
    declared = dict.get(headers, b"Content-Type")
    kind = _declared_class(declared[-1]) if declared else Response
    return responsetypes.from_args(headers, url, body=body) if kind is Response else kind


def _headers(raw: tuple[tuple[bytes, bytes], ...]) -> Headers:
    # Headers' own constructor takes time that grows with the square of their number.
    grouped: dict[bytes, list[bytes]] = {}
    for name, value in raw:
        grouped.setdefault(name.title(), []).append(value)
    headers = Headers()
    dict.update(headers, grouped)
    return headers


def _translated(error: Exception, url: str) -> Exception:
    """The error as Scrapy's own handlers raise it. aiohttp's texts can quote a proxy's password."""
    cause = error.__cause__ or error
    if isinstance(cause, PrivateAddressError):
        return PrivateAddressError(REFUSAL)
    if isinstance(cause, ssl.SSLError):
        return TlsError(tls_problem(cause))
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return CannotResolveHostError(f"cannot resolve {error.host}")
    if isinstance(error, aiohttp.ClientConnectorError):
        return DownloadConnectionRefusedError(f"cannot connect to {error.host}:{error.port}")
    if isinstance(error, aiohttp.ClientPayloadError):
        return ResponseDataLossError("the body was cut off")
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return DownloadFailedError(f"the proxy answered {error.status}")
    if isinstance(error, aiohttp.ClientResponseError | HttpProcessingError):
        return DownloadFailedError("the answer is not valid HTTP")
    if isinstance(error, aiohttp.ServerDisconnectedError | aiohttp.ClientOSError):
        # Under TLS 1.3 a server turns a client away after the handshake, often without a word.
        hint = f" {CLIENT_CERTIFICATE_HINT}" if url.startswith("https:") else ""
        return DownloadFailedError(f"the server closed the connection{hint}")
    return DownloadFailedError(str(error) or type(error).__name__)
