import random

import pytest

from nutchscrapy.maintext import main_text
from nutchscrapy.parse.document import Content

STORY = "The harbour froze in January, and the ferries stayed in port for three weeks."
LINKS = "<ul>" + "".join(f'<li><a href="/{name}">{name}</a>' for name in ("Home", "News", "Shop")) + "</ul>"


def text_of(html, content_type="", mime_type="text/html"):
    body = html if isinstance(html, bytes) else html.encode()
    return main_text(Content("http://a.example/", body, mime_type, content_type))


@pytest.mark.parametrize(
    "html",
    [
        f"<header>Daily</header><nav>{LINKS}</nav><p>{STORY}</p><aside>Hot</aside><footer>Imprint</footer>",
        f"<div>Welcome</div><main><p>{STORY}</p><div class=share-buttons>Share</div></main><div>Bye</div>",
        f"<div>Welcome</div><div role=main>{STORY}<script>track()</script></div>Bye",
        f"<article>{STORY}</article><article>Next: ice</article>",
        f"<div id=cookie-notice>We use cookies</div>{LINKS}<p>{STORY}<p hidden>Sent</p>",
        f"<div class=has-sidebar><div class=sidebar>Archive</div><p>{STORY}</div>",
        f"<form id=aspnetForm><select><option>EN</select>{STORY}</form>",
        f"<main></main><p>{STORY}",
    ],
)
def test_only_the_story_is_left(html):
    assert text_of(html) == STORY


def test_headings_footnotes_and_sections_named_like_furniture_stay():
    html = f"""<article><header><h1>Ice</h1></header><p>{STORY}</p><section id=cookies>Baking</section>
        <aside class=footnote>1. In 1947</aside></article>"""
    assert text_of(html) == f"Ice\n{STORY}\nBaking\n1. In 1947"


def test_a_page_of_articles_or_of_links_keeps_them_all():
    assert text_of(f"<article>{STORY}</article>" * 3) == "\n".join([STORY] * 3)
    assert text_of(LINKS) == "Home\nNews\nShop"
    assert text_of(f"<h1>Go</h1>{LINKS}") == "Go\nHome\nNews\nShop"


def test_it_reads_charsets_and_xhtml_as_the_parser_does():
    assert text_of("<p>Привет".encode("koi8-r"), "text/html; charset=koi8-r") == "Привет"
    assert text_of('<script src="a"/><p>Seen</p>', mime_type="application/xhtml+xml") == "Seen"


def test_any_markup_gives_each_word_at_most_once():
    chance = random.Random(1)
    tags = "main article nav div header footer ul li table td a p svg frameset aside select".split()  # noqa: SIM905
    marks = ["", "", " class=nav", " href=x", " hidden", " role=main"]
    for _ in range(300):
        pieces = (
            f"<{chance.choice(['', '', '/'])}{chance.choice(tags)}{chance.choice(marks)}> w{number} "
            for number in range(30)
        )
        words = text_of("".join(pieces)).split()
        assert len(words) == len(set(words)) and set(words) <= {f"w{number}" for number in range(30)}


SENTENCES = (
    STORY,
    "Pilots said that the ice was thicker than in any winter since 1947, and that it was still growing.",
    "The council, which had sold its only icebreaker, asked the navy for help on the ninth day.",
    "Shops on the islands ran out of milk first, then of bread; the school stayed open throughout.",
    "By the time the channel was cleared, the ferry company had lost a tenth of its yearly income.",
)
PAGE = f"""<title>Ice | Daily</title><header><a href=/>Daily</a>{LINKS}</header>{{}}
    <div class=sidebar><h3>Most read</h3>{LINKS}</div><footer>Imprint</footer>"""


@pytest.fixture(params=[4, 60], ids=["short", "long"])
def length(request):
    return request.param


@pytest.fixture(params=["", "<meta property=og:type content=article>"], ids=["plain", "typed"])
def page(request):
    """A long page with a type is judged by the network, and the others by rules."""
    return request.param + PAGE


def paragraphs(count, seed=1):
    chance = random.Random(seed)
    return [
        f"{' '.join(chance.sample(SENTENCES, 2))} That was report {seed}.{number}." for number in range(count)
    ]


def marked_up(lines):
    return "".join(f"<p>{line}</p>" for line in lines)


