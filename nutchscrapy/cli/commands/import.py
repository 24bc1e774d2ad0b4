"""The import command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import show, tell
from nutchscrapy.cli.project import crawl_for, folder_for, job_for
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.text import counted

SYNTAX = Syntax(
    Group.MOVE,
    "convert a Nutch 1.x crawl, to go on where Nutch stopped",
    ("<nutch_dir> <dir> [-skipUnreadable] [-public] [-force]",),
    "nutch/crawl crawl",
    (
        Flag("-skipUnreadable", "name what is cut or damaged, and import the rest"),
        Flag("-public", "the crawl is of the public web: only its seeds' sites may have private addresses"),
        Flag("-force", "import although Nutch has left a lock"),
    ),
)

_STEP = "Import"


def run(call: Call) -> None:
    source, target = call.positionals("<nutch_dir>", "<dir>")

    from nutchscrapy.importing.crawl import Options, import_crawl

    options = Options(call.has("-force"), call.has("-skipUnreadable"), call.has("-public"))
    crawl = crawl_for(call, target)
    with job_for(call) as job:
        done = import_crawl(
            job, folder_for(call, source), crawl, options, lambda what: tell(f"{_STEP}: reading {what}")
        )
    for note, times in job.notes.items():
        tell(f"{_STEP}: {note}" + (f" ({times:,} times)" if times > 1 else ""))
    for segment in done.segments:
        if segment not in done.progress.applied:
            left = "applied" if segment.parse_version else "parsed" if segment.is_fetched else "fetched"
            fate = "will finish it first" if segment in done.progress.waiting else "will list its URLs afresh"
            tell(f"{_STEP}: Nutch has not {left} {segment.folder}; the next crawl {fate}")
    if not done.seeds:
        tell(
            f"{_STEP}: the seeds are not known: inject them again before using a scope, a login or file: URLs"
        )
    totals = (done.urls, "URL"), (done.seeds, "seed"), (done.links, "link"), (len(done.segments), "segment")
    show(f"{_STEP}: {', '.join(counted(*total) for total in totals)} in {crawl.root}")
