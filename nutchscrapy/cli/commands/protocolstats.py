"""The protocolstats command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.commands._hosts import check_reducers, crawldbs_in
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import folder_for, job_for
from nutchscrapy.cli.syntax import Group, Syntax

SYNTAX = Syntax(
    Group.ANALYSE,
    "count the URLs by their last HTTP status",
    ("<crawldb>[,<crawldb>...] <out_dir> [reducers]",),
    "crawl/crawldb codes",
)


def run(call: Call) -> None:
    listed, target, *rest = call.positionals("<crawldb>", "<out_dir>", more=1)
    check_reducers(rest)

    from nutchscrapy.readers.domainstats import protocolstats

    with job_for(call) as job:
        protocolstats(job, crawldbs_in(call, listed), folder_for(call, target))
    tell(f"ProtocolStatistics: written to {target}")
