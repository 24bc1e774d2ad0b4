"""Requests to S3, tried again while they fail in passing, with failures in the file system's terms."""

from __future__ import annotations

import errno
import functools
import itertools
import logging
import os
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import boto3
from botocore import exceptions
from botocore.config import Config

from nutchscrapy.config.areas.storage import Storage
from nutchscrapy.errors import InputError, StorageError
from nutchscrapy.text import printable, without_credentials

T = TypeVar("T")
logger = logging.getLogger("nutchscrapy")

PART_BYTES = 32 * 1024 * 1024
# S3 takes 10,000 parts, so they grow after each so many.
_PARTS_OF_A_SIZE = 1000
_MOST_DELETED = 1000
_LONGEST_WAIT = 2.0
_WARN_SECONDS = 5.0
# Failures this far apart are not one outage.
_QUIET_SECONDS = 45.0
_PASSING_CODES = {"ConditionalRequestConflict", "OperationAborted", "RequestTimeout", "BadDigest"}
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
_BROKEN_TRANSFER = (
    *(exceptions.ConnectionError, exceptions.HTTPClientError),
    *(exceptions.IncompleteReadError, exceptions.FlexibleChecksumError),
)
_making_client = threading.Lock()
# DuckDB names a file by text alone, so a file's address has the id of its settings.
_storages: dict[str, Storage] = {}


class Entry(NamedTuple):
    size: int = 0
    # By the server's clock.
    modified: float = 0.0
    etag: str = ""

    @property
    def is_folder(self) -> bool:
        return not self.etag


class Unchanged(Exception):
    """The object still has the ETag that was given."""


class Bucket:
    """A missing object raises FileNotFoundError, and a failed condition FileExistsError."""

    def __init__(self, name: str, storage: Storage) -> None:
        self.name, self.storage = name, storage
        # Two services may each have a bucket of this name.
        self.label = f"{storage.id}-{name}"
        self._failing_since: float | None = None
        self._failed_at = self._warned_at = -_QUIET_SECONDS

    def list(self, prefix: str, **options: Any) -> dict[str, Entry]:
        """What starts with a prefix, by the rest of its key."""
        found: dict[str, Entry] = {}
        while True:
            page = self.ask("list_objects_v2", prefix, Prefix=prefix, **options)
            for each in page.get("CommonPrefixes", ()):
                found.setdefault(each["Prefix"][len(prefix) : -1], Entry())
            for each in page.get("Contents", ()):
                found[each["Key"][len(prefix) :]] = _entry(each["Size"], each)
            if not page["IsTruncated"] or "MaxKeys" in options:
                return found
            options["ContinuationToken"] = page["NextContinuationToken"]

    def head(self, key: str) -> Entry:
        reply = self.ask("head_object", key, Key=key)
        return _entry(reply["ContentLength"], reply)

    def get(self, key: str, **options: Any) -> tuple[bytes, str]:
        """An object's bytes and ETag."""

        def request(client: Any) -> tuple[bytes, str]:
            reply = client.get_object(Bucket=self.name, Key=key, **options)
            return reply["Body"].read(), reply["ETag"]

        return self._persist(key, request)

    def download(self, key: str, path: Path, **options: Any) -> str:
        def request(client: Any) -> str:
            reply = client.get_object(Bucket=self.name, Key=key, **options)
            with reply["Body"], path.open("wb") as file:
                file.writelines(reply["Body"].iter_chunks(1 << 20))
            return str(reply["ETag"])

        return self._persist(key, request)

    def put(self, key: str, data: bytes, **condition: str) -> str:
        tries = itertools.count()
        try:
            reply = self._persist(
                key,
                lambda client: client.put_object(Bucket=self.name, Key=key, Body=data, **condition),
                tries,
            )
        except FileExistsError:
            # A try whose reply was lost may be what is in the way.
            if next(tries) > 1:
                with suppress(FileNotFoundError):
                    found, etag = self.get(key)
                    if found == data:
                        return etag
            raise
        return str(reply["ETag"])

    def put_all(self, key: str, pieces: Iterable[bytes]) -> str:
        """Upload a stream, a part at a time. The object appears whole or not at all."""
        parts = _in_parts(pieces)
        if len(first := next(parts)) < PART_BYTES:
            return self.put(key, first)
        begun = self.ask("create_multipart_upload", key, Key=key, ChecksumAlgorithm="CRC32")
        upload, sent, size = {"Key": key, "UploadId": begun["UploadId"]}, [], 0
        try:
            for number, data in enumerate(filter(None, itertools.chain([first], parts)), 1):
                reply = self.ask(
                    "upload_part", key, **upload, PartNumber=number, Body=data, ChecksumAlgorithm="CRC32"
                )
                receipt = {name: reply[name] for name in ("ETag", "ChecksumCRC32") if name in reply}
                sent.append({"PartNumber": number, **receipt})
                size += len(data)
            with suppress(FileNotFoundError):  # which follows a lost reply
                self.ask("complete_multipart_upload", key, **upload, MultipartUpload={"Parts": sent})
            if (made := self.head(key)).size != size:
                raise StorageError(f"{self.url(key)}: its upload was aborted")
            return made.etag
        except BaseException:
            with suppress(OSError, StorageError):
                self.ask("abort_multipart_upload", key, **upload)
            raise

    def copy(self, source: Bucket, source_key: str, key: str) -> None:
        self._persist(
            key,
            lambda client: client.copy_object(
                CopySource={"Bucket": source.name, "Key": source_key}, Bucket=self.name, Key=key
            ),
        )

    def delete(self, *keys: str) -> None:
        while len(keys) > 1:
            named = [{"Key": key} for key in keys[:_MOST_DELETED]]
            reply = self.ask("delete_objects", keys[0], Delete={"Objects": named, "Quiet": True})
            # Alone, each is tried again or named in an error.
            for failure in reply.get("Errors", ()):
                self.delete(failure["Key"])
            keys = keys[_MOST_DELETED:]
        for key in keys:
            self.ask("delete_object", key, Key=key)

    def delete_once(self, key: str) -> None:
        """For a key that another may write next, which a second try would then delete."""
        with suppress(exceptions.BotoCoreError, exceptions.ClientError):
            _client(self.storage).delete_object(Bucket=self.name, Key=key)

    def ask(self, operation: str, about: str, **arguments: Any) -> Any:
        return self._persist(about, lambda client: getattr(client, operation)(Bucket=self.name, **arguments))

    def url(self, key: str) -> str:
        return f"s3://{self.name}/{key}".rstrip("/")

    def _persist(self, key: str, request: Callable[[Any], T], tries: Iterator[int] | None = None) -> T:
        since, wait = float("inf"), 0.05
        while True:
            next(tries or iter(()), None)
            try:
                result = request(_client(self.storage))
            except (exceptions.BotoCoreError, exceptions.ClientError) as error:
                if not _is_passing(error):
                    self._failing_since = None
                    raise self._translated(key, error) from error
                # One outage has one allowance, so that closing after it does not wait again.
                since = min(since, self._note_failure())
                failing = time.monotonic() - since
                if failing >= self.storage.retry_seconds:
                    raise StorageError(f"{self._told(key, error)} (tried for {failing:.0f} s)") from error
                if failing > _WARN_SECONDS and self._warned_at < since:
                    self._warned_at = time.monotonic()
                    logger.warning("%s: trying again", self._told(key, error))
                wait = min(2 * wait, _LONGEST_WAIT)
                time.sleep(random.uniform(wait / 2, wait))
            else:
                self._failing_since = None
                return result

    def _note_failure(self) -> float:
        now, since = time.monotonic(), self._failing_since
        if since is None or now - self._failed_at > _QUIET_SECONDS:
            since = now
        self._failing_since, self._failed_at = since, now
        return since

    def _translated(self, key: str, error: Exception) -> Exception:
        status, code = _answer(error)
        if code == "NoSuchBucket":
            return StorageError(f"{self.url(key)}: there is no bucket {self.name}")
        if status in (404, 412):
            number = errno.ENOENT if status == 404 else errno.EEXIST
            return OSError(number, os.strerror(number), self.url(key))
        if status == 304:
            return Unchanged()
        if isinstance(error, exceptions.NoCredentialsError):
            return StorageError(
                f"{self.url(key)}: no credentials: "
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
            )
        return StorageError(self._told(key, error))

    def _told(self, key: str, error: Exception) -> str:
        cause = " ".join(str(error).split())
        if isinstance(error, exceptions.ClientError):
            cause = f"{error.response['Error'].get('Message')} ({_answer(error)[1]})"
        elif isinstance(error, exceptions.EndpointConnectionError):
            cause = f"cannot connect to {_client(self.storage).meta.endpoint_url}"
        return printable(without_credentials(f"{self.url(key)}: {cause}"))


