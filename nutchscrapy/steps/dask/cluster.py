"""The caller's side of a Dask cluster: connecting, sending tasks, and taking in their outcomes."""

from __future__ import annotations

import pickle
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import pyarrow as pa
from distributed import client as dask
from distributed.scheduler import KilledWorker

from nutchscrapy.errors import NutchError
from nutchscrapy.steps.dask import entry, tasks
from nutchscrapy.steps.dask.shipping import pack
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.job import first_line
from nutchscrapy.store import sql
from nutchscrapy.store.exchange import Exchange
from nutchscrapy.text import printable, without_credentials

R = TypeVar("R")

CONNECT_SECONDS = 10.0
# Long enough for a dead worker to be restarted, or an adaptive cluster to grow.
WORKERLESS_SECONDS = 60.0
_GLANCE_SECONDS = 0.1


class ClusterError(NutchError):
    """The Dask cluster cannot run a step."""


class Cluster:
    def __init__(self, address: str) -> None:
        self._address = address
        self._shown = printable(without_credentials(address))
        self._client: Any = None
        self.plugins: dict[str, bytes | NutchError] = {}

    @contextmanager
    def begin_step(self, step: Step[Any]) -> Iterator[ClusterStep]:
        threads = _interruptibly(step.db, self._threads)
        self.plugins = self.plugins or tasks.packed_plugins(step.job)
        on_cluster = ClusterStep(self, step, threads)
        try:
            on_cluster.shared.make()
            on_cluster.shared.create(tasks.SIGN, b"")
            yield on_cluster
        finally:
            with suppress(OSError):  # the next writer removes it
                on_cluster.shared.delete_all()

    def close(self) -> None:
        client, self._client = self._client, None
        if client:
            with suppress(OSError):
                client.close(timeout=2)

    def answers(self, db: sql.Database, order: bytes, items: list[bytes]) -> Iterator[bytes]:
        """Run a task for each item, and give what they return in order."""
        futures = _interruptibly(db, partial(self._submit, order, items))
        try:
            while futures:
                answer = _interruptibly(db, partial(self._answer, futures[0]))
                if isinstance(answer, str):
                    raise ClusterError(answer)
                futures.popleft().release()
                yield answer
        finally:
            for future in futures:
                future.release()

    def _threads(self) -> int:
        if self._client is None or self._client.status != "running":
            self.close()
            try:
                self._client = dask.Client(  # type: ignore[no-untyped-call]
                    self._address, timeout=CONNECT_SECONDS, set_as_default=False
                )
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                cause = without_credentials(first_line(error))
                raise ClusterError(f"cannot reach the Dask scheduler at {self._shown}: {cause}") from error
        with self._explaining():
            return self._wait_for_workers()

    def _wait_for_workers(self) -> int:
        deadline = time.monotonic() + WORKERLESS_SECONDS
        while not (threads := sum(self._client.nthreads().values())):
            if time.monotonic() > deadline:
                raise ClusterError(
                    f"the Dask scheduler has had no workers for {WORKERLESS_SECONDS:g} s: "
                    f"start one with `dask worker {self._shown}`"
                )
            time.sleep(_GLANCE_SECONDS)
        return int(threads)

    def _submit(self, order: bytes, items: list[bytes]) -> deque[Any]:
        # The order is part of each task: as a dependency, it would draw them all to the worker that holds it.
        enter = partial(pickle.loads(pack(entry.enter)), order=order, wanted=entry.versions())
        with self._explaining():
            return deque(self._client.map(enter, items, key="nutchscrapy", pure=False))

    def _answer(self, future: Any) -> bytes | str:
        with self._explaining():
            while not future.done():
                try:
                    future.exception(timeout=1)
                except TimeoutError:
                    self._wait_for_workers()
            return future.result()  # type: ignore[no-any-return]

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise ClusterError(
                "one task has outlived several Dask workers: see their logs, and give each of their threads "
                "300 MB more than step.memory.mb"
            ) from error
        except (OSError, CancelledError, dask.ClosedClientError) as error:
            raise ClusterError(f"lost the Dask scheduler at {self._shown}") from error


class ClusterStep:
    """One step's use of the cluster."""

    def __init__(self, cluster: Cluster, step: Step[Any], threads: int) -> None:
        self._cluster, self._step, self.threads = cluster, step, threads
        self.shared = step.table.shared / f"step-{secrets.token_hex(6)}"
        self.broadcast: dict[str, pa.Table] = {}
        self._exchanges: list[Exchange] = []

    def exchange(self, name: str) -> Exchange:
        self._exchanges.append(Exchange(self.shared, name, shared=True))
        return self._exchanges[-1]

    def run(self, task: Callable[..., R], items: Iterable[Sequence[Any]]) -> Iterator[R]:
        step, cluster, exchanges = self._step, self._cluster, list(self._exchanges)
        if not (packed := [pack(item) for item in items]):
            return
        order = tasks.Order(
            task, step.table, step.now, self.shared, exchanges, self.broadcast, cluster.plugins
        )
        for answer in cluster.answers(step.db, tasks.pack_order(step.job.config, order), packed):
            outcome = pickle.loads(answer)
            if isinstance(outcome, NutchError):
                raise outcome
            step.table.stage(outcome.files, **outcome.state)
            for exchange, added in zip(exchanges, outcome.added, strict=True):
                exchange.take_over(*added)
            step.job.dropped.update(outcome.dropped)
            step.job.notes.update(outcome.notes)
            yield outcome.result


def _interruptibly(db: sql.Database, call: Callable[[], R]) -> R:
    """Wait for a call in a way that Ctrl-C and `Job.interrupt` end. The call is then left to itself."""
    answer: Future[R] = Future()
    is_done = threading.Event()

    def work() -> None:
        try:
            answer.set_result(call())
        except BaseException as error:
            answer.set_exception(error)
        is_done.set()

    threading.Thread(target=work, daemon=True).start()
    while not is_done.wait(_GLANCE_SECONDS):
        sql.check(db)
    sql.check(db)
    return answer.result()
