"""One crawl of a site that has every problem, beside the look-alikes that are none."""

import asyncio
from contextlib import closing
from html import escape
from types import SimpleNamespace

import pytest

from tests.commands import scrapy_crawl
from tests.fetch.certificates import Authority
from tests.s3server import s3, s3_server  # noqa: F401
from tests.server.serving import MARKUP
from tests.webserver import Reply, Web, fresh_address

TEXT = {"Content-Type": "text/plain"}


def page(title, *links, head="", body="", description="About it"):
    meta = f'<meta name="description" content="{description}">' if description else ""
    anchors = "".join(f'<a href="{escape(link)}">link</a> ' for link in links)
    return f"<!doctype html><head><title>{title}</title>{meta}{head}</head><body>{body}{anchors}</body>"


def redirect(site, path, target, status=301):
    site.page(path, status=status, headers={"Location": target})


def _damage(site, plain):
    site.page(
        "/robots.txt", f"User-agent: *\nDisallow: /private\nSitemap: {site.url('/map.xml')}", headers=TEXT
    )
    listed = ("/", "/listed-gone", "/hidden", "/orphan", "/moved", "/deep/4")
    entries = "".join(f"<url><loc>{site.url(path)}</loc></url>" for path in listed)
    site.page("/map.xml", f"<urlset>{entries}</urlset>", headers={"Content-Type": "application/xml"})
    links = [
        "/missing",
        "/missing#part",
        "/error",
        "/moved",
        "/to-missing",
        "/hop/1",
        "/loop/1",
        "/self",
        "/private",
    ]
    links += [
        "/twin",
        "/hidden",
        "/untitled",
        "/copy/1",
        "/copy/2",
        "/print/1",
        "/print/2",
        "/slow",
        "/large",
    ]
    links += ["/deep/1", "/languages", "/signpost", "/notes.txt#line", "/with-fragment#other", "/empty"]
    links += [
        f"/ids#{each}"
        for each in ("here", "named", "caf%C3%A9", "a+b", "", "TOP", ":~:text=a", "/route", "page=2")
    ]
    links += ["/ids#here:~:text=a", "/ids#Here", "/ids#%ff", "/moved#here", "/moved#gone", "#nowhere"]
    links += ["mailto:someone@example.test", "javascript:void(0)", "http://", plain.url(), f"http://{MARKUP}"]
    site.page("/", page("Home", *links, body='<template><a href="/inert">x</a></template>'))
    site.page("/ids", page("Ids", body='<p id="here"><a name="named"></a><p id="café"><p id="a+b">'))
    site.page("/error", status=500)
    site.page("/empty", status=204)
    site.page("/notes.txt", "See /nothing", headers=TEXT)
    for path, target in {
        "/moved": "/ids",
        "/with-fragment": "/ids#here",
        "/to-missing": "/missing-too",
        "/hop/1": "/hop/2",
        "/hop/2": "/hop/3",
        "/hop/3": "/ids",
        "/loop/1": "/loop/2",
        "/loop/2": "/loop/1",
        "/self": "/self",
    }.items():
        redirect(site, path, target)
    site.page("/twin", page(f"=1+1 {escape(MARKUP)}"))
    noindex = '<meta name="robots" content="noindex">'
    site.page("/hidden", page(f"=1+1 {escape(MARKUP)}", head=noindex, description=None))
    site.page("/untitled", page("", description=None))
    site.page("/orphan", page("Orphan", "/orphan"), headers={"Link": '</missing>; rel="canonical"'})
    site.page("/signpost", '<meta http-equiv="refresh" content="0; url=/ids">')
    for number in (1, 2):
        site.page(f"/copy/{number}", page("Copy"))
        site.page(f"/print/{number}", page("Print", head='<link rel="canonical" href="/print/1">'))
    for number in range(1, 5):
        site.page(f"/deep/{number}", page(f"Deep {number}", f"/deep/{min(number + 1, 4)}"))
    alternates = {"de": "/de", "fr": "/ids", "x-default": "/with-fragment"}
    head = "".join(
        f'<link rel="alternate" hreflang="{code}" href="{path}">' for code, path in alternates.items()
    )
    site.page("/languages", page("Languages", head=f'{head}<link rel="canonical" href="/moved">'))
    site.page("/large", page("Large", body="<!--" + "x" * 2_000_000 + "-->"))

    async def slowly(_request):
        await asyncio.sleep(2.1)
        return Reply(body=page("Slow"))

    site.route("/slow", slowly)


@pytest.fixture(scope="session")
def damaged(tmp_path_factory):
    folder, host = tmp_path_factory.mktemp("audit"), fresh_address()
    authority = Authority(folder)
    with closing(Web()) as web:
        site, plain = web.site(host=host, tls=authority.server(host)), web.site()
        _damage(site, plain)
        settings = {
            "NUTCH_HTTP_TLS_CA_FILE": authority.file,
            "NUTCH_SITEMAP_DISCOVERY": True,
            "NUTCH_FETCHER_RETRY_TIMES": 0,
        }
        scrapy_crawl(folder, seeds=site.url(), depth=6, scope="host", settings=settings)
    return SimpleNamespace(crawl=folder / "crawl", site=site, plain=plain)
