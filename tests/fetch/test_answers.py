"""Every kind of answer, in one crawl, on each of Scrapy's event loops."""

import asyncio
import gzip
import zlib
from contextlib import suppress
from types import SimpleNamespace

import brotli
import pytest

from nutchscrapy import __version__
from nutchscrapy.net.decompress import zstd
from tests.fetch.crawls import always, ordinary, shared_crawl
from tests.webserver import Reply, html

LIMIT = 6_000_000
PAGE = html("Read").encode()
OK = b"HTTP/1.1 200 OK\r\n"
ZEROS = PAGE + b"<!--" + b"0" * 2 * LIMIT
STATUSES = {
    ("fetch_success", "db_fetched"): [200],
    ("fetch_notmodified", "db_notmodified"): [304],
    ("fetch_redir_temp", "db_redir_temp"): [302, 303, 307],
    ("fetch_redir_perm", "db_redir_perm"): [300, 301, 305, 308, 399],
    ("fetch_gone", "db_gone"): [400, 401, 404, 410],
    ("fetch_retry", "db_unfetched"): [201, 204, 206, 403, 405, 408, 429, 451, 500, 502, 503, 999],
}


def encoded(encoding, body):
    return Reply(200, {"Content-Encoding": encoding}, body)


def streaming(start, piece, pause=0.0):
    async def answer(_request):
        yield start
        while True:
            yield piece
            await asyncio.sleep(pause)

    return answer


async def byte_by_byte(_request):
    for byte in b"HTTP/1.1 103 Hints\r\n\r\n" + OK + b"X-A: b\r\n\r\n":
        yield bytes([byte])
        await asyncio.sleep(0.001)
    yield PAGE


