"""Tells a page that was edited from one that was replaced by a notice, such as of maintenance or a login."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from nutchscrapy.steps.texts import WORD, words_of_url

_MOST_CHARACTERS = 30_000


class Version(NamedTuple):
    title: str
    text: str
    noindex: bool

    def words(self) -> set[str]:
        return set(WORD.findall(f"{self.title} {self.text[:_MOST_CHARACTERS]}".lower()))


class Change(IntEnum):
    EDITED = 0
    # So much is gone that only the site's other pages can tell.
    REWRITTEN = 1
    REPLACED = 2


def changes(pages: Sequence[tuple[str, Version, Version]]) -> list[Change]:
    """For some pages of one site, each with its URL and its old and new versions."""
    words = [(old.words(), new.words()) for _, old, new in pages]
    old_template, new_template = _shared(old for old, _ in words), _shared(new for _, new in words)
    old_titles = {
        new.title: {old.title for _, old, other in pages if other.title == new.title} for *_, new in pages
    }
    found = []
    for (url, old, new), (before, after) in zip(pages, words, strict=True):
        # A notice may repeat the address that was asked for, and carry a time or a request's id.
        echo = words_of_url(url)
        had = {word for word in before - old_template - echo if word.isalpha()}
        has = {word for word in after - new_template - echo if word.isalpha()}
        lost, gained = len(before - after), len(after - before)
        has_lost_itself = len(had & after) * 2 <= len(had) if len(had) > 2 else lost * 2 > len(before)
        # A notice may also suggest other pages at random, but it has one title for them all.
        is_notice = len(has) * 5 < max(len(had), 1) or len(old_titles[new.title]) > 1
        if (new.noindex and not old.noindex) or (has_lost_itself and is_notice):
            found.append(Change.REPLACED)
        elif lost * 4 > len(before) and (new.title != old.title or gained * 2 < lost or lost == len(before)):
            found.append(Change.REWRITTEN)
        else:
            found.append(Change.EDITED)
    return found


def _shared(pages: Iterable[set[str]]) -> set[str]:
    """The words that several of the pages have, and at least half."""
    sets = list(pages)
    uses = Counter(word for words in sets for word in words)
    return {word for word, count in uses.items() if count >= max(2, len(sets) / 2)}
