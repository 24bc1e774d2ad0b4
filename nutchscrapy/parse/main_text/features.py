"""What the network is told about each block, computed for several pages at once.

A page has so few blocks that calling numpy costs more than its work, so the pages share their arrays.

A change here calls for training the network again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, compress, count, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nutchscrapy.parse.main_text.outline import HEADINGS, Outline

Floats = NDArray[np.float32]
Indexes = NDArray[np.intp]

HASH_BITS = 16

_TAGS = (
    *("div", "p", "li", "ul", "ol", "h1", "h2", "h3", "h4", "h5", "td", "th", "tr", "table", "pre", "dl"),
    *("blockquote", "figure", "figcaption", "article", "main", "section", "aside", "header", "footer"),
    *("nav", "form", "button", "label", "noscript", "details", "dialog"),
)
TAG_COUNT = len(_TAGS)
_TAG_NUMBERS = defaultdict(int, {tag: number for number, tag in enumerate(_TAGS)})
_TAG_NUMBERS |= {"h6": _TAG_NUMBERS["h5"], "dd": _TAG_NUMBERS["dl"], "dt": _TAG_NUMBERS["dl"]}


def tag_mask(tags: Collection[str]) -> NDArray[np.bool_]:
    """For each tag's number, whether it is one of these."""
    return np.array([tag in tags for tag in _TAGS])


_IS_HEADING = tag_mask(HEADINGS)
_H1 = _TAG_NUMBERS["h1"]

# What is measured of a row's text. Prose is what it has outside links, beyond the length of a label.
_SIZE, _LINKED, _REPEATED, _DIGITS, _TEXTS, _HAS_TEXT, _PROSE, _SUMMARIZED, _HEADING, _HEADLINE = range(10)
_LONGEST_LABEL = 50
# A title or a description repeats text from near the top.
_MOST_COMPARED = 60

_WORDS = 8
_CASES = bytes(chr(byte).isalpha() + chr(byte).isupper() if byte < 128 else 1 for byte in range(256))
# For each length, what keeps that many bytes.
_MASKS = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)
_NO_CASE = np.uint64(0xDFDFDFDFDFDFDFDF)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(slots=True)
class Features:
    """A row stands for a block together with the wrappers that hold nothing else."""

    # For each page: its texts and its rows.
    page_texts: list[slice]
    page_rows: list[slice]
    # For each text, its block.
    owners: Indexes
    # For each block: its row, its tag and its place among the distinct names.
    rows: Indexes
    tags: Indexes
    names: Indexes
    # Hashes of words, and 0 for none: a column for each distinct name, and for each row.
    name_words: Indexes
    text_words: Indexes
    # For each row: its first block, and the tag of its last block that is no plain <div>.
    firsts: Indexes
    inner_tags: Indexes
    # Its page's first row, its parent, the row that follows its last descendant, and the latest heading.
    roots: Indexes
    parents: Indexes
    ends: Indexes
    headings: Indexes
    # Of its own text.
    sizes: Floats
    has_digits: NDArray[np.bool_]
    numbers: Floats


