"""A crawl's audit, kept until the crawl changes."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

import pyarrow as pa

from nutchscrapy.audit import findings
from nutchscrapy.config import Config
from nutchscrapy.store import sql
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.link_checks import LinkChecks
from nutchscrapy.store.snapshot import Snapshot


class Audit(NamedTuple):
    rows: pa.Table
    counts: dict[str, int]
    notes: list[str]


class AuditReader:
    """For one thread at a time."""

    def __init__(self, crawl: CrawlFolder, config: Config) -> None:
        self._crawl, self._config = crawl, config
        self._last: tuple[Hashable, Audit] | None = None

    def read(self) -> Audit:
        with (
            Snapshot(self._crawl, self._config.memory_mb) as now,
            LinkChecks.read(self._crawl.checks, missing_ok=True) as checks,
        ):
            datasets = (now.crawldb, checks, *now.segments)
            version = tuple((each.folder.name, each.manifest.version) for each in datasets)
            if self._last is None or self._last[0] != version:
                findings.keep_findings(now, self._config)
                rows = sql.fetch(now.db, f"from findings {findings.IN_ORDER}")
                self._last = version, Audit(rows, findings.counts(now.db), findings.coverage(now))
        return self._last[1]
