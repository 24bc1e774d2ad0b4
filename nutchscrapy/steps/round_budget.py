"""How many URLs each queue can serve in a round of a given length, at its own pace."""

from __future__ import annotations

from collections import defaultdict

from nutchscrapy.config import Config
from nutchscrapy.store import sql
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import newest_segments, rows_of
from nutchscrapy.store.table import HostDb
from nutchscrapy.urls.hosts import domain_of

_SEGMENTS_LOOKED_AT = 3
# For a host that has not answered yet.
_USUAL_RESPONSE_SECONDS = 0.1


class RoundBudget:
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
