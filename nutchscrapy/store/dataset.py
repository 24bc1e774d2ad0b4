"""A folder of immutable Parquet files, changed by creating its next manifest."""

from __future__ import annotations

import re
import secrets
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, ClassVar, Self, Unpack

import pyarrow as pa

from nutchscrapy.errors import InputError, LockedError, StorageError
from nutchscrapy.store import cleanup, manifest, sql
from nutchscrapy.store.files import LOCK, SCRATCH, AbandonedLock, Folder, Lock, checksum, lost
from nutchscrapy.store.manifest import DataFile, Manifest
from nutchscrapy.store.parquet import name_ending, write_parquet
from nutchscrapy.store.state import State

_OUR_FILE = re.compile(r"[a-z]+(-\d+)?-[0-9a-f]{12}(-[0-9a-f]{8})?\.(parquet|json)")
_ID = re.compile(r"-[0-9a-f]{12}")
_MOST_TRIES = 100
# Manifests that arrive closer together than this were copied as one folder.
_COPY_SECONDS = 0.1
# Of a remote segment, whose commits are many and replace little.
_COMMITS_PER_CLEANING = 16
# A reader sums this much of a dataset, so that a glance at a huge crawl stays quick. Writers sum all.
_READER_CHECKSUM_BYTES = 32 * 1024 * 1024


class _Overtaken(LockedError):
    """Another writer has committed since this one last looked."""


