"""Runs a piece of work, such as a crawl's rounds, for as long as Scrapy's engine does, and no longer."""

from __future__ import annotations

import asyncio
import gc
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from scrapy import signals
from scrapy.core.engine import EngineState
from scrapy.settings import default_settings

from nutchscrapy import clock
from nutchscrapy.components import departures
from nutchscrapy.components.callbacks import Callbacks
from nutchscrapy.components.engine import ScrapyEngine
from nutchscrapy.components.pipeline import PagePipeline
from nutchscrapy.components.wiring import Parts
from nutchscrapy.config import Config
from nutchscrapy.crawl import scrapy_settings
from nutchscrapy.crawl.spider import IS_MEMBER
from nutchscrapy.fetch.engine import SpiderNeeds
from nutchscrapy.fetch.fetcher import Fetcher
from nutchscrapy.fetch.stopping import Interrupted
from nutchscrapy.net.tls import TLS_SETTINGS, tls_context
from nutchscrapy.scoring.schedules import schedule_for
from nutchscrapy.steps.job import Job, explained

if TYPE_CHECKING:
    from scrapy.crawler import Crawler

    from nutchscrapy.components.logins.session import Session
    from nutchscrapy.crawl.spider import DrivenSpider, SpiderFeatures

logger = logging.getLogger("nutchscrapy")

LOGINS = "NUTCHSCRAPY_LOGINS"
# Seconds that requests in flight get to finish after Ctrl-C.
_GRACE = 2.0
_WATCH_SECONDS = 0.25
_START_SECONDS = 0.002
_LONGEST_PAUSE_IN_A_PASS = 120


