"""What Chromium shows a visitor, a crawl with default settings gets."""

import os
import shutil
import subprocess

import pytest

from tests.fetch.certificates import Authority
from tests.fetch.crawls import shared_crawl
from tests.sites.obstacles import ID, OBSTACLES, WORDS

MAY_BE_CUT = "too great a length, no closing tag"


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    with shared_crawl(tmp_path_factory) as crawl:
        crawl.root = Authority(crawl.folder)
        crawl.starts = {name: build(crawl, crawl[name]) for name, build in OBSTACLES.items()}
        yield crawl


@pytest.fixture(scope="module")
def crawled(sites):
    for name, url in sites.starts.items():
        has_front = url.startswith(sites[name].url()) and sites[name].serves("/")
        sites.seeds.append(sites[name].url() if has_front else url)
    # No retries, so that none can hide a first failure.
    settings = {"NUTCH_HTTP_TLS_CA_FILE": sites.root.file, "RETRY_TIMES": 0, "NUTCH_HTTP_TIMEOUT": 8000}
    sites.run(settings, depth=2)
    sites.fetches, sites.pages = sites.by_url("fetches"), sites.by_url("pages")
    return sites


@pytest.mark.parametrize("name", OBSTACLES)
def test_a_crawl_gets_the_page(crawled, name):
    origin = crawled.starts[name].rpartition("/")[0]
    (page,) = (
        page for url, page in crawled.pages.items() if url.startswith(origin) and page["title"] == "Inside"
    )
    fetch = crawled.fetches[page["url"]]
    assert page["text"].endswith(WORDS) and page["url"] in (origin + "/page", origin + "/next")
    assert (fetch["tries"], fetch["truncated"]) == (1, "dataloss" if name == MAY_BE_CUT else None)


def test_neither_cookies_nor_session_ids_are_stored(crawled):
    stored = crawled.stored_text()
    assert "visitor=1" not in stored and ID not in stored and "code=7" not in stored


@pytest.fixture(scope="module")
def chromium(sites):
    api = pytest.importorskip("playwright.sync_api")
    if not (shutil.which("chromium") and shutil.which("certutil")):
        pytest.skip("needs Chromium and certutil")
    (store := sites.folder / ".pki/nssdb").mkdir(parents=True)
    for action in (["-N", "--empty-password"], ["-A", "-t", "C,,", "-n", "root", "-i", sites.root.file]):
        subprocess.run(["certutil", "-d", f"sql:{store}", *action], check=True)
    names = "".join(f"MAP {name} {addresses[0]}," for name, addresses in sites.names.items())
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--no-proxy-server", f"--host-resolver-rules={names} MAP * ~NOTFOUND, EXCLUDE 127.*"],
            env={**os.environ, "HOME": str(sites.folder)},
        )


@pytest.mark.slow
@pytest.mark.parametrize("name", OBSTACLES)
def test_chromium_shows_the_page(sites, chromium, name):
    with chromium.new_context() as context:
        page = context.new_page()
        if sites[name].serves("/"):
            page.goto(sites[name].url())
        page.goto(sites.starts[name], wait_until="commit")
        page.get_by_text(WORDS).wait_for(timeout=60_000)
        assert page.title() == "Inside"
