"""A scripted web on loopback, which logs what it receives.

One thread serves every site in raw HTTP/1.1, so that a test can send anything a real server might.
"""

from __future__ import annotations

import asyncio
import inspect
import itertools
import os
import socket
import ssl
import struct
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from html import escape
from http.client import responses
from typing import Any, TypeVar

T = TypeVar("T")

_site_numbers = itertools.count()


class Headers(dict[str, str]):
    """Stored in lower case, and found in any case."""

    def __getitem__(self, name: str) -> str:
        return super().__getitem__(name.lower())

    def __contains__(self, name: object) -> bool:
        return super().__contains__(str(name).lower())

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name.lower(), default)


@dataclass
class Request:
    method: str
    path: str
    headers: Headers
    start: float
    # Taken just before the last bytes are written, so no client can have seen the end earlier.
    end: float | None = None
    # Whether its connection has carried a request before.
    is_reused: bool = False


@dataclass
class Reply:
    """HTML unless the headers say otherwise. A header set to None is left out; a list is repeated."""

    status: int = 200
    headers: Mapping[str, str | bytes | list[str] | None] | None = None
    body: str | bytes = b""

    def encode(self, *, with_body: bool = True) -> bytes:
        body = _as_bytes(self.body)
        given = self.headers or {}
        named = {name.lower() for name in given}
        defaults = {"Content-Type": "text/html; charset=utf-8", "Content-Length": str(len(body))}
        headers = {**{name: value for name, value in defaults.items() if name.lower() not in named}, **given}
        lines = [f"HTTP/1.1 {self.status} {responses.get(self.status, 'Unknown')}".encode()]
        for name, value in headers.items():
            repeats = value if isinstance(value, list) else [value]
            lines += [name.encode() + b": " + _as_bytes(each) for each in repeats if each is not None]
        head = b"\r\n".join(lines) + b"\r\n\r\n"
        return head + body if with_body and self.status not in (204, 304) else head


# Raw bytes, whole or in chunks, are followed by a close. None resets the connection.
Answer = Reply | bytes | AsyncIterator[bytes | None] | None
Handler = Callable[[Request], Answer | Awaitable[Answer]]


def html(title: str, *links: str, text: str = "") -> str:
    anchors = "".join(f'<a href="{escape(link)}">{escape(link)}</a> ' for link in links)
    return (
        f"<!doctype html><html><head><title>{title}</title></head><body><p>{text}</p>{anchors}</body></html>"
    )


@dataclass(eq=False)
class Site:
    web: Web
    host: str
    port: int
    tls: ssl.SSLContext | None
    log: list[Request] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._handlers: dict[str, Handler] = {}
        self._connections: dict[asyncio.Task[None], asyncio.StreamWriter] = {}
        self._server = self.web.run(asyncio.start_server(self._accept, self.host, self.port, ssl=self.tls))
        self.port = self._server.sockets[0].getsockname()[1]

    def url(self, path: str = "/") -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}{path}"

    def page(
        self, path: str, body: str | bytes = "", status: int = 200, headers: Mapping[str, Any] | None = None
    ) -> str:
        """Serve a fixed reply, and return its URL."""
        self.route(path, lambda _request: Reply(status, headers, body))
        return self.url(path)

    def route(self, path: str, handler: Handler) -> None:
        """Answer a path as it is sent, query included. "*" answers all others, robots.txt too."""
        self._handlers[path] = handler

    def serves(self, path: str) -> bool:
        return path in self._handlers

    def paths(self) -> list[str]:
        return [request.path for request in self.log if request.path != "/robots.txt"]

    def gaps(self) -> list[float]:
        """Seconds from each response's end to the next request's start; negative where they overlap."""
        now = time.monotonic()
        return [after.start - (before.end or now) for before, after in itertools.pairwise(self.log)]

    def close(self) -> None:
        """Drop open connections and refuse new ones."""
        self.web.run(self._close())

    async def _close(self) -> None:
        self._server.close()
        await asyncio.sleep(0)  # lets connections that were just accepted register
        for task, writer in self._connections.items():
            writer.transport.abort()
            task.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._serve(reader, writer))
        self._connections[task] = writer
        task.add_done_callback(self._connections.pop)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            request = await _read_request(reader)
            while await self._answer(request, writer):
                request = await _read_request(reader)
                request.is_reused = True
            writer.close()
            await writer.wait_closed()
        except (OSError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
            pass  # the client left
        except Exception as error:
            self.web.errors.append(error)
        finally:
            with suppress(AttributeError):  # asyncio's, for a transport that has flushed and closed
                writer.transport.abort()

    async def _answer(self, request: Request, writer: asyncio.StreamWriter) -> bool:
        """Return whether the connection stays open."""
        self.log.append(request)
        handler = self._handlers.get(request.path) or self._handlers.get("*")
        answer = handler(request) if handler else Reply(404)
        if inspect.isawaitable(answer):
            answer = await answer
        if isinstance(answer, Reply):
            await _send(request, writer, answer.encode(with_body=request.method != "HEAD"))
            return bool(request.headers.get("connection", "").lower() != "close")
        if answer is None or isinstance(answer, bytes):
            await _send(request, writer, answer)
        else:
            async for chunk in answer:
                await _send(request, writer, chunk)
                await asyncio.sleep(0)  # an endless body must not starve the other sites
        return False


class Web:
    """The server thread. Closing it raises the first error that a handler raised."""

    def __init__(self) -> None:
        self.errors: list[Exception] = []
        self.sites: list[Site] = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="web", daemon=True)
        self._thread.start()

    def site(self, *, host: str | None = None, port: int = 0, tls: ssl.SSLContext | None = None) -> Site:
        self.sites.append(Site(self, host or fresh_address(), port, tls))
        return self.sites[-1]

    def run(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(timeout=30)

    def close(self) -> None:
        for site in self.sites:
            site.close()
        self.run(self._loop.shutdown_asyncgens())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        if self.errors:
            raise self.errors[0]


def fresh_address() -> str:
    """A loopback address that no other site has, in this pytest-xdist worker or another."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    block, last = divmod(next(_site_numbers), 250)
    return f"127.{10 + worker}.{block % 256}.{last + 1}"


def _as_bytes(value: str | bytes) -> bytes:
    return value if isinstance(value, bytes) else str(value).encode()


async def _read_request(reader: asyncio.StreamReader) -> Request:
    head = await reader.readuntil(b"\r\n\r\n")
    start = time.monotonic()
    request_line, *lines = head.decode("latin-1").split("\r\n")[:-2]
    method, _, target = request_line.partition(" ")
    fields = (line.partition(":") for line in lines)
    headers = Headers({name.lower(): value.strip() for name, _, value in fields})
    await reader.readexactly(int(headers.get("content-length", 0)))
    return Request(method, target.rpartition(" ")[0], headers, start)


async def _send(request: Request, writer: asyncio.StreamWriter, data: bytes | None) -> None:
    request.end = time.monotonic()
    if data is None:
        linger_for_no_time = struct.pack("ii", 1, 0)
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger_for_no_time)
        writer.transport.abort()
        return
    writer.write(data)
    await writer.drain()
