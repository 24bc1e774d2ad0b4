"""Shows how a round is going: a live line on a terminal, or a log line each minute."""

from __future__ import annotations

import asyncio
import logging
import sys
from collections.abc import Callable
from contextlib import ExitStack
from datetime import timedelta
from typing import Self

from nutchscrapy.fetch.tally import Tally

logger = logging.getLogger("nutchscrapy")

_REDRAW_SECONDS = 0.25
_LOG_SECONDS = 60.0


class Progress:
    def __init__(self, tally: Callable[[], Tally]) -> None:
        self.round = "Starting"
        self._tally = tally
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        task = asyncio.create_task(self._draw() if sys.stderr.isatty() else self._log())
        self._cleanup.callback(task.cancel)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    async def _log(self) -> None:
        while True:
            await asyncio.sleep(_LOG_SECONDS)
            if (tally := self._tally()).done < tally.due:
                logger.info("%s: %s", self.round, describe(tally))

    async def _draw(self) -> None:
        from rich import progress
        from rich.console import Console

        terminal = sys.stderr
        columns = (
            progress.TextColumn("{task.description}"),
            progress.BarColumn(12),
            progress.TextColumn("{task.fields[line]}"),
        )
        display = progress.Progress(
            *columns,
            console=Console(stderr=True, soft_wrap=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        self._cleanup.enter_context(display)
        # rich has replaced sys.stderr with a stream that prints above the live line.
        for handler in logging.getLogger().handlers:
            if isinstance(handler, logging.StreamHandler) and handler.stream is terminal:
                handler.setStream(sys.stderr)
                self._cleanup.callback(handler.setStream, terminal)
        bar = display.add_task("", line="")
        while True:
            tally = self._tally()
            display.update(
                bar,
                description=self.round,
                total=tally.due or None,
                completed=tally.done,
                line=describe(tally),
            )
            display.refresh()
            await asyncio.sleep(_REDRAW_SECONDS)


def describe(tally: Tally) -> str:
    rate = tally.pages_per_second
    left = timedelta(seconds=int(max(tally.due - tally.done, 0) / rate)) if rate else "?"
    counts = f"{tally.hosts:,} hosts, {tally.errors:,} errors"
    counts += f", {tally.deferred:,} put off" if tally.deferred else ""
    return f"{tally.done:,}/{tally.due:,}, {rate:,.1f} pages/s, {counts}, {left} left"
