"""The status command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import show
from nutchscrapy.cli.project import crawl_for
from nutchscrapy.cli.syntax import Flag, Group, Syntax

_FORMATS = ("text", "json")

SYNTAX = Syntax(
    Group.READ,
    "show a crawl's round, progress, workers, rates and lagging hosts",
    (f"<dir> [-format {'|'.join(_FORMATS)}]",),
    "crawl",
    (Flag("-format", "text (the default) or json", "<format>"),),
)


def run(call: Call) -> None:
    [location] = call.positionals("<dir>")
    layout = call.choice("-format", _FORMATS)

    import json

    from nutchscrapy.readers.status import as_text, survey

    found = survey(crawl_for(call, location))
    show(json.dumps(found) if layout == "json" else as_text(found))
