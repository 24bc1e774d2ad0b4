"""The invertlinks command."""

from __future__ import annotations

import math

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import job_for
from nutchscrapy.cli.segments import DIR, SEGMENTS, GivenSegments, tell_skipped
from nutchscrapy.cli.syntax import FORCE, Flag, Group, Syntax
from nutchscrapy.cli.tables import table_folder
from nutchscrapy.text import counted

SYNTAX = Syntax(
    Group.CYCLE,
    "update the linkdb from parsed segments",
    (f"<linkdb> {SEGMENTS} [-noNormalize] [-noFilter]",),
    "crawl/linkdb -dir crawl/segments",
    (
        DIR,
        Flag("-noNormalize", "do not normalise the linkdb's URLs"),
        Flag("-noFilter", "do not apply the URL filters to them"),
        FORCE,
    ),
)

_STEP = "LinkDb"


def run(call: Call) -> None:
    location, *named = call.positionals("<linkdb>", more=math.inf)
    job = job_for(call)  # first, since its settings say how to reach S3
    given = GivenSegments.of(call, named)
    given.require_named(lambda segment: segment.parse_version, "parsed", "parse")

    from nutchscrapy.steps.invertlinks import invertlinks
    from nutchscrapy.store.table import LinkDb

    with (
        job,
        given.restored(job, newest_only=True) as segments,
        LinkDb.write(table_folder(call, location, "linkdb"), create=True) as linkdb,
    ):
        read = invertlinks(
            job, linkdb, segments, normalize=not call.has("-noNormalize"), filter=not call.has("-noFilter")
        )
        total = len(linkdb)
    skipped = [segment for segment in segments if segment not in read]
    tell_skipped(_STEP, "already applied", [segment for segment in skipped if segment.parse_version])
    tell_skipped(_STEP, "not parsed", [segment for segment in skipped if not segment.parse_version])
    tell(f"{_STEP}: {counted(len(read), 'segment')} applied, {counted(total, 'link')} in all")
    if read and not total and job.config.linkdb_ignore_internal:
        tell(f"{_STEP}: links within a host are left out; -D linkdb.ignore.internal.links=false keeps them")
