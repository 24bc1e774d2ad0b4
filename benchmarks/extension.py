"""What an installed extension that does nothing costs, on small and on usual pages."""

from __future__ import annotations

import json
from pathlib import Path
from statistics import median

from benchmarks.lab_web import HOSTS, lab_web
from benchmarks.report import Figure, print_figures, progress
from benchmarks.runs import run_ours

MOST_PERCENT = 5
SIZES = {"3 KB pages": True, "28 KB pages": False}


class Idle:
    pass


def run(scratch: Path, *, pages: int = 6_000, times: int = 3) -> bool:
    figures = []
    for label, is_small in SIZES.items():
        web = lab_web(pages, small=is_small)
        seeds = [web.url(host, path) for host in HOSTS for path in web.paths(host)]
        seconds: dict[bool, list[float]] = {False: [], True: []}
        for number in range(times * 2):
            has_extension = bool(number % 2)
            progress(f"{label}, {'with' if has_extension else 'without'} the extension")
            settings = {
                "DOWNLOAD_DELAY": 0,
                "EXTENSIONS": json.dumps({f"{__name__}.Idle": 1} if has_extension else {}),
            }
            done = run_ours(web, scratch / f"{is_small}-{number}", seeds, settings, depth=1)
            seconds[has_extension].append(done.cpu_seconds)
        plain, extended = (median(each) for each in seconds.values())
        cost = (extended / plain - 1) * 100
        shown = [f"{plain:.2f}", f"{extended:.2f} ({cost:+.1f}%)"]
        figures.append(Figure(f"{label}, CPU s", shown, f"under +{MOST_PERCENT}%", cost < MOST_PERCENT))
    return print_figures(["no extension", "an idle one"], figures)