def bucket_named(name: str, storage: Storage) -> Bucket:
    _storages.setdefault(storage.id, storage)
    return bucket_labelled(f"{storage.id}-{name}")


@functools.cache
def bucket_labelled(label: str) -> Bucket:
    storage_id, _, name = label.partition("-")
    return Bucket(name, _storages[storage_id])


def _client(storage: Storage) -> Any:
    with _making_client:
        return _client_for(storage.endpoint, storage.region, **storage.credentials)


@functools.cache
def _client_for(endpoint: str, region: str, **credentials: str) -> Any:
    # At DEBUG, which is Scrapy's default, botocore logs each request's session token.
    for name in ("boto3", "botocore", "fsspec"):
        logging.getLogger(name).setLevel(logging.WARNING)
    if endpoint and "://" not in endpoint:  # as Hadoop has it
        endpoint = f"https://{endpoint}"
    # Retries are ours: `put` must know of them.
    config = Config(
        retries={"total_max_attempts": 1}, connect_timeout=5, read_timeout=30, max_pool_connections=32
    )
    try:
        session = boto3.Session(region_name=region or None, **credentials)
        return session.client("s3", endpoint_url=endpoint or None, config=config)
    except ValueError as error:
        raise InputError(printable(without_credentials(f"cannot use S3: {error}"))) from error


def _entry(size: int, reply: dict[str, Any]) -> Entry:
    return Entry(size, reply["LastModified"].timestamp(), reply["ETag"])


def _answer(error: Exception) -> tuple[int, str]:
    if not isinstance(error, exceptions.ClientError):
        return 0, ""
    return error.response["ResponseMetadata"]["HTTPStatusCode"], error.response["Error"].get("Code", "")


def _is_passing(error: Exception) -> bool:
    status, code = _answer(error)
    is_broken = isinstance(error, _BROKEN_TRANSFER) and "CERTIFICATE_VERIFY_FAILED" not in str(error)
    return is_broken or status in _PASSING_STATUSES or code in _PASSING_CODES


def _in_parts(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Full parts, then the rest, which may be empty."""
    held, size, done = [], 0, 0
    for piece in pieces:
        held.append(piece)
        size += len(piece)
        if size >= PART_BYTES * (1 + done // _PARTS_OF_A_SIZE):
            yield b"".join(held)
            held, size, done = [], 0, done + 1
    yield b"".join(held)
