"""The server as it is deployed: behind nginx with TLS, on S3, and crawling hosts that really fail."""

import csv
import http.client
import os
import re
import shutil
import socket
import ssl
import subprocess
from contextlib import closing, contextmanager
from html import unescape
from urllib.parse import urljoin, urlsplit

import pytest

from benchmarks.nginx import find_nginx
from nutchscrapy.store.files import Folder
from tests.cli.running import nutch
from tests.fetch.certificates import Authority
from tests.server.serving import serving, until
from tests.server.test_form import state, submit
from tests.webserver import fresh_address, html

pytestmark = pytest.mark.ci
NAME = "search.example.test"


@contextmanager
def nginx_in_front(folder, upstream):
    """Gives a function that asks for a path over TLS, as a visitor of NAME."""
    authority, address = Authority(folder), fresh_address()
    with socket.create_server((address, 0)) as free:
        port = free.getsockname()[1]
    certificate = authority.issue(address)
    paths = "".join(f"{kind}_temp_path tmp;" for kind in ("client_body", "fastcgi", "proxy", "scgi", "uwsgi"))
    (folder / "nginx.conf").write_text(f"""
        daemon off; {"user root;" * (os.getuid() == 0)} pid nginx.pid; events {{}}
        http {{ {paths} access_log off; server {{
            listen {address}:{port} ssl; ssl_certificate {certificate}; ssl_certificate_key {certificate};
            location /find/ {{
                proxy_pass http://{upstream}/;
                proxy_set_header Host $host;
                proxy_set_header X-Forwarded-Proto $scheme;
            }} }} }}""")

    def get(path, host=NAME):
        trusting = ssl.create_default_context(cafile=authority.file)
        trusting.verify_flags &= ~ssl.VERIFY_X509_STRICT
        with closing(http.client.HTTPSConnection(address, port, context=trusting, timeout=60)) as connection:
            connection.request("GET", path, headers={"Host": host, "Accept": "text/html"})
            response = connection.getresponse()
            return response.status, response.read().decode()

    with subprocess.Popen([find_nginx(), "-p", f"{folder}/", "-c", "nginx.conf", "-e", "error.log"]) as nginx:
        try:
            until((folder / "nginx.pid").exists)
            yield get
        finally:
            nginx.terminate()


@pytest.mark.skipif(not (shutil.which("nginx") or shutil.which("/usr/sbin/nginx")), reason="needs nginx")
def test_public_search_behind_nginx_with_tls(crawl, home, tmp_path):
    with serving(crawl, "-public", "-allowHost", NAME, cwd=home) as public:
        public.search("oolong")
        with nginx_in_front(tmp_path, public.address) as get:
            status, page = get("/find/?q=oolong")
            assert (status, "13 pages" in page, crawl.name + "<" in page) == (200, True, False)
            own = [unescape(each) for each in re.findall('(?:href|src|action)="([.][^"]*)"', page)]
            assert len(own) > 5
            for link in own:
                target = urlsplit(urljoin(f"https://{NAME}/find/", link))
                assert (link, get(f"{target.path}?{target.query}")[0]) == (link, 200)
            assert f"<link>https://{NAME}/" in get("/find/search?q=oolong&format=xml")[1]
            assert get("/find/", host="other.example.test")[0] == 421
            for path in ("dashboard", "urls", "urls.csv", "audit", "audit.csv", "audit.html", "new", "admin"):
                assert get(f"/find/{path}")[0] == 404


def test_the_form_the_list_and_the_audit_on_s3(s3, web, tmp_path):
    site = web.site()
    site.page("/", html("Cloud", "/lost", "/next", text='<img src="/lost.png">'))
    site.page("/next", html("Next", "/last"))
    site.page("/last", html("Last"))
    Folder(f"{s3.url}/all").replace("notes.txt", b"")
    with serving(f"{s3.url}/all", cwd=tmp_path, env=s3.env) as server:
        submit(server, name="one", seeds=site.url(), depth="2", checkLinks="1")
        assert state(server, "one") == "Ran out of rounds after 2: 2 pages kept, 1 to go."
        assert site.url("/lost") in server.get("/urls", outcome="failed").text
        broken = csv.DictReader(server.get("/audit.csv", problem="broken_link").text.splitlines())
        assert [row["url"] for row in broken] == [site.url("/lost"), site.url("/lost.png")]
        server.post("/continue", status=204)
        until(lambda: "3 pages kept, none to go" in state(server, "one"))
    assert list(tmp_path.iterdir()) == []


def test_real_dns_and_tls_failures_are_named(web, tmp_path):
    authority, host = Authority(tmp_path), fresh_address()
    good = web.site(host=host, tls=authority.server(host))
    failing = {
        web.site(host=host, tls=authority.server(host, days=-1)).url(): "certificate has expired",
        web.site(host=host, tls=authority.server("127.0.0.1")).url(): "mismatch",
        "http://no-such.invalid/": "cannot resolve no-such.invalid",
    }
    good.page("/", html("Good", *failing, "/page", text='<a rel="nofollow" href="/shy">x</a>'))
    good.page("/page", html("Page"))
    (served := tmp_path / "served").mkdir()
    flags = ("-D", f"http.tls.ca.file={authority.file}", "-D", "fetcher.retry.times=0")
    # With no attempts, the system's resolver fails without sending a query.
    with serving(served, *flags, env={"RES_OPTIONS": "attempts:0"}) as server:
        submit(server, name="crawl", seeds=good.url(), scope="any", depth="2")
        assert "2 pages kept" in state(server, "crawl")
        reasons = {
            row["url"]: row["reason"] for row in csv.DictReader(server.get("/urls.csv").text.splitlines())
        }
        broken = csv.DictReader(server.get("/audit.csv", problem="broken_link").text.splitlines())
        details, panels = {row["url"]: row["detail"] for row in broken}, server.get("/dashboard-panels").text
        assert details.keys() == failing.keys()
        for url, said in failing.items():
            assert (url, said in reasons[url], said in details[url], url[:-1] in panels) == (
                url,
                True,
                True,
                True,
            )
        assert f">{good.url('')}<" not in panels
        bare = good.url("").removeprefix("https://")
        assert server.get("/url", url=f"{bare}/page#x", status=307).headers["Location"].count("https") == 1
    for path, cause in (("/page", "Fetched at"), ("/shy", "rel=nofollow")):
        assert cause in nutch("why", served / "crawl", bare + path).stdout.splitlines()[0]
