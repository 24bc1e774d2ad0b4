"""Bringing the index up to date before a search, without loading the query engine if it already is."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields

from nutchscrapy.config import Config
from nutchscrapy.errors import LockedError, StorageError
from nutchscrapy.index.search.files import SearchFiles
from nutchscrapy.store.files import Folder
from nutchscrapy.text import without_credentials
from nutchscrapy.version import __version__

# What the crawl, the settings and the index were when they last agreed.
_STAMP = ".fresh"
_SECRET = re.compile("pass|key|token|secret")


def refresh(root: Folder, files: SearchFiles, config: Config, tell: Callable[[str], None]) -> None:
    state, is_usable = _state(root, config), files.count() is not None
    with suppress(FileNotFoundError):
        if is_usable and files.pages.folder.read(_STAMP) == _stamp(state, files):
            return

    from nutchscrapy.index.extension_points import LOCAL
    from nutchscrapy.index.update import update_index
    from nutchscrapy.steps.job import Job
    from nutchscrapy.store.crawl import CrawlFolder

    crawl, folder = CrawlFolder(root), files.folder
    with Job(config) as job:
        try:
            update_index(job, crawl, LOCAL, folder=folder, wait=0, tell=tell)
        except LockedError:
            if files.count():
                tell("Another process is updating the index: the newest pages may be missing")
                return
            tell("Waiting for another process, which is building the index")
            update_index(job, crawl, LOCAL, folder=folder, tell=tell)
    # The stamp only saves time, and the crawl may be read-only.
    with suppress(OSError, StorageError):
        files.pages.folder.replace(_STAMP, _stamp(state, files))


def _state(root: Folder, config: Config) -> str:
    """Files never change, so their names stand for the crawl."""
    segments = root / "segments"
    listings = [(root / "crawldb").names(), *((segments / name).names() for name in segments.names())]
    values = [(each.name, getattr(config, each.name)) for each in fields(config) if each.repr]
    settings = [item for item in (*values, *config.other.items()) if not _SECRET.search(item[0])]
    return without_credentials(repr((__version__, listings, settings)))


def _stamp(state: str, files: SearchFiles) -> bytes:
    vectors = files.folder / "vectors"
    index = files.pages.last_commit(), [(vectors / model).names() for model in vectors.names()]
    return hashlib.sha256(ascii((state, index)).encode()).hexdigest().encode()
