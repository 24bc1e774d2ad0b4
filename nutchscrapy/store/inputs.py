"""The files in a folder that a user hands us, on disk, S3 or HDFS."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from nutchscrapy.config.areas.storage import Storage
from nutchscrapy.errors import InputError
from nutchscrapy.store.files import DEFAULT_STORAGE, Folder
from nutchscrapy.text import printable

# Hidden files, and what editors, Office and file managers leave beside the user's own.
_NOT_INPUT = re.compile(
    r"\..*|~\$.*|#.*#|.*(?:~|\.(?:bak|orig|sw[op]|tmp)|:Zone\.Identifier)|thumbs\.db|desktop\.ini|__MACOSX",
    re.IGNORECASE | re.DOTALL,
)
# Those but S3 and HDFS are named so as to be refused plainly, and not taken for a page's address.
_STORAGE_URL = re.compile(r"(s3[an]?|(web)?hdfs|viewfs|gs|abfss?|wasbs?)://", re.IGNORECASE)


class InputFile(NamedTuple):
    name: str
    # Gives a local path, to be opened at once.
    fetch: Callable[[], Path]


def is_location(text: str) -> bool:
    # Unlike Path's, these calls do not raise for an unknown user or an overlong name.
    return bool(_STORAGE_URL.match(text)) or os.path.lexists(os.path.expanduser(text))  # noqa: PTH111


def input_files(location: str, storage: Storage = DEFAULT_STORAGE) -> Iterator[InputFile]:
    """The file, or those in the folder and below it by name. Raises at once if there is neither."""
    if not is_location(location):
        raise InputError(printable(f"{location}: no such file or folder"))
    if not _STORAGE_URL.match(location):
        return _on_disk(Path(os.path.expanduser(location)), set())  # noqa: PTH111
    folder = Folder(location, storage)
    if folder.exists():
        return _remote(folder)
    if not folder.is_file():
        raise InputError(printable(f"{folder}: no such file or folder"))
    return iter([InputFile(str(folder), partial(folder.parent.fetch, folder.name))])


def _on_disk(path: Path, seen_folders: set[Path]) -> Iterator[InputFile]:
    try:
        if not path.is_dir():
            yield InputFile(str(path), lambda: path)
        elif path.resolve() not in seen_folders:
            seen_folders.add(path.resolve())
            for child in sorted(path.iterdir()):
                if not _NOT_INPUT.fullmatch(child.name):
                    yield from _on_disk(child, seen_folders)
    except OSError as error:
        raise InputError(printable(f"cannot read {path}: {error.strerror}")) from error


def _remote(folder: Folder) -> Iterator[InputFile]:
    names, files = folder.names(), folder.times()
    for name in names:
        if _NOT_INPUT.fullmatch(name):
            continue
        if name in files:
            yield InputFile(f"{folder}/{name}", partial(folder.fetch, name))
        else:
            yield from _remote(folder / name)
