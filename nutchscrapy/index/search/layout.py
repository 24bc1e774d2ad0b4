"""The fields of the index of pages, and of the index of their sections."""

from __future__ import annotations

import json
from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple, Self

import tantivy

from nutchscrapy.index.search.analysis import Analysis

# Stands before and after each name, so that a query can match one whole.
EDGE = "\x1e"
# Whether a page was fetched with credentials.
ACCESS = {False: "public", True: "login", None: "unknown"}
# Raised when the fields or their contents change, which has every index built again.
_VERSION = 3
_as_json = json.JSONEncoder(ensure_ascii=False).encode


class StoredPage(NamedTuple):
    url: str
    host: str
    title: str
    description: str
    # The most characters that the page allows in a snippet, if it sets a limit.
    snippet_limit: int | None

    @classmethod
    def of(cls, document: tantivy.Document) -> Self:
        return cls(*json.loads(document["stored"][0]))


class StoredSection(NamedTuple):
    anchor: str
    headings: Sequence[str]
    # What the section is about, since its own text may not say.
    context: str
    text: str
    # Whether the next chunk goes on with the same section.
    continues: bool

    @classmethod
    def of(cls, document: tantivy.Document) -> Self:
        return cls(*json.loads(document["stored"][0]))

    @property
    def passage(self) -> str:
        """What a model is given."""
        return f"{self.context}\n{self.text}"


def encoded(stored: StoredPage | StoredSection) -> bytes:
    return _as_json(stored).encode()


def key_of(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest()) >> 1


def page_schema(tokenizer: str) -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for name in ("id", "site", "type", "lang", "access"):
        builder.add_text_field(name, tokenizer_name="raw", index_option="basic")
    # `names` has the title and the anchors. `text` has everything, so that one field decides what matches.
    for name in ("text", "names", "title", "url"):
        builder.add_text_field(name, tokenizer_name=tokenizer)
    builder.add_bytes_field("stored", stored=True)
    builder.add_float_field("weight", fast=True)
    # Joins a page to its sections.
    builder.add_unsigned_field("page", indexed=True, fast=True)
    builder.add_unsigned_field("host_hash", fast=True)
    builder.add_unsigned_field("day", fast=True)
    return builder.build()


def section_schema(tokenizer: str) -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("id", tokenizer_name="raw", index_option="basic")
    for name in ("text", "heading"):
        builder.add_text_field(name, tokenizer_name=tokenizer)
    builder.add_bytes_field("stored", stored=True)
    builder.add_unsigned_field("page", indexed=True, fast=True)
    # The page's key again, in its first section alone.
    builder.add_unsigned_field("opens", indexed=True)
    # The key of its passage, and so of its vector.
    builder.add_unsigned_field("passage", indexed=True, fast=True)
    return builder.build()


def tokenizer_name(analysis: Analysis) -> str:
    # The name is part of the schema, and tantivy refuses an index with another schema. Another version of
    # tantivy may stem words differently, even if it can read the files.
    return f"{_VERSION} {tantivy.__version__} {analysis.identity}"  # type: ignore[attr-defined]
