from pathlib import Path

import pytest

from nutchscrapy.net.guard import Guard
from tests.fetch.certificates import Authority
from tests.fetch.crawls import SECRET, TEXT, Crawl, always, ordinary, shared_crawl
from tests.webserver import Reply, fresh_address, html

LARGE = 5_000_000
WAYS_IN = ["link", "redirect", "refresh", "robots", "name", "mixed name", "number", "mapped", "seed's host"]


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1"),
        *("192.0.0.8", "224.0.0.1", "255.255.255.255", "::", "::1", "fe80::1%eth0", "fd00::1", "fec0::1"),
        *("ff02::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1", "2002:a00:1::"),
    ],
)
def test_addresses_that_are_private(address):
    assert Guard().is_private(address)


@pytest.mark.parametrize("address", ["8.8.8.8", "172.32.0.1", "2606:4700::1", "64:ff9b::8.8.8.8", "10.8.0.1"])
def test_addresses_that_are_public(address):
    assert not Guard(["10.8.0.0/16"]).is_private(address)


def listening_sockets_of(pid):
    own = {link.resolve().name for link in Path(f"/proc/{pid}/fd").glob("*")}
    tables = [table.read_text().splitlines()[1:] for table in Path("/proc/net").glob("tcp*")]
    entries = [line.split() for table in tables for line in table]
    return [entry[1] for entry in entries if entry[3] == "0A" and f"socket:[{entry[9]}]" in own]


def add_public_pages(crawl):
    """Return the addresses that count as public."""
    for name in WAYS_IN[:-1]:
        crawl[name].route("*", ordinary)
    crawl.seed("seed")
    crawl.site("seed's host", host=crawl["seed"].host)
    number = int.from_bytes(bytes(map(int, crawl["number"].host.split("."))))
    unused = fresh_address()
    crawl.names["mixed.example"] = [unused, crawl["mixed name"].host]
    links = [
        *(crawl[name].url() for name in ("link", "seed's host")),
        crawl.named("inside.example", crawl["name"]),
        crawl.named("mixed.example", crawl["mixed name"]),
        f"http://{number}:{crawl['number'].port}/",
        f"http://[::ffff:{crawl['mapped'].host}]:{crawl['mapped'].port}/",
        crawl["seed"].page("/linked", "from a public page"),
        crawl["stranger"].page("/", "public").replace("//", f"//user:{SECRET}@"),
        "file:///no/such/file",
    ]
    crawl.seed("links", 1, always(200, {"Set-Cookie": f"id={SECRET}"}, html("", *links)))
    crawl.seed("moves", 1, always(302, {"Location": crawl["redirect"].url()}))
    refresh = f"<meta http-equiv=refresh content='0;url={crawl['refresh'].url()}'>"
    crawl.seed("refreshes", 1, always(200, None, refresh))
    crawl.seed("lends", 1, robots=always(302, {"Location": crawl["robots"].url("/robots.txt")}))
    moved = crawl["stranger"].page("/moved", "public").replace("//", f"//user:{SECRET}@")
    crawl.seed("leaves", 1, always(302, {"Location": moved}, ""))
    public = ["links", "moves", "refreshes", "lends", "leaves", "stranger"]
    return [unused, *(crawl[name].host for name in public)]


def add_tls_sites(crawl, authority):
    addresses = [fresh_address() for _ in range(5)]
    contexts = {
        "trusted": authority.server(addresses[0]),
        "wants a client": authority.server(addresses[1], wants_client=True),
        "expired": authority.server(addresses[2], days=-1),
        "other name": authority.server(addresses[0]),
        "other authority": Authority(crawl.folder, "other").server(addresses[4]),
    }
    for address, (name, context) in zip(addresses, contexts.items(), strict=True):
        crawl.site(name, host=address, tls=context)
        crawl.seed(name)


@pytest.fixture
def crawl(web, tmp_path, components):
    return Crawl(web, tmp_path, components)


