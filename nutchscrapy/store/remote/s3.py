"""A bucket on Amazon S3, or on a service that speaks its protocol."""

from __future__ import annotations

import base64
import functools
import hashlib
import itertools
import logging
import posixpath
import re
import secrets
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import boto3
from botocore import exceptions
from botocore.config import Config

from nutchscrapy.config.areas.storage import Storage
from nutchscrapy.errors import InputError, StorageError
from nutchscrapy.store.files import UPLOAD
from nutchscrapy.store.remote.store import TIMEOUT_SECONDS, Entry, PassingFailure, Store, in_parts
from nutchscrapy.text import printable, without_credentials

T = TypeVar("T")

PART_BYTES = 32 * 1024 * 1024
# Cloudflare R2 wants parts of one size. S3 takes only 10,000, so those past 250 GiB are larger.
_EVEN_PARTS = 8000
_MOST_DELETED = 1000
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)
_PASSING_CODES = {"RequestTimeout", "BadDigest", "XAmzContentSHA256Mismatch"}
_PASSING_STATUSES = {408, 409, 429, 500, 502, 503, 504}
_BROKEN_TRANSFER = (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError)
_making_client = threading.Lock()


class Bucket(Store):
    scheme = "s3"

    def __init__(self, name: str, storage: Storage, label: str) -> None:
        if ":" in name or "@" in name:  # not shown, since a secret key may hold a slash
            raise InputError(
                "an S3 location is s3://BUCKET/FOLDER: give the server and the keys as "
                "AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            )
        if not _NAME.fullmatch(name):
            raise InputError(f"{printable(name)!r} is not a bucket's name: write s3://BUCKET/FOLDER")
        super().__init__(name, storage, label)
        # What this service wants around an ETag in If-Match. None until `check` has found out.
        self._quote: str | None = None

    def list(self, prefix: str) -> dict[str, Entry]:
        return self._list(prefix, Delimiter="/")

    def has_entries(self, prefix: str) -> bool:
        return bool(self._list(prefix, MaxKeys=1))

    def stat(self, key: str) -> Entry:
        reply = self._ask("head_object", key, Key=key)
        return _entry(reply["ContentLength"], reply)

    def read(self, key: str, start: int = 0, length: int | None = None) -> bytes:
        part = {} if length is None else {"Range": f"bytes={start}-{start + length - 1}"}

        def request(client: Any) -> bytes:
            try:
                reply = client.get_object(Bucket=self.name, Key=key, **part)
            except exceptions.ClientError as error:
                if _answer(error)[0] != 416:  # it starts past the end
                    raise
                return b""
            with reply["Body"]:
                if length and "ContentRange" not in reply and (start or reply["ContentLength"] > length):
                    raise self._unfit("it ignores Range")
                return bytes(reply["Body"].read())

        return self._send(key, request)

    def download(self, key: str, path: Path, unless: str | None = None) -> str:
        condition = {"IfNoneMatch": unless} if unless else {}

        def request(client: Any) -> str:
            try:
                reply = client.get_object(Bucket=self.name, Key=key, **condition)
            except exceptions.ClientError as error:
                if not (unless and _answer(error)[0] == 304):
                    raise
                return unless
            with reply["Body"], path.open("wb") as file:
                file.writelines(reply["Body"].iter_chunks(1 << 20))
            return str(reply["ETag"])

        return self._send(key, request)

    def write(self, key: str, pieces: Iterable[bytes]) -> str:
        sizes = itertools.chain([PART_BYTES] * _EVEN_PARTS, itertools.repeat(32 * PART_BYTES))
        parts = in_parts(pieces, sizes)
        if len(first := next(parts)) < PART_BYTES:
            return str(self._ask("put_object", key, Key=key, Body=first)["ETag"])
        return self._write_parts(key, filter(None, itertools.chain([first], parts)))

    def _write_parts(self, key: str, parts: Iterable[bytes]) -> str:
        upload = {"Key": key, "UploadId": self._ask("create_multipart_upload", key, Key=key)["UploadId"]}
        sent, size = [], 0
        try:
            for number, data in enumerate(parts, 1):
                reply = self._ask("upload_part", key, **upload, PartNumber=number, Body=data)
                sent.append({"PartNumber": number, "ETag": reply["ETag"]})
                size += len(data)
            with suppress(FileNotFoundError):  # which follows a lost reply
                self._ask("complete_multipart_upload", key, **upload, MultipartUpload={"Parts": sent})
            if (made := self.stat(key)).size != size:
                raise self._error(key, "its upload was aborted")
            return made.version
        except BaseException:
            with suppress(OSError, StorageError):
                self._ask("abort_multipart_upload", key, **upload)
            raise

    def create(self, key: str, data: bytes) -> str:
        mark = secrets.token_hex(8)
        try:
            reply = self._ask("put_object", key, Key=key, Body=data, IfNoneMatch="*", Metadata={"mark": mark})
        except FileExistsError:
            # A try whose reply was lost may be what is in the way.
            with suppress(FileNotFoundError):
                if mark in (reply := self._ask("head_object", key, Key=key))["Metadata"].values():
                    return str(reply["ETag"])
            raise
        return str(reply["ETag"])

    def touch(self, key: str, owner: bytes, version: str) -> str | None:
        with suppress(FileNotFoundError):
            if renewed := self._rewrite(key, owner, version, self._quote or ""):
                return renewed
            # A try that seemed to fail may have arrived.
            version = self.stat(key).version
            if self.read(key).startswith(owner):
                return version
        return None

    def check(self, key: str, owner: bytes, version: str) -> str:
        if self._quote is not None:
            return version
        with suppress(FileExistsError):
            self._ask("put_object", key, Key=key, Body=owner, IfNoneMatch="*")
            raise self._unfit("it ignores If-None-Match")
        # HTTP puts an ETag in quotes, but Ceph takes it only without them.
        for quote in ('"', ""):
            self._rewrite(key, owner, version, quote)
            # Not by the reply, which may be to a second try.
            if (renewed := self.stat(key).version) != version:
                break
        else:
            raise self._unfit("it refuses If-Match, or shows an old version after a write")
        if self._rewrite(key, owner, version, quote):
            raise self._unfit("it ignores If-Match")
        if self._list(key).get("", Entry()).version.strip('"') != renewed.strip('"'):
            raise self._unfit("its listings lag behind its writes")
        self.read(key, 1, 1)
        self._check_operations(posixpath.dirname(key))
        self._quote = quote
        return renewed

    def _check_operations(self, folder: str) -> None:
        """Those that a crawl would otherwise first need hours in."""
        made, copied = (posixpath.join(folder, UPLOAD + secrets.token_hex(6)) for _ in range(2))
        try:
            with suppress(FileNotFoundError):  # another writer has taken it for a leftover
                self._write_parts(made, [b"probe"])
                self.copy(self, made, copied)
            self.delete(made, copied)
        except BaseException:
            self.delete_once(made)
            self.delete_once(copied)
            raise

    def copy(self, source: Self, source_key: str, key: str) -> bool:
        self._ask("copy_object", key, Key=key, CopySource={"Bucket": source.name, "Key": source_key})
        return True

    def delete(self, *keys: str) -> None:
        while len(keys) > 1:
            named = [{"Key": key} for key in keys[:_MOST_DELETED]]
            reply = self._ask("delete_objects", keys[0], Delete={"Objects": named, "Quiet": True})
            # Alone, each is tried again or named in an error.
            for failure in reply.get("Errors", ()):
                self.delete(failure["Key"])
            keys = keys[_MOST_DELETED:]
        for key in keys:
            self._ask("delete_object", key, Key=key)

    def delete_once(self, key: str) -> None:
        with suppress(exceptions.BotoCoreError, exceptions.ClientError):
            _client(self.storage).delete_object(Bucket=self.name, Key=key)

    def delete_below(self, prefix: str, last: str) -> None:
        names = self._list(prefix)
        self.delete(*(prefix + name for name in names if name != last))
        if last in names:
            self.delete(prefix + last)

    def _list(self, prefix: str, **options: Any) -> dict[str, Entry]:
        """What starts with a prefix, by the rest of its key."""
        found: dict[str, Entry] = {}
        while True:
            page = self._ask("list_objects_v2", prefix, Prefix=prefix, **options)
            for each in page.get("CommonPrefixes", ()):
                found.setdefault(each["Prefix"][len(prefix) : -1], Entry())
            for each in page.get("Contents", ()):
                found[each["Key"][len(prefix) :]] = _entry(each["Size"], each)
            if not page["IsTruncated"] or (found and "MaxKeys" in options):
                return found
            options["ContinuationToken"] = page["NextContinuationToken"]

    def _rewrite(self, key: str, owner: bytes, version: str, quote: str) -> str | None:
        """None if the object no longer has this version."""
        etag, data = quote + version.strip('"') + quote, owner + secrets.token_hex(8).encode()
        with suppress(FileExistsError):
            return str(self._ask("put_object", key, Key=key, Body=data, IfMatch=etag)["ETag"])
        return None

    def _unfit(self, why: str) -> StorageError:
        return StorageError(f"{self.url('')} cannot hold a crawl: {why}")

    def _ask(self, operation: str, about: str, **arguments: Any) -> Any:
        return self._send(about, lambda client: getattr(client, operation)(Bucket=self.name, **arguments))

    def _send(self, key: str, request: Callable[[Any], T]) -> T:
        return self._persist(key, lambda: self._try(key, request))

    def _try(self, key: str, request: Callable[[Any], T]) -> T:
        try:
            return request(_client(self.storage))
        except (exceptions.BotoCoreError, exceptions.ClientError) as error:
            raise self._translated(key, error) from error

    def _translated(self, key: str, error: Exception) -> Exception:
        status, code = _answer(error)
        cause = " ".join(str(error).split())
        if isinstance(error, exceptions.ClientError):
            cause = f"{error.response['Error'].get('Message') or 'the request has failed'} ({code})"
        elif isinstance(error, exceptions.EndpointConnectionError):
            cause = f"cannot connect to {_client(self.storage).meta.endpoint_url}"
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            why = cause.partition("certificate verify failed: ")[2].partition(" (_ssl")[0]
            advice = "set AWS_CA_BUNDLE or AWS_VERIFY to the file of its authority"
            return self._error(key, f"the server's certificate is not trusted ({why}): {advice}")
        if isinstance(error, _BROKEN_TRANSFER) or status in _PASSING_STATUSES or code in _PASSING_CODES:
            return PassingFailure(cause)
        if code == "NoSuchBucket":
            return self._error(key, f"there is no bucket {self.name}")
        if status in (404, 412):
            return self._os_error(key, exists=status == 412)
        if status == 501:
            operation = getattr(error, "operation_name", "")
            return self._unfit(f"it does not implement {operation} as we need it: {printable(cause)}")
        if isinstance(error, exceptions.NoCredentialsError):
            cause = "no credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
        return self._error(key, cause)


def _client(storage: Storage) -> Any:
    with _making_client:
        return _client_for(storage.endpoint, storage.region, storage.verify, **storage.credentials)


@functools.cache
def _client_for(endpoint: str, region: str, verify: str, **credentials: str) -> Any:
    # At DEBUG, which is Scrapy's default, botocore logs each request's session token.
    for name in ("boto3", "botocore"):
        logging.getLogger(name).setLevel(logging.WARNING)
    if endpoint and "://" not in endpoint:  # as Hadoop has it
        endpoint = f"https://{endpoint}"
    config = Config(
        # Retries are ours: `create` must know of them.
        retries={"total_max_attempts": 1},
        connect_timeout=5,
        read_timeout=TIMEOUT_SECONDS,
        max_pool_connections=32,
        # Few services take boto3's trailing checksums. Without them, the signature covers the body's SHA-256.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    try:
        session = boto3.Session(region_name=region or None, **credentials)
        client = session.client("s3", endpoint_url=endpoint or None, verify=_trusted(verify), config=config)
    except ValueError as error:
        raise InputError(printable(without_credentials(f"cannot use S3: {error}"))) from error
    client.meta.events.register("before-sign.s3.DeleteObjects", _add_md5)
    return client


def _trusted(verify: str) -> str | bool | None:
    """boto3's argument. None leaves it to AWS_CA_BUNDLE, or to the usual authorities."""
    if verify.lower() in ("", "true", "1", "yes", "on"):
        return None
    if verify.lower() in ("false", "0", "no", "off"):
        return False
    if not (path := Path(verify).expanduser()).is_file():
        raise InputError(f"AWS_VERIFY must be true, false or a file of certificates: there is no {path}")
    return str(path)


def _add_md5(request: Any, **_: object) -> None:
    """This one request must have a checksum, and older services know only MD5."""
    digest = hashlib.md5(request.body, usedforsecurity=False).digest()
    request.headers["Content-MD5"] = base64.b64encode(digest).decode()


def _entry(size: int, reply: dict[str, Any]) -> Entry:
    return Entry(size, reply["LastModified"].timestamp(), reply["ETag"])


def _answer(error: Exception) -> tuple[int, str]:
    if not isinstance(error, exceptions.ClientError):
        return 0, ""
    return error.response["ResponseMetadata"]["HTTPStatusCode"], error.response["Error"].get("Code", "")
