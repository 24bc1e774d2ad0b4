"""The server on a large made-up crawl, beside `readdb -stats` and the search library."""

from __future__ import annotations

import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import psutil

from benchmarks.report import Figure, print_figures, progress
from benchmarks.scale_data import MadeUpWeb
from nutchscrapy.config import Config
from nutchscrapy.index.search import Searcher
from nutchscrapy.steps.generate import Wanted, generate
from nutchscrapy.steps.inject import inject
from nutchscrapy.steps.invertlinks import invertlinks
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.updatedb import updatedb
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import CrawlDb, LinkDb
from tests.cli.running import nutch
from tests.commands import rows
from tests.server.serving import serving, until

MOST_POLL_MS = 50
MOST_PAGE_MS = 500


def run(scratch: Path, *, urls: int = 2_000_000, rounds: int = 2, top_n: int = 10_000) -> bool:
    crawl = made_up_crawl(scratch, urls, rounds, top_n)
    ((url,),) = rows(crawl, "select url from fetches limit 1")
    query, searcher = "story today garden", Searcher(crawl)
    searcher.refresh()
    figures: list[Figure] = []

    def measure(
        name: str, work: Callable[[], object], who: psutil.Process, times: int = 1, most: int = 0
    ) -> None:
        spans, before = [], sum(who.cpu_times()[:2])
        for _ in range(times):
            began = time.perf_counter()
            work()
            spans.append((time.perf_counter() - began) * 1000)
        cpu = (sum(who.cpu_times()[:2]) - before) * 1000 / times
        target = f"under {most} ms of CPU" if most else ""
        figures.append(Figure(name, [f"{cpu:.1f}", f"{median(spans):.1f}"], target, not most or cpu < most))

    measure("readdb -stats", lambda: nutch("readdb", crawl / "crawldb", "-stats"), psutil.Process())
    measure("a query, in the library", lambda: searcher.search(query), psutil.Process(), 200)
    with serving(crawl) as server:
        process = psutil.Process(server.process.pid)

        def poll() -> bool:
            return 'id="totals"' in server.get("/dashboard-panels").text

        server.search(query)
        measure("a query, as JSON", lambda: server.get("/search", q=query), process, 200)
        measure("a query, as a page", lambda: server.get("/", q=query), process, 200)
        measure("the dashboard's first figures", lambda: until(poll), process)
        measure("a later poll", poll, process, 200, MOST_POLL_MS)
        measure("a URL's page", lambda: server.get("/url", url=url), process, 5, MOST_PAGE_MS)
        measure("its inlinks, loaded after it", lambda: server.get("/url-inlinks", url=url), process, 5)
        figures.append(Figure("the server's memory, MB", [f"{process.memory_info().rss / 1e6:.0f}"]))
    return print_figures(["CPU ms", "median wall ms"], figures)


def made_up_crawl(scratch: Path, urls: int, rounds: int, top_n: int, as_sites: bool = False) -> Path:
    progress(f"Making a crawl of {urls:,} URLs and {rounds * top_n:,} pages")
    web, crawl = MadeUpWeb(urls, as_sites), CrawlFolder(scratch / "crawl")
    web.write_seeds(scratch / "seeds.txt")
    with (
        Job(Config()) as job,
        CrawlDb.write(crawl.crawldb, create=True) as crawldb,
        LinkDb.write(crawl.linkdb, create=True) as linkdb,
    ):
        inject(job, crawldb, str(scratch / "seeds.txt"))
        for _ in range(rounds):
            (made,) = generate(job, crawldb, crawl.segments, Wanted(top_n))
            web.pretend_to_fetch(made, files=1 + as_sites * top_n // 10_000)
            updatedb(job, crawldb, [Segment.load(made)])
            invertlinks(job, linkdb, [Segment.load(made)], normalize=False, filter=False)
    return crawl.root.path
