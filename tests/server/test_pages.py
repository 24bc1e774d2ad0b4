"""Chromium drives each page."""

import asyncio
import re
import shutil
from html import escape

import pytest

from benchmarks.server import made_up_crawl
from tests.commands import rows
from tests.server.browsing import (
    PHONE,
    assert_sound,
    expect,
    needs_chromium,
    playwright,
    press_enter,
    serious_findings,
    tab_to,
)
from tests.server.serving import MARKUP, serving
from tests.webserver import Reply, html

pytestmark = needs_chromium


@pytest.fixture(scope="module")
def tab():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=["--no-proxy-server"])
        yield browser.new_page(viewport=PHONE)
        browser.close()


@pytest.fixture
def page(tab, server):
    """Fails a test whose pages run a crawled script, break their policy or load anything from elsewhere."""
    wrong = []
    tab.goto("about:blank")  # an earlier test's dashboard would go on polling

    def requested(request):
        if server.address not in request.url and not request.is_navigation_request():
            wrong.append(request.url)

    def logged(message):
        if message.type == "error" and "status of 4" not in message.text:
            wrong.append(message.text)

    def happened(event):
        wrong.append(event)

    listeners = {"request": requested, "console": logged, "pageerror": happened, "dialog": happened}
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert wrong == []


def search(page, query):
    page.get_by_label("Query").fill(query)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_searching(page, server, sites):
    server.search("oolong")
    page.goto(server.url)
    search(page, "oolong")
    expect(page.locator(".hits li")).to_have_count(10)
    expect(page.locator("mark").first).to_have_text("Oolong")
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".summary")).to_contain_text("13 pages, from 11 to 13")
    page.get_by_role("link", name="Group by site").click()
    expect(page.locator(".summary")).to_contain_text("Show every page")
    expect(page.locator(".hits li")).to_have_count(3)
    assert_sound(page)
    page.get_by_role("link", name=f"More from {sites.shop.host}").click()
    expect(page.locator(".hits li")).to_have_count(1)
    page.get_by_role("link", name="The shop").click()
    expect(page).to_have_title("The shop")
    visit = next(request for request in sites.shop.log if "Chrome" in request.headers["User-Agent"])
    assert ("Referer" in visit.headers, server.token in str(visit)) == (False, False)


def test_markup_is_shown_as_text(page, server, sites):
    server.search("mischief")
    page.goto(server.url)
    search(page, f"mischief {MARKUP}")
    expect(page.get_by_label("Query")).to_have_value(f"mischief {MARKUP}")
    expect(page.locator(".hits h2")).to_have_text([MARKUP])
    assert_sound(page)
    page.get_by_role("link", name="Details").click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    expect(page.locator("#text")).to_contain_text(f"Mischief {MARKUP}")
    expect(page.locator("#outlinks bdi")).to_have_text([MARKUP])
    assert_sound(page)
    page.locator("#outlinks a").click()
    expect(page.locator("h1")).to_have_text("The garden")
    for section in ("#record", "#inlinks", "#outlinks"):
        expect(page.locator(section)).to_contain_text(MARKUP)
    assert_sound(page)
    for url in ("javascript:alert(4)", MARKUP):
        page.goto(server.link("/url", url=url))
        expect(page.locator("#why")).to_contain_text("Not in the crawldb")
        assert_sound(page)


def test_a_urls_page(page, server, sites):
    page.goto(server.link("/url"))
    page.get_by_role("textbox").fill(sites.garden.url("/tea/./3#part").removeprefix("http://"))
    page.get_by_role("button", name="Look up").click()
    expect(page.locator("h1")).to_have_text("Tea 3")
    expect(page.locator("#history")).to_contain_text("HTTP 200")
    expect(page.locator("#record")).to_contain_text("0.0625")
    expect(page.locator("#inlinks a")).to_have_text([sites.garden.url()])
    expect(page.locator("#text")).to_contain_text("Oolong batch 3.")
    expect(page.locator(".cause")).to_contain_text("Fetched at")
    expect(page.locator("#why dd a")).to_have_text([sites.garden.url(), sites.garden.url("/tea/3")])
    page.goto(server.link("/url", url=sites.garden.url("/tea/3/")))
    expect(page.locator(".cause")).to_contain_text("no stored page links to it")
    expect(page.locator("#why dd a")).to_have_text([sites.garden.url("/tea/3")])
    assert_sound(page)


