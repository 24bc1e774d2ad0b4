"""This process's temporary folder: copies of remote files, within `storage.cache.mb`, and new files."""

from __future__ import annotations

import atexit
import functools
import os
import re
import secrets
import shutil
import tempfile
import threading
import time
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from nutchscrapy.config.areas.storage import Storage
from nutchscrapy.errors import LockedError
from nutchscrapy.store.files import LOCK, Folder

_NAME = re.compile(r"nutchscrapy-remote-[0-9a-f]{16}")
# What a killed process leaves is emptied at once, but stays this long as proof of its death.
_PROOF_SECONDS = 3600
_starting = threading.Lock()


class _Copy(NamedTuple):
    size: int
    version: str


class Cache:
    def __init__(self) -> None:
        self._temporary = Folder(Path(tempfile.gettempdir()))
        self._sweep()
        self.name = f"nutchscrapy-remote-{secrets.token_hex(8)}"
        home = self._temporary / self.name
        home.path.mkdir(mode=0o700)
        # Locked before it has its name, so that it is never taken for a dead process's.
        self._alive = home.lock(".new")
        (home.path / ".new").rename(home.path / LOCK)
        self.root = home.path / "files"
        self.root.mkdir()
        atexit.register(self._alive.close)
        atexit.register(home.delete_all)
        # Before the lock, by which others find what is left if we are killed meanwhile.
        atexit.register((home / "files").delete_all)
        atexit.register(self._sweep)  # for the workers that it has killed
        self._guard = threading.RLock()
        # Least recently used first.
        self._copies: OrderedDict[Path, _Copy] = OrderedDict()
        self._kept: dict[Path, _Copy] = {}
        self._bytes = 0
        # Each thread's last file, which it may be about to open.
        self._in_use: dict[threading.Thread, Path] = {}

    def has_ended(self, name: str) -> bool:
        """Whether the process whose cache had this name is known to have died on this machine."""
        if not _NAME.fullmatch(name):
            return False
        home = self._temporary / name
        with suppress(OSError, LockedError):
            # Anyone can leave a link of such a name in the temporary folder.
            if home.path.lstat().st_uid == os.getuid() and LOCK in home.names(hidden=True):
                home.lock().close()
                return True
        return False

    def version(self, path: Path) -> str | None:
        """The version that is held of a file, which stays until this thread asks for another."""
        with self._guard:
            self._in_use[threading.current_thread()] = path
            if path in self._copies:
                self._copies.move_to_end(path)
            copy = self._copies.get(path) or self._kept.get(path)
            return copy.version if copy and path.exists() else None

    @contextmanager
    def draft(self) -> Iterator[Path]:
        path = self.root / f".draft-{secrets.token_hex(8)}"
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def add(
        self, path: Path, version: str, storage: Storage, *, draft: Path | None = None, keep: bool = False
    ) -> None:
        with self._guard:
            if draft:
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.replace(path)
            keep = keep or path in self._kept
            self._forget(path)
            self._in_use[threading.current_thread()] = path
            copy = (self._kept if keep else self._copies)[path] = _Copy(path.stat().st_size, version)
            self._bytes += copy.size
            self._evict(storage.cache_mb)

    def delete(self, path: Path) -> None:
        with self._guard:
            self._forget(path)
            path.unlink(missing_ok=True)

    def delete_below(self, folder: Path) -> None:
        with self._guard:
            for path in folder.rglob("*"):
                self._forget(path)
            shutil.rmtree(folder, ignore_errors=True)

    def unsent(self, folder: Path) -> list[Path]:
        """The files below a folder that were written here and not uploaded."""
        with self._guard:
            files = filter(Path.is_file, sorted(folder.rglob("*")))
            return [path for path in files if path not in self._copies and path not in self._kept]

    def _forget(self, path: Path) -> None:
        if copy := self._copies.pop(path, None) or self._kept.pop(path, None):
            self._bytes -= copy.size

    def _evict(self, most_mb: int) -> None:
        excess = self._bytes - (most_mb << 20)
        if excess <= 0:
            return
        self._in_use = {thread: path for thread, path in self._in_use.items() if thread.is_alive()}
        spared, doomed = set(self._in_use.values()), []
        for path, copy in self._copies.items():
            if excess <= 0:
                break
            if path not in spared:
                doomed.append(path)
                excess -= copy.size
        for path in doomed:
            self.delete(path)

    def _sweep(self) -> None:
        for name in filter(self.has_ended, self._temporary.names()):
            home = self._temporary / name
            with suppress(OSError):
                is_old = time.time() - home.path.stat().st_mtime > _PROOF_SECONDS
                (home if is_old else home / "files").delete_all()


def the_cache() -> Cache:
    with _starting:
        return _made_once()


_made_once = functools.cache(Cache)
