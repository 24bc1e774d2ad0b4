"""Nutch's own test vectors. Where we differ on purpose, our value and the reason are listed."""

import pyarrow as pa
import pytest

from nutchscrapy.config import Config
from nutchscrapy.config.folder import RULE_FIELDS
from nutchscrapy.urls.basic import canonical, canonical_file
from nutchscrapy.urls.extension_points import FILTERS, NORMALIZERS
from nutchscrapy.urls.hosts import domain_of, host_of
from nutchscrapy.urls.regexnormalizer import RegexNormalizer
from nutchscrapy.urls.representative import choose_repr
from nutchscrapy.urls.resolve import resolve
from tests.shared import load, needs_nutch_files

pytestmark = needs_nutch_files

BASIC_DIFFERENCES = {
    # Hosts are always punycode.
    "http://bücher.de/": "http://xn--bcher-kva.de/",
    "https://www.0251-sachverst%c3%a4ndiger.de/": "https://www.xn--0251-sachverstndiger-ozb.de/",
    # IDNA 2008, as in browsers, whatever the setting: ß is not ss.
    "https://straße.de/": "https://xn--strae-oqa.de/",
}


def groups(file, key, value):
    found = [group for group in load(f"vectors/{file}.json") if group[key] == value]
    assert found
    return found


def with_rules(folder, name, group):
    config = Config(conf_dir=folder)
    if "rules" in group:
        RULE_FIELDS[name].path(config).write_text("\n".join(group["rules"]))
    return config


def test_basic_normaliser():
    for group in groups("normalizers", "normalizer", "basic"):
        if group["settings"].get("urlnormalizer.basic.host.idn") == "toUnicode":
            continue  # there is no such setting: every URL is ASCII
        for url, expected in group["cases"]:
            if url.startswith("file:"):  # spelled with three slashes, as browsers do
                assert canonical_file(url) == expected.replace("file:/", "file:///")
            else:
                is_crawled = not url.startswith("ftp:")
                assert canonical(url) == (BASIC_DIFFERENCES.get(url, expected) if is_crawled else None)


def test_regex_normaliser():
    for group in groups("normalizers", "normalizer", "regex"):
        normalizer = RegexNormalizer(group["rules"])
        for url, expected in group["cases"]:
            assert normalizer.normalize(url) == expected
            assert url == expected or normalizer.may_change(pa.array([url]))[0].as_py()


@pytest.mark.parametrize("name", FILTERS.built_in)
def test_filter(tmp_path, name):
    for group in groups("filters", "filter", name.removeprefix("urlfilter-")):
        urls, accepted = zip(*group["cases"], strict=True)
        url_filter = FILTERS.build(name, with_rules(tmp_path, name, group))
        assert url_filter.rejections(pa.array(urls)).is_null().to_pylist() == list(accepted)


@pytest.mark.parametrize("kind", ["host", "protocol", "slash", "querystring"])
def test_small_normaliser(tmp_path, kind):
    name = f"urlnormalizer-{kind}"
    for group in groups("normalizers", "normalizer", kind):
        normalizer = NORMALIZERS.build(name, with_rules(tmp_path, name, group))
        for url, expected in group["cases"]:
            assert normalizer.normalize(url) == expected
            assert url == expected or normalizer.may_change(pa.array([url]))[0].as_py()


def test_domain():
    for url, expected in groups("urls", "kind", "domain")[0]["cases"]:
        assert domain_of(host_of(url)) == expected


def test_representative():
    for case in groups("urls", "kind", "repr")[0]["cases"]:
        assert choose_repr(case["src"], case["dst"], case["temporary"]) == case["result"]


def test_resolve():
    differences = {"//g": "http://g/"}  # a browser gives an empty path its slash at once
    (group,) = groups("urls", "kind", "resolve")
    for reference, expected in group["cases"]:
        assert resolve(group["base"], reference) == differences.get(reference, expected)
