"""Stops a callback, pipeline or middleware that hangs, so that its page fails and the crawl goes on.

A callback that blocks the event loop gets an exception, by way of a signal. If that does not end it, its page
is recorded as failed and the process exits. One that awaits something for ever is cancelled.
"""

from __future__ import annotations

import asyncio
import atexit
import logging
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import TYPE_CHECKING, TypeVar

from nutchscrapy.errors import NutchError
from nutchscrapy.fetch.outcomes import left_due
from nutchscrapy.fetch.tasks import PageTask
from nutchscrapy.text import printable, without_credentials

if TYPE_CHECKING:
    from nutchscrapy.components.callbacks import Visit
    from nutchscrapy.fetch.fetcher import Fetcher

T = TypeVar("T")
logger = logging.getLogger("nutchscrapy")

# The exit status: sysexits.h's for a failure that is worth another try.
HUNG = 75
_TICK_SECONDS = 0.25
_WARN_SECONDS = 10.0
# How long a callback may go on after its first exception.
_GRACE_SECONDS = 5.0
# Nobody else uses this signal, unlike SIGALRM. Its timer counts CPU time.
_SIGNAL = signal.SIGVTALRM
# A person is at work in these.
_DEBUGGERS = ("bdb", "scrapy.shell")


class CallbackTimeout(Exception):
    """Raised inside a callback that has passed `fetcher.callback.timeout`."""


class Watchdog:
    """It counts its own ticks and reads no clock, so the time that a process is paused does not count."""

    def __init__(
        self, fetcher: Fetcher, visit_in: Callable[[FrameType], Visit | None], on_hang: Callable[[], None]
    ) -> None:
        self._fetcher, self._visit_in, self._on_hang = fetcher, visit_in, on_hang
        self._limit = fetcher.config.callback_timeout
        self._timer: asyncio.TimerHandle | None = None
        self._closed = threading.Event()
        self._uses_signal = self._has_beaten = False
        # The visit that is to get an exception.
        self._overdue: Visit | None = None
        self._awaiting: set[asyncio.Timeout] = set()
        self._idle_seconds, self._excused = 0.0, 0
        # What is blocking the event loop, once that has lasted for a while.
        self.news: str | None = None
        # Called with that text, from the watchdog's own thread.
        self.tell_others: Callable[[str], None] = lambda text: None

    def start(self) -> None:
        """Call it from the event loop. Only the first call does anything."""
        if self._timer or not self._limit or self._closed.is_set():
            return
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(_SIGNAL) == signal.SIG_DFL:
            self._uses_signal = True
            signal.signal(_SIGNAL, self._on_signal)
            atexit.register(signal.setitimer, signal.ITIMER_VIRTUAL, 0)
        self._beat()
        arguments = [threading.get_ident()]
        threading.Thread(target=self._watch, args=arguments, name="nutchscrapy-watchdog", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        if self._timer:
            self._timer.cancel()
        if self._uses_signal:
            self._uses_signal = False
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            signal.signal(_SIGNAL, signal.SIG_DFL)

    async def bounded(self, step: Awaitable[T], visit: Visit) -> T:
        """Await a callback, its next output, or the pipelines' work on an item."""
        limit, self._idle_seconds = asyncio.timeout(None), 0.0
        try:
            async with limit:
                self._awaiting.add(limit)
                return await step
        except TimeoutError:
            if not limit.expired():
                raise
            raise self._fail(visit, "waited") from None
        finally:
            self._awaiting.discard(limit)
            self._idle_seconds = 0.0

    @contextmanager
    def excused(self) -> Iterator[None]:
        """For a wait of our own, which is no hang however long it lasts."""
        self._excused += 1
        try:
            yield
        finally:
            self._excused -= 1

    def _beat(self) -> None:
        self._has_beaten = True
        self._timer = asyncio.get_running_loop().call_later(_TICK_SECONDS, self._beat)
        if self._uses_signal:
            # Put off at each beat, so that it goes off only while the loop is blocked.
            signal.setitimer(signal.ITIMER_VIRTUAL, 2 * _TICK_SECONDS, _TICK_SECONDS / 2)
        # A callback may be waiting for another, or for a request that a delay or a pause holds back.
        is_busy = self._awaiting and (self._excused or self._fetcher.engine.is_downloading())
        self._idle_seconds = 0.0 if is_busy else self._idle_seconds + _TICK_SECONDS
        while self._awaiting and self._idle_seconds > self._limit:
            self._awaiting.pop().reschedule(0)

    def _watch(self, thread: int) -> None:
        visit, seconds = None, 0.0
        while not self._closed.wait(_TICK_SECONDS):
            frame = None if self._has_beaten else sys._current_frames().get(thread)
            self._has_beaten = False
            before, visit = visit, self._visit_in(frame) if frame and not _is_debugged(frame) else None
            if visit is None or visit is not before:
                seconds, self.news, self._overdue = 0.0, None, None
                continue
            seconds += _TICK_SECONDS
            if seconds >= min(_WARN_SECONDS, self._limit / 2):
                self._warn(visit, seconds)
            if seconds > self._limit + _GRACE_SECONDS:
                self._give_up(visit)
            elif seconds >= self._limit and self._uses_signal:
                self._overdue = visit
                signal.pthread_kill(thread, _SIGNAL)

    def _warn(self, visit: Visit, seconds: float) -> None:
        is_first = self.news is None
        self.news = f"{_name(visit)} has blocked its worker for {seconds:.0f} s, of at most {self._limit:g}"
        if is_first:
            logger.warning("%s", self.news)
            self.tell_others(self.news)

    def _on_signal(self, _: int, frame: FrameType | None) -> None:
        visit, self._overdue = self._overdue, None
        if visit and frame and self._visit_in(frame) is visit:
            raise self._fail(visit, "run", f", and was at {frame.f_code.co_filename}:{frame.f_lineno}")
        if not self._has_beaten:
            # A regular expression keeps the GIL. This lets other threads count, and renew the lease.
            time.sleep(0.005)

    def _fail(self, visit: Visit, verb: str, place: str = "") -> CallbackTimeout:
        cause = f"has {verb} for over {self._limit:g} s (fetcher.callback.timeout)"
        if not visit.has_hung:
            visit.has_hung, visit.failure = True, f"its callback {cause}"
            self._on_hang()
            logger.error("%s %s%s. Its page is left for the next run", _name(visit), cause, place)
        return CallbackTimeout(f"the callback {cause}")

    def _give_up(self, visit: Visit) -> None:
        try:
            self._fail(visit, "run")
            with suppress(NutchError, OSError):
                self._record(visit)
            logger.error("%s cannot be stopped, so this process exits. Run it again to go on", _name(visit))
        finally:
            os._exit(HUNG)

    def _record(self, visit: Visit) -> None:
        """Or the next worker would be given the page, and hang on it too."""
        failed = left_due(visit.failure or "")
        for page in {*self._fetcher.dispatcher.unrecorded, *self._fetcher.frontier.in_flight}:
            if isinstance(page, PageTask) and page.url == visit.url:
                page.outcome = page.outcome or failed
                page.outcome.protocol_status = failed.protocol_status
                page.outcome.only_requests = not self._fetcher.spider.follows_outlinks
                self._fetcher.recorder.add_last(page)


def _name(visit: Visit) -> str:
    kind = "A middleware" if visit.is_download else "The callback"
    return f"{kind} for {printable(without_credentials(visit.url))}" if visit.url else "A pipeline"


def _is_debugged(frame: FrameType) -> bool:
    return any(each.f_globals.get("__name__") in _DEBUGGERS for each, _ in traceback.walk_stack(frame))
