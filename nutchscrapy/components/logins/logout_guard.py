"""Keeps a crawl that is logged in from following logout and delete links."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from scrapy.utils.url import url_is_from_any_domain

from nutchscrapy.components.logins.logout_links import is_logout_or_delete
from nutchscrapy.fetch import outcomes
from nutchscrapy.fetch.tasks import AwaitedTask

if TYPE_CHECKING:
    from nutchscrapy.fetch.tasks import Task

# The meta key that is true for a request of login()'s.
FOR_LOGIN = "_for_login"


class LogoutGuard:
    def __init__(self, is_logged_in_to: Callable[[str], bool] | None, basic_domain: str | None) -> None:
        """`basic_domain` is where Scrapy's own middleware sends a password; empty for everywhere."""
        self._is_logged_in_to, self._basic_domain = is_logged_in_to, basic_domain

    def __call__(self, task: Task) -> outcomes.Outcome | None:
        if isinstance(task, AwaitedTask) and task.is_deliberate:
            return None
        if self.is_inside(task.url) and is_logout_or_delete(task.url):
            return outcomes.skipped("skipped as a logout or delete link (http.auth.skip.logout)")
        return None

    def is_inside(self, url: str) -> bool:
        """Whether the crawl is logged in to the URL's site."""
        if (domain := self._basic_domain) is not None and (
            not domain or url_is_from_any_domain(url, [domain])
        ):
            return True
        return bool(self._is_logged_in_to and self._is_logged_in_to(url))
