"""The hostdb's statistics, with one record for each host, and the table of sitemaps."""

from __future__ import annotations

from collections.abc import Iterable

import pyarrow as pa

from nutchscrapy.status import SITEMAP_LINE, Status
from nutchscrapy.store import sql
from nutchscrapy.store.files import Folder
from nutchscrapy.store.schemas import METADATA, TEXT, TIME
from nutchscrapy.store.table import HostDb, Table

# In the order in which readhostdb prints them.
COUNTED = {
    "unfetched": Status.DB_UNFETCHED,
    "fetched": Status.DB_FETCHED,
    "gone": Status.DB_GONE,
    "redir_temp": Status.DB_REDIR_TEMP,
    "redir_perm": Status.DB_REDIR_PERM,
    "not_modified": Status.DB_NOTMODIFIED,
}
RECORDS = " + ".join(COUNTED)
IS_FETCHED = f"status in ({Status.DB_FETCHED}, {Status.DB_NOTMODIFIED})"
_STATISTICS = r"""map_from_entries(list_transform(string_split(statistics, e'\n')[:-2],
    lambda line: (split_part(line, e'\t', 1), split_part(line, e'\t', 2))))"""
ALL_METADATA = sql.overlaid(_STATISTICS, "metadata")

HOST_STATS = pa.schema(
    {
        "host": TEXT,
        **dict.fromkeys(COUNTED, pa.int64()),
        "connection_failures": pa.int64(),
        "homepage": TEXT,
        # Lines of `key TAB value`. A map takes several times as long to pass through a step.
        "statistics": TEXT,
        "inlinks": pa.map_(TEXT, pa.int64()),
        "outlinks": pa.map_(TEXT, pa.int64()),
        "dns_failures": pa.int32(),
        "last_check": TIME,
        "injected": pa.bool_(),
        "score": pa.float32(),
        "metadata": METADATA,
    }
)

SITEMAPS = pa.schema(
    {
        "url": TEXT,
        "host": TEXT,
        "places": pa.list_(TEXT),
        "level": pa.int16(),
        "hops": pa.int16(),
        "seed": pa.bool_(),
        "vouched": pa.bool_(),
        "wanted": pa.bool_(),
        "read_time": TIME,
        "kind": TEXT,
        "entries": pa.int32(),
        "outside": pa.int32(),
        "problem": TEXT,
    }
)


class SitemapDb(Table):
    kind = "sitemaps"
    schema = SITEMAPS
    key = "url"


def sitemaps_beside(crawldb: Folder) -> Folder:
    return crawldb.parent / "sitemaps"


def host_stats_parts(hostdb: HostDb) -> range:
    return range(hostdb.state.get("census_partitions", 0))


def host_stats(hostdb: HostDb, parts: Iterable[int] | None = None) -> str:
    """SQL for the records of some of the host statistics' partitions, or of all."""
    chosen = host_stats_parts(hostdb) if parts is None else parts
    return sql.parquet([path for part in chosen for path in hostdb.paths(f"census-{part}")], HOST_STATS)


def host_stats_size(hostdb: HostDb) -> int:
    return sum(hostdb.count(f"census-{part}") for part in host_stats_parts(hostdb))


def hostdb_view(hostdb: HostDb) -> str:
    return f"""(
        select origin, host, epoch_ms(nullif(paused_until, 0)) as paused_until, crawl_delay, failed_rounds,
            epoch_ms(nullif(failing_since, 0)) as failing_since, problem,
            string_split(robots, {sql.quote(SITEMAP_LINE)})[2:] as sitemaps,
            {", ".join(COUNTED)}, {RECORDS} as records, connection_failures, dns_failures,
            epoch_ms(nullif(last_check, 0)) as last_check, score, homepage,
            {ALL_METADATA} as metadata, inlinks, outlinks
        from {hostdb.rows()} full join {host_stats(hostdb)} using (host))"""


def sitemaps_view(sitemaps: SitemapDb) -> str:
    return f"""(
        select url, host, kind, epoch_ms(nullif(read_time, 0)) as read_time, entries, outside, problem, wanted
        from {sitemaps.rows()})"""
