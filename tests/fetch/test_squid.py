"""A crawl through a real proxy that wants a password."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.fetch.certificates import Authority
from tests.fetch.crawls import SECRET, always, shared_crawl, wait_until
from tests.webserver import fresh_address, html

pytestmark = [pytest.mark.ci, pytest.mark.skipif(not shutil.which("squid"), reason="squid is not installed")]

# It reaches only the listed addresses. Otherwise these are Squid's defaults, with its cache.
CONF = """
http_port 127.0.0.1:{port}
auth_param basic program /usr/lib/squid/basic_ncsa_auth {folder}/passwords
acl known proxy_auth REQUIRED
acl allowed dst -n {allowed}
http_access allow known allowed
http_access deny all
visible_hostname proxy.test
pinger_enable off
pid_filename none
netdb_filename none
access_log stdio:{folder}/access.log
cache_log {folder}/cache.log
shutdown_lifetime 0 seconds
"""


@contextmanager
def squid(allowed):
    """Yields its address, and its log's path."""
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="nutchscrapy-squid-") as name:
        (folder := Path(name)).chmod(0o777)  # it gives up root
        stored = subprocess.check_output(["openssl", "passwd", "-apr1", SECRET], text=True)
        (folder / "passwords").write_text(f"user:{stored}")
        (folder / "conf").write_text(CONF.format(port=port, folder=folder, allowed=" ".join(allowed)))
        with subprocess.Popen(["squid", "-N", "-n", f"test{os.getpid()}", "-f", folder / "conf"]) as process:
            try:
                log = folder / "cache.log"
                wait_until(lambda: process.poll() or (log.exists() and "Accepting HTTP" in log.read_text()))
                yield f"127.0.0.1:{port}", folder / "access.log"
            finally:
                process.terminate()


def test_a_crawl_through_squid(tmp_path_factory):
    with shared_crawl(tmp_path_factory) as crawl:
        authority = Authority(crawl.folder)
        for name in ("secure", "denied secure"):
            address = fresh_address()
            crawl.site(name, host=address, tls=authority.server(address))
        for name in ("plain", "secure"):
            crawl.seed(name, 2, robots="User-agent: *\nDisallow: /1")
        for name in ("denied", "denied secure"):
            crawl.seed(name)
        kept = {"Content-Type": "text/html", "Cache-Control": "max-age=9999999"}
        crawl["plain"].route("/0", always(200, kept, html("First")))
        settings = {"NUTCH_HTTP_TLS_CA_FILE": authority.file, "RETRY_TIMES": 0}
        with squid([crawl["plain"].host, crawl["secure"].host]) as (address, access_log):

            def run(password, **options):
                proxy = f"http://user:{password}@{address}"
                crawl.run(settings, env={"http_proxy": proxy, "https_proxy": proxy}, check=False, **options)

            run("wrong")
            assert "407" in crawl.log
            assert crawl.rows("select distinct status from crawldb") == [("db_unfetched",)]
            assert not any(site.log for site in crawl.sites.values())

            run(SECRET, days=2)
            for name in ("plain", "secure"):
                assert crawl[name].paths() == ["/0"]
                assert [status for status, _ in crawl.statuses(name)] == ["db_fetched", "db_gone"]
            # What the proxy refuses says nothing about the page.
            for name in ("denied", "denied secure"):
                assert [status for status, _ in crawl.statuses(name)] == ["db_unfetched"]

            crawl["plain"].route("/0", always(200, kept, html("Second")))
            run(SECRET, days=40)
            assert crawl.by_url("pages")[crawl["plain"].url("/0")]["title"] == "Second"
            assert {line.split()[5] for line in access_log.read_text().splitlines()} >= {"GET", "CONNECT"}
        for text in (repr([site.log for site in crawl.sites.values()]), crawl.log, crawl.stored_text()):
            assert SECRET not in text
