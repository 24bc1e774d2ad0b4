"""What the leader gives a worker to do, what it gets back, and the work in between. JSON can carry both."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from nutchscrapy import clock
from nutchscrapy.fetch import lists, recall
from nutchscrapy.fetch.fetcher import Fetcher
from nutchscrapy.fetch.stopping import Recalled
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.segment import PARTS


class Lease(NamedTuple):
    # Folder names, since machines may mount the crawl in different places. A worker may have no part.
    segment: str
    part: str | None
    # Until the round's time limit.
    seconds: float
    has_callbacks: bool
    # Whether the sites' last holders recorded all that they had learned of them.
    is_clean: bool


class Report(NamedTuple):
    is_whole: bool
    tally: Mapping[str, Any]
    dropped: Mapping[str, int]
    notes: Mapping[str, int]
    has_failed: bool
    # The rows for `add_requests` that were found outside any page.
    found: Sequence[tuple[object, ...]]


def accept(fetcher: Fetcher, lease: Lease) -> None:
    """Another process may just have had any of its sites, so each starts with its full delay."""
    fetcher.spider.has_callbacks = lease.has_callbacks
    fetcher.servers.forget_all(clock.now(), was_clean=lease.is_clean)
    fetcher.round.begin(lease.seconds)


async def fetch_part(fetcher: Fetcher, crawl: CrawlFolder, lease: Lease) -> bool:
    """Return False if the lease was recalled first. Either way, all that was fetched is then durable."""
    if lease.part is None:
        return True
    try:
        folder = crawl.segments / lease.segment / PARTS / lease.part
        async with fetcher.writing(folder) as part:
            await lists.fetch_list(fetcher, part)
            await lists.close_round(fetcher, part)
            await fetcher.steps.run(part.commit)
    except Recalled:
        await recall.drain(fetcher)
        return False
    return True
