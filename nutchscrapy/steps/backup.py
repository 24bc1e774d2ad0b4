"""backup and restore: whole, verified copies of a crawl."""

from __future__ import annotations

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from nutchscrapy.errors import InputError, StorageError
from nutchscrapy.steps.check import damaged_files
from nutchscrapy.store import manifest
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.files import LOCK, SCRATCH, Folder


def backup(crawl: CrawlFolder, target: Folder) -> None:
    """Copy a crawl to a new folder, which appears only once it is whole."""
    if target.names(hidden=True) or target.is_file():
        raise InputError(f"{target} already exists: give each backup a new folder")
    with _verified_copy(crawl, target) as copy:
        copy.replace(target.path)


def restore(source: CrawlFolder, target: Folder) -> Path | None:
    """Put a copy of a backup in a crawl's place, and return where that crawl was moved to."""
    if (target.names() and not (target / "crawldb").exists() and not (target / "segments").exists()) or (
        target.is_file()
    ):
        raise InputError(f"{target} is not a crawl, so it was not replaced")
    with _verified_copy(source, target) as copy, _writers_kept_out(CrawlFolder(target)):
        place, old = target.path.resolve(), None
        if target.names(hidden=True):
            old = place.rename(place.with_name(f"{place.name}.replaced-{time.strftime('%Y%m%d%H%M%S')}"))
        copy.replace(place)
    return old


@contextmanager
def _verified_copy(crawl: CrawlFolder, target: Folder) -> Iterator[Path]:
    """A copy beside `target`, which is deleted unless it is renamed."""
    if crawl.root.is_remote or target.is_remote:
        raise InputError("only folders on a disk are copied: for remote storage, see docs/upkeep.md")
    crawl.require()
    source, place = crawl.root.path.resolve(), target.path.resolve()
    if place.is_relative_to(source) or source.is_relative_to(place):
        raise InputError(f"{target} and {crawl.root} must be outside each other")
    copy = place.with_name(f".{place.name}-{secrets.token_hex(4)}")
    try:
        with _writers_kept_out(crawl):
            shutil.copytree(source, copy, ignore=_left_out)
        os.sync()
        for finding in damaged_files(CrawlFolder(copy)):
            text = finding.text.replace(str(copy), str(crawl.root))
            raise StorageError(f"{text}, so nothing was copied: run `nutchscrapy check {crawl.root}`")
        yield copy
    finally:
        shutil.rmtree(copy, ignore_errors=True)


@contextmanager
def _writers_kept_out(crawl: CrawlFolder) -> Iterator[None]:
    """Take every lock, without reading a manifest: the crawl may be damaged."""
    with ExitStack() as locks:
        for name in crawl.root.names():
            folder = crawl.root / name
            for lock in (each for each in folder.names(hidden=True) if each.startswith(LOCK)):
                with suppress(FileNotFoundError):
                    locks.callback(folder.lock(lock).close)
        yield


def _left_out(folder: str, names: list[str]) -> list[str]:
    """Locks, scratch space, and the older manifests that readers have kept."""
    manifests = sorted(filter(manifest.NAME.fullmatch, names))
    return [name for name in names if name.startswith((LOCK, SCRATCH))] + manifests[:-1]
