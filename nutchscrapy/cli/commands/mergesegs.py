"""The mergesegs command."""

from __future__ import annotations

import math

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import show, tell
from nutchscrapy.cli.project import folder_for, job_for
from nutchscrapy.cli.segments import DIR, SEGMENTS, GivenSegments, tell_skipped
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.text import counted

SYNTAX = Syntax(
    Group.UPKEEP,
    "merge segments, keeping each URL's newest fetch",
    (f"<output_dir> {SEGMENTS} [-filter] [-normalize] [-slice N]",),
    "crawl/merged -dir crawl/segments",
    (
        DIR,
        Flag("-filter", "leave out the pages and links that the URL filters refuse"),
        Flag("-normalize", "normalise the URLs of pages and links"),
        Flag("-slice", "write several segments, of this many URLs each", "N"),
    ),
)

_STEP = "SegmentMerger"


def run(call: Call) -> None:
    location, *named = call.positionals("<output_dir>", more=math.inf)
    slice_urls = call.count("-slice")
    job = job_for(call)  # first, since its settings say how to reach S3
    given = GivenSegments.of(call, named)
    given.require_named(lambda segment: segment.is_fetched, "fetched", "fetch")

    from nutchscrapy.readers.output import new_folder
    from nutchscrapy.steps.mergesegs import mergesegs

    output = folder_for(call, location)
    with new_folder(output) as draft, job, given.restored(job, newest_only=True) as segments:
        fetched = [segment for segment in segments if segment.is_fetched]
        merged = mergesegs(
            job,
            fetched,
            draft,
            normalize=call.has("-normalize"),
            filter=call.has("-filter"),
            slice_urls=slice_urls,
        )
    tell_skipped(_STEP, "not fetched", [segment for segment in given.all if not segment.is_fetched])
    for judge, count in (
        ("URL rules", merged.refused_by_rules),
        ("merge filters", merged.refused_by_filters),
    ):
        if count:
            tell(f"{_STEP}: {counted(count, 'URL')} left out by the {judge}")
    tell(f"{_STEP}: {counted(len(fetched), 'segment')} merged, {counted(merged.urls, 'URL')} kept")
    for name in merged.names:
        show(f"{_STEP}: segment: {output / name}")
