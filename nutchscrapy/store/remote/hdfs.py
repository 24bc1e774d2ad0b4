"""An HDFS cluster, through a client that needs no JVM and reads the cluster's own configuration files."""

from __future__ import annotations

import atexit
import functools
import itertools
import posixpath
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from hdfs_native import Client, FileStatus, FileWriter, WriteOptions

from nutchscrapy.config.areas.storage import Storage
from nutchscrapy.errors import InputError, StorageError
from nutchscrapy.store.files import UPLOAD, blocks_of
from nutchscrapy.store.remote.store import TIMEOUT_SECONDS, Entry, PassingFailure, Store, in_parts

T = TypeVar("T")

# The most that one call carries, so that each has the same time limit.
CHUNK_BYTES = 4 * 1024 * 1024
_DELETES_AT_ONCE = 16
_DEFAULT_PORT = 8020
_THREAD = "nutchscrapy-hdfs"
_EXIT_SECONDS = 5.0
# To setTimes, this is Java's -1: leave the time as it is.
_UNCHANGED = 2**64 - 1
_NAME = re.compile(r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?|", re.ASCII)
# The client gives a server's exception only as text: its class, then a message with a Java stack trace.
_REMOTE_ERROR = re.compile(r'RPCError\("(?:[\w.]+\.)?([\w$]+)", "(.*?)(?:\\n|"\)$)')
_LASTING = re.compile(
    "AccessControl|Authorization|InvalidToken|InvalidPath|ParentNotDirectory|PathIsNotEmpty|Quota|TooLong"
    "|MaxDirectoryItems|must both be directories|InvalidArgument|SASL|GSSAPI|Unsupported|XmlParse|UrlParse"
)
_connecting = threading.Lock()


class Hdfs(Store):
    """Its name is a NameNode's address or a nameservice. With none, it is `fs.defaultFS`."""

    scheme = "hdfs"

    def __init__(self, name: str, storage: Storage, label: str) -> None:
        if not _NAME.fullmatch(name):
            raise InputError(
                "an HDFS location is hdfs://HOST:PORT/FOLDER, hdfs://NAMESERVICE/FOLDER or hdfs:///FOLDER. "
                "Name the user with HADOOP_USER_NAME, or log in with kinit"
            )
        super().__init__(name, storage, label)
        self._client: Client | None = None

    def list(self, prefix: str) -> dict[str, Entry]:
        path = "/" + prefix.rstrip("/")

        def request(client: Client) -> dict[str, Entry]:
            # A file lists itself.
            found = [each for each in client.list_status(path) if each.path != path]
            return {posixpath.basename(each.path): _entry(each) for each in found}

        with suppress(FileNotFoundError):
            return self._send(prefix, request)
        return {}

    def stat(self, key: str) -> Entry:
        if (entry := self._persist(key, lambda: self._try_to_stat(key))).is_folder:
            raise self._os_error(key, exists=False)
        return entry

    def read(self, key: str, start: int = 0, length: int | None = None) -> bytes:
        return self._persist(key, lambda: b"".join(self._chunks(key, start, length)))

    def download(self, key: str, path: Path, unless: str | None = None) -> str:
        def request() -> str:
            # The version first: if the file is replaced meanwhile, our copy only seems older than it is.
            if (version := self._try_to_stat(key).version) != unless:
                with path.open("wb") as file:
                    file.writelines(self._chunks(key))
            return version

        return self._persist(key, request)

    def write(self, key: str, pieces: Iterable[bytes]) -> str:
        if isinstance(pieces, Sequence):
            return self._persist(key, lambda: self._publish(key, pieces, overwrite=True))
        parts = in_parts(pieces, itertools.repeat(CHUNK_BYTES))
        first, is_spent = next(parts), False

        def source() -> Iterator[bytes]:
            nonlocal is_spent
            if is_spent:
                raise self._error(key, "the connection broke while it was being written")
            yield first
            is_spent = len(first) == CHUNK_BYTES  # what follows is not kept for another try
            yield from parts

        return self._persist(key, lambda: self._publish(key, source(), overwrite=True))

    def upload(self, key: str, path: Path) -> str:
        return self._persist(key, lambda: self._publish(key, blocks_of(path), overwrite=True))

    def create(self, key: str, data: bytes) -> str:
        return self._persist(key, lambda: self._publish(key, [data], overwrite=False))

    def touch(self, key: str, owner: bytes, version: str) -> str | None:
        with suppress(FileNotFoundError):
            if self.read(key) == owner:
                # A millisecond later, so that no time on the cluster comes from our clock.
                moment = int(version.partition("-")[0]) + 1
                self._send(key, lambda client: client.set_times(f"/{key}", moment, _UNCHANGED))
                return f"{moment}-{len(owner)}"
        return None

    def delete(self, *keys: str) -> None:
        def request(some: tuple[str, ...], client: Client) -> None:
            for future in [_started(functools.partial(client.delete, f"/{key}")) for key in some]:
                future.result()

        for start in range(0, len(keys), _DELETES_AT_ONCE):
            with suppress(FileNotFoundError):
                self._send(keys[start], functools.partial(request, keys[start : start + _DELETES_AT_ONCE]))

    def delete_once(self, key: str) -> None:
        with suppress(OSError, StorageError, PassingFailure):
            self._try(key, lambda client: client.delete(f"/{key}"))

    def delete_below(self, prefix: str, last: str) -> None:
        with suppress(FileNotFoundError):
            if self._persist(key := prefix.rstrip("/"), lambda: self._try_to_stat(key)).is_folder:
                self._send(key, lambda client: client.delete(f"/{key}", recursive=True))

    def delete_empty_folder(self, key: str) -> None:
        self.delete_once(key)

    def missing_folders(self, key: str) -> Iterator[str]:
        while key:
            with suppress(FileNotFoundError):
                self._persist(key, functools.partial(self._try_to_stat, key))
                return
            yield key
            key = posixpath.dirname(key)

    def _try_to_stat(self, key: str) -> Entry:
        return _entry(self._try(key, lambda client: client.get_file_info(f"/{key}")))

    def _chunks(self, key: str, start: int = 0, length: int | None = None) -> Iterator[bytes]:
        file = self._try(key, lambda client: client.read(f"/{key}"))
        end = len(file) if length is None else min(len(file), start + length)
        for place in range(start, end, CHUNK_BYTES):
            size = min(CHUNK_BYTES, end - place)
            yield self._try(key, lambda _, at=place, size=size: file.read_range(at, size))  # type: ignore[misc]

    def _publish(self, key: str, pieces: Iterable[bytes], *, overwrite: bool) -> str:
        """Write under a hidden name, then rename, which is atomic and can refuse to replace a file."""
        draft = posixpath.join(posixpath.dirname(key), f"{UPLOAD}{secrets.token_hex(6)}")
        file = self._try(key, lambda client: client.create(f"/{draft}", WriteOptions(create_parent=True)))
        try:
            size = 0
            for piece in filter(None, in_parts(pieces, itertools.repeat(CHUNK_BYTES))):
                size += self._try(key, lambda _, piece=piece: file.write(piece))  # type: ignore[misc]
            written = self._try(key, lambda client: _close(client, file, f"/{draft}", size))
            if written.length != size:
                raise PassingFailure(f"{written.length} of {size} bytes were stored")
            self._rename(draft, key, _entry(written).version, overwrite=overwrite)
        except BaseException as error:
            if self._client:  # otherwise the cluster is not answering
                self.delete_once(draft)
            if isinstance(error, FileNotFoundError) and error.filename == self.url(key):
                raise PassingFailure("it was deleted while it was being written") from error
            raise
        return _entry(written).version

    def _rename(self, draft: str, key: str, version: str, *, overwrite: bool) -> None:
        tries = 0

        def request(client: Client) -> None:
            nonlocal tries
            tries += 1
            client.rename(f"/{draft}", f"/{key}", overwrite)

        try:
            self._send(key, request)
        except FileNotFoundError:
            # A try whose reply was lost may be what took the draft away.
            if tries == 1 or self.stat(key).version != version:
                raise

    def _send(self, key: str, request: Callable[[Client], T]) -> T:
        return self._persist(key, lambda: self._try(key, request))

    def _try(self, key: str, request: Callable[[Client], T]) -> T:
        """The client itself would wait for ever for a NameNode that is cut off."""
        with _connecting:
            client = self._client = self._client or self._connect()
        try:
            return _started(lambda: request(client)).result(TIMEOUT_SECONDS)
        except TimeoutError:
            self._client = None  # its connections may lead nowhere
            raise PassingFailure(f"no answer in {TIMEOUT_SECONDS:g} s") from None
        except (OSError, RuntimeError) as error:
            raise self._translated(key, error) from error

    def _connect(self) -> Client:
        # Retries are ours. In a random order, a NameNode that hangs is not the first to be asked every time.
        options = {
            "dfs.client.failover.max.attempts": "3",
            "dfs.client.failover.sleep.base.millis": "20",
            f"dfs.client.failover.random.order.{self.name}": "true",
        }
        try:
            # As in Hadoop, a name with no port is a host's unless it is configured as a nameservice.
            with suppress(RuntimeError):
                return Client(self.url("") if self.name else None, options)
            has_no_port = self.name and not self.name.rpartition(":")[2].isdigit()
            url = f"{self.url('')}:{_DEFAULT_PORT}" if has_no_port else self.url("")
            return Client(url if self.name else None, options)
        except (OSError, RuntimeError) as error:
            advice = "HADOOP_CONF_DIR must name the folder of the cluster's core-site.xml and hdfs-site.xml"
            raise InputError(f"cannot use {self.url('')}/: {_cause(error)}. {advice}") from error

    def _translated(self, key: str, error: Exception) -> Exception:
        cause = _cause(error)
        is_below_a_file = "(is not a directory)" in cause and "AccessControl" in cause
        if isinstance(error, FileNotFoundError | FileExistsError) or is_below_a_file:
            return self._os_error(key, exists=isinstance(error, FileExistsError))
        if "failed to lookup address" in cause:
            cause = f"{self.name} is neither a known host nor a nameservice in HADOOP_CONF_DIR"
        elif isinstance(error, NotImplementedError) or _LASTING.search(cause):
            return self._error(key, cause)
        return PassingFailure(cause)


def _started(work: Callable[[], T]) -> Future[T]:
    """In a thread of its own, since a call that hangs cannot be cancelled, only left behind."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name=_THREAD, daemon=True).start()
    return future


@atexit.register
def _let_calls_end() -> None:
    """One that returned while Python is shutting down would abort the process."""
    give_up_at = time.monotonic() + _EXIT_SECONDS
    for thread in threading.enumerate():
        if thread.name == _THREAD:
            thread.join(max(give_up_at - time.monotonic(), 0))


def _close(client: Client, file: FileWriter, path: str, size: int) -> FileStatus:
    """The client sleeps for half a second if the last block has yet to be reported. We ask again sooner."""
    closing, pause = _started(file.close), 0.004
    while not wait([closing], timeout=(pause := min(2 * pause, 1.0))).done:
        # The NameNode learns the length only once every DataNode has acknowledged all of the data.
        # Recovering the lease then does nothing but close the file, or says that it is too early.
        with suppress(FileExistsError):
            if size and client.get_file_info(path).length == size and client.recover_lease(path):
                return client.get_file_info(path)
    closing.result()
    return client.get_file_info(path)


def _entry(status: FileStatus) -> Entry:
    version = "" if status.isdir else f"{status.modification_time}-{status.length}"
    return Entry(status.length, status.modification_time / 1000, version)


def _cause(error: Exception) -> str:
    if found := _REMOTE_ERROR.search(str(error)):
        return found[2].replace('\\"', '"') + f" ({found[1]})"
    return str(error).partition("\n")[0]
