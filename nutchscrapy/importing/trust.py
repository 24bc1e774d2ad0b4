"""Which imported URLs are seeds, and which may have a private address. Nutch records neither."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.net.guard import Guard
from nutchscrapy.status import HAS_CONTENT, Status
from nutchscrapy.store import sql
from nutchscrapy.store.segment import Segment, rows_of
from nutchscrapy.store.table import LinkDb

# The least that a URL other than a seed can have.
UNKNOWN_DEPTH = 2

_ANSWERED = ", ".join(map(str, (*HAS_CONTENT, Status.DB_REDIR_TEMP, Status.DB_REDIR_PERM)))
_HAS_ANSWERED = f"(status in ({_ANSWERED}) or signature is not null)"
_HOSTS = pa.schema({"host": pa.string()})
# One label, or an ending that is not in the public DNS.
_INSIDE_NAME = re.compile(r"(?i)[^.]+|.*\.(local(host|domain)?|internal|intranet|corp|home(\.arpa)?|lan)")


def inside_test(config: Config) -> Callable[[str], bool]:
    """Whether a host is plainly on a private network. No name is looked up."""
    guard = Guard(config.public_networks)

    @lru_cache(maxsize=4096)
    def is_inside(host: str) -> bool:
        if host[-1:].isdigit() or host.startswith("["):
            try:
                return guard.is_private(host.strip("[]"))
            except ValueError:
                pass
        return bool(_INSIDE_NAME.fullmatch(host))

    return is_inside


def find_seeds(db: sql.Database, config: Config, known: str, segments: list[Segment]) -> int:
    """Fill `seeds` (`url`, `host`, `injected`) from the rows of Nutch's crawldb, and count those injected."""
    answered, first_fetch, first_change, times = db.execute(f"""
        select bool_or({_HAS_ANSWERED}), min(last_fetch_time), min(nullif(modified_time, 0)),
            max(fetch_time) - min(fetch_time)
        from {known}""").fetchall()[0]
    # scoring-depth also gives depth 1 to where a seed redirects.
    found = ["depth = 1 and repr_url is null"]
    if not answered:
        found.append(f"{not times} or score = {config.injected_score}::float")
    listed = rows_of(segments, "generate")
    began = sql.value(db, f"select min(generate_time) from {listed}")
    # Before anything has been fetched, a crawldb has only seeds to list.
    if began is not None and began <= min(first_fetch or began, first_change or began):
        first_list = f"{listed} where generate_time = {began} and hops = 0"
        if not sql.count(db, f"{first_list} and (status != {Status.DB_UNFETCHED} or protocol_status != '')"):
            found.append(f"url in (select url from {first_list})")
    injected = " or ".join(f"({test})" for test in found)
    count = sql.keep(
        db, "seeds", f"select distinct url, host, true as injected from {known} where {injected}"
    )
    if count and any(segment.files("redirects") for segment in segments):
        db.execute(f"""
            insert into seeds with recursive reached (url) as (
                select url from seeds union
                select to_url from {rows_of(segments, "redirects")} join reached on from_url = url
                where starts_with(to_url, 'http'))
            select url, {sql.host_of("url")}, false from reached anti join seeds using (url)""")
    return count


def find_trusted(
    db: sql.Database, config: Config, known: str, linkdb: LinkDb, segments: list[Segment], *, public: bool
) -> str:
    """Fill `trusted` with origins, and return SQL that tells whether `{url}` may have a private address."""
    origin = sql.origin_of("url")
    sites = [f"select {origin} as origin, host from seeds where injected"]
    if not public:
        fetched = f"{rows_of(segments, 'fetch')} where status = {Status.FETCH_SUCCESS}"
        sites.append(f"select {origin}, host from {known} where {_HAS_ANSWERED}")
        sites.append(f"select {origin}, {sql.host_of('url')} from {fetched}")
    sql.keep(db, "trusted", f"select distinct * from ({' union all '.join(sites)})")
    if not public:
        is_inside = inside_test(config)
        hosts = (batch["host"].to_pylist() for batch in sql.batches(db, "trusted", "host"))
        inside = (pa.table([list(filter(is_inside, batch))], schema=_HOSTS) for batch in hosts)
        sql.load(db, "inside", _HOSTS, inside)
        if count := sql.count(db, "inside"):
            if count == sql.count(db, "trusted"):
                return "true"  # only a seed or a private page can have led to any URL
            links = f"""
                select host, to_url from {linkdb.rows()} union all
                select {sql.host_of("from_url")}, to_url from {rows_of(segments, "links", "redirects")}"""
            led_to = f"select distinct {sql.origin_of('to_url')} from ({links}) semi join inside using (host)"
            db.execute(f"insert into trusted (origin) {led_to}")
    return f"({sql.origin_of('{url}')} in (select origin from trusted))"
