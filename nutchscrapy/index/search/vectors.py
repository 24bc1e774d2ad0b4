"""The vectors of sections, a byte for each dimension, stored by the key of the text that they stand for.

A query is compared with every one. At a million that is still quick, needs no training, and misses nothing.
"""

from __future__ import annotations

import secrets
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import simsimd
import tantivy
from numpy.typing import NDArray

from nutchscrapy.index.search.files import SearchFiles
from nutchscrapy.index.search.layout import StoredSection
from nutchscrapy.index.search.model import Model
from nutchscrapy.store.files import Folder

_SUFFIX = ".vectors"
_KEY, _SCALE = np.dtype("<u8"), np.dtype("<f4")
_EMBEDDED_AT_ONCE = 64
# The most work that a kill loses, and the time between two reports of progress.
_SAVE_SECONDS = 10.0
_FILE_ROWS, _MOST_SMALL_FILES, _MOST_UNUSED = 65_536, 8, 0.2


class Rows(NamedTuple):
    """A file holds these three arrays, one after another."""

    keys: NDArray[np.uint64]
    scales: NDArray[np.float32]
    values: NDArray[np.int8]

    @classmethod
    def of(cls, keys: Collection[int], vectors: NDArray[np.float32]) -> Rows:
        scales = (np.abs(vectors).max(axis=1).clip(1e-9) / 127).astype(_SCALE)
        return cls(np.array(keys, _KEY), scales, np.rint(vectors / scales[:, None]).astype(np.int8))

    def where(self, kept: NDArray[np.bool_]) -> Rows:
        return Rows(self.keys[kept], self.scales[kept], self.values[kept])


class Vectors:
    """One model's files. A file appears whole and never changes, so readers need no lock."""

    def __init__(self, index_folder: Folder, model: Model) -> None:
        self._folder, self._dimensions = index_folder / "vectors" / model.identity, model.dimensions
        self._files: dict[str, Rows] = {}
        self._opening = threading.Lock()

    def nearest(
        self, query: NDArray[np.float32], count: int, among: Collection[int] | None = None
    ) -> dict[int, float]:
        """The keys of the nearest vectors, each with its cosine."""
        asked = Rows.of([0], query[None])
        allowed = None if among is None else np.array(among, _KEY)
        keys, cosines = [np.empty(0, _KEY)], [np.empty(0, _SCALE)]
        for rows in self._current().values():
            if allowed is not None:
                rows = rows.where(np.isin(rows.keys, allowed))
            if len(rows.keys):
                products = np.asarray(simsimd.cdist(rows.values, asked.values, "dot", out_dtype="float32"))
                keys.append(rows.keys)
                cosines.append(products.ravel() * rows.scales)
        every = np.concatenate(cosines)
        best = np.argpartition(every, -count)[-count:] if len(every) > count else slice(None)
        return dict(
            zip(np.concatenate(keys)[best].tolist(), (every[best] * asked.scales).tolist(), strict=True)
        )

    def keys(self) -> NDArray[np.uint64]:
        return np.concatenate([np.empty(0, _KEY), *(rows.keys for rows in self._current().values())])

    def add(self, pieces: list[Rows]) -> None:
        if any(len(piece.keys) for piece in pieces):
            self._folder.make()
            data = b"".join(array.tobytes() for column in zip(*pieces, strict=True) for array in column)
            self._folder.create(f"{secrets.token_hex(8)}{_SUFFIX}", data)

    def keep_only(self, used: NDArray[np.uint64]) -> None:
        """Rewrite the files that are small or have many unused rows. What is replaced goes last."""
        files = self._current()
        self._folder.delete(*set(self._folder.names()) - set(files))
        bounds = np.cumsum([len(rows.keys) for rows in files.values()], dtype=int)
        is_used = dict(zip(files, np.split(np.isin(self.keys(), used), bounds), strict=False))
        small = [name for name, rows in files.items() if len(rows.keys) < _FILE_ROWS]
        stale = [name for name in files if is_used[name].mean() < 1 - _MOST_UNUSED]
        waiting: dict[str, Rows] = {}
        rewritten = list(dict.fromkeys([*stale, *(small if len(small) > _MOST_SMALL_FILES else ())]))
        for name in rewritten:
            waiting[name] = files[name].where(is_used[name])
            if name == rewritten[-1] or sum(len(rows.keys) for rows in waiting.values()) >= _FILE_ROWS:
                self.add(list(waiting.values()))
                self._folder.delete(*waiting)
                waiting = {}

    def _current(self) -> dict[str, Rows]:
        with self._opening:
            files = {}
            for name in self._folder.names():
                # A file may have just been replaced. The sections of a damaged one are embedded again.
                with suppress(FileNotFoundError, ValueError):
                    if name.endswith(_SUFFIX):
                        files[name] = self._files.get(name) or self._open(name)
            for name in self._files.keys() - files.keys():
                self._folder.forget(name)
            self._files = files
            return files

    def _open(self, name: str) -> Rows:
        data = np.asarray(np.memmap(self._folder.fetch(name, keep=True), np.int8, "r"))
        count = len(data) // (_KEY.itemsize + _SCALE.itemsize + self._dimensions)
        keys, scales, values = np.split(data, np.cumsum([_KEY.itemsize, _SCALE.itemsize]) * count)
        return Rows(keys.view(_KEY), scales.view(_SCALE), values.reshape(count, self._dimensions))


def embed_sections(files: SearchFiles, model: Model, tell: Callable[[str], None]) -> None:
    """Call it as the only writer of the index."""
    reader, vectors = files.sections.reader(), Vectors(files.folder, model)
    if reader is None:
        return
    hits = reader.search(tantivy.Query.all_query(), max(reader.num_docs, 1), count=False).hits
    addresses = [address for _, address in hits]
    used, firsts = np.unique(
        np.array(reader.fast_field_values("passage", addresses), _KEY), return_index=True
    )
    is_new = ~np.isin(used, vectors.keys())
    # In the order stored, since neighbours are compressed together.
    due = sorted(zip(firsts[is_new].tolist(), used[is_new].tolist(), strict=True))

    def batches() -> Iterator[Rows]:
        for start in range(0, len(due), _EMBEDDED_AT_ONCE):
            places, keys = zip(*due[start : start + _EMBEDDED_AT_ONCE], strict=True)
            texts = [StoredSection.of(reader.doc(addresses[place])).passage for place in places]
            yield Rows.of(keys, model.passages(texts))

    if due:
        tell(f"Embedding {len(due):,} section{'s' * (len(due) > 1)}")
    began = saved = time.monotonic()
    done, unsaved = 0, []
    for rows in batches():
        done += len(rows.keys)
        unsaved.append(rows)
        if (now := time.monotonic()) - saved >= _SAVE_SECONDS and done < len(due):
            vectors.add(unsaved)
            saved, unsaved = now, []
            minutes = (now - began) * (len(due) - done) / done / 60
            tell(f"Embedded {done:,} of {len(due):,} sections; about {max(minutes, 1):,.0f} min to go")
    vectors.add(unsaved)
    vectors.keep_only(used)
