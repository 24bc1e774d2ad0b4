"""The wall clock, in one place so that tests and simulations can set it."""

from __future__ import annotations

import re
import time

SECOND = 1000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
# Unlike the monotonic clock, Linux's counts the time that a machine was suspended.
_STEADY = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
# From `steady` to the clock that a cluster shares, once it is followed.
_offset: float | None = None


def now() -> int:
    """Milliseconds since the epoch."""
    return int((time.time() if _offset is None else steady() + _offset) * SECOND)


def steady() -> float:
    """Seconds on a clock that nobody sets."""
    return time.clock_gettime(_STEADY)


def follow(seconds: float, asked: float, answered: float) -> None:
    """Keep to another machine's clock, which read `seconds` at some moment between two `steady` times."""
    global _offset
    least, most = seconds - answered, seconds - asked
    _offset = (least + most) / 2 if _offset is None else min(max(_offset, least), most)


def length(text: str) -> float | None:
    """The seconds in a length of time such as 30s, 12h or 2w; None if it is not one."""
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?([smhdw])", text.lower())
    return float(match[1]) * _UNITS[match[2]] if match else None


def show(millis: int) -> str:
    """A moment in local time, for messages."""
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(millis // SECOND))
