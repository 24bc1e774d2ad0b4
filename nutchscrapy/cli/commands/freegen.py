"""The freegen command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import show, tell
from nutchscrapy.cli.project import folder_for, job_for
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.text import counted

SYNTAX = Syntax(
    Group.UPKEEP,
    "make a segment from a list of URLs, due or not",
    ("<input_dir> <segments_dir> [-filter] [-normalize]",),
    "urls crawl/segments",
    (
        Flag("-filter", "apply the URL filters"),
        Flag("-normalize", "normalise the URLs"),
        Flag("-numFetchers", "has no effect: a fetch list is not cut up beforehand", "N"),
    ),
)

_STEP = "FreeGenerator"


def run(call: Call) -> None:
    urls, segments = call.positionals("<input_dir>", "<segments_dir>")
    call.count("-numFetchers")

    from nutchscrapy.steps.freegen import freegen
    from nutchscrapy.steps.seeds import SeedReport

    report = SeedReport()
    with job_for(call) as job:
        segment = freegen(
            job,
            urls,
            folder_for(call, segments),
            report,
            normalize=call.has("-normalize"),
            filter=call.has("-filter"),
        )
    for example in report.examples:
        tell(f"{_STEP}: {example}")
    tell(f"{_STEP}: {counted(segment.count('generate'), 'URL')} listed, {report.rejected:,} rejected")
    show(f"{_STEP}: segment: {segment.folder}")
