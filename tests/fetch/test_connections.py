"""What goes on the wire, and what becomes of a connection."""

import asyncio
import re
import socket
import ssl
from contextlib import asynccontextmanager

import pytest

from nutchscrapy.errors import LeaseLost
from nutchscrapy.net.connections import Pool
from nutchscrapy.net.dns import Resolver

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


class Wire:
    def __init__(self, answer):
        self.answer, self.requests, self.connections = answer, [], 0

    async def serve(self, reader, writer):
        self.connections += 1
        try:
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = re.search(rb"Content-Length: (\d+)", head)
                self.requests.append(head + await reader.readexactly(int(length[1]) if length else 0))
                writer.write(self.answer)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def ask(self, url, method="GET", headers=None, body=b"", proxy=None):
        answer = await self.pool.send(method, url.format(self.host), headers or {}, body, proxy)
        content = await answer.content.read()
        answer.connection.release()
        return answer.head.code, content, answer.peer


@asynccontextmanager
async def wired(answer=OK, before_sending=lambda: None):
    wire, resolver = Wire(answer), Resolver()
    async with await asyncio.start_server(wire.serve, "127.0.0.1", 0) as server:
        wire.host = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        wire.pool = Pool(
            resolver,
            lambda entry: socket.socket(*entry[:3]),
            None,
            ssl.create_default_context,
            before_sending,
        )
        try:
            yield wire
        finally:
            await wire.pool.close()
            await resolver.close()
            await asyncio.sleep(0.01)


@pytest.mark.parametrize(
    ("url", "options", "sent"),
    [
        ("http://{}", {}, "GET / HTTP/1.1|Host: {}||"),
        ("http://{}?a=/b#c", {}, "GET /?a=/b HTTP/1.1|Host: {}||"),
        ("http://{}//a%2f/../b?", {}, "GET //a%2f/../b? HTTP/1.1|Host: {}||"),
        ("http://{}/", {"headers": {"Host": "other", "X": "é"}}, "GET / HTTP/1.1|Host: other|X: é||"),
        ("http://me:p%40@{}/", {}, "GET / HTTP/1.1|Host: {}|Authorization: Basic bWU6cEA=||"),
        (
            "http://{}/",
            {"method": "POST", "body": b"a=1", "headers": {"Content-Type": "x/y", "Content-Length": "9"}},
            "POST / HTTP/1.1|Host: {}|Content-Length: 3|Content-Type: x/y||a=1",
        ),
        (
            "http://{}/",
            {"method": "PUT"},
            "PUT / HTTP/1.1|Host: {}|Content-Length: 0||",
        ),
    ],
)
def test_a_request_is_sent_as_written(url, options, sent):
    async def check():
        async with wired() as wire:
            assert await wire.ask(url, **options) == (200, b"ok", "127.0.0.1")
            assert wire.requests == [sent.format(wire.host).replace("|", "\r\n").encode()]

    asyncio.run(check())


def test_a_shared_connection_carries_nothing_over_from_one_request_to_the_next():
    async def check():
        async with wired() as wire:
            await wire.ask("http://me:secret@{}/")
            await wire.ask("http://{}/", headers={"Cookie": "a=b"})
            await wire.ask("http://{}/")
            assert wire.requests[2] == f"GET / HTTP/1.1\r\nHost: {wire.host}\r\n\r\n".encode()
            assert wire.connections == 1

    asyncio.run(check())


def test_a_proxy_gets_the_whole_url_without_its_password():
    async def check():
        async with wired() as wire:
            await wire.ask("http://me:secret@127.0.0.2:81/a?b", proxy=f"http://user:key@{wire.host}")
            assert wire.requests[0].startswith(b"GET http://127.0.0.2:81/a?b HTTP/1.1\r\n")
            assert b"\r\nProxy-Authorization: Basic dXNlcjprZXk=\r\n" in wire.requests[0]

    asyncio.run(check())


@pytest.mark.parametrize(
    ("url", "options"),
    [
        ("http://{}/a\r\nX: y", {}),
        ("http://{}/", {"headers": {"A": "b\r\nX: y"}}),
        ("http://{}/", {"method": "GET /other"}),
    ],
)
def test_text_cannot_add_to_a_request(url, options):
    async def check():
        async with wired() as wire:
            with pytest.raises(ValueError, match="character"):
                await wire.ask(url, **options)
        assert not wire.requests

    asyncio.run(check())


def test_nothing_is_sent_once_the_lease_is_lost():
    def lost():
        raise LeaseLost

    async def check():
        async with wired(before_sending=lost) as wire:
            with pytest.raises(LeaseLost):
                await wire.ask("http://{}/")
        assert (wire.connections, wire.requests) == (1, [])

    asyncio.run(check())


def test_head_waits_for_no_body_and_interim_answers_are_passed_over():
    async def check():
        async with wired(b"HTTP/1.1 103 Early Hints\r\n\r\n" + OK[:-2]) as wire:
            assert (await wire.ask("http://{}/", "HEAD"))[:2] == (200, b"")

    asyncio.run(check())
