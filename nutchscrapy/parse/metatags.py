"""parse-metatags: chosen meta tags as `metatag.NAME` in the parse metadata."""

from __future__ import annotations

from collections import defaultdict

from turbohtml import Document

from nutchscrapy.config import Config
from nutchscrapy.parse.document import Parse
from nutchscrapy.parse.results import MAX_FIELD_LENGTH
from nutchscrapy.parse.whitespace import collapse


class MetaTags:
    def __init__(self, config: Config) -> None:
        self._names = {name.strip().lower() for names in config.metatag_names for name in names.split(";")}

    def filter(self, parse: Parse, tree: Document) -> None:
        found: defaultdict[str, list[str]] = defaultdict(list)
        for tag in tree.select("meta[content]"):
            name = (tag.attr("name") or tag.attr("http-equiv") or tag.attr("property") or "").strip().lower()
            if name and (name in self._names or "*" in self._names):
                found[name].append(collapse(tag.attr("content") or "").strip())
        for name, values in found.items():
            parse.metadata[f"metatag.{name}"] = "\t".join(values)[:MAX_FIELD_LENGTH]
