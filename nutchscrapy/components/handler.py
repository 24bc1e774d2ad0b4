"""The download handler for http and https: aiohttp, with the size cuts and the address guard."""

from __future__ import annotations

import asyncio
import ipaddress
import resource
import socket
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial
from itertools import count
from time import monotonic
from typing import TYPE_CHECKING, Any, Self
from weakref import WeakValueDictionary

import aiohttp
from scrapy import Request, signals
from scrapy.exceptions import DownloadTimeoutError
from scrapy.http import Headers, Response
from scrapy.http.response.body_file import BodyFileResponse
from scrapy.responsetypes import responsetypes
from yarl import URL

from nutchscrapy.components.download_errors import FAILURES, translated
from nutchscrapy.components.download_options import Download
from nutchscrapy.components.rendering import Rendering
from nutchscrapy.components.requests import OWN_URL, default_headers
from nutchscrapy.components.scrapy_private import listeners
from nutchscrapy.components.wiring import KEPT_ANSWER, TASK, parts_of
from nutchscrapy.config import Config
from nutchscrapy.fetch.tasks import AwaitedTask, Encoded, PageTask
from nutchscrapy.net import decompress
from nutchscrapy.net.body import Transfer, body_limit, looks_whole
from nutchscrapy.net.connections import Answer, Pool
from nutchscrapy.net.dns import PublicAddresses
from nutchscrapy.net.guard import REFUSAL, PrivateAddressError
from nutchscrapy.net.tls import lacks_issuer, tls_context
from nutchscrapy.status import DATA_LOST

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

    from nutchscrapy.net.intermediates import Intermediates

