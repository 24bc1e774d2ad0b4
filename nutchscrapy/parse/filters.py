"""HTML parse filters: code that sees a page's tree, and may change its parse."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from selectolax.lexbor import LexborHTMLParser

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError
from nutchscrapy.parse.document import Content, Parse, failed_parse
from nutchscrapy.parse.extension_points import PARSE_FILTERS
from nutchscrapy.parse.results import checked

FilterFunction = Callable[[Content, Parse, LexborHTMLParser], Parse | None]


class ParseFilter(Protocol):
    """A function with these arguments will do as well."""

    def filter(self, content: Content, parse: Parse, tree: LexborHTMLParser) -> Parse | None:
        """Change the parse in place, or return another."""


def parse_filters(config: Config) -> dict[str, FilterFunction]:
    built = PARSE_FILTERS.build_all(config)
    filters = {name: getattr(plugin, "filter", plugin) for name, plugin in built.items()}
    for name, function in filters.items():
        if not callable(function):
            raise InputError(f"the parse filter {name} needs a method filter(content, parse, tree)")
    return filters


def filtered(
    filters: dict[str, FilterFunction], content: Content, parse: Parse, tree: LexborHTMLParser
) -> Parse:
    for name, function in filters.items():
        try:
            returned = function(content, parse, tree)
            parse = checked(parse if returned is None else returned, content)
        except (Exception, SystemExit) as error:
            return failed_parse(content, error, f"the parse filter {name}")
    return parse
