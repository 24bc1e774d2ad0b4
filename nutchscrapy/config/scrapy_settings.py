"""The configuration of a command or a spider: our properties, and the Scrapy settings that bear on them.

It does not import Scrapy, which most commands do without.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from nutchscrapy.config.load import load_config
from nutchscrapy.config.properties import Config
from nutchscrapy.errors import InputError

_PRODUCT = re.compile(r"compatible; *([A-Za-z][\w-]*)|^(?!Mozilla)([A-Za-z][\w-]*)")


def load_settings(
    project: Mapping[str, object],
    overrides: Mapping[str, object],
    *,
    conf: str | None = None,
    defines: Sequence[str] = (),
) -> tuple[Config, list[str]]:
    """As `load_config`, from the settings that someone has chosen. Scrapy's defaults are not among them."""
    chosen = {**project, **overrides}
    _check(chosen)
    config, warnings = load_config(conf=conf, project=project, overrides=overrides, defines=defines)
    if not _as_switch(chosen.get("RETRY_ENABLED", True)):
        config = replace(config, retry_times=0)
    # robots.txt must be read for the name that servers see.
    for name in ("USER_AGENT", "ROBOTSTXT_USER_AGENT"):
        shown = str(chosen.get(name) or "")
        if shown.partition("/")[0] != config.agent_name and (match := _PRODUCT.search(shown)):
            if config.agent_name == Config().agent_name:
                config = replace(config, agent_name=match[1] or match[2])
            else:
                config = replace(config, robots_agents=(*config.robots_agents, match[1] or match[2]))
    return config, warnings


def _as_switch(value: Any) -> bool:
    """As Scrapy's `getbool` reads it."""
    if value in ("True", "true", "False", "false"):
        return value in ("True", "true")
    return value is not None and bool(int(value))


def _as_table(value: Any) -> dict[Any, Any]:
    """As Scrapy's `getdict` reads it."""
    return dict(json.loads(value) if isinstance(value, str) else value or {})


# How Scrapy will read each setting, and what it needs. Its own errors do not name the setting.
_KINDS: tuple[tuple[Callable[[Any], object], str, tuple[str, ...]], ...] = (
    (int, "a number", ("CLOSESPIDER_ITEMCOUNT", "CLOSESPIDER_PAGECOUNT", "RESPONSE_MAX_ACTIVE_SIZE")),
    (
        float,
        "a number",
        (
            *("AUTOTHROTTLE_MAX_DELAY", "AUTOTHROTTLE_START_DELAY", "AUTOTHROTTLE_TARGET_CONCURRENCY"),
            *("CLOSESPIDER_TIMEOUT", "DOWNLOAD_DELAY_JITTER"),
        ),
    ),
    (
        _as_switch,
        "true or false",
        (
            *("AUTOTHROTTLE_ENABLED", "COMPRESSION_ENABLED", "COOKIES_ENABLED", "HTTPCACHE_ENABLED"),
            *("JSONVALIDATION_ENABLED", "REMOTE_CONTROL_ENABLED", "RETRY_ENABLED", "ROBOTSTXT_OBEY"),
            "TELNETCONSOLE_ENABLED",
        ),
    ),
    (
        _as_table,
        "a JSON object",
        ("DEFAULT_REQUEST_HEADERS", "DOWNLOADER_MIDDLEWARES", "DOWNLOAD_HANDLERS", "ITEM_PIPELINES"),
    ),
)


def _check(chosen: Mapping[str, object]) -> None:
    for read, needed, names in _KINDS:
        for name in filter(chosen.__contains__, names):
            try:
                read(chosen[name])
            except (TypeError, ValueError):
                # A table of headers may hold a password.
                shown = "" if read is _as_table else f" is {chosen[name]!r}, but"
                raise InputError(f"{name}{shown} must be {needed}") from None
    if (chosen.get("HTTPAUTH_USER") or chosen.get("HTTPAUTH_PASS")) and not chosen.get("HTTPAUTH_DOMAIN"):
        raise InputError("HTTPAUTH_USER needs HTTPAUTH_DOMAIN, or every site would be sent the password")
