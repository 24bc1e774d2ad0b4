"""A table of documents as tantivy's documents. Text is analysed here, so tantivy only splits it at spaces."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import tantivy

from nutchscrapy.config import Config
from nutchscrapy.index.search.analysis import Analysis
from nutchscrapy.index.search.layout import ACCESS, EDGE, StoredPage, StoredSection, encoded, key_of
from nutchscrapy.index.search.ranking import weight_of
from nutchscrapy.index.search.restrictions import day_of, site_keys, type_keys
from nutchscrapy.parse.chunks import chunks_of
from nutchscrapy.readers.page_markdown import markdown_of
from nutchscrapy.urls.columns import by_distinct, strings

_SPACE = pa.scalar(" ", pa.string())
_LONGEST_CONTEXT = 300
# The attribute of an element whose words may be found, but not shown.
_UNSHOWN = "data-nosnippet"

Document = dict[str, Any]


class Entry(NamedTuple):
    url: str
    page: tantivy.Document
    sections: list[tantivy.Document]


def entries(documents: pa.Table, analysis: Analysis, config: Config) -> Iterator[Entry]:
    """A document needs only its `id`. Its sections come from its `body` if it has one, else its `content`."""
    pages, texts = [], []
    for batch in documents.to_batches(64):
        rows = batch.to_pylist()
        made = markdown_of(list(map(_as_page, rows)), anchors=True, without=f"[{_UNSHOWN}]")
        for document, markdown in zip(rows, made, strict=True):
            title = " ".join((document.get("title") or "").split())
            hides = _UNSHOWN.encode() in (document.get("body") or b"").lower()
            sections = _sections(markdown or "", title, config)
            document["body"] = None
            names = [title, unquote(document["id"].partition("://")[2]), document.get("description") or ""]
            names += document["content"] if hides else "", *(document.get("anchor") or ())
            pages.append((document, title, sections, len(names)))
            texts += names
            for section in sections:
                texts += section.context, section.headings[-1] if section.headings else "", section.text
    analysed = iter(_analysed(strings(texts), analysis))
    for document, title, sections, count in pages:
        name_words = list(islice(analysed, count))
        section_words = [tuple(islice(analysed, 3)) for _ in sections]
        yield _entry(document, title, name_words, sections, section_words)


def _as_page(document: Document) -> Document:
    text = _after_title(document.get("content") or "", document.get("title") or "")
    return document | {"url": document["id"], "text": text}


def _sections(markdown: str, title: str, config: Config) -> list[StoredSection]:
    chunks = list(chunks_of(markdown, config.chunk_characters))
    sections = []
    for chunk, following in zip(chunks, [*chunks[1:], None], strict=False):
        # A title is often the first heading and the site's name.
        is_titled = chunk.headings and chunk.headings[0] in title
        context = " > ".join(filter(None, chunk.headings if is_titled else (title, *chunk.headings)))
        continues = following is not None and following[:2] == chunk[:2]
        sections.append(
            StoredSection(chunk.anchor, chunk.headings, context[:_LONGEST_CONTEXT], chunk.text, continues)
        )
    return sections


def _entry(
    document: Document,
    title: str,
    name_words: list[str],
    sections: list[StoredSection],
    section_words: list[tuple[str, ...]],
) -> Entry:
    url, host = document["id"], document.get("host") or ""
    title_words, url_words, description_words, whole_words, *anchor_words = name_words
    linked_as, access = dict.fromkeys(anchor_words), ACCESS[document.get("authenticated")]
    description = " ".join((document.get("description") or "").split())
    stored = StoredPage(url, host, title, description, _snippet_limit(document.get("robots") or ()))
    # Sections are committed first. Until the page is, it must not show those that it may not.
    key = key_of(f"{access} {stored.snippet_limit} {url}")

    page = tantivy.Document()
    page.add_text("id", url)
    page.add_text("access", access)
    page.add_text("lang", document.get("language") or "")
    for site in site_keys(url.partition("://")[2].partition("/")[0], host):
        page.add_text("site", site)
    for kind in type_keys(document.get("content_type") or ""):
        page.add_text("type", kind)
    body_words = whole_words or " ".join(words for _, _, words in section_words)
    for words in (body_words, title_words, url_words, description_words, *linked_as):
        page.add_text("text", words)
    page.add_text("names", f"{EDGE} {f' {EDGE} '.join([title_words, *linked_as])} {EDGE}")
    page.add_text("title", title_words)
    page.add_text("url", url_words)
    page.add_bytes("stored", encoded(stored))
    length = sum(len(section.text) for section in sections)
    page.add_float("weight", weight_of(document.get("boost") or 0, len(linked_as), length))
    page.add_unsigned("page", key)
    page.add_unsigned("host_hash", key_of(host))
    if day := _day(document):
        page.add_unsigned("day", day)

    parts = [_section_entry(url, key, *each) for each in zip(sections, section_words, strict=True)]
    if parts:
        parts[0].add_unsigned("opens", key)
    return Entry(url, page, parts)


def _section_entry(url: str, page: int, section: StoredSection, words: tuple[str, ...]) -> tantivy.Document:
    context_words, heading_words, text_words = words
    entry = tantivy.Document()
    entry.add_text("id", url)
    entry.add_text("text", context_words)
    entry.add_text("text", text_words)
    entry.add_text("heading", heading_words)
    entry.add_bytes("stored", encoded(section))
    entry.add_unsigned("page", page)
    entry.add_unsigned("passage", key_of(section.passage))
    return entry


def _snippet_limit(robots: Iterable[str]) -> int | None:
    """The strictest of `nosnippet` and `max-snippet:N`, where -1 is no limit."""
    marks = (mark.replace("nosnippet", "max-snippet:0").partition("max-snippet:")[2] for mark in robots)
    return min((int(mark[:9]) for mark in marks if mark.isdecimal()), default=None)


def _day(document: Document) -> int | None:
    """When the page says that it was published, or else when its server says that it was changed."""
    if day := day_of(document.get("published") or ""):
        return day
    header = f"\n{document.get('headers') or ''}".lower().partition("\nlast-modified:")[2].partition("\n")[0]
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(header).toordinal() if header else None
    return None


def _after_title(content: str, title: str) -> str:
    """An HTML page's whole text starts with its title, which a snippet need not repeat."""
    follows = content[len(title) : len(title) + 1]
    return content.removeprefix(title) if follows.isspace() or not follows else content


def _analysed(texts: pa.Array, analysis: Analysis) -> list[str]:
    """Stemming is most of the work of indexing, so where it can be, it is done once for each spelling."""
    if not analysis.is_word_by_word:
        with analysis.blamed():
            return list(map(analysis.spaced, texts.to_pylist()))
    pieces = pc.ascii_split_whitespace(texts)
    with analysis.blamed():
        words = by_distinct(pieces.values, analysis.spelling)
    return list(pc.binary_join(pa.ListArray.from_arrays(pieces.offsets, words), _SPACE).to_pylist())
