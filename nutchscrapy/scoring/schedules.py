"""When a page is next due."""

from __future__ import annotations

import math
import struct
from enum import Enum
from typing import Any, NamedTuple, Protocol

from nutchscrapy.clock import SECOND
from nutchscrapy.config import Config
from nutchscrapy.plugins import blaming
from nutchscrapy.scoring.extension_points import SCHEDULES

_FLOAT = struct.Struct("f")


class Change(Enum):
    UNKNOWN = "unknown"
    MODIFIED = "modified"
    UNMODIFIED = "unmodified"


class Visit(NamedTuple):
    """A fetch that the server answered with content, "not modified" or a redirect."""

    url: str
    time: int
    change: Change
    interval: int
    modified_time: int
    fixed_interval: int | None


class Plan(NamedTuple):
    due: int
    interval: int
    modified_time: int


class FetchSchedule(Protocol):
    def plan(self, visit: Visit) -> Plan: ...


class DefaultFetchSchedule:
    def __init__(self, config: Config) -> None:
        self.config = config

    def plan(self, visit: Visit) -> Plan:
        interval = min(visit.interval or self.config.fetch_interval, self.config.max_interval)
        is_new = visit.modified_time <= 0 or visit.change is Change.MODIFIED
        return Plan(visit.time + interval * SECOND, interval, visit.time if is_new else visit.modified_time)


class AdaptiveFetchSchedule:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.factors = {
            Change.UNKNOWN: 1.0,
            Change.MODIFIED: single(1 - single(config.dec_rate)),
            Change.UNMODIFIED: single(1 + single(config.inc_rate)),
        }

    def plan(self, visit: Visit) -> Plan:
        config = self.config
        if visit.fixed_interval is not None:
            fixed = min(visit.fixed_interval, config.max_interval)
            return Plan(visit.time + fixed * SECOND, fixed, visit.modified_time)
        is_new = visit.modified_time <= 0 or visit.change is Change.MODIFIED
        modified_time = visit.time if is_new else visit.modified_time
        interval = single(single(visit.interval or config.fetch_interval) * self.factors[visit.change])
        longest = min(config.adaptive_max, config.max_interval)
        offset = 0
        if config.sync_delta:
            unchanged_for = visit.time - modified_time
            interval = max(interval, single(unchanged_for // SECOND))
            # An offset that kept growing past the longest interval would make the page due at once, forever.
            offset = rounded(min(unchanged_for, config.max_interval * SECOND) * config.sync_delta_rate)
            if offset > config.adaptive_max * SECOND:
                offset = 0
        seconds = rounded(min(max(interval, config.adaptive_min), longest))
        return Plan(visit.time - offset + seconds * SECOND, seconds, modified_time)


class FreshnessSchedule(DefaultFetchSchedule):
    """For redirects and fixed intervals. Other pages share a budget, in `nutchscrapy.steps.freshness`."""

    def plan(self, visit: Visit) -> Plan:
        return super().plan(visit._replace(interval=visit.fixed_interval or self.config.fetch_interval))


class _PluggedSchedule:
    """Someone's function or `plan` method. It may give a Plan, or just the seconds until the next fetch."""

    def __init__(self, plugin: Any, config: Config) -> None:
        self._plan = getattr(plugin, "plan", plugin)
        self._config = config
        self._default = DefaultFetchSchedule(config)

    def plan(self, visit: Visit) -> Plan:
        with blaming(self._config.schedule):
            given = self._plan(visit)
            if not isinstance(given, tuple):
                return self._default.plan(visit._replace(interval=max(rounded(given), 1)))
            due, interval, modified_time = map(int, given)
        longest = self._config.max_interval
        return Plan(min(due, visit.time + longest * SECOND), min(max(interval, 0), longest), modified_time)


def schedule_for(config: Config) -> FetchSchedule:
    schedule: FetchSchedule = SCHEDULES.build(config.schedule, config)
    return schedule if config.schedule in SCHEDULES.built_in else _PluggedSchedule(schedule, config)


def gone_interval(interval: int, longest: int) -> int:
    grown = single(single(interval) * 1.5)
    return rounded(grown if grown < longest else single(single(longest) * single(0.9)))


def single(number: float) -> float:
    """Nutch computes intervals in 32-bit floats."""
    return float(_FLOAT.unpack(_FLOAT.pack(number))[0])


def rounded(number: float) -> int:
    return math.floor(number + 0.5)
