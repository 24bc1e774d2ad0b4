"""A body is stored as it arrived and only once, and readers get it decoded."""

import gzip
import zlib

import brotli
import pyarrow.parquet as pq
from warcio.archiveiterator import ArchiveIterator

from tests.cli.running import nutch
from tests.commands import rows, scrapy_crawl
from tests.webserver import html

LIMIT = 4000
BODY = html("Tea", text="Tea is a drink. " * 50).encode()


def test_two_nights(web, tmp_path):
    site = web.site()
    sent = {
        site.page("/gzip", zipped := gzip.compress(BODY), headers={"Content-Encoding": "GZIP"}): zipped,
        site.page("/both", both := brotli.compress(zipped), headers={"Content-Encoding": "gzip, br"}): both,
        site.page("/raw", raw := zlib.compress(BODY)[2:-4], headers={"Content-Encoding": "deflate"}): raw,
        site.page("/claimed", BODY, headers={"Content-Encoding": "gzip"}): BODY,
        site.page("/plain", BODY): BODY,
    }
    cut = site.page("/cut", gzip.compress(BODY * 9), headers={"Content-Encoding": "gzip"})
    sent[cut] = (BODY * 9)[:LIMIT]
    (tmp_path / "urls").write_text("\n".join(sent))
    for _ in range(2):
        settings = {"NUTCH_HTTP_CONTENT_LIMIT": LIMIT}
        scrapy_crawl(tmp_path, settings=settings, seeds="urls", dir="crawl", depth=1, refetch="all")

    first, second = sorted((crawl := tmp_path / "crawl").glob("segments/*"))
    for segment, bodies in ((first, dict.fromkeys(sent)), (second, sent)):
        stored = pq.read_table(list(segment.glob("fetch-*"))).to_pylist()
        assert {row["url"]: row["body"] for row in stored} == bodies
    decoded = dict.fromkeys(sent, BODY) | {cut: sent[cut]}
    assert sorted(rows(crawl, "select url, body from contents")) == sorted([*decoded.items()] * 2)
    assert rows(crawl, "select title, segment, count(*) from pages group by all") == [("Tea", second.name, 6)]

    nutch("warc", tmp_path / "warc", first)
    with next((tmp_path / "warc").glob("*.warc")).open("rb") as file:
        found = {
            each.rec_headers["WARC-Target-URI"]: (
                each.http_headers["Content-Encoding"],
                each.raw_stream.read(),
            )
            for each in ArchiveIterator(file)
            if each.rec_type == "response"
        }
    assert [found[url] for url in sent] == [
        *zip(("gzip", "gzip, br", "deflate", None, None, None), sent.values(), strict=True)
    ]
