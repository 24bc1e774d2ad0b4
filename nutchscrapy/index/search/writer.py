"""The index writer named `local`."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import tantivy

from nutchscrapy.config import Config
from nutchscrapy.index.search.analysis import Analysis
from nutchscrapy.index.search.files import IndexFiles, SearchFiles

if TYPE_CHECKING:
    import pyarrow as pa

    from nutchscrapy.index.extension_points import Target

logger = logging.getLogger("nutchscrapy")


class SearchWriter:
    def __init__(self, config: Config, target: Target) -> None:
        self._config, self._analysis = config, Analysis(config)
        self._files = SearchFiles(target.folder, self._analysis)
        # In the order of their commits: a page must not be found before its sections can be.
        self._parts = (self._files.sections, self._files.pages)
        self._writers: dict[IndexFiles, tantivy.IndexWriter] = {}
        self._is_empty = False

    def count(self) -> int:
        return self._files.count() or 0

    def reset(self) -> None:
        self.close()
        is_usable = self.count()
        if self._files.count() is None and self._files.pages.last_commit():
            logger.warning(
                "Building %s again: it is damaged, or from another analyser, release or tantivy version",
                self._files.folder,
            )
        for part in self._parts:
            if not is_usable:
                part.folder.delete_all()
            # An index that works goes on answering until the commit.
            with self._writing(part) as writer:
                writer.delete_all_documents()
        self._is_empty = True

    def write(self, documents: pa.Table) -> None:
        from nutchscrapy.index.search.entries import entries  # imports pyarrow, which `count` does without

        if not self._is_empty:
            self.delete(documents["id"].to_pylist())
        with self._writing(self._files.sections) as sections, self._writing(self._files.pages) as pages:
            for entry in entries(documents, self._analysis, self._config):
                pages.add_document(entry.page)
                for section in entry.sections:
                    sections.add_document(section)

    def delete(self, ids: list[str]) -> None:
        for part in self._parts:
            with self._writing(part) as writer:
                for url in ids:
                    writer.delete_documents_by_term("id", url)

    def commit(self) -> None:
        for part in self._parts:
            with self._writing(part) as writer:
                writer.commit()
                del self._writers[part]
                self._is_empty = False
                part.share()
                writer.wait_merging_threads()
                part.share()
                part.publish()

    def close(self) -> None:
        # Dropping tantivy's writer discards what is not committed, and frees its lock.
        self._writers.clear()

    @contextmanager
    def _writing(self, part: IndexFiles) -> Iterator[tantivy.IndexWriter]:
        with part.explaining("write"):
            if part not in self._writers:
                self._writers[part] = part.writer()
            yield self._writers[part]
