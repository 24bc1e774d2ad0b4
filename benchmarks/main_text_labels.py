"""Finding which of a page's words its published main text was made from."""

from __future__ import annotations

from collections import defaultdict
from itertools import accumulate, chain, pairwise

# Long runs of words are placed first, since they are the least likely to stand in two places.
_RUNS = (12, 5, 3, 2, 1)
# A run under 3 words must be this near to a word already placed, or be the whole of a text.
_NEAR = 12


def matched_words(texts: list[list[str]], wanted: list[str]) -> list[int]:
    """For each text, how many of its words are in `wanted`. Each wanted word is used once."""
    words = list(chain.from_iterable(texts))
    bounds = [0, *accumulate(map(len, texts))]
    whole = set(pairwise(bounds))
    taken = [False] * len(words)
    places: list[int | None] = [None] * len(wanted)
    for run in _RUNS:
        starts = defaultdict(list)
        for start, key in enumerate(zip(*(words[shift:] for shift in range(run)), strict=False)):
            if not taken[start]:
                starts[key].append(start)
        last = next((place for place in places if place is not None), 0)
        for at in range(len(wanted) - run + 1):
            if (place := places[at]) is not None:
                last = place
                continue
            free = [
                start
                for start in starts.get(tuple(wanted[at : at + run]), ())
                if not taken[start]
                and (run > 2 or abs(start - last) < _NEAR or (start, start + run) in whole)
            ]
            if not free:
                continue
            start = last = min(free, key=lambda start: max(start - last, 3 * (last - start)))
            for here, there in zip(range(at, len(wanted)), range(start, len(words)), strict=False):
                if places[here] is not None or taken[there] or wanted[here] != words[there]:
                    break
                places[here], taken[there] = there, True
    return [sum(taken[start:end]) for start, end in pairwise(bounds)]
