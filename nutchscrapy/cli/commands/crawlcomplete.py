"""The crawlcomplete command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.commands._hosts import crawldbs_in
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import folder_for, job_for
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.errors import InputError

SYNTAX = Syntax(
    Group.ANALYSE,
    "count the fetched and unfetched URLs of each host or domain",
    ("-inputDirs <crawldb>[,<crawldb>...] -outputDir <out_dir> [-mode host|domain]",),
    "-inputDirs crawl/crawldb -outputDir done -mode host",
    (
        Flag("-inputDirs", "the crawldbs, separated by commas", "<crawldb>"),
        Flag("-outputDir", "a new folder", "<out_dir>"),
        Flag("-mode", "count by host or by domain (host)", "<mode>"),
        Flag("-numReducers", "has no effect: the output is one file", "N"),
    ),
)


def run(call: Call) -> None:
    call.positionals()
    call.count("-numReducers")
    mode, listed, target = (
        call.choice("-mode", ("host", "domain")),
        call.text("-inputDirs"),
        call.text("-outputDir"),
    )
    if not (listed and target):
        raise InputError(f"{'-outputDir' if listed else '-inputDirs'} is missing")

    from nutchscrapy.readers.domainstats import crawlcomplete

    with job_for(call) as job:
        crawlcomplete(job, crawldbs_in(call, listed), folder_for(call, target), mode)
    tell(f"CrawlCompletionStats: written to {target}")
