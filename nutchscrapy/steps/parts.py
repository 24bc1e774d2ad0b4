"""Cutting a fetch list into parts by site, and taking what was fetched from them back into the segment.

A part is a small segment of its own. Only the worker that it is leased to writes to it.
"""

from __future__ import annotations

import secrets
import time
from collections.abc import Callable, Mapping

import pyarrow as pa

from nutchscrapy.errors import LockedError
from nutchscrapy.steps.job import Job
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.files import Folder
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.segment import PARTS, Part, Segment

_OWNERS = pa.schema({"host": pa.string(), "owner": pa.string()})
_RESULTS: tuple[Part, ...] = ("fetch", "redirects", "parse", "links", "hosts")
# A member takes a moment to notice that its leader is dead.
_PATIENCE = 5.0


def host_counts(job: Job, segment: Segment, file: DataFile) -> dict[str, int]:
    with job.queries(segment) as db:
        listed = sql.parquet([segment.path(file)], schemas.FETCH_LIST)
        return dict(db.execute(f"select host, count(*) from {listed} group by host").fetchall())


def cut(job: Job, segment: Segment, file: DataFile, owner_of: Mapping[str, str]) -> dict[str, str]:
    """Make a part for each worker that owns some of the hosts. Return the name of each worker's."""
    made = {}
    with job.queries(segment) as db:
        sql.load(db, "owners", _OWNERS, [schemas.batch_of(list(owner_of.items()), _OWNERS)])
        listed = sql.parquet([segment.path(file)], schemas.FETCH_LIST, numbered=True)
        for owner in sorted(set(owner_of.values())):
            rows = f"from {listed} where host in (select host from owners where owner = {sql.quote(owner)})"
            made[owner] = secrets.token_hex(4)
            with Segment.write(
                segment.folder / PARTS / made[owner], create=True, guard=segment.guard
            ) as part:
                in_order = f"select * exclude (file_row_number) from ({rows}) order by file_row_number"
                part.commit(
                    {"generate": [part.save_query(db, "generate", in_order)]},
                    name=segment.name,
                    parses=segment.state["parses"],
                    bodies_dropped=segment.state["bodies_dropped"],
                    id=made[owner],
                    crawldb=part.folder.way_to(segment.crawldb_folder),
                    hops=segment.hops,
                    rechecked=segment.state.get("rechecked", False),
                )
    return made


def _take_back(segment: Segment, folder: Folder, seize: bool) -> Segment:
    give_up_at = time.monotonic() + _PATIENCE
    while True:
        try:
            return Segment.write(folder, create=True, seize=seize, guard=segment.guard)
        except LockedError:
            if time.monotonic() > give_up_at:
                raise
            time.sleep(0.05)


def adopt_all(segment: Segment, recover: Callable[[Segment], None], *, seize: bool) -> None:
    """Move each part's results into the segment, in one commit for each, and remove the part."""
    if names := (segment.folder / PARTS).names():
        segment.check_current()  # or a later leader may have cut these
    for name in names:
        folder = segment.folder / PARTS / name
        if name not in segment.state.get("adopted", ()):
            with _take_back(segment, folder, seize) as part:
                if "id" in part.state:
                    recover(part)
                    _adopt(segment, part)
        folder.discard()
    (segment.folder / PARTS).delete_if_empty()


def _adopt(segment: Segment, part: Segment) -> None:
    ours, theirs = segment.state, part.state
    segment.commit(
        {role: [*segment.files(role), *segment.take(part, role)] for role in _RESULTS},
        adopted=[*ours.get("adopted", ()), theirs["id"]],
        refreshes=ours.get("refreshes", 0) + theirs.get("refreshes", 0),
        allowed_domains=sorted({*ours.get("allowed_domains", ()), *theirs.get("allowed_domains", ())}),
    )
