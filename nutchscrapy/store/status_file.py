"""What a running crawl says of itself, in a file that any machine which sees the crawl can read."""

from __future__ import annotations

import json
from typing import Any

from nutchscrapy import clock
from nutchscrapy.store.crawl import CrawlFolder

_FILE = ".status.json"
REFRESH_SECONDS = 2.0
_STALE_AFTER = 15 * clock.SECOND
STOPPED = "stopped"

Status = dict[str, Any]


def read_status(crawl: CrawlFolder) -> Status | None:
    """The last that a crawl wrote, with whether it is `running` by our clock. None after a clean end."""
    try:
        status: Status = json.loads(crawl.root.read(_FILE))
    except (FileNotFoundError, ValueError):
        return None
    is_fresh = abs(clock.now() - status["updated"]) < _STALE_AFTER
    return status | {"running": is_fresh and status["step"] != STOPPED}


def write_status(crawl: CrawlFolder, status: Status | None) -> None:
    """None removes the file."""
    if status:
        crawl.root.replace(_FILE, json.dumps(status).encode())
    else:
        crawl.root.delete(_FILE)
