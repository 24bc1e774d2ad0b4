"""The settings that a round ran with, kept in its segment so that `why` can explain what the round did."""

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


def with_settings(config: Config, settings: Mapping[str, Any]) -> Config:
    """The configuration with each of `FIELDS` as these settings have it, or at its default."""
    values = {field: settings.get(PROPERTIES[field].name, PROPERTIES[field].default) for field in FIELDS}
    changes: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in values.items()}
    return replace(config, **changes)
