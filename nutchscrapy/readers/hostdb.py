"""The hostdb's records, in readhostdb's layouts."""

from __future__ import annotations

import re
from collections.abc import Iterator

import duckdb

from nutchscrapy.errors import InputError
from nutchscrapy.readers import streams
from nutchscrapy.steps.job import first_line
from nutchscrapy.store import sql
from nutchscrapy.store.hosts import ALL_METADATA, COUNTED, HOST_STATS, RECORDS, host_stats
from nutchscrapy.store.table import HostDb
from nutchscrapy.urls import basic
from nutchscrapy.urls.hosts import host_of

_HEADER = (
    "hostname unfetched fetched gone redirTemp redirPerm notModified numRecords dnsFail cnxFail sumFail "
    "score lastCheck homepage metadata"
)
# What else a condition may use: Nutch's names.
_ALIASES = {
    "redirTemp": "redir_temp",
    "redirPerm": "redir_perm",
    "notModified": "not_modified",
    "dnsFailures": "dns_failures",
    "connectionFailures": "connection_failures",
    "numRecords": RECORDS,
    "records": RECORDS,
    "redirs": "redir_temp + redir_perm",
    "ok": "fetched + not_modified",
}
_JEXL = re.compile(r"'[^']*'|&&|\|\||!(?![=~])")
_SQL_WORDS = {"&&": " and ", "||": " or ", "!": " not "}
_ENTRY = r"translate(entry.key || ':' || entry.value, e'\t\n', '  ') || '|||'"
_GIVEN = f"array_to_string(list_transform(map_entries(given), lambda entry: {_ENTRY}), '')"
_FIELDS = ", ".join(
    [
        *COUNTED,
        "records, dns_failures, connection_failures, dns_failures + connection_failures, java_float(score)",
        "strftime(local_time(last_check), '%Y-%m-%d %H:%M:%S'), coalesce(homepage, '')",
        rf"concat(replace(replace(statistics, e'\t', ':'), e'\n', '|||'), {_GIVEN})",
    ]
)
_LINES = {
    "records": rf"concat_ws(e'\t', host, {_FIELDS})",
    "hostnames": "host",
    "homepages": "homepage",
}


def dump(db: sql.Database, hostdb: HostDb, layout: str, condition: str | None = None) -> Iterator[bytes]:
    """`layout` is records, hostnames or homepages."""
    test = _JEXL.sub(lambda found: _SQL_WORDS.get(found[0], found[0]), condition or "true")
    line = _LINES[layout]
    query = f"""
        select {line} || e'\\n' from {_records(hostdb)}
        where ({test}\n) {"and homepage is not null" if layout == "homepages" else ""} order by host"""
    try:
        db.sql(query)  # a mistake in the condition comes before any output
        if layout == "records":
            yield _HEADER.replace(" ", "\t").encode() + b"\n"
        yield from streams.text_of(db, query)
    except (duckdb.ProgrammingError, duckdb.DataError) as error:
        example = '"fetched > 10 && dnsFailures == 0"'
        raise InputError(f"-expr must be a condition, such as {example}: {first_line(error)}") from error


def record_of(db: sql.Database, hostdb: HostDb, given: str, *, named: bool) -> str:
    """`given` is a host or a URL."""
    host = host_of(basic.canonical(given if "://" in given else f"http://{given.strip()}/") or "")
    line = _LINES["records"] if named else rf"concat_ws(e'\t', {_FIELDS})"
    if found := db.execute(f"select {line} from {_records(hostdb)} where host = ?", [host]).fetchall():
        return str(found[0][0])
    raise InputError(f"{hostdb.folder} has no host {host or given!r}")


def _records(hostdb: HostDb) -> str:
    rows = host_stats(hostdb)
    if "counted" not in hostdb.state:
        # Until then, the hosts that the fetcher has met show with no counts.
        numbers = (*COUNTED, "connection_failures", "dns_failures", "last_check", "score")
        zeros = ", ".join(f"0 as {name}" for name in numbers)
        met = f"select distinct host, {zeros} from {hostdb.rows()} anti join {rows} using (host)"
        rows = f"(from {rows} union all from {sql.conformed(met, HOST_STATS)})"
    aliases = ", ".join(f"{value} as {name}" for name, value in _ALIASES.items())
    return f"(select * replace ({ALL_METADATA} as metadata), metadata as given, {aliases} from {rows})"
