"""The settings that a crawl ran with, kept so that `why` can explain it and the server can continue it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nutchscrapy.config import Config
from nutchscrapy.config.properties import PROPERTIES
from nutchscrapy.store.state import State

_DECIDE_FETCHES = (
    *("urlfilter.", "urlnormalizer.", "db.ignore.", "db.max.outlink", "parser.html.", "plugin."),
    *("db.update.", "db.fetch.interval.", "db.fetch.retry.", "generate.", "crawl.gen.", "scoring.depth."),
    *("http.agent.name", "http.robots.", "http.redirect.max"),
    *("fetcher.server.delay", "fetcher.max.crawl.delay", "fetcher.timelimit."),
)
# None holds a secret, and none names a file or code: reading a crawl must not load what it says.
FIELDS = tuple(
    field
    for field, described in PROPERTIES.items()
    if described.name.startswith(_DECIDE_FETCHES) and not described.name.endswith((".file", ".order"))
)
_LONGEST_VALUE = 4000

INLINE_RULES = tuple(
    f"urlfilter.{kind}.rules" for kind in ("regex", "domain", "domaindenylist", "prefix", "suffix", "fast")
)
_TEXTS = (
    *(f"http.agent.{part}" for part in ("name", "version", "description", "url", "email")),
    "http.robots.agents",
    "generate.restrict.status",
    "metatags.names",
    "db.parsemeta.to.crawldb",
    "urlmeta.tags",
    "parser.html.outlinks.ignore_tags",
    *INLINE_RULES,
)
# These guard the credentials and the storage that a server was given.
_GUARDS = ("http.tls.", "http.auth.", "http.guard.", "storage.", "cluster.", "fs.")
# What a request to the server may set, by name, with its field.
# Numbers, switches and fixed choices can name no file, server or code. Text is allowed only by name.
SETTABLE = {
    described.name: field
    for field, described in PROPERTIES.items()
    if (isinstance(described.default, int | float) or described.choices or described.name in _TEXTS)
    and not described.name.startswith(_GUARDS)
}


def changed_settings(config: Config) -> dict[str, Any]:
    """Those of `FIELDS` that are not at their default, by property name."""
    values = ((PROPERTIES[field], getattr(config, field)) for field in FIELDS)
    return {described.name: value for described, value in values if value != described.default}


def remembered(config: Config, scope: str, top_n: int | None, condition: str | None) -> State:
    """For a new segment's state. Longer rules are known only by the segment's `link_rules`."""
    settings = changed_settings(config)
    return {
        "settings": {name: value for name, value in settings.items() if len(str(value)) <= _LONGEST_VALUE},
        "conf": str(config.conf_dir) if config.conf_dir else None,
        "scope": scope,
        "top_n": top_n,
        "has_condition": bool(condition),
    }


def command_settings(config: Config) -> dict[str, Any]:
    """For the crawldb's state. A property that may hold a secret, a file or code is only named."""
    settings, others = {}, []
    for field, described in PROPERTIES.items():
        value = getattr(config, field)
        # The delay is kept even at its default, so that a server's own cannot shorten it.
        if value != described.default or field == "delay":
            if (field in FIELDS or described.name in SETTABLE) and len(str(value)) <= _LONGEST_VALUE:
                settings[described.name] = value
            else:
                others.append(described.name)
    return {"settings": settings, "others": others, "conf": str(config.conf_dir) if config.conf_dir else None}


def with_settings(config: Config, settings: Mapping[str, Any]) -> Config:
    """The configuration with each of `FIELDS` as these settings have it, or at its default."""
    values = {field: settings.get(PROPERTIES[field].name, PROPERTIES[field].default) for field in FIELDS}
    changes: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in values.items()}
    return replace(config, **changes)
