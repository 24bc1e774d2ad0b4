"""Makes Scrapy's settings and our properties agree, and puts our components in place."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from scrapy.settings import BaseSettings

from nutchscrapy.components import scrapy_private
from nutchscrapy.components.rendering import browser_pattern, renders_shells
from nutchscrapy.components.requests import SEED_HEADERS
from nutchscrapy.components.stored_requests import CREDENTIAL_NAME
from nutchscrapy.config import Config
from nutchscrapy.config.plugin_ids import is_included
from nutchscrapy.config.properties import PROPERTIES
from nutchscrapy.crawl.chosen_settings import OPTIONAL
from nutchscrapy.crawl.spider import SpiderFeatures
from nutchscrapy.version import __version__

_SECRET_SETTING = re.compile("_PASS(WORD)?$|_SECRET|_TOKEN$|^REDIS_URL$")
_HANDLER = "nutchscrapy.components.handler.NutchDownloadHandler"
_DATA_HANDLER = "scrapy.core.downloader.handlers.datauri.DataURIDownloadHandler"
_REDIS_PIPELINE = "scrapy_redis.pipelines.RedisPipeline"
_LOGIN_MIDDLEWARES = {
    "nutchscrapy.components.logins.expiry.ExpiryMiddleware": 650,
    "nutchscrapy.components.logins.headers.CredentialsMiddleware": 950,
}
# The frontier and the handler do these jobs, politely and within limits.
_REPLACED = ("robotstxt", "retry", "httpcompression", "stats", "downloadtimeout")
# A listed page has no password in its URL, and the handler gives it these headers. Each costs time.
_FOR_OWN_REQUESTS = ("defaultheaders", "uriuserinfo", "useragent")


def apply(settings: BaseSettings, config: Config, features: SpiderFeatures, *, logs_in: bool = False) -> None:
    browser_pattern(settings)
    renders_shells(settings)
    # Our handler gives scrapy-playwright the requests that ask for it, and keeps the others.
    own_handlers = {
        scheme: handler
        for scheme, handler in settings.getdict("DOWNLOAD_HANDLERS").items()
        if "scrapy_playwright." not in str(handler)
    }
    for field, described in PROPERTIES.items():
        if not described.setting.startswith("NUTCH_"):
            _force(settings, described.setting, getattr(config, field))
    if not settings.getpriority("USER_AGENT") or not settings["USER_AGENT"]:
        _force(settings, "USER_AGENT", user_agent(config))
    settings.set("AUTOTHROTTLE_START_DELAY", config.delay, "addon")
    settings.set("AUTOTHROTTLE_TARGET_CONCURRENCY", config.queue_concurrency, "addon")
    _confine_credentials(settings)
    _hide_secrets(settings)
    _adapt_scrapy_redis(settings)
    _force(settings, "DOWNLOADER", "nutchscrapy.components.downloader.NutchDownloader")
    _force(settings, "DOWNLOADER_MIDDLEWARE_RESPONSE_EXCEPTIONS", True)
    _force(settings, "SCHEDULER", "nutchscrapy.components.scheduler.NutchScheduler")
    # Set in the _BASE tables, which `scrapy crawl` does not lay the project's settings over again.
    _force(settings, "DOWNLOAD_HANDLERS_BASE", {})
    handlers = {"http": _HANDLER, "https": _HANDLER, "data": _DATA_HANDLER, "ftp": None, "ftps": None}
    if is_included("protocol-file", config):
        handlers["file"] = "nutchscrapy.components.files.FileDownloadHandler"
        # Files have no host, which is their slot's name.
        _force(settings, "DOWNLOAD_SLOTS", {**settings.getdict("DOWNLOAD_SLOTS"), "": {"delay": 0}})
    _force(settings, "DOWNLOAD_HANDLERS", handlers | own_handlers)
    settings.set("COOKIES_ENABLED", features.keeps_cookies or logs_in, "addon")
    if settings.getbool("COOKIES_ENABLED"):
        scrapy_private.keep_suffix_list_offline()
    unused = [module for module, switch in OPTIONAL.items() if not _is_on(settings, switch)]
    added = {
        "nutchscrapy.components.middleware.FrontierMiddleware": 1,
        "nutchscrapy.components.stats.WireStats": 850,
        **(_LOGIN_MIDDLEWARES if logs_in else {}),
    }
    if features.is_custom or features.has_login:
        # Any of its requests may bring a password of its own.
        unused = [module for module in unused if module != "httpauth"]
        added["nutchscrapy.components.spider_middleware.DecodableMiddleware"] = 585
    if features.is_custom:
        added["nutchscrapy.components.stored_copies.StoredCopyMiddleware"] = 999
        scrapy_private.remember_links()
    if features.is_custom and settings.getbool("COOKIES_ENABLED"):
        added["nutchscrapy.components.cookie_session.CookieSessionMiddleware"] = 690
    is_spiders_own = features.is_custom or features.judges_logins
    tables = (settings.getdict(name).values() for name in ("DOWNLOADER_MIDDLEWARES", "ITEM_PIPELINES"))
    has_own_parts = own_handlers or any(rank is not None for ranks in tables for rank in ranks)
    unused += [*_REPLACED, *(() if is_spiders_own or has_own_parts else _FOR_OWN_REQUESTS)]
    if not (is_spiders_own or features.has_allowed_domains):
        unused.append("offsite")
    _prune(settings, "DOWNLOADER_MIDDLEWARES_BASE", unused, added)
    _prune(settings, "EXTENSIONS_BASE", [*unused, "logstats", "feedexport"], _feed_extension(settings))
    catcher = {"nutchscrapy.components.spider_middleware.RequestsMiddleware": 1}
    _force(
        settings,
        "SPIDER_MIDDLEWARES_BASE",
        settings.getdict("SPIDER_MIDDLEWARES_BASE") | catcher,
    )
    if not features.has_callbacks:
        settings.set("LOG_FORMATTER", "nutchscrapy.components.log_formatter.PageLogFormatter", "addon")
        safe_csv = {"csv": "nutchscrapy.components.exporters.PageCsvExporter"}
        _force(settings, "FEED_EXPORTERS_BASE", settings.getdict("FEED_EXPORTERS_BASE") | safe_csv)


def user_agent(config: Config) -> str:
    product = f"{config.agent_name}/{config.agent_version or __version__}"
    details = "; ".join(filter(None, (config.agent_description, config.agent_url, config.agent_email)))
    return f"{product} ({details})" if details else product


def _feed_extension(settings: BaseSettings) -> dict[str, int]:
    feeds = settings.getdict("FEEDS")
    if not any("://" in str(uri) and not str(uri).startswith("file:") for uri in feeds):
        settings.set("FEED_MODE", "append", "addon")
    is_replaced = any("FeedExporter" in str(extension) for extension in settings.getdict("EXTENSIONS"))
    return {"nutchscrapy.components.exporters.CheckedFeedExporter": 0} if feeds and not is_replaced else {}


def _confine_credentials(settings: BaseSettings) -> None:
    """Scrapy would send a credential among the default headers to every host."""
    headers = {
        _text(name).title(): _text(value)
        for name, value in settings.getdict("DEFAULT_REQUEST_HEADERS").items()
        if value
    }
    secret = {name: value for name, value in headers.items() if CREDENTIAL_NAME.search(name)}
    _force(
        settings,
        "DEFAULT_REQUEST_HEADERS",
        {name: value for name, value in headers.items() if name not in secret},
    )
    _force(settings, SEED_HEADERS, secret)


def _adapt_scrapy_redis(settings: BaseSettings) -> None:
    pipelines = settings.getdict("ITEM_PIPELINES")
    if (rank := pipelines.get(_REDIS_PIPELINE)) is not None:
        ours = {_REDIS_PIPELINE: None, "nutchscrapy.crawl.cluster.pipeline.RedisPipeline": rank}
        _force(settings, "ITEM_PIPELINES", {})
        settings["ITEM_PIPELINES"].update(pipelines | ours, "cmdline")
    # It blocks the event loop at every count, and fails as the spider closes.
    if "RedisStatsCollector" in str(settings["STATS_CLASS"]):
        _force(settings, "STATS_CLASS", "scrapy.statscollectors.MemoryStatsCollector")


class _Secret(str):
    def __repr__(self) -> str:
        return "<hidden>"


def _hide_secrets(settings: BaseSettings) -> None:
    """Scrapy logs every setting that someone has changed."""
    for name in list(map(str, settings)):
        if _SECRET_SETTING.search(name) and settings.getpriority(name) and isinstance(settings[name], str):
            _force(settings, name, _Secret(settings[name]))


def _text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _is_on(settings: BaseSettings, name: str) -> bool:
    return bool(settings[name]) if name == "HTTPAUTH_USER" else settings.getbool(name)


def _prune(settings: BaseSettings, name: str, modules: Sequence[str], added: dict[str, int]) -> None:
    # Removed, not set to None, for which Scrapy would still import them.
    kept = {path: rank for path, rank in settings.getdict(name).items() if path.split(".")[-2] not in modules}
    _force(settings, name, kept | added)


def _force(settings: BaseSettings, name: str, value: Any) -> None:
    if name in settings:
        del settings[name]
    settings.set(name, BaseSettings(value) if isinstance(value, dict) else value, "cmdline")
