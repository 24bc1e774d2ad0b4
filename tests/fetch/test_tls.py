"""Scrapy's TLS settings, and the limits on fetching a missing intermediate certificate."""

import ssl

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError
from nutchscrapy.net.tls import tls_context
from tests.fetch.certificates import Authority
from tests.sites.obstacles import PAGE, published, secure
from tests.webserver import fresh_address


def test_a_fetched_certificate_must_be_public_and_lead_to_a_trusted_root(crawl):
    root, stranger = Authority(crawl.folder), Authority(crawl.folder, "stranger")
    stranger.address = crawl["own root"].page("/", stranger.file.read_bytes())
    middle = published(crawl, crawl["public"], root)
    moved = published(crawl, crawl["inside"], root)
    moved.address = crawl["public"].page("/moved", status=302, headers={"Location": moved.address})
    authorities = {
        "good": middle,
        "same issuer": middle,
        "own root": stranger,
        "under a stranger": published(crawl, crawl["own root"], stranger),
        "private address": published(crawl, crawl["inside"], root),
        "moved to a private address": moved,
    }
    urls = {name: secure(crawl, authority) for name, authority in authorities.items()}
    for name, context in {
        "expired": lambda at: middle.server(at, -1),
        "other name": lambda _: middle.server("a.example"),
    }.items():
        urls[name] = crawl.site(name, host=(address := fresh_address()), tls=context(address)).page("/", PAGE)
    crawl.seeds += urls.values()
    public = ",".join(site.host for site in crawl.web.sites if site is not crawl["inside"])

    crawl.run({"NUTCH_HTTP_TLS_CA_FILE": root.file, "NUTCH_HTTP_GUARD_PUBLIC_NETWORKS": public})

    assert set(crawl.by_url("pages")) == {urls["good"], urls["same issuer"]}
    assert crawl["inside"].log == [] and crawl["public"].paths().count("/middle0") == 1
    assert crawl.rows("select count(*) from hostdb where problem like '%certificate%'") == [(6,)]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_server_that_browsers_refuse_needs_the_setting_that_its_error_names(crawl):
    root, key = Authority(crawl.folder), rsa.generate_private_key(65537, 2048)
    rare = secure(crawl, root, cipher="AES128-CCM", key=key)
    old = secure(crawl, root, cipher="AES128-SHA:@SECLEVEL=0", key=key)
    context = crawl.web.sites[-1].tls
    context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1
    crawl.seeds += [rare, old, secure(crawl, root)]
    crawl.settings = {"NUTCH_HTTP_TLS_CA_FILE": root.file, "RETRY_TIMES": 0}

    problems = dict(crawl.run().rows("select origin || '/page', problem from hostdb"))
    assert "DOWNLOADER_CLIENT_TLS_CIPHERS" in problems[rare] and "DOWNLOAD_TLS_MIN_VERSION" in problems[old]

    ciphers = {"DOWNLOADER_CLIENT_TLS_CIPHERS": "AES128-CCM:AES128-SHA:@SECLEVEL=0"}
    crawl.run(ciphers | {"DOWNLOAD_TLS_MIN_VERSION": "TLSv1.0"})
    assert set(crawl.by_url("pages")) == set(crawl.seeds)


def test_the_highest_version_can_be_set():
    context = tls_context(Config(), {"DOWNLOAD_TLS_MAX_VERSION": "TLSv1.2"})
    assert context.maximum_version == ssl.TLSVersion.TLSv1_2


@pytest.mark.parametrize("name", ["DOWNLOADER_CLIENT_TLS_CIPHERS", "DOWNLOAD_TLS_MIN_VERSION"])
def test_a_wrong_value_is_named(name):
    with pytest.raises(InputError, match=f"{name} is 'best'"):
        tls_context(Config(), {name: "best"})
