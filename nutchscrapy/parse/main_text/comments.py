"""Readers' comments are no part of an article. On a page without an article, they are what it is for."""

from __future__ import annotations

import re

from nutchscrapy.parse.main_text.outline import Outline

_COMMENTS = re.compile(r"(?<![a-z])(?<!has-)(?<!with-)(?<!no-)comment(?:s|list)?(?![a-z])", re.IGNORECASE)
_ARTICLE = re.compile(r"(?:article|entry|story)[-_]*(?:body|content|text)", re.IGNORECASE)
_SHORTEST_ARTICLE = 150


def without_comments(outline: Outline, kept: list[int]) -> list[int]:
    if "omment" not in "".join(outline.names):
        return kept
    headed = {
        each for block, tag in enumerate(outline.tags) if tag == "h1" for each in outline.lineage(block)
    }
    in_comments, in_article = [False], [False]
    for block in range(1, len(outline.names)):
        name, parent = outline.names[block], outline.parents[block]
        is_comment = "omment" in name and block not in headed and bool(_COMMENTS.search(name))
        in_comments.append(is_comment or in_comments[parent])
        is_article = in_article[parent] or (outline.tags[block] == "article" and block in headed)
        in_article.append(is_article or bool(name and _ARTICLE.search(name)))
    rest = {block for block in kept if not in_comments[block]}
    article = sum(
        len(text)
        for text, block in zip(outline.texts, outline.owners, strict=True)
        if in_article[block] and block in rest
    )
    return sorted(rest) if article >= _SHORTEST_ARTICLE else kept
