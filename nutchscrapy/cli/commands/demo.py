"""The demo command."""

from __future__ import annotations

import shlex
import tempfile
from pathlib import Path

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import show, stream, tell
from nutchscrapy.cli.syntax import Group, Syntax
from nutchscrapy.exits import FAILED

SYNTAX = Syntax(Group.START, "crawl a small built-in web, with no network", ("",), "", works_bare=True)

_QUERY = "green tea"
_RESULTS = {
    "The crawldb holds every URL that the crawl knows": (
        "select url, status, coalesce(http_status::varchar, 'robots.txt') as answer, "
        "round(score, 2) as score, coalesce(title, '') as title "
        "from crawldb left join pages using (url) order by url"
    ),
    "The linkdb holds the links between sites": "select to_url, from_url, anchor from linkdb order by all",
}


def run(call: Call) -> int:
    call.positionals()

    from nutchscrapy.demo.crawl import crawl
    from nutchscrapy.demo.server import serving
    from nutchscrapy.index.search import Searcher, printing
    from nutchscrapy.readers.query import answer
    from nutchscrapy.store.views import open_crawl

    folder = Path(tempfile.mkdtemp(prefix="nutchscrapy-demo-"))
    with serving() as sites:
        tell(f"Serving a small web at {', '.join(sites)}")
        if not crawl(folder, sites):
            return FAILED
    made = folder / "crawl"
    with open_crawl(made) as db:
        for heading, query in _RESULTS.items():
            show(f"\n{heading}:\n")
            stream(answer(db, query, "table"))
    show(f"\nA search for {_QUERY!r} finds:\n")
    searcher = Searcher(made)
    searcher.refresh()
    printing.print_table(searcher.search(_QUERY, rows=3))
    show(f"The crawl is in {made}. Look further:\n")
    for words in (
        ("readdb", made / "crawldb", "-stats"),
        ("readseg", "-list", "-dir", made / "segments"),
        ("readlinkdb", made / "linkdb", "-url", sites[0]),
        ("sql", made, "select url, text from pages"),
    ):
        show(f"    nutchscrapy {shlex.join(map(str, words))}")
    show(f"\nFor the search page and the dashboard, run `nutchscrapy nutchserver {shlex.quote(str(made))}`")
    show("and open the URL that it prints.")
    show("\nTo crawl sites of your own, start with `nutchscrapy init`.")
    return 0
