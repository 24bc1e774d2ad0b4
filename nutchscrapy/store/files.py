"""The one interface through which a crawl's files are listed, written, locked and removed."""

from __future__ import annotations

import errno
import fcntl
import os
import re
import secrets
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, ClassVar, Protocol, overload

from nutchscrapy.config import Config
from nutchscrapy.config.areas.storage import Storage
from nutchscrapy.errors import InputError, LockedError, StorageError

if TYPE_CHECKING:
    from nutchscrapy.store.manifest import DataFile

LOCK = ".lock"
SCRATCH = ".tmp"
# Starts the name of a file that is being written to HDFS, or that tests an S3 service.
UPLOAD = ".upload-"
DEFAULT_STORAGE = Config().storage
# What a remote scheme needs: an extra, and its modules. Hadoop's s3a:// and s3n:// are the same as s3://.
_S3_NEEDS = ("cluster", ("boto3", "fsspec"))
_NEEDS = {"s3": _S3_NEEDS, "s3a": _S3_NEEDS, "s3n": _S3_NEEDS, "hdfs": ("hdfs", ("hdfs_native", "fsspec"))}
_REMOTE_URL = re.compile(f"({'|'.join(_NEEDS)}):/", re.IGNORECASE)
_FAILED_READ = re.compile(r'remote/reading\.py", line .*\n(?:  .*\n|\n)*(?:[\w.]*Storage|OS)Error: (.*)')
_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.ENOSYS)


class Lock(Protocol):
    def is_held(self) -> bool: ...

    def remove(self) -> None:
        """Leave no trace of it."""

    def close(self) -> None: ...


class AbandonedLock(LockedError):
    """The lock's holder gives no sign of life. It may only be paused, so it must be fenced."""


