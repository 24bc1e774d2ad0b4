import json

import pytest

from nutchscrapy.store.schemas import SAID
from tests.cli.running import failure, nutch, snapshot
from tests.exporting.reading import crawled, document, export, jsonl, markdown, pages, parquet, warc
from tests.steps.bench import A, B, C, moved, page
from tests.webserver import Reply, html

D, E = "http://d.example/", "http://e.example/"
ENGLISH = "The harbour froze in January, and the ferries stayed in port for three weeks."
GERMAN = "Der Hafen fror im Januar zu, und die Fähren blieben drei Wochen lang am Kai liegen."
JAPANESE = "一月に港が凍り、フェリーは三週間も港にとどまりました。"


def test_a_page_has_the_same_columns_in_jsonl_and_parquet(bench, frozen):
    segment = crawled(bench, {A: Reply(body=html("Tür\u2028\x85", text="one"))})
    before = snapshot(bench.root)
    (row,) = jsonl(export(bench)[0])
    assert snapshot(bench.root) == before
    assert row.pop("fetch_time") == "2027-01-15T08:00:00.000Z"
    ((title, signature, metadata),) = bench.sql(
        "select title, signature, pages.metadata from pages join crawldb using (url)"
    )
    assert row == {
        "url": A,
        "host": "a.example",
        "segment": segment.name,
        "status": "db_fetched",
        "score": 1.0,
        "depth": 1,
        "signature": signature,
        "content_type": "text/html",
        "title": title,
        "text": f"{title}\none",
        "metadata": metadata,
        **dict(zip(SAID, bench.sql(f"select {', '.join(SAID)} from pages")[0], strict=True)),
    }
    assert "\u2028" in title
    (columnar,) = parquet(export(bench, "-format", "parquet")[0])
    assert columnar | {"metadata": json.loads(columnar["metadata"])} == row


def test_only_the_newest_version_of_each_live_page_is_exported(bench, frozen):
    urls = {name: f"{A}{name}" for name in ("new", "same", "gone", "moved", "failing", "hidden", "back")}
    crawled(bench, {url: page(text=f"old {name}") for name, url in urls.items()})
    changes = {
        "new": page(text="new"),
        "same": Reply(304),
        "gone": Reply(404),
        "moved": moved(urls["new"]),
        "failing": Reply(500),
        "back": Reply(404),
        "hidden": Reply(headers={"X-Robots-Tag": "noindex"}, body="secret"),
    }
    bench.web.update({urls[name]: reply for name, reply in changes.items()})
    frozen.wait(1)
    bench.refetch()
    bench.web.update({urls["back"]: page(text="again"), urls["gone"]: Reply(500)})
    frozen.wait(1)
    bench.refetch()

    def texts(*flags):
        return {url.removeprefix(A): row["text"] for url, row in pages(bench, *flags).items()}

    live = {"new": "new", "same": "old same", "failing": "old failing", "back": "again"}
    assert texts() == live
    assert texts("-keepGone") == live | {"gone": "old gone", "moved": "old moved"}
    assert texts("-keepNoindex") == live | {"hidden": ""}
    out, said = export(bench, "-format", "warc")
    assert {record.url.removeprefix(A) for record in warc(out)} == set(live)
    assert "left out 2 pages now gone" in said and "left out 1 page marked noindex (-keepNoindex" in said


def test_a_page_that_only_holds_a_meta_refresh_counts_as_redirected(bench):
    def refreshing(seconds, text):
        return Reply(body=f'<meta http-equiv="refresh" content="{seconds}; url={A}">{text}')

    web = {B: refreshing(0, "Moved"), C: refreshing(0, ENGLISH * 5), D: refreshing(60, "Scores: 2-1")}
    crawled(bench, {A: page(text="a"), **web})
    assert set(pages(bench)) == {A, C, D} and B in pages(bench, "-keepGone")


def test_a_fetch_counts_before_updatedb_but_not_once_its_url_is_filtered_out(bench, frozen):
    crawled(bench, {A: page(text="a"), D: page(text="d")})
    frozen.wait(1)
    bench.web.update({B: moved(C), C: page(text="c")})
    bench.inject(B)
    (segment,) = bench.generate()
    bench.fetch(segment)
    assert set(pages(bench)) == {A, C, D}
    rules = bench.root.with_name("rules.txt")
    rules.write_text("-d.example\n+.\n")
    nutch("updatedb", bench.folder.crawldb, segment, "-filter", "-D", f"urlfilter.regex.file={rules}")
    assert set(pages(bench)) == {A, C}


