"""From pages to documents, through the indexing filters."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError
from nutchscrapy.index.extension_points import DOCUMENTS, INDEXING_FILTERS, active_indexing_filters
from nutchscrapy.index.pages import PAGES
from nutchscrapy.plugins import PluginError, blaming
from nutchscrapy.scoring.chain import as_records
from nutchscrapy.scoring.filters import replaced

Binary = Literal["", "text", "base64"]

_CORE = {"id": "url", "segment": "segment", "digest": "signature", "boost": "boost"}
_LOCAL = {"id": "url", "content": "text", "anchor": "anchors", "tstamp": "fetch_time"}
# The built-in search gets these from the page, so that no filter can lose one.
_BESIDE_LOCAL = ("language", "published", "robots", "authenticated", "headers")
# These would show what a filter has taken out of the content.
_WITH_THE_CONTENT = ("description", "body")
# Fields that change with every fetch or round, and are no reason to send a document again.
_PASSING = frozenset({"segment", "tstamp", "boost", "score", "date"})
_WITHOUT_HEADERS = {"index-basic", "index-anchor", "page-fields", "index-static", "subcollection"}
_KINDS = [
    getattr(pa.types, f"is_{kind}")
    for kind in ("string", "integer", "floating", "boolean", "timestamp", "null")
]


class DocumentMaker:
    def __init__(self, config: Config, *, is_local: bool = False, binary: Binary = "") -> None:
        self._is_local, self._binary = is_local, "" if is_local else binary
        names = active_indexing_filters(config)
        if is_local:
            names = [name for name in names if name not in INDEXING_FILTERS.built_in]
        elif not names:
            raise InputError("no indexing filter is on: add index-(basic|anchor) to plugin.includes")
        self._filters = {name: INDEXING_FILTERS.build(name, config) for name in names}
        for name, plugin in self._filters.items():
            if not (callable(plugin) or hasattr(plugin, "filter") or hasattr(plugin, "filter_all")):
                raise PluginError(f"the indexing filter {name} has neither filter nor filter_all")
        self.needs_headers = is_local or not _WITHOUT_HEADERS.issuperset(names)
        self.needs_bodies = is_local or bool(self._binary)
        self._chunk_size = [config.chunk_characters] if is_local else []

    @property
    def recipe(self) -> list[object]:
        """Changes when the same page might give another document."""
        versions = ((name, getattr(each, "version", "")) for name, each in self._filters.items())
        return [self._binary, *versions, *self._chunk_size]

    def make(self, pages: pa.Table) -> pa.Table:
        """The documents of the pages that no filter discards."""
        sources = {name: _LOCAL.get(name, name) for name in DOCUMENTS.names} if self._is_local else _CORE
        documents = pa.table({name: pages[source] for name, source in sources.items()})
        if self._is_local:
            documents = replaced(documents, content=_main_texts(pages))
        if self._binary:
            documents = replaced(documents, binaryContent=self._encoded(pages["body"].to_pylist()))
        whole, pages = pages, pages.select(PAGES.names)
        for name, plugin in self._filters.items():
            if not len(documents):
                break
            with blaming(name):
                documents = _filtered(plugin, documents, pages)
                pages = _pages_of(documents, pages)
                if self._is_local and len(documents):
                    _as_local(documents)
        if self._is_local and len(documents):
            return _with_page(_as_local(documents), _pages_of(documents, whole))
        return documents

    def telling(self, documents: pa.Table, pages: pa.Table) -> pa.Table:
        """The fields in which a difference is a reason to send a document again.

        The whole text and its signature change with a token or a footer, so the content hash stands for them.
        """
        passing = _PASSING | ({"headers", "body"} if self._is_local else set())
        documents = documents.select([name for name in documents.column_names if name not in passing])
        # Someone else's filter may put anything in those fields.
        if self._is_local or self._filters.keys() - INDEXING_FILTERS.built_in.keys():
            return documents
        hashes = _pages_of(documents, pages)["content_hash"].cast(pa.string())
        names = [name for name in ("content", "digest") if name in documents.column_names]
        return replaced(documents, **{name: pc.coalesce(hashes, documents[name]) for name in names})

    def _encoded(self, bodies: list[bytes | None]) -> pa.Array:
        if self._binary == "base64":
            return pa.array([body and base64.b64encode(body) for body in bodies], pa.string())
        return pa.array([body and body.decode(errors="replace") for body in bodies], pa.string())


def as_dicts(documents: pa.Table) -> list[dict[str, Any]]:
    """Each document's fields, less those without a value."""
    return [
        {name: value for name, value in row.items() if value not in (None, [])}
        for row in documents.to_pylist()
    ]


