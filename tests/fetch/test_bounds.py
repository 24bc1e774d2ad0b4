"""Bounds on memory and on pauses, which a crawl would take too long to reach."""

import asyncio
import gc
import gzip

import pytest

from nutchscrapy.config import Config
from nutchscrapy.fetch import outcomes
from nutchscrapy.fetch.servers import Servers
from nutchscrapy.fetch.tasks import Server
from nutchscrapy.net import robots
from nutchscrapy.net.body import TIME_LIMIT, Transfer
from nutchscrapy.net.budget import MIB, ByteBudget
from nutchscrapy.net.dns import Resolver

WEEK = 7 * 86_400


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        (b" 120 ", 120),
        (b"1.5", 1.5),
        (b"-5", 0),
        (b"\xff", 0),
        (b"9" * 400, WEEK),
        (b"Sun, 06 Nov 1994 08:49:37 GMT", 0),
        (b"Fri, 31 Dec 9999 23:59:59 GMT", WEEK),
    ],
    ids=lambda value: str(value)[:20],
)
def test_retry_after(value, seconds):
    assert outcomes.of_response("http://a/", 429, {b"Retry-After": [value]}, b"", None).retry_after == seconds


def test_large_bodies_take_turns_once_the_shared_bytes_are_spent():
    async def check():
        budget = ByteBudget()
        assert budget.try_to_hold("first", 64 * MIB)
        assert not budget.try_to_hold("second", 1)
        await budget.wait("second")
        assert budget.try_to_hold("second", 32 * MIB)
        waiting = asyncio.create_task(budget.wait("first"))
        await asyncio.sleep(0)
        assert not waiting.done()
        budget.release("second")
        await waiting

    asyncio.run(check())


def test_decoding_that_yields_nothing_ends_with_the_time_limit():
    async def check():
        transfer = Transfer(Config(), ByteBudget(), asyncio.get_running_loop().time() - 10, 1)
        async with transfer.alarm:
            body = await transfer.decode(gzip.compress(b"start") + gzip.compress(b"") * 10_000, b"gzip", MIB)
        return body, transfer.truncated

    assert asyncio.run(check()) == (b"start", TIME_LIMIT)


def servers_with(rules):
    async def nothing_known(_hosts):
        return []

    servers = Servers(Config(), Resolver(), nothing_known)
    asyncio.run(servers.meet(f"http://host{number}" for number in range(len(rules))))
    for server, lines in zip(servers.by_origin.values(), rules, strict=True):
        servers.set_rules(server, robots.parse(b"User-agent: *\n" + lines, servers.agents))
    return servers


@pytest.mark.parametrize(("size", "kept"), [(100, 12), (500_000, 0)])
def test_large_rules_leave_memory_between_rounds(size, kept):
    servers = servers_with([b"Disallow: /" + b"a" * size] * 12)
    servers.forget(servers.surplus())
    assert len(servers.by_origin) == kept


def test_forgotten_servers_leave_memory_without_a_collection():
    servers = servers_with([b"Disallow: /a"] * 12)
    gc.collect()
    gc.disable()
    try:
        before = sum(isinstance(each, Server) for each in gc.get_objects())
        servers.forget_all(0, was_clean=True)
        assert sum(isinstance(each, Server) for each in gc.get_objects()) == before - 12
    finally:
        gc.enable()


def test_a_crawl_delay_counts_as_a_week_at_most():
    assert servers_with([b"Crawl-delay: 999999999"]).by_origin["http://host0"].queue.crawl_delay == WEEK
