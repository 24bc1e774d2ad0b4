"""Merges the old statistics with new counts and the user's hosts. The fetcher's rows stay as they are."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.steps.executor import Source, Step
from nutchscrapy.steps.host_stats import counts, dns
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.seeds import SEED_SCHEMA, SeedReport, read_seeds
from nutchscrapy.store import sql
from nutchscrapy.store.exchange import SLOTS, Exchange, Piece
from nutchscrapy.store.hosts import (
    COUNTED,
    HOST_STATS,
    RECORDS,
    host_stats,
    host_stats_parts,
    host_stats_size,
)
from nutchscrapy.store.table import CrawlDb, HostDb, LinkDb
from nutchscrapy.urls.hosts import hosts_of

_GIVEN = pa.schema([*map(HOST_STATS.field, ("host", "score", "metadata")), ("line", pa.int64())])
_LINES = pa.schema([*SEED_SCHEMA, ("line", pa.int64())])
_NAMES = pa.schema({"host": pa.string(), "clean": pa.string()})
_SUMMED = (*COUNTED, "connection_failures")
# Records hold maps, so a task can take fewer of them than of URLs.
_PARTITION_HOSTS = 100_000


@dataclass(frozen=True, slots=True)
class Sources:
    crawldb: CrawlDb | None = None
    linkdb: LinkDb | None = None
    # A file or folder of hosts, and whether a bare number after a host is its score.
    hosts: str | None = None
    has_scores: bool = False


@dataclass(slots=True)
class Updated:
    hosts: int = 0
    report: SeedReport = field(default_factory=SeedReport)


def update_host_stats(job: Job, hostdb: HostDb, sources: Sources, *, least_urls: int = 0) -> Updated:
    result = Updated()
    counts.percentiles(job.config)
    with Step.begin(job, hostdb) as step:
        given = step.exchange("given")
        if sources.hosts:
            _load_lines(step, sources, result.report)
            _send(step, _given, given, _GIVEN)
        records = _records(step, sources, given.rows)
        partitions = len(records)
        pieces = ((part, each, given.piece(part, partitions)) for part, each in enumerate(records))
        step.map(partial(_save, least_urls=least_urls), pieces)
        spare = {f"census-{part}": () for part in host_stats_parts(hostdb)[partitions:]}
        hostdb.stage(spare, census_partitions=partitions)
        if sources.crawldb:
            hostdb.stage(counted=step.now)
    hostdb.commit()
    result.hosts = host_stats_size(hostdb)
    return result


def _records(step: Step[HostDb], sources: Sources, lines: int) -> list[Source]:
    """The partitions of the new statistics, less the user's lines but with room for them."""
    config, crawldb, linkdb = step.job.config, sources.crawldb, sources.linkdb
    replaced = [*(counts.FROM_CRAWLDB if crawldb else ()), *(counts.FROM_LINKDB if linkdb else ())]
    found: list[Source] = [
        partial(_old, part=part, replaced=replaced) for part in host_stats_parts(step.table)
    ]
    has_room = _partitions_for(host_stats_size(step.table) + lines) <= len(found)
    if has_room and not (replaced or config.host_filter or config.host_normalize):
        return found
    if crawldb:
        found += [partial(counts.counted, crawldb=crawldb, part=part) for part in range(crawldb.partitions)]
    if linkdb:
        found += _link_sources(step, linkdb)
    news = step.exchange("news")
    step.map(partial(_send, out=news, schema=HOST_STATS), zip(found))
    partitions = _partitions_for(news.rows + lines)
    return [partial(_merged, piece=news.piece(part, partitions)) for part in range(partitions)]


def _partitions_for(rows: int) -> int:
    return min(math.ceil(rows / _PARTITION_HOSTS), SLOTS)


def _load_lines(step: Step[HostDb], sources: Sources, report: SeedReport) -> None:
    assert sources.hosts
    seeds = read_seeds(
        sources.hosts,
        step.job.rules,
        report,
        storage=step.job.config.storage,
        filter=False,
        bare_scores=sources.has_scores,
    )

    def numbered() -> Iterator[pa.RecordBatch]:
        for batch in seeds:
            lines = pa.arange(report.accepted - len(batch), report.accepted)
            yield pa.record_batch([*batch.columns, lines], schema=_LINES)

    sql.load(step.db, "lines", _LINES, numbered())
    report.require_some("hosts")


