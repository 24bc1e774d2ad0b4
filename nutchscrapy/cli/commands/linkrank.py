"""The linkrank command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.commands._graph import GRAPH, graph_folder
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import job_for
from nutchscrapy.cli.syntax import Group, Syntax
from nutchscrapy.text import counted

SYNTAX = Syntax(
    Group.ANALYSE,
    "score the web graph's pages by their links",
    ("-webgraphdb <db>",),
    "-webgraphdb crawl/webgraphdb",
    (GRAPH,),
)


def run(call: Call) -> None:
    call.positionals()

    from nutchscrapy.steps.graph.linkrank import linkrank
    from nutchscrapy.steps.graph.store import WebGraph

    with job_for(call) as job, WebGraph.write(graph_folder(call)) as graph:
        linkrank(job, graph)
    iterations = counted(job.config.rank_iterations, "iteration")
    tell(f"LinkRank: {counted(graph.count('nodes'), 'node')} scored in {iterations}")
