"""The form that starts a crawl, and what the dashboard says of a crawl that is not running."""

import re
import shutil
import time
from html import unescape
from urllib.parse import urlencode

import pytest

from nutchscrapy.store.files import Folder
from nutchscrapy.store.table import CrawlDb
from tests.cli.running import failure, nutch
from tests.commands import rows
from tests.server.serving import until
from tests.webserver import html

SEED = "http://127.0.0.1:1/"


def submit(server, status=303, **fields):
    """Returns the refusal."""
    text = server.post("/new", urlencode(fields), status=status).text
    return unescape(found[1]) if (found := re.search('role="alert">(.*)</p>', text)) else None


def state(server, name):
    def said():
        found = re.search('id="state".*?>(.*?)</p>', server.get("/dashboard-panels", crawlId=name).text)
        return found and unescape(found[1])

    return until(said)


@pytest.mark.parametrize(
    ("fields", "status", "said"),
    [
        ({"name": "news/2027"}, 400, "cannot hold a slash: try 'news-2027'"),
        ({"name": "  "}, 400, "needs a name"),
        ({"name": ".hidden"}, 403, "is not a plain name"),
        ({"name": "x" * 300}, 403, "is not a plain name"),
        ({"seeds": "http://"}, 400, "'http://' is not a URL"),
        ({"seeds": f"{SEED}\r\nexmaple"}, 400, "Line 2 of the seeds, exmaple: not a URL"),
        ({"seeds": f"{SEED} and more"}, 400, "the text after the space"),
        ({"seeds": f"{SEED}\tnutch.score=high"}, 400, "not a usable number"),
        ({"seeds": f"{SEED}\tnote=\0"}, 400, "control character"),
        ({"seeds": "# none"}, 400, "needs at least one seed"),
        ({"refetch": "often"}, 400, "must be `all`, `due` or an age"),
        ({"delay": "soon"}, 400, "must be a number"),
    ],
)
def test_a_refused_form_says_why_and_leaves_nothing(server, home, fields, status, said):
    def folders():
        return sorted([*(home / "served").glob("*"), *(home / "served").glob("seedFiles/*")])

    before = folders()
    assert said in submit(server, status, **{"name": "refused", "seeds": SEED} | fields)
    assert folders() == before


def test_seeds_are_read_as_a_seed_file_is_and_a_run_says_how_it_ended(server, home, web):
    site = web.site()
    one, two = site.page("/one", html("One", "/more")), site.page("/two", html("Two"))
    site.page("/more", html("More"))
    submit(server, name=" docs (old) ", seeds=f"{one} {two}\tnutch.score=4\tkind=news\r\n", depth="1")
    assert state(server, "docs (old)") == "Ran out of rounds after 1: 2 pages kept, 1 to go."
    crawl = home / "served/docs (old)"
    seeds = "select url, score, metadata['kind'] from crawldb where seed order by url"
    assert rows(crawl, seeds) == [(one, 4, "news"), (two, 4, "news")]
    assert "docs (old)" in server.get("/admin").json["crawls"]
    assert "Ran out of rounds after 1" in nutch("status", crawl).stdout


def test_a_crawl_that_fetched_nothing_says_why(server):
    submit(server, name="nothing", seeds=SEED)
    assert state(server, "nothing") == (
        "Nothing was fetched: robots.txt is unreachable (cannot connect to 127.0.0.1:1)."
    )
    assert "cannot connect to 127.0.0.1:1" in server.get("/urls", crawlId="nothing", outcome="waiting").text


def test_a_crawl_is_continued_only_as_it_ran(server, home, crawl):
    copy = shutil.copytree(crawl, home / "served/in a terminal", ignore=shutil.ignore_patterns("index"))
    with CrawlDb.write(Folder(copy / "crawldb")) as crawldb:
        assert "is running" in submit(server, 409, name=copy.name)
        crawldb.commit(command=crawldb.state["command"] | {"conf": "/theirs", "others": ["http.proxy.host"]})
    assert "ran with the conf folder /theirs, http.proxy.host," in submit(server, 409, name=copy.name)


def test_a_state_that_is_out_of_date_is_not_shown(server, home, crawl):
    copy = shutil.copytree(crawl, home / "served/ended", ignore=shutil.ignore_patterns("index"))
    with CrawlDb.write(Folder(copy / "crawldb")) as crawldb:
        crawldb.commit(run={"started": 1, "rounds_done": 2, "depth": 3})
        assert state(server, copy.name).startswith("Stopped after round 2 of 3")
        crawldb.commit(run=None)
    assert "Stopped" not in server.get("/dashboard-panels", crawlId=copy.name).text


def test_a_crawl_that_cannot_be_served_is_named(server, home, crawl):
    shutil.copytree(crawl / "crawldb", home / "served/-odd/crawldb")
    assert "Not served: '-odd' is not a plain name" in unescape(server.get("/urls").text)


def test_a_missing_folder_gets_a_hint(tmp_path):
    assert "with no folder" in failure("nutchserver", tmp_path / "crawl")


@pytest.mark.ci
@pytest.mark.parametrize("seconds", [0, 0.05, 0.2, 0.4, 0.6, 0.9])
def test_a_stop_just_after_the_start_is_quiet(server, web, seconds):
    site = web.site()
    site.page("/", html("Home", "/a", "/b", "/c"))
    job = server.start("CRAWL", f"early-{seconds}", url_dir=server.seeds(site.url()), delay=5)
    time.sleep(seconds)
    server.post(f"/job/{job['id']}/stop")
    assert not [line for line in server.ended(job)["log"] if re.search("Traceback|ERROR", line)]
