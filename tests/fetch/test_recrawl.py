"""The same sites on several nights: validators, the robots.txt cache, and outages."""

from types import SimpleNamespace

import pytest

from tests.fetch.certificates import Authority
from tests.fetch.crawls import always, in_turn, ordinary, requested, shared_crawl
from tests.webserver import Reply, fresh_address, html

MODIFIED = "Mon, 01 Jan 2024 00:00:00 GMT"
OUTAGES = ["401", "403", "login", "expired", "large"]
SIZES = dict.fromkeys(OUTAGES, 3) | {"large": 40}


def validated(request):
    if request.headers.get("if-none-match") == 'W/"1"':
        return Reply(304)
    return Reply(200, {"ETag": 'W/"1"', "Last-Modified": MODIFIED}, html("Kept", "/linked", text="words"))


def answer_all(site, answer):
    for number in range(40):
        site.route(f"/{number}", answer)


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    with shared_crawl(tmp_path_factory) as crawl:
        authority, address = Authority(crawl.folder), fresh_address()
        tls = authority.server(address)
        crawl.site("expired", host=address, tls=tls)
        for name, size in (SIZES | {"mended": 3, "one page": 3, "new rules": 1}).items():
            crawl.seed(name, size)
        crawl.seed("validated", 1, validated)
        crawl.seed("signal", 1, validated, robots="User-agent: *\nContent-Signal: ai-train=no, search=yes")
        crawl.seed("never open", 3, always(403))
        crawl.seed("no rules", 1, robots=always(503))
        crawl.seed("paused", 1, robots=in_turn(Reply(429, {"Retry-After": "80000"})))
        crawl.seed("slow", 3, robots="User-agent: *\nCrawl-delay: 80000")
        crawl["moved"].route("*", ordinary)
        crawl.seeds += [crawl["moved"].url(f"/index.php?page={number}") for number in range(3)]

        def night(days):
            for site in crawl.sites.values():
                site.log.clear()
            settings = {"NUTCH_HTTP_TLS_CA_FILE": authority.file, "RETRY_TIMES": 0}
            crawl.run(settings, days=days, refetch="all", check=False)
            statuses = crawl.rows("select host, status, retries from crawldb order by all")
            return SimpleNamespace(
                log=crawl.log,
                exit_code=crawl.exit_code,
                requests={name: list(site.log) for name, site in crawl.sites.items()},
                paths={name: requested(site) for name, site in crawl.sites.items()},
                statuses={
                    name: [row[1:] for row in statuses if row[0] == site.host]
                    for name, site in crawl.sites.items()
                },
                pages=crawl.by_url("pages"),
                links=crawl.rows("select to_url from outlinks"),
            )

        first = night(0)
        for name, code in {"401": 401, "403": 403, "large": 401, "mended": 401}.items():
            answer_all(crawl[name], always(code))
        answer_all(crawl["login"], lambda request: Reply(302, {"Location": f"/login?next={request.path}"}))
        tls.load_cert_chain(authority.issue(address, days=-1))
        crawl["one page"].route("/0", always(401))
        crawl["new rules"].page("/robots.txt", "User-agent: *\nDisallow: /")
        crawl["signal"].page("/robots.txt", "User-agent: *\nContent-Signal: ai-input=no")
        crawl["new home"].route("*", ordinary)
        crawl["moved"].route(
            "*", lambda request: Reply(301, {"Location": crawl["new home"].url(request.path)})
        )
        crawl["moved"].page("/robots.txt")
        second = night(0.5)
        answer_all(crawl["mended"], ordinary)
        yield SimpleNamespace(crawl=crawl, first=first, second=second, third=night(1.1), last=night(8))


def test_validators_are_sent_back_and_a_304_keeps_the_page(nights):
    site = nights.crawl["validated"]
    for night in (nights.second, nights.third):
        (request,) = (request for request in night.requests["validated"] if request.path == "/0")
        assert request.headers["if-modified-since"] == MODIFIED
        assert ("db_notmodified", 0) in night.statuses["validated"]
        assert "words" in night.pages[site.url("/0")]["text"]
        assert (site.url("/linked"),) in night.links


def test_a_page_has_the_content_signal_of_robots_txt_even_if_it_has_not_changed(nights):
    url, every = nights.crawl["signal"].url("/0"), (nights.first, nights.second, nights.third, nights.last)
    assert [night.pages[url]["opt_outs"] for night in every] == [["ai-train=no"]] * 2 + [["ai-input=no"]] * 2
    asked = [request for night in every for request in night.requests["signal"] if request.path == "/0"]
    assert ["if-none-match" in request.headers for request in asked] == [False, True, False, True]


def test_rules_are_kept_for_a_day_and_no_longer(nights):
    assert nights.second.paths["new rules"] == ["/0"]
    assert nights.third.paths["new rules"] == ["/robots.txt"]


@pytest.mark.parametrize("name", OUTAGES)
def test_an_outage_changes_nothing_and_is_reported(nights, name):
    for night in (nights.second, nights.third):
        assert night.statuses[name] == [("db_fetched", 0)] * SIZES[name]
        assert f"ERROR: Set aside {nights.crawl[name].url('')}: every page gave" in night.log
        assert night.exit_code == 1


def test_an_outage_is_not_asked_for_every_page(nights):
    assert len(nights.second.paths["large"]) == 20


@pytest.mark.parametrize("name", OUTAGES)
def test_an_outage_is_believed_after_a_week(nights, name):
    assert ("db_fetched", 0) not in nights.last.statuses[name]
    assert nights.last.exit_code == 0


def test_a_mended_site_is_fetched_again(nights):
    assert nights.third.statuses["mended"] == [("db_notmodified", 0)] * 3
    assert nights.crawl["mended"].url("") not in nights.third.log


def test_these_are_no_outages(nights):
    assert nights.first.exit_code == 0
    assert nights.first.statuses["never open"] == [("db_unfetched", 1)] * 3
    assert ("db_gone", 0) in nights.second.statuses["one page"]
    assert nights.second.statuses["moved"] == [("db_redir_perm", 0)] * 3


def test_each_run_tries_unreachable_rules_and_counts_them_after_a_week(nights):
    assert nights.third.paths["no rules"] == nights.last.paths["no rules"] == ["/robots.txt"]
    assert nights.third.statuses["no rules"] == [("db_unfetched", 0)]
    assert nights.last.statuses["no rules"] == [("db_unfetched", 1)]


def test_long_pauses_last_across_runs(nights):
    assert nights.second.paths["paused"] == nights.second.paths["slow"] == []
    assert nights.third.paths["paused"] == ["/robots.txt", "/0"]
    assert len(nights.third.paths["slow"]) == 2  # robots.txt and one page


def test_a_clock_that_is_set_back_neither_stalls_the_crawl_nor_keeps_rules(crawl):
    site = crawl.seed("site")
    crawl.run(days=3)
    crawl.seed("site", 2)
    crawl.run()
    assert requested(site)[:3] == ["/robots.txt", "/0", "/robots.txt"]
    assert sorted(requested(site)[3:]) == ["/0", "/1"]
