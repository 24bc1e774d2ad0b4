"""Giving up a list half way, so that its sites can pass to another worker and this one can take more work."""

from __future__ import annotations

import asyncio
from time import monotonic

from nutchscrapy.fetch.fetcher import Fetcher

# Seconds that requests in flight get to finish.
_GRACE = 2.0
_POLL_SECONDS = 0.02


async def drain(fetcher: Fetcher) -> None:
    """Return once no request is out and no page is with the spider. What is left gets no record."""
    frontier, stop, give_up_at = fetcher.frontier, fetcher.stop, monotonic() + _GRACE
    # A spider that is closing leaves its unfinished pages where they are.
    while fetcher.engine.is_downloading() or (fetcher.dispatcher.has_loose_ends and not stop.is_closing):
        if monotonic() > give_up_at or not stop.holds_lease():
            fetcher.engine.cancel_downloads()
        await asyncio.sleep(_POLL_SECONDS)
    for task in list(frontier.in_flight):
        frontier.release(task, 0.0)
    for queue in {server.queue for server in fetcher.servers.by_origin.values()}:
        frontier.remove(queue, lambda task: True)
    frontier.forget_idle()


async def withdraw(fetcher: Fetcher) -> None:
    """Before a lease is given up, whatever has ended the work."""
    fetcher.stop.recall()
    await drain(fetcher)


async def start_afresh(fetcher: Fetcher) -> None:
    """After a recall, a lost lease or a failure. A crawl that is closing stays so."""
    if fetcher.stop.is_closing:
        return
    await withdraw(fetcher)
    await fetcher.steps.run(lambda: None)  # a step that was cut short may still be unwinding
    fetcher.round.abandon()
    fetcher.servers.forget(list(fetcher.servers.by_origin.values()))
    fetcher.stop.resume()