class Dataset:
    """Open with `read` or `write`, and close. A writer stages changes, then commits them as one."""

    kind: ClassVar[str]

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.manifest = self._committed = Manifest(self.kind)
        self._pin: BinaryIO | None = None
        self._lock: Lock | None = None
        # Called before each commit and each write to a journal, which it may stop by raising.
        self.guard: Callable[[], None] = lambda: None
        self._made: list[Folder] = []
        # Whether this writer found no dataset, and has not yet committed one.
        self._is_unborn = False
        self._verified: set[str] = set()
        self._checksum_budget = _READER_CHECKSUM_BYTES

    @classmethod
    def exists(cls, folder: Folder) -> bool:
        return bool(_manifest_names(folder))

    @classmethod
    def read(cls, folder: Folder, *, missing_ok: bool = False) -> Self:
        """The newest version, whose files stay in place until `close`."""
        dataset = cls(folder)
        dataset._load(missing_ok)
        return dataset

    @classmethod
    def write(
        cls,
        folder: Folder,
        *,
        create: bool = False,
        seize: bool = False,
        guard: Callable[[], None] = lambda: None,
    ) -> Self:
        """Become the only writer. To `seize` is to fence off the one there is, which may be paused."""
        for _ in range(_MOST_TRIES):
            dataset = cls(folder)
            dataset.guard = guard
            try:
                names = dataset._become_writer(create, seize)
                dataset.check_sizes()
                dataset._clean(names)
                return dataset
            except BaseException as error:
                dataset._release()
                if not isinstance(error, _Overtaken):
                    raise
        raise folder.locked()

    @classmethod
    def copied_over(cls, folder: Folder) -> tuple[str, str] | None:
        """The problem and its remedy, if an older version has been put beside the newest, which hides it."""
        names = [] if folder.is_remote else _manifest_names(folder)
        with suppress(FileNotFoundError):
            arrived = {name: (folder.path / name).stat().st_ctime for name in names}
            for name in names[:-1]:
                if arrived[name] > arrived[names[-1]] + _COPY_SECONDS:
                    return (
                        f"{folder / name} was copied over a newer version, so nothing has been restored",
                        "use `nutchscrapy restore BACKUP CRAWL`, or delete that file to go on as you are",
                    )
        return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._unpin()
        if self._lock is None:
            return
        self.manifest = self._committed
        # Whatever stays is removed by the next writer.
        with suppress(OSError, StorageError):
            self._clean(self.folder.names(hidden=True))
            if self._is_unborn and self._is_current():
                with suppress(FileNotFoundError):
                    if self.folder.read(self._committed.name) == self._committed.encode():
                        self.folder.delete(self._committed.name)
                self._lock.remove()
        self._release()

    def __reduce__(self) -> tuple[Callable[..., Self], tuple[Folder, Manifest]]:
        """In another process it has the staged files and state, and can save files but not commit."""
        if self._lock:
            self._be_born()
            self._is_unborn = False  # a task may outlive us, and its file needs a manifest beside it
        return self._handle, (self.folder, self.manifest)

    @classmethod
    def _handle(cls, folder: Folder, staged: Manifest) -> Self:
        dataset = cls(folder)
        dataset.manifest = dataset._committed = staged
        return dataset.check_fully()

    @property
    def state(self) -> State:
        return self.manifest.state

    @property
    def scratch(self) -> Folder:
        """Room on a disk, until the writer closes."""
        return Folder(self.folder.path / (SCRATCH + self.manifest.epoch))

    @property
    def shared(self) -> Folder:
        """As `scratch`, but where every machine sees it."""
        return self.folder / (SCRATCH + self.manifest.epoch) / "shared"

    def files(self, role: str) -> list[DataFile]:
        return self.manifest.files.get(role, [])

    @property
    def size(self) -> int:
        """In bytes."""
        return sum(file.size for files in self.manifest.files.values() for file in files)

    def count(self, role: str) -> int:
        return sum(file.rows for file in self.files(role))

    def paths(self, role: str) -> list[Path]:
        return [self.path(file) for file in self.files(role)]

    def path(self, file: DataFile) -> Path:
        """Where a file is, once it is known to be the one that was written."""
        if file.name not in self._verified:
            self._check_size(file)
            # A remote file is summed if all of it is downloaded.
            if not self.folder.is_remote and (self._lock or file.size <= self._checksum_budget):
                self._checksum_budget -= file.size
                if checksum(self.folder.path / file.name) != file.crc32:
                    raise self._lost(file.name, "damaged")
                self._verified.add(file.name)
        return self.folder.lazy(file)

    def check_sizes(self) -> None:
        """Find a missing or cut file now, and not after hours of work."""
        for files in self.manifest.files.values():
            for file in files:
                self._check_size(file)

    def check_fully(self) -> Self:
        """Have a reader sum every file it uses, as a writer does."""
        self._checksum_budget = 1 << 62
        return self

    def check_as_one_of(self, datasets: int) -> None:
        """Have a reader of many datasets sum no more in all than it would of one."""
        self._checksum_budget //= datasets

    def save_query(self, db: sql.Database, role: str, query: str) -> DataFile:
        draft = self._new_path(role, ".parquet").absolute()
        rows = sql.value(db, f"copy ({query}) to {sql.quote(draft)} ({sql.PARQUET_OPTIONS})")
        return self._saved(
            draft.rename(draft.with_name(draft.stem + name_ending(sql.columns_in(db, draft)))), rows
        )

    def save_table(self, role: str, table: pa.Table) -> DataFile:
        path = self._new_path(role, name_ending(table.column_names))
        write_parquet(table, path, is_remote=self.folder.is_remote)
        return self._saved(path, len(table))

    def take(self, other: Dataset, role: str) -> list[DataFile]:
        """Copies of another dataset's files, to be staged. A fenced writer cannot know their new names."""
        taken = []
        for file in other.files(role):
            ending = _ID.split(file.name)[-1]
            taken.append(file._replace(name=self._new_path(role, ending).name))
            self.folder.share(other.path(file), taken[-1].name)
        return taken

    def stage(self, files: Mapping[str, Iterable[DataFile]] = {}, **state: Unpack[State]) -> None:
        """Replace the files of some roles and some keys of the state, for this object alone."""
        merged = {**self.manifest.files, **{role: list(named) for role, named in files.items()}}
        kept = {role: named for role, named in merged.items() if named}
        self.manifest = replace(self.manifest, files=kept, state={**self.state, **state})

    def commit(self, files: Mapping[str, Iterable[DataFile]] = {}, **state: Unpack[State]) -> None:
        """Make everything staged, and these changes, durable and visible in one step."""
        assert self._lock, "only a writer commits"
        self.stage(files, **state)
        if self.manifest == self._committed and self.manifest.version:
            self.guard()
            self.check_current()
            return
        names = self._advance()
        self._is_unborn = False
        may_wait = self.folder.is_remote and not self._has_readers_of_old_versions
        if not (may_wait and self.manifest.version % _COMMITS_PER_CLEANING):
            self._delete_unused(names)

    def check_current(self) -> None:
        """Raise if this writer has been fenced off."""
        if not self._is_current():
            raise self._overtaken()

    def _become_writer(self, create: bool, seize: bool) -> list[str]:
        # Look first, so that no lock file is left in a folder that is not ours.
        with self.read(self.folder, missing_ok=create) as seen:
            if problem := self.copied_over(self.folder):
                raise StorageError(": ".join(problem))
            self._made = self.folder.make()
        if not seize:
            with suppress(AbandonedLock):
                self._lock = self.folder.lock(LOCK + seen.manifest.epoch)
                names = self._load(create)
                self._unpin()
                if self.manifest.epoch != seen.manifest.epoch:
                    raise self._overtaken()
                self._is_unborn = not self.manifest.version
                return names
        # The commit that fences the last writer also names the new lock, so there is no moment in between.
        self._committed = seen.manifest
        self.manifest = replace(seen.manifest, epoch=f"-{seen.manifest.version + 1}-{secrets.token_hex(4)}")
        try:
            self._lock = self.folder.lock(LOCK + self.manifest.epoch)
        except FileNotFoundError:  # the last writer has just removed the empty folder
            raise self._overtaken() from None
        return self._advance()

    def _advance(self) -> list[str]:
        following = replace(self.manifest, version=self._committed.version + 1)
        names = self._publish(following)
        if self._committed.version and self._committed.name not in names:
            self.folder.delete(following.name)  # the whole dataset was discarded
            raise self._overtaken()
        self.manifest = self._committed = following
        return names

    def _publish(self, following: Manifest) -> list[str]:
        """Create a manifest, and return the folder's names if it is then the newest."""
        self.guard()
        if self._lock and not self._lock.is_held():
            raise self._overtaken()
        try:
            self.folder.create(following.name, following.encode())
        except (FileExistsError, FileNotFoundError):  # the other writer may have removed our draft
            raise self._overtaken() from None
        # The name is also free once the version that fenced us has been deleted as old.
        names = self.folder.names(hidden=True)
        if _manifests_among(names)[-1:] != [following.name]:
            raise self._overtaken()
        return names

    def _overtaken(self) -> LockedError:
        return _Overtaken(f"{self.folder} was changed by another process")

    def _lost(self, name: str, how: str) -> StorageError:
        return lost(self.folder / name, how)

    def _check_size(self, file: DataFile) -> None:
        try:
            if self.folder.size(file.name) != file.size:
                raise self._lost(file.name, "damaged")
        except FileNotFoundError:
            raise self._lost(file.name, "missing") from None

    def _be_born(self) -> None:
        if not self._committed.version:
            self._committed = Manifest(self.kind, 1)  # first, so that `close` removes it whatever fails
            try:
                self._publish(self._committed)
            except _Overtaken:
                self._committed = Manifest(self.kind)
                raise

    def _new_path(self, role: str, ending: str) -> Path:
        if self._lock:
            self._be_born()
        return self.folder.path / f"{role}-{secrets.token_hex(6)}{ending}"

    def _saved(self, path: Path, rows: int) -> DataFile:
        self.folder.sync(path.name)
        file = DataFile(path.name, rows, path.stat().st_size, checksum(path))
        self.folder.upload(path.name)
        self._verified.add(path.name)
        return file

    def _load(self, missing_ok: bool) -> list[str]:
        """Return the names in the folder."""
        while names := _manifests_among(entries := self.folder.names(hidden=True)):
            try:
                self._pin = self.folder.pin(names[-1])
            except FileNotFoundError:
                if self.folder.names(hidden=True) == entries:
                    raise
                continue  # a writer has just replaced it
            try:
                found = Manifest.decode(self._pin.read(), str(self.folder / names[-1]))
                if not self._is_of_kind(found.kind):
                    raise InputError(f"{self.folder} is a {found.kind}, not a {self.kind}")
            except BaseException:
                self._unpin()
                raise
            self.manifest = self._committed = found
            return entries
        others = [name for name in entries if not name.startswith((".", "draft-"))]
        if not (entries or (not self.folder.is_remote and self.folder.exists())):
            if not missing_ok:
                raise InputError(f"there is no {self.kind} at {self.folder}")
        elif (others or not self.folder.is_remote) and _manifest_names(self.folder):
            return self._load(missing_ok)  # a listing can miss a file that is made or replaced meanwhile
        # A dataset is born by committing an empty manifest, so data files without one mean damage.
        elif any(map(_OUR_FILE.fullmatch, others)):
            raise self._lost("manifest-*.json", "missing")
        elif others or not missing_ok or (not entries and self.folder.is_file()):
            raise InputError(f"{self.folder} is not a nutchscrapy {self.kind}: it has no manifest")
        return entries

    def _is_of_kind(self, kind: str) -> bool:
        return kind == self.kind

    def _release(self) -> None:
        self._unpin()
        for folder in self._made:
            folder.delete_if_empty()
        if self._lock:
            self._lock.close()
            self._lock = None

    def _is_current(self) -> bool:
        """False once fenced off, and after a commit that failed once it had taken effect."""
        newest = _manifest_names(self.folder)[-1:]
        is_newest = newest == [self._committed.name] if newest else self._is_unborn
        return is_newest and bool(self._lock and self._lock.is_held())

    @property
    def _has_readers_of_old_versions(self) -> bool:
        return not self._is_unborn

    def _may_be_read(self, name: str) -> bool:
        """Whether a reader may be using a file that no manifest names."""
        return False

    def _unpin(self) -> None:
        if self._pin:
            self._pin.close()
            self._pin = None

    def _clean(self, names: list[str]) -> None:
        if self.folder.is_remote:
            self.scratch.delete_all()
        cleanup.delete_leftovers(self.folder, names, self.manifest.epoch)
        self._delete_unused(names)

    def _delete_unused(self, names: list[str]) -> None:
        """Remove older versions that no reader needs, and the files that no version names."""
        used, current = self.manifest.file_names(), self._committed.name
        older = [name for name in _manifests_among(names) if name < current]
        unused = [name for name in names if name not in used and _OUR_FILE.fullmatch(name)]
        if self.folder.is_remote and self._has_readers_of_old_versions:
            older, unused = cleanup.expired(self.folder, older, current, unused)
        # The names come from before this check, so none of them is a later writer's.
        if unused and not self._is_current():
            return
        pinned = cleanup.delete_unpinned(self.folder, older)
        unused = [name for name in unused if name not in pinned and not self._may_be_read(name)]
        self.folder.delete(*unused)
        self._verified.difference_update(unused)


def _manifest_names(folder: Folder) -> list[str]:
    return _manifests_among(folder.names())


def _manifests_among(names: list[str]) -> list[str]:
    return [name for name in names if manifest.NAME.fullmatch(name)]
