"""Sites that put something in a visitor's way. Each is given a server, and returns the URL to start from."""

import asyncio
import gzip
import ssl
import zlib
from urllib.parse import quote, unquote

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

from tests.fetch.certificates import Authority
from tests.webserver import Reply, fresh_address, html

WORDS = "The kettle is on the stove."
PAGE = html("Inside", text=WORDS).encode()
# HTML needs no closing tags, so nothing says that this page has ended.
OPEN_PAGE = f"<!doctype html><title>Inside</title><p>{WORDS}".encode()
OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
COOKIE = {"Set-Cookie": "visitor=1; Path=/"}
ID = "0a1b2c3d" * 4


def to(location, headers=None, status=302):
    return Reply(status, {"Location": location, **(headers or {})})


def has_cookie(request):
    return "visitor=1" in request.headers.get("Cookie", "")


def linked(site, path="/page"):
    """So that the page is no seed."""
    site.page("/", html("Front", path))
    return site.url(path)


def cookie_gate(first, entrance=None, back=None):
    """`first` answers a visitor without the cookie, and `back` answers at the entrance."""

    def build(crawl, site):
        site.route("/page", lambda request: Reply(body=PAGE) if has_cookie(request) else first)
        if entrance:
            site.route(entrance, back if callable(back) else lambda _request: back)
        return linked(site)

    return build


def two_cookies(crawl, site):
    def page(request):
        if not has_cookie(request):
            return to("/page", COOKIE)
        return Reply(body=PAGE) if "b=2" in request.headers["Cookie"] else to("/page", {"Set-Cookie": "b=2"})

    site.route("/page", page)
    return linked(site)


def cookie_for_another_page(crawl, site):
    site.route("/start", lambda _request: to("/page", COOKIE))
    site.route("/page", lambda request: Reply(body=PAGE) if has_cookie(request) else Reply(403))
    linked(site, "/start")
    return site.url("/start")


def entrance_on(host, own_host):
    """The way that large publishers have: another host gives a code, for which the site gives the cookie."""

    def build(crawl, site):
        other = crawl.web.site()
        page = crawl.named(own_host, site, "/page")
        entrance = crawl.named(host, other, "/in?next=")
        site.route(
            "/page", lambda request: Reply(body=PAGE) if has_cookie(request) else to(entrance + quote(page))
        )
        site.route("/page?code=7", lambda _request: to("/page", COOKIE))
        other.route("*", lambda request: to(unquote(request.path.partition("=")[2]) + "?code=7"))
        other.page("/robots.txt", status=404)
        return page

    return build


def session_id(path):
    def build(crawl, site):
        site.route("/page", lambda _request: to(path))
        site.page(path, PAGE)
        return linked(site)

    return build


def raw(answer):
    def build(crawl, site):
        site.route("/page", answer if callable(answer) else lambda _request: answer)
        return site.url("/page")

    return build


async def kept_open(_request):
    yield OK + b"Content-Length: 9999\r\n\r\n" + PAGE
    await asyncio.sleep(600)


def closing(last_words):
    """The server takes one request on a connection, and closes it only when the next arrives."""

    def build(crawl, site):
        site.route("/page", lambda request: last_words if request.is_reused else Reply(body=PAGE))
        return linked(site)

    return build


def leading_to(path, body, headers=None):
    def build(crawl, site):
        site.page(path, PAGE)
        return site.page("/page", body, headers=headers)

    return build


def secure(crawl, authority, *, cipher=None, key=None):
    address = fresh_address()
    context = authority.server(address, key=key)
    if cipher:
        context.maximum_version = ssl.TLSVersion.TLSv1_2
        context.set_ciphers(cipher)
    return crawl.web.site(host=address, tls=context).page("/page", PAGE)


def only_cipher(name):
    return lambda crawl, _site: secure(
        crawl, crawl.root, cipher=name, key=rsa.generate_private_key(65537, 2048)
    )


def as_der(certificate):
    return certificate.public_bytes(Encoding.DER)


