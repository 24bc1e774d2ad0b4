"""The audit and the list page on a made-up crawl of 2M URLs and 10M links."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

from benchmarks.report import Figure, print_figures, progress
from benchmarks.server import made_up_crawl
from tests.commands import rows
from tests.server.serving import serving

MOST_LIST_SECONDS, MOST_AUDIT_SECONDS, MOST_AUDIT_MB = 0.5, 30, 1500
_LISTS = (
    "",
    "page=50",
    "outcome=failed",
    "outcome=waiting&sort=score&order=desc",
    "http=404",
    "host=www.site-7.example",
    "round=2",
    "depth=2",
    "text=garden",
    "text=nowhere",
    "sort=time&order=desc",
    "sort=outcome",
)


def run(scratch: Path, *, urls: int = 1_800_000, pages: int = 170_000, crawl: str = "") -> bool:
    """Each page is HTML with 60 links. `crawl` is one to measure in place of a new one."""
    folder = Path(crawl) if crawl else made_up_crawl(scratch, urls, 2, pages // 2, as_sites=True)
    ((known, links),) = rows(folder, "select (select count(*) from crawldb), (select count(*) from outlinks)")
    progress(f"{known:,} URLs and {links:,} links")
    shutil.rmtree(folder / "audit/references", ignore_errors=True)
    figures = [_audit(folder, name) for name in ("the first audit", "a later audit")]
    with serving(folder) as server:
        process = psutil.Process(server.process.pid)
        for query in _LISTS:
            spans, before = [], sum(process.cpu_times()[:2])
            for _ in range(3):
                began = time.perf_counter()
                server.get(f"/urls?{query}")
                spans.append(time.perf_counter() - began)
            cpu, wall = (sum(process.cpu_times()[:2]) - before) / 3, median(spans)
            target = f"within {MOST_LIST_SECONDS} s"
            figures.append(
                Figure(f"/urls?{query}", [f"{cpu:.2f}", f"{wall:.2f}"], target, wall < MOST_LIST_SECONDS)
            )
    return print_figures(["CPU s", "wall s", "peak MB"], figures)


def _audit(crawl: Path, name: str) -> Figure:
    command, began = (
        [sys.executable, "-m", "nutchscrapy", "audit", crawl, "-format", "csv"],
        time.perf_counter(),
    )
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        process = psutil.Process(child.pid)
        while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children())))
            time.sleep(0.1)
        _, status, usage = ended
        child.returncode = os.waitstatus_to_exitcode(status)
    wall, megabytes = time.perf_counter() - began, max(usage.ru_maxrss * 1024, peak) / 1e6
    values = [f"{usage.ru_utime + usage.ru_stime:.1f}", f"{wall:.1f}", f"{megabytes:.0f}"]
    is_met = not child.returncode and wall < MOST_AUDIT_SECONDS and megabytes < MOST_AUDIT_MB
    return Figure(name, values, f"within {MOST_AUDIT_SECONDS} s and {MOST_AUDIT_MB:,} MB", is_met)
