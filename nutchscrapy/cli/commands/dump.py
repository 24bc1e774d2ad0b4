"""The dump command."""

from __future__ import annotations

import math
import re

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import show, tell
from nutchscrapy.cli.project import config_for, folder_for
from nutchscrapy.cli.segments import GivenSegments
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.errors import InputError
from nutchscrapy.text import counted

_MIME_TYPE = re.compile("(?i)(?:application|audio|font|image|message|model|multipart|text|video)/[^/]+")

SYNTAX = Syntax(
    Group.MOVE,
    "write each stored body to a file",
    ("-segment <segments> -outputDir <dir> [-mimetype <type>...] [-mimeStats] [-flatdir] [-reverseUrlDirs]",),
    "-segment crawl/segments -outputDir files -mimetype application/pdf",
    (
        Flag("-segment", "a folder of segments, or segments", "<segments>", repeats=True),
        Flag("-outputDir", "a new or empty folder", "<dir>"),
        Flag("-mimetype", "only bodies of these types", "<type>...", repeats=True),
        Flag("-mimeStats", "only count the bodies by type"),
        Flag("-flatdir", "make no sub-folders"),
        Flag("-reverseUrlDirs", "name files org/example/SHA256"),
    ),
)


def run(call: Call) -> None:
    for flag in ("-segment",) if call.has("-mimeStats") else ("-segment", "-outputDir"):
        if not call.has(flag):
            raise InputError(f"{flag} is missing: see `nutchscrapy dump -h`")
    # Both flags take several words.
    words = call.positionals(more=math.inf)
    more_types = list(filter(_MIME_TYPE.fullmatch, words)) if call.has("-mimetype") else []
    mime_types = " ".join([*call.flags.get("-mimetype", []), *more_types]).lower().replace(",", " ").split()
    if wrong := [name for name in mime_types if "/" not in name or "*" in name]:
        raise InputError(f"-mimetype is {wrong[0]!r}, but must be a type such as text/html")

    from nutchscrapy.exporting import bodies, names
    from nutchscrapy.steps.job import Job
    from nutchscrapy.store.segment import Segment, segments_in
    from nutchscrapy.store.stored_pages import Stored
    from nutchscrapy.store.views import reader

    config = config_for(call)
    segments: dict[str, Segment] = {}
    for location in [*call.flags["-segment"], *(word for word in words if word not in more_types)]:
        folder = folder_for(call, location)
        found = [Segment.load(folder)] if Segment.exists(folder) else segments_in(folder)
        if not found:
            raise InputError(f"there is no segment in {folder}")
        segments |= {segment.identity: segment for segment in found}
    given = GivenSegments([], list(segments.values()))
    with Job(config) as job, given.restored(job, parse=False, newest_only=True) as whole:
        stored = Stored(whole)
        if call.has("-mimeStats"):
            with reader(config.memory_mb) as db:
                show("\n".join(bodies.type_statistics(bodies.type_counts(db, stored), mime_types)))
            return
        naming = names.flat_name if call.has("-flatdir") else names.nested_name
        naming = names.reversed_name if call.has("-reverseUrlDirs") else naming
        files = bodies.dump(job, stored, folder_for(call, call.required("-outputDir")), naming, mime_types)
    tell(f"FileDumper: {counted(files, 'file')} written to {call.required('-outputDir')}")
