import gzip
import random
from contextlib import closing
from datetime import UTC, datetime
from xml.sax.saxutils import escape

import pytest

from nutchscrapy.config import Config
from nutchscrapy.net import robots
from nutchscrapy.parse.document import Content
from nutchscrapy.parse.parsers import Parsers
from nutchscrapy.steps.sitemaps import formats
from nutchscrapy.steps.sitemaps.admission import places_of
from nutchscrapy.steps.sitemaps.listing import Sitemap
from tests.sitemaps.pages import NAMESPACE, entry, index, urlset

A, B = "http://a.example/?x=1&copy=2", "http://a.example/café"
CLEAN = urlset(escape(A), B)
RSS = f"""<rss xmlns:atom="http://www.w3.org/2005/Atom"><channel><link>http://a.example/</link>
    <item><title>R&D&nbsp;</title><atom:link rel="self" href="/no"/><link> {A} </link></item>
    <item><guid>{B}</guid><pubDate>Tue, 01 Dec 2026 10:00:00 +0100</pubDate></item></channel></rss>"""
ATOM = f"""<feed xmlns="http://www.w3.org/2005/Atom"><link href="/"/><entry><link rel="edit" href="/no"/>
    <link href="{A}"/></entry><entry><link rel="alternate" href="{B}"/></entry></feed>"""
RDF = f"""<rdf:RDF xmlns:rdf="r" xmlns="http://purl.org/rss/1.0/"><channel><link>/no</link></channel>
    <item><link>{A}</link></item><item><link>{B}</link></item></rdf:RDF>"""


def parsed(body, most_bytes=10**8, most_entries=50_000, cut_by=None):
    body = body if isinstance(body, bytes) else body.encode()
    document = formats.parse(body, most_bytes, most_entries, cut_by)
    return document.kind, [each[0] for each in document.entries], document.problem


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("xml", CLEAN),
        ("xml", " \r\n\t\n" + CLEAN),
        ("xml", "\ufeff\n\ufeff" + CLEAN),
        ("xml", "<br /><b>Warning</b>: x<!-- <feed> -->" + CLEAN),
        ("xml", urlset(A, B)),
        ("xml", urlset(f"\n <![CDATA[{A}]]>\n", B)),
        ("xml", CLEAN.replace(NAMESPACE, "")),
        ("xml", CLEAN.replace("<url>", "<url>\x01", 1)),
        ("xml", CLEAN.replace("</url>", "<image:image><image:loc>/no</image:loc></image:image></url>")),
        ("xml", CLEAN.replace("UTF-8", "ISO-8859-1").encode("latin-1")),
        ("xml", CLEAN.encode("utf-16")),
        ("xml", gzip.compress(gzip.compress(CLEAN.encode()))),
        ("xml", CLEAN.removesuffix("</urlset>") + "<url><loc>http://a.exa"),
        ("atom", ATOM.replace("<entry>", '<entry><link href="/&#xD800;"/></entry><entry>', 1)),
        ("index", index(A, B)),
        ("rss", RSS),
        ("rss", RDF),
        ("atom", ATOM),
        ("text", f"\ufeffURL\r\n\r\n  {A} \r\n# http://a.example/no\r\n{B}"),
        ("text", gzip.compress(f"{A}\r{B}\r".encode("utf-16"))),
    ],
    ids=lambda value: str(len(value)),
)
def test_every_form_gives_the_same_urls(kind, body):
    assert parsed(body) == (kind, [A, B], None)


@pytest.mark.parametrize(
    "body", ["", "Not found", "<!doctype html><html><url><loc>http://a/", b"\x89PNG\0\xff"]
)
def test_other_things_are_no_sitemaps(body):
    assert parsed(body) == (None, [], formats.NOT_A_SITEMAP)


def test_no_entity_is_expanded(tmp_path):
    (tmp_path / "secret").write_text("secret")
    declared = f'<!DOCTYPE u [<!ENTITY a "b"><!ENTITY s SYSTEM "file://{tmp_path}/secret">]>'
    assert parsed(declared + urlset("http://a/&a;&s;"))[1] == ["http://a/&a;&s;"]


def test_an_entity_that_broken_markup_lets_through_is_passed_over():
    broken = f'<rss a="<![CDATA["><channel><item>&nbsp;<link>{B}</link></item></channel></rss>'
    assert parsed(broken) == ("rss", [B], None)
    assert parsed(f'<urlset a="<![CDATA["><url>&nbsp;<loc>{B}</loc></url></urlset>') == ("xml", [B], None)


