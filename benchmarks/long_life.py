"""A round's CPU and memory over a year of hourly rounds and their upkeep, in the simulator."""

from __future__ import annotations

import resource
import time
from pathlib import Path
from statistics import fmean

from benchmarks.report import Figure, print_figures, progress
from benchmarks.simulator import Simulator
from benchmarks.trap_sites import HOME, Author
from nutchscrapy import clock
from nutchscrapy.steps.fold import fold_segments
from nutchscrapy.steps.invertlinks import invertlinks
from nutchscrapy.steps.pages import update_pages
from nutchscrapy.steps.unchanged import move_unchanged
from nutchscrapy.store.segment import Segment
from nutchscrapy.store.table import CrawlDb, LinkDb
from tests.steps.bench import page

HOUR = clock.DAY // 24
MOST_PERCENT = 10
_WINDOW = 128


def run(scratch: Path, *, rounds: int = 8760, pages: int = 20) -> bool:
    """Every page is fetched each hour. The front page changes each time, and the others every few days."""
    words, urls = Author(1).words, [f"{HOME}{number}" for number in range(1, pages)]

    def web(url: str, now: int) -> object:
        edition = now // (HOUR if url == HOME else 97 * HOUR)
        return page(*urls, text=f"{words(200, url)} {words(5, url, edition)}")

    seconds, megabytes, segments = [], [], []
    with Simulator(scratch / "crawl", web) as crawl:
        crawl.reviews = True
        crawl.inject(HOME, *urls)
        for number in range(rounds):
            began = time.process_time()
            _upkeep(crawl, Segment.load(crawl.round(refetch_before=crawl.now)))
            crawl.now += HOUR
            if not number % 20:
                crawl.job.release_memory()
            seconds.append(time.process_time() - began)
            megabytes.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
            segments.append(len(crawl.folder.segments.names()))
            crawl.requests.clear()
            if not (number + 1) % _WINDOW:
                cost = f"{fmean(seconds[-_WINDOW:]) * 1000:.0f} ms, {megabytes[-1]:.0f} MB"
                progress(f"{number + 1:,}: {cost}, {segments[-1]} segments")
    # Folding begins within the first window, so the second is the first that is like the rest.
    early, late = slice(_WINDOW, 2 * _WINDOW), slice(-_WINDOW, None)
    figures = [Figure("segments, at most", [str(max(segments[part])) for part in (early, late)])]
    for name, values in (("CPU ms a round", [each * 1000 for each in seconds]), ("peak MB", megabytes)):
        first, last = fmean(values[early]), fmean(values[late])
        is_level = last <= first * (1 + MOST_PERCENT / 100)
        figures.append(
            Figure(name, [f"{first:.0f}", f"{last:.0f}"], f"at most {MOST_PERCENT}% more", is_level)
        )
    return print_figures([f"rounds {_WINDOW} to {2 * _WINDOW}", f"the last {_WINDOW} of {rounds:,}"], figures)


def _upkeep(crawl: Simulator, segment: Segment) -> None:
    job, folder = crawl.job, crawl.folder
    with CrawlDb.write(folder.crawldb) as crawldb, LinkDb.write(folder.linkdb, create=True) as linkdb:
        invertlinks(job, linkdb, [segment], normalize=False, filter=False)
        move_unchanged(job, crawldb, folder.segments)
        fold_segments(job, crawldb, linkdb, folder.segments)
        update_pages(job, folder.segments)
        crawldb.commit()
