"""readdb's -url, -topN and -dump."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from nutchscrapy.readers import records
from nutchscrapy.readers.java import matching_urls
from nutchscrapy.readers.output import PART, new_folder, write_dump
from nutchscrapy.readers.streams import ascii_json, text_of
from nutchscrapy.status import Status
from nutchscrapy.store import sql, views
from nutchscrapy.store.files import Folder
from nutchscrapy.store.table import CrawlDb


@dataclass(frozen=True, slots=True)
class Tests:
    """What a row must pass to be dumped."""

    regex: str | None = None
    least_retries: int | None = None
    status: Status | None = None
    condition: str | None = None
    sample: float | None = None

    def as_sql(self, db: sql.Database, rows: str) -> str:
        tests = ["true"]
        if self.regex:
            tests.append(f"url in ({matching_urls(db, f'select url from {rows}', self.regex)})")
        if self.least_retries:
            tests.append(f"retries >= {self.least_retries}")
        if self.status:
            tests.append(f"status = {self.status}")
        if self.condition:
            tests.append(f"url in ({views.matching(db, rows, self.condition)})")
        if self.sample is not None:
            tests.append(f"random() < {self.sample}")
        return " and ".join(tests)


def record_of(db: sql.Database, crawldb: CrawlDb, url: str) -> str:
    rows = crawldb.rows_of_hosts(db, f"select {sql.host_of(sql.quote(url))} as host")
    found = db.execute(f"select {records.record()} from {rows} where url = {sql.quote(url)}").fetchall()
    return f"URL: {url}\n{found[0][0] if found else 'not found'}"


def best(db: sql.Database, crawldb: CrawlDb, count: int, least_score: float) -> Iterator[bytes]:
    ranked = f"""
        select score, url from {crawldb.rows()} where score >= '{least_score!r}'::double::float
        order by score desc, url limit {min(count, len(crawldb))}"""
    return text_of(db, f"select concat(java_float(score), '\t', url, '\n') from ({ranked})")


def dump(db: sql.Database, crawldb: CrawlDb, target: Folder, layout: str, tests: Tests) -> None:
    if layout == "crawldb":
        with new_folder(target) as draft:
            _copy(db, crawldb, draft, tests)
    elif layout == "parquet":
        with new_folder(target) as draft:
            path = sql.quote((draft.path / f"{PART}.parquet").absolute())
            view = views.crawldb_view(_passing(db, crawldb, tests))
            db.execute(f"copy {view} to {path} (format parquet, compression zstd)")
    else:
        write_dump(target, _text(db, crawldb, layout, tests))


def _passing(db: sql.Database, crawldb: CrawlDb, tests: Tests) -> str:
    # Sorted before it is laid out, while the rows are small.
    return f"(from {crawldb.rows()} where {tests.as_sql(db, crawldb.rows())} order by url)"


def _text(db: sql.Database, crawldb: CrawlDb, layout: str, tests: Tests) -> Iterator[bytes]:
    rows = _passing(db, crawldb, tests)
    if layout == "json":
        yield from text_of(db, f"select {records.JSON} from {rows}", ascii_json)
    elif layout == "csv":
        yield records.CSV_HEADER.encode()
        yield from text_of(db, f"select {records.CSV} from {rows}")
    else:
        yield from text_of(db, f"select {records.NORMAL} from {rows}")


def _copy(db: sql.Database, crawldb: CrawlDb, folder: Folder, tests: Tests) -> None:
    from nutchscrapy.steps.traps.sites import merge_findings

    wanted = tests.as_sql(db, crawldb.rows())
    with CrawlDb.write(folder, create=True) as copy:
        # The copy keeps the scope and the segments applied, but is not part of an unfinished run.
        # What was planned for the whole crawldb is planned again.
        copy.stage(**crawldb.state)
        copy.stage(run=None, heads=None, freshness=None, copied=True)
        merge_findings(db, copy, [crawldb])
        for part in range(crawldb.partitions):
            copy.rewrite(db, part, f"from {crawldb.rows(part)} where {wanted}")
        copy.commit({"roots": [copy.save_query(db, "roots", f"from {crawldb.roots()}")]})