def test_a_large_crawls_inlinks_load_after_the_page(page, server, home):
    (home / "served/large").mkdir()
    crawl = made_up_crawl(home / "served/large", urls=6000, rounds=1, top_n=5100).rename(
        home / "served/linked up"
    )
    ((url, count),) = rows(
        crawl, "select to_url, count(distinct from_url) from outlinks group by 1 order by 2 desc limit 1"
    )
    assert "reading…" in server.get("/url", url=url, crawlId=crawl.name).text
    page.goto(server.link("/url", url=url, crawlId=crawl.name))
    expect(page.locator("#inlinks li")).to_have_count(count)
    expect(page.locator(".cause")).to_be_visible()
    assert_sound(page)


def test_the_dashboard(page, server, sites):
    page.goto(server.link("/dashboard"))
    expect(page.locator("#totals dd").first).to_have_text("17")
    assert page.locator("#statuses tr").first.inner_text().split() == ["db_fetched", "15"]
    assert "Round 2: 14 fetched" in page.locator("#rounds title").all_text_contents()
    assert "0.032 to 0.1: 16 URLs" in page.locator("#scores title").all_text_contents()
    expect(page.locator("#failing")).to_contain_text(sites.broken.host)
    expect(page.locator("#graph circle")).to_have_count(4)
    expect(page.locator("#graph path")).to_have_count(5)
    assert_sound(page)


def test_the_form_starts_a_crawl_that_the_dashboard_follows_and_stops(page, server, home, web):
    site, elsewhere = web.site(), web.site()
    site.page("/", html(escape(MARKUP), elsewhere.url(), *(f"/{number}" for number in range(500))))
    site.route("*", lambda request: Reply(404 if site.paths()[1:] == [request.path] else 200, body=html("A")))
    page.goto(server.link("/new"))
    assert_sound(page)
    expect(page.get_by_label("Name")).to_have_value("crawl-2")
    page.get_by_label("Name").fill("from the form")
    page.locator("textarea").fill(f"a {MARKUP} b")
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("alert")).to_contain_text("<script>alert(2)</script>")
    assert_sound(page)
    page.locator("textarea").fill(f"# mine\n\n {site.url()} \n")
    page.get_by_label("Pause").fill("0.3")
    page.get_by_role("button", name="Start").click()
    expect(page.locator("h1")).to_have_text("from the form")
    expect(page.locator("#live")).to_contain_text("of 500 URLs, 1 error")
    assert_sound(page)
    page.get_by_role("button", name="Stop crawl").dblclick(delay=150)
    expect(page.locator("#jobs")).to_contain_text("Run the same command to go on")
    expect(page.locator("#jobs .badge")).to_have_text("stopped")
    assert rows(home / "served/from the form", "select count(*) from crawldb") == [(501,)]
    assert (min(site.gaps()) > 0.29, elsewhere.log) == (True, [])


def test_the_token_is_asked_for_and_the_api_is_listed(page, server):
    page.goto(f"http://{server.address}/urls?outcome=failed&http=404")
    page.get_by_label("Token").fill(server.token)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("1 URL")
    page.get_by_role("link", name="API").click()
    expect(page.locator(".endpoints")).to_contain_text("POST /job/create")
    assert_sound(page)


def test_back_restores_the_query_and_a_bad_parameter_is_explained(page, server):
    server.search("oolong")
    page.goto(server.url)
    search(page, "oolong")
    search(page, "kettles")
    page.go_back()
    expect(page.locator(".summary")).to_contain_text("13 pages")
    expect(page.get_by_label("Query")).to_have_value("oolong")
    page.goto(server.link("/", q="tea", start="abc"))
    expect(page.locator("main")).to_contain_text("Start is 'abc', but must be a whole number")


def test_the_keyboard_leads_from_a_number_to_its_url(page, server, sites):
    server.get("/metrics")
    page.goto(server.link("/dashboard"))
    tab_to(page, "Skip to the content")
    page.keyboard.press("Enter")
    tab_to(page, "Round 2: 2 failed")
    press_enter(page)
    expect(page.locator("tbody td.reason")).to_have_count(2)
    tab_to(page, "Show all")
    press_enter(page)
    tab_to(page, "Text in the URL")
    page.keyboard.type("NOT FOUND")
    press_enter(page)
    tab_to(page, sites.garden.url("/lost"))
    assert_sound(page)
    press_enter(page)
    expect(page.locator(".cause")).to_contain_text("Gone")