@pytest.fixture(scope="module", params=[False, True], ids=["asyncio", "twisted"])
def guarded(request, tmp_path_factory, components):
    with shared_crawl(tmp_path_factory, components) as crawl:
        authority = Authority(crawl.folder)
        public = add_public_pages(crawl)
        add_tls_sites(crawl, authority)
        crawl.seed("intranet", 1, always(200, None, html("", crawl["colleague"].page("/", "private"))))
        crawl.seeds.append(crawl["intranet"].url("/0").replace("//", f"//user:{SECRET}@"))

        def look_for_listeners(_request):
            crawl.listeners = listening_sockets_of(process.pid)
            return Reply()

        crawl.seed("watcher", 1, look_for_listeners)
        crawl.seed("basic")
        crawl["trusted"].page("/0", b"x" * LARGE, headers=TEXT)
        settings = {
            "LOG_LEVEL": "DEBUG",
            "RETRY_TIMES": 0,
            "TWISTED_REACTOR_ENABLED": request.param,
            "NUTCH_HTTP_GUARD_PUBLIC_NETWORKS": ",".join(public),
            "NUTCH_HTTP_TLS_CA_FILE": authority.file,
            "NUTCH_HTTP_TLS_CLIENT_CERTIFICATE": authority.issue(fresh_address()),
            "DEFAULT_REQUEST_HEADERS": f'{{"X-Api-Key": "{SECRET}", "cookie": "a={SECRET}", "X-Team": "a"}}',
            "HTTPAUTH_USER": "user",
            "HTTPAUTH_PASS": SECRET,
            "HTTPAUTH_DOMAIN": crawl["basic"].url("").removeprefix("http://"),
        }
        process = crawl.start(settings, depth=2)
        yield crawl.finish(process)


@pytest.mark.parametrize("way", WAYS_IN)
def test_a_public_page_leads_to_no_private_address(guarded, way):
    assert guarded[way].log == []


def test_a_refusal_is_recorded_but_a_public_address_that_is_down_is_none(guarded):
    assert guarded.by_url("fetches")[guarded["link"].url()]["protocol_status"].startswith("blocked(23)")
    assert guarded.rows("select status from crawldb where host = 'mixed.example'") == [("db_unfetched",)]
    assert guarded.rows("select url from crawldb where url not like 'http%'") == []


def test_seeds_and_private_pages_vouch(guarded):
    assert guarded["seed"].paths() == ["/0", "/linked"]
    assert guarded["colleague"].paths() == ["/"]


@pytest.mark.parametrize("name", ["trusted", "wants a client"])
def test_a_private_authority_and_a_client_certificate(guarded, name):
    assert guarded.statuses(name) == [("db_fetched", 0)]


def test_a_large_body_arrives_whole_over_tls(guarded):
    assert guarded.rows("select max(octet_length(body)) from contents") == [(LARGE,)]


@pytest.mark.parametrize("name", ["expired", "other name", "other authority"])
def test_a_bad_certificate_is_refused(guarded, name):
    assert guarded[name].log == []
    assert f"{guarded[name].url('')}: robots.txt is unreachable (certificate refused" in guarded.log


def test_credentials_go_only_where_they_belong(guarded):
    assert guarded["seed"].log[-1].headers["x-api-key"] == SECRET
    assert [name for name, site in guarded.sites.items() if "authorization" in repr(site.log)] == ["basic"]
    assert sorted(guarded["stranger"].paths()) == ["/", "/moved"]
    for request in guarded["stranger"].log + guarded["colleague"].log:
        assert SECRET not in repr(request) and request.headers["x-team"] == "a"


def test_no_secret_is_logged(guarded):
    assert "DEBUG: Crawled" in guarded.log
    assert [line for line in guarded.log.splitlines() if SECRET in line] == []


def test_no_secret_is_stored(guarded):
    # One page's own text holds the secret, and pages are stored as they came.
    in_the_page = guarded["stranger"].url().replace("//", f"//user:{SECRET}@")
    assert SECRET not in guarded.stored_text().replace(in_the_page, "")


def test_nothing_listens(guarded):
    assert guarded.listeners == []


def test_tls_errors_name_their_settings(crawl):
    authority = Authority(crawl.folder)
    add_tls_sites(crawl, authority)
    crawl.run({"NUTCH_HTTP_TLS_CA_FILE": authority.file})
    problems = dict(crawl.rows("select host, problem from hostdb"))
    assert "NUTCH_HTTP_TLS_CA_FILE" in problems[crawl["other authority"].host]
    assert "NUTCH_HTTP_TLS_CLIENT_CERTIFICATE" in problems[crawl["wants a client"].host]


def test_an_intranet_needs_no_setting(crawl):
    links = [crawl.named("git.acme.corp", crawl["git"]), crawl.named("www.other.corp", crawl["other"])]
    crawl["wiki"].page("/", html("", *links))
    crawl.seeds.append(crawl.named("wiki.acme.corp", crawl["wiki"]))
    crawl.run(depth=2, scope="domain")
    assert (crawl["git"].paths(), crawl["other"].log) == (["/"], [])
