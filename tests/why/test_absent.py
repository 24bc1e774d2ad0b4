"""Each way in which a URL stays out of the crawldb. `why` is never given the crawl's settings."""

import shutil

import pytest

from nutchscrapy.explain.absence import UNBOUNDED, Bounds
from nutchscrapy.store.segment import Segment
from tests.cli.running import nutch
from tests.steps.bench import A, B, Bench, moved, page, refresh
from tests.webserver import Reply
from tests.why.asking import causes, finding, why

X = A + "x"
MARKUP = """<a href="/rel" rel="noopener NOFOLLOW">r</a> <a href="/empty"></a> <embed src="/embed">
    <form action="/get"><input></form> <form action="/post" method="post"><input></form>
    <script>go("/scripted")</script> <a href="/picture.png">p</a> <a href="caf\xe9?q=1" rel=nofollow>c</a>"""
META = (
    '<meta name="robots" content="nofollow"><a href="/meta">m</a><a href="../up/">u</a><a href="?p=2">2</a>'
)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    web = {
        A: Reply(body=MARKUP),
        A + "d/m": Reply(body=META),
        A + "h": Reply(headers={"X-Robots-Tag": "nofollow"}, body=f'<a href="{B}header">h</a>'),
    }
    made = Bench(tmp_path_factory.mktemp("why") / "crawl", web)
    made.inject(*web)
    made.round()
    made.job.close()
    return made


def test_links_that_are_not_followed(plain):
    expected = {
        A + "rel": "nofollow_rel",
        A + "café?q=1": "nofollow_rel",
        A + "meta": "nofollow_meta",
        A + "d/m?p=2": "nofollow_meta",
        A + "up/": "nofollow_meta",
        B + "header": "nofollow_header",
        A + "empty": "due",
        A + "embed": "due",
        A + "get": "form",
        A + "post": "form",
        A + "scripted": "not_a_link",
        A + "picture.png": "filtered",
        A + "long" * 2000: "too_long",
        "ftp://a.example/": "scheme",
        "http://": "malformed",
        "not a url": "malformed",
        A + "re": "no_link",
        A + "it's": "no_link",
    }
    assert causes(plain, expected) == expected
    assert why(plain, B + "header").cause.urls == [A + "h"]


def test_a_url_as_it_is_typed(plain):
    found = why(plain, " 'me:secret@A.example/d/./m?utm_source=x#top' ")
    assert (found.url, found.cause.code) == (A + "d/m", "fetched")
    assert "urlnormalizer-basic and urlnormalizer-regex" in finding(found, "Normalised").text
    assert "secret" not in str(found)
    assert finding(why(plain, "https://www.a.example/d/m/"), "Similar").urls == [A + "d/m"]


@pytest.mark.parametrize(
    ("settings", "reply", "url", "code", "words"),
    [
        ({"url_filter_rules": "-x$\n+."}, page(X), X, "filtered", "line 1: -x$"),
        ({"url_filter_rules": "+example/$"}, page(X), X, "filtered", "no rule in"),
        ({"url_filter_rules": "-x$\n" * 2000 + "+."}, page(X), X, "other_rules", ""),
        ({"url_normalizers": ("tests.why.test_absent:without_x",)}, page(X), X, "other_rules", ""),
        ({"max_url_length": 17}, page(X), X, "too_long", "17"),
        ({"ignore_internal_links": True}, page(X), X, "ignored_internal", ""),
        ({"ignore_external_links": True}, page(B), B, "ignored_external", "links to"),
        ({"ignore_external_links": True}, moved(B), B, "ignored_external", "redirects to"),
        ({"ignore_external_links": True}, refresh(B), B, "ignored_external", "redirects to"),
        ({"max_outlinks": 1}, page(B, X), X, "max_outlinks", "first 1 "),
        ({"max_depth": 1}, page(X), X, "too_deep", "depth 2, past the limit of 1"),
        ({"scoring_filters": ("tests.why.test_absent:no_score",)}, page(X), X, "unscored", ""),
        ({"additions_allowed": False}, page(X), X, "no_additions", ""),
        ({"ignored_link_tags": ("a",)}, page(X), X, "ignored_tag", "<a>"),
        ({"plugin_includes": "protocol-file|parse-html"}, page("file:///x"), "file:///x", "unsafe_link", ""),
        ({"parse_filters": ("tests.why.test_absent:no_links",)}, page(X), X, "other_rules", ""),
        ({"max_tags": 20}, page(*[B] * 30, X), X, "page_cut", "parser.html.max.tags"),
    ],
)
def test_settings_that_drop_a_link(bench, settings, reply, url, code, words):
    bench.configure(**settings)
    bench.web[A] = reply
    bench.inject(A)
    bench.round()
    assert url not in bench.records()
    cause = why(bench, url).cause
    assert (cause.code, words in cause.text, bool(cause.advice)) == (code, True, True), cause


def without_x(url):
    return None if url == X else url


def no_links(content, parse, tree):
    parse.hrefs, parse.anchors = [], []
    return parse