def test_limits_keep_what_came_before():
    assert parsed(CLEAN, most_entries=1) == ("xml", [A], "cut at sitemap.entries.max")
    assert parsed(CLEAN, most_entries=2)[2] is None
    swollen = CLEAN.replace("</urlset>", "<url>" + f"<a>{'x' * 500}</a>" * 10_000).encode()
    assert parsed(gzip.compress(swollen), most_bytes=10_000) == ("xml", [A, B], "cut at sitemap.size.max")
    assert parsed(swollen) == ("xml", [A, B], "cut at an entry of over 4,194,304 bytes")
    assert parsed(CLEAN.replace("</urlset>", "<url/>" * 9), most_entries=5)[2] == "cut at sitemap.entries.max"
    assert parsed(CLEAN.replace("</urlset>", "&" * 2**21 + ">"))[1:] == parsed(swollen)[1:]


def test_a_cut_anywhere_gives_only_whole_urls():
    rng = random.Random(1)
    urls = [f"http://a.example/{rng.getrandbits(40)}?a&b" for _ in range(8000)]
    long = urlset(*(entry(rng.choice([url, escape(url), f"<![CDATA[{url}]]>"]), priority=1) for url in urls))
    assert len(long) > 2 * 256 * 1024 and parsed(long)[1] == urls
    for body in (urlset(*urls[:9]).encode(), "\n".join(urls[:9]).encode()):
        for whole in (body, gzip.compress(body)):
            for end in rng.sample(range(len(whole)), 40):
                found = parsed(whole[:end], cut_by="sitemap.size.max")[1]
                assert found == urls[: len(found)]


@pytest.mark.parametrize(
    ("date", "expected"),
    [
        ("2026-12-01T10:00:00.5+01:00", (2026, 12, 1, 9, 0, 0, 500_000)),
        (" 2026-12-01T10:00Z\n", (2026, 12, 1, 10)),
        ("Tue, 01 Dec 2026 10:00:00 +0100", (2026, 12, 1, 9)),
        ("2026-12-01", (2026, 12, 2)),
        ("2027-01-01", (2027, 1, 1)),
        ("2026-12", (2026, 12, 1)),
        ("2026", (2026, 1, 1)),
        ("2099-01-01", None),
        ("0000-00-00", None),
        ("yesterday", None),
    ],
)
def test_dates(date, expected):
    def millis(*parts):
        return datetime(*parts, tzinfo=UTC).timestamp() * 1000

    assert formats.changed_at(date, millis(2027, 1, 1, 12)) == (expected and millis(*expected))


def test_robots_txt_keeps_its_sitemaps_apart_from_its_rules():
    text = b"SITEMAP : http://u:p@a/1\r\nUser-agent: x\nSitemap: /2 # two\n"
    text += b"User-agent: me\nDisallow: /no\nSitemap:"
    rules = robots.from_text(robots.parse(text, ["me"]).text, ["me"])
    assert (rules.sitemaps, rules.allows("/no"), rules.allows("/2")) == (["http://a/1", "/2"], False, True)
    assert robots.parse(b"User-agent: me\nDisallow: /no", ["me"]).sitemaps == []


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("index", f"<sitemapindex><sitemap>\n {B} </sitemap></sitemapindex>"),
        ("index", f"<sitemapindex><url><loc>{B}</loc></url></sitemapindex>"),
        ("index", f"<urlset><sitemap><loc>{B}</loc></sitemap></urlset>"),
        ("xml", f"<urlset><url>{B}</url></urlset>"),
        ("xml", f"<URLSET><URL><LOC>{B}</LOC></URL></URLSET>"),
        ("xml", f"<html><body><urlset><url><loc>{B}</loc></url></urlset></body></html>"),
        ("xml", f"<urlset><url><loc>{B}</loc><video><url>http://a.example/no</url></video></url></urlset>"),
    ],
)
def test_the_usual_slips(kind, body):
    assert parsed(body) == (kind, [B], None)


def test_a_sitemap_that_the_user_gives_may_list_any_folder_of_its_site():
    given = Sitemap("http://a.example/maps/all.xml", "a.example", seed=True)
    assert places_of(given) == ["a.example/", "www.a.example/"]
    assert places_of(given._replace(seed=False)) == ["a.example/maps/", "www.a.example/maps/"]


def test_a_sitemap_that_is_fetched_as_a_page_gives_its_urls_as_links():
    with closing(Parsers(Config())) as parsers:
        content = Content("http://a.example/map.php", CLEAN.encode(), "application/xml", "")
        assert parsers.parse(content).hrefs == [A, B]
