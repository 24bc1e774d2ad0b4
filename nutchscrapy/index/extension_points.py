"""The extension points for indexing, and the documents that pass through them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.errors import NutchError
from nutchscrapy.plugins import ExtensionPoint
from nutchscrapy.store.files import Folder

LOCAL = "local"

# What the built-in search is given, whichever indexing filters are on. Only `title` may be null.
# Other writers get `id`, `segment`, `digest`, `boost` and the columns that the filters add.
DOCUMENTS = pa.schema(
    {
        "id": pa.string(),  # the page's URL, and the key
        "host": pa.string(),
        "title": pa.string(),
        "content": pa.string(),
        "content_type": pa.string(),
        # Each text once, those of links within the host included.
        "anchor": pa.list_(pa.string()),
        "score": pa.float32(),
        "boost": pa.float32(),
        "tstamp": pa.timestamp("ms", "UTC"),
    }
)


@dataclass(frozen=True, slots=True)
class Target:
    """Where a writer sends documents."""

    # The id of the writer's plug-in.
    writer: str
    # A server's URL without credentials, or a path.
    location: str
    # The crawl's `index` folder. The built-in search keeps its files in `search` below it.
    folder: Folder
    parameters: Mapping[str, str] = field(default_factory=dict, repr=False)
    # What `-params` gave.
    options: Mapping[str, str] = field(default_factory=dict, repr=False)


class WriterError(NutchError):
    """An index cannot be reached or written. Nothing is lost: the next run sends what is missing."""


class IndexingFilter(Protocol):
    """A plain function will do. `filter_all(documents, pages)` takes Arrow tables instead, and gives one."""

    def filter(self, document: dict[str, Any], page: Any) -> dict[str, Any] | None:
        """The document to index, or None to leave the page out. The page's columns are attributes."""


class IndexWriter(Protocol):
    """Built as `Writer(config, target)`, which must be quick and change nothing.

    One process at a time calls the methods that write. After a kill, it sends again what was not committed.
    A writer with `is_snapshot = True` gets `reset` and every document whenever anything has changed.
    One whose index others may share can have `holds(id)`, by which a loss is noticed when `count` hides it.
    """

    def __init__(self, config: Config, target: Target) -> None: ...

    def count(self) -> int | None:
        """The committed documents: 0 if the index is missing or unusable, None if there is no telling."""

    def reset(self) -> None:
        """Every document is about to be sent. An index that is this crawl's alone starts again from empty."""

    def write(self, documents: pa.Table) -> Mapping[str, str] | None:
        """Add documents, in place of any with the same `id`, and return why any `id` was refused.

        Between two commits, no `id` comes twice.
        """

    def delete(self, ids: list[str]) -> None:
        """Remove documents. Some may not be there."""

    def commit(self) -> None:
        """Make everything so far durable and visible."""

    def close(self) -> None:
        """Always called, also after a failure."""


SOLR, ELASTIC, CSV = "indexer-solr", "indexer-elastic", "indexer-csv"

INDEX_WRITERS = ExtensionPoint(
    "index_writers",
    "index_writers",
    {
        LOCAL: "nutchscrapy.index.search.writer:SearchWriter",
        SOLR: "nutchscrapy.index.writers.solr:SolrWriter",
        ELASTIC: "nutchscrapy.index.writers.elastic:ElasticWriter",
        CSV: "nutchscrapy.index.writers.csv:CsvWriter",
    },
)
INDEXING_FILTERS = ExtensionPoint(
    "indexing_filters",
    "indexing_filters",
    {
        "index-basic": "nutchscrapy.index.fields:Basic",
        "index-anchor": "nutchscrapy.index.fields:Anchor",
        "index-more": "nutchscrapy.index.fields:More",
        "index-metadata": "nutchscrapy.index.fields:Metadata",
        "page-fields": "nutchscrapy.index.fields:Page",
        "index-static": "nutchscrapy.index.fields:Static",
        "subcollection": "nutchscrapy.index.subcollections:Subcollections",
    },
)


def active_indexing_filters(config: Config) -> list[str]:
    """As in Nutch, `indexingfilter.order` switches off the included filters that it does not name."""
    active = INDEXING_FILTERS.active(config)
    order = [_filter_id(name) for names in config.indexing_order for name in names.split()]
    return list(
        dict.fromkeys([*(name for name in order or active if name in active), *config.indexing_filters])
    )


def _filter_id(name: str) -> str:
    """The id for a Java class such as org.apache.nutch.indexer.basic.BasicIndexingFilter."""
    if not name.startswith("org.apache.nutch.indexer."):
        return name
    package = name.split(".")[4].removesuffix("field")
    return package if package == "subcollection" else f"index-{package}"
