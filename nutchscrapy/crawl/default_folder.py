"""The folder of a spider that was given no `dir`."""

from __future__ import annotations

import re
from contextlib import ExitStack, suppress
from pathlib import Path

from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.table import CrawlDb

_USUAL = "crawl"
# Names the spider that is starting in a folder whose crawldb cannot tell yet.
_STARTING = ".spider"


def folder_named(*names: str) -> str:
    return re.sub(r"[^-.\w]", "_", "-".join((_USUAL, *names)))


def default_folder(spider: str, spare: str | None, resources: ExitStack) -> str:
    """`crawl`, unless another spider owns it. A run that has once needed its `spare` keeps to that."""
    own = folder_named(spider)
    for folder in filter(None, (spare, own)):
        if _owner(folder) == spider:
            return folder
    return _USUAL if (_owner(_USUAL) or _claim(spider, resources)) == spider else own


def _owner(folder: str) -> str | None:
    with CrawlDb.read(CrawlFolder(Path(folder)).crawldb, missing_ok=True) as crawldb:
        return crawldb.state.get("spider")


def _claim(spider: str, resources: ExitStack) -> str:
    """Return the first spider to ask."""
    root = CrawlFolder(Path(_USUAL)).root
    if root.is_file():
        return spider  # which is refused with the reason
    made = root.make()
    try:
        root.create(_STARTING, spider.encode())
    except FileExistsError:
        with suppress(FileNotFoundError):
            return root.read(_STARTING).decode()
        return _owner(_USUAL) or spider
    if made:
        resources.callback(root.delete_if_empty)
    resources.callback(root.delete, _STARTING)
    return spider
