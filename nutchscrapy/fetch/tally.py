"""What a fetcher has done so far, for the progress line and the summary."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from time import monotonic
from typing import Any

from nutchscrapy.status import Status

_MOST_NAMED = 10_000


@dataclass(slots=True)
class Tally:
    began: float = field(default_factory=monotonic)
    due: int = 0
    # Recorded by an earlier process.
    resumed: int = 0
    statuses: Counter[Status] = field(default_factory=Counter)
    answers: int = 0
    # Those of `fetch_gone` for which no request was sent.
    blocked: int = 0
    deferred: int = 0
    hosts: int = 0
    # Why URLs were not fetched, or not whole.
    refusals: Counter[str] = field(default_factory=Counter)
    # Origin to reason.
    set_aside: dict[str, str] = field(default_factory=dict)
    outages: dict[str, str] = field(default_factory=dict)
    # What was wrong with this machine; and whether that, or an outage, has kept a seed's site from us.
    own_failure: str | None = None
    misses_seed: bool = False
    last_problem: str | None = None
    cut_short: str | None = None

    @property
    def done(self) -> int:
        return self.resumed + self.statuses.total() + self.deferred

    @property
    def errors(self) -> int:
        return self.statuses[Status.FETCH_RETRY] + self.statuses[Status.FETCH_GONE] - self.blocked

    @property
    def pages_per_second(self) -> float:
        return self.statuses.total() / max(monotonic() - self.began, 1e-3)

    def note_set_aside(self, origin: str, reason: str) -> None:
        if len(self.set_aside) < _MOST_NAMED:
            self.set_aside[origin] = reason

    def include(self, others: Iterable[Tally]) -> None:
        """Add what other workers, or other rounds, have done."""
        for other in others:
            self.resumed += other.resumed
            self.statuses = self.statuses + other.statuses
            self.answers += other.answers
            self.blocked += other.blocked
            self.deferred += other.deferred
            self.hosts += other.hosts
            self.refusals = self.refusals + other.refusals
            self.outages = self.outages | other.outages
            self.own_failure = other.own_failure or self.own_failure
            self.misses_seed |= other.misses_seed
            self.last_problem = other.last_problem or self.last_problem
            self.cut_short = other.cut_short or self.cut_short
            for origin, reason in other.set_aside.items():
                self.note_set_aside(origin, reason)

    def plain(self) -> dict[str, Any]:
        """For JSON."""
        return {each.name: getattr(self, each.name) for each in fields(self)} | {
            "statuses": [(int(status), count) for status, count in self.statuses.items()]
        }

    @classmethod
    def of(cls, plain: Mapping[str, Any]) -> Tally:
        statuses = Counter({Status(status): count for status, count in plain["statuses"]})
        return cls(**{**plain, "statuses": statuses, "refusals": Counter(plain["refusals"])})

    def plus(self, others: Iterable[Tally]) -> Tally:
        total = replace(self, set_aside={})
        total.include(others)
        return total
