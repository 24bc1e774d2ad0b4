"""Our properties, from the Scrapy settings that someone has chosen. It imports none of the fetcher."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from nutchscrapy.config import Config
from nutchscrapy.config.load import load_config
from nutchscrapy.errors import InputError

_COMPATIBLE = re.compile(r"compatible; *([A-Za-z][\w-]*)|^(?!Mozilla)([A-Za-z][\w-]*)")
OPTIONAL = {
    "httpauth": "HTTPAUTH_USER",
    "jsonvalidation": "JSONVALIDATION_ENABLED",
    "cookies": "COOKIES_ENABLED",
    "httpcache": "HTTPCACHE_ENABLED",
    "telnet": "TELNETCONSOLE_ENABLED",
    "remote_control": "REMOTE_CONTROL_ENABLED",
}
_NUMBERS = {
    "AUTOTHROTTLE_MAX_DELAY": float,
    "AUTOTHROTTLE_START_DELAY": float,
    "AUTOTHROTTLE_TARGET_CONCURRENCY": float,
    "CLOSESPIDER_ITEMCOUNT": int,
    "CLOSESPIDER_PAGECOUNT": int,
    "CLOSESPIDER_TIMEOUT": float,
    "DOWNLOAD_DELAY_JITTER": float,
    "RESPONSE_MAX_ACTIVE_SIZE": int,
}
_SWITCHES = (
    "AUTOTHROTTLE_ENABLED",
    "COMPRESSION_ENABLED",
    "COOKIES_ENABLED",
    "RETRY_ENABLED",
    "ROBOTSTXT_OBEY",
)


def read_config(
    settings: BaseSettings, conf: str | None, defines: Sequence[str] = ()
) -> tuple[Config, list[str]]:
    """Our properties, from the settings that someone has chosen and the conf folder."""
    _check(settings)
    chosen = {name: priority for name in settings if (priority := settings.getpriority(name) or 0) > 0}
    typed = SETTINGS_PRIORITIES["spider"]
    project = {str(name): settings[name] for name, priority in chosen.items() if priority < typed}
    overrides = {str(name): settings[name] for name, priority in chosen.items() if priority >= typed}
    config, warnings = load_config(conf=conf, project=project, overrides=overrides, defines=defines)
    if not settings.getbool("RETRY_ENABLED"):
        config = replace(config, retry_times=0)
    # robots.txt must be read for the name that servers see.
    for name in ("USER_AGENT", "ROBOTSTXT_USER_AGENT"):
        shown = str(settings[name] or "") if name in chosen else ""
        if shown.partition("/")[0] != config.agent_name and (match := _COMPATIBLE.search(shown)):
            if config.agent_name == Config().agent_name:
                config = replace(config, agent_name=match[1] or match[2])
            else:
                config = replace(config, robots_agents=(*config.robots_agents, match[1] or match[2]))
    return config, warnings


def _check(settings: BaseSettings) -> None:
    for name, kind in _NUMBERS.items():
        try:
            kind(settings[name])
        except (TypeError, ValueError):
            raise InputError(f"{name} is {settings[name]!r}, but must be a number") from None
    for name in (*_SWITCHES, *list(OPTIONAL.values())[1:]):
        try:
            settings.getbool(name)
        except ValueError:
            raise InputError(f"{name} is {settings[name]!r}, but must be true or false") from None
    for name in ("DEFAULT_REQUEST_HEADERS", "DOWNLOADER_MIDDLEWARES", "ITEM_PIPELINES", "DOWNLOAD_HANDLERS"):
        if not isinstance(settings[name], BaseSettings | dict):
            try:
                settings.getdict(name)
            except (TypeError, ValueError):
                raise InputError(f"{name} must be a JSON object") from None
    if (settings["HTTPAUTH_USER"] or settings["HTTPAUTH_PASS"]) and not settings["HTTPAUTH_DOMAIN"]:
        raise InputError("HTTPAUTH_USER needs HTTPAUTH_DOMAIN, or every site would be sent the password")
