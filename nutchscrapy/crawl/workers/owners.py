"""Which worker may contact each site while a list is fetched."""

from __future__ import annotations

import heapq
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

# The other sites go by a hash, so that what every worker must be told stays small.
_MOST_PLACED = 2_000


class Owners(NamedTuple):
    workers: Sequence[str]
    # Indexes into `workers`.
    placed: Mapping[str, int]

    def of(self, site: str) -> str:
        return self.workers[self.placed[site] if site in self.placed else _hashed(site, len(self.workers))]


def share_out(sizes: Mapping[str, int], workers: Sequence[str]) -> Owners:
    """Place the largest sites, each with the least loaded worker, so that the parts come out even."""
    largest = dict(Counter(sizes).most_common(_MOST_PLACED))
    loads = [[0, index] for index in range(len(workers))]
    for site, size in sizes.items():
        if site not in largest:
            loads[_hashed(site, len(workers))][0] += size
    heapq.heapify(loads)
    placed = {}
    for site, size in largest.items():
        load, placed[site] = loads[0]
        heapq.heapreplace(loads, [load + size, placed[site]])
    return Owners(workers, placed)


def _hashed(site: str, workers: int) -> int:
    return zlib.crc32(site.encode()) % workers