def story_of(page, html):
    return [line for line in text_of(page.format(html)).splitlines() if line != "Ice"]


def test_comments_beside_an_article_are_left_out(page, length):
    story = paragraphs(length // 2)
    comments = "".join(
        f"<li class=comment><div class=author>Ann says:</div><div class=comment-content><p>{line}</div>"
        for line in paragraphs(length, seed=2)
    )
    html = f"""<main><article><h1>Ice</h1><div class=entry-content>{marked_up(story)}</div></article>
        <div id=comments><h2>Comments</h2><ol class=comment-list>{comments}</ol></div></main>"""
    assert story_of(page, html) == story


def test_a_thread_keeps_its_posts(page, length):
    posts = paragraphs(length)
    html = "".join(f"<div class=comment><div class=message><p>{post}</div></div>" for post in posts)
    assert story_of(page, f"<h1>Ice</h1><div class=thread>{html}</div>") == posts


def test_the_marked_article_wins_over_a_larger_main_element(page, length):
    story = paragraphs(length // 2)
    html = f"""<div role=main><article><h1>Ice</h1>
        <div itemprop=articleBody>{marked_up(story)}</div></article></div>
        <div role=main>{marked_up(paragraphs(length, seed=2))}</div>"""
    assert story_of(page, html) == story


@pytest.mark.parametrize("name", ["body-withAds", "section-Ads", "text no-ads"])
def test_a_conclusion_stays_whatever_its_class_says_of_advertisements(page, length, name):
    *story, conclusion = paragraphs(length)
    html = f"""<article><h1>Ice</h1><div>{marked_up(story)}</div><div class=ads>Advertisement</div>
        <div class="{name}"><p>{conclusion}</div></article>"""
    assert story_of(page, html) == [*story, conclusion]


def test_an_article_for_browsers_without_scripts_is_found(page, length):
    story = paragraphs(length)
    assert (
        story_of(
            page, f"<div id=app></div><noscript><article><h1>Ice</h1>{marked_up(story)}</article></noscript>"
        )
        == story
    )


@pytest.mark.parametrize(
    "offer",
    [
        "<aside class=sidebar><span>$</span><span>19.99</span></aside>",
        "<form class=cart><button>Buy for 19.99 €</button></form>",
        "<div class=card><footer>19.99 kr</footer></div>",
    ],
)
def test_a_price_stays_wherever_it_stands(page, length, offer):
    related = "<div class=related-products><a href=/hat>Hat</a><div>$5.55</div></div>"
    text = text_of(
        page.format(f"<main><h1>Skates</h1>{marked_up(paragraphs(length))}</main>{offer}{related}")
    )
    assert "19.99" in text and "5.55" not in text and "Skates" in text


def test_an_article_keeps_its_headings_lists_tables_and_code(page, length):
    story = paragraphs(length)
    parts = """<h2>Dates</h2><p>Deadline: 3 May</p><ul><li>Boots<li>Rope</ul>
        <table><tr><th>Day<th>Ice<tr><td>1<td>4 cm</table><pre>melt(ice)</pre>"""
    html = f"<article><h1>Ice</h1>{marked_up(story[:2])}{parts}{marked_up(story[2:])}</article>"
    lines = ["Dates", "Deadline: 3 May", "Boots", "Rope", "Day Ice", "1 4 cm", "melt(ice)"]
    assert story_of(page, html) == [*story[:2], *lines, *story[2:]]


def test_a_page_that_is_all_menu_or_has_no_body_is_no_error():
    assert text_of(f"<nav>{LINKS}</nav>") == "Home\nNews\nShop"
    assert text_of("<frameset><frame src=a></frameset>") == text_of("") == ""
    assert len(text_of("<ul>" + "".join(f"<li><a href={n}>file{n}</a>" for n in range(200))).split()) == 200


def test_menus_footers_and_the_layout_of_the_source_have_no_bearing(page, length):
    html = page.format(f"<article><h1>Ice</h1>{marked_up(paragraphs(length))}</article>")
    other = html.replace("Imprint", marked_up(paragraphs(9, seed=3))).replace("<p>", "\n   <p>\n  <span>")
    assert text_of(f"{other}<nav>{LINKS * 20}</nav>") == text_of(html)
