"""A prefix in a bucket, as a Folder. Its `path` is where this process writes files and keeps copies."""

from __future__ import annotations

import io
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from nutchscrapy.config.areas.storage import Storage
from nutchscrapy.errors import InputError
from nutchscrapy.store import sql
from nutchscrapy.store.files import DEFAULT_STORAGE, LOCK, Folder, Lock, blocks_of, check_readable_by_duckdb
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.s3.bucket import Entry, Unchanged, bucket_named
from nutchscrapy.store.s3.cache import the_cache
from nutchscrapy.store.s3.lock import ObjectLock
from nutchscrapy.store.s3.reading import DuckDbFiles, LazyPath
from nutchscrapy.text import printable

_BUCKET = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)
# S3 cannot rename a prefix, so this hides what is being deleted.
_DISCARDED = ".discarded"

sql.add_file_system(DuckDbFiles())


class S3Folder(Folder):
    is_remote = True

    def __init__(self, location: str | os.PathLike[str], storage: Storage = DEFAULT_STORAGE) -> None:
        bucket, _, key = str(location).partition("://")[2].partition("/")
        if ":" in bucket or "@" in bucket:  # not shown, since a secret key may hold a slash
            raise InputError(
                "an S3 location is s3://BUCKET/FOLDER: give the server and the keys as "
                "AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        if not _BUCKET.fullmatch(bucket):
            raise InputError(f"{printable(bucket)!r} is not a bucket's name: write s3://BUCKET/FOLDER")
        self.storage, self._bucket = storage, bucket_named(bucket, storage)
        self._key = posixpath.normpath("/" + key.lstrip("/"))[1:]
        self._prefix = self._key and f"{self._key}/"
        # The last listing, which spares a request for each file's size.
        self._listed: dict[str, Entry] = {}
        self._pinned: tuple[Entry | None, bytes] = None, b""

    def __str__(self) -> str:
        return self._bucket.url(self._key)

    def __truediv__(self, name: str) -> Folder:
        return S3Folder(f"{self}/{name}", self.storage)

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
        return bool(self._bucket.list(self._prefix, MaxKeys=1))

    def is_file(self) -> bool:
        with suppress(FileNotFoundError):
            return bool(self._key and self._bucket.head(self._key))
        return False

    def names(self, *, hidden: bool = False) -> list[str]:
        self._listed = listed = self._bucket.list(self._prefix, Delimiter="/")
        names = () if _DISCARDED in listed else listed.keys() - {"", ".", ".."}
        return sorted(name for name in names if hidden or name[0] != ".")

    def times(self) -> dict[str, float]:
        return {name: entry.modified for name, entry in dict(self._listed).items() if not entry.is_folder}

    def way_to(self, other: Folder) -> str:
        if isinstance(other, S3Folder) and other._bucket is self._bucket:
            return posixpath.relpath(f"/{other._key}", f"/{self._key}")
        return other.location

    def follow(self, way: str) -> Folder:
        return Folder(way, self.storage) if way.startswith("/") or "://" in way else self / way

    def make(self) -> list[Folder]:
        check_readable_by_duckdb(str(self))
        if _DISCARDED in self._listed:
            self.delete_all()
        self.path.mkdir(exist_ok=True)
        return []

    def sync(self, name: str = ".") -> None:
        """What S3 has acknowledged is durable."""

    def size(self, name: str) -> int:
        return (self._listed.get(name) or self._bucket.head(self._prefix + name)).size

    def read(self, name: str) -> bytes:
        return self._bucket.get(self._prefix + name)[0]

    def read_range(self, name: str, start: int, length: int) -> bytes:
        if not length:
            return b""
        return self._bucket.get(self._prefix + name, Range=f"bytes={start}-{start + length - 1}")[0]

    def lazy(self, file: DataFile) -> Path:
        return LazyPath.of(self._bucket, self._prefix + file.name, file)

    def fetch(self, name: str, *, keep: bool = False) -> Path:
        cache, path = the_cache(), self._staging / name
        held = {"IfNoneMatch": etag} if (etag := cache.etag(path)) else {}
        with cache.draft() as draft:
            try:
                etag = self._bucket.download(self._prefix + name, draft, **held)
                cache.add(path, etag, self.storage, draft=draft, keep=keep)
            except Unchanged:
                cache.add(path, held["IfNoneMatch"], self.storage, keep=keep)
        return path

    def upload(self, name: str, *, keep: bool = False) -> None:
        path = self._staging / name
        etag = self._bucket.put_all(self._prefix + name, blocks_of(path))
        self._listed.pop(name, None)
        the_cache().add(path, etag, self.storage, keep=keep)

    def forget(self, name: str) -> None:
        the_cache().delete(self._staging / name)

    def upload_rest(self) -> None:
        for path in the_cache().unsent(self._staging):
            self.upload(str(path.relative_to(self._staging)))

    def write(self, name: str, pieces: Iterable[bytes]) -> None:
        self._bucket.put_all(self._prefix + name, pieces)
        self._listed.pop(name, None)

    def replace(self, name: str, data: bytes) -> None:
        self.write(name, [data])

    def create(self, name: str, data: bytes) -> None:
        etag = self._bucket.put(self._prefix + name, data, IfNoneMatch="*")
        self._pinned = Entry(len(data), etag=etag), data

    def delete(self, *names: str) -> None:
        self._bucket.delete(*(self._prefix + name for name in names))
        for name in names:
            self._listed.pop(name, None)
            self.forget(name)

    def delete_all(self) -> None:
        the_cache().delete_below(self._staging)
        self._listed = {}
        names = self._bucket.list(self._prefix)
        self._bucket.delete(*(self._prefix + name for name in names if name != _DISCARDED))
        if _DISCARDED in names:
            self.delete(_DISCARDED)

    def discard(self) -> None:
        self.replace(_DISCARDED, b"")
        self.delete_all()

    def share(self, path: Path, name: str = "") -> None:
        key = self._prefix + (name or path.name)
        if isinstance(path, LazyPath):
            self._bucket.copy(path.stored.bucket, path.stored.key, key)
        else:
            self._bucket.put_all(key, blocks_of(path))

    def delete_if_empty(self) -> None:
        """An empty prefix does not exist."""

    def lock(self, name: str = LOCK) -> Lock:
        return ObjectLock(self._bucket, self._prefix + name, self.locked())

    def pin(self, name: str) -> BinaryIO:
        """Readers leave no trace on S3: writers keep old versions for a time instead."""
        (held, data), listed = self._pinned, self._listed.get(name)
        if not (held and listed and held.etag == listed.etag):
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
        return the_cache().root / self._bucket.label / self._key