class Driver:
    """`work` returns whether all went well."""

    def __init__(
        self, crawler: Crawler, config: Config, features: SpiderFeatures, spider: DrivenSpider
    ) -> None:
        self.crawler, self.features = crawler, features
        if features.calls_back and not features.follows_outlinks:
            config = _as_scrapy_would(config)
        is_pass = features.calls_back and features.wants_pass
        config = _for_a_pass(config) if is_pass else config
        self.resources = spider._nutch_resources
        self.work: Callable[[], Awaitable[bool]]
        if (
            config.ca_file
            or config.client_certificate
            or any(map(crawler.settings.getpriority, TLS_SETTINGS))
        ):
            tls_context(config, crawler.settings)
        schedule_for(config)  # a wrong name must not wait for the first updatedb
        obeys_robots = crawler.settings.getbool("ROBOTSTXT_OBEY")
        needs = SpiderNeeds(
            features.has_callbacks, features.follows_outlinks, obeys_robots, spider._nutch_allowed_hosts
        )
        self.fetcher = Fetcher(Job(config), ScrapyEngine(crawler), needs)
        if is_pass:
            self.fetcher.servers.oldest_rules = clock.now()
        self.callbacks = Callbacks(crawler, self.fetcher)
        self.pipeline = PagePipeline(crawler, self.fetcher, self.callbacks)
        self.session = self._session(config, spider)
        self.parts = Parts(self.fetcher, self.callbacks, self.pipeline, self.session)
        self.is_logged_in_to: Callable[[str], bool] = lambda _: False
        self._guard_logout(self.session, spider)
        if not crawler.settings.getbool(IS_MEMBER):
            departures.check_settings(crawler.settings, has_callbacks=features.is_custom)
        scrapy_settings.apply(crawler.settings, config, features, logs_in=bool(self.session))
        self._task: asyncio.Task[None] | None = None
        self._has_failed = self._is_done = False
        crawler.signals.connect(self._opened, signals.engine_started)
        crawler.signals.connect(self._closed, signals.spider_closed)
        crawler.signals.connect(self._stopped, signals.engine_stopped)

    def _session(self, config: Config, spider: object) -> Session | None:
        given, has_hook = self.crawler.settings[LOGINS], self.features.has_login
        has_own = bool(getattr(spider, "logins", None))
        if not (given or has_hook or has_own or config.conf_dir or config.auth_file != Config().auth_file):
            return None
        from nutchscrapy.components.logins.auth_file import read_auth_file
        from nutchscrapy.components.logins.credentials import read_logins
        from nutchscrapy.components.logins.session import Session

        from_file, warnings = read_auth_file(config)
        for warning in warnings:
            logger.warning("%s", warning)
        logins = read_logins(given, LOGINS) + from_file
        if not (logins or has_hook or has_own):
            return None
        judges = self.features.judges_logins
        session = Session(
            self.crawler, self.fetcher, self.callbacks, logins, has_hook=has_hook, spider_judges=judges
        )
        session.read_spider_logins(spider)
        return session

    def _guard_logout(self, session: Session | None, spider: object) -> None:
        settings, domain = self.crawler.settings, None
        if getattr(spider, "http_user", None):
            domain = getattr(spider, "http_auth_domain", None) or ""
        elif settings["HTTPAUTH_USER"] or settings["HTTPAUTH_PASS"]:
            domain = settings["HTTPAUTH_DOMAIN"]
        if session or domain is not None:
            from nutchscrapy.components.logins.logout_guard import LogoutGuard

            guard = LogoutGuard(self.fetcher.config, session.is_logged_in_to if session else None, domain)
            self.is_logged_in_to = guard.is_inside
            self.fetcher.politeness.add_check(guard)

    def _opened(self) -> None:
        departures.check_signals(self.crawler)
        self._task = asyncio.create_task(self._run())

    async def _run(self) -> None:
        while self.crawler.engine.state is EngineState.STARTING:  # until the signal's other handlers end
            await asyncio.sleep(_START_SECONDS)
        watcher = asyncio.create_task(self._hurry_closing())
        thresholds = gc.get_threshold()
        # Each page makes thousands of short-lived objects and hardly a cycle.
        gc.freeze()
        gc.set_threshold(50_000, 20, 100)
        cleanly = False
        try:
            self._has_failed = not await self.work()
            if session := self.session:
                self._has_failed |= session.has_failed
            cleanly = True
        except Exception as error:
            self._has_failed = True
            cleanly = isinstance(error, Interrupted)
            self._report(error)
        try:
            await self.fetcher.resolver.close()
            if cleanly:
                await self.fetcher.hosts.note_clean_stop()
        except Exception as error:
            self._report(error)
        gc.set_threshold(*thresholds)
        gc.unfreeze()
        self._is_done = True
        if self.crawler.engine.running:
            reason = "error" if self._has_failed else self.callbacks.finish_reason
            closing = self.crawler.engine.close_spider_async(
                reason=reason, error=self._has_failed, mode="fast"
            )
            self._closing = asyncio.create_task(closing)
        watcher.cancel()

    def _report(self, error: Exception) -> None:
        self._has_failed = True
        if isinstance(error, Interrupted) or self.fetcher.stop.is_interrupted:
            logger.warning("Stopped. Run the same command to go on from here.")
        elif known := explained(error):
            logger.error("%s", known)
        else:
            logger.error("The crawl failed", exc_info=error)

    async def _hurry_closing(self) -> None:
        """Scrapy would wait for the slowest download, and has no signal for when it begins to close."""
        engine = self.crawler.engine
        while engine.running:
            await asyncio.sleep(_WATCH_SECONDS)
        await asyncio.sleep(_GRACE)
        await asyncio.shield(engine.close_spider_async(mode="fast"))

    async def _closed(self, reason: str, error: bool = False) -> None:
        if self._task and not self._is_done:
            self.fetcher.stop.close(reason, is_error=error)
            await self._task
        self.release()

    def release(self) -> None:
        self.fetcher.close()
        self.resources.close()

    def _stopped(self) -> None:
        if self._has_failed:
            self.crawler.stats.set_value("finish_reason_error", True)


def _for_a_pass(config: Config) -> Config:
    """What a pass sets aside is missing from today's items, so it is more patient with a host."""
    if config.max_failures == Config().max_failures:
        config = replace(config, max_failures=-1)
    if config.max_crawl_delay == Config().max_crawl_delay:
        config = replace(config, max_crawl_delay=_LONGEST_PAUSE_IN_A_PASS)
    return config


def _as_scrapy_would(config: Config) -> Config:
    """A spider means the URL that it asks for, and waits as long as Scrapy does. A user's choices hold."""
    rules = {"urlfilter-regex": config.url_filter_file, "urlnormalizer-regex": config.normalizer_file}
    unwanted = [
        name for name, file in rules.items() if not (config.conf_dir and (config.conf_dir / file).exists())
    ]
    config = replace(config, plugin_excludes="|".join(filter(None, (config.plugin_excludes, *unwanted))))
    if config.time_limit == Config().time_limit:
        config = replace(config, time_limit=default_settings.DOWNLOAD_TIMEOUT)
    if config.http_timeout == Config().http_timeout and config.time_limit > 0:
        config = replace(config, http_timeout=int(config.time_limit * 1000))
    return config
