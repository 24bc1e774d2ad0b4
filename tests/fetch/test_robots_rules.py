import random

import pytest

from nutchscrapy.net import robots

# RFC 9309, section 5.1.
RFC_EXAMPLE = b"""User-Agent: *
Disallow: *.gif$
Disallow: /example/
Allow: /publications/

User-Agent: foobot
Disallow:/
Allow:/example/page.html
Allow:/example/allowed.gif

User-Agent: barbot
User-Agent: bazbot
Disallow: /example/page.html

User-Agent: quxbot
"""
RFC_PATHS = ["/", "/a.gif", "/example/page.html", "/example/allowed.gif", "/publications/a.gif"]


def rules_for_anyone(lines):
    return robots.parse(f"User-agent: *\n{lines}".encode(), ["nutchscrapy"])


@pytest.mark.parametrize(
    ("agent", "allowed"),
    [
        ("other", ["/", "/publications/a.gif"]),
        ("FooBot", ["/example/page.html", "/example/allowed.gif"]),
        ("barbot", ["/", "/a.gif", "/example/allowed.gif", "/publications/a.gif"]),
        ("bazbot", ["/", "/a.gif", "/example/allowed.gif", "/publications/a.gif"]),
        ("quxbot", RFC_PATHS),
    ],
)
def test_the_rfc_example(agent, allowed):
    assert list(filter(robots.parse(RFC_EXAMPLE, [agent]).allows, RFC_PATHS)) == allowed


@pytest.mark.parametrize(
    ("pattern", "path", "matches"),
    [
        # The RFC's figures 4 to 6.
        ("/foo/bar?baz=quz", "/foo/bar?baz=quz", True),
        ("/foo/bar?baz=https://foo.bar", "/foo/bar?baz=https%3A%2F%2Ffoo.bar", True),
        ("/foo/bar?baz=https%3A%2F%2Ffoo.bar", "/foo/bar?baz=https://foo.bar", True),
        ("/foo/bar/ツ", "/foo/bar/%E3%83%84", True),
        ("/foo/bar/%e3%83%84", "/foo/bar/%E3%83%84", True),
        ("/foo/bar/%62%61%7A", "/foo/bar/baz", True),
        ("/this/path/exactly$", "/this/path/exactly", True),
        ("/this/path/exactly$", "/this/path/exactly/not", False),
        ("/this/*/exactly", "/this/a/b/exactly", True),
        ("/path/file-with-a-%2A.html", "/path/file-with-a-*.html", True),
        ("/path/file-with-a-%2A.html", "/path/file-with-a-b.html", False),
        ("/path/foo-%24", "/path/foo-$", True),
        ("/path/foo-%24", "/path/foo-", False),
        ("/a/b", "/a%2Fb", False),
        ("/*next=a%2Fb", "/go?next=a/b", True),
        ("/*next=a/b", "/go?next=a%2fb", True),
        ("/*?", "/search?q", True),
        ("/*?", "/search%3Fq", False),
        ("/*?*sort=", "/list?page=2&sort=up", True),
        ("/*.pdf$", "/a.pdf?download", False),
        ("/ab*b$", "/ab", False),
        ("/Fish", "/fish", False),
        ("/a # comment", "/ab", True),
        ("", "/", False),
        ("/", "/robots.txt", False),
        ("/" + "*a" * 2000 + "b", "/" + "a" * 4000, False),
    ],
    ids=lambda value: str(value)[:40],
)
def test_patterns(pattern, path, matches):
    assert rules_for_anyone(f"Disallow: {pattern}").allows(path) is not matches


def test_the_longest_rule_wins_and_allow_wins_a_tie():
    rules = rules_for_anyone("Allow: /example/page/\nDisallow: /example/page/no.gif\nDisallow: /t\nAllow: /t")
    assert list(map(rules.allows, ["/example/page/", "/example/page/no.gif", "/t"])) == [True, False, True]


@pytest.mark.parametrize(
    ("agents", "group", "binds"),
    [
        (["nutchscrapy"], "NutchScrapy", True),
        (["nutchscrapy"], "nutchscrapy/2.0 (+info)", True),
        (["nutchscrapy"], "nutch", False),
        (["nutchscrapy"], "scrapy", False),
        (["nutchscrapy"], "nutchscrapy-news", False),
        (["nutchscrapy"], "", False),
        (["My Nutch Spider"], "my", False),
        (["My Nutch Spider"], "My Other Spider", False),
        (["My Nutch Spider"], "my nutch spider/1.0", True),
        (["acme.search"], "acme", False),
        (["acme.search"], "acme.search", True),
        (["first", "second/1.0"], "second", True),
    ],
)
def test_a_group_binds_by_the_whole_name(agents, group, binds):
    assert robots.parse(f"User-agent: {group}\nDisallow: /".encode(), agents).allows("/") is not binds


