"""prune: drops from old segments the fetches that later ones have replaced."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

import pyarrow as pa

from nutchscrapy import clock
from nutchscrapy.errors import LockedError
from nutchscrapy.status import Status
from nutchscrapy.steps.executor import Source, Step
from nutchscrapy.steps.fetchlist import is_held
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.page_files import KEYS, without
from nutchscrapy.steps.pages import update_pages
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.files import Folder
from nutchscrapy.store.pages import PageDb, pages_beside
from nutchscrapy.store.segment import Part, Segment, rows_of, segments_in
from nutchscrapy.store.table import CrawlDb

_PARTS: tuple[Part, ...] = (*KEYS, "generate")
_ROUNDS = pa.schema({"segment": pa.string(), "round": pa.int32(), "has_bodies": pa.bool_()})
# A URL keeps its newest fetch of each of these kinds.
_KINDS = ("is_fetch", "is_answer", "is_trusted", "is_success", "has_body", "is_parse")
_HALF_DISCARDED = re.compile(r"\.\d{14}(-\d+)?-[0-9a-f]{8}")


@dataclass(slots=True)
class Pruned:
    fetches: int = 0
    thinned: int = 0
    removed: int = 0
    freed_bytes: int = 0
    # Of replaced files that a reader may be using. A later prune deletes them.
    waiting_bytes: int = 0
    # The identities of the segments that have nothing left, whether or not they could be removed yet.
    emptied: list[str] = field(default_factory=list)
    # Not yet fetched, parsed and applied, or being written.
    unsettled: list[Segment] = field(default_factory=list)


def prune(job: Job, crawldb: CrawlDb, segments: Folder, age: int, *, least_share: float = 0) -> Pruned:
    """Drop the replaced fetches that are `age` milliseconds old.

    `crawldb` is open for writing; its rows are not changed. A segment is rewritten only if `least_share` of
    its fetches go. Segments that were loaded earlier must be loaded again.
    """
    result, applied = Pruned(), crawldb.state.get("applied", {})
    settled: list[Segment] = []
    for segment in segments_in(segments, missing_ok=True):
        (settled if segment.is_applied(applied) else result.unsettled).append(segment.check_fully())
    rounds = {name: number for number, name in enumerate(sorted({segment.name for segment in settled}))}
    with Step.begin(job, crawldb) as step:
        cutoff = max(step.now - age, 0)
        counts = _find_replaced(step, settled, rounds, cutoff)
        last_name = datetime.fromtimestamp(cutoff // clock.SECOND).strftime("%Y%m%d%H%M%S")
        for segment in settled:
            if segment.count("past"):
                segment = _drop_past(step, segment, cutoff, result)
            count = counts.get(rounds[segment.name], 0)
            if count and count >= least_share * segment.count("fetch"):
                _thin(step, segment, rounds[segment.name], result)
            elif segment.unnamed_bytes() or (
                _is_empty(segment) and (segment.name <= last_name or not segment.manifest.files)
            ):
                _thin(step, segment, None, result)
    if emptied := set(result.emptied).difference(known := crawldb.state.get("emptied", [])):
        crawldb.commit(emptied=[*known, *sorted(emptied)])
    for name in filter(_HALF_DISCARDED.fullmatch, segments.names(hidden=True)):
        (segments / name).delete_all()
    if result.fetches and PageDb.exists(pages_beside(segments)):
        update_pages(job, segments)
    return result


def _find_replaced(
    step: Step[CrawlDb], segments: list[Segment], rounds: dict[str, int], cutoff: int
) -> dict[int, int]:
    """Fill `replaced (round, given)`, and count its rows for each round."""
    bodiless = {segment.name for segment in segments if segment.state.get("bodies_dropped")}
    described = [(name, number, name not in bodiless) for name, number in rounds.items()]
    sql.load(step.db, "rounds", _ROUNDS, [schemas.batch_of(described, _ROUNDS)])
    step.broadcast("rounds")
    sources = [partial(_versions, segments=share) for share in step.shares(segments, "fetch", "parse")]
    groups = step.tasks_for(sum(segment.count("fetch") for segment in segments))
    by_url = step.regroup("versions", sources, "url", groups)
    replaced = step.gather("found", [partial(_replaced, versions=each, cutoff=cutoff) for each in by_url])
    sql.keep(step.db, "replaced", f"from {replaced} order by round")
    return dict(step.db.execute("select round, count(*) from replaced group by 1").fetchall())


def _versions(step: Step[CrawlDb], segments: list[Segment]) -> str:
    return f"""
        select url, round, fetch_time, true as is_fetch,
            status not in ({Status.FETCH_NOTMODIFIED}, {Status.FETCH_RETRY}) as is_answer,
            is_answer and not {is_held(step.db, segments)} as is_trusted,
            status = {Status.FETCH_SUCCESS} as is_success,
            is_success and has_bodies and moved is not true as has_body
        from {rows_of(segments, "fetch")} join rounds using (segment)
        union all by name
        select url, round, true as is_parse from {rows_of(segments, "parse")} join rounds using (segment)
        where parsed"""


def _replaced(step: Step[CrawlDb], versions: Source, cutoff: int) -> str:
    rows = versions(step)
    newest = ", ".join(f"coalesce(max(round) filter ({kind}), -1) as last_{kind}" for kind in _KINDS)
    # Lists can be fetched out of turn, and crawls from different time zones can be merged.
    newest += ", coalesce(arg_max(round, (fetch_time, round)) filter (has_body), -1) as last_by_clock"
    kept = ", ".join(f"last_{kind}" for kind in (*_KINDS, "by_clock"))
    return f"""
        select round, url as given from {rows}
        join (select url, {newest} from {rows} group by url having min(round) < max(round)) using (url)
        where fetch_time <= {cutoff} and round not in ({kept})"""


def _thin(step: Step[CrawlDb], planned: Segment, number: int | None, result: Pruned) -> None:
    """Drop a round's replaced fetches, if its number is given, and whatever readers have let go of."""
    folder, before = planned.folder, planned.unnamed_bytes() + planned.size
    with suppress(LockedError), Segment.write(folder, guard=step.table.guard) as segment:
        if segment.manifest.files == planned.manifest.files:  # or it has just been parsed again
            for part in _PARTS if number is not None else ():
                segment.stage({part: without(step, segment, part, f"from replaced where round = {number}")})
            if _is_empty(segment):
                segment.stage({role: [] for role in segment.manifest.files})
            step.table.check_current()
            segment.commit(pruned=True)
            dropped, waiting = planned.count("fetch") - segment.count("fetch"), segment.unnamed_bytes()
            result.fetches += dropped
            if not segment.manifest.files:
                result.emptied.append(segment.identity)
            result.waiting_bytes += waiting
            result.freed_bytes += max(0, before - waiting - segment.size)
            if segment.manifest.files or waiting:
                result.thinned += bool(dropped)
            else:
                folder.discard()
                result.removed += 1
            return
    result.unsettled.append(planned)


def _drop_past(step: Step[CrawlDb], planned: Segment, cutoff: int, result: Pruned) -> Segment:
    """Drop the replaced fetches that a folded segment has kept, and return it as it then is."""
    past = sql.parquet(planned.paths("past"), schemas.FETCH)
    if not (count := sql.count(step.db, f"{past} where fetch_time <= {cutoff}")):
        return planned
    with suppress(LockedError), Segment.write(planned.folder, guard=step.table.guard) as segment:
        kept = segment.save_query(step.db, "past", f"from {past} where fetch_time > {cutoff}")
        segment.commit({"past": [kept]}, pruned=True)
        result.fetches += count
        result.freed_bytes += max(0, planned.size - segment.size - segment.unnamed_bytes())
    return Segment.load(planned.folder).check_fully()


def _is_empty(segment: Segment) -> bool:
    return not any(map(segment.count, (*KEYS, "past")))
