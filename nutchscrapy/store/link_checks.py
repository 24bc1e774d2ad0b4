"""The stored answers of `-a check_links=1`, for URLs that pages refer to but the crawl has not fetched."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from nutchscrapy.store import outcomes, schemas, sql
from nutchscrapy.store.dataset import Dataset


class Check(NamedTuple):
    url: str
    status: int
    fetch_time: int
    protocol_status: str
    http_status: int | None
    private: bool | None
    # Of a style sheet: each URL in it, with its kind.
    refers_to: list[tuple[str, str]] | None
    sets_cookie: bool


_REFERENCES = pa.list_(pa.struct({"url": schemas.TEXT, "kind": schemas.TEXT}))
CHECKS = pa.schema(
    [*map(schemas.FETCH.field, Check._fields[:-2]), ("refers_to", _REFERENCES), ("sets_cookie", pa.bool_())]
)


class LinkChecks(Dataset):
    kind = "checks"

    def rows(self) -> str:
        return sql.parquet(self.paths("checks"), CHECKS)

    def add(self, checks: Sequence[Check]) -> None:
        if checks:
            saved = self.save_table("checks", pa.table(schemas.batch_of(checks, CHECKS)))
            self.commit({"checks": [*self.files("checks"), saved]})

    def compact(self, db: sql.Database) -> None:
        """Keep each URL's last check, and those at which its answer changed, which `-since` needs."""
        if len(self.files("checks")) > 1:
            kept = f"""
                from {self.rows()} window by_url as (partition by url order by fetch_time)
                qualify lead(url) over by_url is null
                    or lag({outcomes.REASON}) over by_url is distinct from {outcomes.REASON}
                    or lag(refers_to) over by_url is distinct from refers_to"""
            self.commit({"checks": [self.save_query(db, "checks", kept)]})
