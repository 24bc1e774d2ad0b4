"""The addresses in a style sheet."""

from __future__ import annotations

import re

# Comments and other strings are matched too, so that nothing in them passes for an address.
_TOKEN = re.compile(
    r"""/\*.*?(?:\*/|\Z)
    | @namespace[^;]*+
    | (?P<imports>@import\s*+)?
      (?: (?<![\w-]) (?P<function>url\(\s*+) (?: (?P<bare>[^\s"'()]++) | (?=["']) ) )?
      (?(bare) | (?: "(?P<double>(?:[^"\\\n]|\\.)*+)"? | '(?P<single>(?:[^'\\\n]|\\.)*+)'? ) )""",
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)
_ESCAPE = re.compile(r"\\([^0-9a-fA-F\n])")


def css_references(css: str) -> list[tuple[str, str]]:
    """Each address as it is written, with its kind."""
    found = {}
    for token in _TOKEN.finditer(css) if "url(" in (lower := css.lower()) or "@import" in lower else ():
        href = token["bare"] or token["double"] or token["single"]
        # An address that is only a fragment names an element of the page.
        if href and (token["imports"] or token["function"]) and not href.startswith(("#", "data:")):
            found[_ESCAPE.sub(r"\1", href)] = "stylesheet" if token["imports"] else "style"
    return list(found.items())
