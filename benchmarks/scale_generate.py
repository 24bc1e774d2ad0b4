"""CPU of generate on a large crawldb, from heads and from whole partitions."""

from __future__ import annotations

import time
from pathlib import Path
from unittest.mock import patch

from benchmarks.report import Figure, print_figures, progress
from benchmarks.scale_data import MadeUpWeb
from nutchscrapy.config import Config
from nutchscrapy.steps import ranking_cache
from nutchscrapy.steps.generate import Wanted, generate
from nutchscrapy.steps.inject import inject
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.updatedb import updatedb
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import CrawlDb

PAGES = 400
MANY_PAGES = 50_000


def run(scratch: Path, *, urls: int = 20_000_000) -> bool:
    web, seeds, crawl = MadeUpWeb(urls), scratch / "seeds.txt", CrawlFolder(scratch / "crawl")
    figures = []

    def listing(wanted: Wanted) -> tuple[float, list[str]]:
        started = time.process_time()
        # Opened each time, as by the command, which sums each file that it reads.
        with CrawlDb.write(crawl.crawldb) as crawldb:
            made = generate(job, crawldb, crawl.segments, wanted)
        seconds = time.process_time() - started
        lists = (table for folder in made for table in Segment.load(folder).tables("generate"))
        return seconds, [url for table in lists for url in table["url"].to_pylist()]

    def compare(name: str, wanted: Wanted) -> None:
        with patch.object(ranking_cache, "LEAST_ROWS", 2 * urls):
            whole, expected = listing(wanted)
        (first, built), (again, kept) = listing(wanted), listing(wanted)
        values = [f"{seconds:.2f}" for seconds in (whole, first, again)]
        figures.append(Figure(f"{name}, CPU s", values, "the same list", expected == built == kept))

    progress(f"Injecting {urls:,} URLs")
    web.write_seeds(seeds)
    with Job(Config()) as job:
        with CrawlDb.write(crawl.crawldb, create=True) as crawldb:
            inject(job, crawldb, str(seeds))
        compare(f"{PAGES} URLs, all scores tied", Wanted(PAGES))
        folder = crawl.segments / crawl.segments.names()[0]
        web.pretend_to_fetch(folder)
        with CrawlDb.write(crawl.crawldb) as crawldb:
            updatedb(job, crawldb, [Segment.load(folder)])
        compare(f"{PAGES} URLs, after that round", Wanted(PAGES))
        compare(f"{MANY_PAGES:,} URLs", Wanted(MANY_PAGES))
        compare("nothing due", Wanted(add_days=-1))
    return print_figures(["whole partitions", "making heads, if needed", "from heads"], figures)
