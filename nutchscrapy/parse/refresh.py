"""Redirects that a page makes: by `<meta http-equiv=refresh>`, by the Refresh header, or by a script."""

from __future__ import annotations

import re
from collections.abc import Iterable

from nutchscrapy.parse.document import Parse, redirect_status
from nutchscrapy.urls.resolve import resolve

# The HTML standard's "shared declarative refresh steps".
_REFRESH = re.compile(
    r"\s*+(?P<seconds>[\d.]++)(?=[\s;,]|$)\s*+[;,]?\s*+(?:url\s*+=\s*+)?"
    r"""(?:"(?P<double>[^"]*)|'(?P<single>[^']*)|(?P<bare>.*))""",
    re.ASCII | re.DOTALL | re.IGNORECASE,
)
_LONGEST_WAIT = 2.0**31 - 1
_NOT_PLACES = ("data:", "javascript:")

# The page's own query or fragment may be added to the address, but nothing else.
_SETS_LOCATION = re.compile(
    r"(?:\b(?:window|document|self|top|parent)\.)*+\blocation(?:(?:\.href)?\s*+=|\.(?:replace|assign)\s*+\()\s*+"
    r"""(?:"(?P<double>[^"\n]++)"|'(?P<single>[^'\n]++)'|`(?P<template>[^`$\n]++)`)"""
    r"(?:\s*+\+\s*+(?:\w++\.)?location\.(?:hash|search))*+(?!\s*+\+)"
)
# What may surround that statement without making it depend on anything.
_WRAPPING = re.compile(
    r"//[^\n]*+|/\*.*?(?:\*/|\Z)|<!--|-->|\b(?:window|document|setTimeout|function|onload|addEventListener)\b"
    r"""|["'](?:load|DOMContentLoaded|use strict)["']|[\s\d(){},.;=>"']""",
    re.DOTALL,
)
_COMMENT = re.compile(r"(?<![^\s;{}])(?://[^\n]*+|/\*.*?(?:\*/|\Z))", re.DOTALL)
_LONGEST_SCRIPT = 4096


def follow_refresh(value: str, url: str, parse: Parse) -> bool:
    """Make the page at `url` a redirect, unless it names itself. False if a browser ignores the value."""
    match = _REFRESH.match(value)
    if match is None:
        return False
    whole, _, rest = match["seconds"].partition(".")
    seconds = min(float(f"0{whole}.{rest.partition('.')[0]}"), _LONGEST_WAIT)
    reference = (match["double"] or match["single"] or match["bare"] or "").strip(" \t\n\f\r")
    return not reference or _redirect(reference, seconds, url, parse)


def follow_scripts(scripts: Iterable[str], url: str, parse: Parse) -> None:
    """A script that only sets the location is a redirect. One that may set it gives a link."""
    for script in scripts:
        code = _COMMENT.sub("", script) if len(script) <= _LONGEST_SCRIPT else ""
        for match in _SETS_LOCATION.finditer(code):
            reference = (match["double"] or match["single"] or match["template"]).replace("\\/", "/")
            if _WRAPPING.sub("", code[: match.start()] + code[match.end() :]):
                parse.add_link(reference)
            elif _redirect(reference, 0, url, parse):
                return


def place_of(reference: str, parse: Parse) -> str | None:
    """The absolute URL, unless it is none that a browser would go to."""
    url = resolve(parse.base, reference, parse.encoding)
    return None if url is None or url.startswith(_NOT_PLACES) else url


def canonical_url(reference: str, parse: Parse) -> str | None:
    url = place_of(reference, parse) or ""
    return url.partition("#")[0] if url.startswith(("http://", "https://")) else None


def _redirect(reference: str, seconds: float, url: str, parse: Parse) -> bool:
    target = place_of(reference, parse)
    if target and target.partition("#")[0] != (resolve(url, "") or url).partition("#")[0]:
        parse.refresh = (target, seconds)
        parse.status = redirect_status(target, seconds)
    return target is not None
