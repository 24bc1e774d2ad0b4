"""What a remote store must do, and how its requests are tried again while they fail in passing."""

from __future__ import annotations

import errno
import logging
import os
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import ClassVar, NamedTuple, Self, TypeVar

from nutchscrapy.config.areas.storage import Storage
from nutchscrapy.errors import StorageError
from nutchscrapy.store.files import blocks_of
from nutchscrapy.text import printable, without_credentials

T = TypeVar("T")
logger = logging.getLogger("nutchscrapy")

# A request with no answer for this long has failed.
TIMEOUT_SECONDS = 30
_LONGEST_WAIT = 2.0
_WARN_SECONDS = 5.0
# Failures this far apart are not one outage.
_QUIET_SECONDS = 45.0
# DuckDB names a file by text alone, so a file's address holds its store's label.
BY_LABEL: dict[str, Store] = {}


class Entry(NamedTuple):
    size: int = 0
    # By the server's clock.
    modified: float = 0.0
    # Changes whenever the file does. A folder has none.
    version: str = ""

    @property
    def is_folder(self) -> bool:
        return not self.version


class PassingFailure(Exception):
    """A request has failed in a way that waiting may mend."""


class Store(ABC):
    """An S3 bucket or an HDFS cluster. A key is a path with no leading slash; a prefix is "" or ends in one.

    A file appears whole or not at all. A missing one raises FileNotFoundError.
    """

    scheme: ClassVar[str]

    def __init__(self, name: str, storage: Storage, label: str) -> None:
        self.name, self.storage, self.label = name, storage, label
        self._failing_since: float | None = None
        self._failed_at = self._warned_at = -_QUIET_SECONDS

    @classmethod
    def named(cls, name: str, storage: Storage) -> Store:
        # Two services may each have a bucket of this name, so the settings are part of the label.
        if (label := f"{cls.scheme}-{storage.id}-{name}") not in BY_LABEL:
            BY_LABEL.setdefault(label, cls(name, storage, label))
        return BY_LABEL[label]

    def url(self, key: str) -> str:
        return f"{self.scheme}://{self.name}" + (f"/{key.rstrip('/')}" if key else "")

    @abstractmethod
    def list(self, prefix: str) -> dict[str, Entry]:
        """The files and folders directly in a folder, by name."""

    def has_entries(self, prefix: str) -> bool:
        return bool(self.list(prefix))

    @abstractmethod
    def stat(self, key: str) -> Entry:
        """Of a file. A folder counts as missing."""

    @abstractmethod
    def read(self, key: str, start: int = 0, length: int | None = None) -> bytes:
        """Fewer bytes than asked for only at the end of the file."""

    @abstractmethod
    def download(self, key: str, path: Path, unless: str | None = None) -> str:
        """Return the file's version. If that is `unless`, nothing is downloaded."""

    @abstractmethod
    def write(self, key: str, pieces: Iterable[bytes]) -> str:
        """Create or replace a file, and return its version."""

    def upload(self, key: str, path: Path) -> str:
        return self.write(key, blocks_of(path))

    @abstractmethod
    def create(self, key: str, data: bytes) -> str:
        """Return the file's version, or raise FileExistsError if another was first, whatever it wrote."""

    @abstractmethod
    def touch(self, key: str, owner: bytes, version: str) -> str | None:
        """Give a lock a new version, and return it. None if the lock is gone or is another owner's."""

    def check(self, key: str, owner: bytes, version: str) -> str:
        """Try on a new lock whatever keeps a crawl safe and may be lacking. Return the lock's version."""
        return version

    def copy(self, source: Self, source_key: str, key: str) -> bool:
        """Copy a file without downloading it. False if that cannot be done."""
        return False

    @abstractmethod
    def delete(self, *keys: str) -> None: ...

    @abstractmethod
    def delete_once(self, key: str) -> None:
        """For a key that another may write next, which a second try would then delete. It never raises."""

    @abstractmethod
    def delete_below(self, prefix: str, last: str) -> None:
        """Delete a folder. If that takes several steps, the file named `last` goes in the last."""

    def delete_empty_folder(self, key: str) -> None:  # noqa: B027
        """Where folders are real. It never raises."""

    def missing_folders(self, key: str) -> Iterable[str]:
        """The folders that a write below this key would create, deepest first, where folders are real."""
        return ()

    def _persist(self, key: str, request: Callable[[], T]) -> T:
        since, wait = float("inf"), 0.05
        while True:
            try:
                result = request()
            except PassingFailure as failure:
                # One outage has one allowance, so that closing after it does not wait again.
                since = min(since, self._note_failure())
                failing = time.monotonic() - since
                if failing >= self.storage.retry_seconds:
                    raise self._error(key, f"{failure} (tried for {failing:.0f} s)") from failure
                if failing > _WARN_SECONDS and self._warned_at < since:
                    self._warned_at = time.monotonic()
                    logger.warning("%s", self._error(key, f"{failure}: trying again"))
                wait = min(2 * wait, _LONGEST_WAIT)
                time.sleep(random.uniform(wait / 2, wait))
            except (OSError, StorageError):
                self._failing_since = None
                raise
            else:
                self._failing_since = None
                return result

    def _note_failure(self) -> float:
        now, since = time.monotonic(), self._failing_since
        if since is None or now - self._failed_at > _QUIET_SECONDS:
            since = now
        self._failing_since, self._failed_at = since, now
        return since

    def _error(self, key: str, cause: str) -> StorageError:
        return StorageError(printable(without_credentials(f"{self.url(key)}: {cause}")))

    def _os_error(self, key: str, *, exists: bool) -> OSError:
        number = errno.EEXIST if exists else errno.ENOENT
        return OSError(number, os.strerror(number), self.url(key))


def in_parts(pieces: Iterable[bytes], sizes: Iterator[int]) -> Iterator[bytes]:
    """Parts of exactly these sizes, then the rest, which may be empty."""
    held: list[memoryview] = []
    room = next(sizes)
    for data in pieces:
        piece = memoryview(data)
        while len(piece) >= room:
            yield b"".join([*held, piece[:room]])
            held, piece, room = [], piece[room:], next(sizes)
        held.append(piece)
        room -= len(piece)
    yield b"".join(held)
