import random
import re
from html import escape

import pytest
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from nutchscrapy.maintext import main_text
from nutchscrapy.parse.document import Content
from nutchscrapy.parse.html.text import names
from nutchscrapy.parse.main_text.markdown import of_html, of_text


def converted(html, anchors=False):
    return next(of_html([Content("http://a.example/b/c", html.encode(), "text/html", "")], anchors))


def rendered(markdown):
    renderer = MarkdownIt().enable(["table", "strikethrough"])
    renderer.validateLink = lambda url: True
    return LexborHTMLParser(renderer.render(markdown)).body


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<p>A well-known v1.2 of snake_case, since 2020.", "A well-known v1.2 of snake_case, since 2020."),
        (r"<p>Use <code>[a\-z]</code></p><pre>a\-b \. c</pre>", "Use `[a\\-z]`\n\n```\na\\-b \\. c\n```"),
        ("<base href=/d/><p>An <img src=e.png alt=eel>", "An ![eel](http://a.example/d/e.png)"),
        ("<table><tr><th>a<th>b<tr><td>1<td>2</table>", "| a | b |\n| --- | --- |\n| 1 | 2 |"),
        (
            "<table><tr><td>Menu<td><h1>Top</h1>one<p>two<tr><td>x<td>y</table>",
            "Menu\n\n# Top\n\none\n\ntwo\n\nx\n\ny",
        ),
        ("<div>" * 500 + "<b>deep</b>", "**deep**"),
        (
            "<table><tr><th colspan=2>a<th>b<tr><td rowspan=2>1<td>2<td>3<br>4<tr><td>5<td><ul><li>6",
            "| a |  | b |\n| --- | --- | --- |\n| 1 | 2 | 3 4 |\n|  | 5 | * 6 |",
        ),
        ("<table><tr><td>a<td>b<tr></tr><tr><td onclick=x>c</table>", "| a | b |\n| --- | --- |\n| c |  |"),
        ("<p><b>Note:</b>x <b>y<b>z</b></b> <code>&lt;em></code>", "Note:x **yz** `<em>`"),
        ("<noscript><article><h1>Ice</h1><p>It froze.</article></noscript>", "# Ice\n\nIt froze."),
        ("<p>One<button>Go</button><label>a</label><label>b</label>", "One\n\na\n\nb"),
    ],
)
def test_structure_is_kept(html, markdown):
    assert converted(html) == markdown + "\n"


def test_any_text_renders_as_itself():
    chance = random.Random(2)
    pieces = [*"\\`*_[]()<>#-+=!|~&.;:", " ", " ", "a", "1", "1. ", "<b>", "&amp;", "&#65;", "---", "](x)"]
    for _ in range(1000):
        text = " ".join("".join(chance.choices(pieces, k=chance.randint(1, 8))).split()) or "a"
        for markdown in (converted(f"<p>{escape(text)}"), of_text(text)):
            body = rendered(markdown)
            assert ([node.tag for node in body.css("body *")], body.text().strip()) == (["p"], text), markdown


def test_no_attribute_becomes_markup_or_a_script():
    body = rendered(
        converted("""<base href="javascript:x//"><p>Text <a href=" Java\tScript:alert(1)">a</a>
            <a href="d" title='"><script>'>b</a> <abbr title="<script>">c</abbr> <img alt="<script>">
            <img src="data:text/html,x" alt=d> <video src="javascript:x"></video>
            <blockquote cite="javascript:x">e</blockquote>""")
    )
    assert not body.css("script") and "script:" not in body.html.lower() and "data:" not in body.html
    assert [link.attributes["href"] for link in body.css("a[href^=http]")] == ["http://a.example/b/d"]


@pytest.mark.parametrize(
    "html",
    [
        "<table><tr>" + "<td>x" * 1000 + "<tr><td>y" * 1000,
        "<table>" + "<tr><td colspan=1000>y" * 1000,
        "<table>" + "<tr><td rowspan=1000>y" * 1000,
        "<table>" + "<tr><td rowspan=0>y" * 1000,
        "<blockquote>" * 900 + "y<br>" * 1000,
    ],
    ids=["ragged", "colspan", "rowspan", "rowspan to the end", "quotes"],
)
def test_a_small_page_gives_small_markdown(html):
    markdown = converted(html)
    assert markdown.count("y") == 1000 and len(markdown) < 2 * len(html)


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<h2 id=a>Ice</h2>", "## Ice {#a}"),
        ("<h2><a name='a b}'></a>Ice</h2>", "## Ice {#a%20b%7D}"),
        ("<p>x</p><a name=a></a>\n<h2>Ice</h2>", "x\n\n## Ice {#a}"),
        ("<section id=a><span id=b></span><h2>Ice<a class=headerlink href=#a>¶</a></h2>", "## Ice {#a}"),
        ("<div id=a><div><h2>Ice</h2></div><p>x<h3>Snow</h3>", "## Ice {#a}\n\nx\n\n### Snow"),
        ("<dl><dt id=A.__init__><code>f</code><dd>x</dl>", "`f` {#A.__init__}\n\nx"),
        ("<h2>Ice {#a}</h2><pre>{#b}</pre>", "## Ice \\{#a}\n\n```\n{#b}\n```"),
        ("<a href=/><h2 id=a>Ice</h2></a>", "[Ice](http://a.example/)"),
    ],
)
def test_a_heading_names_the_fragment_that_leads_to_it(html, markdown):
    assert converted(html, anchors=True) == markdown + "\n"


def test_any_markup_keeps_its_words_and_passes_on_no_attribute():
    chance = random.Random(3)
    tags = ["table", "tr", "td", "td"] * 2 + sorted(
        names("table tr td th caption thead ul ol li dl dt dd p div h2 h4 pre code b i s a img br form")
    )
    marks = [
        "",
        " colspan=2",
        " rowspan=2",
        " href=javascript:x",
        " href=x",
        " src=x",
        " id=x",
        " class='language-<x>'",
    ]
    for _ in range(500):
        html = "".join(
            f"<{chance.choice(['', '', '/'])}{chance.choice(tags)}{chance.choice(marks)} onclick=x>w{number}."
            for number in range(20)
        )
        markdown = converted(html, anchors=True)
        text = main_text(Content("http://a.example/", html.encode(), "text/html", ""))
        assert sorted(re.findall(r"w\d+", markdown)) == sorted(re.findall(r"w\d+", text)), html
        assert not re.search("onclick|javascript|\0|<t", markdown) and not rendered(markdown).css("x"), html
