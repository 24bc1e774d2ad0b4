"""The fetch command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.segments import segment_at
from nutchscrapy.cli.syntax import THREADS, Group, Syntax

SYNTAX = Syntax(
    Group.CYCLE,
    "fetch a segment's URLs",
    ("<segment> [-threads N]",),
    "crawl/segments/20130913122422",
    (THREADS,),
)


def run(call: Call) -> int:
    (location,) = call.positionals("<segment>")
    segment_at(call, location)

    from nutchscrapy.cli import launch

    return launch.fetch(call, [location])
