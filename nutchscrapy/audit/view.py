"""The view `audit`, which runs the audit when a query first reads it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.store import sql
from nutchscrapy.store.crawl import CrawlFolder

FINDINGS = pa.schema(dict.fromkeys(("problem", "url", "found_on", "detail"), pa.string()))


class _Findings:
    def __init__(self, crawl: CrawlFolder, config: Config) -> None:
        self._crawl, self._config = crawl, config

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """DuckDB calls this for the schema too, and reads the batches only for a scan."""
        return pa.RecordBatchReader.from_batches(FINDINGS, self._batches()).__arrow_c_stream__()

    def _batches(self) -> Iterator[pa.RecordBatch]:
        yield from self._rows.to_batches()

    @cached_property
    def _rows(self) -> pa.Table:
        from nutchscrapy.audit.findings import IN_ORDER, keep_findings  # most queries never need it
        from nutchscrapy.store.snapshot import Snapshot

        with Snapshot(self._crawl, self._config.memory_mb) as now:
            keep_findings(now, self._config)
            return sql.fetch(now.db, f"from findings {IN_ORDER}").cast(FINDINGS)


def with_audit(db: sql.Database, crawl: CrawlFolder, config: Config | None = None) -> sql.Database:
    db.register("audit", _Findings(crawl, config or Config()))
    return db
