"""nodedumper: a web graph's scores or degrees as text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from nutchscrapy.readers.streams import text_of
from nutchscrapy.steps.graph.sites import authority, load_sites
from nutchscrapy.steps.graph.store import WebGraph
from nutchscrapy.store import sql


class Grouping(NamedTuple):
    by: str  # host or domain
    aggregate: str  # sum or max


def node_lines(
    db: sql.Database, graph: WebGraph, column: str, top_n: int | None, group: Grouping | None, separator: str
) -> Iterator[bytes]:
    """`db` comes from `java.connect`."""
    nodes = graph.rows("nodes")
    rows = f"select url as name, {column}::float as value from {nodes}"
    if group:
        totals = f"select {authority('url')} as authority, {group.aggregate}({column}) as value"
        sql.keep(db, "totals", f"{totals} from {nodes} group by all")
        load_sites(db, "select authority from totals")
        rows = f"""
            select {group.by} as name, {group.aggregate}(value)::float as value
            from totals join sites using (authority) group by all"""
    if top_n or not group:
        rows += " order by value desc, name"
    if top_n and top_n < graph.count("nodes"):
        rows += f" limit {top_n}"
    if group:
        rows = f"from ({rows}) order by name"
    return text_of(db, f"select concat(name, {sql.quote(separator)}, java_float(value), '\n') from ({rows})")
