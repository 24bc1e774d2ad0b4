"""`render=auto`: empty shells get a browser, whose requests are as polite as the crawl's own."""

import asyncio
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from nutchscrapy.components.rendering import Gains
from nutchscrapy.parse.shells import is_shell
from tests.fetch.crawls import TEXT, always, in_turn, shared_crawl
from tests.spiders.test_protocols import needs_browser
from tests.webserver import Reply, html

VUE = Path("/usr/share/javascript/vue/vue.min.js")
MODULES = Path("/usr/share/nodejs")
SCRIPT = {"Content-Type": "text/javascript"}
LINKS = {"/": ["/a", "/b"], "/a": ["/"], "/b": []}
TAG = "<script src=/app.js></script>"
DELAY = 0.1


def shell(code="", mount="root"):
    head = "<title>App</title><link rel=stylesheet href=/app.css>"
    return f'<!doctype html>{head}<noscript>Enable JavaScript.</noscript><div id="{mount}"></div>{code}'


def running(code):
    show = "const show = text => root.append('Long enough to be a page of its own. ' + text);"
    return shell(f"<script>{show} (async () => {{ {code} }})()</script>")


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (shell(TAG), True),
        (f"<nav><a href=/>Home</a></nav><div id=__next></div><footer>{'Terms ' * 90}</footer>{TAG}", True),
        (f"<a href=/>Home</a><app-root><p>Please wait</p></app-root>{TAG}", True),
        (f"<a href=/>Home</a><div id=content> </div>{TAG}", True),
        (f"<a href=/>Home</a><section id='main'></section>{TAG}", True),
        (f"<a href=/>Home</a><ul><li>Loading…</ul>{TAG}", True),
        (f"<div class=x></div><script>{'a<b;' * 9999}</script>", True),
        (shell(), False),
        (shell("<script type=application/ld+json>{}</script>"), False),
        (html("Short", "/a", text="Hello") + TAG, False),
        (f"<div id=app><h1>Rendered on the server</h1><a href=/a>a</a></div>{TAG}", False),
        (f"<div id=app><div><p>Short</p><a href=/a>a</a></div></div>{TAG}", False),
        (f"<div id=app></div><p>{'Words ' * 300}{TAG}", False),
    ],
    ids=lambda value: str(value)[:40],
)
def test_what_is_a_shell(page, expected):
    assert is_shell(page.encode()) == expected


def test_a_site_where_rendering_brings_nothing_is_only_sampled():
    gains, rendered = Gains(), {"pays": 0, "never": 0}
    for _ in range(100):
        for site in filter(gains.may_pay, rendered):
            rendered[site] += 1
            gains.note(site, has_paid=site == "pays" and rendered[site] == 3)
    assert rendered == {"pays": 100, "never": 9}


@needs_browser
def test_a_static_site_starts_no_browser_and_a_wrong_value_is_refused(crawl):
    crawl.seed("static", 3, always(200, None, html("Static", "/0", text="Short and plain.") + TAG))
    crawl.run({"PLAYWRIGHT_LAUNCH_OPTIONS": '{"executable_path": "/no/browser"}'}, render="auto")
    assert crawl.statuses("static") == [("db_fetched", 0)] * 3 and "shell" not in crawl.log
    assert crawl.run(render="yes", check=False).exit_code and "must be `auto` or `off`" in crawl.log


async def after_six_seconds(request):
    await asyncio.sleep(6)
    return Reply()


@pytest.fixture(scope="module")
def polite(tmp_path_factory):
    with shared_crawl(tmp_path_factory, {"RETRY_TIMES": 1, "AUTOTHROTTLE_ENABLED": False}) as crawl:
        other = crawl["other"]
        other.page("/robots.txt", "User-agent: *\nDisallow: /", headers=TEXT)
        attempts = f"""
            new Image().src = '/image'; new Audio('/sound').load(); new FontFace('f', 'url(/font)').load();
            for (let n = 0; n < 61; n++) fetch('/private/' + n).catch(() => 0);
            fetch('/hop').catch(() => 0); fetch('{other.url()}').catch(() => 0); show('Shown')"""
        site = crawl.seed(
            "forbids", 1, always(200, None, running(attempts)), "User-agent: *\nDisallow: /private"
        )
        site.page("/hop", status=302, headers={"Location": "/private/x"})
        many = "await Promise.all([...Array(25).keys()].map(n => fetch('/data?' + n))); show('Shown')"
        # Either page may be fetched first, and that one is the greedy one.
        crawl.seed("greedy", 2, in_turn(Reply(body=running(many))), "").route("*", always())
        insisting = (
            "for (let n = 0; n < 9; n++) if ((await fetch('/data').catch(() => 0)).ok) return show('Shown')"
        )
        site = crawl.seed("busy", 1, always(200, None, running(insisting)))
        site.route("/data", in_turn(Reply(429, {"Retry-After": "2"})))
        marking = """
            show((localStorage.seen ?? '') + document.cookie || 'Shown');
            localStorage.seen = document.cookie = 'a=1';"""
        crawl.seed("remembers", 2, always(200, None, running(marking))).page(
            "/app.css", headers={"Content-Type": "text/css"}
        )
        crawl.seed("late", 1, always(200, None, running("setTimeout(show, 1500, 'Shown')")))
        slow = crawl.seed("slow data", 1, always(200, None, running("await fetch('/data'); show('Shown')")))
        slow.route("/data", after_six_seconds)
        yield crawl.run({"DOWNLOAD_DELAY": DELAY}, render="auto")


