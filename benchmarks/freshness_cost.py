"""CPU of planning for a large crawldb, and of a 400-page round's steps with and without the schedule."""

from __future__ import annotations

import resource
import time
from pathlib import Path
from statistics import median

from benchmarks.report import Figure, print_figures
from benchmarks.scale_data import MadeUpWeb
from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.config.areas.freshness import FRESHNESS
from nutchscrapy.status import Status
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.freshness.plan import replan
from nutchscrapy.steps.generate import Wanted, generate
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.updatedb import updatedb
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import CrawlDb


def run(scratch: Path, *, urls: int = 1_000_000, runs: int = 3) -> bool:
    web, crawl = MadeUpWeb(urls), CrawlFolder(scratch / "crawl")
    figures = []
    with (
        Job(Config()) as off,
        Job(Config(schedule=FRESHNESS, freshness_budget=urls / 7)) as on,
        CrawlDb.write(crawl.crawldb, create=True) as crawldb,
    ):
        _fill(off, crawldb, web)
        for name, job in (("fixed", off), ("freshness", on)):
            started = time.process_time()
            with Step.begin(job, crawldb) as step:
                if replan(step):
                    crawldb.commit()
                    figures.append(Figure("first plan", [f"{time.process_time() - started:.2f}"]))
            seconds = median(_round(job, crawl, crawldb, web) for _ in range(runs))
            figures.append(Figure(f"generate and updatedb, {name}", [f"{seconds:.2f}"]))
    figures.append(Figure("peak MB", [str(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)]))
    return print_figures([f"CPU seconds, {urls:,} pages"], figures)


def _fill(job: Job, crawldb: CrawlDb, web: MadeUpWeb) -> None:
    rows = f"""
        select {web.url("range")} as url, {sql.host_of("url")} as host, {Status.DB_FETCHED} as status,
            1000 / (1 + hash(range) % 100000) as score, {Config.fetch_interval} as fetch_interval,
            {clock.now()} - (hash(url) % {31 * clock.DAY})::bigint as last_fetch_time,
            last_fetch_time + {Config.fetch_interval * clock.SECOND} as fetch_time, 0 as modified_time,
            0 as retries, 1 as depth, false as seed, false as vouched, range % 9 as changes_seen,
            changes_seen * 1e6 as changed_seconds, range % 7 * 1e6 as unchanged_seconds
        from range({web.urls})"""
    with Step.begin(job, crawldb) as step:
        crawldb.rewrite(step.db, 0, f"from {sql.conformed(rows, schemas.CRAWLDB)}")
        step.make_room()
    crawldb.commit()


def _round(job: Job, crawl: CrawlFolder, crawldb: CrawlDb, web: MadeUpWeb) -> float:
    started = time.process_time()
    (folder,) = generate(job, crawldb, crawl.segments, Wanted(400))
    seconds = time.process_time() - started
    web.pretend_to_fetch(folder)
    started = time.process_time()
    updatedb(job, crawldb, [Segment.load(folder)])
    return seconds + time.process_time() - started