def test_a_star_among_the_agents_does_not_merge_the_group_for_anyone():
    assert robots.parse(RFC_EXAMPLE, ["quxbot", "*"]).allows("/example/")


def test_groups_merge_and_other_lines_do_not_end_them():
    text = b"Disallow: /c\nUser-agent: a\nSitemap: /s\n\nUser-agent: b\nDisallow: /a\n"
    rules = robots.parse(text + b"User-agent: A\nDisallow: /b", ["a"])
    assert list(map(rules.allows, ["/a", "/b", "/c"])) == [False, False, True]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_marks_and_line_ends(encoding, newline):
    assert not robots.parse(f"User-agent: *{newline}Disallow: /a".encode(encoding), ["bot"]).allows("/a")


@pytest.mark.parametrize(
    ("value", "seconds"), [("2", 2), ("0.5", 0.5), (".5", 0.5), ("-1", 0), ("nan", 0), ("inf", 0), ("", 0)]
)
def test_crawl_delay(value, seconds):
    assert rules_for_anyone(f"Crawl-delay: {value}\n\nUser-agent: b\nCrawl-delay: 9").crawl_delay == seconds


def test_a_rule_that_the_size_limit_halves_is_dropped():
    start = b"User-agent: *\nDisallow: /a\n"
    body = start + b"#" * (robots.SIZE_LIMIT - len(start) - 12) + b"\nDisallow: /long"
    rules = robots.parse(body[: robots.SIZE_LIMIT], ["bot"])
    assert (rules.allows("/a"), rules.allows("/b")) == (False, True)


def test_any_file_survives_storage_but_not_a_change_of_name():
    rng = random.Random(1)
    parts = [b"\nUser-agent: *", b"\nAllow:", b"\nDisallow: ", b"\nCrawl-delay:", b"%2F", b"%0A", b"%", b"1"]
    parts += [bytes([byte]) for byte in b"/*$?# \r\x00\x85\xff"]
    for _ in range(2000):
        rules = robots.parse(b"".join(rng.choices(parts, k=30)), ["bot"])
        assert robots.from_text(rules.text, ["BOT"]).allows("/1?%2F") == rules.allows("/1?%2F")
        assert robots.from_text(rules.text, ["other"]) is None


@pytest.mark.parametrize(
    "text",
    [
        "User-agent bot\nDisallow private",
        "User agent : *\nDisallow = /private",
        "Useragent; *\nDisallow; /private",
        "User-agnet: *\nDisallaw: /private",
        "User-agents: *\nDiasllow: /private",
        "User-agent: *\nDisallowed:: /private",
        "User-agent\uff1a*\nDisallow:\u00a0/private",
        "\ufeff\ufeffUser-agent: *\nDisallow: '/private'",
        "Disallow: /private",
        "User-agent: other, bot\nDisallow: /private",
        "User-agent: * Disallow: /tmp Disallow: /private",
        "User-agent: *\nDisallow: /tmp, /private",
        "User-agent: *\nDisallow: /tmp /private",
        "<html><body><p>User-agent: *<br>Disallow: /private<br /></p>",
        "User-agent: *\nDisallow: /private\nNoallow: /private/a\n# Disallow: /public\nDisallow a b /public",
    ],
)
def test_the_usual_slips_are_read_as_meant(text):
    rules = robots.parse(text.encode(), ["bot"])
    assert (rules.allows("/private/a"), rules.allows("/public")) == (False, True)


def test_a_delay_without_its_colon():
    assert rules_for_anyone("Crawl-dealy 5").crawl_delay == 5


@pytest.mark.parametrize(
    ("text", "path", "refused"),
    [
        ("Content-Signal: search=yes,ai-train=no", "/a", "ai-train=no"),
        ("User-agent: *\ncontent-signal: Search = No, AI-Input=no # why", "/", "ai-input=no, search=no"),
        ("User-agent: other\nContent-Signal: ai-train=no\nDisallow:", "/", None),
        (
            "User-agent: *\nContent-Signal: ai-train=no\nAllow: /\nUser-agent: us\nAllow: /",
            "/",
            "ai-train=no",
        ),
        ("Content-Signal: ai-train=no\nUser-agent: us\nContent-Signal: ai-train=yes", "/", None),
        (
            "Content-Signal: /blog/ ai-train=yes\nContent-Signal: ai-train=no, search=no",
            "/blog/a",
            "search=no",
        ),
        ("Content-Signal: /blog/ ai-train=no", "/shop", None),
    ],
)
def test_content_signals(text, path, refused):
    rules = robots.from_text(robots.parse(text.encode(), ["us"]).text, ["us"])
    assert rules.content_signal(path) == refused
    assert rules.allows(path)
