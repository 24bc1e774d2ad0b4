"""The round that a fetcher is in: its counts, its servers and its time limit."""

from __future__ import annotations

import math
from time import monotonic

from nutchscrapy.fetch.stopping import State, Stop
from nutchscrapy.fetch.tally import Tally
from nutchscrapy.fetch.tasks import Server


class Round:
    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self.tally = Tally()
        # The servers that this round has had requests for.
        self.touched: set[Server] = set()
        self.deadline = math.inf
        self._is_overdue = False

    @property
    def cut_short(self) -> str | None:
        """Why the round ends before its list does."""
        if self._stop.state is State.CLOSED and self._stop.closed_for:
            return self._stop.closed_for[0]
        return "the round's time limit was reached" if self._is_overdue else None

    def begin(self, seconds: float) -> None:
        self.resume(Tally(hosts=len(self.touched)), monotonic() + seconds)

    def resume(self, tally: Tally, deadline: float) -> None:
        self.tally, self.deadline = tally, deadline

    def check_time(self) -> None:
        self._is_overdue |= monotonic() > self.deadline

    def touch(self, server: Server) -> None:
        if server not in self.touched:
            self.touched.add(server)
            self.tally.hosts += 1
            if reason := self.cut_short:
                server.round.set_aside = reason

    def end(self) -> None:
        self.tally.cut_short = self.cut_short or self.tally.cut_short
        self.deadline, self._is_overdue = math.inf, False

    def abandon(self) -> None:
        self.touched.clear()
        self._is_overdue = False
