"""The main text of a page of a usual site: what the network scores well, and what belongs with that."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nutchscrapy.parse.main_text import network
from nutchscrapy.parse.main_text.features import Features, Floats, Indexes, features_of, tag_mask
from nutchscrapy.parse.main_text.outline import HEADINGS, Outline
from nutchscrapy.parse.main_text.prices import priced_blocks

Mask = NDArray[np.bool_]

_SUBHEADINGS = HEADINGS - {"h1"}
_HEADING = tag_mask(_SUBHEADINGS)
_ITEM = tag_mask({"li"})
_CELL = tag_mask({"td", "th"})
_CODE = tag_mask({"pre"})
_RUNNING_TEXT = tag_mask({"p", "dl", "blockquote", *_SUBHEADINGS})
# Beyond these scores, the network is sure that a block is main text, or that it is not.
_SURELY, _SURELY_NOT = 2, -4
# A larger cell may be a column of the page's layout.
_LARGEST_CELL = 100


def kept_blocks(outlines: Sequence[Outline], weights: network.Weights | None = None) -> list[list[int]]:
    """For each page. They are none if the network finds no main text there."""
    pages = features_of(outlines)
    tree = network.Tree(pages)
    scores = network.scores_of(pages, tree, weights or network.trained())
    held = np.bincount(pages.parents, pages.sizes * (scores > 0), len(scores))
    kept = np.zeros(len(scores), bool)
    for outline, rows in zip(outlines, pages.page_rows, strict=True):
        kept[rows] = _likeliest(scores[rows], pages.sizes[rows])
        if outline.names[0].startswith("@article"):
            kept[rows] &= ~_strays(scores[rows], held[rows], pages.ends[rows] - rows.start)
    kept = _completed(kept, scores, pages, tree)
    owners = pages.rows[pages.owners]
    is_kept, is_likely, is_doubtful = kept[owners], scores[owners] >= 0, (~kept & pages.has_digits)[owners]
    return [
        sorted(
            set(compress(outline.owners, is_kept[texts].tobytes()))
            | priced_blocks(outline, is_doubtful[texts].nonzero()[0].tolist())
        )
        if is_likely[texts].any()
        else []
        for outline, texts in zip(outlines, pages.page_texts, strict=True)
    ]


def _likeliest(scores: Floats, sizes: Floats) -> Mask:
    """The rows with the best expected F1. The less sure the network is of a page, the more is kept."""
    # Tempered, since the network is surer of new pages than it has reason to be.
    chances = 1 / (1 + np.exp(-scores.clip(-40, 40) / 3))
    order = (-scores).argsort()
    right = (chances * sizes)[order].cumsum()
    expected = right / (sizes[order].cumsum() + right[-1])
    kept: Mask = (scores >= scores[order[expected.argmax()]]) & (sizes > 0)
    return kept


def _strays(scores: Floats, held: NDArray[Any], ends: Indexes) -> Mask:
    """If one block holds most of an article's paragraphs, the doubtful rows outside it."""
    body = held.argmax()
    strays: Mask = (scores < _SURELY) & (held[body] >= 0.6 * held.sum())
    strays[body : ends[body]] = False
    return strays


def _completed(kept: Mask, scores: Floats, page: Features, tree: network.Tree) -> Mask:
    """Add what counts for few words, but would be missed by a reader."""
    has_text = page.sizes > 0
    tags = page.inner_tags
    sums = tree.sum_below(np.stack((page.sizes * kept, page.sizes), 1))[page.parents]
    is_among_kept = sums[:, 0] * 2 > sums[:, 1]
    kept = (
        kept | _CODE[tags] | (is_among_kept & (_ITEM[tags] | (_RUNNING_TEXT[tags] & (scores > _SURELY_NOT))))
    )
    kept |= _CELL[tags] & (sums[:, 0] > 0) & (page.sizes < _LARGEST_CELL)
    texts = has_text.nonzero()[0]
    this, following = texts[:-1], texts[1:]
    kept[this] |= _HEADING[tags[this]] & kept[following] & (page.roots[this] == page.roots[following])
    return kept
