"""Deals URLs, best first, into segments under topN and the caps per host or domain."""

from __future__ import annotations

import sys
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.config import Config
from nutchscrapy.steps.round_budget import RoundBudget
from nutchscrapy.store.schemas import rows_of
from nutchscrapy.urls.hosts import domain_of

PICKS = pa.schema({"position": pa.int64(), "list": pa.int32()})


class Selection:
    def __init__(
        self, config: Config, top_n: int | None, segments: int, budget: RoundBudget | None = None
    ) -> None:
        self._budget = budget
        self._by_domain = config.count_mode == "domain"
        self._cap = config.max_per_key if config.max_per_key > 0 else None
        self._room = [top_n or sys.maxsize] * segments
        self._counts: list[Counter[str]] = [Counter() for _ in range(segments)]
        self._taken: Counter[str] = Counter()
        self.full_hosts: set[str] = set()

    @property
    def room(self) -> int:
        return sum(self._room)

    @property
    def is_capped(self) -> bool:
        return self._cap is not None or self._budget is not None

    def deal(self, candidates: pa.Table) -> pa.Table:
        """Pick from rows (`position`, `host`, `most`), where `most` is a host's own limit or null."""
        if not self.is_capped and candidates["most"].null_count == len(candidates):
            return self._deal_in_order(candidates["position"])
        positions, lists = [], []
        for position, host, most in rows_of(candidates, ("position", "host", "most")):
            index = self._place(host, most)
            if index is None:
                self.full_hosts.add(host)
            else:
                positions.append(position)
                lists.append(index)
        return pa.table([positions, lists], schema=PICKS)

    def _deal_in_order(self, positions: pa.ChunkedArray) -> pa.Table:
        pieces = []
        for index, room in enumerate(self._room):
            taken = positions[: min(room, len(positions))]
            positions = positions[len(taken) :]
            self._room[index] -= len(taken)
            lists = pa.repeat(pa.scalar(index, pa.int32()), len(taken))
            pieces.append(pa.table([pc.cast(taken, pa.int64()), lists], schema=PICKS))
        return pa.concat_tables(pieces)

    def _place(self, host: str, most: int | None) -> int | None:
        if most is not None and self._taken[host] >= most:
            return None
        key = domain_of(host) if self._by_domain else host
        for index, counts in enumerate(self._counts):
            if self._budget and not self._budget.has_room(index, host):
                continue
            if self._room[index] and (self._cap is None or counts[key] < self._cap):
                self._room[index] -= 1
                counts[key] += 1
                self._taken[host] += 1
                if self._budget:
                    self._budget.take(index, host)
                return index
        return None
