"""Kill a crawl at random moments of every step, run it again, and compare it with an unbroken run."""

from __future__ import annotations

import itertools
import os
import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks.report import Figure, print_figures, progress
from nutchscrapy.store.files import Folder
from nutchscrapy.store.manifest import Manifest
from nutchscrapy.store.table import CrawlDb
from tests.commands import rows
from tests.shared import CHECKOUT
from tests.webserver import Web, html

STEPS = ("inject", "generate", "fetch", "seal and parse", "follow-ups", "hostdb", "updatedb", "invertlinks")
_PAGES_PER_SITE = 24
_COMPARED = (
    "select * exclude (fetch_time, modified_time, last_fetch_time) "
    "replace (list_filter(map_entries(metadata), lambda item: item.key != '_rs_') as metadata) from crawldb",
    "select * exclude (segment) from pages",
    "from linkdb",
    "select url, status from fetches",
)


def run(
    scratch: Path, *, kills: int = 200, seed: int = 0, workers: int = 1, location: str = "", in_a_row: int = 1
) -> bool:
    """The crawls go below `location`, which may be remote. Each is killed up to `in_a_row` times."""
    rng, root = random.Random(seed), location or scratch
    with closing(Web()) as web:
        seeds = scratch / "seeds.txt"
        seeds.write_text("\n".join(make_web(web)))
        lengths = _step_lengths(_start(scratch / "unbroken", seeds, 1))
        expected = data_of(scratch / "unbroken")
        if workers > 1 or location:
            lengths = _step_lengths(_start(f"{root}/timed", seeds, workers))
        aimed_at: Counter[str] = Counter()
        fell_in: Counter[str] = Counter()
        wrong: Counter[str] = Counter()
        for number in itertools.count():
            if (to_go := kills - fell_in.total()) <= 0:
                break
            crawl, steps = f"{root}/crawl-{number}", []
            for turn in range(min(in_a_row, to_go)):
                # A kill can miss a short step, so aim at the one that has had fewest. Inject runs only once.
                possible = STEPS[1:] if turn else STEPS
                step = min(rng.sample(possible, len(possible)), key=(aimed_at + fell_in).__getitem__)
                aimed_at[step] += 1
                [visit] = rng.choices(range(len(lengths[step])), lengths[step])
                seconds = rng.random() * lengths[step][visit]
                step = _kill(_start(crawl, seeds, workers), step, visit if in_a_row == 1 else 0, seconds)
                if is_finished := _is_finished(crawl):
                    break
                steps.append(step)
            left = []
            if not is_finished:
                _step_lengths(_start(crawl, seeds, workers))
                left = leftovers(crawl)
            problem = "other data" if data_of(crawl) != expected else ", ".join(left)
            fell_in.update(steps)
            wrong.update((steps or ["after the last commit"]) if problem else [])
            progress(f"{fell_in.total()} of {kills} kills, in {', '.join(steps)}: {problem or 'the same'}")
    figures = [
        Figure(step, [str(fell_in[step]), str(wrong[step])], "none differ", not wrong[step])
        for step in dict.fromkeys([*STEPS, *fell_in, *wrong])
    ]
    return print_figures(["kills", "differ or leave files"], figures)


def make_web(web: Web) -> list[str]:
    """Four sites of pages, redirects and failures. Returns the seeds."""
    rng = random.Random(1)
    sites = [web.site() for _ in range(4)]
    urls = [site.url(f"/{number}") for site in sites for number in range(_PAGES_PER_SITE)]
    for site in sites:
        for number in range(_PAGES_PER_SITE):
            path, target = f"/{number}", rng.choice(urls)
            if number % 6 == 1:
                site.page(path, status=rng.choice([301, 302]), headers={"Location": target})
            elif number % 12 == 2:
                site.page(path, f'<meta http-equiv="refresh" content="0; url={target}">')
            elif number % 12 == 3:
                site.page(path, status=rng.choice([404, 410, 500]))
            else:
                site.page(path, html(f"Page {number}", *rng.choices(urls, k=6), text=target))
    return [site.url(f"/{number}") for site in sites for number in range(4)]


