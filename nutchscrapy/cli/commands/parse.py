"""The parse command."""

from __future__ import annotations

import math

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import job_for
from nutchscrapy.cli.segments import DIR, SEGMENTS, GivenSegments, tell_skipped
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.text import counted

SYNTAX = Syntax(
    Group.CYCLE,
    "parse a segment's pages",
    (f"{SEGMENTS} [-noFilter] [-noNormalize]",),
    "crawl/segments/20130913122422",
    (
        DIR,
        Flag("-noFilter", "do not apply the URL filters to outlinks"),
        Flag("-noNormalize", "do not normalise outlinks"),
    ),
)

_MOST_REASONS = 8


def run(call: Call) -> None:
    named = call.positionals(more=math.inf)

    from nutchscrapy.steps.parse import parse_segment
    from nutchscrapy.store.segment import Segment

    with job_for(call) as job:
        given = GivenSegments.of(call, named)
        # A segment that is named fails with its cause instead.
        asked_for = {segment.identity for segment in given.named}
        skipped = [
            segment
            for segment in given.all
            if segment.identity not in asked_for
            and (not segment.is_fetched or segment.state.get("bodies_dropped"))
        ]
        for found in (segment for segment in given.all if segment not in skipped):
            with Segment.write(found.folder) as segment:
                pages = parse_segment(
                    job, segment, normalize=not call.has("-noNormalize"), filter=not call.has("-noFilter")
                )
                tell(f"ParseSegment: {counted(pages, 'page')}, {counted(segment.count('links'), 'link')}")
    tell_skipped("ParseSegment", "with no bodies", skipped)
    for heading, counts in (("dropped", job.dropped), ("noted", job.notes)):
        for reason, count in (+counts).most_common(_MOST_REASONS):
            tell(f"ParseSegment: {heading} {counted(count, 'URL')}: {reason}")
