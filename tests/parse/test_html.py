import random

import pytest

from nutchscrapy.parse import whitespace
from nutchscrapy.parse.results import MAX_ANCHOR_LENGTH
from tests.parse.pages import URL, answer, parse


def links(html, **settings):
    page = parse(html, **{"html_links": "nutch"} | settings)
    return list(zip(page.hrefs, page.anchors, strict=True))


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("", ""),
        ("<title> A\n b </title><p><b>slow</b>ly  and\tso&nbsp;on", "A b\nslowly and so\xa0on"),
        ("a<div>b</div><i>c</i><hr>d", "a\nb\nc\nd"),
        ("a<br>b<table><tr><td>c<td>d<tr><th>e</table>", "a\nb\nc d\ne"),
        ("<select><option>a<option>b</select><button>c</button>d", "a\nb\nc\nd"),
        ("a<script>x</script><style>x</style><template>x</template><!--x-->b", "ab"),
        ("<ruby>東<rp>(<rt>とう<rp>)</rp>京<rt>きょう</ruby>都", "東京都"),
        ("<table><caption>a<tr><td>b<td><p>c<p>d</table>", "a\nb\nc\nd"),
        ("<ol start=3><li>a<ul><li>b</ul></ol><blockquote>c</blockquote>", "a\nb\nc"),
        ("<center>a</center>b<form>c</form>d<input>e", "a\nb\nc\nd\ne"),
        ("<pre>a  b\n\n  c</pre><pre>d<br>e</pre>", "a b\nc\nd\ne"),
        ("<svg><text>a</text><text>b</text></svg>", "a b"),
        ("<p><template shadowrootmode=open><b>a</b><template>x</template></template>b", "ab"),
        ("<my-word>a</my-word>b", "ab"),
        ("<p>a</p></body></html><!--x-->b", "a\nb"),
    ],
)
def test_text(html, text):
    assert parse(html).text == text


def test_long_text_is_laid_out_like_short_text(monkeypatch):
    rng = random.Random(1)
    samples = ["".join(rng.choices(["a", "bc", " ", "\n", "\f", "  "], k=30)) for _ in range(500)]
    expected = list(map(whitespace.trimmed_lines, samples))
    monkeypatch.setattr(whitespace, "_SLICE", 4)
    assert list(map(whitespace.trimmed_lines, samples)) == expected


@pytest.mark.parametrize(
    ("html", "title"),
    [
        ("<title>a</title><title>b</title>", "a"),
        ("<head>stray<title>a</title></head><body>", "a"),
        ("<body><p>b<title>a</title>", "a"),
        ("<svg><title>icon</title></svg><template><title>b</title></template><title>a</title>", "a"),
        ("<p><svg><title>icon</title></svg>", ""),
    ],
)
def test_title(html, title):
    assert parse(html).title == title


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<a href=x></a><a name=y>y</a><a href>z</a>", [("", "z")]),
        ("<a href=x> a\n b </a>", [("x", "a b")]),
        ("<a href=x>a<b>b</b><br>c<div>d</div></a>", [("x", "a b c\nd")]),
        ("<a href=x><img alt=a><img src=i alt=' b'></a>", [("x", "a  b"), ("i", "b")]),
        ("<a href=x><img alt=a>b</a>", [("x", "b")]),
        ("<a href=x>a<table><td><a href=y>b</a>c</table>d</a>", [("x", "a"), ("y", "b")]),
        (
            "<a href=x rel='a,NoFollow'>a</a><a href=y rel=nofollowing>b</a><link href=z rel=nofollow>",
            [("y", "b")],
        ),
        ("<a href=x>a</a><a href=x>b</a><!-- <a href=y> -->", [("x", "a"), ("x", "b")]),
        ("<p><a href=x>a<p>b<p>c<a href=x>d</a>", [("x", "a"), ("x", "d")]),
        ("<a href=x><p>a</a>", [("x", "a")]),
        ("<frameset><frame src=x><noframes><a href=y>b</a></noframes>", [("x", ""), ("y", "b")]),
        ("<iframe src=x>a <b>b</b></iframe>c<iframe src=y></iframe>", [("x", "a b"), ("y", "")]),
        ("<template><a href=x>a</a></template><form action=y>b</form>", []),
    ],
)
def test_links_as_nutch_takes_them(html, expected):
    assert links(html) == expected


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("<a href=x></a><a href=y aria-label=b></a><a name=z>c</a>", [("x", ""), ("y", "b")]),
        ("<a href=x> <b>slow</b>ly<div>on</div><style>x</style></a>", [("x", "slowly on")]),
        ("<a href=x> <img src=i alt=a> </a><map><area href=y alt=b></map>", [("x", "a"), ("y", "b")]),
        ("<embed src=x><object data=y></object><iframe src=z></iframe>", [("x", ""), ("y", ""), ("z", "")]),
        ("<link rel=edit href=x><link rel=stylesheet href=x><script src=x></script><img src=x>", []),
        ("<link rel=alternate type=application/x-wiki href=x><link rel='alternate stylesheet' href=x>", []),
        (
            "<link rel=Next href=x><link rel=alternate type=application/rss+xml href=y>",
            [("x", ""), ("y", "")],
        ),
        ("<a href=x rel='a,NoFollow'>a</a><a href=y rel=nofollowing>b</a>", [("y", "b")]),
        ("<p><a href=x>a<p>b<p>c<a href=x>d</a>", [("x", "a"), ("x", "d")]),
        ("<a href=x>a<table><td><a href=y>b</a>c</table>d</a>", [("x", "a"), ("y", "b")]),
        ("<frameset><frame src=x><noframes><a href=y>b</a></noframes>", [("x", ""), ("y", "b")]),
        ("<div><template shadowrootmode=open><a href=x>a</a></template></div>", [("x", "a")]),
    ],
)
def test_links_that_a_reader_can_follow(html, expected):
    assert links(html, html_links="browser") == expected


