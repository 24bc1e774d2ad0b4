"""A manifest names the files and state of one version of a table or segment."""

from __future__ import annotations

import json
import re
import zlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nutchscrapy.errors import StorageError
from nutchscrapy.store.state import State

FORMAT = 2
NAME = re.compile(r"manifest-\d{10}\.json")


class DataFile(NamedTuple):
    name: str
    rows: int
    size: int
    crc32: int


@dataclass(frozen=True, slots=True)
class Manifest:
    kind: str
    version: int = 0
    files: dict[str, list[DataFile]] = field(default_factory=dict)
    state: State = field(default_factory=State)
    # Changes when a writer is fenced off. It ends the names of the lock, the scratch space and the journals.
    epoch: str = ""

    @property
    def name(self) -> str:
        return f"manifest-{self.version:010d}.json"

    def file_names(self) -> set[str]:
        return {file.name for files in self.files.values() for file in files}

    def encode(self) -> bytes:
        body = {
            "format": FORMAT,
            "kind": self.kind,
            "version": self.version,
            "files": {role: [file._asdict() for file in files] for role, files in self.files.items()},
            "state": self.state,
            "epoch": self.epoch,
        }
        return json.dumps({**body, "crc32": _checksum(body)}).encode() + b"\n"

    @classmethod
    def decode(cls, data: bytes, path: str) -> Manifest:
        try:
            body = json.loads(data)
            if body["format"] > FORMAT:
                raise StorageError(
                    f"{path} has format {body['format']}, newer than the {FORMAT} this release reads: "
                    "upgrade nutchscrapy"
                )
            if body.pop("crc32") != _checksum(body):
                raise ValueError("wrong checksum")
            files = {role: [DataFile(**file) for file in files] for role, files in body["files"].items()}
            return cls(body["kind"], body["version"], files, body["state"], body["epoch"])
        except (ValueError, KeyError, TypeError) as error:
            raise StorageError(f"{path} is damaged ({error}): restore it from a backup") from error


def is_past(epoch: str, present: str) -> bool:
    """An epoch starts with the version that began it, or that would have, had its writer won."""
    first, second = (int(each.split("-")[1]) if each else 0 for each in (epoch, present))
    return epoch != present and first <= second


def _checksum(body: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(body).encode())