def texts(crawl, name):
    pages = crawl.by_url("pages")
    return {
        url.removeprefix(crawl[name].url("")): pages[url]["text"] for url in pages if crawl[name].url() in url
    }


@pytest.mark.ci
@needs_browser
class TestSubRequests:
    def test_robots_txt_binds_them_and_media_are_not_fetched(self, polite):
        assert sorted(polite["forbids"].paths()) == ["/0", "/app.css", "/hop"]
        assert (
            polite["other"].paths() == []
            and "63 URLs, asked for by a browser page, but forbidden" in polite.log
        )

    def test_the_average_rate_stays_within_the_delay(self, polite):
        log = polite["greedy"].log
        assert (len(log), {log[1].path, log[-1].path}) == (29, {"/0", "/1"})
        assert "Shown" in texts(polite, "greedy")[log[1].path]
        assert log[-1].start - log[0].start >= DELAY * (len(log) - 1)

    def test_a_429_pauses_the_host_and_the_page_is_tried_again(self, polite):
        site = polite["busy"]
        assert site.gaps()[site.paths().index("/data") + 1] >= 2
        assert site.paths().count("/data") == 2 and "Shown" in texts(polite, "busy")["/0"]

    def test_a_shell_that_fills_itself_late_is_waited_for(self, polite):
        assert "Shown" in texts(polite, "late")["/0"] and "Warning" not in polite.log
        assert "Shown" in texts(polite, "slow data")["/0"]

    def test_pages_share_styles_but_no_cookies_or_storage(self, polite):
        assert sorted(polite["remembers"].paths()) == ["/0", "/1", "/app.css"]
        assert [text.split()[-1] for text in texts(polite, "remembers").values()] == ["Shown"] * 2


def serve_app(site, source, mount):
    options = ["--bundle", "--minify", "--jsx=automatic", f"--alias:vue={VUE}"]
    command = [shutil.which("esbuild"), Path(__file__).with_name("apps") / source, *options]
    built = subprocess.run(command, env={"NODE_PATH": MODULES}, capture_output=True, check=True)
    site.page("/app.js", built.stdout, headers=SCRIPT)

    def page(request):
        return Reply(304 if "If-None-Match" in request.headers else 200, {"ETag": '"1"'}, shell(TAG, mount))

    for path, links in LINKS.items():
        site.route(path, page)
        site.page(
            "/api" + path,
            json.dumps({"text": f"This is what the app {source} shows at {path}", "links": links}),
        )
    return site.url()


@pytest.mark.slow
@needs_browser
@pytest.mark.skipif(
    not (shutil.which("esbuild") and VUE.exists() and (MODULES / "react-dom").exists()),
    reason="needs Debian's esbuild, libjs-vue and node-react-dom",
)
def test_built_react_and_vue_apps_give_what_chromium_shows(crawl):
    from playwright.sync_api import sync_playwright

    crawl.seeds += [serve_app(crawl["react"], "react.jsx", "root"), serve_app(crawl["vue"], "vue.js", "app")]
    crawl.seed("static", 1, always(200, None, html("Static", "/0", text="Short and plain.") + TAG))
    assert "2 URLs, an empty shell until its scripts run; -a render=auto" in crawl.run().log

    crawl.run(render="auto", refetch="all", depth=2)

    assert crawl["static"].paths() == ["/0", "/0"] and "empty shell" not in crawl.log
    for name in ("react", "vue"):
        assert crawl[name].paths().count("/app.js") == 1 and "/photo" not in crawl[name].paths()
    pages, links = crawl.by_url("pages"), crawl.rows("select from_url, to_url from outlinks")
    with sync_playwright() as playwright:
        confined = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*"]
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=confined).new_page()
        for url in (crawl[name].url(path) for name in ("react", "vue") for path in LINKS):
            tab.goto(url)
            tab.wait_for_selector("h1")
            assert pages[url]["main_text"] and " ".join(tab.inner_text("main").split()) in " ".join(
                pages[url]["text"].split()
            )
            shown = tab.eval_on_selector_all("a", "links => links.map(link => link.href)")
            assert sorted(to for source, to in links if source == url) == shown
