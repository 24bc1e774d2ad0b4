"""A task on a worker: what it is given, and what comes back from it."""

from __future__ import annotations

import pickle
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError, NutchError, StorageError
from nutchscrapy.scoring.chain import Scoring
from nutchscrapy.scoring.schedules import FetchSchedule
from nutchscrapy.steps.dask.shipping import pack
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.job import Job, explained, first_line
from nutchscrapy.store import sql
from nutchscrapy.store.dataset import Dataset
from nutchscrapy.store.exchange import Exchange, Run
from nutchscrapy.store.files import Folder
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.urls.rules import UrlRules

# An empty file in the step's shared folder. A copy of the crawl, or another at the same path, lacks it.
SIGN = "sign"
_PLUGINS = {"rules": "URL rules", "scoring": "scoring filters", "schedule": "fetch schedule"}


@dataclass(frozen=True, slots=True)
class Order:
    """What all the tasks of one map share."""

    task: Callable[..., Any]
    table: Dataset
    now: int
    shared: Folder
    exchanges: list[Exchange]
    broadcast: dict[str, pa.Table]
    plugins: dict[str, bytes | NutchError]


@dataclass(frozen=True, slots=True)
class Outcome:
    result: Any
    files: dict[str, list[DataFile]]
    state: dict[str, Any]
    added: list[tuple[pa.Schema | None, list[Run]]]
    dropped: Counter[str]
    notes: Counter[str]


def packed_plugins(job: Job) -> dict[str, bytes | NutchError]:
    """The caller's plug-ins as it has built them. A failure counts only if a task uses that one."""
    packed: dict[str, bytes | NutchError] = {}
    for name, described in _PLUGINS.items():
        try:
            packed[name] = pack(getattr(job, name))
        except NutchError as error:
            packed[name] = error
        except Exception as error:
            packed[name] = InputError(
                f"the {described} cannot be pickled ({first_line(error)}): give the plug-in a __reduce__"
            )
    return packed


def pack_order(config: Config, order: Order) -> bytes:
    return pack((config, order))


def run(packed_order: bytes, item: bytes, worker: str, local_folder: str) -> bytes:
    """Return a pickled Outcome, or a NutchError."""
    try:
        config, order = pickle.loads(packed_order)
        return pack(_outcome(config, order, pickle.loads(item), local_folder))
    except Exception as error:
        if (known := explained(error)) is None:
            raise
        return pack(type(known)(f"{known} (on the Dask worker {worker})"))


def _outcome(config: Config, order: Order, item: tuple[Any, ...], local_folder: str) -> Outcome:
    table, job = order.table, _SentJob(config, order.plugins)
    if SIGN not in order.shared.names():
        raise StorageError(f"cannot see {table.folder}: share it at the same path, or use S3 or HDFS")
    before = table.manifest
    with (
        tempfile.TemporaryDirectory(dir=local_folder) as spill,
        sql.connect(Path(spill) / "spill", config.memory_mb) as db,
    ):
        for name, rows in order.broadcast.items():
            sql.put(db, f"create temp table {name} as", rows)
        result = order.task(Step(job, db, table, order.now), *item)
    roles = {*before.files, *table.manifest.files}
    files = {role: table.files(role) for role in roles if table.files(role) != before.files.get(role, [])}
    state = {key: value for key, value in table.state.items() if (key, value) not in before.state.items()}
    added = [exchange.hand_over() for exchange in order.exchanges]
    return Outcome(result, files, state, added, job.dropped, job.notes)


class _SentJob(Job):
    def __init__(self, config: Config, plugins: dict[str, bytes | NutchError]) -> None:
        super().__init__(config)
        self._plugins = plugins

    @cached_property
    def rules(self) -> UrlRules:
        return self._unpacked("rules")  # type: ignore[no-any-return]

    @cached_property
    def scoring(self) -> Scoring:
        return self._unpacked("scoring")  # type: ignore[no-any-return]

    @cached_property
    def schedule(self) -> FetchSchedule:
        return self._unpacked("schedule")  # type: ignore[no-any-return]

    def _unpacked(self, name: str) -> Any:
        if isinstance(packed := self._plugins[name], NutchError):
            raise packed
        try:
            return pickle.loads(packed)
        except Exception as error:
            raise InputError(f"cannot load the {_PLUGINS[name]}: {first_line(error)}") from error
