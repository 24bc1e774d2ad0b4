"""The main text of a short page, by its tags, roles and class names. What they do not rule out is kept."""

from __future__ import annotations

import re

from nutchscrapy.parse.main_text.outline import Outline
from nutchscrapy.parse.main_text.prices import priced_blocks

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


def kept_blocks(outline: Outline) -> list[int]:
    page = _Page(outline)
    main = page.main()
    if not (prose := page.prose[main]):
        return []  # a page of links
    dropped, around_main = [False] * len(outline.tags), set(outline.lineage(main))
    for block in range(1, len(dropped)):
        # A wrapper with a name like "sidebar-layout" holds the page itself.
        is_minor = page.prose[block] * 2 <= prose and block not in around_main
        dropped[block] = dropped[outline.parents[block]] or (is_minor and page.is_boilerplate(block, main))
    for block in [] if main else page.link_lists():
        dropped[block : page.ends[block]] = [True] * (page.ends[block] - block)
    kept = {block for block in outline.owners if main <= block < page.ends[main] and not dropped[block]}
    return sorted(kept.union(priced_blocks(outline, range(len(outline.texts))))) if kept else []


class _Page:
    def __init__(self, outline: Outline) -> None:
        self._outline = outline
        self._names = [f"{tag} {name}".lower() for tag, name in zip(outline.tags, outline.names, strict=True)]
        blocks = len(self._names)
        # For each block with its descendants: the length of its text, and of that outside links; its links.
        self._sizes, self.prose, self._links = [0] * blocks, [0] * blocks, [0] * blocks
        self.ends = list(range(1, blocks + 1))
        for text, block, is_link in zip(outline.texts, outline.owners, outline.linked, strict=True):
            self._sizes[block] += len(text)
            self.prose[block] += 0 if is_link else len(text)
            self._links[block] += is_link
        for block in range(blocks - 1, 0, -1):
            parent = outline.parents[block]
            for totals in (self._sizes, self.prose, self._links):
                totals[parent] += totals[block]
            self.ends[parent] = max(self.ends[parent], self.ends[block])

    def main(self) -> int:
        """The one block that the page marks as its content, or else the body."""
        for claim in _CLAIMS:
            found = [
                block for block, name in enumerate(self._names) if claim.search(name) and self.prose[block]
            ]
            if found:
                best = max(found, key=self.prose.__getitem__)
                # Of several articles, as on a blog's front page, none is the page.
                others = sum(self.prose[block] for block in found if not best <= block < self.ends[best])
                if others * 2 <= self.prose[best] and self.prose[best] * 5 > self.prose[0]:
                    return best
        return 0

    def is_boilerplate(self, block: int, main: int) -> bool:
        name = self._names[block]
        if _NOTE.search(name):
            return False
        if name.startswith("header "):
            return not any(
                self._outline.tags[each] == "article" or each == main != 0
                for each in self._outline.lineage(block)
            )
        if _NOTICE.search(name) and self._sizes[block] < _LONGEST_NOTICE:
            return True
        return bool(_BOILERPLATE.search(name))

    def link_lists(self) -> list[int]:
        """Menus that nothing names as such, unless links are what the page is for."""
        found = [
            block
            for block, tag in enumerate(self._outline.tags)
            if tag in ("ul", "table")
            and self._links[block] >= 3
            and self.prose[block] * 5 <= self._sizes[block]
        ]
        return found if sum(self._sizes[block] for block in found) * 4 <= self._sizes[0] * 3 else []
