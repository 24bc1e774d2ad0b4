"""The updatedb command."""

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
    "update the crawldb from fetched segments",
    (f"<crawldb> {SEGMENTS} [-normalize] [-filter] [-noAdditions]",),
    "crawl/crawldb -dir crawl/segments",
    (
        DIR,
        Flag("-normalize", "normalise every URL, old and new"),
        Flag("-filter", "apply the URL filters to every URL, old and new"),
        Flag("-noAdditions", "update known URLs, but add none"),
        FORCE,
    ),
)

_STEP = "CrawlDb update"


def run(call: Call) -> None:
    location, *named = call.positionals("<crawldb>", more=math.inf)
    job = job_for(call)  # first, since its settings say how to reach S3
    given = GivenSegments.of(call, named)
    given.require_named(lambda segment: segment.is_fetched, "fetched", "fetch")

    from nutchscrapy.steps.pages import update_pages
    from nutchscrapy.steps.restore import restored
    from nutchscrapy.steps.unchanged import move_unchanged
    from nutchscrapy.steps.updatedb import updatedb
    from nutchscrapy.store.table import CrawlDb

    with job, CrawlDb.write(table_folder(call, location, "crawldb")) as crawldb:
        seen = crawldb.state.get("applied", {})
        old = [segment for segment in given.all if segment.files("moved") and segment.is_applied(seen)]
        with restored(job, [segment for segment in given.all if segment not in old]) as segments:
            result = updatedb(
                job,
                crawldb,
                segments,
                normalize=call.has("-normalize"),
                filter=call.has("-filter"),
                additions=not call.has("-noAdditions"),
            )
        total = len(crawldb)
        # Only the segments' own crawldb changes them.
        own = [each for each in result.applied if each.folder.way_to(crawldb.folder) == each.state["crawldb"]]
        if own and move_unchanged(job, crawldb, own[-1].segments_folder):
            update_pages(job, own[-1].segments_folder)
        crawldb.commit()
    handled = {segment.identity for segment in (*result.applied, *result.unfetched)}
    tell_skipped(_STEP, "already applied", [each for each in given.all if each.identity not in handled])
    tell_skipped(_STEP, "not fetched", result.unfetched)
    for segment in result.applied:
        if not segment.parse_version:
            tell(f"{_STEP}: {segment.name} is not parsed: parse it and run updatedb again to add its links")
    applied, added = counted(len(result.applied), "segment"), counted(result.added, "URL")
    tell(f"{_STEP}: {applied} applied, {added} added, {total:,} in all")
