"""What one index holds, as far as this crawl has sent it."""

from __future__ import annotations

import hashlib
import time
from typing import Unpack

import pyarrow as pa

from nutchscrapy.errors import LockedError
from nutchscrapy.index.extension_points import LOCAL, IndexWriter, Target
from nutchscrapy.store import sql
from nutchscrapy.store.files import Folder
from nutchscrapy.store.state import State
from nutchscrapy.store.table import Table

_LOCK_PAUSE = 0.1
_SURE = "held and fingerprint is not null"


def digest(text: str) -> str:
    """SQL for a number that stands for a text. DuckDB's own `hash` may change between its versions."""
    return f"(md5_number_lower({text}) >> 1)::bigint"


class Record(Table):
    """A row is put in doubt before its document is sent or deleted, and settled once that is committed."""

    kind = "index"
    key = "url"
    schema = pa.schema(
        {
            "url": pa.string(),
            "host": pa.string(),
            "signature": pa.binary(),
            # False if an indexing filter has discarded it.
            "held": pa.bool_(),
            "boost": pa.float32(),
            # Hashes: of the parse file and settings that it came from, and of its anchors.
            "source": pa.int64(),
            "anchors": pa.int64(),
            # A hash of its fields, or null while it is in doubt.
            "fingerprint": pa.int64(),
        }
    )

    @staticmethod
    def folder_of(target: Target) -> Folder:
        digest = hashlib.sha256(f"{target.writer} {target.location}".encode()).hexdigest()
        return target.folder / "targets" / (LOCAL if target.writer == LOCAL else digest[:16])

    @classmethod
    def locked(cls, folder: Folder, *, wait: float) -> Record:
        """Become the writer, if need be once another has finished, which leaves less to do."""
        deadline = time.monotonic() + wait
        while True:
            try:
                return cls.write(folder, create=True)
            except LockedError:
                if time.monotonic() >= deadline:
                    raise
                time.sleep(_LOCK_PAUSE)

    @property
    def documents(self) -> int:
        """How many the index is sure to hold."""
        return int(self.state.get("documents", 0))

    def is_borne_out_by(self, writer: IndexWriter) -> bool:
        """False if nothing is committed since a reset, or the index has lost something behind our back."""
        count, witness = writer.count(), self.state.get("witness")
        if not self.state.get("settled"):
            return False
        if self.state.get("uncommitted"):
            return True
        if count is not None and count < self.documents:
            return False
        return not (witness and hasattr(writer, "holds")) or bool(writer.holds(witness))

    def doubt_all(self, db: sql.Database) -> None:
        for part in range(self.partitions if len(self) else 0):
            self.rewrite(db, part, f"select * replace (null::bigint as fingerprint) from {self.rows(part)}")

    def change(self, db: sql.Database, rows: str, leaving: str = "false") -> None:
        """Stage a query's rows in place of those of their URLs, less those that meet a condition."""
        count = sql.keep(db, "recorded", rows)
        self.make_room(db, max(0, count - len(self)))
        for part, piece in self.changing(db, "recorded"):
            self.check_in(db, part, f"from {piece} where not ({leaving})")
        self.make_room(db)

    def save(self, db: sql.Database, **state: Unpack[State]) -> None:
        counted = f"select (count(*), max(url)) from {self.rows()} where {_SURE}"
        documents, witness = sql.value(db, counted)
        self.stage(**state)
        self.commit(documents=documents, witness=witness)
