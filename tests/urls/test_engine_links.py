"""Which links of wikis, blogs and forges are skipped, and which pages only look like them."""

from collections import Counter

import pytest

from nutchscrapy.components.logins.logout_guard import harm_of
from nutchscrapy.config import Config
from nutchscrapy.parse.outlinks import OutlinkPipeline, RawLinks
from nutchscrapy.urls.columns import strings
from nutchscrapy.urls.rules import UrlRules
from nutchscrapy.urls.scope import Scope

SITE, SHA = "http://a.test", "0a" * 20
RULES = UrlRules.from_config(Config())
OWN_RULES = UrlRules.from_config(Config(url_filter_rules="+."))
ACTIONS = """
    /doku.php?id=a&do=edit /ns:a?do=subscribe /doku.php?id=a&do=logout&sectok=1f
    /index.php?title=A&action=edit /w/index.php?action=watch&title=A /wiki/A?action=purge
    /wp-admin/post-new.php /wp-admin/ /?add-to-cart=7 /xwiki/bin/edit/Main/A /pages/editpage.action?pageId=1
    /viewtopic.php?t=1&watch=topic
""".split()  # noqa: SIM905
JUNK = f"""
    /index.php?title=A&action=history /index.php?title=A&oldid=3 /index.php?title=A&diff=prev
    /wiki/A?printable=yes /wiki/Special:WhatLinksHere/A /index.php?title=Spezial%3ASuche
    /doku.php?id=a&do=export_raw /a?do=revisions /doku.php?id=a&rev=1700000000 /2024/05/a/?replytocom=3
    /2024/05/a/feed/ /2024/05/a/trackback/ /wp-login.php /wp-json/oembed/1.0/embed?url=a
    /o/r/-/blame/main/a.py /o/r/commits/branch/main /o/r/commit/{SHA} /pmwiki.php?n=Main.A&action=diff
    /r.git/diff/a.c?id={SHA} /?p=r.git;a=commitdiff;h=1
""".split()
PAGES = """
    /history /edit /diff /watch?v=1 /export /reply /about/history/ /about.php?action=history /docs/commit/
    /compare/a-vs-b /wiki/History /wiki/Edit /wiki/Special_relativity /wiki/Special:AllPages /feed/
    /animals/feed/ /wiki/Special:MyLanguage/Help /index.php?title=Diff /doku.php?id=edit
    /doku.php?id=history /?p=7 /law?rev=2 /wiki/Node.js /wiki/File:Kettle.png /index.php/Amazon.zip
    /tags/vue.js /learn/Three.js /forum?do=recent /wiki/Logout /wiki/logout /index.php/Logout
    /index.php?title=Logout /index.php/Sign_off /doku.php/logout /doku.php?id=logout /2024/05/logout/
    /2024/05/delete/ /sign-off/ /index.php/Talk:Logout /docs/wp-admin/tips
""".split()  # noqa: SIM905


@pytest.mark.parametrize("path", ACTIONS + JUNK + PAGES)
def test_links(path):
    assert bool(RULES.rejection(SITE + path)) == (path not in PAGES)
    assert bool(OWN_RULES.rejection(SITE + path)) == bool(harm_of(SITE + path, Config())) == (path in ACTIONS)


def test_found_links_are_counted_and_seeds_and_requests_are_kept():
    paths, dropped = ACTIONS + JUNK + PAGES, Counter()
    page, pipeline = RawLinks(SITE + "/", SITE + "/", "utf-8", paths, paths), OutlinkPipeline(Config(), RULES)
    assert pipeline.accept([page], dropped)["anchor"].to_pylist() == PAGES
    assert dropped.total() == len(ACTIONS + JUNK)
    assert pipeline.accept([page], Counter(), requested=True)["anchor"].to_pylist() == paths
    assert not RULES.clean(strings(SITE + path for path in paths))[0].null_count


@pytest.mark.parametrize("path", ["/app.js", "/js/app.min.js", "/wiki/images/a/Logo.png", "/docs/a.zip"])
def test_files_are_still_skipped(path):
    assert RULES.rejection(SITE + path)


@pytest.mark.parametrize(
    "path",
    [
        "/(S(lit3py55t21z5v55vlm25s55))/a.php?t=1",
        "/(X(1)S(lit3py55t21z5v55vlm25s55))/a.php?t=1",
        "/a.php%3Bjsessionid%3D0A.node1?t=1",
        f"/a.php;sid={SHA}?t=1",
        f"/a.php/PHPSESSID/{SHA}?t=1",
        f"/a.php?t=1&sid={SHA[:32]}",
        f"/a.php?s={SHA[:32]}&t=1",
        f"/a.php?_session_id={SHA}&t=1",
        "/a.php?CGISESSID=7&t=1",
    ],
)
def test_session_ids_do_not_multiply_a_page(path):
    assert RULES.normalize(SITE + path) == SITE + "/a.php?t=1"


@pytest.mark.parametrize("mode", ["host", "prefix"])
@pytest.mark.parametrize("seed", ["http://a.test/d/", "http://www.a.test/d/"])
def test_www_and_the_bare_name_are_one_site(mode, seed):
    urls = strings(f"https://{name}a.test/d/x" for name in ("", "www.", "blog.", "www"))
    assert Scope(mode, [seed]).admits(urls).to_pylist() == [True, True, False, False]
