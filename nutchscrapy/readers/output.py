"""The folder or file that a dump goes to, on disk, S3 or HDFS, which appears whole or not at all."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nutchscrapy.errors import InputError, StorageError
from nutchscrapy.store.files import Folder

# Hadoop's name for a job's only output file.
PART = "part-r-00000"


@contextmanager
def new_folder(target: Folder) -> Iterator[Folder]:
    """Yield a folder to fill, by `write` or at its `path`. `upload` a large file as soon as it is whole."""
    _require_absent(target, "folder")
    with _in_place(target) if target.is_remote else _drafted(target) as draft:
        yield draft


@contextmanager
def new_file(target: Folder) -> Iterator[Path]:
    """Yield the path at which to write the file that `target` names."""
    _require_absent(target, "file")
    if not target.is_remote:
        with _drafted(target, "file") as draft:
            yield draft.path / "file"
        return
    try:
        yield target.parent.path / target.name
        target.parent.upload(target.name)
    finally:
        target.parent.forget(target.name)


def write_dump(target: Folder, text: Iterable[bytes], name: str = PART) -> None:
    with new_folder(target) as draft:
        draft.write(name, text)


def _require_absent(target: Folder, kind: str) -> None:
    if (target.exists() or target.is_file()) if target.is_remote else os.path.lexists(target.path):
        raise InputError(f"{target} already exists: name a new output {kind}")


@contextmanager
def _drafted(target: Folder, result: str = "") -> Iterator[Folder]:
    """Yield a hidden folder. If all goes well it, or a file in it, takes the target's name."""
    draft = Folder(target.path.parent / f".draft-{secrets.token_hex(6)}")
    made = []
    try:
        made = draft.make()
        yield draft
        (draft.path / result).rename(target.path)
        draft.delete_all()
    except BaseException as error:
        draft.delete_all()
        for folder in made:
            folder.delete_if_empty()
        if isinstance(error, OSError) and (not error.filename or draft.path.name in str(error.filename)):
            error.filename = str(target)
        raise


@contextmanager
def _in_place(target: Folder) -> Iterator[Folder]:
    """For a remote folder. Each file appears whole, and only a kill leaves some without the rest."""
    made = []
    try:
        made = target.make()
        yield target
        target.upload_rest()
    except BaseException:
        with suppress(StorageError):
            target.delete_all()
            for folder in made:
                folder.delete_if_empty()
        raise
