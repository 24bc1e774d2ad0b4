"""A lock that is a remote file, to which its holder keeps giving new versions.

It only keeps writers from wasting each other's work. Whoever takes over a silent lock fences its holder off.
"""

from __future__ import annotations

import secrets
import threading
import time
from contextlib import suppress

from nutchscrapy.errors import LockedError, StorageError
from nutchscrapy.store.files import AbandonedLock
from nutchscrapy.store.remote.cache import the_cache
from nutchscrapy.store.remote.store import Store

BEAT_SECONDS = 3.0
# Looks are counted, and no time is compared, so neither clocks nor an outage make a holder seem dead.
_LOOKS_PER_BEAT = 6
_MISSED_BEATS = 4


class RemoteLock:
    def __init__(self, store: Store, key: str, refusal: LockedError) -> None:
        self._store, self._key = store, key
        self._owner = f"{the_cache().name} {secrets.token_hex(8)} ".encode()
        self._closing = threading.Event()
        while True:
            try:
                version = store.create(key, self._owner)
                break
            except FileExistsError:
                self._watch(refusal)
        try:
            # None once the lock is lost or released.
            self._version: str | None = store.check(key, self._owner, version)
        except BaseException:
            store.delete_once(key)
            raise
        threading.Thread(target=self._beat, name="nutchscrapy-lock", daemon=True).start()

    def is_held(self) -> bool:
        return self._version is not None and not self._closing.is_set()

    def close(self) -> None:
        was_held = self.is_held()
        self._closing.set()
        if was_held:
            self._store.delete_once(self._key)

    remove = close

    def _watch(self, refusal: LockedError) -> None:
        """Return if the lock is released, and raise once its holder is seen to be alive or dead."""
        with suppress(FileNotFoundError):
            first = self._store.stat(self._key).version
            holder = self._store.read(self._key).partition(b" ")[0].decode(errors="replace")
            if not the_cache().has_ended(holder):
                for _ in range(_LOOKS_PER_BEAT * _MISSED_BEATS):
                    time.sleep(BEAT_SECONDS / _LOOKS_PER_BEAT)
                    if self._store.stat(self._key).version != first:
                        raise refusal
            raise AbandonedLock(*refusal.args)

    def _beat(self) -> None:
        while self._version is not None and not self._closing.wait(BEAT_SECONDS):
            with suppress(StorageError):  # the writer meets the same failure
                self._version = self._store.touch(self._key, self._owner, self._version)
