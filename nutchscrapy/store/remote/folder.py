"""A folder on S3 or HDFS. Its `path` is where this process writes files and keeps copies."""

from __future__ import annotations

import io
import os
import posixpath
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nutchscrapy.config.areas.storage import Storage
from nutchscrapy.store import sql
from nutchscrapy.store.files import DEFAULT_STORAGE, LOCK, Folder, Lock, check_readable_by_duckdb
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.remote.cache import the_cache
from nutchscrapy.store.remote.lock import RemoteLock
from nutchscrapy.store.remote.reading import DuckDbFiles, LazyPath
from nutchscrapy.store.remote.store import Entry, Store

# S3 cannot rename a folder or delete it in one step, so this hides what is being deleted.
_DISCARDED = ".discarded"

sql.add_file_system(DuckDbFiles())


class RemoteFolder(Folder):
    """It exists only while it has entries, as on S3."""

    is_remote = True

    def __init__(self, location: str | os.PathLike[str], storage: Storage = DEFAULT_STORAGE) -> None:
        scheme, _, rest = str(location).partition("://")
        name, _, key = rest.partition("/")
        self.storage, self._store = storage, _kind_of(scheme).named(name, storage)
        self._key = posixpath.normpath("/" + key.lstrip("/"))[1:]
        self._prefix = self._key and f"{self._key}/"
        # The last listing, which spares a request for each file's size.
        self._listed: dict[str, Entry] = {}
        self._pinned: tuple[Entry | None, bytes] = None, b""

    def __str__(self) -> str:
        return self._store.url(self._key)

    def __truediv__(self, name: str) -> Folder:
        return RemoteFolder(f"{self}/{name}", self.storage)

    @property
    def path(self) -> Path:  # type: ignore[override]
        self._staging.mkdir(parents=True, exist_ok=True)
        return self._staging

    @property
    def location(self) -> str:
        return str(self)

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @property
    def parent(self) -> Folder:
        return self / ".."

    def exists(self) -> bool:
        return self._store.has_entries(self._prefix)

    def is_file(self) -> bool:
        with suppress(FileNotFoundError):
            return bool(self._key and self._store.stat(self._key))
        return False

    def names(self, *, hidden: bool = False) -> list[str]:
        self._listed = listed = self._store.list(self._prefix)
        names = () if _DISCARDED in listed else listed.keys() - {"", ".", ".."}
        return sorted(name for name in names if hidden or name[0] != ".")

    def times(self) -> dict[str, float]:
        return {name: entry.modified for name, entry in dict(self._listed).items() if not entry.is_folder}

    def way_to(self, other: Folder) -> str:
        if isinstance(other, RemoteFolder) and other._store is self._store:
            return posixpath.relpath(f"/{other._key}", f"/{self._key}")
        return other.location

    def follow(self, way: str) -> Folder:
        return Folder(way, self.storage) if way.startswith("/") or "://" in way else self / way

    def make(self) -> list[Folder]:
        check_readable_by_duckdb(str(self))
        if _DISCARDED in self._listed:
            self.delete_all()
        self.path.mkdir(exist_ok=True)
        return [
            RemoteFolder(self._store.url(key), self.storage) for key in self._store.missing_folders(self._key)
        ]

    def sync(self, name: str = ".") -> None:
        """What the store has acknowledged is durable."""

    def size(self, name: str) -> int:
        return (self._listed.get(name) or self._store.stat(self._prefix + name)).size

    def read(self, name: str) -> bytes:
        return self._store.read(self._prefix + name)

    def read_range(self, name: str, start: int, length: int) -> bytes:
        return self._store.read(self._prefix + name, start, length) if length else b""

    def lazy(self, file: DataFile) -> Path:
        return LazyPath.of(self._store, self._prefix + file.name, file)

    def fetch(self, name: str, *, keep: bool = False) -> Path:
        cache, path = the_cache(), self._staging / name
        with cache.draft() as draft:
            version = self._store.download(self._prefix + name, draft, unless=cache.version(path))
            cache.add(path, version, self.storage, draft=draft if draft.exists() else None, keep=keep)
        return path

    def upload(self, name: str, *, keep: bool = False) -> None:
        path = self._staging / name
        version = self._store.upload(self._prefix + name, path)
        self._listed.pop(name, None)
        the_cache().add(path, version, self.storage, keep=keep)

    def forget(self, name: str) -> None:
        the_cache().delete(self._staging / name)

    def upload_rest(self) -> None:
        for path in the_cache().unsent(self._staging):
            self.upload(str(path.relative_to(self._staging)))

    def write(self, name: str, pieces: Iterable[bytes]) -> None:
        self._store.write(self._prefix + name, pieces)
        self._listed.pop(name, None)

    def replace(self, name: str, data: bytes) -> None:
        self.write(name, [data])

    def create(self, name: str, data: bytes) -> None:
        version = self._store.create(self._prefix + name, data)
        self._pinned = Entry(len(data), version=version), data

    def delete(self, *names: str) -> None:
        self._store.delete(*(self._prefix + name for name in names))
        for name in names:
            self._listed.pop(name, None)
            self.forget(name)

    def delete_all(self) -> None:
        the_cache().delete_below(self._staging)
        self._listed = {}
        self._store.delete_below(self._prefix, last=_DISCARDED)

    def discard(self) -> None:
        self.replace(_DISCARDED, b"")
        self.delete_all()

    def share(self, path: Path, name: str = "") -> None:
        key = self._prefix + (name or path.name)
        source = path.stored if isinstance(path, LazyPath) else None
        is_alike = source and type(source.store) is type(self._store)
        if not (source and is_alike and self._store.copy(source.store, source.key, key)):
            self._store.upload(key, Path(os.fspath(path)))

    def delete_if_empty(self) -> None:
        self._store.delete_empty_folder(self._key)

    def lock(self, name: str = LOCK) -> Lock:
        return RemoteLock(self._store, self._prefix + name, self.locked())

    def pin(self, name: str) -> BinaryIO:
        """Readers leave no trace here: writers keep old versions for a time instead."""
        (held, data), listed = self._pinned, self._listed.get(name)
        if not (held and listed and held.version == listed.version):
            data = self.read(name)
            self._pinned = listed, data
        return io.BytesIO(data)

    @contextmanager
    def watched(self) -> Iterator[None]:
        yield

    def is_watched(self) -> bool:
        return False

    @property
    def _staging(self) -> Path:
        return the_cache().root / self._store.label / self._key


def _kind_of(scheme: str) -> type[Store]:
    if scheme.lower() == "hdfs":
        from nutchscrapy.store.remote.hdfs import Hdfs

        return Hdfs
    from nutchscrapy.store.remote.s3 import Bucket

    return Bucket
