"""A seeded synthetic web: 400 hosts of skewed sizes; a page has about 28 KB and 68 working links."""

from __future__ import annotations

import itertools
import os
import random
import shutil
import socket
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.report import BenchmarkError, progress

HOSTS = [f"127.2.{number // 250}.{number % 250 + 1}" for number in range(400)]
SMALLEST_WEB = 2_000

_SEED = 1
# A page's links: in its menu, to its own site, and to other sites. The last two come with a paragraph.
_LINKS, _FEW_LINKS = (25, 35, 8), (3, 3, 1)


@dataclass(frozen=True, slots=True)
class LabWeb:
    """Each host's files are in the folder of its name. Links between hosts include the port."""

    root: Path
    port: int
    # With its key. The web is then served over TLS, and `page.gz` for `page`.
    certificate: Path | None = None
    # Whether every other loopback address serves the first host's files too.
    everywhere: bool = False
    # More of nginx's configuration, for its http block.
    directives: str = ""

    def url(self, host: str, path: str = "/") -> str:
        return f"{'https' if self.certificate else 'http'}://{host}:{self.port}{path}"

    def paths(self, host: str) -> list[str]:
        folder = self.root / host
        return sorted(f"/{file.relative_to(folder)}" for file in folder.rglob("*.html"))


def lab_web(pages: int, *, small: bool = False) -> LabWeb:
    """A web of about this many pages of 28 KB, or 3 KB if `small`. It is kept for the next run."""
    pages = max(pages, SMALLEST_WEB)
    root = Path(tempfile.gettempdir()) / f"nutchscrapy-lab-web-{os.getuid()}-{pages}{'-small' * small}"
    # Written last, so it also marks the web as complete.
    port_file = root / "port"
    if port_file.exists():
        if not claim_port(port := int(port_file.read_text())):
            raise BenchmarkError(f"port {port} is in use: let the other benchmark end, or delete {root}")
        return LabWeb(root, port)
    progress(f"Writing {pages:,} pages to {root}")
    shutil.rmtree(root, ignore_errors=True)
    root.mkdir(mode=0o700)
    web = LabWeb(root, claim_port(0))
    _Author(web, pages, small).write()
    port_file.write_text(str(web.port))
    return web


def claim_port(wanted: int) -> int:
    """The port if it is free, any free port for 0, and otherwise 0."""
    try:
        with socket.create_server((HOSTS[0], wanted)) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        return 0


class _Author:
    def __init__(self, web: LabWeb, pages: int, small: bool) -> None:
        self._web = web
        self._in_menu, self._internal, self._external = _FEW_LINKS if small else _LINKS
        self._random = rng = random.Random(_SEED)
        self._vocabulary = [
            "".join(rng.choices("etaoinshrdlcumwfgy", k=rng.randint(2, 10))) for _ in range(20_000)
        ]
        # Zipf's law, so that the text compresses about as prose does.
        self._word_odds = list(itertools.accumulate(1 / rank for rank in range(1, len(self._vocabulary) + 1)))
        self._paragraphs = [
            f'<p class="body">{self._words(40)} <strong>{self._words(3)}</strong> {self._words(25)}</p>'
            for _ in range(5_000)
        ]
        weights = [rank**-0.8 for rank in range(5, len(HOSTS) + 5)]
        scale = pages / sum(weights)
        self._sizes = {
            host: max(2, round(weight * scale)) for host, weight in zip(HOSTS, weights, strict=True)
        }
        self._host_odds = list(itertools.accumulate(self._sizes.values()))

    def write(self) -> None:
        for host, size in self._sizes.items():
            folder = self._web.root / host
            menu = "".join(self._link(self._path(number % size)) for number in range(self._in_menu))
            for number in range(size):
                file = folder / (self._path(number).removeprefix("/") or "index.html")
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(self._page(number, size, menu))
            (folder / "robots.txt").write_text("User-agent: *\nDisallow: /admin/\n")

    def _page(self, number: int, site_size: int, menu: str) -> str:
        targets = [self._path(self._random.randrange(site_size)) for _ in range(self._internal)]
        targets += map(
            self._popular_page, self._random.choices(HOSTS, cum_weights=self._host_odds, k=self._external)
        )
        sections = "\n".join(
            f"<section><div>{self._random.choice(self._paragraphs)}<ul>{self._link(target)}</ul></div></section>"
            for target in targets
        )
        return (
            f'<!doctype html><html lang="en"><head><meta charset="utf-8"><title>{self._words(6)}</title>'
            f"<style>p{{line-height:1.4}}</style><script>const pageNumber={number};</script></head>"
            f"<body><nav><ul>{menu}</ul></nav>"
            f"<article><h1>{self._words(5)}</h1>{sections}</article></body></html>"
        )

    def _popular_page(self, host: str) -> str:
        return self._web.url(host, self._path(int(self._random.random() ** 2 * self._sizes[host])))

    def _path(self, number: int) -> str:
        return f"/t{number % 7}/{self._vocabulary[number % 1000]}-{number}.html" if number else "/"

    def _link(self, target: str) -> str:
        anchor = " ".join(self._random.choices(self._vocabulary, k=2))
        return f'<li><a class="go" href="{target}">{anchor}</a></li>'

    def _words(self, count: int) -> str:
        return " ".join(self._random.choices(self._vocabulary, cum_weights=self._word_odds, k=count))
