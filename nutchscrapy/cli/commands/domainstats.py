"""The domainstats command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.commands._hosts import check_reducers, crawldbs_in
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import folder_for, job_for
from nutchscrapy.cli.syntax import Group, Syntax
from nutchscrapy.errors import InputError

_MODES = ("host", "domain", "suffix", "tld")

SYNTAX = Syntax(
    Group.ANALYSE,
    "count the fetched URLs of each host, domain, suffix or top-level domain",
    (f"<crawldb>[,<crawldb>...] <out_dir> {'|'.join(_MODES)} [reducers]",),
    "crawl/crawldb stats host",
)


def run(call: Call) -> None:
    listed, target, mode, *rest = call.positionals("<crawldb>", "<out_dir>", "|".join(_MODES), more=1)
    if mode.lower() not in _MODES:
        raise InputError(f"the mode is {mode!r}, but must be one of {', '.join(_MODES)}")
    check_reducers(rest)

    from nutchscrapy.readers.domainstats import domainstats

    with job_for(call) as job:
        domainstats(job, crawldbs_in(call, listed), folder_for(call, target), mode.lower())
    tell(f"DomainStatistics: written to {target}")
