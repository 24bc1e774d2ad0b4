"""What every spider of ours shares. Scrapy imports this for any command, so the heavy parts load late."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from scrapy import Spider
from scrapy.settings import SETTINGS_PRIORITIES

if TYPE_CHECKING:
    from scrapy.crawler import Crawler
    from scrapy.settings import BaseSettings

    from nutchscrapy.components.wiring import Parts
    from nutchscrapy.crawl.driver import Driver

logger = logging.getLogger("nutchscrapy")

# The setting that holds the `name=value` strings of the command line's -D.
DEFINES = "NUTCHSCRAPY_DEFINES"
# The setting that is true in the further processes of `-a workers=N`.
IS_MEMBER = "NUTCHSCRAPY_MEMBER"
# The setting that is true for the `worker` command, which begins no run of its own.
ONLY_JOINS = "NUTCHSCRAPY_ONLY_JOINS"
# A project's settings and `-s` win over these.
_DEFAULTS = {
    "AUTOTHROTTLE_ENABLED": True,
    "COOKIES_ENABLED": False,
    "DOWNLOAD_DELAY_JITTER": 0,
    "REMOTE_CONTROL_ENABLED": False,
    "RESPONSE_MAX_ACTIVE_SIZE": 0,
    "ROBOTSTXT_OBEY": True,
    "TELNETCONSOLE_ENABLED": False,
}
_OLD_ATTRIBUTES = {
    "download_delay": "DOWNLOAD_DELAY",
    "download_maxsize": "DOWNLOAD_MAXSIZE",
    "download_timeout": "DOWNLOAD_TIMEOUT",
    "download_warnsize": "DOWNLOAD_WARNSIZE",
    "max_concurrent_requests": "CONCURRENT_REQUESTS_PER_DOMAIN",
    "user_agent": "USER_AGENT",
}
_QUIET = {
    "LOG_LEVEL": "INFO",
    "LOG_LEVELS": {"scrapy": "WARNING", "scrapy-playwright": "WARNING"},
    "LOG_VERSIONS": [],
}


class SpiderFeatures(NamedTuple):
    """How much of a Scrapy spider it is."""

    # Whether it has a start or callbacks of its own, whose Requests we must catch.
    is_custom: bool = False
    has_callbacks: bool = False
    follows_outlinks: bool = False
    # Whether it seems to have callbacks that only its start() names, which is known once that has run.
    may_have_callbacks: bool = False
    # Whether its run is a pass, if it has callbacks.
    wants_pass: bool = False
    keeps_cookies: bool = False
    has_allowed_domains: bool = False
    # Whether it has a login(), and whether it or `is_logged_out` must be given responses.
    has_login: bool = False
    judges_logins: bool = False

    @property
    def calls_back(self) -> bool:
        return self.has_callbacks or self.may_have_callbacks


class DrivenSpider(Spider):
    """A spider whose requests come from fetch lists."""

    # As in scrapy-redis: the Redis key that feeds it URLs. With one, it waits for more when nothing is due.
    redis_key: str | None = None
    _nutch_driver: Driver
    _nutch_parts: Parts

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        # Scrapy's own lines come back with -L, or with a project's LOG_LEVEL of DEBUG.
        priority = settings.getpriority("LOG_LEVEL") or 0
        is_verbose = priority >= SETTINGS_PRIORITIES["cmdline"] or (
            priority and settings["LOG_LEVEL"] == "DEBUG"
        )
        settings.setdict(_DEFAULTS if is_verbose else _DEFAULTS | _QUIET, "addon")
        super().update_settings(settings)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        from nutchscrapy.crawl.chosen_settings import read_config
        from nutchscrapy.crawl.driver import Driver
        from nutchscrapy.steps.job import explained

        driver = spider = None
        try:
            spider = cls._nutch_create(crawler, *args, **kwargs)
            # Scrapy reads it once, so a filter() will do there.
            if isinstance(domains := getattr(spider, "allowed_domains", None), Iterator):
                vars(spider)["allowed_domains"] = list(domains)
            # Scrapy reads these only after this method, and we need them now.
            for attribute, name in _OLD_ATTRIBUTES.items():
                if hasattr(spider, attribute):
                    crawler.settings.set(name, getattr(spider, attribute), SETTINGS_PRIORITIES["spider"] - 1)
            config, warnings = read_config(
                crawler.settings, spider._nutch_conf_folder(), crawler.settings.get(DEFINES, ())
            )
            for warning in () if crawler.settings.getbool(IS_MEMBER) else warnings:
                logger.warning("%s", warning)
            spider._nutch_driver = driver = Driver(crawler, config, spider._nutch_features(), spider)
            spider._nutch_parts = driver.parts
            driver.work = spider._nutch_plan(driver)
        except Exception as error:
            if driver:
                driver.release()
            elif spider:
                spider._nutch_resources.close()
            if known := explained(error):
                logger.error("%s", known)
                _spare_the_traceback()
            raise
        return spider

    @classmethod
    def _nutch_create(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        return super().from_crawler(crawler, *args, **kwargs)

    def make_request_from_data(self, data: bytes) -> Any:
        """As in scrapy-redis: the Request, or Requests, for an entry of the Redis key."""
        from nutchscrapy.crawl.cluster.start_urls import request_from

        return request_from(self, data)

    @cached_property
    def _nutch_resources(self) -> ExitStack:
        """What is released when the crawl ends."""
        return ExitStack()

    def _nutch_allowed_hosts(self) -> frozenset[str]:
        from nutchscrapy.urls.allowed import as_hosts

        return as_hosts(tuple(getattr(self, "allowed_domains", None) or ()))

    def _nutch_features(self) -> SpiderFeatures:
        return SpiderFeatures()

    def _nutch_conf_folder(self) -> str | None:
        return None

    def _nutch_plan(self, driver: Driver) -> Callable[[], Awaitable[bool]]:
        """Take the locks that the work needs, and return it."""
        raise NotImplementedError


def _spare_the_traceback() -> None:
    """Scrapy exits 1 without looking at the crawl's task, so asyncio would print its exception."""
    with suppress(RuntimeError):
        if task := asyncio.current_task():
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
