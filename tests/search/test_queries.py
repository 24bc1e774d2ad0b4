"""What each kind of query finds."""

import random
import unicodedata

import pytest

from nutchscrapy.index.search.searcher import MOST_CHARACTERS, MOST_WORDS
from tests.search.pages import indexed, marked, names, page

LOOSE = "No page has all of these words. These pages have some of them."
PAGES = [
    page("tides", "High water comes twice a day. The forecast is fine.", "Tide tables"),
    page("rivers", "The water runs high in spring, and boats are running.", anchors=["estuary guide"]),
    page("http://docs.b.example:8080/guide/moon", "The moon pulls the water.", kind="application/pdf"),
    page("https://www.b.example/guide/caf%C3%A9-menu", "Crème brûlée, Straße, İstanbul, ﬁlter."),
    page("http://notb.example/nfd", unicodedata.normalize("NFD", "Un résumé, hy\u00adphen, がっこう, 바다")),
    page("http://xn--bcher-kva.example/books", "Ο ΚΌΣΜΟΣ, ёлка, שָׁלוֹם, हिन्दी भाषा", kind="text/plain"),
    page("http://127.0.0.1:81/code", "Call os.path.join in C++ or C#. IS NOT NULL, pg_stat_activity."),
    page("plain-c", "Join the path in C. An os has activity."),
    page("chinese", "北京的天气预报很准。我用Python写程序。"),
    page("stop", "他去了东北。京剧很好看。"),
    page("japanese", "東京タワーへ行きました。ｶﾞｲﾄﾞ、ＡＢＣ"),
    page("korean", "학교에서 한국어를 배웁니다."),
    page("thai", "ภาษาไทยง่ายมาก"),
]
MENU = "caf%C3%A9-menu"


def left_out(query):
    excluded = query.partition(" -")[2].strip('"')
    return f" Pages with “{excluded}” are left out." * bool(excluded)


@pytest.fixture(scope="module")
def searcher(tmp_path_factory):
    return indexed(tmp_path_factory.mktemp("queries"), *PAGES)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("water", "tides rivers moon"),
        ("HIGH Water", "tides rivers"),
        ('"high water"', "tides"),
        ("“high water”", "tides"),
        ('"high water', "tides"),
        ("water -forecast", "rivers moon"),
        ('water -"high water"', "rivers moon"),
        ("+water AND moon", "moon"),
        ("high moon OR boat OR forecast", "tides rivers"),
        ("water & moon", "moon"),
        ("NOT NULL", "code"),
        ("OR", "code"),
        ("estuary", "rivers"),
        ("rivers", "rivers"),
        ("title:tide", "tides"),
        ("intitle:water", ""),
        ("url:guide", f"moon {MENU}"),
        ("url:guide/café", MENU),
        ("url:http://docs.b.example:8080/guide", "moon"),
        (f"https://www.b.example/guide/{MENU}", MENU),
        ("site:b.example", f"moon {MENU}"),
        ("SITE:Docs.B.example", "moon"),
        ("site:docs.b.example:8080", "moon"),
        ("site:docs.b.example:9", ""),
        ("site:https://b.example/guide/café", MENU),
        ("site:b.example/other", ""),
        ("site:bücher.example", "books"),
        ("site:127.0.0.1", "code"),
        ("site:1", ""),
        ("water -site:a.example", "moon"),
        ("site:notb.example OR site:127.0.0.1", "nfd code"),
        ("type:pdf", "moon"),
        ("filetype:TXT", "books"),
        ("water type:text/html", "tides rivers"),
        ("run boat", "rivers"),
        ("creme BRULEE strasse istanbul filter", MENU),
        ("wàter moon", "moon"),
        ("resume résumé hyphen がっこう 바다", "nfd"),
        ("κοσμος елка שלום हिन्दी", "books"),
        ("os.path.join", "code"),
        ("pg_stat_activity", "code"),
        ("c++", "code"),
        ("C#", "code"),
        ("c", "plain-c"),
        ("北京", "chinese"),
        ("天气　预报", "chinese"),
        ("京", "chinese stop japanese"),
        ("python 程序", "chinese"),
        ('"东北。京剧"', "stop"),
        ("東京 タワー ガイド abc", "japanese"),
        ("학교 한국어", "korean"),
        ("ไทย", "thai"),
    ],
)
def test_a_query_finds_its_pages(searcher, query, expected):
    results = searcher.search(query)
    assert sorted(names(results)) == sorted(expected.split())
    assert results.total == len(results.hits)
    assert results.message == ("" if expected else "No page matches.") + left_out(query).strip()


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("moon zebra", ["moon"]),
        ("water zebra -high", ["moon"]),
        ("water zebra site:b.example", ["moon"]),
        ("北京天气预报", ["chinese"]),
        ("학교는", ["korean"]),
    ],
)
def test_some_of_the_words_serve_when_no_page_has_all(searcher, query, expected):
    results = searcher.search(query)
    assert (names(results), results.message) == (expected, LOOSE + left_out(query))


@pytest.mark.parametrize("query", ["zebra", '"water high"', 'moon "no such phrase"', "zebra site:b.example"])
def test_phrases_and_sites_are_never_loosened(searcher, query):
    assert searcher.search(query).message == "No page matches."


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("", "Type a word to search for."),
        ('*** "" - \x00 \ud800', "Type a word to search for."),
        ("-water", "Type a word to search for, not only to leave out."),
        ("a " * (MOST_WORDS + 1), "The query is too long: the most is 64 words."),
        ("a" * (MOST_CHARACTERS + 1), "The query is too long: the most is 1,000 characters."),
    ],
    ids=range(5),
)
def test_a_query_that_cannot_be_run_gets_a_message(searcher, query, message):
    results = searcher.search(query)
    assert (results.hits, results.message) == ((), message)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("run", "The water [runs] high in spring, and boats are [running]."),
        ('"high water" -zebra site:a.example', "[High water] comes twice a day. The forecast is fine."),
        ("brulee strasse filter", "Crème [brûlée], [Straße], İstanbul, [ﬁlter]."),
        ("c++ os.path", "Call [os.path].join in [C++] or C#. IS NOT NULL, pg_stat_activity."),
        ("天气 python", "北京的[天气]预报很准。我用[Python]写程序。"),
        ("ガイド", "東京タワーへ行きました。[ｶﾞｲﾄﾞ]、ＡＢＣ"),
        ("학교", "[학교]에서 한국어를 배웁니다."),
        ("हिन्दी κοσμος", "Ο [ΚΌΣΜΟΣ], ёлка, שָׁלוֹם, [हिन्दी] भाषा"),
        ("estuary", "The water runs high in spring, and boats are running."),
    ],
)
def test_the_snippet_marks_what_matched(searcher, query, expected):
    assert marked(searcher.search(query).hits[0].snippet) == expected


def test_whatever_is_typed_gives_hits_or_a_message(searcher):
    pieces = [*'""“-+:/\\()[]{}*?~^.#%@\x00\x1b\n\u202e\ud800\u0301İ京。ｶﾞ😀', *[" "] * 8, " OR ", " AND "]
    pieces += ["site:", "url:", "type:", "title:", "ſite:", "http://", "a.example", "water", "c++", "x" * 140]
    chance, found = random.Random(7), 0
    for _ in range(4000):
        query = "".join(
            chance.choice(pieces) if chance.random() < 0.9 else chr(chance.randrange(0x11000))
            for _ in range(chance.randrange(9))
        )
        results = searcher.search(query, per_site=chance.randrange(2))
        assert results.hits or results.message.endswith("."), ascii(query)
        found += bool(results.hits)
    assert found > 100