READABLE = {
    "gzip": encoded("GZIP", gzip.compress(PAGE)),
    "gzip members": encoded("gzip", gzip.compress(PAGE[:30]) + gzip.compress(PAGE[30:]) + b"junk"),
    "deflate": encoded("deflate", zlib.compress(PAGE)),
    "raw deflate": encoded("deflate", zlib.compress(PAGE, wbits=-15)),
    "brotli": encoded("br", brotli.compress(PAGE)),
    "zstd": encoded("zstd", zstd.compress(PAGE)),
    "large gzip": encoded("gzip", gzip.compress(ZEROS[:LIMIT])),
    "stacked": encoded("gzip, br", brotli.compress(gzip.compress(PAGE))),
    "stacked in two headers": encoded(["deflate", "gzip"], gzip.compress(zlib.compress(PAGE))),
    "only claims gzip": encoded("gzip", PAGE),
    "charset as encoding": encoded("utf-8", PAGE),
    "no type": Reply(200, {"Content-Type": None}, PAGE),
    "wrong type": Reply(200, {"Content-Type": "application/octet-stream"}, PAGE),
    "two types": Reply(200, {"Content-Type": ["text/html", "text/html"]}, PAGE),
    "raw header bytes": Reply(200, {"X-A": b"\xff\xfe\x1b[2J", "ETag": b'"\xe9"'}, PAGE),
    "long header": Reply(200, {"Content-Security-Policy": "a" * 100_000}, PAGE),
    "many headers": Reply(200, {"Set-Cookie": [f"c{n}=1" for n in range(500)]}, PAGE),
    "1xx": b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\n" + OK + b"\r\n" + PAGE,
    "no reason": b"HTTP/1.1 200\r\n\r\n" + PAGE,
    "raw reason": b"HTTP/1.0 200 \xd5\xee\xf0\xee\xf8\xee\r\n\r\n" + PAGE,
    "bare newlines": b"HTTP/1.1 200 OK\nContent-Type: text/html\n\n" + PAGE,
    "folded header": OK + b"X-A: one\r\n two\r\n\r\n" + PAGE,
    "space in a name": OK + b"X A : one\r\n\r\n" + PAGE,
    "a line that is no header": OK + b"PHP Warning\r\nX-A: a\0b\r\n\r\n" + PAGE,
    "blank line first": b"\r\n" + OK + b"\r\n" + PAGE,
    "length in words": Reply(200, {"Content-Length": "many"}, PAGE).encode(),
    "a byte at a time": byte_by_byte,
    "length twice": Reply(200, {"Content-Length": [str(len(PAGE))] * 2}, PAGE),
    "chunked": OK + b"Transfer-Encoding: chunked\r\n\r\n%x;x=1\r\n%s\r\n0\r\n\r\n" % (len(PAGE), PAGE),
    "chunked with a length": OK
    + b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n" % (len(PAGE), PAGE),
    "longer than its length": OK + b"Content-Length: %d\r\n\r\n%s<!-- more -->" % (len(PAGE), PAGE),
}
CUT = {
    "endless": (streaming(OK + b"\r\n" + PAGE + b"<!--", b"0" * 500_000), "http.content.limit"),
    "gzip bomb": (encoded("gzip", gzip.compress(ZEROS)), "http.content.limit"),
    "brotli bomb": (encoded("br", brotli.compress(ZEROS, quality=1)), "http.content.limit"),
    "zstd bomb": (encoded("zstd, gzip", gzip.compress(zstd.compress(ZEROS))), "http.content.limit"),
    "dripping": (streaming(OK + b"\r\n" + PAGE, b" ", 0.1), "http.time.limit"),
}
BROKEN = {
    "reset": None,
    "closed": b"",
    "not http": b"SSH-2.0-OpenSSH\r\n",
    "no code": b"HTTP/1.1 abc\r\n\r\n",
    "switching": b"HTTP/1.1 101 Switching\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n",
    "no body": OK + b"Content-Length: 9999\r\n\r\n",
    "broken gzip": encoded("gzip", gzip.compress(PAGE)[:10] + b"\xff" * 50),
    "only a gzip header": encoded("gzip", gzip.compress(PAGE)[:11]),
    "broken brotli": encoded("br", b"\xff" * 50),
    "too many layers": encoded("gzip, gzip, gzip, gzip", gzip.compress(PAGE)),
    "huge headers": Reply(200, {"X-A": ["a" * 50_000] * 100}, PAGE),
    "two lengths": Reply(200, {"Content-Length": ["5", "6"]}, PAGE),
    "huge trailers": OK
    + b"Transfer-Encoding: chunked\r\n\r\n0\r\n%s\r\n" % (b"X: %s\r\n" % (b"a" * 50_000) * 100),
    "endless 1xx": streaming(b"", b"HTTP/1.1 102 Wait\r\n\r\n", 0.05),
    "dripping headers": streaming(OK, b"X-A: b\r\n", 0.1),
    "silent": streaming(b"", b"", 0.1),
    "bad location": Reply(301, {"Location": "http://[bad"}),
}
ESCAPED = ["/a%2Fb", "/q?x=a%2Fb%26c&y=%20+", "/%E4%B8%AD", "/%FF%FE", "/100%25", "/q?b=1&a"]
LOCATIONS = {"/é".encode(): "/%C3%A9", b"/\xe9": "/%E9", b"/a b": "/a%20b", b"/x#part": "/x"}


