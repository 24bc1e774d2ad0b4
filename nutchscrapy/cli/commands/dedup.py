"""The dedup command."""

from __future__ import annotations

from dataclasses import replace

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import config_for
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.cli.tables import table_folder
from nutchscrapy.errors import InputError
from nutchscrapy.text import counted

SYNTAX = Syntax(
    Group.INDEX,
    "mark pages with the same content as duplicates",
    ("<crawldb> [-group none|host|domain] [-compareOrder <criterion>,...] [-near|-exact]",),
    "crawl/crawldb -group host",
    (
        Flag("-group", "compare only pages of one host or domain (none)", "<group>"),
        Flag("-compareOrder", "which stays (score,fetchTime,urlLength); also httpsOverHttp", "<order>"),
        Flag("-near", "also pages with nearly the same main text, or that name another as canonical"),
        Flag("-exact", "restore the pages that -near marked"),
    ),
)


def run(call: Call) -> None:
    (location,) = call.positionals("<crawldb>")

    from nutchscrapy.steps.dedup import Rule, dedup
    from nutchscrapy.steps.job import Job
    from nutchscrapy.store.table import CrawlDb

    if call.has("-near") and call.has("-exact"):
        raise InputError("give -near or -exact, not both")
    config = config_for(call)
    config = replace(config, dedup_near=config.dedup_near or call.has("-near"))
    group = call.text("-group") or config.dedup_group
    order = tuple((call.text("-compareOrder") or "").replace(",", " ").split()) or config.dedup_order
    rule = Rule.of(replace(config, dedup_group=group, dedup_order=order))
    with Job(config) as job, CrawlDb.write(table_folder(call, location, "crawldb")) as crawldb:
        marked, restored = dedup(job, crawldb, rule, only_exact=call.has("-exact"))
    tell(f"Deduplication: {counted(marked, 'document')} marked as duplicates")
    if restored:
        tell(f"Deduplication: {counted(restored, 'duplicate')} restored, having no twin left")
