"""The main text of a plain page, by its tags, roles and class names. What they do not rule out is kept."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from nutchscrapy.parse.main_text.outline import Outline
from nutchscrapy.parse.main_text.prices import priced_blocks

# The ways to mark a page's content, the surest first.
_CLAIMS = (
    re.compile(r"^main |@main\b"),
    re.compile(r"^article "),
    re.compile(r"#(?:content|main|main-content|mw-content-text)$"),
)
_BOILERPLATE = re.compile(
    r"^(?:nav|aside|dialog|button|footer) "
    r"|@(?:hidden|banner|contentinfo|complementary|search|(?:alert)?dialog)\b"
    r"|(?<![a-z])(?<!has-)(?<!with-)(?<!no-)"
    r"(?:nav(?:bar|box|header|footer|igation)?|menu|(?:sphinx)?sidebar|footer|masthead|breadcrumbs?"
    r"|cookies?|consent|share|sharing|social|related|newsletter|pagination|pager)(?![a-z])"
)
_NOTE = re.compile(r"footnote|@doc-")
# Advertisements and notices to turn scripts on are short. A longer block with such a name is content.
_NOTICE = re.compile(r"^noscript |(?<![a-z])(?:ads?|advert(?:isement)?)(?![a-z])")
_LONGEST_NOTICE = 100
# An id of more than two words is likely to be made from a heading.
_LONG_ID = re.compile(r" #\w+?[-_.]\w+?[-_.].*")
_LONGEST_NAME = 300


class _Marks(NamedTuple):
    claim: int | None
    is_boilerplate: bool
    is_notice: bool


@lru_cache(4096)
def _marks(tag: str, name: str) -> _Marks | None:
    name = f"{tag} {name}".lower()
    claim = next((number for number, pattern in enumerate(_CLAIMS) if pattern.search(name)), None)
    name = "" if _NOTE.search(name) else _LONG_ID.sub("", name)
    marks = _Marks(claim, bool(_BOILERPLATE.search(name)), bool(_NOTICE.search(name)))
    return marks if claim is not None or any(marks) or tag == "header" else None


def kept_blocks(outline: Outline) -> list[int]:
    """Empty for a page of nothing but links."""
    page = _Page(outline)
    main = page.main()
    if not page.prose[main]:
        return []
    is_kept = [False] * len(outline.tags)
    is_kept[main : page.ends[main]] = [True] * (page.ends[main] - main)
    for block in page.boilerplate(main) + ([] if main else page.link_lists()):
        is_kept[block : page.ends[block]] = [False] * (page.ends[block] - block)
    kept = {block for block in outline.owners if is_kept[block]}
    dropped = [number for number, block in enumerate(outline.owners) if not is_kept[block]]
    return sorted(kept | priced_blocks(outline, dropped)) if kept else []


class _Page:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        every = map(_marks, outline.tags, [name[:_LONGEST_NAME] for name in outline.names])
        self._marks = {block: marks for block, marks in enumerate(every) if marks and block}
        # For each block with its descendants: the length of its text outside links and in them, and its end.
        blocks = len(outline.tags)
        prose, linked, ends = [0] * blocks, [0] * blocks, list(range(1, blocks + 1))
        for text, block, is_link in zip(outline.texts, outline.owners, outline.linked, strict=True):
            (linked if is_link else prose)[block] += len(text)
        for block, parent in zip(range(blocks - 1, 0, -1), reversed(outline.parents), strict=False):
            prose[parent] += prose[block]
            linked[parent] += linked[block]
            if ends[parent] < ends[block]:
                ends[parent] = ends[block]
        self.prose, self._linked, self.ends = prose, linked, ends

    def main(self) -> int:
        """The one block that the page marks as its content, if it holds a fair share; or else the body."""
        for claim in range(len(_CLAIMS)):
            if found := [block for block, marks in self._marks.items() if marks.claim == claim]:
                best = max(found, key=self.prose.__getitem__)
                # Of several articles, as on a blog's front page, none is the page.
                others = sum(self.prose[block] for block in found if not best <= block < self.ends[best])
                if others * 2 <= self.prose[best] and self.prose[best] * 5 > self.prose[0]:
                    return best
        return 0

    def boilerplate(self, main: int) -> list[int]:
        return [
            block
            for block, marks in self._marks.items()
            # A wrapper with a name like "sidebar-layout" holds the page itself.
            if main < block and self.prose[block] * 2 <= self.prose[main]
            if marks.is_boilerplate
            or (marks.is_notice and self.prose[block] < _LONGEST_NOTICE)
            or (not main and self._is_page_header(block))
        ]

    def _is_page_header(self, block: int) -> bool:
        tags = self._outline.tags
        return tags[block] == "header" and all(
            tags[each] != "article" for each in self._outline.lineage(block)
        )

    def link_lists(self) -> list[int]:
        """Menus that nothing names as such, unless links are what the page is for."""
        found = [
            block
            for block, tag in enumerate(self._outline.tags)
            if tag in ("ul", "table") and self.ends[block] - block > 3
            if self.prose[block] * 4 <= self._linked[block]
        ]
        size = sum(self._linked[block] for block in found)
        return found if size * 4 <= (self.prose[0] + self._linked[0]) * 3 else []
