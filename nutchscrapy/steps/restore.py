"""Giving a reader of old segments the pages that have moved on to later ones.

The body is the later fetch's copy. The text and links are parsed from it again, so they get the old fetch's
score and depth. Nothing in the crawl is changed.
"""

from __future__ import annotations

import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from nutchscrapy.status import Status
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.parse import SegmentParser, save_parsed
from nutchscrapy.store import schemas, sql, views
from nutchscrapy.store.bodies import SAME_BODY
from nutchscrapy.store.files import Folder
from nutchscrapy.store.manifest import DataFile, Manifest
from nutchscrapy.store.pages import SegmentFile, files_of, numbered_rows
from nutchscrapy.store.parquet import conform
from nutchscrapy.store.segment import Segment, rows_of, segments_in


@contextmanager
def restored(
    job: Job, segments: list[Segment], *, parse: bool = True, newest_only: bool = False, url: str = ""
) -> Iterator[list[Segment]]:
    """The segments with their moved pages, or with one `url`'s, in temporary files.

    For a reader that takes the `newest_only`, a page is left out if one of the segments holds it.
    """
    moved = [segment for segment in segments if segment.files("moved")]
    if not moved:
        yield segments
        return
    with ExitStack() as stack:
        known = {segment.identity: segment for segment in segments}
        for folder in {each.folder.parent.location: each.folder.parent for each in moved}.values():
            stack.enter_context(folder.watched())
            known = {each.identity: each for each in segments_in(folder)} | known
        if newest_only and len(known) == len(segments):
            yield segments
            return
        spare = Segment(_spare_folder(job, moved[0].folder.parent))
        stack.callback(spare.folder.delete_all)
        spare.folder.make()
        parser = stack.enter_context(closing(SegmentParser(job))) if parse else None
        files = files_of(known.values(), "fetch") + files_of(known.values(), "past")
        with views.reader(job.config.memory_mb) as db:
            wanted = f"from {rows_of(moved, 'fetch')} where moved and {sql.quote(url)} in ('', url)"
            _find_holders(db, files, wanted, segments if newest_only else [])
            whole = {each.identity: _restore(db, each, files, spare, parser) for each in moved}
        yield [whole.get(segment.identity, segment) for segment in segments]


def _spare_folder(job: Job, segments: Folder) -> Folder:
    """The crawl may be read-only, but tasks on other machines see nothing else."""
    name = f"restored-{secrets.token_hex(6)}"
    return (
        segments / f".{name}" if job.cluster else Folder(Path(tempfile.gettempdir()) / f"nutchscrapy-{name}")
    )


def _find_holders(db: sql.Database, files: list[SegmentFile], wanted: str, enough: Iterable[Segment]) -> None:
    """Fill `holders` with a file for each body that the moved rows want, and `enough` do not hold."""
    has_body = f"status = {Status.FETCH_SUCCESS} and moved is not true"
    held = f"(from {rows_of(enough, 'fetch')} where {has_body})"
    sql.keep(
        db,
        "holders",
        f"""
        select {SAME_BODY}, max(file_index) as file from {numbered_rows(files, "fetch")}
        semi join ({wanted}) using ({SAME_BODY}) anti join {held} using ({SAME_BODY})
        where {has_body} group by all""",
    )


def _restore(
    db: sql.Database, segment: Segment, files: list[SegmentFile], spare: Segment, parser: SegmentParser | None
) -> Segment:
    fetches = segment.rows("fetch")
    if not sql.keep(db, "wanted", f"from (from {fetches} where moved) join holders using ({SAME_BODY})"):
        return segment
    added: dict[str, list[DataFile]] = {"fetch": [], "parse": [], "links": []}
    for (number,) in db.execute("select distinct file from wanted order by 1").fetchall():
        holder, file = files[number]
        stored = sql.parquet([holder.check_fully().path(file)], schemas.FETCH)
        found = f"""
            select got.* replace (held.body as body, held.body_encoding as body_encoding, null as moved)
            from {stored} held join wanted got using ({SAME_BODY}) where file = {number} order by got.rowid"""
        rows = conform(sql.fetch(db, found), schemas.FETCH)
        added["fetch"].append(spare.save_table("fetch", rows))
        if parser:
            parser.allowed_domains = lambda: frozenset(segment.state.get("allowed_domains", ()))
            for part, saved in save_parsed(spare, parser.parse(rows)).items():
                added[part] += saved
    kept = segment.files("fetch")[:]
    places = (
        f"select distinct file_index from {numbered_rows(files_of([segment], 'fetch'), 'fetch')} where moved"
    )
    for (number,) in db.execute(places).fetchall():
        kept.remove(file := segment.files("fetch")[number])
        left = f"from {sql.parquet([segment.path(file)], schemas.FETCH)} anti join wanted using (url)"
        if (saved_left := spare.save_query(db, "fetch", left)).rows:
            added["fetch"].append(saved_left)
    whole = _Restored(
        segment.folder, segment.manifest, spare, {file for each in added.values() for file in each}
    )
    own = {"fetch": kept, "parse": segment.files("parse"), "links": segment.files("links")}
    whole.stage({part: [*own[part], *added[part]] for part in added} | {"moved": []})
    return whole


class _Restored(Segment):
    """A segment of which some files are in another folder."""

    def __init__(self, folder: Folder, manifest: Manifest, spare: Segment, added: set[DataFile]) -> None:
        super().__init__(folder)
        self.manifest, self._spare, self._added = manifest, spare, added

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return _Restored, (self.folder, self.manifest, self._spare, self._added)

    def path(self, file: DataFile) -> Path:
        return self._spare.path(file) if file in self._added else super().path(file)