def published(crawl, site, parent, form=as_der):
    """An intermediate authority whose certificate the site serves."""
    name = f"middle{len(list(crawl.folder.glob('middle*')))}"
    middle = Authority(crawl.folder, name, parent=parent)
    middle.address = site.page(f"/{name}", form(middle.certificate), headers={"Content-Type": "x/y"})
    return middle


def omitted(levels=1, form=as_der, *, is_moved=False):
    def build(crawl, site):
        authority = crawl.root
        for _ in range(levels):
            authority = published(crawl, site, authority, form)
        if is_moved:
            authority.address = site.page("/old", status=301, headers={"Location": authority.address})
        return secure(crawl, authority)

    return build


def chunked(body):
    return OK + b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n" % (len(body), body)


def encoded(body, name="gzip"):
    return Reply(200, {"Content-Encoding": name}, body)


OBSTACLES = {
    "a cookie and a redirect to itself": cookie_gate(to("/page", COOKIE)),
    "the same, permanent": cookie_gate(to("/page", {**COOKIE, "Cache-Control": "no-store"}, 301)),
    "through /session": cookie_gate(to("/session"), "/session", to("/page", COOKIE)),
    "through a place that is told the way": cookie_gate(to("/w?r=L3A"), "/w?r=L3A", to("/page", COOKIE)),
    "through a test of the cookie": cookie_gate(
        to("/hello", COOKIE), "/hello", lambda request: to("/page") if has_cookie(request) else Reply(403)
    ),
    "two cookies in turn": two_cookies,
    "a cookie for another page": cookie_for_another_page,
    "through a neighbouring host": entrance_on("idp.journal.example", "www.journal.example"),
    "through another site": entrance_on("accounts.other.example", "shop.example"),
    "a session id as a parameter": session_id(f"/page?PHPSESSID={ID}"),
    "a session id after a semicolon": session_id(f"/page;jsessionid={ID}"),
    "a session id as a folder": session_id("/(S(lit3py55t21z5v55vlm25s55))/page"),
    "AES128-GCM-SHA256": only_cipher("AES128-GCM-SHA256"),
    "ECDHE-RSA-AES128-SHA": only_cipher("ECDHE-RSA-AES128-SHA"),
    "AES256-SHA": only_cipher("AES256-SHA"),
    "no intermediate": omitted(),
    "two intermediates missing": omitted(2),
    "an intermediate in PEM": omitted(form=lambda each: each.public_bytes(Encoding.PEM)),
    "an intermediate in PKCS 7": omitted(
        form=lambda each: pkcs7.serialize_certificates([each], Encoding.DER)
    ),
    "an intermediate that has moved": omitted(is_moved=True),
    "too great a length": raw(OK + b"Content-Length: 9999\r\n\r\n" + PAGE),
    "too great a length, kept open": raw(kept_open),
    "too great a length, no closing tag": raw(OK + b"Content-Length: 9999\r\n\r\n" + OPEN_PAGE),
    "too small a length": raw(OK + b"Content-Length: %d\r\n\r\n%s" % (len(PAGE) - 9, PAGE)),
    "the length before compression": raw(
        OK + b"Content-Encoding: gzip\r\nContent-Length: 9999\r\n\r\n" + gzip.compress(OPEN_PAGE)
    ),
    "no last chunk": raw(chunked(PAGE)),
    "no gzip trailer": raw(encoded(gzip.compress(OPEN_PAGE)[:-8])),
    "half a gzip trailer": raw(encoded(gzip.compress(OPEN_PAGE)[:-4])),
    "no deflate trailer": raw(encoded(zlib.compress(OPEN_PAGE)[:-4], "deflate")),
    "a connection that has just closed": closing(b""),
    "a connection that has just been reset": closing(None),
    "a connection that has just timed out": closing(Reply(408, {"Connection": "close"})),
    "a Refresh header": leading_to("/next", "", {"Refresh": "0; url=/next"}),
    "a script that sets the location": leading_to("/next", "<script>location.replace('/next')</script>"),
}
