"""The parse command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import job_for
from nutchscrapy.cli.segments import segment_at
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.text import counted

SYNTAX = Syntax(
    Group.CYCLE,
    "parse a segment's pages",
    ("<segment> [-noFilter] [-noNormalize]",),
    "crawl/segments/20130913122422",
    (
        Flag("-noFilter", "do not apply the URL filters to outlinks"),
        Flag("-noNormalize", "do not normalise outlinks"),
    ),
)

_MOST_REASONS = 8


def run(call: Call) -> None:
    (location,) = call.positionals("<segment>")

    from nutchscrapy.steps.parse import parse_segment
    from nutchscrapy.store.segment import Segment

    with job_for(call) as job, Segment.write(segment_at(call, location).folder) as segment:
        pages = parse_segment(
            job, segment, normalize=not call.has("-noNormalize"), filter=not call.has("-noFilter")
        )
        tell(f"ParseSegment: {counted(pages, 'page')}, {counted(segment.count('links'), 'link')}")
    for heading, counts in (("dropped", job.dropped), ("noted", job.notes)):
        for reason, count in (+counts).most_common(_MOST_REASONS):
            tell(f"ParseSegment: {heading} {counted(count, 'URL')}: {reason}")
