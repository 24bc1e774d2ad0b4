"""Titles, links and words of real pages, beside what Chromium shows with scripts and the network off."""

from __future__ import annotations

import gzip
import json
import re
import shutil
from collections import Counter
from contextlib import closing
from pathlib import Path

from benchmarks.report import BenchmarkError, Figure, print_figures
from nutchscrapy.config import Config
from nutchscrapy.parse.document import Content
from nutchscrapy.parse.parsers import Parsers
from nutchscrapy.urls.resolve import resolve

URL = "http://127.0.0.1/folder/page"
TYPE = "text/html; charset=utf-8"
TARGET = 0.995
# No script runs, no refresh is followed, and nothing is loaded but the page's own style sheets.
_POLICY = "sandbox allow-same-origin; default-src 'none'; style-src 'unsafe-inline'"
_READ = """() => ({
    title: document.title,
    text: document.body?.innerText ?? "",
    links: [...document.links].filter(link => !/\\bnofollow\\b/i.test(link.rel)).map(link => link.href),
})"""
_WORD = re.compile(r"\w+")


def as_chromium_shows(pages: dict[str, bytes]) -> dict[str, dict]:
    from playwright.sync_api import sync_playwright

    shown = {}
    headers = {"Content-Type": TYPE, "Content-Security-Policy": _POLICY}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--host-resolver-rules=MAP * ~NOTFOUND"]
        )
        tab = browser.new_page(java_script_enabled=False, offline=True)
        tab.route(
            "**", lambda to: to.fulfill(body=body, headers=headers) if to.request.url == URL else to.abort()
        )
        for name, body in pages.items():  # noqa: B007
            tab.goto(URL, wait_until="domcontentloaded", timeout=120_000)
            shown[name] = tab.evaluate(_READ)
    return shown


def differences(parsers: Parsers, body: bytes, shown: dict) -> dict[str, tuple[Counter[str], Counter[str]]]:
    """For each measure, what Chromium has and what we have."""
    # We drop the text or links of a page whose robots meta tag says so; Chromium does not.
    body = re.sub(rb"(?i)(<meta[^<>]*name=[\"']?)robots", rb"\1other", body)
    parse = parsers.parse(Content(URL, body, "text/html", TYPE))
    links = {resolve(parse.base, href, parse.encoding) for href in parse.hrefs}
    theirs = {resolve(URL, link) for link in shown["links"] if link.startswith("http")} - {None}
    return {
        "titles": (Counter([shown["title"]]), Counter([parse.title])),
        "links": (Counter(theirs), Counter(links)),
        "words": (_words(shown["text"]), _words(parse.text)),
    }


def _words(text: str) -> Counter[str]:
    # A style sheet may change the case of letters.
    return Counter(_WORD.findall(text.upper().casefold()))


def run(scratch: Path, *, wcxb: str = "", step: int = 1, cache: str = "") -> bool:
    """`wcxb` is a checkout of that data set. `cache` names a file in which to keep Chromium's answers."""
    paths = sorted(Path(wcxb).glob("dev/html/*.html.gz"))[::step]
    if not paths:
        raise BenchmarkError("give --wcxb, a checkout of the web-content-extraction-benchmark repository")
    pages = {path.name: gzip.decompress(path.read_bytes()) for path in paths}
    kept = Path(cache or scratch / "chromium.json")
    shown = json.loads(kept.read_text()) if kept.exists() else {}
    if missing := {name: body for name, body in pages.items() if name not in shown}:
        shown |= as_chromium_shows(missing)
        kept.write_text(json.dumps(shown))
    wanted, found = Counter(), Counter()
    with closing(Parsers(Config())) as parsers:
        for name, body in pages.items():
            for measure, (theirs, ours) in differences(parsers, body, shown[name]).items():
                wanted[measure] += theirs.total()
                found[measure] += (theirs & ours).total()
    figures = [
        Figure(measure, [f"{count:,}", f"{share:.2%}"], f"at least {TARGET:.1%}", share >= TARGET)
        for measure, count in wanted.items()
        for share in [found[measure] / count]
    ]
    return print_figures(["Chromium has", "of which we have"], figures)
