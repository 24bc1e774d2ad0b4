"""What a writer may remove from its dataset's folder without harming a reader or a later writer."""

from __future__ import annotations

import re
from contextlib import suppress

from nutchscrapy.store.files import LOCK, SCRATCH, UPLOAD, Folder
from nutchscrapy.store.manifest import Manifest, is_past

_OF_AN_EPOCH = re.compile(rf"({re.escape(LOCK)}|{re.escape(SCRATCH)})(?P<epoch>-\d+-[0-9a-f]+|)")


def delete_leftovers(folder: Folder, names: list[str], epoch: str) -> None:
    """Remove this epoch's scratch space, the locks and scratch spaces of earlier ones, and half uploads."""
    # One that is still going on starts again.
    folder.delete(*(name for name in names if name.startswith(UPLOAD)))
    for found in filter(None, map(_OF_AN_EPOCH.fullmatch, names)):
        if found[1] == LOCK and is_past(found["epoch"], epoch):
            folder.delete(found[0])
        elif found[1] == SCRATCH and (found["epoch"] == epoch or is_past(found["epoch"], epoch)):
            (folder / found[0]).delete_all()


def delete_unpinned(folder: Folder, manifests: list[str]) -> set[str]:
    """Remove the versions that no reader has open, and return the files of the others."""
    if folder.is_remote:
        folder.delete(*manifests)
        return set()
    return {
        file
        for name in manifests
        if not folder.delete_unless_pinned(name)
        for file in _files_of(folder, name)
    }


def expired(folder: Folder, older: list[str], current: str, unused: list[str]) -> tuple[list[str], list[str]]:
    """Where readers cannot pin: the manifests and files that were replaced `storage.keep.minutes` ago."""
    if not (keep := folder.storage.keep_minutes * 60):
        return older, unused
    # All times are the server's, and the newest stands for now.
    times = folder.times()
    now = max(times.values(), default=0.0)
    settled = [name for name in (*older, current) if times.get(name, now) <= now - keep]
    if not settled:
        return [], []
    # A file from before this version, and not in it, is in no later one either.
    oldest_kept = settled[-1]
    earlier = [name for name in unused if times.get(name, now) < times[oldest_kept]]
    named = _files_of(folder, oldest_kept) if earlier and oldest_kept != current else set()
    return [name for name in older if name < oldest_kept], [name for name in earlier if name not in named]


def _files_of(folder: Folder, name: str) -> set[str]:
    with suppress(FileNotFoundError):
        return Manifest.decode(folder.read(name), f"{folder}/{name}").file_names()
    return set()
