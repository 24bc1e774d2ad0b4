"""Keeps a crawl that is logged in from following logout, delete and edit links."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from scrapy.utils.url import url_is_from_any_domain

from nutchscrapy.components.logins.logout_links import is_logout_or_delete
from nutchscrapy.config import Config
from nutchscrapy.fetch import outcomes
from nutchscrapy.fetch.tasks import AwaitedTask
from nutchscrapy.urls.engine_links import ACTION, ACTION_RULE

if TYPE_CHECKING:
    from nutchscrapy.fetch.tasks import Task

# The meta key that is true for a request of login()'s.
FOR_LOGIN = "_for_login"


def harm_of(url: str, config: Config) -> str | None:
    """Why a visitor who is logged in must not open the URL, if there is a reason."""
    if config.skip_logout_links and is_logout_or_delete(url):
        return "skipped as a logout or delete link (http.auth.skip.logout)"
    if config.skip_action_links and any(ACTION_RULE.pattern.found_in_each([url])):
        return f"skipped as {ACTION}"
    return None


class LogoutGuard:
    def __init__(
        self, config: Config, is_logged_in_to: Callable[[str], bool] | None, basic_domain: str | None
    ) -> None:
        """`basic_domain` is where Scrapy's own middleware sends a password; empty for everywhere."""
        self._is_logged_in_to, self._basic_domain = is_logged_in_to, basic_domain
        self._config = config

    def __call__(self, task: Task) -> outcomes.Outcome | None:
        if isinstance(task, AwaitedTask) and task.is_deliberate:
            return None
        reason = self.is_inside(task.url) and harm_of(task.url, self._config)
        return outcomes.skipped(reason) if reason else None

    def is_inside(self, url: str) -> bool:
        """Whether the crawl is logged in to the URL's site."""
        if (domain := self._basic_domain) is not None and (
            not domain or url_is_from_any_domain(url, [domain])
        ):
            return True
        return bool(self._is_logged_in_to and self._is_logged_in_to(url))
