"""An export's folder, and the tasks that fill it."""

from __future__ import annotations

import gzip
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TypeVar

from nutchscrapy.errors import InputError
from nutchscrapy.readers.output import new_folder
from nutchscrapy.steps.executor import Step
from nutchscrapy.steps.job import Job
from nutchscrapy.store.dataset import Dataset
from nutchscrapy.store.files import Folder
from nutchscrapy.store.stored_pages import Shard

R = TypeVar("R")

# On S3 the folder cannot appear all at once, so this comes last.
FINISHED = "_SUCCESS"
_DRAFT = ".draft-"
_SHARDS_IN_FLIGHT = 128
_UPLOADS_IN_FLIGHT = 8
_GZIP_LEVEL = 5


class Output(Dataset):
    """It lends a step its scratch space, so that the crawl is only read. It has no manifest."""

    kind = "export"

    def put(self, name: str, pieces: Iterable[bytes], *, sync: bool = True) -> None:
        """Write a file that has its name only once it is whole, even if its task runs twice at once."""
        if self.folder.is_remote:
            self.folder.write(name, pieces)
            return
        draft, path = f"{self.scratch}/{secrets.token_hex(8)}", f"{self.folder}/{name}"
        # Strings, since a Path would cost more than a small file does.
        with open(draft, "wb") as file:  # noqa: PTH123
            file.writelines(pieces)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        try:
            os.rename(draft, path)  # noqa: PTH104
        except FileNotFoundError:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(draft).rename(path)

    def put_many(self, files: Iterable[tuple[str, bytes]]) -> None:
        if not self.folder.is_remote:
            for name, data in files:
                self.put(name, [data], sync=False)
            return
        with ThreadPoolExecutor(_UPLOADS_IN_FLIGHT) as pool:
            list(pool.map(lambda file: self.put(file[0], [file[1]]), files))


@contextmanager
def writing(job: Job, target: Folder) -> Iterator[Step[Output]]:
    """A step that fills `target`, which is not there unless all goes well."""
    with _new_or_empty(target) as draft:
        output = Output(draft)
        with Step.begin(job, output) as step:
            yield step
        job.close()
        output.scratch.delete_all()
        if target.is_remote:
            output.put(FINISHED, [])


def each_shard(
    step: Step[Output], task: Callable[[Step[Output], Shard], R], shards: Iterator[Shard]
) -> Iterator[R]:
    while wave := list(islice(shards, _SHARDS_IN_FLIGHT if step.is_on_cluster else 1)):
        yield from step.each(task, zip(wave))


def gzipped(data: bytes) -> bytes:
    """One member of a gzip file."""
    return gzip.compress(data, _GZIP_LEVEL, mtime=0)


@contextmanager
def _new_or_empty(target: Folder) -> Iterator[Folder]:
    """Scripts often make the folder first. It stays, since it may be a mount point or someone else's."""
    if target.is_remote or not (target.path.is_dir() and _is_empty(target)):
        with new_folder(target) as draft:
            yield draft
        return
    draft = target / f"{_DRAFT}{secrets.token_hex(6)}"
    try:
        draft.make()
        yield draft
        if not _is_empty(target):
            raise InputError(f"{target} was filled by something else meanwhile")
        for name in draft.names():
            (draft.path / name).rename(target.path / name)
    finally:
        draft.delete_all()


def _is_empty(folder: Folder) -> bool:
    return all(name.startswith(_DRAFT) or name == "lost+found" for name in folder.names(hidden=True))
