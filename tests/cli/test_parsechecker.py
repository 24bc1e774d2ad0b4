import gzip
import re
from hashlib import md5

from tests import commands
from tests.cli.running import failure
from tests.parse.pages import DOCUMENTS

PAGE = """<title>Orchard</title><p>Pears</p><a href="a.html#top">One</a> <a href="a.html#top">Two</a>
<a href="javascript:go()">Menu</a> <img src="/photo.JPG" alt="Photo">"""


def check(folder, *arguments, status=0):
    ran = commands.nutchscrapy(
        "parsechecker", "-D", "fetcher.server.delay=0", *arguments, cwd=folder, check=False
    )
    assert ran.returncode == status, ran.stderr
    return ran


def test_nutchs_layout_with_raw_outlinks(web, tmp_path):
    site, body = web.site(), gzip.compress(PAGE.encode())
    url = site.page("/", body, headers={"Content-Encoding": "gzip"})
    ran = check(
        tmp_path,
        "-dumpText",
        "-md",
        "kind=test",
        "-D",
        "http.agent.name=picker",
        "-Dparser.html.links=nutch",
        url,
    )
    assert re.sub(r"time = \d+", "time = 0", ran.stdout).split("\n") == [
        *(url, "Version: 5", "Status: success(1,0)", "Title: Orchard", "Outlinks: 3"),
        f"  outlink: toUrl: {url}a.html#top anchor: One",
        f"  outlink: toUrl: {url}a.html#top anchor: Two",
        f"  outlink: toUrl: {url}photo.JPG anchor: Photo",
        "Content Metadata:",
        f"  Content-Length = {len(body)}",
        "  Content-Type = text/html; charset=utf-8",
        *("  kind = test", "  nutch.crawl.score = 0.0", "  nutch.fetch.time = 0"),
        *("Parse Metadata:", "  CharEncodingForConversion = utf-8", "  OriginalCharEncoding = utf-8"),
        *("", "Orchard", "Pears", "One Two Menu", "", ""),
    ]
    signature = md5(PAGE.encode()).hexdigest()
    assert f"fetching: {url}\nparsing: {url}\ncontentType: text/html\nsignature: {signature}\n" in ran.stderr
    (request,) = site.log
    assert request.headers["User-Agent"].startswith("picker/")
    assert not list(tmp_path.iterdir())


def test_redirects_are_followed_on_request(web, tmp_path):
    pdf = web.site().page("/get", (DOCUMENTS / "report.pdf").read_bytes(), headers={"Content-Type": "a/b"})
    url = web.site().page("/", status=301, headers={"Location": pdf})
    assert "Fetch failed with protocol status: moved(12)" in check(tmp_path, url, status=255).stderr
    followed = check(tmp_path, "-followRedirects", "-forceAs", "application/pdf", url).stdout
    assert followed.startswith(f"{pdf}\nVersion: 5\nStatus: success(1,0)\nTitle: Harvest report\n")


def test_a_public_page_cannot_redirect_to_a_private_one(web, tmp_path):
    public, private = web.site(), web.site()
    url = public.page("/", status=302, headers={"Location": private.page("/", PAGE)})
    ran = check(tmp_path, "-followRedirects", f"-Dhttp.guard.public.networks={public.host}", url, status=255)
    assert "a private address" in ran.stderr
    assert private.log == []


def test_robots_txt_on_request(web, tmp_path):
    site = web.site()
    site.page("/robots.txt", "User-agent: *\nDisallow: /a")
    ran = check(tmp_path, "-checkRobotsTxt", "-normalize", site.url("/%61"), status=255)
    assert f"fetching: {site.url('/a')}\nFetch failed with protocol status: robots_denied(18)" in ran.stderr
    assert site.paths() == []


def test_one_failure_does_not_stop_the_others(web, tmp_path):
    site = web.site()
    site.route("/reset", lambda request: None)
    image = site.page("/image", b"GIF89a")
    ran = check(
        tmp_path, "no url", site.url("/gone"), site.url("/reset"), image, site.page("/", PAGE), status=255
    )
    for cause in ("is not a URL", "notfound(14)", "exception(16)", "No parser for image/gif"):
        assert cause in ran.stderr
    assert "Title: Orchard" in ran.stdout


def test_arguments():
    assert "give either URLs or -stdin" in failure("parsechecker", "-dumpText")
    assert "-md needs key=value" in failure("parsechecker", "-md", "a", "http://127.0.0.1/")
    assert "use -stdin" in failure("parsechecker", "-listen", "1")
