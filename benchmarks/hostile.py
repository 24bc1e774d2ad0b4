"""Peak memory on endless streams, highly compressed bodies and huge pages, beside ordinary pages."""

from __future__ import annotations

import asyncio
import gzip
import resource
import sys
from collections.abc import AsyncIterator
from contextlib import closing
from pathlib import Path

import brotli

from benchmarks.report import Figure, print_figures, progress
from nutchscrapy.net.decompress import zstd
from tests.commands import finish, rows, start_crawl
from tests.webserver import Handler, Reply, Request, Web, html

MB = 1_000_000
CAP = 1000 * MB
ORDINARY_HOSTS, ORDINARY_PAGES = 40, 10
_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


async def _endless(_request: Request) -> AsyncIterator[bytes]:
    yield b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"
    while True:
        yield b"<p>and on and on</p>" * 10_000


def _fixed(body: bytes, encoding: str | None = None) -> Handler:
    reply = Reply(200, {"Content-Encoding": encoding}, body).encode()

    async def in_pieces(_request: Request) -> AsyncIterator[bytes]:
        for start in range(0, len(reply), 256 * 1024):
            yield reply[start : start + 256 * 1024]
            await asyncio.sleep(0)

    return in_pieces


def _hostile_answers() -> dict[str, Handler]:
    filler = b"<p>" + b"0" * 128 * MB
    return {
        "endless": _endless,
        "gzip": _fixed(gzip.compress(filler), "gzip"),
        "brotli": _fixed(brotli.compress(filler, quality=4, lgwin=24), "br"),
        "zstd": _fixed(zstd.compress(filler), "zstd"),
        "links": _fixed(b"".join(b'<a href="/%d">x</a>' % number for number in range(1_000_000))),
        "nested": _fixed(b"<div>" * 100_000),
    }


def run(scratch: Path, *, each: int = 24) -> bool:
    """`each` is the number of pages of each hostile kind."""
    with closing(Web()) as web:
        seeds = []
        for kind, answer in _hostile_answers().items():
            for site in (web.site() for _ in range(each)):
                site.route(f"/{kind}", answer)
                seeds.append(site.url(f"/{kind}"))
        hostile = len(seeds)
        for site in (web.site() for _ in range(ORDINARY_HOSTS)):
            seeds += [site.page(f"/{number}", html("Ordinary")) for number in range(ORDINARY_PAGES)]
        (scratch / "seeds.txt").write_text("\n".join(seeds))
        progress(f"{hostile} hostile pages, each on a host of its own")
        process = start_crawl(scratch, seeds="seeds.txt", depth=1)
        finished = finish(process, check=False, timeout=1800)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = usage.ru_maxrss * _MAXRSS_UNIT
    progress(finished.stderr)
    ordinary, recorded = rows(
        scratch / "crawl",
        "select (select count(*) from pages where title = 'Ordinary'), count(*) from fetches",
    )[0]
    wanted = len(seeds) - hostile
    figures = [
        Figure("exit status", [str(finished.returncode)], "0", not finished.returncode),
        Figure("ordinary pages", [str(ordinary)], str(wanted), ordinary == wanted),
        Figure("hostile pages recorded", [str(recorded - ordinary)], str(hostile), recorded == len(seeds)),
        Figure("peak resident MB", [f"{peak / MB:.0f}"], f"under {CAP // MB}", peak < CAP),
        Figure("CPU seconds", [f"{usage.ru_utime + usage.ru_stime:.0f}"]),
    ]
    return print_figures(["nutchscrapy"], figures)
