"""What an export stands for: every page or chunk that its reader has, once it and those before are applied.

Each export keeps this in a hidden file, so that `-since` needs neither the earlier exports nor old segments.
"""

from __future__ import annotations

import json
import shutil
from collections.abc import Collection
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from nutchscrapy.errors import InputError
from nutchscrapy.exporting.formats import jsonl_of
from nutchscrapy.exporting.output import FINISHED, Output
from nutchscrapy.exporting.warc import info_frame
from nutchscrapy.store import sql
from nutchscrapy.store.files import Folder, blocks_of

NAME, DELETED = ".contents", "deleted.jsonl"
# One row for a page, or for each of its chunks. `version` and `digest` change when the page or chunk does.
ROWS = pa.schema({"url": pa.string(), "version": pa.string(), "id": pa.string(), "digest": pa.string()})
_ABOUT, _MAGIC = b"nutchscrapy", b"PAR1"
_HEAD_BYTES = 1024


class About(NamedTuple):
    # The identities of some of the crawl's segments. A crawldb remembers those that have been deleted.
    segments: list[str]
    # 0 for whole pages.
    chunk_characters: int


def load_earlier(
    db: sql.Database, output: Output, earlier: Folder, now: About, segments: Collection[str]
) -> None:
    """Fill the table `earlier`."""
    if NAME not in earlier.names(hidden=True) or (earlier.is_remote and FINISHED not in earlier.names()):
        raise InputError(
            f"-since needs the folder of a finished export, with its hidden {NAME}: {earlier} is not"
        )
    copy = output.scratch.path / "earlier.parquet"
    try:
        _unframe(earlier.fetch(NAME), copy)
        with pq.ParquetFile(copy, page_checksum_verification=True) as file:
            then = About(**json.loads(file.metadata.metadata[_ABOUT]))
            if then.segments and set(then.segments).isdisjoint(segments):
                raise InputError(f"{earlier} is an export of another crawl")
            if bool(then.chunk_characters) != bool(now.chunk_characters):
                has, advice = ("chunks", "add") if then.chunk_characters else ("whole pages", "leave out")
                raise InputError(f"{earlier} is an export of {has}: {advice} -chunks")
            sql.load(db, "earlier", ROWS, file.iter_batches(sql.BATCH_ROWS))
    except (ValueError, KeyError, TypeError, OSError) as error:
        raise InputError(f"{earlier}/{NAME} cannot be read ({error}): export without -since") from error
    if then.chunk_characters != now.chunk_characters:
        db.execute("update earlier set version = ''")


def write_deleted(db: sql.Database, output: Output, *, of_chunks: bool) -> int:
    """List what `earlier` has and `contents` lacks, and count it."""
    keys = ("url", "id") if of_chunks else ("url",)
    gone = f"from earlier anti join contents using ({keys[-1]}) where {keys[-1]} is not null"
    count = sql.keep(db, "deleted", f"select {', '.join(keys)} {gone} order by all")
    output.put(DELETED, chain.from_iterable(jsonl_of(db, rows, keys) for rows in sql.batches(db, "deleted")))
    return count


def save(db: sql.Database, output: Output, about: About, *, as_warc: bool) -> None:
    """Store the table `contents`. Some readers open every file of a folder, so among WARCs it is one too."""
    draft, schema = (
        output.scratch.path / "contents.parquet",
        ROWS.with_metadata({_ABOUT: json.dumps(about._asdict())}),
    )
    with pq.ParquetWriter(draft.absolute(), schema, compression="zstd", write_page_checksum=True) as writer:
        for rows in sql.batches(db, "contents", ", ".join(ROWS.names)):
            writer.write_table(rows.cast(schema))
    head, tail = info_frame(draft.stat().st_size) if as_warc else (b"", b"")
    output.put(NAME, chain([head], blocks_of(draft), [tail]))


def _unframe(source: Path, target: Path) -> None:
    with source.open("rb") as framed, target.open("wb") as bare:
        start = framed.read(_HEAD_BYTES).index(_MAGIC)
        framed.seek(start)
        shutil.copyfileobj(framed, bare)
        bare.truncate(bare.tell() - len(info_frame(0)[1]) * bool(start))
