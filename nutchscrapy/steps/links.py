"""From links to the URLs they lead to."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.status import REQUEST_KEY, Status
from nutchscrapy.store import sql

HAS_REQUEST = f"metadata['{REQUEST_KEY}'] is not null"
# Whether the pass that is open has yet to fetch a row.
IS_WAITING = "(dropped is not true and coalesce(waiting, last_fetch_time is null))"


def gather_targets(db: sql.Database, links: str, config: Config) -> int:
    """Fill `targets` with one row for each URL that links lead to, and count them."""
    with targets_of(db, links, config) as targets:
        return sql.keep(db, "targets", targets)


@contextmanager
def targets_of(db: sql.Database, links: str, config: Config) -> Iterator[str]:
    """SQL for those rows. Its parts are stored first: as one query, they run out of memory at some sizes."""
    # The least of some numbers is found in half the time of the least of some URLs, and can spill to disk.
    sources = f"""
        select from_url, row_number() over (order by from_url)::integer as place
        from (select distinct from_url from {links})"""
    # The most generous depth limit wins. Null stands for the crawl's own.
    beats_default = f"max(max_depth) > {config.max_depth}" if config.max_depth >= 0 else "false"
    totals = f"""
        select to_url as url, sum(score) as score, max(score) as best, min(depth) as depth,
            if(count(max_depth) = count(*) or {beats_default}, max(max_depth), null) as max_depth,
            bool_or(seed) as seed, bool_or(vouched) as vouched, min(place) as place
        from {links} join link_sources using (from_url) where score is not null group by to_url"""
    # `distinct on` cannot spill, and every link may carry a request.
    order = f"if({HAS_REQUEST}, null, score) desc nulls first, from_url, segment desc"
    described = f"""
        select to_url as url, if({HAS_REQUEST}, from_url, null) as requester, score, repr_url, metadata
        from {links} where score is not null and (repr_url is not null or metadata is not null)
        qualify row_number() over (partition by to_url order by {order}) = 1"""
    parts = {"link_sources": sources, "link_totals": totals, "link_details": described}
    for name, query in parts.items():
        sql.keep(db, name, query)
    yield f"""
        select totals.* exclude (place), coalesce(requester, from_url) as parent,
            {sql.host_of("url")} as host, if(described.score >= best, repr_url, null) as repr_url, metadata
        from link_totals totals join link_sources using (place)
        left join link_details described using (url)"""
    db.execute(";".join(f"drop table {name}" for name in parts))


# Whether the Request that `link` brings takes the place of `old`'s. A Request changes with the page that made
# it, or passes to one that is as near to the start. Those of start() and injected URLs stay.
TAKES_REQUEST = f"""coalesce(link.{HAS_REQUEST} and (
    old.dropped or (old.parent is not null and old.kept is not true and (
        link.parent = old.parent or link.depth <= old.depth or not old.{HAS_REQUEST}))), false)"""
IS_ASKED_AGAIN = f"coalesce(old.dropped and link.{HAS_REQUEST}, false)"
PRIORITY = f"""coalesce(try_cast(
    regexp_extract(metadata['{REQUEST_KEY}'], '^{{"priority":(-?[0-9]+)', 1) as bigint), 0)"""


def with_new_request(metadata: str) -> str:
    """SQL for a known row's metadata."""
    request = f"map {{'{REQUEST_KEY}': link.metadata['{REQUEST_KEY}']}}"
    return sql.overlaid(f"({metadata})", f"if({TAKES_REQUEST}, {request}, null)")


def requested_columns(now: int, due: str = "old.fetch_time") -> str:
    """SQL for the columns of `old` that a `link` with a Request changes. A dropped row is due again."""
    return f"""
        {with_new_request("old.metadata")} as metadata,
        if({TAKES_REQUEST}, link.parent, old.parent) as parent,
        if({IS_ASKED_AGAIN}, link.depth, least(old.depth, link.depth)) as depth,
        if({IS_ASKED_AGAIN}, least({now}, {due}), {due}) as fetch_time,
        if({IS_ASKED_AGAIN}, true, old.waiting) as waiting,
        if({IS_ASKED_AGAIN}, null, old.dropped) as dropped"""


def new_rows(targets: str, config: Config, now: int | None = None) -> str:
    """SQL for the crawldb rows of targets that are seen for the first time."""
    now = clock.now() if now is None else now
    return f"""
        select *, {Status.DB_UNFETCHED} as status, {now} as fetch_time, 0 as modified_time,
            {config.fetch_interval} as fetch_interval, 0 as retries
        from {targets}"""
