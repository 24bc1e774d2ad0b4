"""Nutch's dump and warc: the bodies that segments hold, whatever has become of their pages."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, groupby

from nutchscrapy.exporting.formats import with_bodies, write_warc
from nutchscrapy.exporting.output import Output, each_shard, writing
from nutchscrapy.exporting.warc import Warc
from nutchscrapy.status import Status
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.job import Job
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.files import Folder
from nutchscrapy.store.stored_pages import HAS_BODY, PLACE, Shard, Stored, count_bodiless

Naming = Callable[[str, int], str]
# A file's segment, name and URL.
_Dumped = tuple[str, str, str]

_NUTCH_NAME = "part-r-{:05}.seg-00000.attempt-00000.warc"
_DUMPED_AT_ONCE = 10_000


def write_warcs(job: Job, stored: Stored, target: Folder, warc: Warc, *, only_successes: bool) -> int:
    """Write a record for every body, and count them."""
    fetches = stored.fetches(with_parses=warc.parse_data or warc.parse_text)
    wanted = f"status = {Status.FETCH_SUCCESS}" if only_successes else HAS_BODY
    with writing(job, target) as step:
        shards = stored.shards(
            step.db, f"select {PLACE} from {fetches} where {wanted}", job.config.shard_pages
        )
        written = sum(each_shard(step, partial(write_warc, warc=warc, pattern=_NUTCH_NAME), shards))
        count_bodiless(step.db, written)
    return written


def dump(job: Job, stored: Stored, target: Folder, naming: Naming, mime_types: Collection[str]) -> int:
    """Write each URL's newest body of these types, or of any, to a file. Count the files."""
    is_wanted = f"content_type in ({', '.join(map(sql.quote, mime_types))})" if mime_types else "true"
    with writing(job, target) as step:
        sql.keep(
            step.db, "bodies", f"from {stored.fetches(with_parses=False)} where {HAS_BODY} and {is_wanted}"
        )
        newest = f"""
            select {PLACE}, row_number() over (partition by md5_number(url) order by position) - 1 as twin
            from bodies where position in (select max(position) from bodies group by url)"""
        shards = stored.shards(step.db, newest, _DUMPED_AT_ONCE)
        dumped = chain.from_iterable(each_shard(step, partial(_dump, naming=naming), shards))
        counts: list[int] = []
        unlisted = {segment.name for segment in stored.segments}
        for segment, files in groupby(dumped, key=lambda file: file[0]):
            step.table.put(_list_name(segment), _listing(target.location, files, counts))
            unlisted.remove(segment)
        step.table.put_many((_list_name(segment), b"{}") for segment in unlisted)
        count_bodiless(step.db, sum(counts))
    return sum(counts)


def type_counts(db: sql.Database, stored: Stored) -> dict[str, int]:
    fetches = stored.fetches(with_parses=False)
    query = f"select content_type, count(*) from {fetches} where {HAS_BODY} group by all order by all"
    return dict(db.execute(query).fetchall())


def type_statistics(counts: Mapping[str, int], mime_types: Collection[str]) -> Iterator[str]:
    """In Nutch's layout."""
    filtered = {name: count for name, count in counts.items() if name in mime_types or not mime_types}
    yield "Dumper File Stats: "
    yield from _type_table("TOTAL Stats:", counts, "Total count")
    if filtered:
        yield from _type_table("\nFILTERED Stats:", filtered, "Total filtered count")
    yield ""


def _type_table(heading: str, counts: Mapping[str, int], total: str) -> list[str]:
    rows = (f'    {{"mimeType":{json.dumps(name)},"count":"{count}"}}' for name, count in counts.items())
    return [heading, "[", *rows, "]", f"{total}: {sum(counts.values())}"]


def _dump(step: Step[Output], shard: Shard, naming: Naming) -> list[_Dumped]:
    dumped: list[_Dumped] = []
    for pages in map(with_bodies, shard.pages(["body"])):
        rows = schemas.rows_of(pages, ("segment", "url", "twin"))
        files = [(segment, naming(url, twin), url) for segment, url, twin in rows]
        step.table.put_many((file[1], body.as_py()) for file, body in zip(files, pages["body"], strict=True))
        dumped += files
    return dumped


def _list_name(segment: str) -> str:
    return f"{segment}_filenameToUrl.json"


def _listing(folder: str, files: Iterable[_Dumped], counts: list[int]) -> Iterator[bytes]:
    """A JSON object from each file's full path to its URL. Its length is added to `counts`."""
    count = 0
    for count, (_, name, url) in enumerate(files, 1):
        yield f"{',' if count > 1 else '{'}{json.dumps(f'{folder}/{name}')}:{json.dumps(url)}".encode()
    yield b"}"
    counts.append(count)
