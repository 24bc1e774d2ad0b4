"""Reading the pages that are due, a bounded batch at a time, with all that indexing filters may use."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.scoring.filters import replaced
from nutchscrapy.status import Status
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.pages import Parses, files_of, numbered_rows

TIME = pa.timestamp("ms", "UTC")
# What an indexing filter is told of a page.
PAGES = pa.schema(
    {
        "url": pa.string(),
        "host": pa.string(),
        "segment": pa.string(),
        "signature": pa.string(),
        "score": pa.float32(),
        "boost": pa.float32(),
        "fetch_time": TIME,
        "modified_time": TIME,
        "anchors": pa.list_(pa.string()),
        "headers": pa.string(),
        "metadata": schemas.METADATA,
        "content_type": pa.string(),
        "title": pa.string(),
        "text": pa.string(),
        "parse_metadata": schemas.METADATA,
        **schemas.SAID,
        "authenticated": pa.bool_(),
    }
)
_OF_THE_PARSE = {
    "content_type": "content_type",
    "title": "title",
    "text": "text",
    "metadata": "parse_metadata",
    **{name: name for name in (*schemas.SAID, "content_hash")},
}
_BATCH_BYTES = 16 * 1024 * 1024
_BATCH_ROWS, _BODIES_AT_ONCE = 4096, 64


class PageReader:
    """Works on the tables that `Plan.find_due` has filled."""

    def __init__(
        self, config: Config, db: sql.Database, parses: Parses, *, headers: bool, bodies: bool
    ) -> None:
        self._config, self._db, self._parses = config, db, parses
        self._has_headers, self._has_bodies = headers, bodies

    def batches(self, places: pa.Table) -> Iterator[pa.Table]:
        """The pages of consecutive rows of `due`: `PAGES`, and columns for the record."""
        wanted = list(schemas.rows_of(places, ("file", "row", "place")))
        segments = dict.fromkeys(self._parses.files[file][0] for file in places["file"].unique().to_pylist())
        self._fetch_files = files_of(segments, "fetch")
        self._note_fetches(wanted[0][2], wanted[-1][2])
        done = 0
        for parses in self._read(wanted):
            pages = self._details(wanted[done][2], wanted[done + len(parses) - 1][2])
            done += len(parses)
            pages = replaced(pages, **{ours: parses[theirs] for theirs, ours in _OF_THE_PARSE.items()})
            if self._has_bodies:
                pages = replaced(pages, body=self._bodies(pages))
            yield replaced(pages, **{column.name: pages[column.name].cast(column.type) for column in PAGES})

    def _read(self, wanted: list[tuple[int, int, int]]) -> Iterator[pa.Table]:
        waiting: list[pa.RecordBatch] = []
        for number, group in groupby(wanted, key=lambda each: each[0]):
            segment, file = self._parses.files[number]
            with segment.reader("parse", file, _OF_THE_PARSE) as reader:
                for piece in reader.take([row for _, row, _ in group], _BATCH_ROWS):
                    waiting.append(piece)
                    if (
                        sum(each.nbytes for each in waiting) >= _BATCH_BYTES
                        or sum(map(len, waiting)) >= _BATCH_ROWS
                    ):
                        yield pa.Table.from_batches(waiting)
                        waiting = []
            # A body may be far larger than its text, but one file's bodies fit.
            if waiting and (self._has_bodies or number == wanted[-1][0]):
                yield pa.Table.from_batches(waiting)
                waiting = []

    def _bodies(self, pages: pa.Table) -> pa.Array:
        places = list(schemas.rows_of(pages, ("file_index", "fetch_row")))
        bodies: dict[tuple[int, int], pa.Array] = {}
        for number, group in groupby(
            sorted(each for each in set(places) if each[0] is not None), itemgetter(0)
        ):
            (segment, file), rows = self._fetch_files[number], [row for _, row in group]
            with segment.reader("fetch", file, ["body"]) as reader:
                batches = reader.take(rows, _BODIES_AT_ONCE)
                found = (batch["body"].slice(row, 1) for batch in batches for row in range(len(batch)))
                bodies |= {(number, row): body for row, body in zip(rows, found, strict=True)}
        return pa.concat_arrays([bodies.get(place, pa.nulls(1, pa.binary())) for place in places])

    def _note_fetches(self, first: int, last: int) -> None:
        sent = (
            "headers, metadata" if self._has_headers else "'' as headers, null::map(text, text) as metadata"
        )
        sql.keep(
            self._db,
            "fetched",
            f"""
            select place, got.fetch_time, authenticated, file_index, file_row_number as fetch_row, {sent}
            from {numbered_rows(self._fetch_files, "fetch")} got
            join due on got.url = page and got.segment = due.segment
            where got.status = {Status.FETCH_SUCCESS} and place between {first} and {last}
            qualify row_number() over (partition by place order by file_index desc) = 1 order by place""",
        )

    def _details(self, first: int, last: int) -> pa.Table:
        here = f"where place between {first} and {last}"
        texts = f"select place, list_sort(list(anchor))[:{self._config.max_inlinks}] as texts"
        return sql.fetch(
            self._db,
            f"""
            select url, host, segment, lower(hex(signature)) as signature, score, boost, got.fetch_time,
                nullif(modified_time, 0)::bigint as modified_time, coalesce(texts, []) as anchors,
                coalesce(headers, '') as headers, metadata, authenticated,
                place, is_stale, is_rival, held, old_fingerprint, file_index, fetch_row
            from (from due {here}) left join (from fetched {here}) got using (place)
            left join ({texts} from anchor_texts {here} group by place) using (place)
            order by place""",
        )
