"""Making sure that the workers of a crawl see one storage and follow one set of rules."""

from __future__ import annotations

import asyncio
import secrets
import zlib
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from nutchscrapy.crawl.cluster.connection import Connection
from nutchscrapy.crawl.cluster.session import Keys
from nutchscrapy.errors import InputError, StorageError
from nutchscrapy.steps.validators import link_rules
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.version import __version__

if TYPE_CHECKING:
    from scrapy import Spider

    from nutchscrapy.crawl.driver import Driver

_ID, _LEADER = "id", "leader"
_LOOK = "return {redis.call('GET', KEYS[1]), redis.call('PTTL', KEYS[1])}"
_POLL_SECONDS = 0.2
# A shared mount may take a moment to show another machine's new file.
_MOUNT_TRIES = 5


async def keys_for(connection: Connection, crawl: CrawlFolder, name: str, *, create: bool) -> Keys | None:
    """None if the crawl has never been on Redis, and we may not `create` it."""
    key, before = Keys("", name).of_name, None
    while True:
        theirs, left_ms = await connection.call(lambda redis: redis.eval(_LOOK, 1, key))
        ours = await asyncio.to_thread(_read, crawl, _ID)
        if theirs is None or theirs.decode() == ours:
            break
        # A crawl that was killed and deleted leaves a key that nobody renews.
        if before is not None and left_ms > before - _POLL_SECONDS * 1000 / 2:
            raise other_storage(crawl)
        before = left_ms
        await asyncio.sleep(_POLL_SECONDS)
    if ours is None and create:
        ours = await asyncio.to_thread(_create_id, crawl)
    return Keys(ours, name) if ours else None


def check_still_there(crawl: CrawlFolder, id: str) -> None:
    """A mount that has gone leaves an empty folder, in which no new crawl must begin."""
    if _read(crawl, _ID) != id:
        raise StorageError(f"the crawl is no longer at {crawl.root}")


def last_leader(crawl: CrawlFolder) -> str | None:
    """None if it stopped in good order, and its members with it."""
    return _read(crawl, _LEADER)


def sign(crawl: CrawlFolder, leader: str) -> None:
    crawl.cluster.replace(_LEADER, leader.encode())


def sign_off(crawl: CrawlFolder) -> None:
    crawl.cluster.delete(_LEADER)


def terms(spider: Spider, driver: Driver, crawl: CrawlFolder) -> dict[str, Any]:
    """What every worker must have in common, by how an error names it."""
    config, listed = driver.fetcher.config, sorted(driver.fetcher.parser.allowed_domains())
    return {
        "spider": spider.name,
        "version of nutchscrapy": __version__,
        # Without the scope, which is the crawl's own.
        "checksum of the URL rules": link_rules(config, CrawlDb(crawl.crawldb)),
        "checksum of allowed_domains": zlib.crc32(repr(listed).encode()),
        "follow_outlinks": driver.features.follows_outlinks,
        "fetcher.queue.mode": config.queue_mode,
        "ROBOTSTXT_OBEY": spider.settings.getbool("ROBOTSTXT_OBEY"),
        "cluster.lease.seconds": config.lease_seconds,
        "DOWNLOAD_DELAY": config.delay,
    }


def check_terms(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> None:
    for name, value in theirs.items():
        if ours.get(name) != value and not (name == "DOWNLOAD_DELAY" and ours[name] > value):
            raise InputError(
                f"cannot join the crawl: its {name} is {value}, and this worker's is {ours.get(name)}. "
                "Give every machine the same project, conf folder and settings"
            )


async def shares_storage(crawl: CrawlFolder, leader: str) -> bool:
    """A copy of the crawl has its id, but not the name of its present leader."""
    for _ in range(_MOUNT_TRIES):
        if await asyncio.to_thread(last_leader, crawl) == leader:
            return True
        await asyncio.sleep(_POLL_SECONDS)
    return False


def other_storage(crawl: CrawlFolder) -> InputError:
    return InputError(
        f"cannot join the crawl: {crawl.root} here is different storage from the one that its workers use. "
        "Put dir on a shared mount, S3 or HDFS. "
        "For a separate crawl, use another dir, with no copy of cluster/"
    )


def _create_id(crawl: CrawlFolder) -> str | None:
    crawl.cluster.make()
    with suppress(FileExistsError):
        crawl.cluster.create(_ID, secrets.token_hex(8).encode())
    return _read(crawl, _ID)


def _read(crawl: CrawlFolder, name: str) -> str | None:
    try:
        return crawl.cluster.read(name).decode()
    except FileNotFoundError:
        return None
