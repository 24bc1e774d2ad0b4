"""The extension points for URL normalisers and URL filters."""

from __future__ import annotations

from collections.abc import Sequence

from nutchscrapy.config import Config
from nutchscrapy.config.plugin_ids import is_left_out_of_order
from nutchscrapy.errors import InputError, suggestion
from nutchscrapy.plugins import ExtensionPoint

BASIC = "urlnormalizer-basic"
PASS = "urlnormalizer-pass"

NORMALIZERS = ExtensionPoint(
    "url_normalizers",
    "url_normalizers",
    {
        BASIC: "nutchscrapy.urls.basic:canonical",
        "urlnormalizer-regex": "nutchscrapy.urls.regexnormalizer:RegexNormalizer",
        PASS: "builtins:str",
        "urlnormalizer-host": "nutchscrapy.urls.normalizers:HostNormalizer",
        "urlnormalizer-protocol": "nutchscrapy.urls.normalizers:ProtocolNormalizer",
        "urlnormalizer-slash": "nutchscrapy.urls.normalizers:SlashNormalizer",
        "urlnormalizer-querystring": "nutchscrapy.urls.normalizers:QuerystringNormalizer",
    },
)
FILTERS = ExtensionPoint(
    "url_filters",
    "url_filters",
    {
        "urlfilter-regex": "nutchscrapy.urls.regexfilter:RegexFilter",
        "urlfilter-automaton": "nutchscrapy.urls.automatonfilter:AutomatonFilter",
        "urlfilter-prefix": "nutchscrapy.urls.listfilters:PrefixFilter",
        "urlfilter-suffix": "nutchscrapy.urls.listfilters:SuffixFilter",
        "urlfilter-domain": "nutchscrapy.urls.listfilters:DomainFilter",
        "urlfilter-domaindenylist": "nutchscrapy.urls.listfilters:DomainDenylistFilter",
        "urlfilter-fast": "nutchscrapy.urls.fastfilter:FastFilter",
        "urlfilter-validator": "nutchscrapy.urls.validator:UrlValidator",
    },
)


def active_normalizers(config: Config) -> list[str]:
    return _in_order(NORMALIZERS, config, "urlnormalizer.order", config.url_normalizer_order)


def active_filters(config: Config) -> list[str]:
    names = _in_order(FILTERS, config, "urlfilter.order", config.url_filter_order)
    return [name for name in names if not is_left_out_of_order(name, config)]


def _in_order(point: ExtensionPoint, config: Config, setting: str, order: Sequence[str]) -> list[str]:
    active = point.active(config)
    known = [*active, *point.built_in]
    # Nutch has an ajax normaliser, and the warning about plugin.includes says that we have not.
    for name in set(order) - {*known, "urlnormalizer-ajax"}:
        if name not in point.installed():
            raise InputError(f"{setting} names {name}, but there is no such plug-in{suggestion(name, known)}")
    return list(dict.fromkeys([*(name for name in order if name in active), *active]))