@pytest.fixture(scope="module", params=[False, True], ids=["asyncio", "twisted"])
def odd(request, tmp_path_factory):
    with shared_crawl(tmp_path_factory) as crawl:
        for name, answer in (READABLE | BROKEN | {name: cut[0] for name, cut in CUT.items()}).items():
            crawl.seed(name, 1, answer if callable(answer) else lambda _request, answer=answer: answer)
        for codes in STATUSES.values():
            for code in codes:
                crawl.seed(str(code), 1, always(code, {"Location": "/next"}, PAGE))
        for location in LOCATIONS:
            crawl.seed(location, 1, always(302, {"Location": location}))
        crawl.seed("escapes", 1, always(200, None, html("", "http://[bad", *ESCAPED, "/" + "x" * 5000)))
        crawl.seed("loop", 1, always(302, {"Location": "/back"})).route(
            "/back", always(302, {"Location": "/0"})
        )
        crawl.seed("refresh", 1, always(200, None, "<meta http-equiv=Refresh content='0; URL=/next'>"))
        crawl.seed("base", 1, always(200, None, "<!-- <base href=/no/> --><a href=x>x</a><base href=/yes/>"))
        crawl.seed(
            "gbk", 1, always(200, {"Content-Type": "text/html; charset=gb2312"}, html("中文").encode("gbk"))
        )
        crawl.seed("nested", 1, always(200, None, PAGE + b"<div>" * 100_000))
        crawl["names"].route("*", ordinary)
        crawl.named("xn--bcher-kva.example", crawl["names"])
        crawl.seeds += [crawl.named(host, crawl["names"]) for host in ("bücher.example", "a_b.example")]
        crawl.seeds.append("http://nowhere.example/")
        with suppress(OSError):
            crawl.site("ipv6", host="::1")
            crawl.seed("ipv6")
        settings = {"DOWNLOAD_TIMEOUT": 6, "RETRY_TIMES": 0, "NUTCH_HTTP_CONTENT_LIMIT": LIMIT}
        crawl.run(settings | {"TWISTED_REACTOR_ENABLED": request.param}, depth=2)
        views = {view: crawl.by_url(view) for view in ("fetches", "crawldb", "pages")}
        sizes = dict(crawl.rows("select url, octet_length(body) from contents"))

        def first_page(name):
            url = crawl[name].url("/0")
            return SimpleNamespace(
                size=sizes.get(url), **{view: rows.get(url) for view, rows in views.items()}
            )

        crawl.first_page = first_page
        yield crawl


@pytest.mark.parametrize(("code", "statuses"), [(code, s) for s, codes in STATUSES.items() for code in codes])
def test_http_codes(odd, code, statuses):
    page = odd.first_page(str(code))
    assert (page.fetches["status"], page.crawldb["status"]) == statuses
    assert page.fetches["http_status"] == code
    assert (page.size is not None) == (code == 200 or "redir" in statuses[0])


@pytest.mark.parametrize("name", READABLE)
def test_what_a_browser_reads_is_read(odd, name):
    page = odd.first_page(name)
    assert page.fetches["protocol_status"].startswith("success")
    assert (page.pages["title"], page.fetches["truncated"]) == ("Read", None)


@pytest.mark.parametrize("name", CUT)
def test_a_body_past_a_limit_is_cut_marked_and_parsed(odd, name):
    page = odd.first_page(name)
    assert (page.pages["title"], page.fetches["truncated"]) == ("Read", CUT[name][1])
    assert page.size == LIMIT or name == "dripping"
    assert f"cut at {CUT[name][1]}" in odd.log


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_answer_costs_one_request_and_one_retry(odd, name):
    page = odd.first_page(name)
    assert (page.fetches["status"], page.crawldb["retries"]) == ("fetch_retry", 1)
    # These look like a kept connection that has just expired, so a new one is tried.
    assert odd[name].paths() == ["/0"] * (2 if name in ("reset", "closed") else 1)


@pytest.mark.parametrize("location", LOCATIONS)
def test_raw_bytes_in_location(odd, location):
    assert odd[location].paths() == ["/0", LOCATIONS[location]]


def test_escapes_reach_the_server_unchanged_and_bad_links_do_not(odd):
    assert sorted(odd["escapes"].paths()) == sorted(["/0", *ESCAPED])


@pytest.mark.parametrize(("name", "target"), [("loop", "/back"), ("refresh", "/next"), ("base", "/yes/x")])
def test_where_a_page_leads(odd, name, target):
    assert odd[name].paths() == ["/0", target]


def test_charset_and_nesting(odd):
    assert odd.first_page("gbk").pages["title"] == "中文"
    assert "parser.html.max.nesting" in odd.first_page("nested").pages["metadata"].values()


def test_international_and_underscored_hosts(odd):
    hosts = {request.headers["host"].partition(":")[0] for request in odd["names"].log if request.path == "/"}
    assert hosts == {"xn--bcher-kva.example", "a_b.example"}


def test_ipv6(odd):
    if "ipv6" not in odd.sites:
        pytest.skip("this machine has no ::1")
    assert odd.first_page("ipv6").crawldb["status"] == "db_fetched"


def test_the_default_user_agent(odd):
    assert odd["200"].log[0].headers["user-agent"] == f"nutchscrapy/{__version__}"
