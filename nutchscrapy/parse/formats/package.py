"""The zip file of parts that an office document or a book is."""

from __future__ import annotations

from io import BytesIO
from zipfile import ZipFile

from nutchscrapy.parse.formats.trees import Element, read_tree

# An archive states its sizes, and zipfile reads no further than they say.
_MOST_BYTES = 512 * 1024 * 1024
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")


class Package:
    def __init__(self, body: bytes) -> None:
        if not body.startswith(b"PK") and _ENCRYPTED in body:
            raise ValueError("the document is encrypted")
        self._archive = ZipFile(BytesIO(body))
        if sum(part.file_size for part in self._archive.infolist()) > _MOST_BYTES:
            raise ValueError(f"the document unpacks to more than {_MOST_BYTES >> 20} MiB")
        self.names = set(self._archive.namelist())

    def read(self, name: str) -> bytes:
        if name not in self.names:
            raise ValueError(f"the document has no part {name}")
        return self._archive.read(name)

    def tree(self, name: str) -> Element:
        return read_tree(self.read(name))
