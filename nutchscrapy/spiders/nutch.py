"""`NutchSpider`, the base of custom spiders, and the `nutch` spider itself."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, ClassVar, Self

from scrapy import signals
from scrapy.spiders import CrawlSpider, CSVFeedSpider, Rule, SitemapSpider, Spider, XMLFeedSpider

from nutchscrapy.crawl.spider import IS_MEMBER, ONLY_JOINS, DrivenSpider, SpiderFeatures, logger
from nutchscrapy.errors import InputError, LockedError, suggestion

if TYPE_CHECKING:
    from scrapy.crawler import Crawler
    from scrapy.http import Response

    from nutchscrapy.crawl.arguments import Arguments
    from nutchscrapy.crawl.driver import Driver
    from nutchscrapy.crawl.workers.spider_spec import SpiderSpec


class NutchSpider(DrivenSpider):
    """A Scrapy spider with a crawldb. With no callbacks it follows every link and yields each page."""

    # Whether a spider with callbacks also follows the links that it yields no Request for.
    follow_outlinks: bool = False
    # As the setting NUTCHSCRAPY_LOGINS. It is read again after each login(), which may have got a token.
    logins: Mapping[str, Mapping[str, Any]] | str | None = None
    # The default of `-a refetch`: "all", "due" or an age such as "1d".
    refetch: str | None = None
    # Whether an unknown `-a` argument is an attribute, as in Scrapy, or a mistake.
    _nutch_takes_any_argument: ClassVar[bool] = True
    _nutch_arguments: Arguments
    _nutch_spec: SpiderSpec | None = None
    # Where a pass goes while a run of the spider with other arguments has its default folder.
    _nutch_spare_folder: str | None = None

    @classmethod
    def _nutch_instance(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        """So that changing the base class is all it takes, whichever of Scrapy's it was."""
        if (base := _former_base(cls, cls)) is None:
            try:
                spider = super()._nutch_create(crawler, *args, **kwargs)
            except AttributeError as error:
                # An __init__ that sets its own rules compiles them.
                if issubclass(cls, CrawlSpider) or error.name not in vars(CrawlSpider):
                    raise
                base = CrawlSpider
            else:
                if (base := _former_base(cls, spider)) is None:
                    return spider
        mixed: Any = type(cls.__name__, (cls, base), {"__module__": cls.__module__})
        return mixed._nutch_instance(crawler, *args, **kwargs)  # type: ignore[no-any-return]

    @classmethod
    def _nutch_create(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        from nutchscrapy.components.rendering import RENDER
        from nutchscrapy.components.scrapy_private import request_robots_txt
        from nutchscrapy.crawl.arguments import NAMES, Arguments
        from nutchscrapy.crawl.passes import digest_of

        kwargs.pop("_job", None)  # Scrapyd's
        ours = {
            name: kwargs.pop(name)
            for name in list(kwargs)
            if name in NAMES or not cls._nutch_takes_any_argument
        }
        arguments = Arguments.parse(ours)
        if ours.get("render") is not None:
            crawler.settings.set(RENDER, ours["render"], "cmdline")
        for name in kwargs:
            # Any other argument is the spider's own, but a near miss of ours is likelier a slip.
            if (hint := suggestion(name, NAMES, cutoff=0.85)) and not hasattr(cls, name):
                logger.warning("-a %s is left to the spider%s", name, hint)
        shared = {name: value for name, value in ours.items() if _init_names(cls, name)}
        spider = cls._nutch_instance(crawler, *args, **kwargs, **shared)
        if isinstance(spider, SitemapSpider):
            crawler.signals.connect(request_robots_txt, signals.spider_opened)
        arguments = replace(arguments, own=digest_of(dict(enumerate(args)) | kwargs))
        spider._nutch_arguments = spider._nutch_with_refetch(arguments, ours.get("refetch"))
        if "dir" not in ours:
            ours["dir"] = spider._nutch_choose_folder(has_arguments=bool(args or kwargs))
            spider._nutch_arguments = replace(spider._nutch_arguments, dir=ours["dir"])
        if arguments.workers > 1 and not crawler.settings.getbool(IS_MEMBER):
            from nutchscrapy.crawl.workers.spider_spec import SpiderSpec

            spider._nutch_spec = SpiderSpec.of(crawler, ours | kwargs)
        return spider

    def is_logged_out(self, response: Response) -> bool | Awaitable[bool]:
        """Whether an answer from a site that the crawl is logged in to means that the session has ended."""
        from nutchscrapy.components.logins.expiry import ExpiryMiddleware

        expiry = self.crawler.get_downloader_middleware(ExpiryMiddleware)
        return expiry is not None and expiry.looks_logged_out(response)

    @property
    def crawl_dir(self) -> str:
        """The `dir` argument, for a pipeline or an extension that reads the crawl."""
        return self._nutch_arguments.dir

    def _nutch_with_refetch(self, arguments: Arguments, given: object) -> Arguments:
        from nutchscrapy.crawl.arguments import Arguments, switch
        from nutchscrapy.store.crawl import FOREVER

        chosen = self.refetch if given is None else given
        age = Arguments.parse({"refetch": chosen}).refetch
        if chosen is None:
            wants_pass = not (self.redis_key or switch("follow_outlinks", self.follow_outlinks))
        else:
            wants_pass = age == 0
        wants_pass &= arguments.depth != FOREVER
        # A class's "all" must not begin every interrupted pass again, as the argument does.
        is_implied = given is None and wants_pass and _has_callbacks(type(self))
        return replace(arguments, refetch=None if is_implied else age, wants_pass=wants_pass)

    def _nutch_choose_folder(self, *, has_arguments: bool) -> str:
        from nutchscrapy.crawl.default_folder import default_folder, folder_named

        if _is_borrowed(type(self)):
            return self._nutch_resources.enter_context(TemporaryDirectory(prefix="nutchscrapy-"))
        arguments = self._nutch_arguments
        if has_arguments and arguments.wants_pass and self._nutch_features().calls_back:
            self._nutch_spare_folder = folder_named(self.name, arguments.own)
        return default_folder(self.name, self._nutch_spare_folder, self._nutch_resources)

    def _nutch_conf_folder(self) -> str | None:
        return self._nutch_arguments.conf

    def _nutch_features(self) -> SpiderFeatures:
        from nutchscrapy.crawl.arguments import switch

        kind = type(self)
        has_callbacks = _has_callbacks(kind)
        has_own_start = kind.start is not Spider.start
        has_login = _takes_no_argument(getattr(self, "login", None)) and not _calls_login(kind)
        follows = switch("follow_outlinks", self.follow_outlinks)
        return SpiderFeatures(
            is_custom=has_callbacks or has_own_start or bool(getattr(self, "start_urls", None)),
            has_callbacks=has_callbacks or _is_borrowed(kind),
            follows_outlinks=follows,
            may_have_callbacks=has_own_start and _has_method_for_responses(kind),
            wants_pass=self._nutch_arguments.wants_pass,
            keeps_cookies=has_callbacks or has_own_start,
            has_allowed_domains=hasattr(self, "allowed_domains"),
            has_login=has_login,
            judges_logins=has_login or kind.is_logged_out is not NutchSpider.is_logged_out,
        )

    def _nutch_plan(self, driver: Driver) -> Callable[[], Awaitable[bool]]:
        arguments = self._nutch_arguments
        if arguments.index:
            from nutchscrapy.index.update import check_target

            check_target(driver.fetcher.config, arguments.index)
        if self._nutch_uses_redis() and not arguments.replay:
            from nutchscrapy.crawl.cluster.peer import Peer

            return Peer(driver, self, arguments, self._nutch_spec).run
        if self.settings.getbool(ONLY_JOINS):
            raise InputError("a worker needs the crawl's Redis, as in -s REDIS_URL=redis://10.0.0.5")
        if self.settings.getbool(IS_MEMBER):
            from nutchscrapy.crawl.workers.child import Child

            return Child(driver, arguments.dir).serve_parent
        from nutchscrapy.crawl.local import LocalRun

        try:
            return LocalRun(driver, self.name, arguments, self._nutch_spec).run
        except LockedError:
            if not self._nutch_spare_folder or self._nutch_spec or arguments.replay:
                raise
            logger.info("%s is in use, so this run is kept in %s", arguments.dir, self._nutch_spare_folder)
            self._nutch_arguments = replace(arguments, dir=self._nutch_spare_folder)
            return LocalRun(driver, self.name, self._nutch_arguments, None).run

    def _nutch_uses_redis(self) -> bool:
        return bool(self.redis_key or self.settings["REDIS_URL"] or self.settings["REDIS_HOST"])


def _former_base(kind: type[NutchSpider], spider: object) -> type[Spider] | None:
    """Scrapy's base class that the spider, a class or an instance, was written for and lacks."""
    if issubclass(kind, CrawlSpider | SitemapSpider | XMLFeedSpider | CSVFeedSpider):
        return None
    rules = getattr(spider, "rules", None)
    if isinstance(rules, list | tuple) and any(isinstance(rule, Rule) for rule in rules):
        return CrawlSpider
    if getattr(spider, "sitemap_urls", None) or hasattr(spider, "sitemap_rules"):
        return SitemapSpider
    if kind.parse is not Spider.parse:  # so the methods below are its own callbacks
        return None
    methods = {"parse_start_url": CrawlSpider, "parse_node": XMLFeedSpider, "parse_row": CSVFeedSpider}
    return next((base for name, base in methods.items() if hasattr(kind, name)), None)


def _is_borrowed(kind: type[NutchSpider]) -> bool:
    """`scrapy check`, `fetch` and `parse` put in a start() of their own, which is no part of the crawl."""
    return kind.start.__module__.startswith("scrapy.commands.")


def _has_callbacks(kind: type[NutchSpider]) -> bool:
    from nutchscrapy.components.scrapy_private import overrides_default_callback

    return issubclass(kind, SitemapSpider) or overrides_default_callback(kind)


def _init_names(kind: type, parameter: str) -> bool:
    """Whether the spider's __init__ has this parameter, or hands it on to a base class that has."""
    for base in kind.__mro__:
        if inspect.isfunction(init := vars(base).get("__init__")):
            parameters = inspect.signature(init).parameters
            if parameter in parameters:
                return True
            if not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
                break
    return False


def _has_method_for_responses(kind: type[NutchSpider]) -> bool:
    methods = inspect.getmembers_static(kind, inspect.isfunction)
    return any(
        list(inspect.signature(method).parameters)[1:2] in (["response"], ["resp"], ["res"], ["r"])
        for name, method in methods
        if not hasattr(NutchSpider, name)
    )


def _takes_no_argument(method: Any) -> bool:
    """Many a Scrapy spider has a callback named login(response), which is no hook."""
    try:
        inspect.signature(method).bind()
    except (TypeError, ValueError):
        return False
    return True


def _calls_login(kind: type[NutchSpider]) -> bool:
    """A login() that the spider calls itself is its own helper, and no hook."""
    for name, method in inspect.getmembers_static(kind, inspect.isfunction):
        with suppress(OSError):  # there is no source
            if name != "login" and "self.login(" in inspect.getsource(method):
                return True
    return False


class Nutch(NutchSpider):
    name = "nutch"
    _nutch_takes_any_argument = False