def test_a_parse_filter_that_why_is_given(bench):
    bench.configure(parse_filters=("tests.why.test_absent:no_links",))
    bench.web[A] = page(X)
    bench.inject(A)
    bench.round()
    assert why(bench, X, parse_filters=bench.job.config.parse_filters).cause.code == "parser"


def no_score(page, link):
    return None


def test_a_normaliser_that_drops(plain):
    assert why(plain, X, url_normalizers=("tests.why.test_absent:without_x",)).cause.code == "normaliser"


def test_rules_from_a_conf_folder_are_trusted_only_while_unchanged(bench, tmp_path):
    rules = tmp_path / "regex-urlfilter.txt"
    rules.write_text("-x$\n+.")
    bench.configure(conf_dir=tmp_path)
    bench.web[A] = page(X, "/a.png")
    bench.inject(A)
    bench.round()
    assert "regex-urlfilter.txt line 1" in why(bench, X).cause.text
    rules.write_text("+.")
    assert why(bench, X, conf_dir=tmp_path).cause.code == "other_rules"
    # The default rules reject these, but the crawl's did not.
    assert causes(bench, [X, A + "a.png", A + "b.png"]) == {
        X: "other_rules",
        A + "a.png": "due",
        A + "b.png": "no_link",
    }
    assert str(tmp_path) in finding(why(bench, X), "Settings").text


def test_a_filter_whose_file_has_gone(bench, tmp_path):
    rules = tmp_path / "domain-urlfilter.txt"
    rules.write_text("a.example")
    bench.configure(conf_dir=tmp_path, plugin_includes="urlfilter-domain|parse-html|scoring-opic")
    bench.web[A] = page(B)
    bench.inject(A)
    bench.round()
    assert "no entry in domain-urlfilter.txt" in why(bench, B).cause.text
    rules.unlink()
    assert causes(bench, [A + "#top", B]) == {A + "#top": "fetched", B: "other_rules"}


def test_scope_and_a_seeds_own_depth(bench):
    bench.web[A] = page(X, B)
    bench.inject(A + "\t_maxdepth_=1", scope="host")
    bench.round()
    assert causes(bench, [B, X]) == {B: "out_of_scope", X: "too_deep"}
    assert "_maxdepth_" in why(bench, X).cause.advice


def test_each_step_that_is_still_to_run(bench):
    bench.web |= {A: page(X), B: moved(B + "new"), B + "new": page()}
    bench.inject(A, B)
    assert causes(bench, [A, X]) == {A: "due", X: "no_link"}
    [segment] = bench.generate()
    assert why(bench, A).cause.code == "listed"
    bench.fetch(segment, parse=False)
    assert causes(bench, [A, X, B]) == {A: "unparsed", X: "unparsed", B: "redirect"}
    bench.parse(segment)
    assert causes(bench, [A, X, B + "new"]) == {A: "fetched", X: "unapplied", B + "new": "fetched"}
    assert "updatedb" in finding(why(bench, A), "Crawldb").advice
    bench.updatedb(segment, additions=False)
    assert causes(bench, [X, B + "new"]) == {X: "not_added", B + "new": "removed"}


def test_after_segments_are_merged(bench):
    bench.web[A] = Reply(body='<a href="x">x</a><a href="y" rel=nofollow>y</a>')
    bench.inject(A)
    [segment] = bench.generate()
    bench.fetch(segment)
    bench.updatedb(segment, additions=False)
    nutch("mergesegs", bench.root / "merged", segment.path)
    shutil.rmtree(bench.root / "segments")
    (bench.root / "merged").rename(bench.root / "segments")
    assert causes(bench, [A, X, A + "y"]) == {A: "fetched", X: "not_added", A + "y": "nofollow_rel"}
    assert finding(why(bench, X), "Settings").code == "assumed"


def test_purging(bench):
    bench.inject(A, X)
    bench.round()
    bench.configure(purge_gone=True)
    bench.updatedb()
    assert why(bench, X).cause.code == "purged"


def test_a_search_is_bounded_and_says_how_far_it_went(bench):
    bench.web |= {A: Reply(body='<a href="x" rel=nofollow>x</a><a href="1">1</a>'), A + "1": page(B)}
    bench.web[B] = page("/1")
    bench.inject(A)
    segments = [bench.round() for _ in range(3)]
    # The one file that may be read is the one with the page above the URL.
    assert why(bench, X, Bounds(links=1, bytes=1)).cause.code == "nofollow_rel"
    found = why(bench, A + "y", Bounds(links=1, bytes=1))
    assert "none of the pages searched" in found.cause.text
    assert finding(found, "Searched").text == "1 of 3 stored links, and 1 of 3 fetches."
    assert "-all" in finding(found, "Searched").advice
    assert "first 0" in finding(why(bench, X, Bounds(parsed_pages=0)), "Searched").text
    with Segment.write(segments[2]) as segment:
        segment.commit(bodies_dropped=True)
    whole = finding(why(bench, A + "y", UNBOUNDED), "Searched")
    assert whole.text.startswith("All 3 stored links, and all 3 fetches; 1 have no stored body")
