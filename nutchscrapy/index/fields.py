"""The built-in indexing filters. A filter's `version` changes with the settings that it reads."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from email.message import Message
from email.utils import parsedate_to_datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError
from nutchscrapy.index.documents import with_values
from nutchscrapy.index.pages import TIME
from nutchscrapy.scoring.filters import replaced
from nutchscrapy.store.schemas import SAID
from nutchscrapy.text import read_text
from nutchscrapy.urls.hosts import domain_of

TYPES_FILE = "contenttype-mapping.txt"


class Basic:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.version = (config.max_title_length, config.max_content_length, config.add_domain)

    def filter_all(self, documents: pa.Table, pages: pa.Table) -> pa.Table:
        config = self._config
        fields = {
            "url": pages["url"],
            "host": _or_null(pages["host"]),
            "title": _or_null(_cut(pages["title"], config.max_title_length)),
            "content": _cut(pages["text"], config.max_content_length),
            "tstamp": pages["fetch_time"],
            "cache": _or_null(pc.map_lookup(pages["parse_metadata"], "caching.forbidden", "first"), "none"),
        }
        if config.add_domain:
            fields["domain"] = _or_null(pa.array(map(domain_of, pages["host"].to_pylist()), pa.string()))
        return replaced(documents, **fields)


class Anchor:
    def __init__(self, config: Config) -> None:
        self.version = self._is_distinct = config.distinct_anchors

    def filter_all(self, documents: pa.Table, pages: pa.Table) -> pa.Table:
        anchors = pages["anchors"]
        if self._is_distinct:
            distinct = ({text.lower(): text for text in reversed(texts)} for texts in anchors.to_pylist())
            anchors = pa.array([sorted(texts.values()) for texts in distinct], anchors.type)
        return replaced(documents, anchor=anchors)


class More:
    def __init__(self, config: Config) -> None:
        self._has_parts = config.type_parts
        self._renamed: dict[str, str] = {}
        for line in read_text(conf_file(config, TYPES_FILE)).splitlines() if config.map_types else ():
            target, *types = (word.strip() for word in line.strip().split("\t"))
            if not target.startswith("#"):
                self._renamed |= dict.fromkeys(map(str.lower, types), target)
        self.version = (self._has_parts, self._renamed)

    def filter_all(self, documents: pa.Table, pages: pa.Table) -> pa.Table:
        headers = [_headers(text) for text in pages["headers"].to_pylist()]
        modified = pa.array([_time(each["last-modified"]) for each in headers], TIME)
        names = _or_null(pa.array([each.get_filename() for each in headers], pa.string()))
        return replaced(
            documents,
            lastModified=modified,
            date=pc.coalesce(modified, pages["modified_time"], pages["fetch_time"]),
            contentLength=pa.array([_length(each["content-length"]) for each in headers], pa.int64()),
            type=pa.array(map(self._types, pages["content_type"].to_pylist()), pa.list_(pa.string())),
            title=pc.coalesce(documents["title"], names) if "title" in documents.column_names else names,
        )

    def _types(self, given: str | None) -> list[str]:
        name = self._renamed.get(given or "", given)
        return [name, *(name.split("/") if self._has_parts and "/" in name else ())] if name else []


class Metadata:
    def __init__(self, config: Config) -> None:
        self._config = config
        keys = (config.index_db_keys, config.index_parse_keys, config.index_content_keys)
        self.version = (*keys, config.multivalued_fields, config.metadata_separator)

    def filter_all(self, documents: pa.Table, pages: pa.Table) -> pa.Table:
        config = self._config
        for keys, column in ((config.index_db_keys, "metadata"), (config.index_parse_keys, "parse_metadata")):
            for key in keys:
                found = pc.map_lookup(pages[column], key, "first").to_pylist()
                # A parse joins a key's several values with tabs.
                values = (self._values(key, (text or "").split("\t")) for text in found)
                documents = with_values(documents, key, values)
        headers = list(map(_headers, pages["headers"].to_pylist())) if config.index_content_keys else []
        for key in config.index_content_keys:
            documents = with_values(
                documents, key, (self._values(key, each.get_all(key, [])) for each in headers)
            )
        return documents

    def _values(self, key: str, texts: Iterable[str]) -> list[str]:
        if (separator := self._config.metadata_separator) and key in self._config.multivalued_fields:
            texts = [part for text in texts for part in text.split(separator)]
        return list(filter(None, map(str.strip, texts)))


class Page:
    """What a page says of itself. Nutch has no such filter, and its schema lacks these fields."""

    def filter_all(self, documents: pa.Table, pages: pa.Table) -> pa.Table:
        return replaced(documents, **{name: pages[name] for name in SAID})


class Static:
    def __init__(self, config: Config) -> None:
        self._fields: list[tuple[str, list[str]]] = []
        for entry in filter(str.strip, config.static_fields.split(",")):
            name, colon, values = entry.partition(":")
            if not (colon and name.strip()):
                raise InputError(f"index.static has {entry!r}, but needs field:value")
            self._fields.append((name.strip(), values.split()))
        self.version = self._fields

    def filter_all(self, documents: pa.Table, pages: pa.Table) -> pa.Table:
        for name, values in self._fields:
            documents = with_values(documents, name, [values] * len(documents))
        return documents


def conf_file(config: Config, name: str) -> Path:
    return (config.conf_dir or Path()) / name


def _cut(texts: pa.Array, length: int) -> pa.Array:
    texts = pc.fill_null(texts, "")
    return pc.replace_substring(
        pc.utf8_slice_codeunits(texts, 0, length) if length >= 0 else texts, "\ufffd", ""
    )


def _or_null(texts: pa.Array, blank: str = "") -> pa.Array:
    return pc.if_else(pc.equal(texts, blank), pa.scalar(None, pa.string()), texts)


def _headers(text: str) -> Message:
    headers = Message()
    for line in filter(None, text.split("\n")):
        headers.set_raw(*line.partition(": ")[::2])
    return headers


def _time(text: str | None) -> datetime | None:
    with suppress(ValueError, OverflowError):
        moment = parsedate_to_datetime(text or "")
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None


def _length(text: str | None) -> int | None:
    digits = (text or "").strip()
    return int(digits) if digits.isascii() and digits.isdigit() and len(digits) < 19 else None
