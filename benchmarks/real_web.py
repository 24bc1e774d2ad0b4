"""A web of real pages: the dev split of WCXB, with every host that its pages name rewritten to loopback.

WCXB is the Web Content Extraction Benchmark by Murrough Foley (CC BY 4.0):
https://github.com/Murrough-Foley/web-content-extraction-benchmark
"""

from __future__ import annotations

import gzip
import json
import os
import random
import re
import tempfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.lab_web import HOSTS, LabWeb, claim_port
from benchmarks.report import BenchmarkError, progress
from tests.fetch.certificates import Authority

# The pages' links hold the port, so it is fixed.
PORT = 18443
SITES = HOSTS[:250]
# Two slashes, which JSON or HTML may escape, and then a host and perhaps its port.
_SLASHES = rb"/\\?/|&#x2[Ff];&#x2[Ff];|&#47;&#47;"
_NAMED_HOST = re.compile(rb"(%s)((?:[\w\x80-\xff-]+\.)+[\w\x80-\xff-]+)(?::\d+)?" % _SLASHES)
_OTHER_HOSTS = 60_000


@dataclass(frozen=True, slots=True)
class Layout:
    """How a web names its hosts. They are numbered, and the first `sites` of them serve the pages."""

    name: str
    sites: int
    # A host and its port, as a URL has them.
    authority: Callable[[int], str]

    @property
    def root(self) -> Path:
        """The pages are kept in the temporary folder for the next run."""
        return Path(tempfile.gettempdir()) / f"nutchscrapy-{self.name}-{os.getuid()}"


def address(number: int) -> str:
    return f"127.2.{number // 250}.{number % 250 + 1}"


BY_ADDRESS = Layout("real-web", len(SITES), lambda number: f"{address(number)}:{PORT}")


def real_web(scratch: Path, wcxb: str, pages: int, directives: str = "") -> tuple[LabWeb, list[str], Path]:
    """The web over TLS and gzip, its pages' URLs, and the file of the authority that signed it."""
    if not claim_port(PORT):
        raise BenchmarkError(f"port {PORT} is in use: let the other benchmark end")
    urls, authority = write_pages(BY_ADDRESS, wcxb, pages), Authority(scratch)
    certificate = authority.issue(SITES[0], others=SITES[1:])
    return LabWeb(BY_ADDRESS.root, PORT, certificate, directives=directives), urls, authority.file


def write_pages(layout: Layout, wcxb: str, pages: int) -> list[str]:
    """Return their URLs. A smaller web is a random sample, and a larger one repeats pages on other hosts."""
    sources = sorted(Path(wcxb).glob("dev/html/*.html.gz"))
    if not (wcxb and sources):
        raise BenchmarkError(f"Give --wcxb, a checkout of WCXB.\n{(__doc__ or '').splitlines()[-1]}")
    random.Random(1).shuffle(sources)
    layout.root.mkdir(mode=0o700, exist_ok=True)
    urls = []
    for number in range(pages):
        site, path = number % layout.sites, f"pages/{number}.html"
        urls.append(f"https://{layout.authority(site)}/{path}")
        if not (file := layout.root / address(site) / f"{path}.gz").exists():
            if number % 1000 == 0:
                progress(f"Writing pages from {number:,} to {layout.root}")
            file.parent.mkdir(parents=True, exist_ok=True)
            (file.parent.parent / "robots.txt").write_text("User-agent: *\nDisallow: /admin/\n")
            body = _rewritten(layout, sources[number % len(sources)], site, number // len(sources))
            draft = file.with_name(f"draft-{os.getpid()}")
            # The comment makes sure that no two bodies are equal.
            draft.write_bytes(gzip.compress(body + b"<!-- %d -->" % number, 6, mtime=0))
            draft.rename(file)
    return urls


def _rewritten(layout: Layout, source: Path, site: int, copy: int) -> bytes:
    """The page's own host becomes the site that serves it, and each other host one that serves nothing."""
    labels = source.parent.parent / "ground-truth" / source.name.replace(".html.gz", ".json")
    own = urlsplit(json.loads(labels.read_bytes()).get("url") or "").hostname or ""

    def loopback(found: re.Match[bytes]) -> bytes:
        host = found[2].lower()
        number = site if host == own.encode() else layout.sites + zlib.crc32(host, copy) % _OTHER_HOSTS
        return found[1] + layout.authority(number).encode()

    return _NAMED_HOST.sub(loopback, gzip.decompress(source.read_bytes()))
