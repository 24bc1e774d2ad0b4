"""Pages that are parsed together get the parses that they would get alone."""

import random

import pytest

from nutchscrapy.parse.document import Content
from nutchscrapy.parse.html import parser
from tests.parse.pages import parsers

WORDS = ["harbour", "ferry", "ice", "the", "and", "January", "$12", "7", "×", "é", "port", "weeks"]
TAGS = ["div", "div", "p", "p", "li", "h1", "h2", "td", "aside", "article", "a href=/", "footer"]
NAMES = ["entry-content", "sidebar", "post", "menu", "related", "comments", ""]


def markup(rng, depth):
    if not depth or rng.random() < 0.2:
        return " ".join(rng.choices(WORDS, k=rng.choice([1, 1, 4, 60])))
    tag, inner = rng.choice(TAGS), "".join(markup(rng, depth - 1) for _ in range(rng.randrange(1, 6)))
    return f"<{tag} class='{rng.choice(NAMES)}'>{inner}</{tag.split()[0]}>"


def random_page(rng):
    kind = rng.choice(["article", "website"])
    body = "".join(markup(rng, 4) for _ in range(rng.randrange(4)))
    html = f"<meta charset=utf-8><meta property=og:type content={kind}><title>The harbour ferry</title>{body}"
    return Content("http://a.example/", html.encode(), rng.choice(["text/html"] * 9 + ["text/plain"]), "")


@pytest.mark.parametrize("seed", range(3))
def test_a_pages_neighbours_change_nothing(seed):
    rng = random.Random(seed)
    pages = [random_page(rng) for _ in range(60)]
    with parsers() as chosen:
        alone = [chosen.parse(page) for page in pages]
        assert chosen.parse_all(pages) == alone
    assert not any(parse.failed for parse in alone)
    assert sum(0 < len(parse.main_text) < len(parse.text) * 0.9 for parse in alone) > 10


def test_a_page_that_breaks_the_parser_fails_alone(monkeypatch):
    def language_of(text, declared):
        return str(1 / int(text))

    monkeypatch.setattr(parser, "language_of", language_of)
    pages = [Content("http://a.example/", b"<p>%d" % number, "text/html", "") for number in (1, 0, 2)]
    with parsers() as chosen:
        assert [parse.failed for parse in chosen.parse_all(pages)] == [False, True, False]