def features_of(outlines: Sequence[Outline]) -> Features:
    page_blocks = _slices([len(outline.tags) for outline in outlines])
    page_texts = _slices([len(outline.texts) for outline in outlines])
    blocks, bodies = page_blocks[-1].stop, [each.start for each in page_blocks]
    block_owners = _renumbered([outline.owners for outline in outlines], bodies)
    block_parents = _renumbered([outline.parents for outline in outlines], bodies)
    children = np.bincount(block_parents, minlength=blocks)
    children[bodies] -= 1
    starts_row = np.ones(blocks, bool)
    starts_row[1:] = (children[:-1] != 1) | (np.bincount(block_owners, minlength=blocks)[:-1] > 0)
    rows, firsts = starts_row.cumsum() - 1, starts_row.nonzero()[0]
    parents, owners, tops = rows[block_parents[firsts]], rows[block_owners], rows[bodies]
    ends = _ends(parents)
    page_rows, roots = _slices((ends[tops] - tops).tolist()), tops.repeat(ends[tops] - tops)
    tags = np.fromiter(
        map(_TAG_NUMBERS.__getitem__, chain(*[each.tags for each in outlines])), np.intp, blocks
    )
    is_first, names = _distinct([outline.names for outline in outlines])

    own, text_words = _measures(outlines, page_texts, owners, len(firsts))
    own[_HEADING, rows[_IS_HEADING[tags]]] = 1
    own[_HEADLINE, rows[tags == _H1]] = 1
    sums = np.zeros((len(own), len(firsts) + 1))
    own.cumsum(1, out=sums[:, 1:])
    within = sums.take(ends, 1) - sums[:, :-1]
    before, page = sums[:, :-1] - sums.take(roots, 1), within.take(roots, 1) + 1e-3
    alike = np.bincount(names)[names[firsts]]
    counts = (own[:_TEXTS], within, [alike, np.bincount(parents, minlength=len(firsts))])
    shares = (
        within[1:_HAS_TEXT] / (within[_SIZE] + 1),
        [own[_LINKED] / (own[_SIZE] + 1)],
        within / page,
        before / page,
    )
    places = _places(own[_PROSE], within[_PROSE].take(roots) + 1, page_rows, parents, ends, names[firsts])
    numbers = np.concatenate((*counts, *shares, places), dtype=np.float32)
    logged = numbers[: _TEXTS + len(own) + 2]
    np.log(logged + 1, out=logged)
    inner_blocks = firsts.copy()
    np.maximum.at(inner_blocks, rows, np.arange(blocks) * (tags > 0))
    return Features(
        page_texts=page_texts,
        page_rows=page_rows,
        owners=block_owners,
        rows=rows,
        tags=tags,
        names=names,
        name_words=_words([*compress(chain(*[outline.names for outline in outlines]), is_first.tobytes())]),
        text_words=text_words,
        firsts=firsts,
        inner_tags=tags[inner_blocks],
        roots=roots,
        parents=parents,
        ends=ends,
        headings=np.maximum.accumulate(np.where(own[_HEADING] > 0, np.arange(len(firsts)), roots)),
        sizes=own[_SIZE].astype(np.float32),
        has_digits=own[_DIGITS] > 0,
        numbers=numbers.T,
    )


def _slices(lengths: list[int]) -> list[slice]:
    return [slice(*each) for each in pairwise(accumulate(lengths, initial=0))]


def _renumbered(pages: list[list[int]], firsts: list[int]) -> Indexes:
    """Each page's numbers, counted from its first."""
    numbers: Indexes = np.fromiter(chain(*pages), np.intp) + np.repeat(firsts, list(map(len, pages)))
    return numbers


def _distinct(pages: list[list[str]]) -> tuple[NDArray[np.bool_], Indexes]:
    """Whether each string is the first of its kind on its page, and the number of that kind."""
    numbers = count()
    found = [map(dict[str, int]().setdefault, strings, numbers) for strings in pages]
    firsts = np.fromiter(chain(*found), np.intp)
    is_first = firsts == np.arange(len(firsts))
    return is_first, (is_first.cumsum() - 1)[firsts]


def _ends(parents: Indexes) -> Indexes:
    last = np.arange(len(parents))
    np.maximum.at(last, parents, last.copy())
    while ((further := last[last]) != last).any():
        last = further
    return last + 1


def _places(
    prose: NDArray[np.float64],
    total: NDArray[np.float64],
    pages: list[slice],
    parents: Indexes,
    ends: Indexes,
    names: Indexes,
) -> list[NDArray[Any]]:
    """Where each row stands to the one whose children have the most prose, which is an article's body."""
    held = np.bincount(parents, prose, len(prose))
    body, rows = np.empty_like(parents), np.arange(len(prose))
    for page in pages:
        body[page] = page.start + held[page].argmax()
    is_after = rows >= ends[body]
    return [
        held[parents] / total,
        # An article that advertisements cut into parts has one name for all of them.
        np.bincount(names, held)[names[parents]] / total,
        held[body] / total,
        (rows >= body) & ~is_after,
        is_after,
        (rows >= parents[body]) & (rows < ends[parents[body]]),
    ]


