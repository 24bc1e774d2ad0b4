"""Properties of shared storage."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

from nutchscrapy.config.property import area, prop

# Scrapy's settings for boto3's arguments. They are no properties, so that they are never shown or stored.
_CREDENTIALS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")


class Credentials(dict[str, str]):
    """Arguments for boto3. They are never shown, and are not pickled for another process."""

    @classmethod
    def among(cls, settings: Mapping[str, object]) -> Credentials:
        return cls({name.lower(): str(settings[name]) for name in _CREDENTIALS if settings.get(name)})

    def __repr__(self) -> str:
        return "<hidden>"

    def __reduce__(self) -> tuple[type[Credentials], tuple[()]]:
        return Credentials, ()


@dataclass(frozen=True, slots=True)
class Storage:
    """How remote folders are reached. Each `Folder` has one, and hands it on to those made from it."""

    endpoint: str
    region: str
    verify: str
    cache_mb: int
    keep_minutes: float
    retry_seconds: float
    credentials: Credentials = field(compare=False)
    # A digest of all the above, which names these settings in text and in other processes.
    id: str


@area
class StorageProperties:
    credentials: Credentials = field(default_factory=Credentials, compare=False, repr=False, kw_only=True)
    s3_endpoint: str = prop(
        "fs.s3a.endpoint", "", "The URL of an S3 service other than boto3's.", setting="AWS_ENDPOINT_URL"
    )
    s3_region: str = prop(
        "fs.s3a.endpoint.region", "", "The S3 region, if not boto3's.", setting="AWS_REGION_NAME"
    )
    s3_verify: str = prop(
        "storage.s3.verify",
        "",
        "A file of the authorities to trust for S3, or false to check no certificate.",
        setting="AWS_VERIFY",
    )
    s3_cache_mb: int = prop(
        "storage.cache.mb",
        2048,
        "Disk that each process may fill with copies of files on S3 or HDFS.",
        least=0,
    )
    s3_keep_minutes: float = prop(
        "storage.keep.minutes",
        60.0,
        "How long replaced files stay on S3 or HDFS, for those reading them.",
        least=0,
    )
    s3_retry_seconds: float = prop(
        "storage.retry.seconds", 60.0, "How long a failing request to S3 or HDFS is tried again.", least=0
    )

    @property
    def storage(self) -> Storage:
        values = (
            self.s3_endpoint,
            self.s3_region,
            self.s3_verify,
            self.s3_cache_mb,
            self.s3_keep_minutes,
            self.s3_retry_seconds,
        )
        digest = hashlib.sha256(repr((values, *self.credentials.items())).encode())
        return Storage(*values, self.credentials, digest.hexdigest()[:12])
