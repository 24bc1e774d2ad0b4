"""Everything that an HTML page refers to, and the ids by which others may refer to it.

A crawl stores only the links that it may follow, so the rest is read from the page's stored body.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from turbohtml import Document, Element

from nutchscrapy.audit.css import css_references
from nutchscrapy.config import Config
from nutchscrapy.parse.directives import RobotsDirectives
from nutchscrapy.parse.document import Parse
from nutchscrapy.parse.html.head import Head
from nutchscrapy.parse.html.links import NOFOLLOW, addresses_of
from nutchscrapy.parse.html.tree import open_inert_markup, read_page
from nutchscrapy.parse.parsers import read_headers
from nutchscrapy.steps.parse import content_of
from nutchscrapy.store import schemas
from nutchscrapy.store.schemas import TEXT
from nutchscrapy.urls.bulkresolve import resolve_all
from nutchscrapy.urls.rules import MALFORMED, UrlRules
from nutchscrapy.urls.syntax import PADDING

PAGES = pa.schema(
    {
        "page": pa.int64(),
        "title": TEXT,
        "description": TEXT,
        # Null for a page without a stored body.
        "bytes": pa.int64(),
        # Null if the end of the page is missing.
        "ids": pa.list_(TEXT),
        "refreshes": pa.bool_(),
    }
)
LINKS = pa.schema(
    {
        "page": pa.int64(),
        # Normalised, or as written if it is malformed.
        "to_url": TEXT,
        "fragment": TEXT,
        "kind": TEXT,
        "hreflang": TEXT,
        "is_malformed": pa.bool_(),
        "is_nofollow": pa.bool_(),
    }
)
# The kinds by which a reader gets to another page.
CLICKED = ("link", "frame", "refresh")

# Beside <a>, <area> and <link>, each element's attributes that hold addresses, and the kind of those.
_ATTRIBUTES = {
    **dict.fromkeys(("body", "table"), (("background", "image"),)),
    **dict.fromkeys(("image", "use"), (("href", "image"), ("xlink:href", "image"))),
    "input": (("src", "image"),),
    **dict.fromkeys(("frame", "iframe"), (("src", "frame"),)),
    **dict.fromkeys(("audio", "embed", "track"), (("src", "media"),)),
    "img": (("src", "image"), ("srcset", "image")),
    "source": (("src", "media"), ("srcset", "image")),
    "video": (("src", "media"), ("poster", "image")),
    "object": (("data", "media"),),
    "script": (("src", "script"),),
}
# These name a server, a vocabulary or an endpoint, not something to download.
_NOT_FETCHED = frozenset(
    """authorization_endpoint dns-prefetch edit edituri hub micropub openid.server openid2.provider pingback
    preconnect profile token_endpoint webmention""".split()  # noqa: SIM905
)
# A URL of a srcset, and the width or density after it.
_CANDIDATE = re.compile(r"([^\s,](?:\S*[^\s,])?)(?:,+|\s[^,]*+|$)")
_NOFOLLOW_LINKS = f"[rel]:is(a, area):is({NOFOLLOW})"
_MOST_REPEATED_BYTES = 16 * 1024 * 1024
_LONGEST_MALFORMED = 200

# An address as written, its kind and its language.
_Reference = tuple[str, str, str | None]
_REFERENCE = pa.struct(dict.fromkeys(("href", "kind", "hreflang"), TEXT))


class _Found(NamedTuple):
    page: int
    base: str
    encoding: str
    # Most references are of <a> elements, which are handled in bulk.
    anchors: list[str]
    are_nofollow: list[bool]
    others: list[_Reference]


def read_references(fetched: pa.Table, config: Config, rules: UrlRules) -> tuple[pa.Table, pa.Table]:
    """Rows of `PAGES` and of `LINKS`, for pages with their `page` number and stored fetch."""
    pages: list[tuple[Any, ...]] = []
    links, waiting, size = [LINKS.empty_table()], list[_Found](), 0
    directives = RobotsDirectives(config)
    columns = ("page", "url", "body", "content_type", "headers", "truncated")
    for page, url, body, mime_type, headers, truncated in schemas.rows_of(fetched, columns):
        if body is None:
            pages.append((page, None, None, None, None, False))
            continue
        read = read_page(content := content_of(url, body, mime_type, headers or ""), config.max_tags)
        open_inert_markup(tree := read.tree)
        head = Head(tree, url, parse := Parse(base=url, encoding=read.encoding), directives.names)
        read_headers(content, parse)
        ids = None if truncated or read.cut_at else _values(tree, ("", "id"), ("a", "name"))
        pages.append((page, parse.title, head.description, len(body), ids, bool(parse.refresh)))
        others = list(dict.fromkeys(_references(tree)))
        others += [(parse.refresh[0], "refresh", None)] if parse.refresh else []
        others += [(parse.canonical, "canonical", None)] if parse.canonical and content.headers else []
        directives.obey([*head.directives, *content.robots_tags], parse, url)
        # Each relative link repeats its base, so a small page could otherwise resolve to gigabytes.
        most = _MOST_REPEATED_BYTES // len(parse.base)
        anchors = _values(tree, ("a", "href"), ("area", "href"))[:most]
        marked = tree.select(_NOFOLLOW_LINKS)
        nofollow = set(anchors if "nofollow" in parse.robots else addresses_of(marked))
        flags = [href in nofollow for href in anchors] if nofollow else [False] * len(anchors)
        found = _Found(page, parse.base, parse.encoding, anchors, flags, others[:most])
        waiting.append(found)
        if (size := size + len(found.base) * (len(found.anchors) + len(found.others))) > _MOST_REPEATED_BYTES:
            links.append(_resolved(waiting, rules))
            waiting, size = [], 0
    if size:
        links.append(_resolved(waiting, rules))
    return pa.table(schemas.batch_of(pages, PAGES)), pa.concat_tables(links)


def _values(tree: Document, *attributes: tuple[str, str]) -> list[str]:
    """The distinct values of attributes, each given as a tag, or "" for any, and a name."""
    found = [each.attr(name) or "" for tag, name in attributes for each in tree.select(f"{tag}[{name}]")]
    return list(dict.fromkeys(found))


def _references(tree: Document) -> Iterator[_Reference]:
    styles = [style.text for style in tree.select("style")] + _values(tree, ("", "style"))
    yield from ((href, kind, None) for href, kind in css_references("\n".join(styles)))
    for element in tree.iter_elements(("link", *_ATTRIBUTES)):
        if element.tag == "link":
            yield from _of_link(element)
            continue
        for attribute, kind in _ATTRIBUTES[element.tag]:
            if not (value := element.attr(attribute)):
                continue
            for href in _CANDIDATE.findall(value) if attribute == "srcset" else (value,):
                if not href.startswith(("data:", "#")):
                    yield href, kind, None


def _of_link(link: Element) -> Iterator[_Reference]:
    relations, language = (link.attr("rel") or "").lower().split(), link.attr("hreflang")
    if not (href := link.attr("href")) or not _NOT_FETCHED.isdisjoint(relations):
        return
    if "canonical" in relations:
        yield href, "canonical", None
    elif "alternate" in relations and language:
        yield href, "hreflang", language[:40]
    elif "stylesheet" in relations:
        yield href, "stylesheet", None
    elif any(each.endswith("icon") for each in relations):
        yield href, "image", None
    # Others, such as `schema.dc` or `https://api.w.org/`, name a namespace or an API.
    elif not any("." in each for each in relations):
        yield href, "head link", None


def _resolved(pages: list[_Found], rules: UrlRules) -> pa.Table:
    anchors = pa.array([each.anchors for each in pages], pa.list_(TEXT))
    others = pa.array([each.others for each in pages], pa.list_(_REFERENCE))
    hrefs, kinds, languages = others.values.flatten()
    places = pa.concat_arrays([pc.list_parent_indices(each) for each in (anchors, others)]).cast(pa.int32())
    written = pa.concat_arrays([anchors.values, hrefs])
    kinds = pa.concat_arrays([pa.repeat("link", len(anchors.values)), kinds])
    languages = pa.concat_arrays([pa.nulls(len(anchors.values), TEXT), languages])
    bases, encodings = [each.base for each in pages], [each.encoding for each in pages]
    resolved = resolve_all(bases, encodings, places, written, keep_fragments=False)
    distinct = resolved.dictionary_encode(null_encoding="encode")
    urls, reasons = (each.take(distinct.indices) for each in rules.clean(distinct.dictionary, filter=False))
    # Others that are dropped have another scheme, such as mailto:, or are too long to be requested.
    is_malformed = pc.or_(resolved.is_null(), pc.fill_null(pc.equal(reasons, MALFORMED), False))
    if is_malformed.true_count:
        is_malformed = pc.and_(is_malformed, pc.match_substring_regex(written, r"(?i)^\s*(https?:|//)"))
        urls = pc.if_else(is_malformed, pc.utf8_slice_codeunits(written, 0, _LONGEST_MALFORMED), urls)
    parts = pc.list_slice(pc.split_pattern(written, "#", max_splits=1), 1, 2, return_fixed_size_list=True)
    fragments = pc.ascii_rtrim(parts.values, PADDING)
    numbers = pa.array([each.page for each in pages], pa.int64()).take(places)
    flags = pa.array([each.are_nofollow for each in pages], pa.list_(pa.bool_())).values
    flags = pa.concat_arrays([flags, pa.repeat(False, len(hrefs))])
    columns = [numbers, urls.cast(TEXT), fragments, kinds, languages, is_malformed, flags]
    rows = pa.table(columns, schema=LINKS)
    return rows.filter(urls.is_valid())