def _measures(
    outlines: Sequence[Outline], pages: list[slice], owners: Indexes, rows: int
) -> tuple[NDArray[np.float64], Indexes]:
    """Of each row's own text, with two lines left for headings; and hashes of how it starts and ends."""
    data = b"".join([_joined(outline.texts) for outline in outlines])
    values = np.frombuffer(data, np.uint8)
    # The places of the NULs before and after each text. A page has one more than it has texts.
    bounds, texts = (values == 0).nonzero()[0], np.arange(len(owners))
    opening = texts + np.repeat(range(len(pages)), [len(outline.texts) for outline in outlines])
    opens, closes = bounds[opening], bounds[opening + 1]
    sizes = closes - opens
    digits = np.diff((values - 48 < 10).nonzero()[0].searchsorted(bounds))[opening]
    is_repeat = ~_distinct([outline.texts for outline in outlines])[0]
    is_link = np.frombuffer(b"".join([bytes(outline.linked) for outline in outlines]), np.bool_)
    measures = np.zeros((10, rows))
    measures[_SIZE] = np.bincount(owners, sizes, rows)
    measures[_LINKED] = np.bincount(owners, sizes * is_link, rows)
    measures[_REPEATED] = np.bincount(owners, sizes * is_repeat, rows)
    measures[_DIGITS] = np.bincount(owners, digits, rows)
    measures[_TEXTS] = np.bincount(owners, None, rows)
    measures[_HAS_TEXT] = measures[_SIZE] > 0
    measures[_PROSE] = np.maximum(measures[_SIZE] - measures[_LINKED] - _LONGEST_LABEL, 0)
    is_long = (sizes > 15) & ~is_link
    summarized = [
        page.start + each
        for outline, page in zip(outlines, pages, strict=True)
        for each in is_long[page].nonzero()[0][:_MOST_COMPARED].tolist()
        if outline.texts[each][:30] in outline.summary
    ]
    measures[_SUMMARIZED, owners[summarized]] = 1

    first, last = np.full(rows, len(texts)), np.zeros(rows, np.intp)
    np.minimum.at(first, owners, texts)
    np.maximum.at(last, owners, texts)
    eights = _eights(data)
    starts, ends = eights[opens.take(first, mode="clip") + 1], eights[closes[last] - 8]
    starts &= _MASKS.take(sizes.take(first, mode="clip") - 1, mode="clip")
    parts = np.stack((starts, starts & _MASKS[4], starts & _MASKS[1], ends & ~_MASKS[4], ends & ~_MASKS[7]))
    return measures, _hashes(parts) * (first < len(texts))


def _words(names: list[str]) -> Indexes:
    """Hashes of each name's first words, by their first six letters. A capital starts a word."""
    data = _joined(names)
    cases = np.frombuffer(data.translate(_CASES), np.uint8)
    is_letter = cases > 0
    edges = ((is_letter[1:] != is_letter[:-1]) | (cases[1:] > cases[:-1])).nonzero()[0] + 1
    words = is_letter[edges].nonzero()[0]
    starts = edges[words]
    hashes = _hashes(_eights(data)[starts] & _MASKS[:7].take(edges[words + 1] - starts, mode="clip"))
    before = starts.searchsorted((np.frombuffer(data, np.uint8) == 0).nonzero()[0])
    places = before[:-1] + np.arange(_WORDS)[:, None]
    found: Indexes = np.append(hashes, 0).take(places, mode="clip") * (places < before[1:])
    return found


def _joined(strings: list[str]) -> bytes:
    """An HTML parser leaves no NUL in a page. The spaces let eight bytes be read before and after each."""
    return ("        \0" + "\0".join(strings) + "\0        ").encode(errors="replace")


def _eights(data: bytes) -> NDArray[np.uint64]:
    """The eight bytes from each byte on, as a number."""
    return np.ndarray(len(data) - 7, "<u8", data, strides=(1,))


def _hashes(eights: NDArray[np.uint64]) -> Indexes:
    """The same for either case."""
    return ((eights & _NO_CASE) * _MIXER >> np.uint64(64 - HASH_BITS)).astype(np.intp)
