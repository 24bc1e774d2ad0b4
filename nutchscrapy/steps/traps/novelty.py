"""How much each of a pattern's pages says that those before it did not."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

from nutchscrapy.steps.traps.fingerprint import WORD, Gist, digest
from nutchscrapy.steps.traps.patterns import PARAMETER, part_regex

# The novelty of two new words, four new numbers or one new picture. A counter or a request's id has less.
USEFUL = 4
# Past this, the rest of a page is remembered only by whole lines, which bounds the memory.
PLENTY = 1000
_DIGIT = re.compile(r"\d")
_TOKEN = re.compile(r"[^\W_]{8,}")
_UUID = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_DEEPEST_PART = 6
# What it takes to believe that a part of a URL makes no difference.
LEAST_REPEATS, _LEAST_PAGES, _LEAST_VALUES = 12, 5, 10


class Page(NamedTuple):
    url: str
    gist: Gist

    def digest(self) -> bytes:
        text = " ".join((self.gist.title, self.gist.text, *self.gist.media))
        for token in _TOKEN.findall(self.url):
            if not token.isalpha():
                text = text.replace(token, "").replace(token.lower(), "")
        return digest(text.split())


class Novelty(NamedTuple):
    # For each page, what was new when it came, and whether it has lines that no other page has.
    scores: list[int]
    is_unique: list[bool]
    # The share of their text, less the template, that is on more than one page.
    repeated: float


def weigh(pages: Sequence[Page]) -> Novelty:
    """The pages are in the order of their rounds."""
    steps = Counter(step for page in pages for step in set(_steps(page.url)))
    seen: set[int] = set()
    pages_with: Counter[int] = Counter()
    sizes: dict[int, int] = {}
    scores, brought = [], []
    for page in pages:
        echo, new, score = _echo(page.url, steps), {}, 0
        for line in dict.fromkeys(_lines(page)):
            words = [word for word in WORD.findall(line) if word not in echo]
            key = hash(tuple(words))
            if key not in sizes:
                sizes[key], new[key] = len(words), _learn(words, seen) if score < PLENTY else len(words)
                score += new[key]
            pages_with[key] += 1
        for key in map(hash, page.gist.media):
            if key not in pages_with:
                new[key] = USEFUL
            pages_with[key] += 1
        scores.append(sum(new.values()))
        brought.append(new)
    is_unique = [sum(new[key] for key in new if pages_with[key] == 1) >= USEFUL for new in brought]
    own = [(sizes[key], pages_with[key]) for key in sizes if pages_with[key] <= max(2, len(pages) // 4)]
    repeated = sum(size * count for size, count in own if count > 1)
    return Novelty(scores, is_unique, repeated / max(1, sum(size * count for size, count in own)))


def _lines(page: Page) -> list[str]:
    """Without the page's own address, which an error page repeats, and with each id as one word."""
    text = _UUID.sub(lambda found: found[0].replace("-", ""), f"{page.gist.title}\n{page.gist.text}")
    address = page.url.lower().partition("?")[0]
    path = "/" + address.split("/", 3)[-1]
    for echo in (address, path, unquote(path), path[1:] if path.count("/") > 1 else ""):
        if len(echo) > 1:
            text = text.replace(echo, " ")
    return text.split("\n")


def _steps(url: str) -> list[str]:
    return url.lower().partition("?")[0].split("/")[3:]


def _echo(url: str, steps: Counter[str]) -> set[str]:
    """The words that a page may only be repeating from its URL. Those of a slug are its name, and count."""
    words = {
        *WORD.findall(unquote_plus(url.partition("?")[2]).lower()),
        *WORD.findall(url.split("/")[2]),
    }
    for step in _steps(url):
        found = WORD.findall(unquote(step))
        words.update(found if steps[step] > 2 else filter(_DIGIT.search, found))
    return words


def _learn(words: list[str], seen: set[int]) -> int:
    """Count a line's new phrases, in which all numbers are alike, and its new numbers."""
    shapes = ["^", "^", *(word if word.isalpha() else "#" for word in words), "$", "$"]
    before = len(seen)
    seen.update(map(hash, zip(shapes, shapes[1:], shapes[2:], strict=False)))
    # A lone number is known by the whole line, since a table's small numbers soon have all been seen.
    numbers = [(shapes[at + 1], word) for at, word in enumerate(words) if not word.isalpha()]
    seen.update(map(hash, numbers))
    return max(len(seen) - before, len(numbers) // USEFUL)


def idle_part(pages: Sequence[Page], known: str | None) -> str | None:
    """The part of these URLs that makes no difference. One that is `known` stays until disproved."""
    digests = [page.digest() for page in pages]
    if known and _repeats(pages, digests, known) is not None:
        return known
    if len(pages) - len(set(digests)) < LEAST_REPEATS:
        return None
    found = [(_repeats(pages, digests, part) or 0, part) for part in _parts(pages)]
    repeats, part = max(found, default=(0, ""))
    return part if repeats >= LEAST_REPEATS else None


def one_of_each(pages: Sequence[Page], part: str | None) -> list[Page]:
    if not part:
        return list(pages)
    regex = re.compile(part_regex(part))
    firsts: dict[str, Page] = {}
    for page in pages:
        firsts.setdefault(regex.sub(r"\1", page.url), page)
    return list(firsts.values())


def _parts(pages: Sequence[Page]) -> Iterable[str]:
    """Those that take many values."""
    values: defaultdict[str, set[str]] = defaultdict(set)
    for page in pages:
        for name, value in PARAMETER.findall(page.url):
            values[f"?{name}"].add(value)
        steps = page.url.partition("?")[0].split("/")[2:]
        for place, step in enumerate(steps[: _DEEPEST_PART + 1]):
            values[f"/{place}"].add(step)
    parts = sorted(part for part in values if len(values[part]) >= _LEAST_VALUES)
    opaque = [part[1:] for part in parts if part[0] == "?" and all(map(_TOKEN.search, values[part]))]
    return [*parts, "?" + "&".join(opaque)] if len(opaque) > 1 else parts


def _repeats(pages: Sequence[Page], digests: list[bytes], part: str) -> int | None:
    """How many pages repeat one whose URL differs only in a part. None if such pages may differ."""
    regex = re.compile(part_regex(part))
    groups: defaultdict[str, list[bytes]] = defaultdict(list)
    for page, each in zip(pages, digests, strict=True):
        groups[regex.sub(r"\1", page.url)].append(each)
    repeated = [group for group in groups.values() if len(set(group)) < len(group)]
    # One page, such as the front page, may have changed between two fetches.
    changed = sorted(len(set(group)) - 1 for group in groups.values())
    if any(changed[:-1]) or sum(changed) * 20 > len(pages):
        return None
    is_varied = len({group[0] for group in repeated}) >= _LEAST_PAGES
    return sum(len(group) - len(set(group)) for group in repeated) if is_varied else 0
