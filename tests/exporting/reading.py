"""Making crawls to export, and reading exports back with other people's libraries."""

import base64
import gzip
import json
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from warcio.archiveiterator import ArchiveIterator

from tests.cli.running import nutch
from tests.webserver import Reply


class _Bytes(bytes):
    def encode(self):
        return bytes(self)


def document(body, content_type="application/octet-stream", **headers):
    return Reply(headers={"Content-Type": content_type, **headers}, body=_Bytes(body))


def crawled(bench, web):
    bench.web.update(web)
    bench.inject(*web)
    return bench.round()


def export(bench, *flags):
    """The folder, and what the command said."""
    out = bench.root.with_name(f"out-{len(list(bench.root.parent.iterdir()))}")
    return out, nutch("export", bench.root, out, *flags).stderr


def pages(bench, *flags):
    rows = jsonl(export(bench, *flags)[0])
    assert len(rows) == len({row["url"] for row in rows})
    return {row["url"]: row for row in rows}


def jsonl(folder):
    texts = (
        (gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()).decode()
        for path in sorted(folder.glob("part-*"))
    )
    return [json.loads(line) for text in texts for line in text.splitlines()]


def parquet(folder):
    table = pa.concat_tables(pq.ParquetFile(path).read() for path in sorted(folder.glob("part-*")))
    assert table.schema.field("fetch_time").type == pa.timestamp("ms", "UTC")
    return table.drop_columns("fetch_time").to_pylist()


def markdown(folder):
    found = {}
    for path in folder.glob("part-*/*.md"):
        front, _, text = path.read_text().removeprefix("---\n").partition("\n---\n\n")
        fields = dict(line.split(": ", 1) for line in front.split("\n"))
        found[json.loads(fields["url"])] = fields, text
    return found


class Record(NamedTuple):
    kind: str
    fields: dict
    http: object
    payload: bytes

    @property
    def url(self):
        return self.fields["WARC-Target-URI"]


def warc(folder):
    """Every record but each file's first, with digests checked, and the payload as it was sent."""
    records = []
    for path in sorted(folder.glob("part-*")):
        with path.open("rb") as file:
            for place, record in enumerate(ArchiveIterator(file, check_digests="raise")):
                payload, fields = record.raw_stream.read(), dict(record.rec_headers.headers)
                assert record.digest_checker.passed and record.rec_headers.protocol == "WARC/1.1"
                assert (record.rec_type == "warcinfo") == (place == 0)
                if record.rec_type == "response":
                    assert record.http_headers["Content-Length"] == str(len(payload))
                if place:
                    records.append(Record(record.rec_type, fields, record.http_headers, payload))
    assert len({record.fields["WARC-Record-ID"] for record in records}) == len(records)
    return records


def dumped(folder):
    """Each URL's file."""
    listed = [
        pair for path in folder.glob("*_filenameToUrl.json") for pair in json.loads(path.read_text()).items()
    ]
    files = {str(path) for path in folder.rglob("*") if path.is_file() and "_filenameToUrl" not in path.name}
    assert sorted(path for path, _ in listed) == sorted(files)
    return {url: folder / path for path, url in listed}


def bodies(folder, layout):
    if layout == "jsonl":
        return {row["url"]: base64.b64decode(row["body"]) for row in jsonl(folder)}
    if layout == "parquet":
        return {row["url"]: row["body"] for row in parquet(folder)}
    return {record.url: record.payload for record in warc(folder)}
