"""Running a crawler as a child process against the lab web, and measuring it."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from benchmarks.lab_web import LabWeb
from benchmarks.nginx import Hit, serving
from benchmarks.report import BenchmarkError, Figure, progress

_CHECKOUT = Path(__file__).resolve().parent.parent
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
_SEEDS, _OUTPUT = "seeds.txt", "output"
FEED = f"{_OUTPUT}/pages.jsonl"


@dataclass(frozen=True, slots=True)
class Run:
    hits: list[Hit]
    cpu_seconds: float
    wall_seconds: float
    peak_bytes: int
    stored_bytes: int

    @property
    def pages(self) -> int:
        """Counted from the server's log, alike for both crawlers. A page fetched twice counts once."""
        return len({(hit.host, hit.path) for hit in self.hits if hit.is_page})

    @property
    def pages_per_cpu_second(self) -> float:
        return self.pages / self.cpu_seconds

    def against(self, other: Run) -> float:
        return self.pages_per_cpu_second / other.pages_per_cpu_second


def run_figures(runs: Collection[Run], bounded: Iterable[Run] = (), most_megabytes: int = 0) -> list[Figure]:
    """The rows that every table of crawls has. The memory target holds for the `bounded` runs."""
    return [
        Figure("pages", [f"{each.pages:,}" for each in runs]),
        Figure("CPU seconds", [f"{each.cpu_seconds:.1f}" for each in runs]),
        Figure("wall seconds", [f"{each.wall_seconds:.1f}" for each in runs]),
        Figure("pages per CPU-second", [f"{each.pages_per_cpu_second:.0f}" for each in runs]),
        Figure(
            "peak RSS, MB",
            [f"{each.peak_bytes / 1e6:.0f}" for each in runs],
            f"under {most_megabytes}" if most_megabytes else "",
            all(each.peak_bytes < most_megabytes * 1e6 for each in bounded),
        ),
    ]


def run_ours(
    web: LabWeb,
    folder: Path,
    seeds: Iterable[str],
    settings: Mapping[str, object],
    *,
    spider: str = "nutch",
    **arguments: object,
) -> Run:
    command = [sys.executable, "-m", "scrapy", "crawl", spider]
    for name, value in {"seeds": _SEEDS, "dir": _OUTPUT, **arguments}.items():
        command += ["-a", f"{name}={value}"]
    for name, value in settings.items():
        command += ["-s", f"{name}={value}"]
    return measure(web, folder, seeds, command, {"SCRAPY_SETTINGS_MODULE": "nutchscrapy.settings"})


def run_peer(
    module: str, web: LabWeb, folder: Path, seeds: Iterable[str], pages: int, python: str = sys.executable
) -> Run:
    progress(f"{module}: about {pages:,} pages")
    command = [python, "-m", f"benchmarks.{module}", _SEEDS, str(pages), FEED]
    return measure(web, folder, seeds, command, {})


def run_script(script: Path, web: LabWeb, folder: Path, seeds: Iterable[str], authority: Path) -> Run:
    """A peer that takes its seeds, the certificate authority's file and a file to write."""
    progress(f"{script.name}: the same pages")
    command = [sys.executable, str(script.absolute()), _SEEDS, str(authority), f"{_OUTPUT}/pages"]
    return measure(web, folder, seeds, command, {})


def measure(
    web: LabWeb, folder: Path, seeds: Iterable[str], command: list[str], env: Mapping[str, str]
) -> Run:
    (folder / _OUTPUT).mkdir(parents=True)
    (folder / _SEEDS).write_text("\n".join(seeds) + "\n")
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.lower().endswith("_proxy") and not name.startswith(("NUTCH_", "SCRAPY_"))
    }
    log_path = folder / "crawl.log"
    with serving(web, folder) as hits, log_path.open("wb") as log:
        started = time.perf_counter()
        with subprocess.Popen(
            command,
            cwd=folder,
            env={**inherited, "PYTHONPATH": str(_CHECKOUT), **env},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        ) as child:
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
        wall_seconds = time.perf_counter() - started
    stored = sum(path.stat().st_size for path in (folder / _OUTPUT).rglob("*") if path.is_file())
    run = Run(hits, usage.ru_utime + usage.ru_stime, wall_seconds, usage.ru_maxrss * _MAXRSS_UNIT, stored)
    if child.returncode or not (run.pages or any(hit.status == 304 for hit in hits)):
        last_output = log_path.read_text(errors="replace")[-2000:]
        raise BenchmarkError(
            f"{' '.join(command)} exited with {child.returncode} after {run.pages} pages:\n{last_output}"
        )
    return run
