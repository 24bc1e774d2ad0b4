"""Adds to the crawldb the Requests that a spider made outside any round: at its start, or in a replay."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from nutchscrapy import clock
from nutchscrapy.status import REQUEST_KEY
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.links import new_rows, requested_columns
from nutchscrapy.steps.passes import drop_unstarted
from nutchscrapy.steps.scope import drop_outside
from nutchscrapy.steps.seeds import SEED_SCHEMA, SeedReport
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.table import CrawlDb

_BATCH = 10_000
_FOUND = pa.schema([*schemas.REQUESTS, ("parent", pa.string()), ("depth", pa.int32())])


def seed_batches(job: Job, seeds: Sequence[tuple[str, str]], report: SeedReport) -> Iterator[pa.RecordBatch]:
    """Start requests, each a URL and its stored form, as inject takes seeds. The first for a URL wins."""
    for start in reversed(range(0, len(seeds), _BATCH)):
        given = seeds[start : start + _BATCH][::-1]
        urls, reasons = job.rules.clean(pa.array([url for url, _ in given], pa.string()))
        rows = []
        cleaned = zip(given, urls.to_pylist(), reasons.to_pylist(), strict=True)
        for back, ((written, stored), url, reason) in enumerate(cleaned):
            if url is None:
                report.count_rejected(reason)
                report.note("start()", start + len(given) - back, written, reason)
            else:
                rows.append({"url": url, "metadata": [(REQUEST_KEY, stored)]})
        report.accepted += len(rows)
        yield pa.RecordBatch.from_pylist(rows, SEED_SCHEMA)


def add_requests(job: Job, crawldb: CrawlDb, found: Iterable[tuple[object, ...]]) -> int:
    """Stage rows of `schemas.REQUESTS`, each with its parent and depth. Count the new and revived URLs."""
    batch = schemas.batch_of(list(found), _FOUND)
    if not len(batch):
        return 0
    before, revived = len(crawldb), 0
    urls, _ = job.rules.clean(batch["url"])
    with job.queries(crawldb) as db:
        sql.load(db, "found", _FOUND, [batch.set_column(0, "url", urls)])
        targets = f"""
            select distinct on (url) url, {sql.host_of("url")} as host, {job.config.injected_score} as score,
                depth, false as seed, vouched, parent, map {{'{REQUEST_KEY}': request}} as metadata
            from found where url is not null order by url, rowid"""
        sql.keep(db, "targets", targets)
        drop_outside(db, crawldb, "targets")
        for part, piece in crawldb.changing(db, "targets"):
            unknown = new_rows(f"(from {piece} anti join old using (url))", job.config)
            revived += sql.value(db, "select count(*) filter (dropped) from old")
            known = f"""
                select old.* replace ({requested_columns(clock.now())})
                from old join {piece} link using (url)"""
            crawldb.check_in(db, part, f"{known} union all by name {unknown}")
    return len(crawldb) - before + revived


def drop_other_starts(job: Job, crawldb: CrawlDb, seeds: Sequence[tuple[str, str]]) -> None:
    """Stage as dropped what an earlier start() asked for and this one does not."""
    urls, _ = job.rules.clean(pa.array([url for url, _ in seeds], pa.string()))
    started = pa.table({"url": urls.drop_null()})
    with Step.begin(job, crawldb) as step:
        sql.load(step.db, "started", started.schema, [started])
        drop_unstarted(step, "from started")
