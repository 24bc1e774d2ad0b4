"""Deals URLs, best first, into segments under topN, the caps per host or domain, and a round's time."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.config import Config
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import newest_segments, rows_of
from nutchscrapy.store.table import HostDb
from nutchscrapy.urls.hosts import domain_of

PICKS = pa.schema({"position": pa.int64(), "list": pa.int32()})
_SEGMENTS_LOOKED_AT = 3
# For a host that has not answered yet.
_USUAL_RESPONSE_SECONDS = 0.1


class RoundBudget:
    """How many URLs each queue can serve in a round of a given length."""

    def __init__(
        self, db: sql.Database, config: Config, hostdb: HostDb, segments: Folder, seconds: float
    ) -> None:
        self._config, self._seconds = config, seconds
        fetches = rows_of(newest_segments(segments, _SEGMENTS_LOOKED_AT), "fetch")
        means = f"""
            select {sql.host_of("url")}, avg(response_ms) / 1000 from {fetches}
            where response_ms is not null group by 1"""
        self._responses: dict[str, float] = dict(db.execute(means).fetchall())
        slow = f"""
            select host, max(crawl_delay) from {hostdb.rows()}
            where crawl_delay > {config.delay} group by 1"""
        self._delays: dict[str, float] = dict(db.execute(slow).fetchall())
        self._used: defaultdict[tuple[int, str], float] = defaultdict(float)

    def has_room(self, segment: int, host: str) -> bool:
        """A queue's first URL always fits, however slow its host."""
        return self._used[segment, self._queue(host)] < self._seconds

    def take(self, segment: int, host: str) -> None:
        delay = self._delays.get(host, self._config.delay)
        response = self._responses.get(host, _USUAL_RESPONSE_SECONDS)
        # A delay runs from the end of a response. With none, a queue has several requests out.
        self._used[segment, self._queue(host)] += (
            delay + response if delay else response / self._config.queue_concurrency
        )

    def _queue(self, host: str) -> str:
        # Addresses are not known before fetching, and a domain's hosts often share one.
        return host if self._config.queue_mode == "byHost" else domain_of(host)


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
        for position, host, most in schemas.rows_of(candidates, ("position", "host", "most")):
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