def values_of(field: Any) -> list[Any]:
    return field if isinstance(field, list) else [] if field is None else [field]


def with_values(documents: pa.Table, name: str, values: Iterable[list[Any]]) -> pa.Table:
    """Add to each document's values of a field, which may be new."""
    if name in documents.column_names:
        olds = documents[name].to_pylist()
        values = (list(map(str, values_of(old) + new)) for old, new in zip(olds, values, strict=True))
    return replaced(documents, **{name: pa.array(list(values), pa.list_(pa.string()))})


def _filtered(plugin: Any, documents: pa.Table, pages: pa.Table) -> pa.Table:
    if hasattr(plugin, "filter_all"):
        given = plugin.filter_all(documents, pages)
        if not isinstance(given, pa.Table):
            raise TypeError(f"it returned {type(given).__name__}, not a Table")
    else:
        function = getattr(plugin, "filter", plugin)
        results = map(function, documents.to_pylist(), as_records(pages))
        given = _as_table([result for result in results if result is not None], documents.schema)
    for column in given.schema:
        kind = column.type.value_type if pa.types.is_list(column.type) else column.type
        if not any(is_kind(kind) for is_kind in _KINDS):
            raise TypeError(f"the field {column.name} holds {kind}, not text, numbers, booleans or times")
    return given


def _as_table(rows: list[Any], before: pa.Schema) -> pa.Table:
    if wrong := [row for row in rows if not isinstance(row, Mapping)]:
        raise TypeError(f"it returned {type(wrong[0]).__name__}, not a document or None")
    columns = {}
    for name in dict.fromkeys(["id", *(name for row in rows for name in row)]):
        values = [row.get(name) for row in rows]
        if any(isinstance(value, list) for value in values):
            values = list(map(values_of, values))
        column = pa.array(values)
        # Otherwise a field's type, and so its hash, would depend on the other documents of the batch.
        if name in before.names and (column.null_count == len(rows) or pa.types.is_floating(column.type)):
            is_alike = pa.types.is_null(column.type) or pa.types.is_floating(before.field(name).type)
            column = column.cast(before.field(name).type) if is_alike else column
        columns[name] = column
    return pa.table(columns)


def _pages_of(documents: pa.Table, pages: pa.Table) -> pa.Table:
    if documents["id"].equals(pages["url"]):
        return pages
    places = pc.index_in(documents["id"], pages["url"].combine_chunks())
    if places.null_count or len(places.unique()) < len(places):
        raise ValueError("a document's id must stay as it is")
    return pages.take(places)


def _as_local(documents: pa.Table) -> pa.Table:
    if missing := set(DOCUMENTS.names) - set(documents.column_names):
        raise ValueError(f"the built-in search needs the field {min(missing)}")
    return documents.select(DOCUMENTS.names).cast(DOCUMENTS, safe=False)


def _main_texts(pages: pa.Table) -> pa.Array:
    return pc.coalesce(pages["main_text"], pages["text"])


def _with_page(documents: pa.Table, pages: pa.Table) -> pa.Table:
    is_same = pc.equal(documents["content"], _main_texts(pages))
    columns = {name: pc.if_else(is_same, pages[name], None) for name in _WITH_THE_CONTENT}
    return replaced(documents, **columns, **{name: pages[name] for name in _BESIDE_LOCAL})
