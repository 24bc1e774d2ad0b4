"""The extension points, with plug-ins as a user would write them."""

import re
from random import Random

import pyarrow as pa
import pyarrow.compute as pc
import pytest

from nutchscrapy.config import Config
from nutchscrapy.config.load import load_config
from nutchscrapy.config.plugin_ids import is_ours
from nutchscrapy.errors import InputError
from nutchscrapy.plugins import PluginError
from nutchscrapy.urls.extension_points import FILTERS, NORMALIZERS, active_filters, active_normalizers
from nutchscrapy.urls.rules import UrlRules
from tests.urls import samples

pytestmark = pytest.mark.usefixtures("no_conf_folder")


def rules(**settings):
    return UrlRules.from_config(load_config(overrides=settings)[0])


def cleaned(chain, *urls):
    """Each URL's new form or the reason for dropping it, which a column and single URLs must agree on."""
    results = list(zip(*(column.to_pylist() for column in chain.clean(pa.array(urls))), strict=True))
    assert results == [chain.clean_one(url, files=True) for url in urls]
    return [url or reason for url, reason in results]


def no_drafts(url):
    return "/draft" not in url


class NoWord:
    def __init__(self, config):
        self.word = config.other["my.word"]

    def accepts(self, url):
        return self.word not in url


class NoDraftsAtOnce:
    def accepts_all(self, urls):
        return pc.invert(pc.match_substring(urls, "/draft"))


class Lower:
    def normalize(self, url):
        return None if "drop" in url else url.lower()


class LowerAtOnce:
    def normalize_all(self, urls):
        return pc.if_else(pc.match_substring(urls, "drop"), None, pc.ascii_lower(urls))


@pytest.mark.parametrize(
    "plugin",
    [
        no_drafts,
        f"{__name__}.no_drafts",
        NoWord,
        NoDraftsAtOnce,
        NoDraftsAtOnce(),
        lambda u: "draft" not in u,
    ],
)
def test_a_filter_in_each_form(plugin):
    chain = rules(NUTCH_URL_FILTERS=[plugin], NUTCH_MY_WORD="draft")
    kept, draft = cleaned(chain, "http://a.test", "http://a.test/draft")
    assert kept == "http://a.test/"
    assert draft.startswith(f"rejected by {__name__}.")


@pytest.mark.parametrize("plugin", [Lower, LowerAtOnce])
def test_a_normaliser_in_each_form(plugin):
    urls = ("http://a.test/a", "http://a.test/B", "http://a.test/É?utm_id=1", "http://a.test/drop", "x")
    assert cleaned(rules(NUTCH_URL_NORMALIZERS=plugin), *urls) == [
        *("http://a.test/a", "http://a.test/b", "http://a.test/%C3%89"),
        *(f"dropped by {__name__}.{plugin.__name__}", "malformed URL"),
    ]


def test_an_entry_point_is_named_or_included(tmp_path, monkeypatch):
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[nutchscrapy.url_filters]\nno-drafts = {__name__}:no_drafts\n")
    monkeypatch.syspath_prepend(tmp_path)
    for setting in ("NUTCH_URL_FILTERS", "NUTCH_PLUGIN_INCLUDES"):
        assert load_config(overrides={setting: "no-drafts"})[1] == []
        assert rules(**{setting: "no-drafts"}).rejection("http://a.test/draft") == "rejected by no-drafts"


def returning(method, result):
    return type("Odd", (), {method: lambda self, urls: result})


