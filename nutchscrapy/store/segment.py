"""A segment: one round's fetch list, and all that fetching and parsing it gave."""

from __future__ import annotations

import re
import secrets
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import islice
from typing import Literal

import pyarrow as pa

from nutchscrapy import clock
from nutchscrapy.errors import InputError, NutchError
from nutchscrapy.store import bodies, manifest, schemas, sql
from nutchscrapy.store.dataset import Dataset
from nutchscrapy.store.files import Folder
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.parquet import ParquetReader

Part = Literal["generate", "fetch", "redirects", "parse", "links", "moved", "past", "hosts"]

SCHEMAS: dict[Part, pa.Schema] = {
    "generate": schemas.FETCH_LIST,
    "fetch": schemas.FETCH,
    "redirects": schemas.LINKS,
    "parse": schemas.PARSE,
    "links": schemas.LINKS,
    "moved": schemas.MOVED,
    "past": schemas.FETCH,
    "hosts": schemas.HOSTDB,
}

# The folder, within a segment, of the parts that workers are fetching.
PARTS = "parts"

# mergesegs numbers its slices.
_NAME = re.compile(r"\d{14}(-\d+)?")
_NAME_FORMAT = "%Y%m%d%H%M%S"
_REQUESTS_AT_ONCE = 16


class Segment(Dataset):
    kind = "segment"

    @classmethod
    def begin(cls, segments: Folder, guard: Callable[[], None] = lambda: None) -> Segment:
        """Lock a new segment, named after now or one second after the newest, whichever is later."""
        moment = datetime.fromtimestamp(clock.now() // clock.SECOND)
        for name in filter(_NAME.fullmatch, reversed(segments.names())):
            moment = max(moment, datetime.strptime(name[:14], _NAME_FORMAT) + timedelta(seconds=1))
            if not _was_abandoned(segments / name):
                break
            # Its generate may only be paused.
            with cls.write(segments / name, create=True, seize=True, guard=guard) as left:
                if "id" not in left.state:
                    left.folder.discard()
        name = moment.strftime(_NAME_FORMAT)
        segment = cls.write(segments / name, create=True, guard=guard)
        segment.stage(name=name, id=secrets.token_hex(4))
        return segment

    @classmethod
    def load(cls, folder: Folder) -> Segment:
        """A segment to read, with nothing to close: a crawl has more segments than a process has files."""
        with cls.read(folder) as segment:
            return segment

    def _load(self, missing_ok: bool) -> list[str]:
        names = super()._load(missing_ok)
        if not missing_ok and "id" not in self.state:
            self._unpin()
            raise InputError(f"{self.folder} was left by a generate that did not finish: generate again")
        return names

    @property
    def _has_readers_of_old_versions(self) -> bool:
        return self.parse_version > 1 or self._is_thinned

    @property
    def _is_thinned(self) -> bool:
        return bool(self.state.get("pruned") or self.files("moved"))

    def _may_be_read(self, name: str) -> bool:
        # Readers hold no segment's manifest, and only a second parse or thinning replaces files they use.
        is_replaced = self.parse_version > 1 and name.startswith(("parse-", "links-"))
        return (is_replaced or self._is_thinned) and self.folder.parent.is_watched()

    @property
    def name(self) -> str:
        return str(self.state["name"])

    @property
    def identity(self) -> str:
        """Tells this segment from another crawl's of the same name."""
        return f"{self.name}-{self.state['id']}"

    @property
    def is_fetched(self) -> bool:
        return bool(self.state.get("fetched"))

    @property
    def parse_version(self) -> int:
        """0 until it is parsed, then the number of times it has been."""
        return int(self.state.get("parse_version", 0))

    @property
    def hops(self) -> int:
        """How many redirects led to the newest list. A part's one list says so in its state."""
        return int(
            self.state.get("hops", len(self.files("generate")) - 1 - self.state.get("rechecked", False))
        )

    @property
    def segments_folder(self) -> Folder:
        return self.folder.parent.parent.parent if "hops" in self.state else self.folder.parent

    @property
    def crawldb_folder(self) -> Folder:
        return self.folder.follow(self.state["crawldb"])

    @property
    def pages(self) -> int:
        """How many pages were parsed, with those that have moved on."""
        return self.count("parse") + self.count("moved")

    def is_applied(self, applied: Mapping[str, int]) -> bool:
        """Whether it is fetched and parsed, and a table that has applied these versions has had its parse."""
        return self.is_fetched and 0 < self.parse_version <= applied.get(self.identity, 0)

    def unnamed_bytes(self) -> int:
        """Of replaced files that were left in place for readers."""
        named, folder = self.manifest.file_names(), self.folder
        return sum(
            folder.size(name) for name in folder.names() if name.endswith(".parquet") and name not in named
        )

    def rows(self, part: Part) -> str:
        return rows_of([self], part)

    def tables(self, part: Part) -> Iterator[pa.Table]:
        """A part, one file at a time, with bodies as they are stored."""
        for file in self.files(part):
            with ParquetReader(self.path(file), SCHEMAS[part]) as reader:
                yield reader.read()

    def reader(self, part: Part, file: DataFile, columns: Iterable[str] | None = None) -> ParquetReader:
        """It gives bodies decoded."""
        return (_BodyReader if part == "fetch" else ParquetReader)(self.path(file), SCHEMAS[part], columns)


class _BodyReader(ParquetReader):
    def _needed(self) -> list[str]:
        names = super()._needed()
        return [*names, bodies.ENCODING] if "body" in names and bodies.ENCODING not in names else names

    def _finished(self, rows: pa.Table | pa.RecordBatch) -> pa.Table | pa.RecordBatch:
        is_encoded = {"body", bodies.ENCODING} <= set(rows.column_names)
        return super()._finished(bodies.decoded(rows) if is_encoded else rows)


def rows_of(segments: Iterable[Segment], *parts: Part) -> str:
    """SQL for parts that share a schema, over several segments. It gives bodies decoded."""
    paths = [path for segment in segments for part in parts for path in segment.paths(part)]
    return f"(select {columns_of(parts[0])} from {sql.parquet(paths, SCHEMAS[parts[0]])})"


def columns_of(part: Part) -> str:
    return f"* replace ({bodies.DECODED_COLUMNS})" if SCHEMAS[part] is schemas.FETCH else "*"


def parse_records(segments: list[Segment]) -> str:
    """SQL for what is known of every parse, also of one whose page has moved on: the columns of `MOVED`."""
    columns = ", ".join(schemas.MOVED.names)
    return f"(select {columns} from {rows_of(segments, 'parse')} union all from {rows_of(segments, 'moved')})"


def segments_in(folder: Folder, *, missing_ok: bool = False) -> list[Segment]:
    """The segments in a folder, oldest first."""
    if not ((names := folder.names()) or missing_ok or folder.exists()):
        raise InputError(f"there is no folder {folder}")
    if any(map(manifest.NAME.fullmatch, names)):
        raise InputError(f"{folder} is not a folder of segments")
    folders = [folder / name for name in names if _NAME.fullmatch(name) or Segment.exists(folder / name)]
    found: dict[str, Segment] = {}
    for segment in filter(None, _all_generated(folders)):
        found.setdefault(segment.identity, segment)  # a copy of a segment counts once
    for folded in [identity for segment in found.values() for identity in segment.state.get("folded", ())]:
        found.pop(folded, None)  # it is about to be deleted
    return sorted(found.values(), key=lambda segment: segment.name)


def later_segments(segment: Segment) -> list[Segment]:
    """Those beside it that have later names and have fetched anything, oldest first."""
    folder = segment.segments_folder
    names = [name for name in folder.names() if _NAME.fullmatch(name) and name > segment.folder.name]
    found = filter(None, _all_generated([folder / name for name in names]))
    later = (each for each in found if each.count("fetch") and each.name > segment.name)
    return sorted(later, key=lambda each: each.name)


def name_after(name: str, taken: Container[str]) -> str:
    """A name that sorts just after another."""
    name += "1" if "-" in name else "-1"
    return name_after(name, taken) if name in taken else name


def newest_segment(folder: Folder) -> Segment | None:
    return next(iter(newest_segments(folder, 1)), None)


def newest_segments(folder: Folder, count: int) -> list[Segment]:
    names = filter(_NAME.fullmatch, reversed(folder.names()))
    return list(islice(filter(None, (_generated(folder / name) for name in names)), count))


def _all_generated(folders: list[Folder]) -> Iterable[Segment | None]:
    if not (folders and folders[0].is_remote):
        return map(_generated, folders)
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as threads:
        return list(threads.map(_generated, folders))


def _generated(folder: Folder) -> Segment | None:
    """None if generate never got as far as committing this segment's list."""
    with Segment.read(folder, missing_ok=True) as segment:
        return segment if "id" in segment.state else None


def _was_abandoned(folder: Folder) -> bool:
    try:
        return _generated(folder) is None
    except NutchError:
        return False  # whatever it is, it is not ours to remove