def test_the_audit_leads_to_the_url_and_downloads(page, server, sites):
    page.goto(server.link("/dashboard"))
    page.get_by_role("link", name="Audit").click()
    page.get_by_role("link", name="2 broken_link").click()
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_label("Text in a row").fill("not FOUND")
    press_enter(page)
    assert_sound(page)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert download.value.path().read_text().splitlines()[1:] == [
        f"broken_link,{sites.garden.url('/lost')},{sites.garden.url()},HTTP 404 Not Found"
    ]
    page.locator("tbody th a").click()
    expect(page.locator(".cause")).to_contain_text("Gone")
    page.goto(server.link("/audit", problem="missing_description"))
    assert_sound(page)


def test_a_link_that_was_not_followed_and_a_page_that_robots_forbade(page, server, web):
    site = web.site()
    site.page("/robots.txt", "User-agent: *\nDisallow: /private", headers={"Content-Type": "text/plain"})
    site.page("/", html("Home", "/private", text='<a rel="nofollow" href="/shy">shy</a>'))
    server.run("CRAWL", "shy", url_dir=server.seeds(site.url()), depth=2)
    page.goto(server.link("/url", url=site.url("/shy#x"), crawlId="shy"))
    expect(page.locator(".cause")).to_contain_text("the link has rel=nofollow")
    expect(page.locator("#inlinks li")).to_have_text([f"{site.url()}Its link was not followed."])
    page.goto(server.link("/url", url=site.url("/private#x"), crawlId="shy"))
    expect(page.locator("#inlinks a")).to_have_text([site.url()])
    expect(page.locator("#history")).to_contain_text("No request for it was sent.")
    page.goto(server.link("/url", url=site.url("/private/other"), crawlId="shy"))
    expect(page.locator(".cause")).to_contain_text("robots.txt forbids it too")
    expect(page.locator("#why")).not_to_contain_text("make it a seed")
    page.locator("summary").click()
    page.locator(".crawls").get_by_role("link", name="crawl", exact=True).click()
    expect(page.locator(".crawls summary")).to_have_text("Crawl: crawl")


@pytest.mark.ci
def test_a_stopped_crawl_says_so_after_a_restart_and_continues_as_it_ran(tab, web, tmp_path):
    site, has_stopped = web.site(), []
    site.page("/", html("Home", *(f"/{number}" for number in range(30))))

    async def answer(request):
        while len(site.paths()) > 7 and not has_stopped:
            await asyncio.sleep(0.05)
        return Reply(404) if "robots" in request.path else Reply(body=html(request.path))

    site.route("*", answer)
    with serving(tmp_path) as first:
        tab.goto(first.link("/new"))
        for label, value in (("Seeds", site.url()), ("Rounds", "3"), ("Pause", "0.2")):
            tab.get_by_label(re.compile(f"^{label}")).fill(value)
        tab.get_by_role("button", name="Start").dblclick()
        expect(tab.locator("#totals dd").nth(1)).to_have_text("7")
        tab.get_by_role("button", name="Stop crawl").dblclick(delay=150)
        expect(tab.locator("#jobs")).to_contain_text("Run the same command to go on")
    has_stopped.append(True)
    with serving(tmp_path) as second:
        tab.goto(second.link("/dashboard"))
        expect(tab.locator("#state")).to_have_text("Stopped in round 2 of 3: 7 pages kept, 24 to go.")
        tab.get_by_role("link", name="24", exact=True).first.click()
        expect(tab.locator("h1")).to_have_text("24 URLs")
        tab.go_back()
        site.log.clear()
        tab_to(tab, "Continue")
        tab.keyboard.press("Enter")
        expect(tab.get_by_role("button", name="Stop crawl")).to_be_focused()
        expect(tab.locator("#state")).to_contain_text("31 pages kept, none to go")
    assert (len(site.paths()), min(site.gaps()) > 0.19) == (24, True)


@pytest.mark.ci
@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_page_is_accessible_and_fits_a_phone_with_large_text(tab, server, sites, scheme):
    server.search("oolong")
    server.get("/metrics")
    tab.emulate_media(color_scheme=scheme)
    pages = [
        server.link(path) for path in ("/", "/dashboard", "/urls", "/audit", "/url", "/new", "/api", "/none")
    ]
    pages += [server.link("/", q="oolong"), f"http://{server.address}/"]
    pages += [server.link("/url", url=sites.garden.url(path)) for path in ("/", "/unknown")]
    for url in pages:
        tab.goto(url)
        assert (url, serious_findings(tab)) == (url, [])
        tab.locator("html").evaluate("root => root.style.fontSize = '200%'")
        assert (url, tab.locator("html").evaluate("root => root.scrollWidth")) == (url, PHONE["width"])
    tab.goto("about:blank")
    tab.set_content(server.get("/audit.html").text)
    assert (serious_findings(tab), tab.locator("main a").count() > 15) == ([], True)
    assert_sound(tab)
