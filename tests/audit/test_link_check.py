"""`-a check_links=1`, against servers that answer in every way."""

import asyncio
import re
import signal
from collections import Counter

import pytest

from nutchscrapy.audit.css import css_references
from tests.audit.conftest import TEXT, page, redirect
from tests.audit.test_problems import audit
from tests.cli.running import nutch
from tests.commands import finish, nutchscrapy, rows, scrapy_crawl, start_crawl
from tests.fetch.certificates import Authority
from tests.server.serving import until
from tests.webserver import Reply, fresh_address

QUICK = {"NUTCH_FETCHER_RETRY_TIMES": 0}


def asked(site):
    return Counter(f"{each.method} {each.path}" for each in site.log if each.path != "/robots.txt")


def verdicts(crawl):
    found = audit(crawl, "-only", "broken_link,not_checked,redirect_loop")
    return {url: (problem, detail) for problem, url, _, detail in found}


def test_all_that_pages_refer_to_is_checked_once_and_politely(tmp_path, web):
    site, other, busy, sick, closed = (web.site() for _ in range(5))
    closed.close()
    authority, host = Authority(tmp_path), fresh_address()
    expired = web.site(host=host, tls=authority.server(host, days=-1))
    untrusted = web.site(host=host, tls=Authority(tmp_path, "other").server(host))
    other.page("/robots.txt", "User-agent: *\nDisallow: /private", headers=TEXT)
    other.page("/", page("Other", "/never"))
    other.route("/no-head", lambda request: Reply(405 if request.method == "HEAD" else 200))
    redirect(other, "/moved", "/lost")
    redirect(other, "/round", "/round")
    other.page("/gate", status=302, headers={"Location": "/gate", "Set-Cookie": "seen=1"})
    redirect(site, "/out", other.url("/behind"))
    busy.page("/", status=429, headers={"Retry-After": "3600"})
    sick.page("/robots.txt", status=503)
    sent = []

    async def endless():
        yield b"HTTP/1.1 200 OK\r\nContent-Length: 1000000000\r\n\r\n"
        while True:
            sent.append(65536)
            yield b"x" * 65536
            await asyncio.sleep(0.01)

    site.route("/large.zip", lambda request: Reply(500) if request.method == "HEAD" else endless())
    site.page("/logo.png")
    for path, css in (("/main.css", '@import "in/more.css";'), ("/in/more.css", "a { b: url(dot.png) }")):
        site.page(path, css, headers={"Content-Type": "text/css"})
    nameless = "http://no-such.invalid/"
    links = [other.url(path) for path in ("/", "/no-head", "/moved", "/round", "/gate", "/private")]
    links += [each.url() for each in (busy, sick, closed, expired, untrusted)]
    links += [busy.url("/next"), nameless, "/large.zip", "/out", "/second"]
    files = '<img src="/logo.png" srcset="/logo.png 1x, /a,b.png 2x"><script src="/app.js"></script>'
    head = '<link rel="stylesheet" href="/style.css"><link rel="preconnect" href="/hint">'
    head += "<style>@import url(/main.css);</style>"
    body = f'{files}<a rel="nofollow" href="/shy">x</a><form action="/send"></form>'
    body += '<input type="image" src="/go.png"><svg><use xlink:href="/icons.svg#a"/><use href="#b"/></svg>'
    site.page("/", page("Home", *links, head=head, body=body))
    site.page("/second", page("Second", other.url(), body=files))
    settings = QUICK | {"DOWNLOAD_DELAY": 0.05, "NUTCH_HTTP_TLS_CA_FILE": authority.file}

    # With no attempts, the system's resolver fails without sending a query.
    offline = {"RES_OPTIONS": "attempts:0"}
    scrapy_crawl(tmp_path, seeds=site.url(), scope="host", check_links=1, settings=settings, env=offline)

    found, lost = verdicts(tmp_path / "crawl"), "HTTP 404 Not Found"
    expected = {
        site.url("/a,b.png"): ("broken_link", f"image: {lost}"),
        site.url("/go.png"): ("broken_link", f"image: {lost}"),
        site.url("/icons.svg"): ("broken_link", f"image: {lost}"),
        site.url("/app.js"): ("broken_link", f"script: {lost}"),
        site.url("/style.css"): ("broken_link", f"stylesheet: {lost}"),
        site.url("/in/dot.png"): ("broken_link", f"style: {lost}"),
        site.url("/shy"): ("broken_link", lost),
        site.url("/out"): ("broken_link", f"redirects to {other.url('/behind')}: {lost}"),
        other.url("/moved"): ("broken_link", f"redirects to {other.url('/lost')}: {lost}"),
        other.url("/round"): ("redirect_loop", other.url("/round")),
        other.url("/gate"): ("not_checked", f"redirects to {other.url('/gate')}: it wants its cookie back"),
        closed.url(): ("broken_link", f"cannot connect to {closed.host}"),
        expired.url(): ("broken_link", "certificate refused: certificate has expired"),
        untrusted.url(): ("broken_link", "certificate refused: unable to get local issuer"),
        nameless: ("broken_link", "cannot resolve no-such.invalid"),
        other.url("/private"): ("not_checked", "not requested: forbidden by robots.txt"),
        sick.url(): ("not_checked", "not requested: robots.txt is unreachable (HTTP 503)"),
        busy.url(): ("not_checked", "HTTP 429 Too Many Requests"),
        busy.url("/next"): ("not_checked", "not requested: it asked for a pause"),
    }
    starts = {url: (kind, text[: len(expected.get(url, "  ")[1])]) for url, (kind, text) in found.items()}
    assert starts == expected, found
    heads = ["/", "/no-head", "/moved", "/round", "/gate", "/lost", "/behind"]
    assert asked(other) == Counter(
        [f"HEAD {path}" for path in heads] + ["GET /no-head", "GET /lost", "GET /behind"]
    )
    assert (max(asked(site).values()), asked(busy), asked(sick)) == (1, {"HEAD /": 1}, {})
    assert not {"/hint", "/send"} & set(site.paths())
    assert (min(site.gaps()[:3] + other.gaps()) > 0.049, sum(sent) < 50_000_000) == (True, True)
    assert rows(tmp_path / "crawl", "select count(*), count(distinct host) from crawldb") == [(3, 1)]
    for path, answer in (("/app.js", lost), ("/logo.png", "it works")):
        assert re.search(f"Checked .*: {answer}", nutch("why", tmp_path / "crawl", site.url(path)).stdout)


