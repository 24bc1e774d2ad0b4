"""The index writer named `local`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import tantivy

from nutchscrapy.config import Config
from nutchscrapy.index.search.analysis import Analysis
from nutchscrapy.index.search.files import IndexFiles

if TYPE_CHECKING:
    import pyarrow as pa

    from nutchscrapy.index.extension_points import Target


class SearchWriter:
    def __init__(self, config: Config, target: Target) -> None:
        self._analysis = Analysis(config)
        self._files = IndexFiles(target.folder, self._analysis)
        self._writer: tantivy.IndexWriter | None = None
        self._is_empty = False

    def count(self) -> int:
        return self._files.count() or 0

    def reset(self) -> None:
        self.close()
        if not self.count():
            self._files.folder.delete_all()
        # An index that works goes on answering until the commit.
        with self._writing() as writer:
            writer.delete_all_documents()
        self._is_empty = True

    def write(self, documents: pa.Table) -> None:
        from nutchscrapy.index.search.entries import entries  # imports pyarrow, which `count` does without

        with self._writing() as writer:
            for url, entry in entries(documents, self._analysis):
                if not self._is_empty:
                    writer.delete_documents_by_term("id", url)
                writer.add_document(entry)

    def delete(self, ids: list[str]) -> None:
        with self._writing() as writer:
            for url in ids:
                writer.delete_documents_by_term("id", url)

    def commit(self) -> None:
        with self._writing() as writer:
            writer.commit()
            self._writer, self._is_empty = None, False
            self._files.share()
            writer.wait_merging_threads()
            self._files.share()
            self._files.publish()

    def close(self) -> None:
        # Dropping tantivy's writer discards what is not committed, and frees its lock.
        self._writer = None

    @contextmanager
    def _writing(self) -> Iterator[tantivy.IndexWriter]:
        with self._files.explaining("write"):
            if self._writer is None:
                self._writer = self._files.writer()
            yield self._writer
