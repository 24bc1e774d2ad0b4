"""Nutch's plug-in ids: which we have, and which `plugin.includes` switches on."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice, product

from nutchscrapy.config.properties import Config

# Listed here so that checking `plugin.includes` imports none of them.
_OURS = (
    "protocol-(http|file)|feed|urlmeta|parse-(html|tika|text|js|metatags)"
    "|scoring-(opic|depth|link|orphan|metadata)"
    "|urlfilter-(regex|automaton|prefix|suffix|domain|domaindenylist|fast|validator)"
    "|urlnormalizer-(basic|regex|pass|host|protocol|slash|querystring)"
    "|index-(basic|anchor|more|metadata|static)|subcollection|page-fields|indexer-(solr|elastic|csv)"
)
_OTHER_IDS = {
    "protocol-http": ("protocol-httpclient", "protocol-okhttp"),
    "urlfilter-domaindenylist": ("urlfilter-domainblacklist",),
    "indexer-elastic": ("indexer-elastic-rest", "indexer-opensearch-1x"),
}
_JAVA_CLASS = re.compile(r"(?:org\.apache\.[\w.]+\.)?(?:(\w+)URL(Filter|Normalizer)|(UrlValidator))")
_TOKEN = re.compile(r"\((?:\?:)?|\)[?*+]?|\||(?:\\.|\[[^\]]*\]|[^()|])+")
_MOST_ALTERNATIVES = 1000


def is_ours(plugin_id: str) -> bool:
    return bool(re.fullmatch(_OURS, plugin_id))


def is_included(plugin_id: str, config: Config) -> bool:
    return any(
        re.fullmatch(config.plugin_includes, name) and not re.fullmatch(config.plugin_excludes, name)
        for name in (plugin_id, *_OTHER_IDS.get(plugin_id, ()))
    )


def url_plugin_id(name: str) -> str:
    """The id for the Java class of one of Nutch's URL plug-ins. Any other name stays."""
    if not (java := _JAVA_CLASS.fullmatch(name)):
        return name
    plugin_id = "urlfilter-validator" if java[3] else f"url{java[2]}-{java[1]}".lower()
    return next((ours for ours, others in _OTHER_IDS.items() if plugin_id in others), plugin_id)


def is_left_out_of_order(plugin_id: str, config: Config) -> bool:
    """As in Nutch, `urlfilter.order` switches off the included filters that it does not name."""
    order = config.url_filter_order
    return plugin_id.startswith("urlfilter-") and bool(order) and plugin_id not in order + config.url_filters


def missing_plugins(config: Config) -> list[str]:
    """The alternatives in `plugin.includes` that match no plug-in, ours or installed."""
    if config.plugin_includes == Config().plugin_includes:
        return []
    ours = [*alternatives(_OURS), *(name for names in _OTHER_IDS.values() for name in names)]
    wanted = [
        part
        for part in alternatives(config.plugin_includes)
        if not re.fullmatch(config.plugin_excludes, part)
    ]
    if missing := _matching_none(wanted, ours):
        from importlib.metadata import entry_points

        points = entry_points()
        groups = [group for group in points.groups if group.startswith("nutchscrapy.")]
        missing = _matching_none(
            missing, [name for group in groups for name in points.select(group=group).names]
        )
    return missing


def alternatives(pattern: str) -> list[str]:
    """`a-(b|c)|d` as `a-b`, `a-c` and `d`."""
    return list(dict.fromkeys(_expand(iter(_TOKEN.findall(pattern)))))


def _expand(tokens: Iterator[str]) -> list[str]:
    branches: list[list[list[str]]] = [[]]
    closing = ")"
    for token in tokens:
        if token.startswith(")"):
            closing = token
            break
        if token == "|":
            branches.append([])
        else:
            branches[-1].append(_expand(tokens) if token.startswith("(") else [token])
    spelled = [
        "".join(parts) for branch in branches for parts in islice(product(*branch), _MOST_ALTERNATIVES)
    ]
    return spelled if closing == ")" else [f"({'|'.join(spelled)}{closing}"]


def _matching_none(patterns: list[str], ids: list[str]) -> list[str]:
    def matches_one(pattern: str) -> bool:
        try:
            return any(map(re.compile(pattern).fullmatch, ids))
        except re.error:  # a piece of a pattern too intricate to take apart
            return True

    return [pattern for pattern in patterns if pattern and not matches_one(pattern)]
