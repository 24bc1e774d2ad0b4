"""Runs a step's tasks: in a loop, or on the Dask cluster that `step.dask.scheduler` names.

A task is a function `task(step, *item)`, written once for both:

    def _cut(step: Step[CrawlDb], segments: list[Segment], out: Exchange) -> None:
        out.add(step.db, f"select url, host from {rows_of(segments, 'generate')}")

    def _apply(step: Step[CrawlDb], part: int, piece: Piece) -> int:
        found = step.table.check_out(step.db, part, f"select url from {piece.load(step.db)}")
        step.table.check_in(step.db, part, "select * replace (0 as score) from old")
        return found

    with Step.begin(job, crawldb) as step:
        out = step.exchange("listed")
        step.map(partial(_cut, out=out), zip(step.shares(segments, "generate")))
        found = sum(step.map(_apply, step.pieces(out)))
    crawldb.commit()

- A task has `step.db`, `step.table`, `step.job` (the caller's Config and plug-ins) and `step.now`. It never
  reads the clock or commits, and sees the caller's temporary tables only after `step.broadcast`.
- These come back from it: its result; what it stages on `step.table`, which must be roles and keys that no
  other task of the same map stages; the rows it adds to exchanges; `job.dropped` and `job.notes`.
- It may run twice, so it writes only new files (`step.table.save_query`). One run's outcome is used.
- On a cluster, tasks, items and results are pickled. Datasets and pieces can be; SQL that names files cannot,
  so build it in the task. Bind what all tasks share, and every exchange, with `partial`, not in items.

A `Source` is a task that returns SQL. `shares` cuts segments, and `spans` a table, into items for sources;
`regroup` brings their rows together by a key, and `gather` brings them to the caller. In the loop these four
cost nothing: there is one item, and its SQL is used as it stands.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from nutchscrapy import clock
from nutchscrapy.steps.job import Job
from nutchscrapy.store import sql
from nutchscrapy.store.dataset import Dataset
from nutchscrapy.store.exchange import SLOTS, Exchange, Piece, placed_by
from nutchscrapy.store.segment import Part, Segment
from nutchscrapy.store.table import Table

if TYPE_CHECKING:
    from nutchscrapy.steps.dask.cluster import ClusterStep

D = TypeVar("D", bound=Dataset)
T = TypeVar("T", bound=Table)
R = TypeVar("R")
Source = Callable[["Step[Any]"], str]

# The most rows that a task on a cluster is given to read, and the fewest that are worth one.
MOST_TASK_ROWS = 500_000
LEAST_TASK_ROWS = 20_000


class Step(Generic[D]):
    def __init__(self, job: Job, db: sql.Database, table: D, now: int) -> None:
        self.job, self.db, self.table, self.now = job, db, table, now
        # None in the loop, and within a task.
        self._on_cluster: ClusterStep | None = None

    @classmethod
    @contextmanager
    def begin(cls, job: Job, table: D) -> Iterator[Step[D]]:
        """`table` is the dataset being written. The caller commits it."""
        with job.queries(table) as db:
            step = cls(job, db, table, clock.now())
            if job.cluster is None:
                yield step
            else:
                with job.cluster.begin_step(step) as step._on_cluster:
                    yield step

    @property
    def is_on_cluster(self) -> bool:
        return self._on_cluster is not None

    def map(self, task: Callable[..., R], items: Iterable[Sequence[Any]]) -> list[R]:
        """`task(step, *item)` for each item, with the results in that order."""
        return list(self.each(task, items))

    def each(self, task: Callable[..., R], items: Iterable[Sequence[Any]]) -> Iterator[R]:
        """As `map`, for results too large to hold together. Take them all."""
        return (
            self._on_cluster.run(task, items) if self._on_cluster else (task(self, *item) for item in items)
        )

    def broadcast(self, name: str) -> None:
        """Give later tasks a small temporary table, as it is now."""
        if self._on_cluster:
            self._on_cluster.broadcast[name] = sql.fetch(self.db, f"from {name}")

    def exchange(self, name: str) -> Exchange:
        """For rows with a `host`, which the caller or tasks add, and `pieces` gives back by partition."""
        return self._on_cluster.exchange(name) if self._on_cluster else Exchange(self.table.scratch, name)

    def parts(self: Step[T]) -> list[tuple[int]]:
        return [(part,) for part in range(self.table.partitions)]

    def pieces(self: Step[T], *exchanges: Exchange) -> Iterator[tuple[Any, ...]]:
        """Each partition that has rows in any of the exchanges, with its piece of each."""
        for (part,) in self.parts():
            pieces = [each.piece(part, self.table.partitions) for each in exchanges]
            if any(piece.rows for piece in pieces):
                yield part, *pieces

    def make_room(self: Step[T], more_rows: int = 0) -> None:
        """`Table.make_room`, with a task for each partition that is split."""
        self.table.make_room(self.db, more_rows, partial(self.map, _split))

    def tasks_for(self, rows: int) -> int:
        """Among how many tasks so many rows should be divided."""
        if not self._on_cluster:
            return 1
        busy = min(self._on_cluster.threads, rows // LEAST_TASK_ROWS)
        return min(max(1, busy, math.ceil(rows / MOST_TASK_ROWS)), SLOTS)

    def spans(self: Step[T]) -> list[range]:
        """The table's partitions, in one group for each task of a scan."""
        count = min(self.table.partitions, 2 * self._on_cluster.threads) if self._on_cluster else 1
        return [range(first, self.table.partitions, count) for first in range(count)]

    def shares(self, segments: list[Segment], *parts: Part) -> list[list[Segment]]:
        """The segments, cut so that each file of these parts is in one share. There is at least one."""
        total = sum(segment.count(part) for segment in segments for part in parts)
        if (tasks := self.tasks_for(total)) == 1:
            return [segments]
        shares: list[list[Segment]] = [[] for _ in range(tasks)]
        before = 0
        for segment in segments:
            dealt: dict[int, dict[str, list[Any]]] = {}
            for part, file in [(each, file) for each in parts for file in segment.files(each) if file.rows]:
                dealt.setdefault(before * tasks // total, {each: [] for each in parts})[part].append(file)
                before += file.rows
            for index, files in dealt.items():
                shares[index].append(copy.copy(segment))
                shares[index][-1].stage(files)
        return [share for share in shares if share]

    def regroup(self, name: str, sources: Sequence[Source], key: str, groups: int) -> list[Source]:
        """The same rows, with all that share a key in one group. Take `groups` from `tasks_for`."""
        if not self._on_cluster:
            rows = " union all ".join(f"({source(self)})" for source in sources)
            return [lambda _: f"({rows})"]
        out = self.exchange(name)
        self.map(partial(_send, out=out, key=key), zip(sources))
        return [partial(_received, piece=out.piece(group, groups)) for group in range(groups)]

    def gather(self, name: str, sources: Sequence[Source]) -> str:
        """SQL for the rows of all the sources, in no order. It is good until the name is used again."""
        return self.regroup(name, sources, "0", 1)[0](self)


def _split(step: Step[Table], part: int, ways: int) -> None:
    step.table.split(step.db, part, ways)


def _send(step: Step[Any], source: Source, out: Exchange, key: str) -> None:
    out.add(step.db, placed_by(key, source(step)))


def _received(step: Step[Any], piece: Piece) -> str:
    return f"(from {piece.load(step.db)})"
