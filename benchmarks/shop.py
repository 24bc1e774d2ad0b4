"""Two days of a shop with ETags: converted spiders beside stock Scrapy, in bytes and pages per CPU-second."""

from __future__ import annotations

import os
import random
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.lab_web import HOSTS, LabWeb, claim_port
from benchmarks.report import Figure, print_figures, progress
from benchmarks.runs import measure

LEAST_RATIO, MOST_BYTES_PERCENT = 2, 10
_CATEGORIES, _PER_LISTING, _RELATED, _CHANGED_SHARE = 40, 24, 12, 0.05
# Both base classes get these, so that neither waits and both send alike.
_SETTINGS = {
    "AUTOTHROTTLE_ENABLED": False,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 8,
    "DOWNLOAD_DELAY": 0,
    "HTTPPROXY_ENABLED": False,
    "LOG_LEVEL": "INFO",
    "REMOTE_CONTROL_ENABLED": False,
    "ROBOTSTXT_OBEY": True,
    "SPIDER_MODULES": "benchmarks.shop_spiders",
    "TELNETCONSOLE_ENABLED": False,
}


class Shop:
    """A page has about 28 KB. It links to every category, and to its listing's or related products."""

    def __init__(self, folder: Path, pages: int) -> None:
        self._folder, self._random = folder, random.Random(1)
        self._products = range(pages * _PER_LISTING // (_PER_LISTING + 1))
        words = ["".join(self._random.choices("etaoinshrdlcumwfgy", k=2 + n % 9)) for n in range(5_000)]
        self._paragraphs = [
            '<p class="body">{} <strong>{}</strong> {}</p>'.format(
                *(" ".join(self._random.choices(words, k=count)) for count in (40, 3, 25))
            )
            for _ in range(2_000)
        ]
        self._write("/index.html", "Shop", "")
        for category in range(_CATEGORIES):
            own = self._products[category::_CATEGORIES]
            for page, start in enumerate(range(0, len(own), _PER_LISTING)):
                links = "".join(map(_product_link, own[start : start + _PER_LISTING]))
                if start + _PER_LISTING < len(own):
                    links += f'<a class="next" href="{page + 1}.html">Next</a>'
                self._write(f"/category/{category}/{page}.html", f"Category {category}", links)
        for number in self._products:
            self._write_product(number)

    def change(self, count: int) -> None:
        for number in self._random.sample(self._products, count):
            file = self._write_product(number)
            # nginx makes an ETag of the size and the second.
            os.utime(file, (later := file.stat().st_mtime + 2, later))

    def _write_product(self, number: int) -> Path:
        related = "".join(map(_product_link, self._random.sample(self._products, _RELATED)))
        price = f'<span class="price">{self._random.randrange(100, 99_999) / 100}</span>'
        return self._write(f"/product/{number}.html", f"Product {number}", f"{price}<ul>{related}</ul>")

    def _write(self, path: str, title: str, content: str) -> Path:
        menu = "".join(
            f'<li><a href="/category/{n}/0.html">Category {n}</a></li>' for n in range(_CATEGORIES)
        )
        text = "".join(f"<section>{each}</section>" for each in self._random.sample(self._paragraphs, 48))
        file = self._folder / path.removeprefix("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(
            f'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>{title}</title></head>'
            f"<body><nav><ul>{menu}</ul></nav><article><h1>{title}</h1>{content}{text}</article></body></html>"
        )
        return file


def _product_link(number: int) -> str:
    return f'<li><a class="product" href="/product/{number}.html">Product {number}</a></li>'


class Day(NamedTuple):
    items: frozenset[str]
    pages_per_cpu_second: float
    bytes_sent: int


def _crawl(scratch: Path, port: int, spider: str, base: str, day: int) -> Day:
    progress(f"{spider}, {base}: day {day}")
    folder = scratch / f"{spider}-{base}-{day}"
    sizes = f'log_format sizes $bytes_sent; access_log "{folder}/sizes.log" sizes;'
    web = LabWeb(scratch / "web", port, directives=sizes)
    command = [sys.executable, "-m", "scrapy", "crawl", spider, "-o", "items.jsonl"]
    command += ["-a", f"dir={scratch / spider}"] if base == "ours" else []
    for name, value in _SETTINGS.items():
        command += ["-s", f"{name}={value}"]
    env = {"SCRAPY_SETTINGS_MODULE": "benchmarks", "BASE": base, "SHOP": web.url(HOSTS[0])}
    done = measure(web, folder, [], command, env)
    pages = len({hit.path for hit in done.hits if hit.status in (200, 304)})
    items = frozenset((folder / "items.jsonl").read_text().splitlines())
    return Day(items, pages / done.cpu_seconds, sum(map(int, (folder / "sizes.log").read_text().split())))


def run(scratch: Path, *, pages: int = 5_000, spiders: str = "callbacks,rules") -> bool:
    shop, port = Shop(scratch / "web" / HOSTS[0], pages), claim_port(0)
    figures = []
    for day in (1, 2):
        for spider in spiders.split(","):
            ours, stock = (_crawl(scratch, port, spider, base, day) for base in ("ours", "stock"))
            name, percent = f"{spider}, day {day}", 100 * ours.bytes_sent / stock.bytes_sent
            counts = [f"{len(each.items):,}" for each in (ours, stock)]
            rates = [f"{each.pages_per_cpu_second:.0f}" for each in (ours, stock)]
            figures += [
                Figure(f"{name}: items", counts, "the same", ours.items == stock.items),
                Figure(f"{name}: pages per CPU-second", rates),
                Figure.at_least(
                    f"{name}: against stock",
                    ours.pages_per_cpu_second / stock.pages_per_cpu_second,
                    LEAST_RATIO,
                ),
            ]
            if day == 2:
                most = f"at most {MOST_BYTES_PERCENT}%"
                figures.append(
                    Figure(f"{name}: bytes", [f"{percent:.1f}%"], most, percent <= MOST_BYTES_PERCENT)
                )
        shop.change(round(pages * _CHANGED_SHARE))
    return print_figures(["converted", "stock Scrapy"], figures)
