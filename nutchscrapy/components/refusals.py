"""The exceptions with which we refuse a request inside Scrapy, and the outcome that each stands for."""

from __future__ import annotations

from scrapy.exceptions import IgnoreRequest, StopDownload

from nutchscrapy.components.download_options import TooLarge
from nutchscrapy.components.watchdog import CallbackTimeout
from nutchscrapy.fetch import outcomes
from nutchscrapy.fetch.outcomes import Outcome
from nutchscrapy.fetch.tasks import Refusal
from nutchscrapy.status import IGNORED


class Deferral(IgnoreRequest):
    """A request that cannot be sent in this round, since its host is set aside or the crawl is stopping."""


class LeftDue(Deferral):
    """An answer that says nothing about its page, which waits for the next run."""


class Skipped(IgnoreRequest):
    """A URL that we will not fetch, now or later."""


def raise_if(refusal: Refusal | None) -> None:
    if refusal:
        raise (IgnoreRequest if refusal.is_final else Deferral)(refusal.reason)


def outcome_of(error: BaseException) -> Outcome:
    if isinstance(error, Skipped):
        return outcomes.skipped(str(error))
    if isinstance(error, LeftDue | CallbackTimeout):
        return outcomes.left_due(str(error))
    if isinstance(error, IgnoreRequest):
        return outcomes.refused(f"{IGNORED}. {error}".strip())
    if isinstance(error, StopDownload | TooLarge):  # the spider's own choice, and no fault of the server
        return outcomes.refused(str(error) or "a signal handler stopped the download")
    return outcomes.of_error(error)
