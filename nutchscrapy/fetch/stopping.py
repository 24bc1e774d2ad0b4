"""Whether a fetcher is running, and if not, why it has stopped."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum

from nutchscrapy.errors import LeaseLost


class Interrupted(Exception):
    """The user has stopped the fetch. Running the same command goes on from here."""


class Recalled(Exception):
    """The leader wants the rest of the list back, to share it out again."""


class State(IntEnum):
    """A fetcher moves only down this list, except that `resume` undoes a recall or a failure."""

    RUNNING = 0
    # The engine is dropping its downloads, and has yet to say why.
    CANCELLING = 1
    RECALLED = 2
    FAILED = 3
    # The spider or one of Scrapy's limits has ended the run. The round is closed with what it has.
    CLOSED = 4
    # The round is left open, to be resumed.
    INTERRUPTED = 5


class Stop:
    def __init__(self) -> None:
        self.state = State.RUNNING
        # The reason and whether it is an error, if the spider or one of Scrapy's limits has closed it.
        self.closed_for: tuple[str, bool] | None = None
        self._error: BaseException | None = None
        self._lease: Callable[[], bool] | None = None
        self._listeners: list[Callable[[], None]] = []

    def on_change(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)

    def depend_on_lease(self, is_valid: Callable[[], bool]) -> None:
        """In a cluster, work may go on only while this is true. It may be called in any thread."""
        self._lease = is_valid

    def cancel_downloads(self) -> None:
        self._advance(State.CANCELLING)

    def recall(self) -> None:
        self._advance(State.RECALLED)

    def fail(self, error: BaseException) -> None:
        self._error = self._error or error
        self._advance(State.FAILED)

    def close(self, reason: str, *, is_error: bool) -> None:
        """The engine has closed. A signal or an error leaves the run to be resumed."""
        if reason != "shutdown":
            self.closed_for = reason, is_error
        if reason == "shutdown" or is_error:
            self._error = self._error or Interrupted()
            self._advance(State.INTERRUPTED)
        else:
            self._advance(State.CLOSED)

    def resume(self) -> None:
        """Forget a recall or a failure, once nothing is left of the work that it ended."""
        if not self.is_closing:
            self._error = None
            self._enter(State.RUNNING)

    @property
    def is_running(self) -> bool:
        return self.state is State.RUNNING

    @property
    def is_stopping(self) -> bool:
        return self.state >= State.RECALLED or not self.holds_lease()

    @property
    def is_closing(self) -> bool:
        return self.state >= State.CLOSED

    @property
    def is_interrupted(self) -> bool:
        return isinstance(self._error, Interrupted)

    @property
    def is_clustered(self) -> bool:
        return self._lease is not None

    def holds_lease(self) -> bool:
        return self._lease is None or self._lease()

    def check_lease(self) -> None:
        if not self.holds_lease():
            raise LeaseLost

    def check(self) -> None:
        """Raise whatever has stopped the work before its end."""
        if self._error:
            raise self._error
        self.check_lease()

    def _advance(self, state: State) -> None:
        self._enter(max(self.state, state))

    def _enter(self, state: State) -> None:
        self.state = state
        for listener in self._listeners:
            listener()
