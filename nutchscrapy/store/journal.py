"""What a fetcher has received but not yet sealed into Parquet, kept so that a kill loses none of it."""

from __future__ import annotations

import os
import re
import struct
import threading
import zlib
from collections.abc import Iterator
from typing import ClassVar

import pyarrow as pa

from nutchscrapy.errors import StorageError
from nutchscrapy.store.files import Folder
from nutchscrapy.store.parquet import conform
from nutchscrapy.store.segment import SCHEMAS, Part

_NAME = re.compile(r"journal-(\d+)([^.]*)(\.\d+)?\.log")
_PARTS: tuple[Part, ...] = ("fetch", "hosts")
# Length, CRC-32 and part of the Arrow batch that follows. The CRC starts from the part, so covers it too.
_HEADER = struct.Struct("<QIB3x")
# Added to the part of a record that holds the schema of that part's later batches.
_IS_SCHEMA = 0x80
# The journals of format 1 hold no schemas.
_FORMAT_1_COLUMNS: dict[Part, str] = {
    "fetch": """url status fetch_time protocol_status tries http_status response_ms private content_type
        headers body truncated etag last_modified location symptom requests only_requests score paid depth
        max_depth seed repr_url metadata segment""",
    "hosts": """origin host updated paused_until backoff_level crawl_delay failed_rounds failed_at
        failing_since outage_since problem robots_time robots""",
}
_RETIRED_COLUMNS = {"symptom": pa.string(), "outage_since": pa.int64()}


class Journal:
    """A file. Make one with `journal_in`."""

    sync_seconds: ClassVar[float] = 0.7

    def __init__(self, folder: Folder, number: int, epoch: str = "") -> None:
        self.folder = folder
        self.number = number
        self.epoch = epoch
        self._name = f"journal-{number:06d}{epoch}.log"
        self._pieces: list[str] = []
        self._descriptor: int | None = None
        self._schemas: dict[Part, pa.Schema] = {}

    @classmethod
    def all_in(cls, folder: Folder) -> list[Journal]:
        journals: dict[tuple[int, str], Journal] = {}
        for found in filter(None, map(_NAME.fullmatch, folder.names())):
            key = int(found[1]), found[2]
            journals.setdefault(key, journal_in(folder, *key))._pieces.append(found[0])
        return list(journals.values())

    def append(self, part: Part, batch: pa.RecordBatch) -> None:
        index = _PARTS.index(part)
        if self._schemas.get(part) != batch.schema:
            self._add_record(index + _IS_SCHEMA, memoryview(batch.schema.serialize()))
            self._schemas[part] = batch.schema
        self._add_record(index, memoryview(batch.serialize()))

    def _add_record(self, kind: int, payload: memoryview) -> None:
        self._write(_HEADER.pack(len(payload), zlib.crc32(payload, kind), kind), payload)

    def _write(self, header: bytes, payload: memoryview) -> None:
        path = self.folder.path / self._name
        try:
            if self._descriptor is None:
                self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
                self._pieces.append(self._name)
                self.folder.sync()
            for piece in (memoryview(header), payload):
                while piece:
                    piece = piece[os.write(self._descriptor, piece) :]
        except OSError as error:
            raise StorageError(f"cannot write {path}: {error.strerror}") from error

    def sync(self) -> None:
        if self._descriptor is not None:
            os.fsync(self._descriptor)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def delete(self) -> None:
        self.folder.delete(*self._pieces)

    def replay(self) -> Iterator[tuple[Part, pa.RecordBatch]]:
        """The batches up to the first torn one. URLs past it have no record, so are fetched again."""
        data = memoryview(b"".join(map(self.folder.read, self._pieces)))
        written = {
            part: pa.schema(
                (name, _RETIRED_COLUMNS.get(name) or SCHEMAS[part].field(name).type) for name in names.split()
            )
            for part, names in _FORMAT_1_COLUMNS.items()
        }
        while len(data) >= _HEADER.size:
            length, crc, kind = _HEADER.unpack_from(data)
            payload, data = data[_HEADER.size : _HEADER.size + length], data[_HEADER.size + length :]
            is_whole = 0 < length == len(payload) and kind % _IS_SCHEMA < len(_PARTS)
            if not is_whole or zlib.crc32(payload, kind) != crc:
                return
            part, message = _PARTS[kind % _IS_SCHEMA], pa.py_buffer(payload)
            if kind >= _IS_SCHEMA:
                written[part] = pa.ipc.read_schema(message)
            else:
                yield part, conform(pa.ipc.read_record_batch(message, written[part]), SCHEMAS[part])


class _UploadedJournal(Journal):
    """An object cannot grow, so each sync uploads what is new as a numbered piece. Appending never waits."""

    sync_seconds = 5.0

    def __init__(self, folder: Folder, number: int, epoch: str = "") -> None:
        super().__init__(folder, number, epoch)
        self._unsent: list[tuple[bytes, memoryview]] = []
        self._uploading = threading.Lock()

    def _write(self, header: bytes, payload: memoryview) -> None:
        self._unsent.append((header, payload))

    def sync(self) -> None:
        with self._uploading:
            if records := self._unsent[:]:
                name = self._name.replace(".log", f".{len(self._pieces):06d}.log")
                self.folder.replace(name, b"".join(piece for record in records for piece in record))
                self._pieces.append(name)
                del self._unsent[: len(records)]

    def delete(self) -> None:
        with self._uploading:
            self._unsent.clear()
            super().delete()


def journal_in(folder: Folder, number: int, epoch: str = "") -> Journal:
    return (_UploadedJournal if folder.is_remote else Journal)(folder, number, epoch)
