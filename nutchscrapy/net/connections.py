"""aiohttp's connection pool and parser, fitted for a crawler. All use of its private parts is here.

Its session is left out: we want none of its redirects, cookies and retries, which cost time on every page.
"""

from __future__ import annotations

import asyncio
import re
import socket
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import aiohttp
from aiohttp.abc import AbstractResolver
from aiohttp.client_proto import ResponseHandler
from aiohttp.client_reqrep import ConnectionKey
from aiohttp.connector import Connection
from aiohttp.http import RawResponseMessage
from aiohttp.http_writer import _serialize_headers
from yarl import URL

from nutchscrapy.net.header_repair import split_head

_HEAD_BYTES = 256 * 1024
_HEAD_LINES = 2_000
_KEPT_ROUTES = 2_000
_NO_TIMEOUT = aiohttp.ClientTimeout(total=None)
# Groups: all up to the path, and the path and query without their first slash.
_URL = re.compile(r"([^/?#]*(?://[^/?#]*)?)/?([^#]*)")


class Expired(aiohttp.ClientError):
    """A connection that had served before was closed without a byte of the answer."""


@dataclass(slots=True)
class Answer:
    """A response whose body is yet to be read. Its connection must then be released or closed."""

    head: RawResponseMessage
    content: aiohttp.StreamReader
    connection: Connection
    protocol: _Protocol

    @property
    def peer(self) -> str | None:
        return self.protocol.peer


class Pool:
    def __init__(
        self,
        resolver: AbstractResolver,
        new_socket: Callable[[aiohttp.AddrInfoType], socket.socket],
        bind: tuple[str, int] | None,
        tls: Callable[[], ssl.SSLContext],
        before_sending: Callable[[], None],
    ) -> None:
        self._tls, self._before_sending = tls, before_sending
        self._connector = aiohttp.TCPConnector(
            limit=0, resolver=resolver, use_dns_cache=False, socket_factory=new_socket, local_addr=bind
        )
        protocol: type[ResponseHandler] = _Protocol
        self._connector._factory = partial(protocol, loop=asyncio.get_running_loop())
        self._route = lru_cache(_KEPT_ROUTES)(self._new_route)

    async def close(self) -> None:
        await self._connector.close()

    def close_idle_tls(self) -> None:
        self._close_idle([key for key in self._connector._conns if key.is_ssl])

    def _close_idle(self, keys: list[ConnectionKey]) -> None:
        for key in keys:
            for protocol, _ in self._connector._conns.pop(key, ()):
                protocol.abort()

    async def send(
        self, method: str, url: str, headers: dict[str, str], body: bytes, proxy: str | None
    ) -> Answer:
        origin, rest = _URL.findall(url)[0]
        # For the proxy alone: through a tunnel, the site would get it.
        tunnel_key = headers.pop("Proxy-Authorization", None) if proxy and url.startswith("https:") else None
        route = self._route(method, origin, proxy, tunnel_key)
        connection = await self._connector.connect(route, [], _NO_TIMEOUT)
        protocol = connection.protocol
        assert isinstance(protocol, _Protocol)
        # Only these may be sent twice.
        is_reused = protocol.has_served and method in ("GET", "HEAD")
        protocol.has_served, protocol.has_heard = True, False
        try:
            # Here, since a process may have been paused while it was connecting.
            self._before_sending()
            protocol.send(_written(route, rest, headers, body), is_head=method == "HEAD")
            while True:
                head, content = await protocol.read()
                if head.code == 408 and is_reused:  # some servers' word for closing an idle connection
                    raise Expired
                if not 100 <= head.code < 200 or head.code == 101:
                    return Answer(head, content, connection, protocol)
        except BaseException as error:
            connection.close()
            is_closed = isinstance(error, aiohttp.ServerDisconnectedError | aiohttp.ClientOSError)
            if isinstance(error, Expired) or (is_closed and is_reused and not protocol.has_heard):
                self._close_idle([route.connection_key])  # they are as old as this one
                raise Expired from None
            raise

    async def certificate(self, url: str, proxy: str | None, tunnel_key: str | None) -> bytes:
        """The one that the server shows, in DER. No request is sent."""
        route = self._route("GET", _URL.findall(url)[0][0], proxy, tunnel_key)
        connection = await self._connector.connect(route, [], _NO_TIMEOUT)
        try:
            tls = connection.transport and connection.transport.get_extra_info("ssl_object")
            return (tls and tls.getpeercert(binary_form=True)) or b""
        finally:
            connection.close()

    def _new_route(
        self, method: str, origin: str, proxy: str | None, tunnel_key: str | None
    ) -> aiohttp.ClientRequest:
        """What the connector needs to reach a server, and the headers that follow from its address."""
        url = URL(origin, encoded=True)
        # The connector would add the host on first use, and then take this for another route.
        for_proxy = {"Host": url.host_port_subcomponent or "", "Proxy-Authorization": tunnel_key or ""}
        return aiohttp.ClientRequest(
            method,
            url,
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            loop=asyncio.get_running_loop(),
            proxy=URL(proxy) if proxy else None,
            proxy_headers=for_proxy if tunnel_key else None,
            ssl=self._tls() if url.scheme == "https" else True,
        )


