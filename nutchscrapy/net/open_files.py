"""The limit on open files, which bounds how many requests can be under way."""

from __future__ import annotations

import logging
import resource
from contextlib import suppress

logger = logging.getLogger("nutchscrapy")

_MOST_WANTED = 8192
# For the crawl's own files. A request may need two: one to look its host up, or for a second address.
_SPARE, _PER_REQUEST = 96, 2


def fitting_concurrency(wanted: int) -> int:
    """Raise the process's limit as far as it may and need, and return how many requests fit in it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    most = max(_MOST_WANTED, _SPARE + _PER_REQUEST * wanted)
    if 0 <= soft < (most := most if hard < 0 else min(most, hard)):
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most, hard))
            soft = most
    fitting = wanted if soft < 0 else min(wanted, max(1, (soft - _SPARE) // _PER_REQUEST))
    if fitting < wanted:
        logger.warning("Sending %d requests at once, not %d, since `ulimit -n` is %d", fitting, wanted, soft)
    return fitting
