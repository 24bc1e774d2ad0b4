"""What has been learned of each pattern, and why a URL is held back."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

from nutchscrapy.steps.traps.patterns import describe_part
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.exchange import partition_of
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.urls.hosts import host_of

ADVICE = "more rounds fetch some of them, and -s NUTCH_TRAPS_POLICY=off fetches all"
VERDICTS = pa.schema(
    {
        "site": pa.string(),
        "pattern": pa.string(),
        "fetched": pa.int64(),
        "recent": pa.int32(),
        "useful": pa.int32(),
        "is_barren": pa.bool_(),
        "idle_part": pa.string(),
    }
)


@dataclass(slots=True)
class Verdict:
    site: str
    pattern: str
    # How many of its URLs had been fetched when it was judged.
    fetched: int
    # How many of its newest pages were read, and how many of those said something of their own.
    recent: int = 0
    useful: int = 0
    # So many said nothing that the URLs they lead to are slowed.
    is_barren: bool = False
    # A part of its URLs that makes no difference to the page, as `patterns.part_regex` takes it.
    idle_part: str | None = None

    @property
    def holds(self) -> bool:
        return self.is_barren or self.idle_part is not None


class HeldBack(NamedTuple):
    pattern: str
    # One sentence each: the evidence, and the setting that changes the outcome.
    reason: str
    advice: str = ADVICE


def stored_verdicts(crawldb: CrawlDb) -> str:
    return sql.parquet(crawldb.paths("patterns"), VERDICTS)


def read_verdicts(db: sql.Database, rows: str) -> list[Verdict]:
    return [Verdict(*row) for row in schemas.rows_of(sql.fetch(db, rows), VERDICTS.names)]


def explain(db: sql.Database, crawl: CrawlFolder, url: str) -> HeldBack | None:
    """Why a normalised URL is held back as part of a trap. None if it is not."""
    with CrawlDb.read(crawl.crawldb, missing_ok=True) as crawldb:
        if not crawldb.files("patterns"):
            return None
        rows = crawldb.rows(partition_of(host_of(url) or "", crawldb.partitions))
        mark = f"select trap from {rows} where url = {sql.quote(url)}"
        found = read_verdicts(db, f"from {stored_verdicts(crawldb)} where pattern in ({mark})")
    return HeldBack(found[0].pattern, _reason(found[0])) if found else None


def _reason(verdict: Verdict) -> str:
    findings = []
    if part := verdict.idle_part:
        name = describe_part(part)
        findings.append(f"URLs that differ only in {name} give the same page, so one of each is fetched")
    if verdict.is_barren:
        findings.append(
            f"{verdict.useful} of the last {verdict.recent} pages said something new, so the URLs that the "
            "others lead to take turns, and those that keep growing longer are only sampled"
        )
    return f"after {verdict.fetched:,} fetches of {verdict.pattern}, {'; and '.join(findings)}"
