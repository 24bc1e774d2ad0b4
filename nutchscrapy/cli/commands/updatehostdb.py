"""The updatehostdb command."""

from __future__ import annotations

from contextlib import ExitStack

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.commands._hosts import crawl_by_id, set_by_flags, tell_rejected
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.nutch2 import CRAWL_ID
from nutchscrapy.cli.project import job_for
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.cli.tables import table_folder
from nutchscrapy.errors import InputError
from nutchscrapy.text import counted

_CHECKS = {f"-check{kind}": f"hostdb.check.{kind.lower()}=true" for kind in ("New", "Known", "Failed")}
_PROPERTIES = _CHECKS | {
    "-force": "hostdb.force.check=true",
    "-filter": "hostdb.url.filter=true",
    "-normalize": "hostdb.url.normalize=true",
}

SYNTAX = Syntax(
    Group.ANALYSE,
    "count each host's URLs into the hostdb, and check its name on request",
    (
        "-hostdb <hostdb> [-crawldb <crawldb>] [-tophosts <file>] [<flag>...]",
        "[-linkDb] [-crawlId <id>] [<flag>...]",
    ),
    "-hostdb crawl/hostdb -crawldb crawl/crawldb",
    (
        Flag("-hostdb", "the hostdb; the fetcher's is beside the crawldb", "<hostdb>"),
        Flag("-crawldb", "count this crawldb's URLs", "<crawldb>"),
        Flag("-tophosts", "add the hosts of these `host TAB score` lines", "<file>"),
        Flag("-checkNew", "look up the names that were never checked"),
        Flag("-checkKnown", "look up the names that resolved last time"),
        Flag("-checkFailed", "look up the names that did not"),
        Flag("-checkAll", "all three"),
        Flag("-force", "check them even within hostdb.recheck.interval"),
        Flag("-filter", "drop the hosts whose root the URL filters refuse"),
        Flag("-normalize", "rename hosts as the URL normalisers do"),
        Flag("-urlLimit", "drop the hosts with fewer URLs", "N"),
        Flag("-linkDb", "also count the links between hosts, from the linkdb beside the hostdb"),
        CRAWL_ID,
    ),
)


def run(call: Call) -> None:
    call.positionals()
    call.only_with("-hostdb", "-crawldb")
    # Nutch's own default is -1.
    least = 0 if call.text("-urlLimit") == "-1" else call.count("-urlLimit", least=0) or 0
    if call.has("-checkAll"):
        call.flags |= {flag: [""] for flag in _CHECKS}
    set_by_flags(call, _PROPERTIES)

    from nutchscrapy.steps.host_stats.update import Sources, update_host_stats
    from nutchscrapy.store.table import CrawlDb, HostDb, LinkDb

    if call.has("-hostdb"):
        call.one_of("-hostdb", CRAWL_ID.name)
        folder = table_folder(call, call.required("-hostdb"), "hostdb")
        source = table_folder(call, call.required("-crawldb"), "crawldb") if call.has("-crawldb") else None
    else:
        (crawl := crawl_by_id(call)).require()
        folder, source = crawl.hostdb, crawl.crawldb
    if not (source or call.has("-tophosts") or HostDb.exists(folder)):
        raise InputError(f"there is no hostdb at {folder}: give -crawldb or -tophosts to begin one")
    with job_for(call) as job, ExitStack() as held:
        sources = Sources(
            held.enter_context(CrawlDb.read(source)).check_fully() if source else None,
            held.enter_context(LinkDb.read(folder.parent / "linkdb")) if call.has("-linkDb") else None,
            call.text("-tophosts"),
            has_scores=True,
        )
        hostdb = held.enter_context(HostDb.write(folder, create=True))
        result = update_host_stats(job, hostdb, sources, least_urls=least)
    tell_rejected("UpdateHostDb", result.report)
    for answer, names in sorted(job.notes.items()):
        tell(f"UpdateHostDb: {counted(names, 'name')} {answer}")
    tell(f"UpdateHostDb: {counted(result.hosts, 'host')} in {folder}")
