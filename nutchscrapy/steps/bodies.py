"""Reading back the newest stored body of each page."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.status import Status
from nutchscrapy.store import schemas
from nutchscrapy.store.files import Folder
from nutchscrapy.store.manifest import DataFile
from nutchscrapy.store.segment import Segment, segments_in

_KEYS = ("url", "status", "moved")


def newest_bodies(segments: list[Segment], urls: pa.Array) -> Iterator[pa.Table]:
    """The last successful fetch of each of these URLs that has one, a file at a time."""
    wanted = set(urls.to_pylist())
    for segment in reversed(segments):
        for file in () if segment.state.get("bodies_dropped") else segment.files("fetch"):
            if not wanted:
                return
            with segment.reader("fetch", file, _KEYS) as reader:
                keys = enumerate(schemas.rows_of(reader.read(), _KEYS))
            if found := [
                row
                for row, (url, status, moved) in keys
                if status == Status.FETCH_SUCCESS and not moved and url in wanted
            ]:
                with segment.reader("fetch", file) as reader:
                    rows = pa.Table.from_batches(reader.take(found))
                wanted.difference_update(rows["url"].to_pylist())
                yield rows


class OldBodies:
    """The stored copies of a fetch list's pages, copied in one pass to where a 304 finds its own at once."""

    def __init__(self, segments: list[Segment], urls: pa.Array, scratch: Folder) -> None:
        scratch.make()
        self._file = tempfile.TemporaryFile(dir=scratch.path)  # noqa: SIM115
        self._places: dict[str, tuple[int, int, int]] = {}
        for rows in newest_bodies(segments, urls):
            for url, headers, body in schemas.rows_of(rows, ("url", "headers", "body")):
                self._places[url] = (
                    self._file.tell(),
                    self._file.write(headers.encode()),
                    self._file.write(body),
                )
        self._file.flush()

    @classmethod
    def for_list(cls, segment: Segment, file: DataFile) -> OldBodies | None:
        """For the rows of a fetch list that have a validator to send."""
        with segment.reader("generate", file, ("url", "etag", "last_modified")) as reader:
            listed = reader.read()
        urls = listed["url"].filter(pc.is_valid(pc.coalesce(listed["etag"], listed["last_modified"])))
        if not len(urls):
            return None
        with segment.segments_folder.watched():
            return cls(segments_in(segment.segments_folder), urls, segment.scratch)

    def __contains__(self, url: str) -> bool:
        return url in self._places

    def get(self, url: str) -> tuple[str, bytes] | None:
        """The page's headers and body."""
        if url not in self._places:
            return None
        start, header_size, body_size = self._places[url]
        data = os.pread(self._file.fileno(), header_size + body_size, start)
        return data[:header_size].decode(), data[header_size:]

    def close(self) -> None:
        self._file.close()
