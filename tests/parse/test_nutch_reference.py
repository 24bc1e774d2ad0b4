"""The parser against Nutch's own test cases and against what Nutch made of a small web."""

import base64

import pytest

from nutchscrapy.config.properties import Config
from nutchscrapy.parse.document import Content
from nutchscrapy.parse.signatures import signature_for
from nutchscrapy.urls.resolve import resolve
from tests.parse.pages import parse
from tests.shared import load, needs_nutch_files

pytestmark = needs_nutch_files

# Nutch puts a space at every tag; a browser puts none at an inline one. By case: Nutch's words, and ours.
JOINED_WORDS = {
    6: [("test .", "test."), ("break .", "break.")],
    11: [("anchor1 anchor2 anchor3", "anchor1anchor2anchor3")],
    12: [("anchor1 anchor2 anchor3 anchor4 anchor5", "anchor1anchor2anchor3anchor4anchor5")],
}


def cases(kind):
    return next(group["cases"] for group in load("vectors/html.json") if group["kind"] == kind)


def links(page):
    resolved = [
        [resolve(page.base, href, page.encoding), anchor]
        for href, anchor in zip(page.hrefs, page.anchors, strict=True)
    ]
    return [link for link in resolved if link[0] and link[0].startswith("http")]


def canonical(outlinks):
    """Nutch leaves URLs as written, where resolving also escapes them."""
    return [[resolve(url, url), anchor] for url, anchor in outlinks]


@pytest.mark.parametrize("index", range(15))
def test_extract(index):
    case = cases("extract")[index]
    for theirs, ours in JOINED_WORDS.get(index, []):
        case["text"] = case["text"].replace(theirs, ours)
    page = parse(case["html"], case["url"], form_links=case["form_use_action"], html_links="nutch")
    assert page.title.split() == case["title"].split()
    assert page.text.split() == case["text"].split()
    assert links(page) == canonical(case["outlinks"])


def test_base():
    for case in cases("base"):
        assert [url for url, _ in links(parse(case["html"], case["url"]))] == case["outlinks"]


def test_robots_meta():
    for case in cases("robots_meta"):
        page = parse(case["html"].replace("some text", "<a href=x>x</a>"), case["url"])
        assert page.noindex == case["noindex"]
        assert (not page.hrefs) == case["nofollow"]
        assert ("caching.forbidden" in page.metadata) == case["nocache"]
        assert page.base == (case["base"] or case["url"])


def test_charset():
    for case in cases("charset"):
        page = parse(case["html"].encode(case["encode_as"]))
        assert page.title == page.metadata["keywords"] == case["title"]


def oracle_pages():
    web = load("oracle/web.json")["pages"]
    for url, expected in load("oracle/parse.json").items():
        served = web[url]
        body = served["body"].encode() if "body" in served else base64.b64decode(served["body_base64"])
        yield url, body, served["headers"].get("Content-Type", ""), expected


def test_oracle_parses():
    for url, body, header, expected in oracle_pages():
        page = parse(body, url, header, html_links="nutch")
        text = expected["text"].replace("\ufffdF", "镕")  # Nutch garbles GBK that is labelled gb2312
        assert (page.status, page.title) == (expected["status"], expected["title"]), url
        assert "".join(page.text.split()) == "".join(text.split()), url
        assert links(page) == canonical(expected["raw_outlinks"]), url


def test_oracle_signatures():
    crawldb = load("oracle/crawldb-4.json")
    signature = signature_for(Config())
    for url, body, header, _ in oracle_pages():
        assert signature(Content(url, body, "text/html", header), "").hex() == crawldb[url]["signature"], url
