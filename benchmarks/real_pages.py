"""Real pages on 250 hosts, over TLS and gzip, beside a hand-written aiohttp and selectolax script."""

from __future__ import annotations

import shutil
from pathlib import Path

from benchmarks.real_web import real_web
from benchmarks.report import Figure, print_figures, progress
from benchmarks.runs import run_figures, run_ours, run_script

YARDSTICK = str(Path(__file__).with_name("plain_script.py"))
FLOOR = Path(__file__).with_name("floor_script.py")
LEAST_RATIO, LEAST_WORKERS_RATIO = 1.25, 1.5
MOST_MEGABYTES = 600


def run(
    scratch: Path,
    *,
    wcxb: str = "",
    pages: int = 6_000,
    yardstick: str = YARDSTICK,
    workers: int = 2,
    keep: str = "",
) -> bool:
    """`keep` names a folder for a copy of the crawl. With one worker, workers are not compared."""
    web, seeds, authority = real_web(scratch, wcxb, pages)
    settings = {"DOWNLOAD_DELAY": 0, "NUTCH_HTTP_TLS_CA_FILE": authority}
    progress(f"nutchscrapy: {pages:,} pages")
    ours = run_ours(web, scratch / "ours", seeds, settings, depth=1)
    if keep:
        shutil.copytree(scratch / "ours" / "output", keep)
    script = run_script(Path(yardstick), web, scratch / "script", seeds, authority)
    floor = run_script(FLOOR, web, scratch / "floor", seeds, authority)
    runs = {"nutchscrapy": ours, "hand-written script": script, "library calls alone": floor}
    ratios = [
        Figure.at_least("against the script, per CPU-second", ours.against(script), LEAST_RATIO),
        Figure("library calls alone against the script", [f"{floor.against(script):.2f}x"]),
    ]
    if workers > 1:
        progress(f"nutchscrapy: {workers} workers")
        many = run_ours(web, scratch / "many", seeds, settings, depth=1, workers=workers)
        runs[f"{workers} workers"] = many
        gain = many.pages / many.wall_seconds / (ours.pages / ours.wall_seconds)
        ratios.append(Figure.at_least("workers against one, per wall second", gain, LEAST_WORKERS_RATIO))
    disk = Figure(
        "disk per page, KB", [f"{each.stored_bytes / each.pages / 1e3:.1f}" for each in runs.values()]
    )
    return print_figures(list(runs), [*run_figures(runs.values(), [ours], MOST_MEGABYTES), disk, *ratios])
