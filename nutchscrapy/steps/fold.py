"""Folds runs of old small segments into one, so that a long crawl's rounds cost no more than its first."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby

from nutchscrapy import clock
from nutchscrapy.errors import LockedError
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.mergesegs import Fold, mergesegs
from nutchscrapy.store import sql
from nutchscrapy.store.changes import round_changes
from nutchscrapy.store.files import Folder
from nutchscrapy.store.segment import SCHEMAS, Segment, name_after, segments_in
from nutchscrapy.store.table import CrawlDb, LinkDb

# So many of the newest segments are left alone, and so many in a row are folded at once.
RECENT, LEAST_RUN = 48, 16
_SMALL_BYTES = 4 * 1024 * 1024
_MOST_BYTES = 64 * 1024 * 1024
_MOST_FOLDED = 512
# A longer history keeps its files, so that a fold's memory does not grow with the crawl's age.
_MOST_REWRITTEN = 1024
# Of the segments that were pruned or deleted, the crawldb remembers the newest.
_MOST_GONE = 256


def fold_segments(job: Job, crawldb: CrawlDb, linkdb: LinkDb, folder: Folder) -> int:
    """Return how many were folded. Both tables are open for writing, and have applied what they will.

    Segments that were loaded earlier must be loaded again.
    """
    applied = crawldb.state.get("applied", {})
    if not job.config.fold_segments or len(applied) < RECENT + LEAST_RUN:
        return 0
    segments = segments_in(folder, missing_ok=True)
    runs = list(_runs(segments[:-RECENT], crawldb, linkdb))
    names = {segment.name for segment in segments}
    for run in runs:
        fold = Fold(name_after(run[-1].name, names), partial(_keep_history, inputs=run))
        mergesegs(job, run, folder, fold=fold)
    _retire_inputs(crawldb, linkdb, folder, segments_in(folder, missing_ok=True) if runs else segments)
    return sum(map(len, runs))


def _runs(segments: list[Segment], crawldb: CrawlDb, linkdb: LinkDb) -> Iterator[list[Segment]]:
    """Only neighbours are folded, since a later segment's pages replace an earlier one's."""

    def kind(segment: Segment) -> tuple[object, ...] | None:
        """Folded segments are folded again only with their like, so a page is copied a few times at most."""
        is_applied = all(segment.is_applied(table.state.get("applied", {})) for table in (crawldb, linkdb))
        if not is_applied or segment.size > _SMALL_BYTES or segment.state.get("folded"):
            return None
        return segment.state.get("fold_level", 0), bool(segment.state.get("bodies_dropped"))

    for key, alike in groupby(segments, kind):
        run: list[Segment] = []
        size = 0
        for segment in alike if key else ():
            run.append(segment)
            size += segment.size
            if size > _MOST_BYTES or len(run) == _MOST_FOLDED:
                yield run
                run, size = [], 0
        if len(run) >= LEAST_RUN and any(segment.count("generate") for segment in run):
            yield run


def _keep_history(db: sql.Database, merged: Segment, inputs: list[Segment]) -> None:
    """Stage what a merge would drop: the replaced fetches, and each round's changes."""
    paths = [path for segment in inputs for path in segment.paths("fetch")]
    adopted = []
    for segment in inputs:
        if segment.count("past") > _MOST_REWRITTEN:
            adopted += merged.take(segment, "past")
        else:
            paths += segment.paths("past")
    kept = f"select url, fetch_time, status from {merged.rows('fetch')}"
    past = f"from {sql.parquet(paths, SCHEMAS['fetch'])} anti join ({kept}) using (url, fetch_time, status)"
    merged.stage(
        {
            "past": [*adopted, merged.save_query(db, "past", past)],
            "changes": [merged.save_query(db, "changes", f"from {round_changes(inputs)}")],
        },
        folded={segment.identity: segment.folder.name for segment in inputs},
        folded_at=clock.now(),
        fold_level=inputs[0].state.get("fold_level", 0) + 1,
    )


def _retire_inputs(crawldb: CrawlDb, linkdb: LinkDb, folder: Folder, segments: list[Segment]) -> None:
    """A folded segment hides its inputs from its first commit, so a kill at any point here loses nothing."""
    folds = [segment for segment in segments if segment.state.get("folded")]
    inputs = {identity for fold in folds for identity in fold.state["folded"]}
    present = {segment.identity for segment in segments}
    for table in (crawldb, linkdb):
        applied = table.state.get("applied", {}) | {fold.identity: fold.parse_version for fold in folds}
        forgotten = set(inputs)
        # A merged segment that is yet to be applied is known by the names of those that it came from.
        if present <= applied.keys():
            gone = applied.keys() - present - inputs
            accounted_for = gone.intersection(crawldb.state.get("emptied", ())) if table is crawldb else gone
            forgotten.update(sorted(accounted_for)[:-_MOST_GONE])
        table.stage(
            applied={identity: applied[identity] for identity in applied if identity not in forgotten}
        )
    crawldb.commit(
        emptied=[each for each in crawldb.state.get("emptied", ()) if each in crawldb.state["applied"]]
    )
    linkdb.commit()
    # Remote readers leave no sign, so they are given time.
    wait = folder.storage.keep_minutes * 60 * clock.SECOND if folder.is_remote else 0
    for fold in folds:
        if not (folder.is_watched() or 0 <= clock.now() - fold.state["folded_at"] < wait):
            with suppress(LockedError), Segment.write(fold.folder, guard=crawldb.guard) as segment:
                for name in segment.state["folded"].values():
                    (folder / name).discard()
                segment.commit(folded={})
