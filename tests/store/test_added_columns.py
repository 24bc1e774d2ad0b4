"""A file that was written before a column existed reads that column as null."""

import struct
import zlib

import pyarrow as pa
import pytest

from nutchscrapy.store import schemas, sql, views
from nutchscrapy.store.files import Folder
from nutchscrapy.store.journal import Journal
from nutchscrapy.store.pages import files_of, numbered_rows
from nutchscrapy.store.segment import SCHEMAS, Segment
from nutchscrapy.store.table import CrawlDb

PAGE = {"url": "http://a/", "title": "A", "metadata": [("k", "v")]}


@pytest.mark.parametrize("lacking", [(True,), (True, False), (False, True)])
def test_both_readers_fill_in_a_segments_column(tmp_path, lacking):
    whole = pa.Table.from_pylist([PAGE], schemas.PARSE)
    with Segment.begin(Folder(tmp_path)) as segment, views.reader() as db:
        tables = [whole.drop_columns(["title", "metadata"]) if lacks else whole for lacks in lacking]
        segment.commit({"parse": [segment.save_table("parse", table) for table in tables]})
        wanted = pa.Table.from_pylist(
            [{"url": "http://a/"} if each else PAGE for each in lacking], whole.schema
        )
        assert pa.concat_tables(segment.tables("parse")) == wanted
        assert sql.fetch(db, f"from {segment.rows('parse')}").to_pylist() == wanted.to_pylist()
        numbered = numbered_rows(files_of([segment], "parse"), "parse")
        found = db.execute(f"select file_index, file_row_number, title from {numbered} order by 1").fetchall()
        assert found == [(index, 0, None if lacks else "A") for index, lacks in enumerate(lacking)]


def test_a_table_with_an_older_base_takes_changes(tmp_path, monkeypatch):
    monkeypatch.setattr("nutchscrapy.store.table.SMALL_BASE_ROWS", 0)
    with CrawlDb.write(Folder(tmp_path), create=True) as table, views.reader() as db:
        table.rewrite(db, 0, "select 'http://a/' || range as url, 'a' as host from range(5)")
        table.save_cache(db, 0, "true")
        table.check_out(db, 0, "select 'http://a/1'")
        table.check_in(db, 0, "select * replace ('x' as etag) from old")
        assert table.files("delta-0")
        for rows in (table.rows(), table.rows_in([0], cached=True)):
            etags = db.execute(f"select etag from {rows} order by url").fetchall()
            assert etags == [(None,), ("x",), (None,), (None,), (None,)]


def test_journals_of_format_1_and_with_fewer_columns_are_replayed(tmp_path, monkeypatch):
    names = "origin host updated paused_until backoff_level crawl_delay failed_rounds failed_at failing_since"
    names = f"{names} outage_since problem robots_time robots".split()
    released = schemas.HOSTDB.append(pa.field("outage_since", pa.int64()))
    batch = pa.RecordBatch.from_pylist([{"robots": "r"}], pa.schema(map(released.field, names)))
    payload = batch.serialize().to_pybytes()
    header = struct.pack("<QIB3x", len(payload), zlib.crc32(payload, 1), 1)
    (tmp_path / "journal-000001.log").write_bytes(header + payload)
    journal = Journal(Folder(tmp_path), 2)
    journal.append("hosts", batch)
    journal.close()
    monkeypatch.setitem(SCHEMAS, "hosts", schemas.HOSTDB.insert(1, pa.field("new", pa.int8())))
    rows = [rows.to_pylist()[0] for each in Journal.all_in(journal.folder) for _, rows in each.replay()]
    assert [(row["new"], row["robots"]) for row in rows] == [(None, "r")] * 2