def test_duplicates_are_left_out_whether_or_not_dedup_has_run(bench, frozen):
    crawled(bench, {A: page(text="twin"), B + "longer": page(text="twin"), C: page(text="other")})
    for _ in range(2):
        assert set(pages(bench)) == {A, C}
        assert set(pages(bench, "-keepDuplicates")) == {A, B + "longer", C}
        assert set(pages(bench, "-where", "host != 'a.example'")) == {B + "longer", C}
        nutch("dedup", bench.folder.crawldb)
    bench.web[A] = Reply(404)
    bench.refetch()
    assert set(pages(bench)) == set(pages(bench, "-keepGone")) == {B + "longer", C}


def test_an_unparsed_document_is_exported_only_with_its_body(bench):
    crawled(bench, {A: page(text="a"), B: document(b"\x89PNG\r\n\x1a\n", "image/png")})
    assert "left out 1 page not parsed" in export(bench)[1]
    assert {url: row["body"] for url, row in pages(bench, "-with", "body").items()}[B] == "iVBORw0KGgo="


def test_where_tests_any_column_and_the_language(bench, frozen):
    menu = "<ul><li>Home<li>About us<li>Contact</ul>"
    texts = {A: ENGLISH, B: menu + GERMAN, C: JAPANESE, D: "12 34", E: ""}
    crawled(bench, {url: page(text=text) for url, text in texts.items()})
    found = pages(bench, "-with", "language")
    assert [found[url]["language"] for url in texts] == ["en", "de", "ja", None, None]
    for condition, urls in {
        "Language in ('de', 'ja') and url not like '%c.example%'": {B},
        "language is null -- unknown": {D, E},
        "text ilike '%HARBOUR%' and metadata['OriginalCharEncoding'] is not null": {A},
        "fetch_time = '2027-01-15 08:00:00' and score > 0.5 and headers like 'Content-Type%'": set(texts),
        "false": set(),
    }.items():
        assert set(pages(bench, "-where", condition)) == urls
    assert pages(bench, "-where", "language = 'de'", "-with", "language")[B]["language"] == "de"
    assert [
        record.url for record in warc(export(bench, "-format", "warc", "-where", "language = 'ja'")[0])
    ] == [C]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (("-where", "langauge = 'en'"), '"langauge" not found'),
        (("-where", "url ="), "-where must be an SQL condition"),
        (("-where", "true; select 1"), "-where must be an SQL condition"),
        (("-where", "url::int > 1"), "Could not convert"),
        (("-where", "count(*) > 1"), "-where must be an SQL condition"),
        (("-format", "csv"), "must be one of jsonl"),
        (("-with", "links"), "cannot add 'links'"),
        (("-format", "parquet", "-gzip"), "-gzip does not work"),
        (("-shardSize", "0"), "1 or more"),
    ],
)
def test_bad_flags_leave_nothing(bench, tmp_path, flags, cause):
    crawled(bench, {A: page()})
    before = set(tmp_path.iterdir())
    assert cause in failure("export", bench.root, tmp_path / "new" / "out", *flags)
    assert set(tmp_path.iterdir()) == before


def test_shards_are_full_but_for_the_last_and_an_empty_export_can_be_read(bench):
    bench.inject(A)
    out, said = export(bench, "-format", "parquet")
    assert parquet(out) == [] and "0 pages" in said
    crawled(bench, {f"{A}{number}": page(text=str(number)) for number in range(7)})
    out, said = export(bench, "-shardSize", 3)
    assert {path.name: path.read_text().count("\n") for path in out.glob("[!.]*")} == {
        f"part-0000{number}.jsonl": size for number, size in enumerate([3, 3, 1])
    }
    assert "7 pages in 3 shards" in said


def test_markdown_files_have_front_matter_and_main_text(bench, frozen):
    title = 'Ice: "a" <b>\n---'
    body = f"""<title>{title}</title><nav><a href=/>Home</a></nav>
        <main><h1>Ice</h1><p>{ENGLISH} See <a href=../map?x=1>the map</a>.</main>"""
    crawled(bench, {f"{A}news/ice.html": Reply(body=body), B: document(b"a <b> *c*\nd", "text/plain")})
    out, _ = export(bench, "-format", "markdown", "-with", "language")
    files = markdown(out)
    fields, text = files[f"{A}news/ice.html"]
    assert json.loads(fields["title"]) == title.replace("\n", " ") and "<" not in fields["title"]
    assert (fields["fetch_time"], fields["language"]) == ("2027-01-15T08:00:00Z", '"en"')
    assert text == f"# Ice\n\n{ENGLISH} See [the map]({A}map?x=1).\n"
    assert files[B][1].startswith("a \\<b> \\*c\\*")
    assert len(list(out.glob("part-00000/a.example-news-ice.html-????????.md"))) == 1
    assert pages(bench, "-with", "markdown")[f"{A}news/ice.html"]["markdown"] == text
