"""The webgraph command."""

from __future__ import annotations

import math
from contextlib import ExitStack

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.commands._graph import GRAPH, graph_folder
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import folder_for, job_for
from nutchscrapy.cli.segments import DIR, GivenSegments, tell_skipped
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.errors import InputError
from nutchscrapy.text import counted

SYNTAX = Syntax(
    Group.ANALYSE,
    "build or update the web graph from parsed segments",
    ("-webgraphdb <db> (-segment <segment>... | -segmentDir <segments>) [-normalize] [-filter]",),
    "-webgraphdb crawl/webgraphdb -segmentDir crawl/segments",
    (
        GRAPH,
        Flag("-segment", "use these segments", "<segment>...", repeats=True),
        Flag("-segmentDir", "use every segment in this folder", "<segments>", repeats=True),
        Flag("-normalize", "normalise both ends of every link, old and new"),
        Flag("-filter", "apply the URL filters to them"),
    ),
)

_STEP = "WebGraphDb"


def run(call: Call) -> None:
    named = call.flags.get("-segment", []) + call.positionals(more=math.inf if call.has("-segment") else 0)
    folders = call.flags.get("-segmentDir", [])
    if not (named or folders):
        raise InputError("name segments with -segment, or a folder of them with -segmentDir")

    from nutchscrapy.steps.graph.store import WebGraph
    from nutchscrapy.steps.graph.webgraph import webgraph

    with job_for(call) as job, ExitStack() as stack:
        parents = [
            *(folder_for(call, each) for each in folders),
            *(folder_for(call, location).parent for location in named),
        ]
        for folder in {folder.location: folder for folder in parents if folder.exists()}.values():
            stack.enter_context(folder.watched())
        given = GivenSegments.of(Call(call.command, flags={DIR.name: folders}), named)
        given.require_named(lambda segment: segment.parse_version, "parsed", "parse")
        graph = stack.enter_context(WebGraph.write(graph_folder(call), create=True))
        segments = stack.enter_context(given.restored(job, newest_only=True))
        read = webgraph(job, graph, segments, normalize=call.has("-normalize"), filter=call.has("-filter"))
    tell_skipped(_STEP, "not parsed", [segment for segment in given.all if not segment.parse_version])
    nodes, links = counted(graph.count("nodes"), "node"), counted(graph.count("links"), "link")
    tell(f"{_STEP}: {counted(len(read), 'segment')} read, {nodes} and {links} in all")
    if not graph.count("nodes"):
        tell(f"{_STEP}: {graph.why_empty()}")
