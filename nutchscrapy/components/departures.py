"""Tells a user who has chosen something of Scrapy's that works differently here."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from scrapy import signals
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings

from nutchscrapy.components import scrapy_private
from nutchscrapy.components.compatibility import META_KEYS, SETTINGS, SIGNALS, Kind, by_name
from nutchscrapy.errors import InputError

if TYPE_CHECKING:
    from scrapy import Request
    from scrapy.crawler import Crawler

logger = logging.getLogger("nutchscrapy")

_LINE = "%s works differently here. %s"
# A converted RedisSpider names these, whose work the crawl does itself.
_REPLACED = ("scrapy_redis.", "nutchscrapy.")


def check_settings(settings: BaseSettings, *, has_callbacks: bool) -> None:
    """Before we change them."""
    kinds = (Kind.DIFFERENT, Kind.REFUSED, *(() if has_callbacks else (Kind.CALLBACKS_ONLY,)))
    for name, rule in by_name(SETTINGS, *kinds).items():
        priority, value = settings.getpriority(name) or 0, settings[name]
        if not priority or value == getattr(default_settings, name, None) or str(value).startswith(_REPLACED):
            continue
        # An add-on may bring a fingerprinter that tells only its own requests apart.
        if rule.kind is Kind.REFUSED and has_callbacks and priority > SETTINGS_PRIORITIES["addon"]:
            raise InputError(f"{name} cannot be used with this spider. {rule.reason}")
        logger.warning(_LINE, name, rule.reason)


def check_signals(crawler: Crawler) -> None:
    for name, rule in by_name(SIGNALS, Kind.DIFFERENT).items():
        listeners = scrapy_private.listeners(crawler, getattr(signals, name))
        if any(_is_users(listener) for listener in listeners):
            logger.warning(_LINE, f"The signal {name}", rule.reason)


def _is_users(listener: object) -> bool:
    return not getattr(listener, "__module__", "").startswith(("scrapy.", "nutchscrapy."))


class MetaCheck:
    """Speaks of each key once."""

    def __init__(self) -> None:
        self._unsaid = by_name(META_KEYS, Kind.DIFFERENT)

    def __call__(self, request: Request) -> None:
        for name in self._unsaid.keys() & request.meta.keys():
            logger.warning(_LINE, f"The meta key {name}", self._unsaid.pop(name).reason)