def test_link_settings():
    html = "<form action=f>a</form><form action=g><a href=x>b</a></form><form action=h></form><img src=i>"
    assert links(html, form_links=True, ignored_link_tags=("IMG",)) == [("f", "a"), ("x", "b")]
    assert links(html, ignored_link_tags=("a",)) == [("i", "")]


@pytest.mark.parametrize("piece", ["word", "<b>word</b>", "<img alt=word>"])
def test_a_long_anchor_is_cut(piece):
    assert MAX_ANCHOR_LENGTH - 2 < len(links("<a href=x>" + piece * 2000)[0][1]) <= MAX_ANCHOR_LENGTH
    assert 0 < len(parse("<a href=x>" + piece * 2000).anchors[0]) <= MAX_ANCHOR_LENGTH


def test_xhtml_elements_may_close_themselves():
    page = parse(
        '<title/><script src="s"/><a href="x">a</a>', header="application/xhtml+xml", html_links="nutch"
    )
    assert (page.text, page.hrefs) == ("a", ["s", "x"])


@pytest.mark.parametrize(
    ("html", "base"),
    [
        (
            "<!-- <base href=/no/> --><base target=x><p>a<base href=/late/><base href=/no/>",
            "http://example.org/late/",
        ),
        ("<base href='javascript:x'>", URL),
        ("<base href='http://['>", URL),
        ("<iframe><base href=/no/></iframe>", URL),
    ],
)
def test_base(html, base):
    assert parse(html).base == base


@pytest.mark.parametrize(
    ("content", "refresh"),
    [
        ("0; url=/a", ("http://example.org/a", 0)),
        (" 1.5 , URL = 'a' junk", ("http://example.org/dir/a", 1.5)),
        ("3 a", ("http://example.org/dir/a", 3)),
        ("5", None),
        ("5; url=page.html#top", None),
        ("soon; url=/a", None),
        ("5x; url=/a", None),
        ("0; url=javascript:go()", None),
    ],
)
def test_refresh(content, refresh):
    assert parse(f'<META HTTP-EQUIV=Refresh content="{content}">').refresh == refresh


def test_the_refresh_header_comes_before_a_meta_tag():
    html = "<base href=/other/><meta http-equiv=refresh content='0;url=/b'>"
    assert answer(html, "Refresh: 1; url=a").refresh == ("http://example.org/dir/a", 1)
    assert answer("words", "Refresh: 0;URL='/a'", "text/plain").refresh == ("http://example.org/a", 0)
    assert answer("<p>a", "Refresh: 30").refresh is None


@pytest.mark.parametrize(
    "script",
    [
        "location='/a'",
        'window.location.href = "\\/a"; // moved',
        "<!--\ndocument.location.replace('/a' + location.search + window.location.hash);\n//-->",
        "setTimeout(function () { top.location.assign(`/a`) }, 500);",
        "window.addEventListener('load', () => { location.href = '/a'; });",
        """setTimeout("location.href='/a'", 0)""",
    ],
)
def test_a_script_that_only_sets_the_location_is_a_redirect(script):
    html = f"<script src=count.js></script><script>{script}</script>Moved."
    assert parse(html).refresh == ("http://example.org/a", 0)
    assert parse(html + " word" * 100).refresh is None


