import csv
import json
import random
import shutil
from html import escape

import pyarrow as pa
import pytest

from nutchscrapy.audit import clicks, reference_cache
from nutchscrapy.audit.problems import PROBLEMS
from nutchscrapy.audit.reference_cache import ReferenceCache
from nutchscrapy.store.files import Folder
from tests.audit.conftest import page
from tests.cli.running import failure, nutch
from tests.commands import rows, scrapy_crawl
from tests.released import crawls
from tests.server.serving import MARKUP
from tests.shared import CHECKOUT


def audit(crawl, *flags, status=0):
    lines = nutch("audit", crawl, "-format", "json", *flags, status=status).stdout.splitlines()
    return [tuple(json.loads(line).values()) for line in lines]


def relative(site, found):
    return [tuple(each and each.replace(site.url(""), "") for each in row) for row in found]


@pytest.fixture(scope="module")
def found(damaged):
    return relative(damaged.site, audit(damaged.crawl, "-D", "audit.slow.seconds=2.05"))


def test_every_problem_is_found_and_nothing_else(damaged, found):
    title, malformed = f'"=1+1 {MARKUP}", as on ', "not a well-formed URL"
    no_id, lost = "the page has no element with this id", "HTTP 404 Not Found"
    assert [row for row in found if row[0] not in ("slow_page", "large_page")] == [
        ("broken_link", "http://", "/", malformed),
        ("broken_link", f"http://{MARKUP}", "/", malformed),
        ("broken_link", "/error", "/", "HTTP 500 Internal Server Error"),
        ("broken_link", "/missing", "/", lost),
        ("broken_link", "/to-missing", "/", f"redirects to /missing-too: {lost}"),
        ("broken_fragment", "/#nowhere", "/", no_id),
        ("broken_fragment", "/ids#%ff", "/", no_id),
        ("broken_fragment", "/ids#Here", "/", no_id),
        ("broken_fragment", "/moved#gone", "/", no_id),
        ("redirect_loop", "/loop/1", "/", "/loop/1 → /loop/2 → /loop/1"),
        ("redirect_loop", "/self", "/", "/self → /self"),
        ("redirect_chain", "/hop/1", "/", "3 redirects: /hop/1 → /hop/2 → /hop/3 → /ids"),
        ("bad_canonical", "/missing", "/orphan", lost),
        ("bad_canonical", "/moved", "/languages", "redirects to /ids"),
        ("bad_hreflang", "/de", "/languages", f"de: {lost}"),
        ("insecure_link", damaged.plain.url(), "/", "http on an https page"),
        ("sitemap_dead", "/listed-gone", "/map.xml", lost),
        ("sitemap_redirect", "/moved", "/map.xml", "redirects to /ids"),
        ("sitemap_noindex", "/hidden", "/map.xml", "the page says noindex"),
        ("sitemap_orphan", "/orphan", "/map.xml", "no page links to it"),
        ("missing_title", "/untitled", None, "no <title>, or an empty one"),
        ("duplicate_title", "/copy/1", None, '"Copy", as on /copy/2'),
        ("duplicate_title", "/copy/2", None, '"Copy", as on /copy/1'),
        ("duplicate_title", "/hidden", None, f"{title}/twin"),
        ("duplicate_title", "/print/1", None, '"Print", as on /print/2'),
        ("duplicate_title", "/print/2", None, '"Print", as on /print/1'),
        ("duplicate_title", "/twin", None, f"{title}/hidden"),
        ("missing_description", "/untitled", None, "no meta description"),
        ("duplicate_content", "/copy/1", None, "the same as /copy/2"),
        ("duplicate_content", "/copy/2", None, "the same as /copy/1"),
        ("deep_page", "/deep/4", None, "4 clicks from a seed"),
        ("not_checked", "/private", "/", "robots.txt forbids it"),
    ]
    assert {("slow_page", "/slow"), ("large_page", "/large")} <= {row[:2] for row in found}
    assert {row[0] for row in found} == set(PROBLEMS)
    assert all(f"`{name}`" in (CHECKOUT / "docs/audit.md").read_text() for name in PROBLEMS)


def test_the_view_has_the_same_rows(damaged):
    expected = audit(damaged.crawl)
    assert rows(damaged.crawl, "from audit") == expected
    both = "select count(*) from audit a join audit b using (problem, url) join crawldb using (url)"
    assert int(nutch("sql", damaged.crawl, both, "-format", "csv").stdout.split()[1]) > 20


def test_fail_on_sets_the_exit_status(damaged):
    ran = nutch(
        "audit", damaged.crawl, "-only", "redirect_loop", "-failOn", "deep_page,Broken_Link", status=1
    )
    assert (len(ran.stdout.splitlines()), "5 broken_link, 4 broken_fragment" in ran.stderr) == (4, True)
    assert "refer to 1 URL that the crawl has not requested" in ran.stderr
    nutch("audit", damaged.crawl, "-failOn", "deep_page", "-D", "audit.max.clicks=4")
    assert "did you mean broken_link?" in failure("audit", damaged.crawl, "-failOn", "broken_links")
    assert "-since is 'soon'" in failure("audit", damaged.crawl, "-since", "soon")
    assert "there is no crawl" in failure("audit", damaged.crawl / "none")


