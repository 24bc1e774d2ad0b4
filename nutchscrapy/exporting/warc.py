"""WARC 1.1 (ISO 28500:2017) records."""

from __future__ import annotations

import base64
import hashlib
import json
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from http import HTTPStatus
from urllib.parse import quote

import pyarrow as pa

from nutchscrapy import clock
from nutchscrapy.exporting.output import gzipped
from nutchscrapy.status import DATA_LOST
from nutchscrapy.store import schemas
from nutchscrapy.store.bodies import ENCODING
from nutchscrapy.version import __version__

_FIELD = re.compile(r"^([-\w!#$%&'*+.^`|~]+): ?(.*)", re.ASCII | re.MULTILINE)
_CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f]")
_NOT_IN_A_URI = re.compile(r'[^!-~]+|["<>]')
_OF_THE_TRANSFER = frozenset({"content-length", "content-encoding", "transfer-encoding"})
# These describe the bytes as they were sent, so they may not hold for a body that was stored decoded.
_DIGESTS = frozenset({"content-md5", "digest", "content-digest", "repr-digest"})
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_EPOCH = datetime(1970, 1, 1)
_OF_A_FETCH = ("url", "fetch_time", "http_status", "content_type", "truncated", "headers", "body", ENCODING)


@dataclass(frozen=True, slots=True)
class Warc:
    """What a file holds."""

    compressed: bool = True
    parse_data: bool = False
    parse_text: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        return (*_OF_A_FETCH, *["metadata"] * self.parse_data, *["text"] * self.parse_text)

    def file(self, name: str, pages: Iterable[pa.Table]) -> Iterator[bytes]:
        """Each record is compressed by itself, so that a reader can seek to it."""
        records = self._records(name, pages)
        return map(gzipped, records) if self.compressed else records

    def _records(self, name: str, pieces: Iterable[pa.Table]) -> Iterator[bytes]:
        about = f"software: nutchscrapy/{__version__}\r\nformat: WARC File Format 1.1\r\n"
        info = {"WARC-Record-ID": _new_id(), "WARC-Date": _date(clock.now()), "WARC-Filename": name}
        yield _record("warcinfo", info, "application/warc-fields", about.encode())
        for pages in pieces:
            for values in schemas.rows_of(pages, self.columns):
                url, time, code, mime_type, truncated, headers, body, encoding, *parse = values
                target = _NOT_IN_A_URI.sub(lambda found: quote(found[0]), url)
                common = {"WARC-Date": _date(time), "WARC-Target-URI": target}
                own = {"WARC-Record-ID": _new_id(), **common, "WARC-Payload-Digest": _digest(body)}
                if truncated:
                    limit = "time" if "time" in truncated else "length"
                    own["WARC-Truncated"] = "disconnect" if truncated == DATA_LOST else limit
                fields = _FIELD.findall(headers or "")
                if url.startswith(("http:", "https:")):
                    own["WARC-Identified-Payload-Type"] = _CONTROL.sub("", mime_type)
                    head = _http_head(code or 200, fields, len(body), encoding)
                    yield _record("response", own, "application/http; msgtype=response", head + body)
                else:
                    yield _record("resource", own, _CONTROL.sub("", mime_type), body)
                common["WARC-Refers-To"] = own["WARC-Record-ID"]
                if self.parse_data and parse[0] is not None:
                    data = json.dumps({"contentMeta": _joined(fields), "parseMeta": dict(parse[0])}).encode()
                    yield _record(
                        "metadata", {"WARC-Record-ID": _new_id(), **common}, "application/json", data
                    )
                if self.parse_text and parse[-1]:
                    own = {"WARC-Record-ID": _new_id(), **common}
                    yield _record("conversion", own, "text/plain; charset=utf-8", parse[-1].encode())


def info_frame(length: int) -> tuple[bytes, bytes]:
    """What stands before and after so many bytes of our own, to make them a file that readers skip."""
    fields = f"WARC-Record-ID: {_new_id()}\r\nWARC-Date: {_date(clock.now())}\r\nContent-Length: {length}"
    head = f"WARC/1.1\r\nWARC-Type: warcinfo\r\n{fields}\r\nContent-Type: application/octet-stream\r\n\r\n"
    return head.encode(), b"\r\n\r\n"


def _record(kind: str, fields: Mapping[str, str], content_type: str, block: bytes) -> bytes:
    lines = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    head = (
        f"WARC/1.1\r\nWARC-Type: {kind}\r\n{lines}WARC-Block-Digest: {_digest(block)}\r\n"
        f"Content-Type: {content_type}\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return b"".join((head.encode(), block, b"\r\n\r\n"))


def _http_head(code: int, fields: list[tuple[str, str]], length: int, encoding: str | None) -> bytes:
    lines = [f"HTTP/1.1 {code} {_PHRASES.get(code, '')}"]
    untrue = _OF_THE_TRANSFER if encoding else _OF_THE_TRANSFER | _DIGESTS
    for name, value in fields:
        if name.lower() not in untrue:
            lines.append(f"{name}: {_CONTROL.sub(' ', value)}")
        elif value != str(length):
            lines.append(f"X-Crawler-{name}: {_CONTROL.sub(' ', value)}")
    lines += [f"Content-Encoding: {encoding}"] if encoding else []
    return "\r\n".join([*lines, f"Content-Length: {length}", "", ""]).encode()


def _joined(fields: list[tuple[str, str]]) -> dict[str, str]:
    values: dict[str, list[str]] = {}
    for name, value in fields:
        values.setdefault(name, []).append(value)
    return {name: ", ".join(each) for name, each in values.items()}


def _digest(data: bytes) -> str:
    """SHA-1 in Base32, which is what web archives' indexes compare."""
    return "sha1:" + base64.b32encode(hashlib.sha1(data, usedforsecurity=False).digest()).decode()


def _date(milliseconds: int) -> str:
    return (_EPOCH + timedelta(milliseconds=milliseconds)).isoformat(timespec="seconds") + "Z"


def _new_id() -> str:
    return f"<urn:uuid:{uuid.uuid4()}>"
