"""A page's title, `<base>`, `<meta>` elements and canonical link, wherever in the page they are."""

from __future__ import annotations

from collections.abc import Container

from turbohtml import Document, Element, Namespace

from nutchscrapy.parse.document import TRUNCATED, Parse
from nutchscrapy.parse.refresh import canonical_url, follow_refresh, place_of
from nutchscrapy.parse.results import MAX_FIELD_LENGTH
from nutchscrapy.parse.whitespace import TRIMMED, collapse

_DESCRIPTIONS = ("description", "og:description", "twitter:description")


class Head:
    def __init__(self, tree: Document, url: str, parse: Parse, agent_names: Container[str] = ()) -> None:
        """Sets the title, base, canonical, refresh and metadata of the parse."""
        self.directives: list[str] = []  # the contents of the meta tags that address this crawler
        self.values: dict[str, str] = {}  # the first content for each `name`, `property` or `http-equiv`
        self._url = url
        self._parse = parse
        self._agent_names = agent_names
        self._has_refresh = False

        titles = (title for title in tree.select("title") if title.namespace is Namespace.HTML)
        if title := next(titles, None):
            parse.title = collapse(title.text[:MAX_FIELD_LENGTH]).strip(TRIMMED)
        if base := tree.select_one("base[href]"):
            parse.base = place_of(base.attr("href") or "", parse) or url
        if canonical := tree.select_one("link[rel~=canonical i][href]"):
            parse.canonical = canonical_url((canonical.attr("href") or "")[:MAX_FIELD_LENGTH], parse)
        for meta in tree.select("meta[content]"):
            self._read(meta)

    @property
    def description(self) -> str | None:
        return next(
            filter(None, (" ".join(self.values.get(name, "").split()) for name in _DESCRIPTIONS)), None
        )

    def _read(self, meta: Element) -> None:
        content = (meta.attr("content") or "")[:MAX_FIELD_LENGTH]
        if name := meta.attr("property"):
            self.values.setdefault(name.strip().lower(), content)
        if name := meta.attr("name"):
            name = name.strip().lower()
            self.values.setdefault(name, content)
            if name and name != TRUNCATED:
                self._parse.metadata.setdefault(name, content)
            if name in self._agent_names:
                self.directives.append(content)
        if header := meta.attr("http-equiv"):
            header = header.strip().lower()
            self.values.setdefault(header, content)
            if header == "refresh" and not self._has_refresh and not meta.closest("noscript"):
                self._has_refresh = follow_refresh(content, self._url, self._parse)
            elif header == "pragma" and "no-cache" in content.lower():
                self.directives.append("noarchive")