@pytest.mark.parametrize(
    ("html", "hrefs"),
    [
        ("<script>if (isPhone) location = '/a'</script>", ["/a"]),
        ("<script>function go() { location = '/a' }</script>", ["/a"]),
        ("<script>document.onclick = () => location = '/a'</script>", ["/a"]),
        ("<script>location = '/a/' + language</script>", []),
        ("<script>// location = '/a'</script><script>geolocation = '/b'</script>", []),
        ("<script type=text/template>location = '/a'</script>", []),
    ],
)
def test_a_script_that_may_set_the_location_gives_a_link_at_most(html, hrefs):
    page = parse(html)
    assert (page.refresh, page.hrefs) == (None, hrefs)


def test_a_redirect_on_load():
    assert parse("<body onload=\"location.href='/a'\">").refresh == ("http://example.org/a", 0)


def test_the_first_refresh_outside_noscript_counts():
    tag = "<meta http-equiv=refresh content='2;url=/{}'>".format
    page = parse(f"<noscript>{tag('a')}</noscript><body>{tag('b')}{tag('c')}")
    assert page.status == "success(1,100), args[0]=http://example.org/b, args[1]=2"


@pytest.mark.parametrize(
    ("value", "noindex", "nofollow"),
    [
        ("NoIndex", True, False),
        ("index nofollow,all", False, True),
        ("none", True, True),
        ("max-image-preview:none, nonesuch", False, False),
        ("max-image-preview: none, noindex", True, False),
        ("otherbot: noindex, nofollow", False, False),
        ("otherbot: noindex, NutchScrapy: nofollow", False, True),
        ("unavailable_after: 25 Jun 2010 15:00:00 PST, nofollow", False, True),
        ("unavailable_after: 2010-06-25T15:00:00+01:00, nofollow", False, True),
    ],
)
def test_robots_directives(value, noindex, nofollow):
    rest = "<title>t</title><a href=x>a</a>"
    for page in (
        parse(f"<meta name=robots content='{value}'>{rest}"),
        parse(rest, robots_tags=["all", value]),
    ):
        assert (page.noindex, not page.title, not page.text) == (noindex,) * 3
        assert (not page.hrefs, not page.anchors) == (nofollow,) * 2


@pytest.mark.parametrize(
    ("html", "noindex"),
    [
        ("<meta name=NutchScrapy content=noindex>", True),
        ("<meta name=alias content=noindex>", True),
        ("<meta name=otherbot content=noindex>", False),
        ("<head><img src=pixel><meta name=robots content=noindex></head><body>", True),
        ("<body><meta name=robots content=noindex>", True),
        ("<template><meta name=robots content=noindex></template>", False),
    ],
)
def test_which_meta_tags_bind(html, noindex):
    assert parse(html, robots_agents=("Alias",)).noindex == noindex


@pytest.mark.parametrize(
    ("text", "codec", "name"),
    [("镕基", "gbk", "gbk"), ("日本語", "shift_jis", "shift_jis"), ("Привет", "cp1251", "windows-1251")],
)
def test_charsets(text, codec, name):
    by_header = parse(text.encode(codec), header=f"text/html; charset={name}")
    by_meta = parse(f"<meta charset={name}>{text}".encode(codec))
    for page in (by_header, by_meta):
        assert (page.text, page.metadata["OriginalCharEncoding"]) == (text, name)


def test_a_page_cannot_forge_our_metadata():
    page = parse("<meta name=parse.truncated content=x><meta name=Author content=Me>")
    assert page.metadata.keys() == {"author", "OriginalCharEncoding", "CharEncodingForConversion"}


def test_other_types_have_no_parser():
    assert parse(b"GIF89a") is None


@pytest.mark.parametrize("choice", ["browser", "nutch"])
def test_tag_soup_always_parses(choice):
    rng = random.Random(2)
    names = (
        "a b p li table td form iframe noframes title svg select frameset img meta base script pre template"
    )
    parts = [
        *(f"<{name} href=x src=y action=z>" for name in names.split()),
        *(f"</{name}>" for name in names.split()),
    ]
    parts += ["word", " ", "\0", "&#xd800;", "<!--", "-->", "<", '"']
    for _ in range(500):
        page = parse("".join(rng.choices(parts, k=25)), form_links=True, html_links=choice)
        assert not page.failed
        assert len(page.hrefs) == len(page.anchors)
        assert b"\0" not in "".join([page.title, page.text, *page.hrefs, *page.anchors]).encode()
        assert all(line == " ".join(line.split()) != "" for line in page.text.splitlines())
