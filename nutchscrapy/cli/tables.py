"""Finding the crawldb or linkdb that an argument names."""

from __future__ import annotations

from typing import TYPE_CHECKING

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.project import folder_for
from nutchscrapy.errors import InputError

if TYPE_CHECKING:
    from nutchscrapy.store.files import Folder


def table_folder(call: Call, location: str, kind: str) -> Folder:
    """People often name the whole crawl instead."""
    from nutchscrapy.store.crawl import CrawlFolder

    crawl = CrawlFolder(folder_for(call, location))
    if crawl.exists():
        raise InputError(f"{location} is a whole crawl: name its {kind}, {crawl.root / kind}")
    return crawl.root
