"""The warc command."""

from __future__ import annotations

import math

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import config_for, folder_for
from nutchscrapy.cli.segments import DIR, SEGMENTS, GivenSegments
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.errors import InputError
from nutchscrapy.text import counted

SYNTAX = Syntax(
    Group.MOVE,
    "write every stored body of some segments as WARC",
    (f"<output> {SEGMENTS} [-onlySuccessfulResponses] [-includeParseData] [-includeParseText] [-gzip]",),
    "archive -dir crawl/segments -gzip",
    (
        DIR,
        Flag("-onlySuccessfulResponses", "leave out redirects"),
        Flag("-includeParseData", "add a record of each page's metadata, as JSON"),
        Flag("-includeParseText", "add a record of each page's text"),
        Flag("-gzip", "compress each record"),
    ),
)


def run(call: Call) -> None:
    out, *locations = call.positionals("<output>", more=math.inf)

    from nutchscrapy.exporting.bodies import write_warcs
    from nutchscrapy.exporting.warc import Warc
    from nutchscrapy.steps.job import Job
    from nutchscrapy.store.stored_pages import Stored

    config = config_for(call)
    given = GivenSegments.of(call, locations)
    if not given.all:
        raise InputError(f"there is no segment in {call.required(DIR.name)}")
    given.require_named(lambda segment: segment.is_fetched or segment.files("fetch"), "fetched", "fetch")
    warc = Warc(call.has("-gzip"), call.has("-includeParseData"), call.has("-includeParseText"))
    with Job(config) as job, given.restored(job, parse=warc.parse_data or warc.parse_text) as segments:
        only_successes = call.has("-onlySuccessfulResponses")
        pages = write_warcs(job, Stored(segments), folder_for(call, out), warc, only_successes=only_successes)
    tell(f"WARCExporter: {counted(pages, 'page')} written to {out}")
