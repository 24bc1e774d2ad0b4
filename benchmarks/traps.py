"""Fetches spent in traps beside a blind crawl's, and the pages reached on finite sites, in the simulator."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urljoin

from benchmarks import lookalike_sites
from benchmarks.manuals import MANUALS
from benchmarks.report import BenchmarkError, Figure, print_figures, progress
from benchmarks.simulator import START, Simulator
from benchmarks.trap_sites import HOME, Author, Site, manual

TRAPS = ("filters", "rotating_ids", "soft_404s", "deeper_paths", "subdomains", "folders", "searches")
# A calendar does not branch: a blind crawl finds about as many new dates in each round as in the last.
STEADY_TRAPS = ("calendar",)
THIN_SITES = ("short_products", "bare_listings", "photos", "figures", "files", "scripted")
MOST_SHARE = 0.1
# A blind crawl is followed until it has this many URLs, and both crawls are compared over its rounds.
_BLIND_URLS = 50_000
_MOST_ROUNDS = 100


class Outcome(NamedTuple):
    # For each round, how many of its fetches brought no new real page.
    wasted: list[int]
    real: int


def crawl(folder: Path, site: Site, rounds: int, top_n: int | None) -> Outcome:
    """For so many rounds, and then for as long as real pages are missing."""
    with Simulator(folder, site.web) as simulator:
        simulator.inject(HOME, scope="domain")
        lists: list[list[str]] = []
        while len(lists) < (rounds if _outcome(site, lists).real == site.pages else _MOST_ROUNDS):
            if not (fetched := simulator.step(top_n=top_n)):
                break
            lists.append(fetched)
    return _outcome(site, lists)


def blind(site: Site, rounds: int) -> Outcome:
    """A crawl that follows every link. Its last round is counted, but need not be fetched."""
    lists, seen = [[HOME]], {HOME}
    while lists[-1] and len(lists) < rounds and len(seen) < _BLIND_URLS:
        pages = ((url, reply.body) for url in lists[-1] if (reply := site.web(url, START)))
        links = {
            urljoin(url, href) for url, body in pages for href in re.findall('<a [^>]*href="([^"#]*)', body)
        }
        lists.append([link for link in links - seen if ".site.example/" in link])
        seen |= links
    return _outcome(site, lists)


def _outcome(site: Site, lists: list[list[str]]) -> Outcome:
    wasted, real = [], set()
    for urls in lists:
        before = len(real)
        real |= set(map(site.real, urls)) - {None}
        wasted.append(len(urls) - (len(real) - before))
    return Outcome(wasted, len(real))


def run(scratch: Path, *, seed: int = 2027, rounds: int = 25, top_n: int = 0, only: str = "") -> bool:
    author = Author(seed)
    sites = {name: getattr(author, name)() for name in (*TRAPS, *STEADY_TRAPS)}
    if not (postgresql := MANUALS["postgresql-doc-15"]).is_dir():
        raise BenchmarkError("This benchmark needs Debian's postgresql-doc-15.")
    sites["postgresql_with_ids"] = author.with_ids(manual(postgresql))
    finite = {name: getattr(author, name)() for name in THIN_SITES} | {"postgresql": manual(postgresql)}
    for name, kind in lookalike_sites.kinds(author).items():
        finite[f"alike_{name}"] = lookalike_sites.site_of(author, kind)
    figures = []
    for name, site in (sites | finite).items():
        if only and not name.startswith(tuple(only.split(","))):
            continue
        other = blind(site, _MOST_ROUNDS if name in finite else rounds)
        compared = len(other.wasted) - (name in finite)
        ours = crawl(scratch / name, site, compared, top_n or None)
        values = [f"{ours.real:,} of {site.pages:,}", str(len(ours.wasted)), str(compared)]
        target, is_met = "every page", ours.real == site.pages
        if name in sites:
            share = sum(ours.wasted[:compared]) / sum(other.wasted)
            values += [f"{sum(ours.wasted[:compared]):,}", f"{sum(other.wasted):,}", f"{share:.1%}"]
            if name not in STEADY_TRAPS:
                target, is_met = f"{target}, under {MOST_SHARE:.0%}", is_met and share < MOST_SHARE
        progress(f"{name}: {'; '.join(values)}")
        figures.append(Figure(name, values, target, is_met))
    return print_figures(
        ["real pages", "rounds", "blind: rounds", "wasted", "blind: wasted", "share"], figures
    )