def test_crawled_text_stays_text(damaged):
    report = nutch("audit", damaged.crawl, "-format", "html").stdout
    assert (escape(MARKUP) in report, "<script" in report, "<img" in report) == (True, False, False)
    table = list(csv.reader(nutch("audit", damaged.crawl, "-format", "csv").stdout.splitlines()))
    assert table[0] == ["problem", "url", "found_on", "detail"]
    assert not [cell for row in table for cell in row if cell.lstrip().startswith(tuple("=+-@"))]
    assert sum(MARKUP in row[3] for row in table) == 2


@pytest.mark.parametrize("layout", ["csv", "json"])
def test_since_an_earlier_report(damaged, tmp_path, layout):
    lines = nutch("audit", damaged.crawl, "-format", layout).stdout.splitlines()
    kept = [line for line in lines if "/hop/1" not in line]
    (tmp_path / "old").write_text("\r\n".join(kept) + "\r\n\r\n", encoding="utf-8-sig")
    new = audit(damaged.crawl, "-since", tmp_path / "old", "-failOn", "broken_link")
    assert [row[0] for row in new] == ["redirect_chain"]
    (tmp_path / "old").write_text("problem  url\n")
    assert "is not a report" in failure("audit", damaged.crawl, "-since", tmp_path / "old")


def test_pages_are_parsed_once_and_a_locked_cache_is_no_obstacle(damaged, found, tmp_path, monkeypatch):
    copy, expected = shutil.copytree(damaged.crawl, tmp_path / "copy"), audit(damaged.crawl)
    shutil.rmtree(copy / "audit")
    with ReferenceCache.write(Folder(copy / "audit/references"), create=True):
        assert audit(copy) == expected
    monkeypatch.delattr(reference_cache, "read_references")
    assert audit(damaged.crawl) == expected


@pytest.mark.ci
def test_many_pages_are_read_by_several_processes(damaged, tmp_path, monkeypatch):
    copy = shutil.copytree(damaged.crawl, tmp_path / "copy", ignore=shutil.ignore_patterns("audit"))
    monkeypatch.setattr(reference_cache, "_PAGES_PER_PROCESS", 1)
    assert audit(copy) == audit(damaged.crawl)


@pytest.mark.ci
def test_a_second_night(tmp_path, web):
    site = web.site()

    def night(*listed):
        entries = "".join(f"<url><loc>{site.url(path)}</loc></url>" for path in listed)
        site.page("/sitemap.xml", f"<urlset>{entries}</urlset>")
        scrapy_crawl(tmp_path, seeds=site.url(), refetch="all", settings={"NUTCH_SITEMAP_DISCOVERY": True})

    def urls(*flags):
        return [row[1] for row in relative(site, audit(tmp_path / "crawl", *flags))]

    site.page("/", page("Home", "/old", "/mended", "/breaks", "/changes"))
    site.page("/breaks", page("Breaks", "/only-here"))
    site.page("/changes", page("Changes", "/also-old"))
    night("/", "/unlisted")
    assert urls() == urls("-since", "last") == ["/also-old", "/mended", "/old", "/only-here", "/unlisted"]
    site.page("/mended", page("Mended"))
    site.page("/breaks", status=404)
    site.page("/changes", page("Changes", "/also-old", "/new"))
    night("/")
    assert urls() == ["/also-old", "/breaks", "/new", "/old"]
    assert urls("-since", "last") == ["/breaks", "/new"]
    assert (urls("-since", "2999-01-01"), urls("-since", "1w")) == ([], urls())
    site.close()
    scrapy_crawl(tmp_path, refetch="all", check=False, settings={"NUTCH_FETCHER_RETRY_TIMES": 0})
    assert "/" in urls("-only", "broken_link", "-since", "last")
    assert "The last run met an outage" in nutch("status", tmp_path / "crawl").stdout


def test_a_crawl_of_format_1_is_audited(tmp_path):
    crawls.unpack(CHECKOUT / "tests/released/format-1/finished.tar.xz", tmp_path)
    pages = rows(tmp_path / "crawl", "select url from pages where content_type = 'text/html' and not noindex")
    assert {(row[1],) for row in audit(tmp_path / "crawl", "-only", "missing_description")} == set(pages)


@pytest.mark.parametrize("seed", range(20))
def test_clicks_are_the_shortest_ways(seed):
    chance = random.Random(seed)
    links = [chance.choices(range(30), k=chance.randrange(3)) for _ in range(30)]
    expected = {0: 0, 1: 0}
    for _ in links:
        for source, depth in list(expected.items()):
            for target in links[source]:
                expected[target] = min(expected.get(target, 99), depth + 1)
    found = clicks._breadth_first(pa.array(links, pa.list_(pa.int32())), [0, 1])
    assert found == [expected.get(number) for number in range(30)]
