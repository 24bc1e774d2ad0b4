"""What each command that reads pages or links costs on a crawl of real pages, start-up included."""

from __future__ import annotations

import shlex
import shutil
from pathlib import Path

from benchmarks.export_speed import cost_of
from benchmarks.real_web import real_web
from benchmarks.report import Figure, print_figures, progress
from benchmarks.runs import run_ours

# CRAWL, SEGMENT, URL and OUT stand for the crawl, its segment, one of its pages and a new folder.
COMMANDS = (
    "export CRAWL OUT",
    "export CRAWL OUT -format parquet",
    "export CRAWL OUT -format markdown",
    "export CRAWL OUT -format warc",
    "warc OUT SEGMENT",
    "dump -segment SEGMENT -outputDir OUT",
    "readseg -dump SEGMENT OUT",
    "readseg -get SEGMENT URL",
    "readdb CRAWL/crawldb -dump OUT",
    "readlinkdb CRAWL/linkdb -dump OUT",
    "sql CRAWL 'select sum(octet_length(body)) from contents'",
    "why CRAWL URL",
    "why CRAWL URL.missing",
    "search CRAWL price",
    "search CRAWL delivery",
    "webgraph -webgraphdb CRAWL/webgraphdb -segment SEGMENT",
    "linkrank -webgraphdb CRAWL/webgraphdb",
    "updatehostdb -hostdb CRAWL/hostdb -crawldb CRAWL/crawldb",
    "mergesegs OUT SEGMENT",
    "prune CRAWL",
    "dedup CRAWL/crawldb",
    "dedup CRAWL/crawldb -near",
    "parse SEGMENT",
    "updatedb CRAWL/crawldb SEGMENT",
    "invertlinks CRAWL/linkdb SEGMENT",
    "generate CRAWL/crawldb CRAWL/segments -topN 1000",
)
MOST_MS = {"export CRAWL OUT -format markdown": 4, "dedup CRAWL/crawldb -near": 3}


def run(scratch: Path, *, wcxb: str = "", pages: int = 1_497, only: str = "") -> bool:
    """By default each of WCXB's dev pages is there once. `only` picks the commands that hold a text."""
    web, seeds, authority = real_web(scratch, wcxb, pages)
    crawl, out = scratch / "crawl", scratch / "out"
    settings = {"DOWNLOAD_DELAY": 0, "NUTCH_HTTP_TLS_CA_FILE": authority}
    run_ours(web, scratch / "run", seeds, settings, dir=crawl, depth=1)
    places = {"CRAWL": crawl, "SEGMENT": next((crawl / "segments").iterdir()), "URL": seeds[0], "OUT": out}
    figures = []
    for command in (each for each in COMMANDS if only in each):
        progress(command)
        words = shlex.split(command)
        for name, place in places.items():
            words = [word.replace(name, str(place)) for word in words]
        seconds, peak = cost_of("nutchscrapy", *words)
        shutil.rmtree(out, ignore_errors=True)
        each_ms, most = seconds / pages * 1000, MOST_MS.get(command)
        values = [f"{seconds:.2f}", f"{each_ms:.2f}", f"{peak:.0f}"]
        figures.append(
            Figure(command, values, f"under {most} ms" if most else "", not most or each_ms < most)
        )
    return print_figures(["CPU seconds", "ms a page", "peak MB"], figures)
