"""A small neural network that scores each block by itself, its ancestors and its neighbours.

`benchmarks/main_text_training.py` makes its weights from the dev split of WCXB,
the Web Content Extraction Benchmark by Murrough Foley (CC BY 4.0).
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nutchscrapy.parse.main_text.features import Features, Floats, Indexes

Weights = Mapping[str, NDArray[Any]]

# OpenBLAS gives a larger product to several threads, which then spin for longer than the work took.
_ROWS_AT_ONCE = 112


@cache
def trained() -> Weights:
    with files(__package__).joinpath("weights.npz").open("rb") as file:
        return dict(np.load(file))


def scores_of(page: Features, tree: Tree, weights: Weights) -> Floats:
    """For each row, the log-odds that its own text is main text."""
    return forward(page, tree, weights)[-1][:, 0]


def forward(page: Features, tree: Tree, weights: Weights) -> list[Floats]:
    """The input and the output of each layer, which training needs."""
    names = _sum_of(weights["names"], weights["name_numbers"].take(page.name_words))
    blocks = names.take(page.names, 0) + weights["tags"].take(page.tags, 0)
    words = _sum_of(weights["words"], weights["word_numbers"].take(page.text_words))
    numbers = (page.numbers - weights["mean"]) * weights["scale"]
    inputs = np.concatenate((tree.sum_by_row(blocks), words, numbers), 1)
    steps = []
    for layer in range(int(weights["layers"])):
        state = np.concatenate(
            [
                inputs[at : at + _ROWS_AT_ONCE] @ weights[f"w{layer}"]
                for at in range(0, len(inputs), _ROWS_AT_ONCE)
            ]
        )
        state += weights[f"b{layer}"]
        np.maximum(state, 0, out=state)
        steps += [inputs, state]
        if layer + 1 < weights["layers"]:
            inputs = tree.context(state)
    return [*steps, state @ weights["w_out"] + weights["b_out"]]


def _sum_of(vectors: Floats, numbers: Indexes) -> Floats:
    total: Floats = vectors.take(numbers, 0).sum(0)
    return total


class Tree:
    """Sums over each page's rows."""

    def __init__(self, page: Features) -> None:
        self.page = page
        # The ancestors 1, 2, 4... levels up.
        self.jumps = [page.parents]
        while ((further := self.jumps[-1][self.jumps[-1]]) != page.roots).any():
            self.jumps.append(further)
        self.weights = np.sqrt(page.sizes)[:, None]
        self.totals = self.sum_below(self.weights) + 1e-3
        rows = np.arange(len(page.parents))
        # The sibling before and the row after. A first child has its parent instead.
        earlier, later = np.arange(-1, len(rows)).clip(0), np.minimum(page.ends, page.ends[page.roots] - 1)
        np.minimum.at(earlier, page.ends, rows)
        self._tops = [each.start for each in page.page_rows]
        earlier[self._tops] = self._tops
        # The rows whose subtrees a row sees.
        above = (page.parents, page.parents[page.parents], page.roots)
        self.seen = np.stack((rows, *above, page.headings, earlier[:-1], later), 1)

    def context(self, state: Floats) -> Floats:
        means = self.sum_below(state * self.weights) / self.totals
        around = means.take(self.seen, 0).reshape(len(state), -1)
        return np.concatenate((state, self.sum_above(state) * 0.25, around), 1)

    def sum_by_row(self, blocks: Floats) -> Floats:
        return np.add.reduceat(blocks, self.page.firsts)

    def sum_below(self, values: Floats) -> Floats:
        """Over each row and its descendants."""
        sums = np.zeros((len(values) + 1, values.shape[1]))
        values.cumsum(0, np.float64, sums[1:])
        return (sums.take(self.page.ends, 0) - sums[:-1]).astype(np.float32)

    def sum_above(self, values: Floats) -> Floats:
        """Over each row and its ancestors."""
        sums = values.copy()
        sums[self._tops] = 0
        for jump in self.jumps:
            sums += sums.take(jump, 0)
        sums += values.take(self.page.roots, 0)
        return sums
