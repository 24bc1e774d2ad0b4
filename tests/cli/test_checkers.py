import io
import json
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests import commands
from tests.cli.running import failure, nutch
from tests.webserver import Web

ROBOTS = "User-agent: *\nDisallow: /private\n\nUser-agent: other\nDisallow: /\n"


@pytest.fixture
def rule_file():
    Path("conf").mkdir()
    Path("conf/regex-urlfilter.txt").write_text("-/private\n+^https:\n")


@pytest.mark.usefixtures("rule_file")
def test_filterchecker_keeps_nutchs_lines_apart_from_the_rules(monkeypatch):
    typed = b"\xef\xbb\xbfhttps://u:p@a.test/\r\n\nhttps://a.test/private\tnutch.score=2\n\xff\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed)))
    ran = nutch("filterchecker", "-stdin")
    assert ran.stdout.splitlines()[:3] == [
        "Checking combination of these URLFilters: urlfilter-regex",
        "+https://a.test/",
        "-https://a.test/private",
    ]
    assert ran.stderr.splitlines() == [
        "  regex-urlfilter.txt line 2: +^https:",
        "  regex-urlfilter.txt line 1: -/private",
        "  malformed URL",
    ]


def test_filterchecker_with_one_filter_as_json():
    ran = nutch(
        "filterchecker", "-filterName", "urlfilter-validator", "-format", "json", "http://a.test/a.png"
    )
    assert json.loads(ran.stdout) == {
        "url": "http://a.test/a.png",
        "accepted": True,
        "rule": "urlfilter-validator",
    }
    assert "either URLs or -stdin" in failure("filterchecker", "-allCombined")
    assert "did you mean urlfilter-fast" in failure(
        "filterchecker", "-filterName", "urlfilter-fats", "-stdin"
    )


def test_normalizerchecker():
    ran = nutch("normalizerchecker", "HTTP://A.test/a/../b?utm_id=1", "nonsense")
    assert ran.stdout.splitlines()[1:] == ["http://a.test/b", ""]
    assert ran.stderr == "  nonsense: malformed URL\n"
    ran = nutch("normalizerchecker", "-normalizer", "urlnormalizer-querystring", "http://a.test/?b&a")
    assert ran.stdout.splitlines()[1:] == ["http://a.test/?a&b"]


def test_robotsparser_with_a_file():
    Path("robots.txt").write_text(ROBOTS)
    Path("urls").write_text("http://a.test\n/private/a\n")
    assert nutch("robotsparser", "robots.txt", "urls").stdout.splitlines() == [
        "Testing robots.txt for agent names: [nutchscrapy]",
        "allowed:\thttp://a.test",
        "not allowed:\t/private/a",
    ]
    assert nutch("robotsparser", "robots.txt", "urls", "me,other").stdout.count("not allowed") == 2
    assert "cannot read absent" in failure("robotsparser", "absent", "urls")


def test_robotsparser_with_a_url():
    def check(url, *flags, **options):
        return commands.nutchscrapy(
            "robotsparser", url, "urls", "-s", "DOWNLOAD_DELAY=0", *flags, cwd=Path(), **options
        )

    Path("urls").write_text("/a\n/private\n")
    with closing(Web()) as web:
        site, other = web.site(), web.site()
        moved = site.page("/moved", status=301, headers={"Location": site.page("/rules.txt", ROBOTS)})
        for url, refused in ((moved, 1), (site.url("/absent"), 0), (site.page("/down", status=503), 2)):
            ran = check(url)
            assert ran.stdout.count("not allowed") == refused
            assert ("404, which allows everything" in ran.stderr) == (refused == 0)
        # As in a crawl, a redirect may lead to another site, which sees the crawl's own User-Agent.
        site.page("/robots.txt", status=302, headers={"Location": other.page("/robots.txt", ROBOTS)})
        assert check(site.url(), "-s", "USER_AGENT=other/1").stdout.count("not allowed") == 2
        assert [asked.headers["User-Agent"] for asked in other.log] == ["other/1"]
        other.close()
        failed = check(other.url(), check=False)
        assert (failed.returncode, failed.stdout) == (255, "") and "cannot fetch" in failed.stderr


def test_showproperties_shows_no_secret():
    defines = ("-Dhttp.proxy.password=hush", "-Dmine.x=hush", "-Dhttp.agent.url=http://me:hush@a.test/")
    ran = nutch("showproperties", *defines)
    assert "hush" not in ran.stdout + ran.stderr
    assert {"fetcher.server.delay=1.0", "mine.x=<hidden>"} < set(ran.stdout.splitlines())
    assert (
        nutch("showproperties", "-changed", "-s", "DOWNLOAD_DELAY=2").stdout == "fetcher.server.delay=2.0\n"
    )


class Echo:
    def main(self, args):
        print(*args)
        return 3


def test_plugin_lists_every_point():
    listed = nutch("plugin", "-s", "NUTCH_URL_FILTERS=urlfilter-validator").stdout
    assert "url filters\n  on   urlfilter-regex urlfilter-validator\n  off  urlfilter-automaton" in listed
    assert all(name in listed for name in ("parse-html", "scoring-opic", "MD5Signature", "merge filters"))


def test_plugin_runs_one():
    java = "org.apache.nutch.urlfilter.validator.UrlValidator"
    assert nutch("plugin", "urlfilter-validator", java, "http://wiki/").stdout == "-http://wiki/\n"
    assert nutch("plugin", "urlnormalizer-basic", "http://A.test").stdout == "http://a.test/\n"
    assert nutch("plugin", f"{__name__}.Echo", "Echo", "--", "-a", "b", status=3).stdout == "-a b\n"
    assert "has no main" in failure("plugin", "scoring-opic")
    assert "did you mean scoring-opic" in failure("plugin", "scoring-opik")
