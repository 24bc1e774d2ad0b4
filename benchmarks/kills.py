"""Kill a crawl at random moments of every step, run it again, and compare it with an unbroken run."""

from __future__ import annotations

import os
import random
import subprocess
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import closing
from itertools import pairwise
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


def run(scratch: Path, *, kills: int = 200, seed: int = 0, workers: int = 1) -> bool:
    rng = random.Random(seed)
    with closing(Web()) as web:
        seeds = scratch / "seeds.txt"
        seeds.write_text("\n".join(make_web(web)))
        lengths = _step_lengths(_start(scratch / "unbroken", seeds, 1))
        expected = data_of(scratch / "unbroken")
        if workers > 1:
            lengths = _step_lengths(_start(scratch / "timed", seeds, workers))
        fell_in: Counter[str] = Counter()
        wrong: Counter[str] = Counter()
        for number in range(kills):
            crawl = scratch / f"crawl-{number}"
            # A kill can miss a short step, so aim at the one that has had fewest.
            step = min(rng.sample(STEPS, len(STEPS)), key=fell_in.__getitem__)
            [visit] = rng.choices(range(len(lengths[step])), lengths[step])
            step = _kill(_start(crawl, seeds, workers), step, visit, rng.random() * lengths[step][visit])
            left = []
            if _is_finished(crawl):
                step = "after the last commit"
            else:
                _step_lengths(_start(crawl, seeds, workers))
                left = leftovers(crawl)
            problem = "other data" if data_of(crawl) != expected else ", ".join(left)
            fell_in[step] += 1
            wrong[step] += bool(problem)
            progress(f"kill {number + 1} of {kills}, in {step}: {problem or 'the same'}")
    figures = [
        Figure(step, [str(fell_in[step]), str(wrong[step])], "none differ", not wrong[step])
        for step in dict.fromkeys([*STEPS, *fell_in])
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


def _start(crawl: Path, seeds: Path, workers: int) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "benchmarks.kills", str(crawl), str(seeds), str(workers)]
    return subprocess.Popen(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True)


def _step_lengths(process: subprocess.Popen[str]) -> dict[str, list[float]]:
    """Let a crawl end, and return the seconds of each visit to each step."""
    marks = [line.split("\t") for line in process.communicate(timeout=120)[0].splitlines()]
    if process.returncode:
        raise RuntimeError(f"the crawl exited with {process.returncode}")
    lengths = defaultdict(list)
    for (step, began), (_, ended) in pairwise(marks):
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


def _is_finished(crawl: Path) -> bool:
    """A kill after the last commit interrupts nothing, and the command would then begin another run."""
    with CrawlDb.read(Folder(crawl / "crawldb"), missing_ok=True) as crawldb:
        return "past_runs" in crawldb.state


def data_of(crawl: Path) -> list[list[tuple[Any, ...]]]:
    return [rows(crawl, f"{query} order by all") for query in _COMPARED]


def leftovers(crawl: Path) -> list[str]:
    left = []
    for folder in [crawl / "crawldb", crawl / "linkdb", crawl / "hostdb", *crawl.glob("segments/*")]:
        newest = max(folder.glob("manifest-*"))
        manifest = Manifest.decode(newest.read_bytes(), str(newest))
        used = manifest.file_names() | {newest.name, f".lock{manifest.epoch}"}
        left += [str(path.relative_to(crawl)) for path in folder.iterdir() if path.name not in used]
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
    arguments = {"dir": crawl, "seeds": seeds, "depth": 3, "topN": 25, "workers": workers}
    flags = [f"-a{name}={value}" for name, value in arguments.items()]
    flags += [f"-s{name}={value}" for name, value in settings.items()]
    os.environ["SCRAPY_SETTINGS_MODULE"] = "nutchscrapy.settings"
    execute(["scrapy", "crawl", "nutch", *flags])


if __name__ == "__main__":
    _crawl_aloud(*sys.argv[1:])
