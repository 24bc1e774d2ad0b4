"""The leader's list of the workers that have joined it through Redis."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Mapping
from functools import partial
from typing import Any

from nutchscrapy.crawl.cluster.session import Session
from nutchscrapy.crawl.workers.channel import Channel
from nutchscrapy.text import printable

logger = logging.getLogger("nutchscrapy")


class Roster:
    def __init__(self, session: Session, terms: Mapping[str, Any], gathering_seconds: float) -> None:
        self._session, self.terms = session, terms
        # Workers that start together should all have a share of the first list.
        self._gathered_at = asyncio.get_running_loop().time() + gathering_seconds
        self.channels: dict[str, Channel] = {}
        # Also those that have yet to check the terms.
        self._all: set[Channel] = set()
        self._names: dict[str, str] = {}
        self.is_open = asyncio.Event()
        session.on_newcomer = self._meet

    async def refresh(self) -> None:
        await asyncio.sleep(self._gathered_at - asyncio.get_running_loop().time())

    def name_of(self, member: str) -> str:
        return self._names[member]

    def note_success(self) -> None:
        """Nobody here starts workers, so their deaths are not counted."""

    async def dismiss(self, is_fine: bool | None) -> None:
        """Return once every member has fallen silent or lost its lease. None: the run is not over."""
        self.is_open.clear()
        await asyncio.gather(*(each.ask("dismiss", is_fine) for each in self._all), return_exceptions=True)

    def _meet(self, id: str, channel: Channel) -> None:
        self._all.add(channel)
        channel.handlers |= {"join": self._welcome, "ready": partial(self._enrol, id, channel)}
        channel.closed.add_done_callback(lambda _: self._strike(id, channel))

    async def _welcome(self) -> Mapping[str, Any]:
        await self.is_open.wait()
        return self.terms

    def _enrol(self, id: str, channel: Channel, name: str) -> None:
        if self.is_open.is_set() and not channel.closed.done():
            self.channels[id], self._names[id] = channel, printable(name)
            logger.info("Worker %s has joined; there are %s", self._names[id], len(self.channels) + 1)

    def _strike(self, id: str, channel: Channel) -> None:
        self._all.discard(channel)
        self.channels.pop(id, None)
        if (name := self._names.pop(id, None)) and self.is_open.is_set() and self._session.is_valid():
            logger.warning("Worker %s has gone; the others share what it has left", name)
