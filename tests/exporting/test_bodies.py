import gzip
import hashlib
import json
import random
import re

import pytest

from nutchscrapy.exporting import names
from nutchscrapy.store import schemas, sql, stored_pages, views
from nutchscrapy.store.segment import Segment
from tests.cli.running import failure, nutch
from tests.commands import scrapy_crawl
from tests.exporting.reading import bodies, crawled, document, dumped, export, markdown, pages, warc
from tests.steps.bench import A, B, C, moved, page
from tests.webserver import Reply

PDF = b"%PDF-1.4 no more"
# Two texts that have one MD5, from Marc Stevens's textcoll.
TWINS = [f"TEXTCOLLBYfGiJUETHQ4h{x}cKSMd5zYpgqf1YRDhkmxHkhPWptrkoyz28wnI9V0aHeAuaKnak" for x in "AE"]


def rewrite(folder, part, query):
    with Segment.write(folder) as segment, views.reader() as db:
        rows = query.replace("PART", segment.rows(part))
        segment.commit({part: [segment.save_query(db, part, rows)]})


@pytest.mark.parametrize("seed", range(3))
def test_every_format_gives_back_the_newest_bodies(bench, tmp_path, seed, monkeypatch):
    monkeypatch.setattr(stored_pages, "_PIECE_ROWS", 4)
    monkeypatch.setattr(stored_pages, "_ROWS_WITH_BODIES", 3)
    chance, newest, versions = random.Random(seed), {}, []
    pieces = [
        b"\r\n\r\n",
        b"WARC/1.1\r\n",
        b"\0",
        b"\xff\xfe",
        "é\u2028".encode(),
        b"<p>word ",
        b"\x1f\x8b",
        b"0\r\n",
    ]
    urls = [f"{chance.choice([A, B])}{number}" for number in range(30)]
    bench.inject(*urls)
    bench.shuffle = chance.shuffle
    for _ in range(3):
        for url in urls:
            bench.web[url] = Reply(304)
            if url not in newest or chance.random() < 0.5:
                newest[url] = b"".join(chance.choices(pieces, k=chance.choice([0, 1, 9, 3000])))
                versions.append((url, newest[url]))
                kind = chance.choice(["text/html", "text/plain", "image/png"])
                # An imported page still has the headers of its transfer.
                stale = {"Content-Encoding": "gzip", "Transfer-Encoding": "chunked", "Content-Length": "7"}
                bench.web[url] = document(newest[url], kind, **dict(chance.sample(list(stale.items()), 2)))
        # A merged or imported segment's parses need not be in the order of its fetches.
        rewrite(bench.refetch(), "parse", "from PART order by hash(url)")

    for layout, *flags in [("jsonl", "-with", "body", "-gzip"), ("parquet", "-with", "body"), ("warc",)]:
        out, _ = export(
            bench, "-format", layout, "-keepDuplicates", "-shardSize", chance.randint(5, 40), *flags
        )
        assert bodies(out, layout) == newest
    texts = {url: row["text"] for url, row in pages(bench, "-keepDuplicates").items()}
    assert texts == dict(bench.sql("select url, text from pages"))
    nutch("dump", "-segment", bench.folder.segments, "-outputDir", tmp_path / "files")
    assert {url: path.read_bytes() for url, path in dumped(tmp_path / "files").items()} == newest
    nutch("warc", tmp_path / "all", "-dir", bench.folder.segments, "-D", "export.shard.pages=11")
    assert sorted((record.url, record.payload) for record in warc(tmp_path / "all")) == sorted(versions)
    nutch("mergesegs", tmp_path / "merged", "-dir", bench.folder.segments, "-slice", 12)
    bench.folder.segments.delete_all()
    (tmp_path / "merged").rename(bench.folder.segments.path)
    assert bodies(export(bench, "-format", "warc", "-keepDuplicates")[0], "warc") == newest


def test_rows_are_found_in_files_of_many_row_groups(bench):
    segment = crawled(bench, {A: page()})
    many = "select old.* replace (url || range as url, {}) from PART old, range(5000) order by {}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sql, "PARQUET_OPTIONS", "format parquet, row_group_size 2048")
        rewrite(segment, "fetch", many.format("encode(range::text) as body", "range"))
        rewrite(segment, "parse", many.format("range::text as text", "hash(range)"))
    out, _ = export(bench, "-format", "parquet", "-with", "body", "-keepGone", "-keepDuplicates")
    with views.reader() as db:
        same = f"url = '{A}' || text and text = decode(body)"
        assert sql.count(db, f"'{out}/*.parquet' where {same}") == 5000


