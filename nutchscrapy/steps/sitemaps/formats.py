"""From a body to its entries: XML sitemaps and indexes, RSS, Atom and plain text, each maybe gzipped."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import lru_cache

from lxml import etree

from nutchscrapy import clock
from nutchscrapy.net import decompress
from nutchscrapy.parse.formats.trees import Element, children, local_name
from nutchscrapy.text import decode

INDEX = "index"
NOT_A_SITEMAP = "not a sitemap"

# The location, the date of the last change, `changefreq` and `priority`, as written.
Entry = tuple[str, str | None, str | None, str | None]

_KINDS = {"urlset": "xml", "sitemapindex": INDEX, "rss": "rss", "rdf": "rss", "feed": "atom"}
_LISTED = ("url", "Url", "URL", "sitemap", "Sitemap", "SiteMap", "SITEMAP")
_ENTRY_NAMES = {"xml": _LISTED, INDEX: _LISTED, "rss": ("item",), "atom": ("entry",)}
_ROOT = re.compile(rf"(?i)<(?:[\w.-]+:)?({'|'.join(_KINDS)}|html|body)[\s>/]")
# Even within the page that a site's template has put around it.
_SITEMAP_ROOT = re.compile(r"(?i)<(urlset|sitemapindex)\b[^<>]*+>\s*+<(url|sitemap)>")
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_CDATA = re.compile(rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))", re.DOTALL)
# No entity is left to expand. After any error libxml2 would drop `&amp;`, but not its number.
_AMPERSAND = re.compile(rb"&(?:amp;|(?!(?:lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);))")
_URL_LINE = re.compile(r"(?i)(?<![^\r\n])[^\S\r\n]*+(https?://[^\r\n]+)")
_GZIP_MAGIC = b"\x1f\x8b"
_MOST_LAYERS = 3
_HEAD = 64 * 1024
_PIECE = 256 * 1024
# A tree takes many times the memory of its text, so only this much may pass between two entries.
_LARGEST_ENTRY = 4 * 1024 * 1024


@dataclass(slots=True)
class Document:
    kind: str | None = None
    entries: list[Entry] = field(default_factory=list)
    problem: str | None = None


class _EntryTooLarge(Exception):
    pass


def parse(body: bytes, most_bytes: int, most_entries: int, cut_by: str | None = None) -> Document:
    """`cut_by` names the limit at which the download was cut. What came before a cut or damage is kept."""
    document = Document(problem=cut_by and f"cut at {cut_by}")
    text = decode(_unzipped(body, most_bytes, document)).lstrip("\ufeff\0 \t\r\n")
    # A server's warning or a second byte-order mark may come before the root.
    head = _COMMENT.sub(lambda comment: " " * len(comment[0]), text[:_HEAD])
    entries: Iterator[Entry | None]
    if root := _SITEMAP_ROOT.search(head) or _ROOT.search(head):
        lists_sitemaps = root[0].lower().endswith("<sitemap>")
        document.kind = INDEX if lists_sitemaps else _KINDS.get(root[1].lower())
        # A URL that was cut in half would be another URL.
        xml = text[root.start() : text.rfind(">") + 1].encode(errors="replace")
        del text
        entries = _xml_entries(xml, document.kind) if document.kind else iter(())
    else:
        end = max(text.rfind("\n"), text.rfind("\r"), 0) if document.problem else len(text)
        lines = () if text.startswith("<") else _URL_LINE.finditer(text, 0, end)
        entries = ((line[1].strip(), None, None, None) for line in lines)
    try:
        document.entries.extend(filter(None, itertools.islice(entries, most_entries)))
        if list(itertools.islice(entries, 1)):
            document.problem = "cut at sitemap.entries.max"
    except _EntryTooLarge:
        document.problem = f"cut at an entry of over {_LARGEST_ENTRY:,} bytes"
    except etree.XMLSyntaxError:
        document.problem = "its XML is broken"
    if not root and document.entries:
        document.kind = "text"
    elif not document.kind:
        document.problem = document.problem or NOT_A_SITEMAP
    return document


@lru_cache(maxsize=4096)
def changed_at(date: str | None, now: int) -> int | None:
    """When a page last changed, at the latest. None if the date is unreadable, or far in the future."""
    date = (date or "").strip()
    try:
        if date[:4].isdecimal():
            moment = datetime.fromisoformat(date + "-01-01"[len(date) - 4 :] if len(date) < 8 else date)
        else:
            moment = parsedate_to_datetime(date)
        start = int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * clock.SECOND)
    except (ValueError, OverflowError):
        return None
    # The change may have come after that day's fetch. Waiting for the day's end costs one fetch, not many.
    if len(date) == len("2000-01-01") and start + clock.DAY <= now:
        return start + clock.DAY
    # A day's allowance is for local times that have no zone.
    return start if start <= now + clock.DAY else None


def _unzipped(body: bytes, most: int, document: Document) -> bytes:
    """Only the bytes tell: names and Content-Type are as often wrong as right."""
    for _ in range(_MOST_LAYERS):
        if not body.startswith(_GZIP_MAGIC):
            break
        plain = bytearray()
        try:
            for piece in decompress.pieces(b"gzip", body):
                plain += piece
                if len(plain) > most:
                    del plain[most:]
                    document.problem = "cut at sitemap.size.max"
                    break
        except decompress.BrokenEncodingError:
            document.problem = document.problem or "its gzip is damaged"
        body = bytes(plain)
    return body


def _xml_entries(xml: bytes, kind: str) -> Iterator[Entry | None]:
    """None stands for an entry with no usable URL, which counts toward the limit too."""
    read = _feed_entry if kind in ("rss", "atom") else _sitemap_entry
    for element in _elements(xml, _ENTRY_NAMES[kind]):
        try:
            yield read(element)
        except UnicodeDecodeError:  # from a reference to half a surrogate pair
            yield None


def _repaired(xml: bytes) -> Iterator[bytes]:
    """Pieces that split neither a reference nor a CDATA section, with their ampersands mended."""
    start = 0
    while start < len(xml):
        end = xml.find(b"<", start + _PIECE, start + 2 * _PIECE)
        end = end if end >= 0 else start + 2 * _PIECE
        if xml.rfind(b"<![CDATA[", start, end) > xml.rfind(b"]]>", start, end):
            closing = xml.find(b"]]>", end - 2)
            end = closing + 3 if closing >= 0 else len(xml)
        parts, start = _CDATA.split(xml[start:end]), end
        parts[::2] = [_AMPERSAND.sub(b"&#38;", part) for part in parts[::2]]
        yield b"".join(parts)


def _elements(xml: bytes, names: tuple[str, ...]) -> Iterator[Element]:
    parser = etree.XMLPullParser(
        tag=["{*}" + name for name in names],
        encoding="utf-8",
        recover=True,
        resolve_entities=False,
        remove_comments=True,
        remove_pis=True,
    )
    barren = 0
    for piece in _repaired(xml):
        if (barren := barren + len(piece)) > _LARGEST_ENTRY:
            raise _EntryTooLarge
        parser.feed(piece)
        found = [element for _, element in parser.read_events()]
        yield from found
        if found:
            barren, last = 0, found.pop()
            found.clear()  # lxml frees an element only once nothing refers to it
            _forget_all_before(last)
    parser.close()
    yield from (element for _, element in parser.read_events())


def _forget_all_before(element: Element) -> None:
    for parent in element.iterancestors():
        del parent[: parent.index(element)]
        element = parent


@lru_cache(maxsize=256)
def _field_of(tag: str) -> str:
    return tag.rpartition("}")[2].lower()


def _sitemap_entry(element: Element) -> Entry | None:
    fields = {_field_of(child.tag): child.text for child in element.iterchildren("*", reversed=True)}
    bare = (element.text or "").strip()
    # Only an entry of the root may lack its <loc>: extensions have a <url> of their own.
    is_bare = bare.startswith(("http://", "https://")) and len(list(element.iterancestors())) == 1
    if location := (fields.get("loc") or "").strip() or bare * is_bare:
        return location, fields.get("lastmod"), fields.get("changefreq"), fields.get("priority")
    return None


def _feed_entry(element: Element) -> Entry | None:
    etree.strip_elements(element, etree.Entity, with_tail=False)  # broken markup can leave some
    links = [link for link in children(element, "link") if link.get("rel", "alternate") == "alternate"]
    links += [
        guid
        for guid in children(element, "guid")
        if guid.get("isPermaLink") != "false" and (guid.text or "").strip().startswith("http")
    ]
    location = next(filter(None, ((link.get("href") or link.text or "").strip() for link in links)), None)
    dates = {local_name(child): child.text for child in element}
    date = next(filter(None, map(dates.get, ("updated", "modified", "pubDate", "date", "published"))), None)
    return (location, date, None, None) if location else None
