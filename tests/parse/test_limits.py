import pytest

from nutchscrapy.parse.document import TRUNCATED
from nutchscrapy.parse.html import tree
from nutchscrapy.parse.html.tree import NESTING, TAGS, read_page
from tests.parse.pages import content, parse


def numbered(pattern, count):
    return "".join(pattern.format(number) for number in range(count))


def test_a_page_is_cut_at_the_tag_limit():
    page = parse(numbered("<p>{}", 100), max_tags=3)
    assert (page.text, page.metadata[TRUNCATED]) == ("0\n1\n2", TAGS)
    assert TRUNCATED not in parse("<p>a<p>b<p>c < d", max_tags=3).metadata


@pytest.mark.parametrize(
    "unit",
    ["<div>", "<b>", "<x/>", "<ul><li>", "<table><td>", "<svg>", "<div><!--</div>-->", "<span><div></span>"],
)
def test_a_small_deep_page_is_read_whole(unit):
    page = parse(f"<a href=x>before</a><p>{unit * 3000}after")
    assert (page.text, page.hrefs) == ("before\nafter", ["x"])
    assert TRUNCATED not in page.metadata


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(tree, "_STEP_TAGS", 200)
    monkeypatch.setattr(tree, "_STEP_LENGTH", 10_000)
    monkeypatch.setattr(tree, "_TREE_BYTES", 1_000_000)


@pytest.mark.parametrize("unit", ["<div>", "<ul><li>", "<table><td>", "<template>", "<span><div></span>"])
def test_a_large_page_is_cut_once_it_nests_too_deeply(small_limits, unit):
    page = parse(f"<a href=x>before</a>{unit * 3000}after")
    assert (page.text, page.hrefs, page.metadata[TRUNCATED]) == ("before", ["x"], NESTING)


def test_a_page_of_many_steps_is_read_whole(small_limits):
    page = parse(numbered("<p><b>{}</b>", 1000) + "x" * 50_000)
    assert page.text == "\n".join(map(str, range(1000))) + "x" * 50_000
    assert TRUNCATED not in page.metadata


@pytest.mark.parametrize(
    "html",
    [
        "<p>" + numbered("<b id={}>", 100) + "<p>x" * 2000,
        "<template><p>" + numbered("<b id={}>", 100) + "<p>x" * 2000,
        "<p><a" + numbered(" x{}", 3000) + ">" + "<p>x" * 2000,
        numbered("<p" + numbered(" x{}", 1000) + ">", 100),
        "<p" + numbered(" x{}", 50_000) + ">",
        "\0" * 50_000,
    ],
    ids=["copies", "copies in a template", "copied attributes", "attributes", "one tag", "errors"],
)
def test_a_page_is_cut_once_its_tree_is_too_large(small_limits, html):
    page = read_page(content(html))
    assert page.cut_at == TAGS
    assert page.tree.xpath("count(//*)") < 10_000


def test_a_page_is_cut_once_it_has_too_much_text(small_limits, monkeypatch):
    monkeypatch.setattr(tree, "MAX_TEXT_LENGTH", 25_000)
    page = parse("x" * 100_000)
    assert (len(page.text), page.metadata[TRUNCATED]) == (30_000, "text")
    assert parse(f"<script>{'x' * 100_000}</script>after").text == "after"


def test_copies_of_a_long_address_are_one_link():
    assert len(parse("<p><a href='" + "x" * 100_000 + "'>" + "<p>x" * 2000).hrefs) == 1


def test_markup_for_browsers_without_frames_is_bounded():
    page = parse(("<noframes>" + "<a href=x>a</a>" * 3000 + "</noframes>") * 3)
    assert 3000 < len(page.hrefs) <= 4000
