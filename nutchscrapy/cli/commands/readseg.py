"""The readseg command."""

from __future__ import annotations

import math

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import show, stream, tell
from nutchscrapy.cli.project import config_for, folder_for
from nutchscrapy.cli.segments import DIR, SEGMENTS, GivenSegments, segment_at
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.errors import InputError

SYNTAX = Syntax(
    Group.READ,
    "read, list or dump segments",
    (
        "-dump <segment> <out_dir> [-recode] [-no...]",
        "-get <segment> <url> [-recode] [-no...]",
        f"-list {SEGMENTS} [-no...]",
    ),
    "-dump crawl/segments/20130913122422 out -nocontent -noparsetext",
    (
        Flag("-dump", "write every record, by URL, to <out_dir>/dump"),
        Flag("-get", "print one URL's records"),
        Flag("-list", "print each segment's counts and times"),
        DIR,
        Flag("-recode", "read bodies in their own charsets, not as UTF-8"),
        Flag("-nocontent", "leave out headers and bodies"),
        Flag("-nogenerate", "leave out the fetch list"),
        Flag("-nofetch", "leave out the fetches' outcomes"),
        Flag("-noparse", "leave out signature and linked records"),
        Flag("-noparsedata", "leave out titles, outlinks and metadata"),
        Flag("-noparsetext", "leave out the pages' text"),
    ),
)


def run(call: Call) -> None:
    action = call.one_of("-dump", "-get", "-list")
    call.only_with("-list", DIR.name)

    from nutchscrapy.readers import java
    from nutchscrapy.readers.output import write_dump
    from nutchscrapy.readers.segment_records import NutchPart
    from nutchscrapy.readers.segments import SegmentReader
    from nutchscrapy.steps.job import Job
    from nutchscrapy.steps.restore import restored
    from nutchscrapy.store.segment import Segment

    parts = [part for part in NutchPart if not call.has(f"-no{part.name.lower()}")]
    if not parts:
        raise InputError("every part is left out, so there is nothing to show")
    config = config_for(call)
    with java.connect(config.memory_mb) as db:
        reader = SegmentReader(db, parts, config.fetch_interval, recode=call.has("-recode"))
        if action == "-list":
            for line in reader.listing(GivenSegments.of(call, call.positionals(more=math.inf)).all):
                show(line)
            return
        location, wanted = call.positionals("<segment>", "<url>" if action == "-get" else "<out_dir>")
        folder = segment_at(call, location).folder
        with (
            folder.parent.watched(),
            Segment.read(folder) as stored,
            Job(config) as job,
            restored(job, [stored], url=wanted if action == "-get" else "") as (segment,),
        ):
            if action == "-dump":
                write_dump(folder_for(call, wanted), reader.dump(segment.check_fully()), "dump")
                tell(f"SegmentReader: written to {folder_for(call, wanted) / 'dump'}")
            elif first := next(records := reader.get(segment, wanted), None):
                stream([first, *records])
            else:
                tell(f"SegmentReader: {location} has no record of that URL")
