"""A crawl of real pages and some reads, on HDFS and on Ceph over HTTPS, against the same on a disk.

Only the crawler's CPU is counted, not the servers'.
"""

from __future__ import annotations

import resource
from contextlib import closing
from pathlib import Path

from benchmarks.real_web import real_web
from benchmarks.report import Figure, print_figures, progress
from benchmarks.runs import Run, run_figures, run_ours
from tests.commands import nutchscrapy, rows
from tests.storeservers import RealStore

MOST_MORE_CPU = 15
_READS = {
    "readdb -stats": ("readdb", "{}/crawldb", "-stats"),
    "titles of all pages": ("sql", "{}", "select max(title) from pages"),
}


def run(scratch: Path, *, wcxb: str = "", pages: int = 6_000) -> bool:
    web, seeds, authority = real_web(scratch, wcxb, pages)
    settings = {"DOWNLOAD_DELAY": 0, "NUTCH_HTTP_TLS_CA_FILE": authority}
    runs: dict[str, Run] = {}
    reads: dict[str, list[str]] = {name: [] for name in _READS}

    def measure(name: str, place: str) -> None:
        progress(f"{name}: {pages:,} pages")
        runs[name] = run_ours(web, scratch / name, seeds, settings, depth=1, dir=place)
        for read, command in _READS.items():
            reads[read].append(f"{_cpu_seconds(scratch, [word.format(place) for word in command]):.2f}")

    # The disk's run is in the middle, so that each comparison is between neighbours in time.
    for name in ("hdfs", "disk", "ceph"):
        if name == "disk":
            measure(name, str(scratch / "crawl"))
            continue
        with closing(RealStore(name)) as store, store.in_use():
            measure(name, store.new_location())
    more = [
        Figure.more_cpu(f"CPU for a page on {name}", runs["disk"].against(runs[name]), MOST_MORE_CPU)
        for name in ("hdfs", "ceph")
    ]
    reading = [Figure(f"{name}: CPU seconds", seconds) for name, seconds in reads.items()]
    is_met = print_figures(list(runs), [*run_figures(runs.values()), *reading, *more])
    print_figures(["disk"], _costs(scratch, runs["disk"].pages))
    return is_met


def _costs(scratch: Path, pages: int) -> list[Figure]:
    """What the estimate of a large crawl needs. The batch steps are run again, into new tables."""
    crawl = scratch / "crawl"
    segment = str(next((crawl / "segments").iterdir()))
    steps = [
        ["inject", "again/crawldb", "disk/seeds.txt"],
        ["generate", "again/crawldb", "again/segments"],
        ["updatedb", "again/crawldb", segment],
        ["invertlinks", "again/linkdb", segment],
    ]
    step_ms = {step[0]: _cpu_seconds(scratch, step) / pages * 1000 for step in steps}
    stored = {
        name: sum(path.stat().st_size for path in (crawl / name).rglob("*.parquet"))
        for name in ("segments", "crawldb", "linkdb")
    }
    [(urls,)] = rows(crawl, "select count(*) from crawldb")
    return [
        *(Figure(f"{name}, KB for a page", [f"{size / pages / 1e3:.1f}"]) for name, size in stored.items()),
        *(Figure(f"{name}, CPU ms for a page", [f"{ms:.2f}"]) for name, ms in step_ms.items()),
        Figure("crawldb, bytes for a URL", [f"{stored['crawldb'] / urls:.0f}"]),
        Figure("known URLs for a page", [f"{urls / pages:.0f}"]),
    ]


def _cpu_seconds(scratch: Path, command: list[str]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    nutchscrapy(*command, cwd=scratch)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