def _given(step: Step[HostDb]) -> str:
    interval = """if("interval" is null, null, map {'nutch.fetchInterval': "interval"::text})"""
    # Without the basic normaliser, a query or fragment may follow the host with no slash.
    host = f"lower(split_part(split_part({sql.host_of('url')}, '?', 1), '#', 1))"
    return f"""
        select {host} as host, line, score, {sql.overlaid("metadata", interval)} as metadata
        from lines"""


def _old(step: Step[HostDb], part: int, replaced: list[str]) -> str:
    kept = ", ".join(name for name in HOST_STATS.names if name not in replaced)
    return f"select {kept} from {host_stats(step.table, [part])}"


def _link_sources(step: Step[HostDb], linkdb: LinkDb) -> list[Source]:
    links = step.exchange("links")
    step.map(partial(_send_links, linkdb=linkdb, out=links), zip(range(linkdb.partitions)))
    return [partial(_linked, piece=links.piece(part, linkdb.partitions)) for part in range(linkdb.partitions)]


def _send_links(step: Step[HostDb], part: int, linkdb: LinkDb, out: Exchange) -> None:
    out.add(step.db, counts.host_links(step, linkdb, part))


def _linked(step: Step[HostDb], piece: Piece) -> str:
    return counts.linked(step, piece.load(step.db))


def _send(step: Step[HostDb], source: Source, out: Exchange, schema: pa.Schema) -> None:
    config, rows = step.job.config, f"from {sql.conformed(source(step), schema)} where host != ''"
    if config.host_filter or config.host_normalize:
        sql.keep(step.db, "unclean", rows)
        sql.keep(step.db, "names", "select distinct host, 'http://' || host || '/' as url from unclean")
        names = (_cleaned(step.job, batch) for batch in sql.batches(step.db, "names"))
        sql.load(step.db, "clean_names", _NAMES, names)
        rows = """
            select unclean.* replace (clean as host) from unclean join clean_names using (host)
            where clean is not null"""
    out.add(step.db, rows)


def _cleaned(job: Job, names: pa.Table) -> pa.Table:
    """A host passes if its root does, by http or by https."""
    clean = partial(job.rules.clean, normalize=job.config.host_normalize, filter=job.config.host_filter)
    roots = names["url"].chunk(0)
    urls = pc.coalesce(clean(roots)[0], clean(pc.replace_substring(roots, "http:", "https:"))[0])
    return pa.table([names["host"], hosts_of(urls)], schema=_NAMES)


def _merged(step: Step[HostDb], piece: Piece) -> str:
    """SQL for one record of each host. Each source has given only the columns that it knows."""
    sums = (f"sum({name}) as {name}" for name in _SUMMED)
    # Where the normalisers have made two hosts one, the larger speaks for both.
    largest = (f"arg_max({name}, {RECORDS}) as {name}" for name in ("homepage", "statistics"))
    others = (*counts.FROM_LINKDB, "dns_failures", "last_check", "injected", "score", "metadata")
    highest = (f"max({name}) as {name}" for name in others)
    columns = ", ".join([*sums, *largest, *highest])
    return f"select host, {columns} from {_loaded(step, piece, HOST_STATS)} group by host"


def _save(step: Step[HostDb], part: int, source: Source, lines: Piece, least_urls: int) -> None:
    given = f"""
        select host, arg_max(score, line) as score, arg_max(metadata, line) as metadata
        from {_loaded(step, lines, _GIVEN)} group by host"""
    zeros = ", ".join(f"coalesce({name}, 0) as {name}" for name in (*_SUMMED, "dns_failures", "last_check"))
    joined = f"""
        select known.* replace (
            coalesce(known.host, given.host) as host, {zeros}, coalesce(given.score, known.score, 0) as score,
            injected is true or given.host is not null as injected,
            {sql.overlaid("known.metadata", "given.metadata")} as metadata)
        from ({source(step)}) known full join ({given}) given on known.host = given.host"""
    records = f"from ({joined}) where {RECORDS} >= {least_urls}"
    rows = f"from {sql.conformed(dns.checked(step, records), HOST_STATS)} order by host"
    step.table.stage({f"census-{part}": [step.table.save_query(step.db, f"census-{part}", rows)]})


def _loaded(step: Step[HostDb], piece: Piece, schema: pa.Schema) -> str:
    return piece.load(step.db) if piece.rows else sql.no_rows(schema)