class Folder:
    """A folder on a disk or a shared mount. Given an s3:// or hdfs:// URL, it makes a `RemoteFolder`."""

    is_remote: ClassVar[bool] = False

    def __new__(cls, location: str | os.PathLike[str], storage: Storage = DEFAULT_STORAGE) -> Folder:
        if cls is Folder and isinstance(location, str) and "://" in location:
            _require_client(location.partition("://")[0].lower())
            from nutchscrapy.store.remote.folder import RemoteFolder

            return super().__new__(RemoteFolder)
        return super().__new__(cls)

    # Text may be a URL, so the type checker asks for the settings with it.
    @overload
    def __init__(self, location: os.PathLike[str]) -> None: ...
    @overload
    def __init__(self, location: str | os.PathLike[str], storage: Storage) -> None: ...

    def __init__(self, location: str | os.PathLike[str], storage: Storage = DEFAULT_STORAGE) -> None:
        # Path("s3://a") is the folder "s3:/a", which nobody means.
        if found := _REMOTE_URL.match(os.fspath(location)):
            raise InputError(f"{location} is not a URL: give it as a string that starts with {found[1]}://")
        self.path, self.storage = Path(location), storage

    def __reduce__(self) -> tuple[type[Folder], tuple[str, Storage]]:
        return Folder, (self.location, self.storage)

    def __str__(self) -> str:
        return str(self.path)

    def __truediv__(self, name: str) -> Folder:
        return Folder(self.path / name, self.storage)

    @property
    def location(self) -> str:
        """What makes the same folder in another process."""
        return str(self.path.absolute())

    @property
    def name(self) -> str:
        return self.path.resolve().name

    @property
    def parent(self) -> Folder:
        return Folder(os.path.normpath(self.path / ".."), self.storage)

    def exists(self) -> bool:
        return self.path.exists()

    def is_file(self) -> bool:
        return self.path.is_file()

    def names(self, *, hidden: bool = False) -> list[str]:
        """The visible entries, or all, sorted; none if there is no such folder."""
        try:
            return sorted(entry.name for entry in os.scandir(self.path) if hidden or entry.name[0] != ".")
        except (FileNotFoundError, NotADirectoryError):
            return []

    def way_to(self, other: Folder) -> str:
        if other.is_remote:
            return other.location
        return os.path.relpath(other.path.resolve(), self.path.resolve())

    def follow(self, way: str) -> Folder:
        return Folder(
            way if _REMOTE_URL.match(way) else os.path.relpath(self.path.resolve() / way), self.storage
        )

    def make(self) -> list[Folder]:
        """Create the folder and its parents; return those that were missing, deepest first."""
        check_readable_by_duckdb(str(self.path.absolute()))
        missing = [Folder(path) for path in (self.path, *self.path.parents) if not path.exists()]
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            for folder in missing:
                folder.parent.sync()
        except OSError:
            for folder in missing:
                folder.delete_if_empty()
            raise
        return missing

    def sync(self, name: str = ".") -> None:
        with _opened(self.path / name) as descriptor:
            os.fsync(descriptor)

    def size(self, name: str) -> int:
        return (self.path / name).stat().st_size

    def read(self, name: str) -> bytes:
        return (self.path / name).read_bytes()

    def read_range(self, name: str, start: int, length: int) -> bytes:
        with (self.path / name).open("rb") as file:
            file.seek(start)
            return file.read(length)

    def times(self) -> dict[str, float]:
        """When each file was written, by the storage's clock. If remote, as `names` last saw them."""
        return {entry.name: entry.stat().st_mtime for entry in os.scandir(self.path) if entry.is_file()}

    def lazy(self, file: DataFile) -> Path:
        """A path for `sql.parquet` or to open, at which a remote file is downloaded as it is read."""
        return (self.path / file.name).absolute()

    def fetch(self, name: str, *, keep: bool = False) -> Path:
        """Bring a file to `path / name`. Open it at once, or `keep` it there until it is deleted."""
        return (self.path / name).absolute()

    def upload(self, name: str, *, keep: bool = False) -> None:
        """Let other machines have the file that was written at `path / name`."""

    def forget(self, name: str) -> None:
        """Drop this machine's copy of a remote file."""

    def upload_rest(self) -> None:
        """Upload whatever below `path` has not been."""

    def write(self, name: str, pieces: Iterable[bytes]) -> None:
        with (self.path / name).open("wb") as file:
            file.writelines(pieces)

    def replace(self, name: str, data: bytes) -> None:
        """Give a small file new contents in one step. It need not survive a power cut."""
        draft = self.path / f".draft-{secrets.token_hex(6)}"
        try:
            draft.write_bytes(data)
            draft.replace(self.path / name)
        finally:
            draft.unlink(missing_ok=True)

    def create(self, name: str, data: bytes) -> None:
        """Make a file appear whole and durably, or raise FileExistsError."""
        draft = self.path / f"draft-{secrets.token_hex(6)}.json"
        try:
            draft.write_bytes(data)
            self.sync(draft.name)
            # The files it names must be in the directory before it is.
            self.sync()
            _publish(draft, self.path / name)
        except OSError as error:
            error.filename = error.filename or str(self.path / name)
            raise
        finally:
            draft.unlink(missing_ok=True)
        self.sync()

    def delete(self, *names: str) -> None:
        for name in names:
            (self.path / name).unlink(missing_ok=True)

    def delete_all(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def discard(self) -> None:
        """Remove the folder so that no kill leaves half of it in sight."""
        with suppress(FileNotFoundError):
            hidden = self.path.rename(self.path.with_name(f".{self.path.name}-{secrets.token_hex(4)}"))
            shutil.rmtree(hidden, ignore_errors=True)

    def share(self, path: Path, name: str = "") -> None:
        """Make another folder's file one of this folder's too."""
        name = name or path.name
        try:
            os.link(path, self.path / name)
        except OSError as error:
            if error.errno not in _NO_HARD_LINKS:
                raise
            shutil.copyfile(path, self.path / name)
            self.sync(name)

    def delete_if_empty(self) -> None:
        with suppress(OSError):
            self.path.rmdir()

    def lock(self, name: str = LOCK) -> Lock:
        """Become the only writer until the result is closed or the process dies."""
        lock = _FileLock(self.path / name)
        if not lock.take():
            lock.close()
            raise self.locked()
        return lock

    def locked(self) -> LockedError:
        return LockedError(f"{self} is locked: another process is writing to it")

    def pin(self, name: str) -> BinaryIO:
        """Open a file so that `delete_unless_pinned` spares it until it is closed."""
        file = (self.path / name).open("rb")
        # Whoever is deleting it may be paused, so do not wait.
        if not (_take(file.fileno(), fcntl.LOCK_SH) and os.fstat(file.fileno()).st_nlink):
            file.close()
            raise FileNotFoundError(name)
        return file

    def delete_unless_pinned(self, name: str) -> bool:
        with suppress(FileNotFoundError), (self.path / name).open("r+b") as file:
            if not _take(file.fileno()):
                return False
            self.delete(name)
        return True

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Tell writers that someone is reading below this folder."""
        with _opened(self.path) as descriptor:
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            yield

    def is_watched(self) -> bool:
        with _opened(self.path) as descriptor:
            return not _take(descriptor)


class _FileLock:
    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.open("ab")

    def take(self) -> bool:
        return _take(self._file.fileno()) and self.is_held()

    def is_held(self) -> bool:
        """A lock on a file that has been removed keeps nobody out."""
        try:
            return os.fstat(self._file.fileno()).st_nlink > 0
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
            return False

    def remove(self) -> None:
        self._path.unlink(missing_ok=True)

    def close(self) -> None:
        self._file.close()


def blocks_of(path: Path) -> Iterator[bytes]:
    with path.open("rb", buffering=0) as file:
        while block := file.read(1 << 20):
            yield block


def checksum(path: Path) -> int:
    crc = 0
    for block in blocks_of(path):
        crc = zlib.crc32(block, crc)
    return crc


def lost(file: object, how: str) -> StorageError:
    return StorageError(f"{file} is {how}: restore it from a backup")


def failed_read(error: BaseException) -> StorageError | None:
    """DuckDB turns a failure to read a remote file into an error of its own, whose text is our traceback."""
    said = _FAILED_READ.search(str(error))
    return StorageError(said[1]) if said else None


def _require_client(scheme: str) -> None:
    if scheme not in _NEEDS:
        forms = "a folder, a mount, s3://BUCKET/FOLDER or hdfs://NAMENODE/FOLDER"
        raise InputError(f"{scheme}:// is not supported: name {forms}")
    extra, modules = _NEEDS[scheme]
    if not all(map(find_spec, modules)):
        raise InputError(f"{scheme}:// needs {' and '.join(modules)}: pip install 'nutchscrapy[{extra}]'")


def check_readable_by_duckdb(path: str) -> None:
    if path.encode(errors="ignore").decode() != path:
        raise InputError(f"{path!a} cannot hold a crawl: its name is not UTF-8")
    if "\\" in path:
        raise InputError(f"{path} cannot hold a crawl: its name has a backslash")


@contextmanager
def _opened(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
    finally:
        os.close(descriptor)


def _take(descriptor: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _publish(draft: Path, path: Path) -> None:
    try:
        os.link(draft, path)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        # As on exFAT. The writer's lock is then all that keeps the test and the rename together.
        if path.exists():
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path)) from None
        draft.rename(path)
