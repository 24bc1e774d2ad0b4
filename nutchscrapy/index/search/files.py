"""The index's files. tantivy works on a local folder, which for a crawl in a bucket is a copy."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import tantivy

from nutchscrapy.errors import StorageError
from nutchscrapy.index.search.analysis import Analysis
from nutchscrapy.index.search.layout import page_schema, section_schema, tokenizer_name
from nutchscrapy.store.files import Folder

_META, _FILE_LIST, _LOCK = "meta.json", ".managed.json", ".tantivy-writer.lock"
_AT_SPACES = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.whitespace()).build()
_HEAP_BYTES = 128_000_000
_PARTS = ("idx", "pos", "term", "store", "fast", "fieldnorm")


class IndexFiles:
    """One tantivy index."""

    def __init__(self, folder: Folder, schema: tantivy.Schema, tokenizer: str) -> None:
        self.folder, self.schema, self._tokenizer = folder, schema, tokenizer

    def last_commit(self) -> bytes:
        """Empty if there is no index."""
        with suppress(FileNotFoundError, NotADirectoryError):
            return self.folder.read(_META)
        return b""

    def count(self) -> int | None:
        """The committed documents; None if there is no index that can be used."""
        with suppress(StorageError):
            if reader := self.reader():
                return reader.num_docs
        return None

    def reader(self) -> tantivy.Searcher | None:
        """The last commit, whose files stay readable whatever a writer does next."""
        while commit := self.last_commit():
            try:
                with self.explaining("read"), _scratch_folder() as view:
                    for name in _files_of(commit):
                        (view / name).symlink_to(self.folder.fetch(name, keep=True))
                    (view / _META).write_bytes(commit)
                    return self._open(view).searcher()
            except StorageError:
                # A writer may just have removed the files of that commit.
                if self.last_commit() == commit:
                    raise
        return None

    def forget(self, old_commit: bytes, new_commit: bytes) -> None:
        """Free the room of the copies that only an old commit needed."""
        for name in _files_of(old_commit) - _files_of(new_commit):
            self.folder.forget(name)

    def writer(self) -> tantivy.IndexWriter:
        self.folder.make()
        commit = self.last_commit()
        for name in _files_of(commit):
            self.folder.fetch(name, keep=True)
        self._tidy()
        # A bucket's copy may be behind, or after an upload that failed, ahead.
        copy = Folder(self.folder.path)
        copy.delete(*set(copy.names()) - _files_of(commit) - ({_META} if commit else set()))
        if commit and (_META not in copy.names() or copy.read(_META) != commit):
            copy.replace(_META, commit)
        writer = self._open(self.folder.path).writer(_HEAP_BYTES)
        self.share()
        return writer

    def _open(self, path: Path) -> tantivy.Index:
        index = tantivy.Index(self.schema, str(path))
        index.config_reader("manual")
        index.register_tokenizer(self._tokenizer, _AT_SPACES)
        return index

    def share(self) -> None:
        """tantivy lets only their owner read the files that it replaces, whatever the umask."""
        mode = (self.folder.path / _LOCK).stat().st_mode & 0o666
        for name in (_META, _FILE_LIST):
            with suppress(OSError):  # not written yet, another user's, or on a file system without modes
                (self.folder.path / name).chmod(mode)

    def publish(self) -> None:
        """Make what tantivy has committed the last commit for every machine."""
        new = _files_of((self.folder.path / _META).read_bytes()) - _files_of(self.last_commit())
        for name in [*new, _META]:
            self.folder.upload(name, keep=True)
        self._tidy()

    def _tidy(self) -> None:
        """Remove what no commit names. tantivy fails on a file that a killed writer left in its way."""
        self.folder.delete(*set(self.folder.names()) - {_META, *_files_of(self.last_commit())})

    @contextmanager
    def explaining(self, action: str) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            # Rust's panics, as on a damaged file, have a class that cannot be imported.
            if not isinstance(error, ValueError | FileNotFoundError) and "Panic" not in type(error).__name__:
                raise
            cause = " ".join(str(error).split())
            if "schema does not match" in cause:
                how = "with another analyser or language, or by another release"
                raise StorageError(f"{self.folder} was built {how}") from error
            advice = "; delete it, and the next search builds it again" if action == "read" else ""
            raise StorageError(f"cannot {action} {self.folder}: {cause}{advice}") from error


class SearchFiles:
    """Pages and sections have an index each, since BM25 needs the counts and lengths of one kind alone."""

    def __init__(self, index_folder: Folder, analysis: Analysis) -> None:
        self.folder, tokenizer = index_folder, tokenizer_name(analysis)
        self.pages = IndexFiles(index_folder / "search", page_schema(tokenizer), tokenizer)
        self.sections = IndexFiles(index_folder / "sections", section_schema(tokenizer), tokenizer)

    def count(self) -> int | None:
        """The committed pages; None unless both indexes can be used."""
        return None if self.sections.count() is None else self.pages.count()


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """tantivy writes a lock file even to read, and the crawl's folder may be read-only."""
    with TemporaryDirectory(prefix="nutchscrapy-", ignore_cleanup_errors=True) as scratch:
        (view := Path(scratch, "view")).mkdir()
        try:
            yield view
        finally:
            # Out of the way of a thread of tantivy's, which may still be about to take that lock.
            view.rename(view.with_name("done"))


def _files_of(commit: bytes) -> set[str]:
    names = set()
    try:
        for segment in json.loads(commit)["segments"] if commit else []:
            stem = segment["segment_id"].replace("-", "")
            names |= {f"{stem}.{part}" for part in _PARTS}
            if deletes := segment["deletes"]:
                names.add(f"{stem}.{deletes['opstamp']}.del")
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{_META} is damaged") from error
    return names
