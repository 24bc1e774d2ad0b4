"""The why command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import show
from nutchscrapy.cli.project import config_for, crawl_for
from nutchscrapy.cli.syntax import Flag, Group, Syntax

_FORMATS = ("text", "json")

SYNTAX = Syntax(
    Group.READ,
    "say why a URL was or was not fetched, and when it will be",
    (f"<dir> <url> [-format {'|'.join(_FORMATS)}] [-all]",),
    "crawl https://example.org/missing.html",
    (
        Flag("-format", "text (the default) or json", "<format>"),
        Flag("-all", "search every stored page for a dropped link, however large the crawl"),
    ),
)


def run(call: Call) -> None:
    location, url = call.positionals("<dir>", "<url>")
    layout = call.choice("-format", _FORMATS)
    config = config_for(call)

    import json

    from nutchscrapy.explain.absence import UNBOUNDED
    from nutchscrapy.explain.answer import explain

    found = explain(crawl_for(call, location), url, config, UNBOUNDED if call.has("-all") else None)
    show(json.dumps(found.as_json()) if layout == "json" else found.as_text())
