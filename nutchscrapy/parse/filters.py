"""HTML parse filters: code that sees a page's tree, and may change its parse."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError
from nutchscrapy.parse.document import Content, Parse, failed_parse
from nutchscrapy.parse.extension_points import PARSE_FILTERS
from nutchscrapy.parse.results import checked

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser
    from turbohtml import Document

# selectolax takes quadratic time in a page's different names, and in an element's attributes.
_MOST_NAMES, _MOST_ATTRIBUTES = 20_000, 1000


class ParseFilter(Protocol):
    """A function with these arguments will do as well."""

    def filter(self, content: Content, parse: Parse, tree: LexborHTMLParser) -> Parse | None:
        """Change the parse in place, or return another."""


class ParseFilters:
    """Ours read the parser's own tree. Other people's are given a copy of it, as selectolax's."""

    def __init__(self, config: Config) -> None:
        self._built_in: list[Callable[[Parse, Document], None]] = []
        self._others: dict[str, Callable[[Content, Parse, LexborHTMLParser], Parse | None]] = {}
        for name, plugin in PARSE_FILTERS.build_all(config).items():
            function: Any = getattr(plugin, "filter", plugin)
            if not callable(function):
                raise InputError(f"the parse filter {name} needs a method filter(content, parse, tree)")
            if name in PARSE_FILTERS.built_in:
                self._built_in.append(function)
            else:
                self._others[name] = function

    def run_built_in(self, parse: Parse, tree: Document) -> None:
        for function in self._built_in:
            function(parse, tree)

    def copy_of(self, tree: Document) -> LexborHTMLParser | None:
        """None if no filter needs one."""
        if not self._others:
            return None
        from selectolax.lexbor import LexborHTMLParser

        names: set[str] = set()
        for element in tree.iter_elements():
            attributes = element.attrs
            names.update(attributes, (element.tag,))
            if len(attributes) > _MOST_ATTRIBUTES or len(names) > _MOST_NAMES:
                raise ValueError("the page has too many attributes or names for a parse filter")
        return LexborHTMLParser(tree.html)

    def run_others(self, content: Content, parse: Parse, tree: LexborHTMLParser) -> Parse:
        for name, function in self._others.items():
            text, main_text = parse.text, parse.main_text
            try:
                returned = function(content, parse, tree)
                parse = checked(parse if returned is None else returned, content)
            except (Exception, SystemExit) as error:
                return failed_parse(content, error, f"the parse filter {name}")
            # What a filter takes out of the text must not live on in the main text.
            if parse.text != text and parse.main_text == main_text:
                parse.main_text = parse.text
        return parse
