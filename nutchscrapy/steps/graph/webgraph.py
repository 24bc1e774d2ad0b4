"""webgraph: each page's newest links, and the nodes at their ends."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.config.properties import PROPERTIES
from nutchscrapy.status import LinkKind, Status
from nutchscrapy.steps import upkeep
from nutchscrapy.steps.executor import Source, Step
from nutchscrapy.steps.fetchlist import is_held
from nutchscrapy.steps.graph.sites import authority, load_sites, page
from nutchscrapy.steps.graph.store import SCHEMAS, WebGraph
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.page_files import PageFile, bundled, files_holding
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.segment import Segment

_LIMITS = ("graph_ignore_host", "graph_ignore_domain", "graph_limit_domain")
_LEFT = f"{Status.FETCH_GONE}, {Status.FETCH_REDIR_TEMP}, {Status.FETCH_REDIR_PERM}"
# A version's `source` is the number of its segment, or one of these.
_GRAPH, _NO_LINKS = -1, -2


def webgraph(
    job: Job, graph: WebGraph, segments: list[Segment], *, normalize: bool = False, filter: bool = False
) -> list[Segment]:
    """Bring the graph up to date with segments, given oldest first. Return those that were read."""
    config = job.config
    limits = [PROPERTIES[name].name for name in _LIMITS if getattr(config, name)]
    choices = [limits, config.graph_limit_page, config.graph_delete_gone, normalize, filter]
    # The URL rules may have changed, and let through what they refused before.
    is_alike = graph.state.get("choices") == choices and not (normalize or filter)
    seen: dict[str, int] = graph.state.get("applied", {}) if is_alike else {}
    fresh = [each.check_fully() for each in segments if each.parse_version > seen.get(each.identity, 0)]
    if is_alike and not fresh:
        return []
    with Step.begin(job, graph) as step:
        _choose_versions(step, fresh, normalize, filter)
        task = partial(_save_links, normalize=normalize, filter=filter)
        links = step.map(task, zip(bundled(_files_to_read(step, fresh))))
        pages = graph.save_query(step.db, "pages", "select url, segment from chosen")
        step.db.execute("drop table chosen")
        graph.stage({"pages": [pages], "links": [file for file in links if file.rows]})
        groups = step.tasks_for(graph.count("links"))
        ends = [partial(_ends, files=files) for files in graph.shares("links", groups)]
        graph.stage({"nodes": step.map(_save_nodes, zip(step.regroup("ends", ends, "url", groups)))})
    graph.commit(
        applied=seen | {segment.identity: segment.parse_version for segment in fresh},
        choices=choices,
        ignored=limits if config.graph_ignore_host or config.graph_ignore_domain else [],
        ranked=False,
    )
    return fresh


def _choose_versions(step: Step[WebGraph], segments: list[Segment], normalize: bool, filter: bool) -> None:
    """Fill `chosen` with where each page's newest links are."""
    db, job = step.db, step.job
    known = f"select url as given, segment, {_GRAPH} as source from {step.table.rows('pages')}"
    sql.keep(db, "versions", known)
    for source, segment in enumerate(segments):
        rows = f"select url, segment, {source} from {segment.rows('parse')} where parsed"
        if job.config.graph_delete_gone:
            rows += f"""
                union all select url, segment, {_NO_LINKS} from {segment.rows("fetch")}
                where status in ({_LEFT}) and not {is_held(db, [segment])}"""
        db.execute(f"insert into versions {rows}")
    versions = "(select *, given as url from versions)"
    if normalize or filter:
        upkeep.find_changes(db, "select given from versions", job.rules, normalize=normalize, filter=filter)
        versions = upkeep.with_changes(versions, "url")
    order = f"segment desc, source = {_GRAPH}, source desc, given"
    newest = f"from {versions} qualify row_number() over (partition by url order by {order}) = 1"
    sql.keep(db, "chosen", f"{newest} order by source")
    db.execute("drop table versions")


def _files_to_read(step: Step[WebGraph], segments: list[Segment]) -> Iterator[PageFile]:
    for source, dataset in enumerate([step.table, *segments], _GRAPH):
        pages = f"select given, url from chosen where source = {source}"
        yield from files_holding(step.db, dataset, "links", "from_url", pages)


def _save_links(step: Step[WebGraph], bundle: list[PageFile], normalize: bool, filter: bool) -> DataFile:
    db, config = step.db, step.job.config
    numbered = [
        each.pages.append_column("file", pa.repeat(n, len(each.pages))) for n, each in enumerate(bundle)
    ]
    described = f"select file, given, url, {authority('url')} as authority from {{}}"
    sql.put(db, "create or replace temp table linking as", pa.concat_tables(numbered), described.format)
    files = " union all ".join(_outlinks(each, number) for number, each in enumerate(bundle))
    links = f"(from ({files}))"
    if normalize or filter:
        targets = f"select to_url from {links}"
        upkeep.find_changes(db, targets, step.job.rules, normalize=normalize, filter=filter)
        links = upkeep.with_changes(links, "to_url")
    # This spares most links the joins.
    is_far = "to_authority != authority" if config.graph_ignore_host or config.graph_ignore_domain else "true"
    found = f"""
        select linking.rowid as page, to_url, position, {authority("to_url")} as to_authority, authority
        from {links} link join linking on link.file = linking.file and from_url = given where {is_far}"""
    sql.keep(db, "found", found)
    load_sites(db, "select authority from linking union all select to_authority from found")
    kept = f"""
        select url as from_url, to_url from found join linking on page = linking.rowid
        where found.rowid in ({_counted(config)})"""
    return step.table.save_query(db, "links", kept)


def _outlinks(held: PageFile, number: int) -> str:
    is_segment = isinstance(held.dataset, Segment)
    schema = schemas.LINKS if is_segment else SCHEMAS["links"]
    rows = sql.parquet([held.dataset.path(held.file)], schema, numbered=True)
    wanted = f"kind = {LinkKind.OUTLINK}" if is_segment else "true"
    return (
        f"select {number} as file, from_url, to_url, file_row_number as position from {rows} where {wanted}"
    )


def _counted(config: Config) -> str:
    """SQL for the rowids of the links in `found` that count."""
    tests = ["true"]
    tests += ["here.host != there.host"] * config.graph_ignore_host
    tests += ["here.domain != there.domain"] * config.graph_ignore_domain
    rivals = page("to_url") if config.graph_limit_page else "to_url"
    if config.graph_limit_domain:
        rivals = "there.domain"
    # Nutch keeps whichever its unstable sort leaves first, mostly the last. A home page speaks for its site.
    is_home = "strlen(to_url) <= strlen('https:///') + strlen(to_authority) and ends_with(to_url, '/')"
    return f"""
        select arg_max(found.rowid, position + if({is_home}, 1::bigint << 40, 0)) from found
        join sites here on here.authority = found.authority join sites there on there.authority = to_authority
        where {" and ".join(tests)} group by page, {rivals}"""


def _ends(step: Step[WebGraph], files: list[DataFile]) -> str:
    links = step.table.rows("links", files)
    return f"""
        select to_url as url, 1::bigint as inlinks, 0::bigint as outlinks from {links}
        union all select from_url, 0, count(*) from {links} group by from_url"""


def _save_nodes(step: Step[WebGraph], ends: Source) -> DataFile:
    totals = "sum(inlinks)::integer as inlinks, sum(outlinks)::integer as outlinks"
    nodes = f"select url, {totals}, 0::float as score from {ends(step)} group by url"
    return step.table.save_query(step.db, "nodes", nodes)
