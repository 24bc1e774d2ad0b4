"""Storing an unchanged page once.

The newest fetch always holds the whole page, so an old segment can be deleted or a new one copied by itself.
An older fetch of the same body gives up its body, text and links. `restore` brings them back for a reader.
"""

from __future__ import annotations

from contextlib import suppress

import pyarrow as pa

from nutchscrapy.errors import LockedError
from nutchscrapy.status import Status
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.fetchlist import is_held
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.page_files import without
from nutchscrapy.store import bodies, schemas, sql
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import Part, Segment, rows_of, segments_in
from nutchscrapy.store.table import CrawlDb

# The search reads every segment's URLs, so it waits until the new pages are this share of all.
_LEAST_NEW = 1 / 8
# A segment is rewritten once this share of its bodies' bytes can go, which bounds how often a page is copied.
_LEAST_SHARE = 1 / 4
_MOVED_PARTS: tuple[Part, ...] = ("fetch", "parse", "links")
_ROUNDS = pa.schema({"segment": pa.string(), "round": pa.int32()})


def move_unchanged(job: Job, crawldb: CrawlDb, folder: Folder) -> int:
    """Drop the older copies of unchanged pages, and count them.

    `crawldb` is open for writing, and the caller commits it. Segments that were loaded earlier must be loaded
    again.
    """
    applied, by_name = crawldb.state.get("applied", {}), dict[str, list[Segment]]()
    for segment in segments_in(folder, missing_ok=True):
        by_name.setdefault(segment.name, []).append(segment)
    # Rows name their segment, so two of one name cannot be told apart.
    segments = [each for each, *twins in by_name.values() if not twins and each.is_applied(applied)]
    new = [each for each in segments if each.name > crawldb.state.get("compared", "")]
    if len(segments) < 2 or _pages(new) <= _LEAST_NEW * _pages(segments):
        return 0
    for segment in segments:
        segment.check_as_one_of(len(segments))
    moved = 0
    with Step.begin(job, crawldb) as step:
        refetched = f"from {rows_of(new, 'generate')} where last_fetch_time is not null"
        if sql.value(step.db, f"select exists ({refetched})"):
            due = _find_copies(step.db, segments)
            for number, segment in enumerate(segments):
                if number in due or (segment.files("moved") and segment.unnamed_bytes()):
                    moved += _move(step, segment, f"from copies where round = {number}")
    crawldb.stage(compared=segments[-1].name)
    return moved


def _pages(segments: list[Segment]) -> int:
    return sum(segment.count("parse") for segment in segments)


def _find_copies(db: sql.Database, segments: list[Segment]) -> set[int]:
    """Fill `copies (round, given)` with the fetches to move, and return their rounds."""
    holding = {number: each for number, each in enumerate(segments) if each.files("parse")}
    numbered = [(segment.name, number) for number, segment in holding.items()]
    sql.load(db, "rounds", _ROUNDS, [schemas.batch_of(numbered, _ROUNDS)])
    fetches = f"""
        select round, url, segment, fetch_time, body_size, body_crc32,
            not {is_held(db, list(holding.values()))} as is_trusted
        from {rows_of(holding.values(), "fetch")} join rounds using (segment)
        where status = {Status.FETCH_SUCCESS} and body_size is not null and moved is not true"""
    parses = f"(select url, segment, signature, parsed from {rows_of(holding.values(), 'parse')})"
    sql.keep(db, "stored", f"select * exclude (segment) from ({fetches}) join {parses} using (url, segment)")
    same = f"{bodies.SAME_BODY}, signature"
    newest = f"""
        select {same}, max(round) as holder, arg_max(fetch_time, round) as time,
            arg_max(parsed, round) as has_text
        from stored where is_trusted group by all"""
    # Lists can be fetched out of turn, so a holder must be the later by its name and by the clock.
    copies = f"""
        select round, url as given, body_size, holder from stored join ({newest}) using ({same})
        where round < holder and fetch_time <= time and parsed <= has_text"""
    worthwhile = f"""
        select round from (select round, sum(body_size) as freed from found group by 1)
        join (select round, sum(body_size) as total from stored group by 1) using (round)
        where freed >= total * {_LEAST_SHARE}"""
    sql.keep(db, "found", copies)
    sql.keep(db, "copies", f"from found where round in ({worthwhile}) order by round")
    for (number,) in db.execute("select distinct holder from copies").fetchall():
        for part in _MOVED_PARTS:
            segments[number].check_fully().paths(part)  # a damaged copy must not become the only one
    return {number for (number,) in db.execute("select distinct round from copies").fetchall()}


def _move(step: Step[CrawlDb], planned: Segment, pages: str) -> int:
    """Merely opening the segment deletes the files that readers kept in place the last time."""
    with suppress(LockedError), Segment.write(planned.folder, guard=step.table.guard) as segment:
        if segment.manifest.files == planned.manifest.files and (count := sql.count(step.db, f"({pages})")):
            chosen = f"where url in (select given from ({pages}))"
            emptied = "null::blob as body, null::varchar as body_encoding, true as moved"
            records: dict[Part, str] = {
                "fetch": f"select * replace ({emptied}) from {segment.rows('fetch')} {chosen}",
                "moved": f"select {', '.join(schemas.MOVED.names)} from {segment.rows('parse')} {chosen}",
            }
            saved = {part: segment.save_query(step.db, part, rows) for part, rows in records.items()}
            segment.stage({part: without(step, segment, part, pages) for part in _MOVED_PARTS})
            step.table.check_current()
            segment.commit({part: [*segment.files(part), file] for part, file in saved.items()})
            return count
    return 0