def unread(content: aiohttp.StreamReader) -> bytes:
    """What had arrived before an error, which the stream itself no longer gives out."""
    return b"".join(content._buffer)[content._buffer_offset :]


def _written(route: aiohttp.ClientRequest, rest: str, headers: Mapping[str, str], body: bytes) -> bytes:
    fields = route.headers.copy()
    fields.update(headers)
    if body:
        fields["Content-Length"] = str(len(body))
    origin = route.url.origin() if route.proxy and not route.is_ssl() else ""
    # It refuses control characters, with which a value could add a header of its own.
    return _serialize_headers(f"{route.method} {origin}/{rest} HTTP/1.1", fields) + body


class _Protocol(ResponseHandler):
    """Mends heads, and bounds what is no body: aiohttp limits each header, but not their sum."""

    peer: str | None = None
    has_served = has_heard = False
    # Whether a reset has ended the body, and what came with its last bytes but lies past its stated length.
    was_reset, surplus = False, b""
    # What has arrived of a head; None while none is awaited.
    _head: bytes | None = None
    _body: aiohttp.StreamReader | None = None
    _overhead = 0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        if name := transport.get_extra_info("peername"):
            self.peer = name[0]

    def connection_lost(self, exc: BaseException | None) -> None:
        self.was_reset = exc is not None and self._body is not None and not self._body.is_eof()
        super().connection_lost(exc)
        self._body = None  # it refers to us, and cycles are rarely collected

    def send(self, request: bytes, *, is_head: bool) -> None:
        if self.transport is None or self.transport.is_closing():
            raise aiohttp.ServerDisconnectedError
        self.set_response_params(
            skip_payload=is_head,
            read_until_eof=True,
            auto_decompress=False,
            max_line_size=_HEAD_BYTES,
            max_field_size=_HEAD_BYTES,
            max_headers=_HEAD_LINES,
        )
        self.transport.write(request)

    def set_response_params(self, **params: Any) -> None:
        self._head, self._body, self._overhead, self.surplus = b"", None, 0, b""
        super().set_response_params(**params)

    def resume_reading(self, resume_parser: bool = True) -> None:
        # aiohttp asks after every read, and would run its parser each time.
        if self._reading_paused:
            super().resume_reading(resume_parser)

    def data_received(self, data: bytes) -> None:
        self.has_heard = True
        size, before = len(data), self._body.total_bytes if self._body else 0
        while data and self._head is not None:
            data = self._take_head(self._head, data)
        if data or not size:
            # Apart from the head, so that bytes past the body's stated end spoil only the connection.
            super().data_received(data)
        if self._body and self._body.total_bytes > before:
            self._overhead = 0
            if self._body.is_eof():
                self.surplus = data[self._body.total_bytes - before :]
            return
        self._overhead += size
        if self._overhead > _HEAD_BYTES and self.transport:
            self.set_exception(aiohttp.ClientError("the headers are too large"))
            self.transport.abort()

    def _take_head(self, start: bytes, data: bytes) -> bytes:
        """Return the bytes that follow the head."""
        self._head = start + data
        if not (parts := split_head(self._head, len(start))):
            return b""
        super().data_received(parts[0])
        is_interim = parts[0][9:10] == b"1" and not self.upgraded
        self._head, self._body = b"" if is_interim else None, self._payload
        return parts[1]
