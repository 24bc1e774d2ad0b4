"""Keeps the status file of a running crawl up to date."""

from __future__ import annotations

import asyncio
import heapq
import os
import socket
import threading
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cache, lru_cache
from queue import Empty, SimpleQueue
from time import monotonic
from typing import TYPE_CHECKING, Any

from nutchscrapy import clock
from nutchscrapy.errors import StorageError
from nutchscrapy.fetch.step_thread import StepThread
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.status_file import REFRESH_SECONDS, STOPPED, Status, write_status

if TYPE_CHECKING:
    from nutchscrapy.fetch.fetcher import Fetcher
    from nutchscrapy.fetch.tally import Tally
    from nutchscrapy.fetch.tasks import Queue

_MOST_LAGGING = 5


def describe_crawl(round_name: str, step: str, tally: Tally, workers: Sequence[Mapping[str, Any]]) -> Status:
    if step != "fetch":
        workers = [{"name": worker["name"]} for worker in workers]
    lagging = (host for worker in workers for host in worker.get("lagging", ()))
    return {
        "updated": clock.now(),
        "round": round_name,
        "step": step,
        "due": tally.due,
        "done": tally.done,
        "errors": tally.errors,
        "pages_per_second": round(tally.pages_per_second, 1) if step == "fetch" else 0,
        "workers": [
            {key: worker.get(key, 0) for key in ("name", "done", "queued", "pages_per_second")}
            for worker in workers
        ],
        "lagging": heapq.nlargest(_MOST_LAGGING, lagging, key=lambda host: host["seconds"]),
    }


def describe_worker(fetcher: Fetcher) -> dict[str, Any]:
    tally = fetcher.round.tally
    return {
        "name": process_name(),
        "done": tally.done,
        "queued": fetcher.frontier.queued,
        "pages_per_second": round(tally.pages_per_second, 1),
        "tally": tally.plus(()).plain(),
        "lagging": _lagging_hosts(fetcher, int(monotonic() / REFRESH_SECONDS)),
    }


@cache
def process_name(pid: int | None = None) -> str:
    return f"{socket.gethostname()}:{pid or os.getpid()}"


@asynccontextmanager
async def publishing(
    crawl: CrawlFolder,
    status: Callable[[], Status],
    seconds: float,
    is_ours: Callable[[], bool],
    blocked_by: Callable[[], str | None],
) -> AsyncIterator[None]:
    """Rewrite the file in the background, even while the event loop is blocked. A good end removes it."""
    writer, loop, has_written = StepThread("status"), asyncio.get_running_loop(), False
    has_ended = threading.Event()

    def write(news: Status | None) -> None:
        # A crawl goes on whether or not this works.
        with suppress(OSError, StorageError):
            if is_ours():
                write_status(crawl, news)

    def keep_writing(news: Status) -> None:
        nonlocal has_written
        answers: SimpleQueue[Status] = SimpleQueue()
        is_asked = False
        while not has_ended.wait(seconds):
            if not is_asked:
                loop.call_soon_threadsafe(lambda: answers.put(status()))
            try:
                news, is_asked = answers.get(timeout=seconds / 4), False
            except Empty:
                is_asked = True
            has_written = True
            write(news | {"updated": clock.now(), "blocked": blocked_by()})

    writing = threading.Thread(target=keep_writing, args=[status()], name="nutchscrapy-status", daemon=True)
    writing.start()
    last = None
    try:
        yield
    except BaseException:
        last = status() | {"step": STOPPED} if has_written else None
        raise
    finally:
        has_ended.set()
        await writer.run(writing.join)
        await writer.run(write, last)
        writer.close()


@lru_cache(maxsize=1)  # by period, since it looks at every queue
def _lagging_hosts(fetcher: Fetcher, _period: int) -> list[dict[str, Any]]:
    """The queues that will take longest to empty, at the pace that politeness allows."""

    def seconds(queue: Queue) -> float:
        pace = max(fetcher.config.delay, queue.crawl_delay, 1e-3)
        return max(queue.ready_at - monotonic(), 0) + len(queue.pages) * pace

    waiting = {server.queue for server in fetcher.round.touched if server.queue.pages}
    return [
        {"host": queue.key, "queued": len(queue.pages), "seconds": round(seconds(queue))}
        for queue in heapq.nlargest(_MOST_LAGGING, waiting, key=seconds)
    ]