def _start(crawl: Path | str, seeds: Path, workers: int) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "benchmarks.kills", str(crawl), str(seeds), str(workers)]
    return subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True)


def _step_lengths(process: subprocess.Popen[str]) -> dict[str, list[float]]:
    """Let a crawl end, and return the seconds of each visit to each step."""
    marks = [line.split("\t") for line in process.communicate(timeout=120)[0].splitlines()]
    if process.returncode:
        raise RuntimeError(f"the crawl exited with {process.returncode}")
    lengths = defaultdict(list)
    for (step, began), (_, ended) in itertools.pairwise(marks):
        lengths[step].append(float(ended) - float(began))
    return lengths


def _kill(process: subprocess.Popen[str], step: str, visit: int, seconds: float) -> str:
    """Kill some time into one visit to a step. Return the step that was really under way."""
    assert process.stdout
    steps: list[str] = []
    with process:
        while steps.count(step) <= visit and (line := process.stdout.readline()):
            steps.append(line.partition("\t")[0])
        time.sleep(seconds)
        process.kill()
        steps += [line.partition("\t")[0] for line in process.stdout]
    return steps[-1]


def _is_finished(crawl: Path | str) -> bool:
    """A kill after the last commit interrupts nothing, and the command would then begin another run."""
    with CrawlDb.read(Folder(crawl) / "crawldb", missing_ok=True) as crawldb:
        return "past_runs" in crawldb.state


def data_of(crawl: Path | str) -> list[list[tuple[Any, ...]]]:
    return [rows(crawl, f"{query} order by all") for query in _COMPARED]


def leftovers(crawl: Path | str) -> list[str]:
    root, left = Folder(crawl), []
    segments = [f"segments/{name}" for name in (root / "segments").names(hidden=True)]
    for place in ["crawldb", "linkdb", "hostdb", *segments]:
        names = (root / place).names(hidden=True)
        newest = max(name for name in names if name.startswith("manifest-"))
        manifest = Manifest.decode((root / place).read(newest), newest)
        used = manifest.file_names() | {newest, f".lock{manifest.epoch}"}
        left += [f"{place}/{name}" for name in names if name not in used]
    return left


def _crawl_aloud(crawl: str, seeds: str, workers: str) -> None:
    """The real crawl, which also prints each step's name as it enters or returns to it."""
    from scrapy.cmdline import execute

    from nutchscrapy.crawl import fetching, rounds
    from nutchscrapy.crawl.sitemaps import discovery
    from nutchscrapy.fetch import writer
    from nutchscrapy.steps import fetchlist

    def say(step: str) -> None:
        print(step, time.monotonic(), sep="\t", flush=True)

    def announce(owner: object, name: str, step: str, then: str) -> None:
        original: Callable[..., object] = getattr(owner, name)

        def announced(*args: object, **kwargs: object) -> object:
            say(step)
            result = original(*args, **kwargs)
            say(then)
            return result

        setattr(owner, name, announced)

    announce(discovery, "inject", "inject", "between steps")
    announce(rounds, "generate", "generate", "fetch")
    announce(writer.SegmentWriter, "_seal", "seal and parse", "fetch")
    announce(fetchlist, "add_follow_ups", "follow-ups", "fetch")
    announce(fetching, "update_hostdb", "hostdb", "fetch")
    announce(rounds, "updatedb", "updatedb", "between steps")
    announce(rounds, "invertlinks", "invertlinks", "between steps")
    settings = {"DOWNLOAD_DELAY": 0.02, "AUTOTHROTTLE_ENABLED": False, "RETRY_TIMES": 0, "LOG_LEVEL": "ERROR"}
    settings["NUTCH_STORAGE_KEEP_MINUTES"] = 0  # so that a remote crawl has no old files to leave either
    arguments = {"dir": crawl, "seeds": seeds, "depth": 3, "topN": 25, "workers": workers}
    flags = [f"-a{name}={value}" for name, value in arguments.items()]
    flags += [f"-s{name}={value}" for name, value in settings.items()]
    os.environ["SCRAPY_SETTINGS_MODULE"] = "nutchscrapy.settings"
    execute(["scrapy", "crawl", "nutch", *flags])


if __name__ == "__main__":
    _crawl_aloud(*sys.argv[1:])
