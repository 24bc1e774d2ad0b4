"""What a search gives. All text is plain and crawled: whoever shows it must escape it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Snippet:
    text: str = ""
    # Start and end, in characters of `text`: in order, and apart.
    highlights: tuple[tuple[int, int], ...] = ()

    def pieces(self) -> Iterator[tuple[str, bool]]:
        """The whole text in order, each piece with whether it is highlighted."""
        done = 0
        for start, end in self.highlights:
            if done < start:
                yield self.text[done:start], False
            yield self.text[start:end], True
            done = end
        if done < len(self.text):
            yield self.text[done:], False


@dataclass(frozen=True, slots=True)
class Hit:
    url: str
    title: str
    score: float
    # The URL's host.
    site: str
    snippet: Snippet
    # The URL fragment of the section that the snippet is from, or "".
    anchor: str = ""
    # The headings above that section, from the outermost.
    headings: tuple[str, ...] = ()
    title_highlights: tuple[tuple[int, int], ...] = ()

    @property
    def link(self) -> str:
        """The URL, leading to the section."""
        return f"{self.url}#{self.anchor}" if self.anchor and "#" not in self.url else self.url

    def title_pieces(self) -> Iterator[tuple[str, bool]]:
        """As `Snippet.pieces`. The URL stands in for a missing title."""
        return Snippet(self.title or self.url, self.title_highlights).pieces()


@dataclass(frozen=True, slots=True)
class Results:
    # Matching pages, with those that `per_site` holds back.
    total: int = 0
    hits: tuple[Hit, ...] = ()
    # Sentences for the person who searched, or nothing.
    message: str = ""
    # Whether hits follow these.
    more: bool = False
    # The query that was run, if its spelling was corrected. The message says so too.
    corrected: str = ""
