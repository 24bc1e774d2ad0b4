"""Making sure that what a parser or a filter gives back can be stored."""

from __future__ import annotations

import codecs
import json

from nutchscrapy.parse.document import TRUNCATED, Content, Parse, redirect_status

MAX_TEXT_LENGTH = 10_000_000
MAX_LINKS = 100_000
MAX_FIELD_LENGTH = 65_536  # of a title, or of a metadata value
MAX_ANCHOR_LENGTH = 2000
_MAX_LINKS_LENGTH = 20_000_000  # of all hrefs and anchors together
_MAX_METADATA = 1000


def checked(parse: object, content: Content) -> Parse:
    """A copy made of plain values. Raises TypeError or ValueError where other people's code has erred."""
    if not isinstance(parse, Parse):
        raise TypeError(f"it returned {type(parse).__name__}, not a Parse")
    hrefs = _texts(parse.hrefs, "hrefs")
    anchors = _texts(parse.anchors, "anchors") if hrefs else []
    if len(anchors) > len(hrefs):
        raise ValueError(f"there are {len(anchors)} anchors for {len(hrefs)} hrefs")
    copy = Parse(
        status=_text(parse.status, "status"),
        title=_text(parse.title, "title"),
        text=_text(parse.text, "text"),
        metadata={_text(key, "a key"): _text(str(value), key) for key, value in parse.metadata.items()},
        base=_text(parse.base, "base") or content.url,
        encoding=codecs.lookup(parse.encoding).name,
        hrefs=hrefs,
        anchors=anchors + [""] * (len(hrefs) - len(anchors)),
        noindex=bool(parse.noindex),
        main_text=_text(parse.main_text, "main_text"),
        structured=_text(parse.structured, "structured") or None,
        opt_outs=sorted(set(_texts(parse.opt_outs, "opt_outs"))),
        robots=sorted(set(_texts(parse.robots, "robots"))),
        prices=_text(parse.prices, "prices"),
    )
    if copy.structured:
        json.loads(copy.structured)  # one bad value would fail every query that reads the column as JSON
    for name in ("description", "language", "canonical", "author", "published"):
        setattr(copy, name, _text(getattr(parse, name), name)[:MAX_FIELD_LENGTH] or None)
    if parse.refresh:
        target, seconds = parse.refresh
        copy.refresh = (_text(target, "refresh"), float(seconds))
        copy.status = copy.status if copy.failed else redirect_status(*copy.refresh)
    return copy


def bounded(parse: Parse) -> Parse:
    """Cut a document's parse down to size, in place."""
    parse.status, parse.title = parse.status[:MAX_FIELD_LENGTH], parse.title[:MAX_FIELD_LENGTH]
    entries = list(parse.metadata.items())[:_MAX_METADATA]
    parse.metadata = {key[:MAX_FIELD_LENGTH]: value[:MAX_FIELD_LENGTH] for key, value in entries}
    parse.anchors = [anchor[:MAX_ANCHOR_LENGTH] for anchor in parse.anchors]
    length = 0
    for count, (href, anchor) in enumerate(zip(parse.hrefs, parse.anchors, strict=True)):
        length += len(href) + len(anchor)
        if count == MAX_LINKS or length > _MAX_LINKS_LENGTH:
            parse.hrefs, parse.anchors = parse.hrefs[:count], parse.anchors[:count]
            parse.metadata[TRUNCATED] = "links"
            break
    if max(len(parse.text), len(parse.main_text)) > MAX_TEXT_LENGTH:
        parse.text, parse.main_text = parse.text[:MAX_TEXT_LENGTH], parse.main_text[:MAX_TEXT_LENGTH]
        parse.metadata[TRUNCATED] = "text"
    return parse


def _texts(values: object, name: str) -> list[str]:
    if not isinstance(values, list | tuple):
        raise TypeError(f"{name} is {type(values).__name__}, not a list")
    return [_text(value, f"one of the {name}") for value in values]


def _text(value: object, name: str) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise TypeError(f"{name} is {type(value).__name__}, not str")
    # Arrow refuses a lone surrogate.
    return value.encode(errors="replace").decode()
