"""The hostinject command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.commands._hosts import crawl_by_id, tell_rejected
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.nutch2 import CRAWL_ID
from nutchscrapy.cli.project import job_for
from nutchscrapy.cli.syntax import Group, Syntax
from nutchscrapy.cli.tables import table_folder
from nutchscrapy.errors import InputError
from nutchscrapy.text import counted

SYNTAX = Syntax(
    Group.ANALYSE,
    "add hosts, and their metadata, to the hostdb",
    ("<hostdb> <host_dir>", "<host_dir> [-crawlId <id>]"),
    "crawl/hostdb hosts.txt",
    (CRAWL_ID,),
)


def run(call: Call) -> None:
    *named, hosts = call.positionals("<host_dir>", more=1)
    if named and call.has(CRAWL_ID.name):
        raise InputError("give only one of <hostdb>, -crawlId")

    from nutchscrapy.steps.host_stats.update import Sources, update_host_stats
    from nutchscrapy.store.table import HostDb

    if named:
        folder = table_folder(call, named[0], "hostdb")
    else:
        (crawl := crawl_by_id(call)).require_crawl_or_blank()
        folder = crawl.hostdb
    with job_for(call) as job, HostDb.write(folder, create=True) as hostdb:
        result = update_host_stats(job, hostdb, Sources(hosts=hosts))
    tell_rejected("HostInjector", result.report)
    lines, total = counted(result.report.accepted, "line"), counted(result.hosts, "host")
    tell(f"HostInjector: {lines} read; {total} in {folder}")
