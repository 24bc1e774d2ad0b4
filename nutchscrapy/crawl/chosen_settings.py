"""Our properties, from the Scrapy settings that someone has chosen. It imports none of the fetcher."""

from __future__ import annotations

from collections.abc import Sequence

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from nutchscrapy.config import Config
from nutchscrapy.config.scrapy_settings import load_settings

OPTIONAL = {
    "httpauth": "HTTPAUTH_USER",
    "jsonvalidation": "JSONVALIDATION_ENABLED",
    "cookies": "COOKIES_ENABLED",
    "httpcache": "HTTPCACHE_ENABLED",
    "telnet": "TELNETCONSOLE_ENABLED",
    "remote_control": "REMOTE_CONTROL_ENABLED",
}


def read_config(
    settings: BaseSettings, conf: str | None, defines: Sequence[str] = ()
) -> tuple[Config, list[str]]:
    """Our properties, from the settings that someone has chosen and the conf folder."""
    chosen = {name: priority for name in settings if (priority := settings.getpriority(name) or 0) > 0}
    typed = SETTINGS_PRIORITIES["spider"]
    project = {str(name): settings[name] for name, priority in chosen.items() if priority < typed}
    overrides = {str(name): settings[name] for name, priority in chosen.items() if priority >= typed}
    return load_settings(project, overrides, conf=conf, defines=defines)
