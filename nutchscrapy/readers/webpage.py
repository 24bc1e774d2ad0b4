"""Nutch 2.x's readdb: rows of the `webpage` view in its text layout."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import pyarrow as pa

from nutchscrapy.readers.java import matching_urls
from nutchscrapy.readers.streams import escaped
from nutchscrapy.status import Status
from nutchscrapy.store import sql
from nutchscrapy.store.stored_pages import PLACE, Stored
from nutchscrapy.store.webpage import SOURCES, webpage_view

VIEWS = " ".join(SOURCES)
_IN_FILES = {"headers": "headers", "content": "body", "text": "text"}
_LINKS = (("outlinks", "outlink", "from_url", "to_url"), ("linkdb", "inlink", "to_url", "from_url"))
_PAGES_AT_ONCE = 2000
# 2.x's numbers and names. It has no duplicates or orphans.
_STATUSES = {
    Status.DB_UNFETCHED: "1 (status_unfetched)",
    Status.DB_GONE: "3 (status_gone)",
    Status.DB_REDIR_TEMP: "4 (status_redir_temp)",
    Status.DB_REDIR_PERM: "5 (status_redir_perm)",
    Status.DB_NOTMODIFIED: "38 (status_notmodified)",
}
_STATUS = " ".join(f"when '{status.label}' then '{shown}'" for status, shown in _STATUSES.items())
_FIELDS = {
    "key": "id",
    "baseUrl": "baseUrl",
    "status": f"case status {_STATUS} else '2 (status_fetched)' end",
    "fetchTime": "epoch_ms(fetchTime)",
    "prevFetchTime": "coalesce(epoch_ms(prevFetchTime), 0)",
    "fetchInterval": "fetchInterval",
    "retriesSinceFetch": "retriesSinceFetch",
    "modifiedTime": "coalesce(epoch_ms(modifiedTime), 0)",
    **{name: name for name in ("protocolStatus", "signature", "title", "score", "reprUrl", "batchId")},
}


def records(
    db: sql.Database,
    stored: Stored,
    parts: Sequence[str],
    *,
    url: str | None = None,
    regex: str | None = None,
) -> Iterator[bytes]:
    """`parts` may name content, headers, links and text."""
    pieces = [f"'{name}:\t', coalesce(({value})::varchar, 'null'), '\n'" for name, value in _FIELDS.items()]
    pieces.append(_lines("map_entries(metadata)", "'metadata ' || item.key || ' : \t' || item.value"))
    rows = webpage_view(content=False, links=False, text=False)
    wanted = f"baseUrl = {sql.quote(url)}" if url else "true"
    if regex:
        wanted += f" and baseUrl in ({matching_urls(db, 'select url from crawldb', regex)})"
    head = f"concat({'' if url else 'baseUrl, chr(9), '}{', '.join(pieces)})"
    sql.keep(db, "heads", f"select baseUrl as url, {head} as head from {rows} where {wanted}")
    # Texts, bodies and lists of links are too bulky for a join, so they are added a few pages at a time.
    bulky = [column for part, column in _IN_FILES.items() if part in parts]
    is_shown = f"parsed and {bool(bulky)} and url in (select url from heads)"
    sql.keep(db, "versions", f"from {stored.fetches(with_parses=True)} where {is_shown}")
    newest = (
        f"select {PLACE} from versions where position in (select max(position) from versions group by url)"
    )
    place = "row_number() over (order by fetch_file, parse_file, fetch_row) as place"
    sql.keep(db, "heads", f"select *, {place} from heads left join ({newest}) using (url) order by place")
    if has_links := "links" in parts:
        _keep_links(db)
    for shard in stored.shards(db, "from heads where fetch_file is not null", _PAGES_AT_ONCE):
        for pages in shard.pages(bulky):
            yield _records(db, pages.select(["place", "head", "content_type", *bulky]), has_links)
    sql.keep(db, "heads", "select place, head from heads where fetch_file is null order by place")
    for pages in sql.batches(db, "heads"):
        for start in range(0, len(pages), _PAGES_AT_ONCE):
            yield _records(db, pages.slice(start, _PAGES_AT_ONCE), has_links)


def _keep_links(db: sql.Database) -> None:
    db.execute("create or replace temp table links (place bigint, kind text, other text, anchor text)")
    for view, kind, own, other in _LINKS:
        found = f"select place, '{kind}', {other}, anchor from {view} join heads on url = {own}"
        db.execute(f"insert into links {found} order by place")


def _records(db: sql.Database, pages: pa.Table, has_links: bool) -> bytes:
    rows, links = pages.to_pylist(), {}
    if has_links:
        lines = f"""
            select place, kind, concat(kind, ':\t', other, '\t', max(anchor), '\n') as line from links
            where place between {rows[0]["place"]} and {rows[-1]["place"]} group by place, kind, other"""
        joined = "array_to_string(list_sort(list(line)), '')"
        found = db.execute(f"select place, kind, {joined} from ({lines}) group by place, kind").fetchall()
        links = {(place, kind): text for place, kind, text in found}
    for row in rows:
        place = row.pop("place")
        row["head"] += "".join(links.get((place, kind), "") for _, kind, *_ in _LINKS)
    return escaped("".join(_record(**row) for row in rows).encode())


def _record(
    head: str,
    content_type: str | None = None,
    headers: str | None = None,
    body: bytes | None = None,
    text: str | None = None,
) -> str:
    for line in headers.split("\n") if headers else ():
        head += "header:\t" + line.replace(": ", "\t", 1) + "\n"
    if body is not None:
        head += (
            f"contentType:\t{content_type}\ncontent:start:\n{body.decode(errors='replace')}\ncontent:end:\n"
        )
    return head + ("" if text is None else f"text:start:\n{text}\ntext:end:\n") + "\n"


def _lines(items: str, line: str) -> str:
    return f"array_to_string(list_transform({items}, lambda item: {line} || '\n'), '')"