def test_a_real_crawls_records_agree_with_their_payloads(web, tmp_path):
    site, text = web.site(), b"<p>" + b"word " * 100
    packed = {"Content-Encoding": "gzip", "Set-Cookie": "id=secret", "X-Many": ["1", "2"]}
    chunked = {"Transfer-Encoding": "chunked", "Content-Length": None}
    site.page("/", "<a href=/packed>.</a><a href=/chunked>.</a><a href=/long>.</a><a href=/old>.</a>")
    site.page("/packed", sent := gzip.compress(text), headers=packed)
    site.page("/chunked", b"2\r\nab\r\n0\r\n\r\n", headers=chunked)
    site.page("/long", b"x" * 5000)
    site.page("/old", status=301, headers={"Location": "/"})
    scrapy_crawl(tmp_path, seeds=site.url(), depth=2, settings={"NUTCH_HTTP_CONTENT_LIMIT": 1000})

    nutch("warc", tmp_path / "all", "-dir", tmp_path / "crawl/segments")
    assert [path.name for path in (tmp_path / "all").iterdir()] == [
        "part-r-00000.seg-00000.attempt-00000.warc"
    ]
    records = {record.url.rpartition("/")[2]: record for record in warc(tmp_path / "all")}
    assert [records[name].payload for name in ("packed", "chunked", "long")] == [sent, b"ab", b"x" * 1000]
    assert [value for name, value in records["packed"].http.headers if name == "X-Many"] == ["1", "2"]
    assert records["packed"].http["Content-Encoding"] == "gzip"
    assert "secret" not in str(records["packed"].http)
    assert {name: record.fields.get("WARC-Truncated") for name, record in records.items()}["long"] == "length"
    assert (records["old"].http.statusline, records["old"].http["Location"]) == ("301 Moved Permanently", "/")


def test_warc_adds_parses_and_leaves_out_redirects_when_asked(bench, frozen, tmp_path):
    segment = crawled(bench, {A: page(text="é"), B: moved(A), C: Reply(404)})
    flags = ("-onlySuccessfulResponses", "-includeParseData", "-includeParseText", "-gzip")
    nutch("warc", tmp_path / "out", segment, *flags)
    response, data, text = warc(tmp_path / "out")
    assert [record.kind for record in (response, data, text)] == ["response", "metadata", "conversion"]
    assert data.fields["WARC-Refers-To"] == text.fields["WARC-Refers-To"] == response.fields["WARC-Record-ID"]
    assert (response.url, response.fields["WARC-Date"], text.payload) == (
        A,
        "2027-01-15T08:00:00Z",
        "é".encode(),
    )
    ((metadata,),) = bench.sql("select metadata from pages")
    assert json.loads(data.payload) == {"contentMeta": {"Content-Type": "text/html"}, "parseMeta": metadata}


def test_dump_has_nutchs_names_and_statistics(bench, tmp_path):
    report, query = f"{A}docs/{'r' * 40}.pdf", "http://www.b.example:8080/find.action?q=1"
    segment = crawled(bench, {A: page(), report: document(PDF), query: document(b"text", "text/plain")})

    def names_by(*flags):
        out = tmp_path / f"out{len(list(tmp_path.iterdir()))}"
        nutch("dump", "-outputDir", out, "-segment", segment, *flags)
        assert (out / f"{segment.name}_filenameToUrl.json").exists()
        return {url: str(path.relative_to(out)) for url, path in dumped(out).items()}

    md5 = {url: hashlib.md5(url.encode()).hexdigest() for url in bench.web}
    flat = {A: f"{md5[A]}_.html", report: f"{md5[report]}_{'r' * 32}.pdf", query: f"{md5[query]}_find.actio"}
    assert names_by("-flatdir") == flat
    assert names_by() == {url: f"{x[0]}{x[8]}/{x[16]}{x[24]}/{x}" for url, x in flat.items()}
    assert (
        names_by("-reverseUrlDirs")[query]
        == f"example/b/www/{hashlib.sha256(query.encode()).hexdigest().upper()}"
    )
    assert set(names_by("-mimetype", "application/pdf", "Text/Plain")) == {report, query}

    shown = nutch(
        "dump", "-segment", segment, "-outputDir", tmp_path / "no", "-mimeStats", "-mimetype", "text/html"
    )
    row = '    {{"mimeType":"{}","count":"1"}}\n'.format
    assert shown.stdout == (
        "Dumper File Stats: \nTOTAL Stats:\n"
        f"[\n{row('application/pdf')}{row('text/html')}{row('text/plain')}]\n"
        f"Total count: 3\n\nFILTERED Stats:\n[\n{row('text/html')}]\nTotal filtered count: 1\n\n"
    )
    assert not (tmp_path / "no").exists()
    assert "-outputDir is missing" in failure("dump", "-segment", segment)
    assert "no segment in" in failure("dump", "-segment", tmp_path / "out2", "-outputDir", tmp_path / "no")