@pytest.mark.parametrize(
    ("setting", "plugin", "message"),
    [
        ("FILTERS", lambda url: 1 / 0, r"failed \(test_plugins.py line \d+\): ZeroDivisionError"),
        ("FILTERS", lambda url: next(iter(())), "failed: StopIteration"),
        ("FILTERS", lambda url: url, "must return True or False"),
        ("FILTERS", Lower, "is not a function, and has no method"),
        ("FILTERS", returning("accepts_all", [True, True]), "2 of bool for 1 URLs"),
        ("FILTERS", returning("accepts_all", [None]), "a null"),
        ("FILTERS", returning("rejections", pa.array([True])), "must return an Arrow string array"),
        ("NORMALIZERS", lambda url: url.encode(), "must return a URL or None"),
        ("NORMALIZERS", returning("normalize_all", None), "returned None"),
    ],
)
def test_a_faulty_plugin_is_named(setting, plugin, message):
    with pytest.raises(PluginError, match=rf"^the plug-in \S+ .*{message}[^\n]*$"):
        rules(**{f"NUTCH_URL_{setting}": plugin}).clean(pa.array(["http://a.test/"]))


@pytest.mark.parametrize(
    "includes", ["none", "urlnormalizer-basic", "protocol-file|urlnormalizer-(q.*|regex)"]
)
def test_whatever_is_on_every_url_is_safe_to_send(includes):
    def mangle(url):
        return url[: len(url) // 3] if "a" in url[-1] else url.replace("//", "//u:p@", 1) + "\r\né \udcff"

    random = Random(1)
    urls = [samples.url(random) for _ in range(1500)]
    for plugins in ([], [mangle], [lambda url: "file:///etc/passwd"]):
        chain = rules(NUTCH_PLUGIN_INCLUDES=includes, NUTCH_URL_NORMALIZERS=plugins)
        for url in chain.clean(pa.array(urls))[0].drop_null().to_pylist():
            assert re.fullmatch(r"(?i)https?://[\w.:\[\]-]+([/?#][!-~]*)?", url, re.ASCII), url


def test_orders_take_java_names_and_ids():
    java = "org.apache.nutch.urlfilter.validator.UrlValidator org.apache.nutch.urlfilter.regex.RegexURLFilter"
    config, _ = load_config(
        overrides={
            "plugin.includes": "urlfilter-(regex|validator|domain)|urlnormalizer-(regex|slash|host)",
            "url.filters": "mine.keep",
            "urlfilter.order": java,
            "urlnormalizer.order": "urlnormalizer-basic SlashURLNormalizer",
        }
    )
    assert active_filters(config) == ["urlfilter-validator", "urlfilter-regex", "mine.keep"]
    assert active_normalizers(config) == ["urlnormalizer-slash", "urlnormalizer-regex", "urlnormalizer-host"]
    with pytest.raises(InputError, match="did you mean urlfilter-regex"):
        rules(NUTCH_URLFILTER_ORDER="urlfilter-regx")


@pytest.mark.parametrize(("loops", "path"), [(1, "a11"), (2, "a1"), (9, "a")])
def test_normalisers_loop(loops, path):
    chain = rules(
        NUTCH_URL_NORMALIZERS=lambda url: url.removesuffix("1"), NUTCH_URLNORMALIZER_LOOP_COUNT=loops
    )
    assert cleaned(chain, "http://a.test/a111") == [f"http://a.test/{path}"]


def test_the_dot_after_a_host_can_be_trimmed():
    chain = rules(**{"urlnormalizer.basic.host.trim-trailing-dot": True})
    assert cleaned(chain, "https://a.test.:8/b./") == ["https://a.test:8/b./"]


def test_file_urls_pass_only_with_protocol_file():
    urls = ("file:/a/../b é#x", "FILE://localhost/b", "file://server/b", "file:b", "file:///b.png")
    assert set(cleaned(rules(), *urls)) == {"not http or https"}
    chain = rules(NUTCH_PLUGIN_INCLUDES=Config().plugin_includes + "|protocol-file")
    *results, image = cleaned(chain, *urls)
    assert results == ["file:///b%20%C3%A9", "file:///b", "malformed URL", "malformed URL"]
    assert image.startswith("default rule")
    assert chain.clean_one("file:///b", filter=False) == (None, "a file: URL that the web leads to")


def test_plugin_includes_knows_every_built_in():
    assert all(map(is_ours, [*FILTERS.built_in, *NORMALIZERS.built_in]))
