"""What the crawldb and the linkdb say about each host."""

from __future__ import annotations

from typing import Any

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError
from nutchscrapy.status import Status
from nutchscrapy.steps.executor import Step
from nutchscrapy.store import sql, views
from nutchscrapy.store.hosts import COUNTED, IS_FETCHED
from nutchscrapy.store.table import CrawlDb, LinkDb

FROM_CRAWLDB = (*COUNTED, "connection_failures", "homepage", "statistics")
FROM_LINKDB = ("inlinks", "outlinks")
# A field with a value for each page, such as a title, must not make a record as large as its host.
_MOST_VALUES = 100


def counted(step: Step[Any], crawldb: CrawlDb, part: int) -> str:
    """SQL for `host` and FROM_CRAWLDB."""
    config, rows = step.job.config, crawldb.rows(part)
    counts = [f"count(*) filter (status = {status}) as {name}" for name, status in COUNTED.items()]
    spreads = [_spread(field, percentiles(config)) for field in dict.fromkeys(config.host_numeric_fields)]
    query = f"""
        select host, {", ".join(counts)}, count(*) filter (retries != 0) as connection_failures,
            concat({", ".join(spreads) or "''"}) as statistics
        from {rows} group by host"""
    for field in reversed(dict.fromkeys(config.host_string_fields)):
        query = f"""
            select * exclude (found) replace (concat(found, statistics) as statistics)
            from ({query}) left join ({_values(rows, field)}) using (host)"""
    return f"from ({query}) left join ({_homepages(rows)}) using (host)"


def percentiles(config: Config) -> list[int]:
    if not all(each.isdecimal() and int(each) <= 100 for each in config.host_percentiles):
        given = ",".join(config.host_percentiles)
        raise InputError(f"hostdb.percentiles is {given!r}, but must be whole numbers from 0 to 100")
    return sorted(set(map(int, config.host_percentiles)))


def host_links(step: Step[Any], linkdb: LinkDb, part: int) -> str:
    """SQL for the links between hosts, once for each end."""
    pairs = f"select host, {sql.host_of('to_url')} as other, count(*) as links from {linkdb.rows(part)}"
    sql.keep(step.db, "pairs", f"{pairs} group by all")
    return """
        select host, other, links, false as is_inlink from pairs
        union all select other, host, links, true from pairs"""


def linked(step: Step[Any], links: str) -> str:
    """SQL for `host` and FROM_LINKDB, from all the `host_links` of those hosts."""
    most = step.job.config.max_inlinks
    maps = (
        f"map_from_entries(list_sort(list((other, links)) filter ({test}))) as {name}"
        for name, test in zip(FROM_LINKDB, ("is_inlink", "not is_inlink"), strict=True)
    )
    return f"""
        select host, {", ".join(maps)} from (
            select host, is_inlink, other, sum(links)::bigint as links from {links} group by 1, 2, 3
            qualify row_number() over (partition by host, is_inlink order by sum(links) desc, other)
                <= {most})
        group by host"""


def _spread(field: str, wanted: list[int]) -> str:
    number = f"try_cast({views.metadata_value(field)} as float)"
    known = f"filter ({IS_FETCHED} and isfinite({number}))"
    figures = {name: f"{name}({number}) {known}" for name in ("min", "max", "avg")}
    quantiles = f"(quantile_disc({number}, {[each / 100 for each in wanted]}) {known})"
    figures |= {f"pct{each}": f"{quantiles}[{place}]" for place, each in enumerate(wanted, 1)}
    return ", ".join(
        _line(sql.quote(f"{name}.{field}"), f"({each})::float") for name, each in figures.items()
    )


def _line(key: str, value: str) -> str:
    return rf"{key} || e'\t' || {value} || e'\n'"


def _values(rows: str, field: str) -> str:
    counts = f"""
        select host, translate(value, e'\\t\\n', '  ') as value, sum(pages) as pages from (
            select host, {views.metadata_value(field)}::text as value, count(*) as pages from {rows}
            where {IS_FETCHED} and value is not null group by all)
        group by 1, 2"""
    line = _line(sql.quote(field + ".") + " || value", "pages")
    return f"""
        select host, array_to_string(arg_min({line}, (-pages, value), {_MOST_VALUES}), '') as found
        from ({counts}) group by host"""


def _homepages(rows: str) -> str:
    """A root URL that is fetched, else where one redirects. https comes before http."""
    is_moved = f"status in ({Status.DB_REDIR_TEMP}, {Status.DB_REDIR_PERM})"
    target = "nullif(regexp_extract(protocol_status, ': (https?://.*)', 1), '')"
    return f"""
        select host,
            coalesce(max(url) filter (not {is_moved}), max({target}) filter ({is_moved})) as homepage
        from {rows}
        where ({IS_FETCHED} or {is_moved} or status = {Status.DB_DUPLICATE}) and ends_with(url, '/')
            and regexp_full_match(url, '[a-z]+://[^/]*/')
        group by host"""
