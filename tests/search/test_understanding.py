"""Questions, slips, options, letter forms, languages and dates."""

import pytest

from tests.search.pages import indexed, marked, names, page

PAGES = [
    page("vacuum", "Vacuum reclaims the storage of dead rows. Run it nightly.", "VACUUM"),
    page("index", "Create an index to speed up queries on a table.", "CREATE INDEX"),
    page("dump", "Back up a database. For the custom format, run pg_dump -Fc mydb.", "pg_dump"),
    page("club", "The FC won. Their pg_dump was lost."),
    page("restore", "It reads what pg_dump wrote. See pg_stat_activity while it is running."),
    page("chatter", "How do I know? What can I do? How do you do?"),
    page("tutorial", "这是一个教程，介绍如何使用Python写程序。"),
    page("traditional", "資料庫的備份與復原。"),
    page("arabic", "أحمد ذهب إلى المدرسة ٢٠٢٤"),
    page("shaped", "ﻛﺘﺎﺏ ﺟﺪﻳﺪ"),
    page("persian", "کتابخانه ملی"),
    page("hidden", "Extra\u200bordinary wa\ufefflrus\u200e. Acme™ sells the iPhone 15 and the Pixel8."),
    page("wireless", "Our Wi-Fi doesn’t reach the wiki."),
    page("russian", "Резервная копия"),
    page("described", "Nothing here.", description="A guide to lighthouses"),
    page("german", "Hafen", language="de", published="2024-03-31T08:00:00Z"),
    page(
        "portuguese",
        "Hafen",
        language="pt",
        headers="Server: x\nLast-Modified: Wed, 01 Jan 2025 00:00:00 GMT",
    ),
    page("undated", "Hafen", published="soon", headers="Last-Modified: never"),
]


@pytest.fixture(scope="module")
def searcher(tmp_path_factory):
    return indexed(tmp_path_factory.mktemp("understanding"), *PAGES)


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("How do I back up my database?", "dump"),
        ("what can I do to speed up slow queries", "index"),
        ("reclaim wasted storage?", "vacuum"),
        ('How do I reclaim "custom format" storage?', "dump"),
        ("Why should I try pg_dump -Fc for the custom format?", "dump"),
        ("what's a vacuum", "vacuum"),
        ("pg_dump --format=custom", "dump"),
        ("how do you do", "chatter"),
    ],
)
def test_a_question_needs_only_some_of_its_words(searcher, query, first):
    results = searcher.search(query)
    assert (names(results)[0], results.message) == (first, "")
    assert ("chatter" in names(results)) == (first == "chatter")


@pytest.mark.parametrize(
    ("typed", "meant", "first"),
    [
        ("vaccum", "vacuum", "vacuum"),
        ("create indx", "create index", "index"),
        ("CREATE INDXE site:a.example", "CREATE INDEX site:a.example", "index"),
        ("createindex", "create index", "index"),
        ("pg_stat_actviity", "pg_stat_activity", "restore"),
        ("wifi", "wi-fi", "wireless"),
        ("doesnt reach", "doesn't reach", "wireless"),
        ("nightlu", "nightly", "vacuum"),
        ("How do I vaccum dead rows?", "How do I vacuum dead rows?", "vacuum"),
        ("резервня", "резервная", "russian"),
    ],
)
def test_a_slip_is_corrected_and_the_correction_shown(searcher, typed, meant, first):
    results = searcher.search(typed)
    assert (results.corrected, results.message) == (meant, f"Showing results for “{meant}”.")
    assert names(results)[0] == first


@pytest.mark.parametrize("query", ['"vaccum"', "title:vaccum", "rows", "zebra"])
def test_quoted_known_and_hopeless_words_are_not_corrected(searcher, query):
    assert searcher.search(query).corrected == ""


@pytest.mark.parametrize(
    ("query", "expected", "message"),
    [
        ("pg_dump -Fc", ["dump", "club"], ""),
        ('pg_dump -"Fc"', ["restore"], "Pages with “Fc” are left out."),
        ("pg_dump -lost -custom", ["restore"], "Pages with “lost” or “custom” are left out."),
        ("vacuum -nightly", [], "No page matches. Pages with “nightly” are left out."),
    ],
)
def test_a_dash_starts_an_option_where_pages_write_it_so(searcher, query, expected, message):
    results = searcher.search(query)
    assert (names(results), results.message) == (expected, message)


@pytest.mark.parametrize(
    ("query", "name", "shown"),
    [
        ("Python教程", "tutorial", "[教程]"),
        ("资料库 备份", "traditional", "[資料庫]的[備份]"),
        ("這是", "tutorial", "[这是]"),
        ("احمد المدرسه 2024", "arabic", "[أحمد] ذهب إلى [المدرسة] [٢٠٢٤]"),
        ("كتاب", "shaped", "[ﻛﺘﺎﺏ]"),
        ("كتابخانه ملي", "persian", "[کتابخانه] [ملی]"),
        ("extraordinary walrus acme", "hidden", "[Extra\u200bordinary] [wa\ufefflrus\u200e]. [Acme]™"),
        ("iPhone15", "hidden", "[iPhone 15]"),
        ("pixel 8", "hidden", "[Pixel8]"),
        ("lighthouse", "described", "A guide to [lighthouses]"),
    ],
)
def test_no_form_of_writing_hides_a_word(searcher, query, name, shown):
    results = searcher.search(query)
    assert (names(results), results.message) == ([name], "")
    assert shown in marked(results.hits[0].snippet)


def test_a_long_chinese_sentence_is_a_query(searcher):
    assert names(searcher.search("我想知道应该怎样对资料库进行备份" * 5))[0] == "traditional"


@pytest.mark.parametrize(
    ("restriction", "expected"),
    [
        ("lang:de", "german"),
        ("LANG:pt-BR", "portuguese"),
        ("lang:de OR lang:pt", "german portuguese"),
        ("after:2024", "german portuguese"),
        ("after:2024-03-31 before:2024/4", "german"),
        ("after:2024-04", "portuguese"),
        ("before:2025", "german"),
        ("before:2024-03-31", ""),
    ],
)
def test_languages_and_dates_filter(searcher, restriction, expected):
    assert sorted(names(searcher.search(f"hafen {restriction}"))) == expected.split()


@pytest.mark.parametrize("date", ["yesterday", "2024-13", "31-03-2024", "20240331", "0000"])
def test_what_is_no_date_gets_a_message(searcher, date):
    assert searcher.search(f"hafen after:{date}").message.startswith("after: needs a date, such as")


@pytest.mark.parametrize(("language", "expected"), [("german", ["hafen"]), ("turkish", ["hafen", "rest"])])
def test_a_language_may_have_small_words_of_its_own(tmp_path, language, expected):
    searcher = indexed(
        tmp_path, page("hafen", "Der Hafen"), page("rest", "Wo ist der"), search_language=language
    )
    assert sorted(names(searcher.search("Wo ist der alte Hafen?"))) == expected
