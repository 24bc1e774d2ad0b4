"""The scoreupdater command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.commands._graph import GRAPH, graph_folder, needed
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import job_for
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.cli.tables import table_folder
from nutchscrapy.text import counted

_CRAWLDB = Flag("-crawldb", "the crawldb whose scores are replaced", "<crawldb>")

SYNTAX = Syntax(
    Group.ANALYSE,
    "replace the crawldb's scores with linkrank's",
    ("-crawldb <crawldb> -webgraphdb <db>",),
    "-crawldb crawl/crawldb -webgraphdb crawl/webgraphdb",
    (_CRAWLDB, GRAPH),
)


def run(call: Call) -> None:
    call.positionals()

    from nutchscrapy.steps.graph.scoreupdater import scoreupdater
    from nutchscrapy.steps.graph.store import WebGraph
    from nutchscrapy.store.table import CrawlDb

    with (
        job_for(call) as job,
        WebGraph.read(graph_folder(call)) as graph,
        CrawlDb.write(table_folder(call, needed(call, _CRAWLDB), "crawldb")) as crawldb,
    ):
        scoreupdater(job, crawldb, graph)
    tell(f"ScoreUpdater: {counted(len(crawldb), 'URL')} scored from {counted(graph.count('nodes'), 'node')}")
