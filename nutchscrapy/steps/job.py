"""What every batch step needs besides its files."""

from __future__ import annotations

import ctypes
import gc
import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import duckdb
import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError, NutchError, StorageError
from nutchscrapy.scoring.chain import Scoring
from nutchscrapy.scoring.schedules import FetchSchedule, schedule_for
from nutchscrapy.store import sql
from nutchscrapy.store.dataset import Dataset
from nutchscrapy.store.files import failed_read
from nutchscrapy.urls.rules import UrlRules

if TYPE_CHECKING:
    from nutchscrapy.steps.dask.cluster import Cluster


class Job:
    """The settings, URL rules and query engine that a command's or a crawl's steps share."""

    def __init__(self, config: Config) -> None:
        self.config = config
        # Why links were dropped, and anything else that the summary should count.
        self.dropped: Counter[str] = Counter()
        self.notes: Counter[str] = Counter()
        self._engine: sql.Database | None = None
        self._spill_name, self._spill = f"spill-{secrets.token_hex(6)}", ""
        self._running: set[sql.Database] = set()

    @cached_property
    def rules(self) -> UrlRules:
        return UrlRules.from_config(self.config)

    @cached_property
    def scoring(self) -> Scoring:
        return Scoring(self.config)

    @cached_property
    def schedule(self) -> FetchSchedule:
        return schedule_for(self.config)

    @cached_property
    def cluster(self) -> Cluster | None:
        if not self.config.dask_scheduler:
            return None
        try:
            from nutchscrapy.steps.dask.cluster import Cluster
        except ModuleNotFoundError as error:
            raise InputError("step.dask.scheduler needs Dask: pip install 'nutchscrapy[cluster]'") from error
        return Cluster(self.config.dask_scheduler)

    @contextmanager
    def queries(self, locked: Dataset) -> Iterator[sql.Database]:
        """A connection with temporary tables of its own. The first dataset given lends the room to spill."""
        spill = locked.scratch / self._spill_name
        if self._engine is None:
            self._engine, self._spill = (
                sql.connect(spill.path.absolute(), self.config.memory_mb),
                spill.location,
            )
        locked.scratch.make()
        if spill.location == self._spill:
            spill.path.mkdir(exist_ok=True)  # a new writer removes it, and DuckDB would make it only once
        with self._engine.cursor() as db:
            self._running.add(db)
            try:
                yield db
            finally:
                self._running.discard(db)

    def release_memory(self) -> None:
        """Between steps. DuckDB gives back what its queries have freed only when it is closed."""
        if self._engine is not None and not self._running:
            spill = Path(sql.value(self._engine, "select current_setting('temp_directory')"))
            self._engine.close()
            self._engine = sql.connect(spill, self.config.memory_mb)
        gc.collect()  # a crawl's thresholds leave old cycles alone
        release_freed_memory()

    def interrupt(self) -> None:
        """Make a step that is running in another thread fail soon."""
        for db in list(self._running):
            sql.interrupt(db)

    def close(self) -> None:
        if cluster := vars(self).pop("cluster", None):
            cluster.close()
        if self._engine is not None:
            self._engine.close()
            self._engine = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def explained(error: BaseException) -> NutchError | None:
    """A failure of the input or the machine, as one line. None means a fault of ours."""
    if isinstance(error, NutchError):
        return error
    if failure := failed_read(error):
        return failure
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return StorageError(f"{where}{error.strerror or error}")
    if isinstance(error, duckdb.OutOfMemoryException):
        return StorageError(f"{first_line(error)}: free some disk, or raise step.memory.mb")
    if isinstance(error, duckdb.OperationalError | duckdb.InvalidInputException | pa.ArrowIOError):
        return StorageError(first_line(error))
    return None


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0]


def release_freed_memory() -> None:
    """Arrow, the C library and DuckDB each keep what they have freed, and cannot use each other's."""
    pa.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc only
        trim(0)