@pytest.mark.ci
def test_a_later_run_checks_what_failed_and_a_stopped_one_goes_on(tmp_path, web):
    site, crawl = web.site(), tmp_path / "crawl"
    images = [site.page(f"/{number:02}.png") for number in range(12)]
    site.page("/", page("Home", body="".join(f'<img src="{url}">' for url in [*images, "/mended.png"])))
    running = start_crawl(tmp_path, seeds=site.url(), check_links=1, settings={"DOWNLOAD_DELAY": 0.3})
    until(lambda: len(site.paths()) > 4)
    running.send_signal(signal.SIGINT)
    assert "Run the same command" in finish(running, check=False).stderr
    scrapy_crawl(tmp_path, seeds=site.url(), check_links=1)
    assert list(verdicts(crawl)) == [site.url("/mended.png")]
    assert asked(site).total() <= 16  # one may have been under way
    site.log.clear()
    site.page("/mended.png")
    site.page("/00.png", status=404)
    scrapy_crawl(tmp_path, check_links=1)
    assert (verdicts(crawl), asked(site)) == ({}, {"HEAD /mended.png": 1})
    scrapy_crawl(tmp_path, check_links=1, refetch="all", workers=2)
    assert [row[:2] for row in audit(crawl, "-since", "last")] == [("broken_link", images[0])]


@pytest.mark.ci
def test_links_that_may_change_something_are_left_alone(tmp_path, web):
    site, other = web.site(), web.site()
    body = '<a rel="nofollow" href="/vote?up=1">x</a><img src="/logout"><img src="/logo.png">'
    body += '<a rel="nofollow" href="/unfollow/john.doe">x</a><a rel="nofollow" href="/trash/a.zip">x</a>'
    body += '<a href="/inbox">x</a>'
    site.page("/inbox", page("Inbox", "/approve/7.json"), headers={"X-Robots-Tag": "nofollow"})
    site.page(
        "/", page("Home", "/logout?x", "/files/a.zip", other.url("/admin"), other.url("/skip"), body=body)
    )
    other.page("/", page("Other", "/cart/add", "/cart/list.zip", "/b.zip"))
    settings = {
        "NUTCHSCRAPY_LOGINS": f'{{"{site.url()}": {{"token": "hush"}}}}',
        "NUTCH_URLFILTER_REGEX_RULES": "-\\.zip$\n-/cart/\n-/skip\n+.",
        "NUTCH_AUDIT_CHECK_EXCLUDE": "/skip$",
    }
    (tmp_path / "urls.txt").write_text(f"{site.url()}\n{other.url()}\n")
    scrapy_crawl(tmp_path, seeds="urls.txt", check_links=1, settings=settings)
    assert set(site.paths()) == {"/", "/inbox", "/logo.png", "/files/a.zip"}
    assert set(other.paths()) == {"/", "/admin", "/b.zip"}
    assert not [each for each in other.log if "Authorization" in each.headers]
    assert Counter(problem for problem, _ in verdicts(tmp_path / "crawl").values())["not_checked"] == 9


@pytest.mark.ci
def test_a_public_page_leads_to_no_private_address(tmp_path, web):
    public, private = web.site(), web.site()
    public.page("/", page("Home", "/out", body=f'<img src="{private.url("/a.png")}">'))
    redirect(public, "/out", private.url("/b"))
    settings = {"NUTCH_HTTP_GUARD_PUBLIC_NETWORKS": public.host}
    scrapy_crawl(tmp_path, seeds=public.url(), scope="host", check_links=1, settings=settings)
    assert [problem for problem, _ in verdicts(tmp_path / "crawl").values()] == ["not_checked"] * 2
    assert private.log == []


@pytest.mark.ci
def test_without_bodies_the_followed_links_are_audited(tmp_path, web):
    site = web.site()
    site.page("/", page("Home", "/lost", "/#nowhere"))
    nutchscrapy(
        "crawl", site.url(), "-s", "DOWNLOAD_DELAY=0", "-D", "fetcher.store.content=false", cwd=tmp_path
    )
    assert [row[:2] for row in audit(tmp_path / "crawl")] == [("broken_link", site.url("/lost"))]


def test_the_addresses_in_a_style_sheet():
    css = r"""@IMPORT 'a.css' print; @import url( "b.css" ); @namespace url(http://name.test/);
        /* url(no) */ p { content: "url(no) \" url(no)";
        b: URL( c.png ), url('d\(1\).png'), myurl(no), url() }
        q { filter: url(#no); b: url("data:image/svg+xml,<a b='url(no)'/>");
        src: url(e.woff?#x) format("no") }"""
    assert css_references(css) == [
        *((name, "stylesheet") for name in ("a.css", "b.css")),
        *((name, "style") for name in ("c.png", "d(1).png", "e.woff?#x")),
    ]
