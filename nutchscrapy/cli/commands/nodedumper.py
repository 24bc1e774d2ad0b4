"""The nodedumper command."""

from __future__ import annotations

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.commands._graph import GRAPH, graph_folder, needed
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import config_for, folder_for
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.errors import InputError

_OUTPUT = Flag("-output", "a new folder for the text", "<dir>")
_COLUMNS = {"-scores": "score", "-inlinks": "inlinks", "-outlinks": "outlinks"}

SYNTAX = Syntax(
    Group.ANALYSE,
    "list the web graph's pages by score, inlinks or outlinks",
    (
        "-webgraphdb <db> -output <dir> [-scores|-inlinks|-outlinks] [-topn N] "
        "[-group host|domain sum|max] [-asEff]",
    ),
    "-webgraphdb crawl/webgraphdb -output best -scores -topn 100",
    (
        GRAPH,
        _OUTPUT,
        Flag("-scores", "list linkrank's scores (the default)"),
        Flag("-inlinks", "list the numbers of inlinks"),
        Flag("-outlinks", "list the numbers of outlinks"),
        Flag("-topn", "only the N highest", "N"),
        Flag("-group", "one line for each host or domain", "host|domain sum|max"),
        Flag("-asEff", "separate with =, for Solr's ExternalFileField"),
        Flag("-asSequenceFile", refusal="the graph's nodes-*.parquet files hold the same values"),
    ),
)


def run(call: Call) -> None:
    aggregate = "".join(call.positionals(more=call.has("-group"))).lower()
    by, output = call.choice("-group", ("host", "domain")), needed(call, _OUTPUT)
    if call.has("-group") and aggregate not in ("sum", "max"):
        raise InputError(f"-group needs sum or max too, as in -group {by} sum")
    column = _COLUMNS[call.one_of(*_COLUMNS)] if any(map(call.has, _COLUMNS)) else "score"
    top_n, separator = call.count("-topn"), "=" if call.has("-asEff") else "\t"

    from nutchscrapy.readers import java
    from nutchscrapy.readers.nodedumper import Grouping, node_lines
    from nutchscrapy.readers.output import write_dump
    from nutchscrapy.steps.graph.store import WebGraph

    with java.connect(config_for(call).memory_mb) as db, WebGraph.read(graph_folder(call)) as graph:
        group = Grouping(by, aggregate) if aggregate else None
        write_dump(folder_for(call, output), node_lines(db, graph, column, top_n, group, separator))
    if not graph.count("nodes"):
        tell(f"NodeDumper: {graph.why_empty()}")
    elif column == "score" and not graph.is_ranked:
        tell(f"NodeDumper: all scores are 0 until you run `nutchscrapy linkrank -webgraphdb {graph.folder}`")
