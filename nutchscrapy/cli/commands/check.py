"""The check command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import show
from nutchscrapy.cli.project import config_for, crawl_for
from nutchscrapy.cli.syntax import Group, Syntax
from nutchscrapy.text import counted

SYNTAX = Syntax(
    Group.UPKEEP, "verify a crawl's files, and say how to mend what is wrong", ("<crawl>",), "crawl"
)


def run(call: Call) -> int:
    (location,) = call.positionals("<crawl>")

    from nutchscrapy.steps.check import check
    from nutchscrapy.store.views import reader

    config, crawl, faults = config_for(call), crawl_for(call, location), 0
    if not crawl.crawldb.exists():
        crawl.require()
    with reader(config.memory_mb) as db:
        for finding in check(db, crawl, refetches_missing=config.refetch_missing):
            show(f"{'Fault' if finding.is_fault else 'Note'}: {finding.text}\n  To mend it, {finding.advice}")
            faults += finding.is_fault
    show(f"{crawl.root} has {counted(faults, 'fault')}" if faults else f"{crawl.root} is sound")
    return int(bool(faults))
