"""A crawl of many pages of real prose: passages of Debian's manuals, under new titles, with new links."""

from __future__ import annotations

import html
import random
import re
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser

from benchmarks.lab_web import HOSTS, LabWeb, claim_port
from benchmarks.manuals import MANUALS
from benchmarks.report import BenchmarkError, progress
from benchmarks.runs import run_ours

_MENU_LINKS, _INTERNAL_LINKS, _EXTERNAL_LINKS = 10, 8, 2
# With these a page's text averages 6 KB, as in PostgreSQL's manual.
_LOG_PARAGRAPHS, _LOG_SPREAD = 2.9, 0.9


class ProseWeb:
    def __init__(self, scratch: Path) -> None:
        self._scratch, self._random, self._rounds = scratch, random.Random(1), 0
        self._web = LabWeb(scratch / "web", claim_port(0))
        self._paragraphs = paragraphs()
        self._titles: list[str] = []
        self.crawl = scratch / "crawl"

    def phrase(self, least: int, most: int) -> str:
        """Consecutive words, so each is as common as it is in the text."""
        words = re.findall(r"[A-Za-z]\w*", self._random.choice(self._paragraphs))
        count = self._random.randint(least, most)
        start = self._random.randrange(max(len(words) - count, 1))
        return " ".join(words[start : start + count]) or self.phrase(least, most)

    def fetch(self, pages: int) -> None:
        """Write this many more pages, and crawl them in one round."""
        numbers = range(len(self._titles), len(self._titles) + pages)
        self._titles += [self.phrase(3, 7) for _ in numbers]
        progress(f"Writing and crawling {pages:,} pages")
        for number in numbers:
            file = self._web.root / HOSTS[number % len(HOSTS)] / self._path(number).removeprefix("/")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(self._page(number))
        self._rounds += 1
        folder = self._scratch / f"round-{self._rounds}"
        run_ours(self._web, folder, map(self._url, numbers), {"DOWNLOAD_DELAY": 0}, dir=self.crawl, depth=1)

    def _page(self, number: int) -> str:
        rng, hosts = self._random, len(HOSTS)
        site = range(number % hosts, len(self._titles), hosts)
        links = [(target, self._titles[target]) for target in site[:_MENU_LINKS]]
        popular = [int(rng.random() ** 2 * len(self._titles)) for _ in range(_EXTERNAL_LINKS)]
        for target in [*rng.choices(site, k=_INTERNAL_LINKS), *popular]:
            links.append((target, self._titles[target] if rng.random() < 0.7 else self.phrase(1, 3)))
        anchors = " ".join(f'<a href="{self._url(target)}">{text}</a>' for target, text in links)
        # A run of paragraphs, so that a page keeps to a subject as real ones do.
        start = rng.randrange(len(self._paragraphs))
        passage = self._paragraphs[start : start + 1 + int(rng.lognormvariate(_LOG_PARAGRAPHS, _LOG_SPREAD))]
        body = "".join(f"<p>{html.escape(paragraph)}</p>" for paragraph in passage)
        return f'<meta charset="utf-8"><title>{self._titles[number]}</title><nav>{anchors}</nav>{body}'

    def _path(self, number: int) -> str:
        return f"/docs/{'-'.join(self._titles[number].lower().split()[:3])}-{number}.html"

    def _url(self, number: int) -> str:
        return self._web.url(HOSTS[number % len(HOSTS)], self._path(number))


def paragraphs() -> list[str]:
    if missing := [package for package, folder in MANUALS.items() if not folder.is_dir()]:
        raise BenchmarkError(f"This benchmark needs Debian's {' and '.join(missing)}.")
    files = [file for folder in MANUALS.values() for file in sorted(folder.rglob("*.html"))]
    texts = (node.text() for file in files for node in LexborHTMLParser(file.read_bytes()).css("p"))
    return [paragraph for text in texts if len(paragraph := " ".join(text.split())) > 60]
