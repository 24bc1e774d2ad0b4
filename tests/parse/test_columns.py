"""What a page says of itself."""

import json
import random

import pyarrow as pa
import pytest

from nutchscrapy.parse.html import structured
from nutchscrapy.parse.html.byline import iso_date
from nutchscrapy.parse.language import language_of
from tests.parse.pages import answer, parse


def json_ld(value):
    text = value if isinstance(value, str) else json.dumps(value)
    return f"<script type='application/ld+json'>{text}</script>"


def test_a_page_that_says_nothing():
    page = parse("<p>12")
    assert page.main_text == "12"
    assert {
        page.description,
        page.language,
        page.canonical,
        page.author,
        page.published,
        page.structured,
    } == {None}
    assert page.robots == page.opt_outs == []


def test_description():
    fallback = "<meta property=og:description content=c>"
    assert parse(f"{fallback}<body><meta name=Description content=' a\n b '>").description == "a b"
    assert parse(f"<meta name=description content=' '>{fallback}").description == "c"


def test_canonical():
    link = 'Link: <a.css>; rel=preload, <../a.pdf>; title="x"; rel="canonical"'
    assert (
        answer("<base href=/b/><link rel=Canonical href='c#top'>", link).canonical == "http://example.org/b/c"
    )
    assert answer("words", link, "text/plain").canonical == "http://example.org/a.pdf"
    assert parse("<link rel=canonical href='mailto:a@example.org'>").canonical is None


def test_structured_data():
    page = parse(
        json_ld('<!-- [{"name": "two\nlines", "a": NaN}] -->')
        + json_ld("{broken")
        + json_ld('{"n": 1},\n{"n": 2};')
        + json_ld('/*<![CDATA[*/ {"half": "\\ud83d"} /*]]>*/')
        + "<meta property=product:price:amount content=3><meta name=viewport content=x>"
        + "<p itemscope itemtype=Product><b itemprop=name> Pear <script>x</script></b>"
        + "<i itemprop=offers itemscope><meta itemprop=price content=3><meta itemprop=price content=4>"
    )
    assert json.loads(page.structured) == {
        "json_ld": [{"name": "two\nlines", "a": None}, {"n": 1}, {"n": 2}, {"half": "?"}],
        "microdata": [{"@type": "Product", "name": "Pear", "offers": {"price": ["3", "4"]}}],
        "opengraph": {"product:price:amount": "3"},
    }


def test_structured_data_is_bounded(monkeypatch):
    monkeypatch.setattr(structured, "MAX_STRUCTURED_LENGTH", 1000)
    repeated = "<p id=a itemprop=a>" + "x" * 600 + "<p itemscope itemref=a>" * 50
    assert len(parse(json_ld({"a": "x" * 2000}) + repeated).structured) < 1000
    assert parse(json_ld("[" * 100_000)).structured is None


@pytest.mark.parametrize(
    ("html", "author", "published"),
    [
        (
            json_ld(
                {
                    "@graph": [
                        {"@type": "Comment", "author": "Visitor", "datePublished": "2001-01-01"},
                        {
                            "author": [{"@id": "#a"}, {"name": "Bo &amp; Co"}],
                            "datePublished": "2020-10-03T08:00Z",
                        },
                        {"@type": "Person", "@id": "#a", "name": "Al"},
                    ]
                }
            )
            + "<meta name=author content=Site>",
            "Al, Bo & Co",
            "2020-10-03T08:00:00+00:00",
        ),
        ("<p itemscope><b itemprop=author>By Al</b><i itemprop=datePublished>3 Oct 2020", "Al", "2020-10-03"),
        (
            "<meta name=citation_author content=Al><meta name=citation_date content=2020/10/3>",
            "Al",
            "2020-10-03",
        ),
        ("<a rel=author href=x>Al</a><time datetime=2020-10-03>", "Al", "2020-10-03"),
        ("<meta property=article:author content=https://a.org/al><time>2020-10-03</time><time>", None, None),
    ],
)
def test_author_and_date(html, author, published):
    page = parse(html)
    assert (page.author, page.published) == (author, published)


@pytest.mark.parametrize("text", ["", "yesterday", "0001-01-01T00:00:00Z", "2020-02-30", "03/04/2020"])
def test_what_is_no_date(text):
    assert iso_date(text) is None


def test_any_json_ld_can_be_stored():
    rng = random.Random(4)
    keys = ["@graph", "@type", "@id", "author", "name", "datePublished", "mainEntity"]

    def value(depth):
        kind = rng.randrange(3) if depth else 0
        if kind == 0:
            return rng.choice([None, 1, "Al", "\ud83d", "2020-10-03", True])
        items = [value(depth - 1) for _ in range(3)]
        return items if kind == 1 else dict(zip(rng.sample(keys, 3), items, strict=True))

    for _ in range(300):
        page = parse(json_ld([value(4)]))
        assert not page.failed
        assert pa.array([page.author, page.published, page.structured], pa.string()).is_valid()


def test_marks_and_opt_outs():
    page = answer(
        "<meta name=robots content='NoAI, max-snippet:50, nosnippet'><meta name=tdm-reservation content=1>"
        "<meta name=otherbot content='max-snippet:5'>",
        "X-Robots-Tag: noimageai, max-snippet: 20\nContent-Signal: search=yes, ai-train=no",
    )
    assert page.robots == ["max-snippet:20", "nosnippet"]
    assert page.opt_outs == ["ai-train=no", "noai", "noimageai", "tdm-reservation"]
    assert answer("words", "TDM-Reservation: 1", "text/plain").opt_outs == ["tdm-reservation"]
    allowing = answer("<meta name=robots content=max-snippet:-1>", "TDM-Reservation: 0")
    assert allowing.robots == allowing.opt_outs == []


def test_noindex_leaves_no_text_in_any_column():
    page = parse("<p>Words" + json_ld({"articleBody": "Words"}) + "<meta name=robots content=none>")
    assert (page.text, page.main_text, page.structured, page.robots) == (
        "",
        "",
        None,
        ["nofollow", "noindex"],
    )


def hide_pears(content, parse, tree):
    parse.text = parse.text.replace("Pears", "Fruit")


def test_what_a_filter_takes_from_the_text_leaves_the_main_text_too():
    assert parse("<p>Pears", parse_filters=("tests.parse.test_columns:hide_pears",)).main_text == "Fruit"


@pytest.mark.parametrize(
    ("text", "declared", "language"),
    [
        ("The pears that you pick in the autumn are ripe when they come off with a twist.", "de", "en"),
        (
            "Die Birnen, die man im Herbst pflückt, sind reif, wenn sie sich leicht vom Zweig lösen.",
            "en",
            "de",
        ),
        ("运行 apt-get install debian-reference 命令来安装这个软件包。", "", "zh"),
        ("パッケージを apt-get install debian-reference で導入します。", "en", "ja"),
        ("apt-get install debian-reference 명령으로 패키지를 설치합니다.", "", "ko"),
        ("Чтобы установить этот пакет, выполните команду apt-get install debian-reference.", "", "ru"),
        ("The word 梨 means pear, and it is one of the first that you learn from a market stall.", "", "en"),
        ("Index", "pt-BR", "pt"),
        ("12 34", "", None),
        ("", "x-default", None),
    ],
)
def test_language(text, declared, language):
    assert language_of(text, declared) == language


def test_a_document_has_a_language_and_a_main_text():
    text = "Les poires que l'on cueille en automne sont mûres quand elles se détachent facilement."
    notes = parse(text, header="text/plain")
    assert (notes.language, notes.main_text) == ("fr", text)