Address = tuple[str, int]
_OPTIONS = ("DOWNLOAD_MAXSIZE", "DOWNLOAD_WARNSIZE", "DOWNLOAD_FAIL_ON_DATALOSS")
_ERROR_BODY_LIMIT = 256 * 1024
# Files that the rest of the process may need.
_SPARE_FILES = 256
_ISSUER_SECONDS, _ISSUER_REDIRECTS = 10, 4
# Each TLS connection holds about 400 KB, so only so many are kept for a later request.
_MOST_IDLE_TLS = 200
# Finding the closed sockets takes longer than a whole request.
_SOCKETS_PER_RECOUNT = 64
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
        self._crawler, self._rendering = crawler, Rendering(crawler, self._fetch)
        self._headers = default_headers(settings)
        # Loading the authorities takes long, and a crawl may never need them.
        self._tls = cache(lambda: tls_context(config, settings))
        self._bind = _bind_address(settings["DOWNLOAD_BIND_ADDRESS"])
        # Apart by guard, so that a connection to a private address is never lent to an unvouched request.
        self._pools: dict[tuple[bool, Address | None], Pool] = {}
        watchers = (listeners(crawler, each) for each in (signals.headers_received, signals.bytes_received))
        self._has_options = any(watchers) or any(map(settings.getpriority, _OPTIONS))
        self._cuts_for_callbacks = config.content_limit != Config().content_limit
        self._sockets: set[socket.socket] = set()
        self._sockets_made = count()
        open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self._most_sockets = (
            (open_files if 0 < open_files < 4096 else 4096) - _SPARE_FILES - config.concurrency
        )
        self._most_tls = min(self._most_sockets, config.concurrency + _MOST_IDLE_TLS)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        # One serves both schemes, so that the bound on open connections covers them together.
        if (handler := _HANDLERS.get(id(crawler))) is None or not isinstance(handler, cls):
            handler = _HANDLERS[id(crawler)] = cls(crawler)
        return handler

    @classmethod
    def close_idle_tls(cls, crawler: Crawler) -> None:
        if isinstance(handler := _HANDLERS.get(id(crawler)), cls):
            for pool in handler._pools.values():
                pool.close_idle_tls()

    async def close(self) -> None:
        await self._rendering.close()
        for pool in self._pools.values():
            await pool.close()

    async def download_request(self, request: Request) -> Response:
        if self._rendering.chooses or "playwright" in request.meta:
            return await self._rendering.download(request)
        return await self._fetch(request, None)

    async def _fetch(self, request: Request, vouched: bool | None) -> Response:
        meta = request.meta
        kept: Response | None = meta.pop(KEPT_ANSWER, None)
        if kept:
            return kept
        seconds = meta.get("download_timeout", self._config.time_limit)
        transfer = Transfer(self._config, self._fetcher.budget, asyncio.get_running_loop().time(), seconds)
        try:
            async with transfer.alarm:
                return await self._download(request, transfer, vouched)
        except TimeoutError as error:
            raise DownloadTimeoutError("timed out") from error
        except FAILURES as error:
            raise translated(error, request.url) from error
        finally:
            transfer.close()

    async def _download(self, request: Request, transfer: Transfer, vouched: bool | None) -> Response:
        meta = request.meta
        task = meta.get(TASK)
        if vouched is None:
            is_its_own = task and (
                isinstance(task, AwaitedTask) or request.url in (task.url, meta.get(OWN_URL))
            )
            vouched = task.vouched if task and is_its_own else self._fetcher.servers.vouches_for(request.url)
        proxy = meta.get("proxy")
        peer = await self._target_behind_proxy(request.url, vouched) if proxy else None
        bind = _bind_address(meta["bindaddress"]) if meta.get("bindaddress") else self._bind
        if (pool := self._pools.get(key := (not (vouched or proxy), bind))) is None:
            pool = self._pools[key] = self._new_pool(*key, self._tls)
        started = monotonic()
        try:
            answer = await self._send(pool, request)
        except aiohttp.ClientConnectorCertificateError as error:
            if not (lacks_issuer(error.certificate_error) and await self._find_issuer(request, vouched, key)):
                raise
            answer = await self._send(pool, request)
        meta["download_latency"] = monotonic() - started
        status, limit = answer.head.code, (task and task.size_limit) or self._limit
        if status >= 300:
            limit = min(limit, _ERROR_BODY_LIMIT)
        transfer.forgives = isinstance(task, PageTask) and not self._fetcher.spider.has_callbacks
        received = _headers(answer.head.raw_headers)
        if download := self._under_scrapys_rules(request, transfer, limit):
            limit = download.limit
        try:
            body = await (download.read(answer, received) if download else transfer.read(answer, limit))
        except BaseException as error:
            answer.connection.close()
            # A redirect or a Retry-After stands, whatever became of the body.
            if status < 300 or not isinstance(error, aiohttp.ClientError):
                raise
            body = b""
        answer.connection.release()
        body_file = meta.get("body_file")
        if not body_file and (encodings := answer.head.headers.getall("Content-Encoding", None)):
            sent, encoding = body, ",".join(encodings).encode(errors="replace")
            try:
                body = await transfer.decode(sent, encoding, limit)
                if task and body != sent and not transfer.truncated:
                    task.encoded = Encoded(sent, b", ".join(decompress.layers(encoding)[::-1]).decode(), body)
            except decompress.BrokenEncodingError:
                if status < 300:
                    raise
            del received[b"Content-Encoding"]
        if transfer.truncated == DATA_LOST and transfer.forgives and looks_whole(body):
            transfer.truncated = None
        peer = peer if proxy else answer.peer
        if task:
            task.peer = peer
        if download:
            download.check(body)
        known: dict[str, Any] = {
            "flags": [transfer.truncated] if transfer.truncated else None,
            "ip_address": _address(peer) if peer else None,
            "protocol": "HTTP/1.1" if answer.head.version.minor else "HTTP/1.0",
        }
        response: Response
        url = request.url.partition("#")[0]
        if body_file:
            response = BodyFileResponse(url, status, body_file=body_file, **known)
        else:
            response = _response_class(received, url, body)(url, status, body=body, **known)
        response.headers = received
        if download and download.stop and download.stop.fail:
            download.stop.response = response
            raise download.stop
        return response

    def _send(self, pool: Pool, request: Request) -> Awaitable[Answer]:
        headers, proxy = self._request_headers(request), request.meta.get("proxy")
        return pool.send(request.method, request.url, headers, request.body, proxy)

    async def _find_issuer(self, request: Request, vouched: bool, route: tuple[bool, Address | None]) -> bool:
        """Whether the server has only left out a certificate, which is now known."""
        proxy, key = request.meta.get("proxy"), self._request_headers(request).get("Proxy-Authorization")
        guard = self._fetcher.guard

        async def fetch(url: str) -> bytes:
            meta = {"proxy": proxy, "download_timeout": _ISSUER_SECONDS}
            may_be_private = vouched and is_private
            with suppress(Exception):  # the certificate's own error is the one to report
                for _ in range(_ISSUER_REDIRECTS):
                    asked = Request(url, headers={"Proxy-Authorization": key}, meta=meta)
                    response = await self._fetch(asked, may_be_private)
                    url = response.urljoin((response.headers.get("Location") or b"").decode())
                    if not (300 <= response.status < 400 and url.startswith("http:")):
                        return response.body
                    may_be_private &= bool(response.ip_address and guard.is_private(response.ip_address))
            return b""

        # As with a link, only a private server may lead to a private address.
        peer = await self._target_behind_proxy(request.url, vouched)
        is_private = peer is not None and guard.is_private(peer)
        unchecked = replace(self._config, verify_certificates=False)
        pool = self._new_pool(*route, partial(tls_context, unchecked, self._crawler.settings))
        try:
            leaf = await pool.certificate(request.url, proxy, key)
        finally:
            await pool.close()
        return await self._intermediates.complete(leaf, fetch)

    @cached_property
    def _intermediates(self) -> Intermediates:
        from nutchscrapy.net.intermediates import Intermediates

        return Intermediates(self._tls(), self._config.ca_file)

    def _under_scrapys_rules(self, request: Request, transfer: Transfer, limit: int) -> Download | None:
        """None for the usual page of a plain crawl, which no such rule concerns."""
        task = request.meta.get(TASK)
        if task is None or task.size_limit:
            return None
        if isinstance(task, AwaitedTask):
            return Download(self._crawler, request, transfer, None)
        if self._fetcher.spider.has_callbacks:
            return Download(self._crawler, request, transfer, limit if self._cuts_for_callbacks else None)
        return Download(self._crawler, request, transfer, limit) if self._has_options else None

    def _request_headers(self, request: Request) -> dict[str, str]:
        headers = dict(self._headers)
        for name, values in request.headers.items():
            if values:
                headers[name.decode().title()] = b", ".join(values).decode(errors="replace")
            else:  # it was set to None
                headers.pop(name.decode().title(), None)
        if request.meta.get("body_file") and "Accept-Encoding" not in request.headers:
            headers["Accept-Encoding"] = "identity"
        if len(self._sockets) > (self._most_tls if request.url.startswith("https:") else self._most_sockets):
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

    def _new_pool(self, guarded: bool, bind: Address | None, tls: Callable[[], ssl.SSLContext]) -> Pool:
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
        return Pool(addresses, new_socket, bind, tls, self._fetcher.stop.check_lease)


def _bind_address(given: Any) -> Address | None:
    return (given, 0) if isinstance(given, str) else tuple(given) if given else None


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
