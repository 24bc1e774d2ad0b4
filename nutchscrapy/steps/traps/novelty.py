"""Which of a pattern's pages say something that none of the others does."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from nutchscrapy.steps.texts import CLOCK, WORD, words_of_url
from nutchscrapy.steps.traps.patterns import PARAMETER, part_regex

# What two words, or four numbers, add to a page. A counter or a request's id adds less.
_USEFUL = 4
_MOST_CHARACTERS = 20_000
_TOKEN = re.compile(r"\b(?=[a-z-]{0,40}\d)[a-z\d-]{12,}", re.ASCII)
_OPAQUE = re.compile(r"(?=\D*\d)[\w%=.-]{6,}|\w{16,}", re.ASCII)
_DEEPEST_PART = 6
# What it takes to believe that a part of a URL makes no difference.
_LEAST_REPEATS, _LEAST_PAGES, _LEAST_VALUES = 12, 5, 10


class Page(NamedTuple):
    url: str
    parent: str | None
    # In lower case, without clocks and tokens.
    lines: frozenset[str]
    # The words of its URL and of those that it led to, which a trap's pages repeat.
    echo: set[str]

    @classmethod
    def of(cls, url: str, parent: str | None, text: str, children: Iterable[str] = ()) -> Page:
        said = _TOKEN.sub(" ", CLOCK.sub(" ", text[:_MOST_CHARACTERS].lower()))
        return cls(url, parent, frozenset(said.split("\n")), words_of_url(" ".join((url, *children))))


def are_distinct(pages: Sequence[Page]) -> bool:
    """Whether each page plainly has a text of its own, so that no more need be read."""
    uses = Counter(line for page in pages for line in page.lines)
    sizes = [(len(line) * count, count) for line, count in uses.items() if count <= len(pages) // 4]
    repeated = sum(size for size, count in sizes if count > 1)
    return repeated * 10 < sum(size for size, _ in sizes) and len(useful(pages)) == len(pages)


def useful(pages: Sequence[Page]) -> set[str]:
    """The URLs of the pages with phrases that no other has, or with a line of figures of their own."""
    firsts = {page.lines: page for page in reversed(pages)}.values()  # a copy takes nothing from the first
    uses = Counter(line for page in firsts for line in page.lines)
    phrases = Counter(
        phrase for line, count in uses.items() if count > 1 for phrase in _phrases(WORD.findall(line))
    )
    numbers: Counter[str] = Counter()
    own = {}
    for page in firsts:
        lines = [
            [word for word in WORD.findall(line) if word not in page.echo]
            for line in page.lines
            if uses[line] == 1
        ]
        said = {phrase for words in lines for phrase in _phrases(words)}
        figures = {word for words in lines for word in words if not word.isalpha()}
        phrases.update(said)
        numbers.update(figures)
        own[page.url] = said, figures
    template = max(1, len(pages) // 4)
    return {
        url
        for url, (said, figures) in own.items()
        if sum(phrases[each] == 1 for each in said) >= _USEFUL
        or sum(numbers[each] <= template for each in figures) >= _USEFUL
    }


def _phrases(words: list[str]) -> Iterable[int]:
    """Each three words in a row, leaving out numbers."""
    shapes = ["", "", *filter(str.isalpha, words), "", ""]
    return map(hash, zip(shapes, shapes[1:], shapes[2:], strict=False))


def idle_part(pages: Sequence[Page], known: str | None, elsewhere: Iterable[str] = ()) -> str | None:
    """The part of these URLs that makes no difference. One that is `known` stays until disproved.

    One that is idle `elsewhere` on the site needs less proof.
    """
    if known and _repeats(pages, known, is_known=True) is not None:
        return known
    for part in elsewhere:
        if _repeats(pages, part, is_known=True):
            return part
    repeats, part = max(
        ((_repeats(pages, part) or 0, part) for part in id_parts(page.url for page in pages)), default=(0, "")
    )
    return part if repeats >= _LEAST_REPEATS else None


def one_of_each(pages: Sequence[Page], part: str | None) -> list[Page]:
    return [group[0] for group in _groups(pages, part)] if part else list(pages)


def _groups(pages: Sequence[Page], part: str) -> list[list[Page]]:
    regex = re.compile(part_regex(part))
    groups: defaultdict[str, list[Page]] = defaultdict(list)
    for page in pages:
        groups[regex.sub(r"\1", page.url)].append(page)
    return list(groups.values())


def id_parts(urls: Iterable[str]) -> list[str]:
    """The parts of some URLs that take many values, all of which look like ids."""
    values: defaultdict[str, set[str]] = defaultdict(set)
    for url in urls:
        for name, value in PARAMETER.findall(url):
            values[f"?{name}"].add(value)
        steps = url.partition("?")[0].split("/")[2:]
        for place, step in enumerate(steps[: _DEEPEST_PART + 1]):
            values[f"/{place}"].add(step)
    parts = sorted(
        part
        for part, seen in values.items()
        if len(seen) >= _LEAST_VALUES and sum(bool(_OPAQUE.match(each)) for each in seen) >= 0.9 * len(seen)
    )
    names = [part[1:] for part in parts if part[0] == "?"]
    return [*parts, "?" + "&".join(names)] if len(names) > 1 else parts


def _repeats(pages: Sequence[Page], part: str, *, is_known: bool = False) -> int | None:
    """How many pages repeat one whose URL differs only in a part. None if such pages may differ."""
    groups = [group for group in _groups(pages, part) if len(group) > 1]
    # A page that lists several values for one address offers a choice, such as a product's variants.
    if any(len({page.parent for page in group}) < len(group) for group in groups):
        return None
    regex = re.compile(part_regex(part))

    def value(url: str | None) -> str:
        return found[0][len(found[1]) :] if (found := regex.search(url or "")) else ""

    # A visit's id is in the links to many addresses, and comes from other pages that have one. An id that is
    # in one URL alone, or that comes from a listing or by a "next" link, may name a picture or a day.
    alike = [page for group in groups for page in group]
    handed_on = [
        value(page.parent) != value(page.url)
        for page in alike
        if _OPAQUE.match(value(page.parent))
        and regex.sub(r"\1", page.parent or "") != regex.sub(r"\1", page.url)
    ]
    is_shared = len({value(page.url) for page in pages}) * 3 <= len(pages) * 2
    if not (is_known or (is_shared and len(handed_on) * 2 > len(alike))):
        return 0
    # Only where each answer has a new id are differing numbers taken for timings and counters.
    is_minted = is_known or sum(handed_on) * 2 > len(alike)

    def said(page: Page) -> frozenset[str]:
        words = set(WORD.findall(" ".join(page.lines))) - words_of_url(page.url)
        return frozenset(filter(str.isalpha, words) if is_minted else words)

    texts = [set(map(said, group)) for group in groups]
    # One page, such as the front page, may have changed between two fetches.
    if sum(len(each) > 1 for each in texts) > min(1, len(groups) // _LEAST_PAGES):
        return None
    is_varied = is_known or len(set().union(*texts)) >= _LEAST_PAGES
    return sum(map(len, groups)) - sum(map(len, texts)) if is_varied else 0
