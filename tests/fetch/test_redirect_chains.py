"""A chain of redirects keeps its cookies to itself, and is as polite and as guarded as any request."""

import duckdb
import pytest

from tests.fetch.crawls import TEXT, always, in_turn, shared_crawl
from tests.sites.obstacles import COOKIE, PAGE, has_cookie, to
from tests.webserver import Reply, html

DELAY = 0.1


def gated(entrance):
    return lambda request: Reply(body=PAGE) if has_cookie(request) else to(entrance + request.path)


def letting_in(request):
    return to(request.path.partition("=")[2], COOKIE)


@pytest.fixture(scope="module")
def chains(tmp_path_factory):
    with shared_crawl(tmp_path_factory) as crawl:
        for name, robots in {"gate": "", "forbidden": "User-agent: *\nDisallow: /session"}.items():
            crawl.seed(name, 3, gated("/session?next="), robots).route("*", letting_in)
        crawl.seed("busy", 1, gated("/session?next=")).route(
            "/session?next=/0", in_turn(Reply(429, {"Retry-After": "1"}), to("/0", COOKIE))
        )
        crawl.seed("never", 1, always(302, {"Location": "/0", **COOKIE}))
        crawl.seed("login", 4, lambda request: to("/login?next=" + request.path), "").route("*", always())
        crawl.seed("magic", 1, always(302, {"Location": "/account", **COOKIE})).page("/account", PAGE)
        site = crawl.seed("moved", 1, always(200, None, html("", "/old", "/new")))
        site.page("/old", status=302, headers={"Location": site.page("/new", PAGE)})
        public = crawl["public"].host
        crawl.seed("public", 1, gated(crawl["private"].url(f"/in?from={public}&next=")))
        settings = {"DOWNLOAD_DELAY": DELAY, "NUTCH_HTTP_GUARD_PUBLIC_NETWORKS": public}
        yield crawl.run(settings | {"AUTOTHROTTLE_ENABLED": False}, depth=2)


def test_each_page_has_cookies_of_its_own(chains):
    sent = [(request.path, has_cookie(request)) for request in chains["gate"].log[1:]]
    ways = [[(f"/{n}", False), (f"/session?next=/{n}", False), (f"/{n}", True)] for n in range(3)]
    assert sorted(sent) == sorted(step for way in ways for step in way)
    assert chains.statuses("gate") == [("db_fetched", 0)] * 3


def test_every_step_waits_for_the_delay_and_for_a_pause(chains):
    assert min(gap for site in chains.sites.values() for gap in site.gaps()) >= DELAY * 0.95
    assert max(chains["busy"].gaps()) >= 1 and chains.statuses("busy") == [("db_fetched", 0)]


def test_robots_txt_and_the_address_guard_bind_every_step(chains):
    assert sorted(chains["forbidden"].paths()) == ["/0", "/1", "/2"]
    assert chains["private"].log == []


def test_a_site_that_never_lets_us_in_gets_three_tries(chains):
    assert chains["never"].paths() == ["/0"] * 3 and chains.statuses("never") == [("db_redir_temp", 0)]


@pytest.mark.parametrize(("name", "requests"), [("login", 8), ("magic", 2), ("moved", 3)])
def test_other_redirects_cost_no_second_request(chains, name, requests):
    assert len(chains[name].paths()) == len(set(chains[name].paths())) == requests


def test_only_a_page_that_another_ones_cookie_opened_counts_as_private(chains):
    files = chains.folder / "crawl/segments/*/fetch-*.parquet"
    private = duckdb.sql(f"select url from '{files}' where authenticated").fetchall()
    assert private == [(chains["magic"].url("/account"),)]


@pytest.mark.slow
def test_a_user_can_turn_cookies_off(crawl):
    crawl.seed("gate", 1, gated("/session?next="), "").route("*", letting_in)
    crawl.run({"COOKIES_ENABLED": False})
    assert not any(map(has_cookie, crawl["gate"].log))


def test_www_and_the_bare_name_share_a_queue_but_no_credentials(crawl):
    site = crawl["site"]
    bare, www = crawl.named("a.example", site), crawl.named("www.a.example", site)
    site.page("/robots.txt", "", headers=TEXT)
    site.route("*", always(200, None, html("", *(root + page for root in (bare, www) for page in "12"))))
    crawl.seeds.append(bare)
    crawl.run({"DOWNLOAD_DELAY": DELAY, "DEFAULT_REQUEST_HEADERS": '{"X-Key": "k"}'}, depth=2, scope="host")
    keys = {(each.headers["Host"].partition(":")[0], each.headers.get("X-Key")) for each in site.log}
    assert keys == {("a.example", "k"), ("www.a.example", None)}
    assert len(site.paths()) == 5 and min(site.gaps()) >= DELAY * 0.95
