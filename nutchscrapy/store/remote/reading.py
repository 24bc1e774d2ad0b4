"""Remote data files, which are downloaded only as far as they are read.

DuckDB's own remote readers are extensions that it would have to download, so it reads through fsspec.
"""

from __future__ import annotations

import io
import logging
from datetime import UTC, datetime
from pathlib import Path, PosixPath
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from fsspec import AbstractFileSystem

from nutchscrapy.errors import StorageError
from nutchscrapy.store.files import checksum, lost
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.remote.cache import the_cache
from nutchscrapy.store.remote.store import BY_LABEL, Store

BLOCK_BYTES = 256 * 1024
_SCHEME = "remote-file"

logging.getLogger("fsspec").setLevel(logging.WARNING)


class StoredFile(NamedTuple):
    store: Store
    key: str
    size: int
    crc32: int

    @classmethod
    def at(cls, address: str) -> StoredFile:
        facts, label, key = address.removeprefix(f"{_SCHEME}://").split("/", 2)
        size, crc32 = map(int, facts.split("-"))
        return cls(BY_LABEL[unquote(label)], unquote(key), size, crc32)

    @property
    def copy(self) -> Path:
        return the_cache().root / self.store.label / self.key

    def whole(self) -> Path:
        cache = the_cache()
        if cache.version(self.copy) is None:
            with cache.draft() as draft:
                try:
                    version = self.store.download(self.key, draft)
                except FileNotFoundError:
                    raise self._gone() from None
                if checksum(draft) != self.crc32:
                    raise lost(self.store.url(self.key), "damaged")
                cache.add(self.copy, version, self.store.storage, draft=draft)
        return self.copy

    def read(self, start: int, end: int) -> bytes:
        if self.size <= 2 * BLOCK_BYTES or the_cache().version(self.copy):
            with self.whole().open("rb", buffering=0) as file:
                file.seek(start)
                return file.read(end - start)
        numbers = range(start // BLOCK_BYTES, -(-end // BLOCK_BYTES))
        blocks = {number: self._held(number) for number in numbers}
        if missing := [number for number, block in blocks.items() if not block]:
            blocks |= self._download(range(missing[0], missing[-1] + 1))
        skipped = numbers.start * BLOCK_BYTES
        return b"".join(blocks.values())[start - skipped : end - skipped]

    def _block(self, number: int) -> Path:
        return self.copy.with_name(f"{self.copy.name}.{number}")

    def _held(self, number: int) -> memoryview:
        path = self._block(number)
        return memoryview(path.read_bytes() if the_cache().version(path) else b"")

    def _download(self, numbers: range) -> dict[int, memoryview]:
        start, end = numbers[0] * BLOCK_BYTES, min((numbers[-1] + 1) * BLOCK_BYTES, self.size)
        try:
            data = self.store.read(self.key, start, end - start)
        except FileNotFoundError:
            raise self._gone() from None
        if len(data) != end - start:
            raise lost(self.store.url(self.key), "damaged")
        view = memoryview(data)
        blocks = {number: view[number * BLOCK_BYTES - start :][:BLOCK_BYTES] for number in numbers}
        for number, block in blocks.items():
            with the_cache().draft() as draft:
                draft.write_bytes(block)
                the_cache().add(self._block(number), str(self.crc32), self.store.storage, draft=draft)
        return blocks

    def _gone(self) -> StorageError:
        return StorageError(
            f"{self.store.url(self.key)} was deleted while it was in use: "
            "try again, or raise storage.keep.minutes where the crawl is written"
        )


class LazyPath(PosixPath):
    """As text, the address by which DuckDB reads a file. Opening it downloads the whole."""

    @classmethod
    def of(cls, store: Store, key: str, file: DataFile) -> LazyPath:
        # With its size and checksum in it, any process can use it without asking the store.
        return cls(f"/{file.size}-{file.crc32}/{quote(store.label)}/{quote(key)}")

    @property
    def stored(self) -> StoredFile:
        return StoredFile.at(str(self))

    def __str__(self) -> str:
        return f"{_SCHEME}:/{super().__str__()}"

    def __fspath__(self) -> str:
        return str(self.stored.whole())


class _Reader(io.RawIOBase):
    def __init__(self, file: StoredFile) -> None:
        self._file, self._position = file, 0

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def read(self, size: int = -1) -> bytes:
        start, end = self._position, self._file.size
        self._position = end = min(end, start + size) if size >= 0 else end
        return self._file.read(start, end) if start < end else b""


class DuckDbFiles(AbstractFileSystem):  # type: ignore[misc]
    protocol = _SCHEME

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        return {"name": path, "size": StoredFile.at(path).size, "type": "file"}

    def glob(self, path: str, **_: Any) -> list[str]:
        return [path]

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(0, UTC)

    def open(self, path: str, *_: Any, **__: Any) -> _Reader:
        return _Reader(StoredFile.at(path))