def test_no_url_leaves_the_folder_or_takes_anothers_file(bench, tmp_path):
    chance = random.Random(3)
    pieces = [
        "../",
        "..",
        "/",
        "\\",
        "%2e%2e%2f",
        "%00",
        "\0",
        "\r\n",
        " ",
        ".",
        "A",
        "a",
        "😀" * 90,
        "x" * 300,
        "?",
        "é",
    ]
    starts = [
        "http://",
        "http://../",
        "http://a.example/",
        "http://[::1]/",
        "file:///",
        "http://" + "a." * 900,
    ]
    urls = {
        chance.choice(starts) + "".join(chance.choices(pieces, k=chance.randint(0, 9))) for _ in range(150)
    }
    urls |= {*TWINS, f"{A}Page", f"{A}page", f"{A}page/", f"{A}page/a"}
    segment = crawled(bench, {A: page()})
    with Segment.write(segment) as held:
        for part, column in (("fetch", "body"), ("parse", "text")):
            (row,) = next(held.tables(part)).to_pylist()
            rows = [row | {"url": url, column: url.encode()} for url in urls]
            schema = schemas.FETCH if part == "fetch" else schemas.PARSE
            held.commit({part: [held.save_table(part, schema.empty_table().from_pylist(rows, schema))]})

    inside = tmp_path / "a/b/c"
    for flags in ([], ["-flatdir"], ["-reverseUrlDirs"]):
        nutch("dump", "-segment", segment, "-outputDir", out := inside / f"dump{''.join(flags)}", *flags)
        assert {url: path.read_bytes().decode() for url, path in dumped(out).items()} == {
            url: url for url in urls
        }
    nutch("export", bench.root, inside / "md", "-format", "markdown", "-keepGone", "-keepDuplicates")
    assert set(markdown(inside / "md")) == urls
    assert len({path.name.casefold() for path in (inside / "md").rglob("*.md")}) == len(urls)
    assert sorted(path.name for path in inside.iterdir()) == [
        "dump",
        "dump-flatdir",
        "dump-reverseUrlDirs",
        "md",
    ]
    assert [len(list(folder.iterdir())) for folder in (tmp_path, *inside.parents[:2])] == [3, 1, 1]

    nutch("warc", tmp_path / "warc", segment)
    records = warc(tmp_path / "warc")
    assert {record.payload.decode() for record in records} == urls
    assert all(re.fullmatch("[!-~]+", record.url) for record in records)
    assert {record.kind for record in records if record.url.startswith("file:")} == {"resource"}


def test_markdown_names_differ_when_their_hashes_do_not():
    taken = set()
    assert len({names.markdown_name(A, taken) for _ in range(3)}) == 3


def test_a_crawl_without_bodies_says_so_and_still_gives_its_text(bench, tmp_path):
    segment = crawled(bench, {A: page(text="kept")})
    rewrite(segment, "fetch", "select * replace (null::blob as body) from PART")
    out = tmp_path / "out"
    assert "hold no bodies" in failure("export", bench.root, out, "-format", "warc")
    assert "hold no bodies" in failure("warc", out, segment)
    assert "hold no bodies" in failure("dump", "-segment", segment, "-outputDir", out)
    assert not out.exists()
    assert markdown(export(bench, "-format", "markdown")[0])[A][1] == "kept\n"
    crawled(bench, {B: page()})
    assert "left out 1 page with no stored body" in export(bench, "-format", "warc")[1]
