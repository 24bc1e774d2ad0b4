"""Real sites: Debian's manuals, served on loopback, against what `wget -r` finds."""

import html
import mimetypes
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from tests.commands import rows, scrapy_crawl
from tests.webserver import Reply

MANUALS = {
    "python": Path("/usr/share/doc/python3.11/html"),
    "postgresql": Path("/usr/share/doc/postgresql-doc-15/html"),
}


def serve(web, root, headers=()):
    def answer(request):
        file = root / unquote(urlsplit(request.path).path).lstrip("/")
        if not file.is_file():
            return Reply(404, dict(headers))
        kind = mimetypes.guess_type(file)[0] or "application/octet-stream"
        return Reply(200, {"Content-Type": kind, **dict(headers)}, file.read_bytes())

    site = web.site()
    site.route("*", answer)
    return site


@pytest.mark.parametrize("name", MANUALS)
def test_every_page_that_wget_finds_has_its_title_and_text(name, web, tmp_path):
    root = MANUALS[name]
    if not (root / "index.html").is_file() or not shutil.which("wget"):
        pytest.skip(f"needs wget and Debian's {name} manual")
    site = serve(web, root)
    mirror = tmp_path / "wget"
    options = ["--quiet", "--no-proxy", "--recursive", "--level=inf", "--no-host-directories"]
    subprocess.run(["wget", *options, "-P", mirror, site.url("/index.html")], check=False, timeout=300)
    expected = {site.url(f"/{file.relative_to(mirror)}"): file for file in mirror.rglob("*.html")}

    scrapy_crawl(tmp_path, seeds=site.url("/index.html"), scope="host", depth=20)

    pages = {
        url: (title, text)
        for url, title, text in rows(tmp_path / "crawl", "select url, title, text from pages")
    }
    assert len(expected) > 400
    assert expected.keys() <= pages.keys()
    for url, file in expected.items():
        written = re.search(r"<title>(.*?)</title>", file.read_text(encoding="utf-8"), re.DOTALL)[1]
        title, text = pages[url]
        assert title.split() == html.unescape(written).split()
        assert text.startswith(title) and len(text) > len(title) + 20
    assert rows(tmp_path / "crawl", "select distinct host from crawldb") == [(site.host,)]
    print(f"{name}: wget found {len(expected)} pages, the crawl {len(pages)}")
