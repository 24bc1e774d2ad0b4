"""Readers' comments are no part of an article. On a page without an article, they are what it is for."""

from __future__ import annotations

import re

from nutchscrapy.parse.main_text.outline import Outline

_COMMENTS = re.compile(r"(?<![a-z])(?<!has-)(?<!with-)(?<!no-)comment(?:s|list)?(?![a-z])", re.IGNORECASE)
_ARTICLE = re.compile(r"(?:article|entry|story)[-_]*(?:body|content|text)", re.IGNORECASE)
_SHORTEST_ARTICLE = 150


def without_comments(outline: Outline, kept: list[int]) -> list[int]:
    names, tags = outline.names, outline.tags
    named = [block for block, name in enumerate(names) if "omment" in name and _COMMENTS.search(name)]
    if not named:
        return kept
    headed = {0}.union(*(outline.lineage(block) for block, tag in enumerate(tags) if tag == "h1"))
    rest = set(kept) - outline.within(block for block in named if block not in headed)
    if len(rest) == len(kept):
        return kept
    article = rest & outline.within(
        block
        for block in range(1, len(names))
        if (tags[block] == "article" and block in headed) or _ARTICLE.search(names[block])
    )
    size = sum(
        len(text) for text, block in zip(outline.texts, outline.owners, strict=True) if block in article
    )
    return sorted(rest) if size >= _SHORTEST_ARTICLE else kept
