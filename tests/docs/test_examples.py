"""The guides' code blocks, in order, against a site on loopback.

An `sh` block is run. Any other block is a file, which the comment on its first line names.
"""

import json
import re
import shlex
import shutil
import sys

import pytest

from tests.commands import rows
from tests.install.environments import run
from tests.shared import CHECKOUT, IMPORT_PATH
from tests.webserver import html

ITEMS = [{"name": "Kettle", "price": "20"}, {"name": "Teapot", "price": "15"}]
# The commands from this checkout, with no delay between requests.
PRELUDE = f"""
export PYTHONPATH={shlex.quote(IMPORT_PATH)}
python={shlex.quote(sys.executable)}
nutchscrapy() {{ "$python" -m nutchscrapy "$@" -s DOWNLOAD_DELAY=0; }}
scrapy() {{ "$python" -m scrapy "$@" -s DOWNLOAD_DELAY=0; }}
"""


@pytest.fixture
def site(web):
    site = web.site()
    site.page(
        "/",
        html(
            "Shop", "/about", text='<a class="product" href="/product/0">x</a><a class="next" href="/2">x</a>'
        ),
    )
    site.page("/2", html("More", text='<a class="product" href="/product/1">x</a>'))
    site.page("/about", html("About"))
    for number, item in enumerate(ITEMS):
        site.page(f"/product/{number}", '<h1>{name}</h1><p class="price">{price}</p>'.format(**item))
    return site


@pytest.fixture
def follow(site, tmp_path):
    def follow(page):
        printed = ""
        text = (CHECKOUT / "docs" / page).read_text().replace("https://example.org/", site.url())
        for language, code in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text):
            assert set(re.findall(r"\w+://[^/\s]*/?", code)) <= {site.url()}, (
                "examples use https://example.org/"
            )
            if language == "sh":
                # `set -e` alone would miss a failure before an &&.
                printed += run("bash", "-ec", PRELUDE + code.replace("&&", ";"), cwd=tmp_path)
            else:
                path = tmp_path / code.split()[1]
                path.parent.mkdir(exist_ok=True)
                path.write_text(code)
        return printed

    return follow


def feed(path):
    return sorted(map(json.loads, path.read_text().splitlines()), key=str)


def test_the_tutorial(follow, site, tmp_path):
    assert "TOTAL urls:\t5" in follow("tutorial.md")
    crawl = tmp_path / "crawl"
    assert len(feed(tmp_path / "pages.jsonl")) == 5
    assert rows(crawl, "select status, count(*) from crawldb group by all") == [("db_notmodified", 5)]
    assert rows(crawl, "select count(*), count(distinct segment) from contents") == [(5, 1)]
    assert rows(tmp_path / "steps", "select count(*) from pages") == [(4,)]
    assert site.paths().count("/") == 3


def test_the_page_for_scrapy_users(follow, tmp_path):
    follow("scrapy-users.md")
    feeds = [feed(tmp_path / f"{name}.jsonl") for name in ("items", "none", "again", "replayed")]
    assert feeds == [ITEMS, [], ITEMS, ITEMS]
    assert len(feed(tmp_path / "pages.jsonl")) == 5


def test_the_page_for_nutch_users(follow, site, tmp_path):
    assert f"+{site.url()}\n-{site.url('/about')}\n" in follow("nutch-users.md")
    assert (tmp_path / "dump" / "part-r-00000").read_text().count("db_fetched") == 4
    assert all(hit.headers["User-Agent"].startswith("my-crawler/") for hit in site.log)


@pytest.mark.ci
def test_the_link_check_in_ci(follow, site, tmp_path):
    follow("link-check-in-ci.md")
    assert "missing_description" in (tmp_path / "audit.html").read_text()
    site.page("/about", html("About", text='<img src="/lost.png">'))
    shutil.rmtree(tmp_path / "audit-crawl")
    with pytest.raises(AssertionError, match=r"broken_link.*/lost\.png"):
        follow("link-check-in-ci.md")


def test_the_page_on_extending(follow, site, tmp_path):
    assert "scoring-opic" in follow("extending.md")
    crawl = tmp_path / "crawl"
    assert "/about" not in site.paths()
    assert rows(crawl, "select min(score) > 1 from crawldb where url like '%product%'") == [(True,)]
    assert rows(crawl, "select distinct fetch_interval from crawldb") == [(3600,)]
    (crawl / "segments").rename(tmp_path / "unmerged")
    (tmp_path / "priced").rename(crawl / "segments")
    assert rows(crawl, "select text from pages order by 1") == [("Kettle\n20",), ("Teapot\n15",)]


@pytest.mark.ci
def test_the_guide_to_an_assistant(follow, site, tmp_path):
    pytest.importorskip("onnxruntime")
    first_hit = follow("assistant.md").partition("1. ")[2].partition("2. ")[0]
    assert site.url("/product/0") in first_hit and site.paths().count("/") == 2
    assert list(tmp_path.glob("crawl/index/vectors/*/*"))
    assert feed(tmp_path / "latest/part-00000.jsonl") == feed(tmp_path / "latest/deleted.jsonl") == []
