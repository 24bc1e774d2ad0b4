"""A response's MIME type, from its header, its first bytes and its URL."""

from __future__ import annotations

import mimetypes
import re
from functools import cache, lru_cache

HTML = "text/html"
XHTML = "application/xhtml+xml"
PLAIN = "text/plain"
XML = "application/xml"
BINARY = "application/octet-stream"
RSS = "application/rss+xml"
ATOM = "application/atom+xml"
PDF = "application/pdf"
ZIP = "application/zip"
RTF = "application/rtf"
EPUB = "application/epub+zip"
DOC = "application/msword"
XLS = "application/vnd.ms-excel"
PPT = "application/vnd.ms-powerpoint"
_COMPOUND_FILE = "application/x-ole-storage"
_OFFICE = "application/vnd.openxmlformats-officedocument."
DOCX = _OFFICE + "wordprocessingml.document"
PPTX = _OFFICE + "presentationml.presentation"
XLSX = _OFFICE + "spreadsheetml.sheet"
_OPENDOCUMENT = "application/vnd.oasis.opendocument."
ODT = _OPENDOCUMENT + "text"
ODS = _OPENDOCUMENT + "spreadsheet"
ODP = _OPENDOCUMENT + "presentation"

_SNIFFED_BYTES = 1024
_TYPE = re.compile(r"""\s*["']?([\w!#$&^.+-]+/[\w!#$&^.+-]+)["']?\s*(?:[;,\s]|$)""", re.ASCII)
_SAYS_NOTHING = {
    *(BINARY, "application/unknown", "binary/octet-stream", "content/unknown", "unknown/unknown"),
    *("application/download", "application/force-download", "application/x-download"),
}
_DOCUMENTS = {PDF, RTF, "text/rtf", EPUB, DOC, XLS, PPT, DOCX, XLSX, PPTX, ODT, ODS, ODP}
_EXTENSION = re.compile(r"[^/]*//[^/?#]*/[^?#]*(\.\w+)(?:[;?#]|$)")

# Only marks that no text starts with by chance, since they overrule the header.
_MAGIC = {
    PDF: rb"\s{0,16}%PDF-",
    "application/postscript": rb"%!PS-Adobe-",
    RTF: rb"\{\\rtf",
    ZIP: rb"PK\x03\x04",
    "application/gzip": rb"\x1f\x8b\x08",
    _COMPOUND_FILE: rb"\xd0\xcf\x11\xe0",
    "application/ogg": rb"OggS\0",
    "audio/mpeg": rb"ID3[\x02-\x04]\0",
    "font/woff": rb"wOFF\0",
    "font/woff2": rb"wOF2\0",
    "image/gif": rb"GIF8[79]a",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/png": rb"\x89PNG\r\n",
    "image/tiff": rb"II\*\0|MM\0\*",
    "image/webp": rb"RIFF....WEBP",
    "video/mp4": rb"\0...ftyp(?:iso|mp4)",
    "video/webm": rb"\x1aE\xdf\xa3",
}
_MAGIC_TYPES = ("", *_MAGIC)
_MAGIC_START = re.compile(b"|".join(b"(%s)" % mark for mark in _MAGIC.values()), re.DOTALL)
# Many formats are one of these inside, and only the name tells which.
_CONTAINERS = {ZIP, _COMPOUND_FILE}
# An OpenDocument file starts with its type. The others are told by a name in the archive's directory.
_OWN_TYPE = re.compile(rb"PK\x03\x04.{26}mimetype(application/[a-z.+-]{1,80})PK", re.DOTALL)
_MAIN_PART = re.compile(
    rb"PK\x01\x02.{42}(?:(word/document\d?)|(ppt/presentation)|(xl/workbook))\.(?:xml|bin)", re.DOTALL
)
# The names of the streams by which the formats of Office 97 differ.
_STREAMS = {"WordDocument": DOC, "Workbook": XLS, "WORKBOOK": XLS, "Book": XLS, "PowerPoint Document": PPT}
_STREAM = re.compile(b"|".join(f"{name}\0".encode("utf-16-le") for name in _STREAMS))
_DIRECTORY_BYTES = 1024 * 1024

_PROLOGUE = rb"(?:\s|<\?xml[^>]*>|<!--.*?-->)*+"
_HTML_DOCUMENT = re.compile(_PROLOGUE + rb"<(?:!doctype\s+html|html|head|body|title)[\s>]", re.I | re.DOTALL)
_HTML_FRAGMENT = re.compile(
    _PROLOGUE + rb"<(?:a|b|base|br|center|div|font|form|frameset|h[1-6]|iframe|img|link|meta|ol|p|pre"
    rb"|script|span|style|table|ul)[\s/>]",
    re.I | re.DOTALL,
)
_FEED = re.compile(_PROLOGUE + rb"(?:\s|<\?[^>]*>)*+<(?:(rss)|feed)[\s>]", re.DOTALL)
_SITEMAP = re.compile(rb"(?:\xef\xbb\xbf|\s|<\?[^>]*>|<!--.*?-->)*+<(?:urlset|sitemapindex)[\s>]", re.DOTALL)
_CONTROL = re.compile(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]")


def mime_type(content_type_header: str, url: str, body: bytes) -> str:
    """The type, in lower case and without parameters."""
    declared = _declared(content_type_header)
    if declared in ("", HTML, PLAIN) and _SITEMAP.match(body, 0, _SNIFFED_BYTES):
        return XML
    if declared == HTML and body[:1] == b"<":
        return HTML
    magic = _MAGIC_START.match(body)
    found = _MAGIC_TYPES[magic.lastindex or 0] if magic else ""
    if document := _document_type(found, declared, body):
        return document
    if declared in _DOCUMENTS and not found and _is_text(body):
        return _guess("", _start(body))  # an error page, or a table that a spreadsheet will open
    if declared and declared not in (HTML, XHTML, PLAIN):
        return declared
    if not body:
        return declared or BINARY
    if found:
        named = _by_extension(url) if found in _CONTAINERS else ""
        return named if named.startswith("application/") and named != XHTML else found
    if declared == PLAIN:
        # A README may well open with a <p> or a <div>.
        return HTML if _HTML_DOCUMENT.match(_start(body)) else _feed_type(_start(body)) or PLAIN
    return declared or _guess(url, _start(body))


@lru_cache(maxsize=256)
def _declared(header: str) -> str:
    match = _TYPE.match(header)
    name = match[1].lower() if match else ""
    return "" if name in _SAYS_NOTHING else name


def _start(body: bytes) -> bytes:
    """The first bytes, without a byte-order mark and readable as ASCII."""
    start = body[:_SNIFFED_BYTES]
    if start.startswith((b"\xff\xfe", b"\xfe\xff")):
        return start.decode("utf-16", "replace").encode()
    return start.removeprefix(b"\xef\xbb\xbf")


def _guess(url: str, start: bytes) -> str:
    if _HTML_DOCUMENT.match(start) or _HTML_FRAGMENT.match(start):
        return HTML
    named = _by_extension(url)
    if _CONTROL.search(start):
        return BINARY if not named or named.startswith("text/") else named
    if named in _DOCUMENTS and _is_text(start):
        named = ""
    return _feed_type(start) or named or (XML if start.lstrip().startswith(b"<?xml") else PLAIN)


def _feed_type(start: bytes) -> str:
    feed = _FEED.match(start)
    return "" if feed is None else RSS if feed[1] else ATOM


def _document_type(found: str, declared: str, body: bytes) -> str:
    """A document is known by its bytes, whatever its header says."""
    if found == ZIP:
        return _office_type(body)
    if found != _COMPOUND_FILE:
        return found if found in (PDF, RTF) else ""
    # One document may hold another. The outer one's streams come early in the directory.
    directory = 512 * (1 + int.from_bytes(body[48:52], "little"))
    streams = (*_STREAM.findall(body, directory), *_STREAM.findall(body, 0, directory))
    types = [_STREAMS[name.decode("utf-16-le")[:-1]] for name in streams]
    return declared if declared in types else next(iter(types), "")


def _is_text(body: bytes) -> bool:
    start = _start(body)
    return bool(start) and b"%PDF-" not in start and not _CONTROL.search(start)


def _office_type(body: bytes) -> str:
    if own := _OWN_TYPE.match(body):
        return own[1].decode()
    # Only the outermost directory counts: an archive of documents is not one.
    end = body.rfind(b"PK\x05\x06", -_DIRECTORY_BYTES)
    start = int.from_bytes(body[end + 16 : end + 20], "little")
    part = _MAIN_PART.search(body, start, start + _DIRECTORY_BYTES) if end > 0 else None
    return (DOCX, PPTX, XLSX)[(part.lastindex or 1) - 1] if part else ""


def _by_extension(url: str) -> str:
    match = _EXTENSION.match(url)
    return _extensions().get(match[1].lower(), "") if match else ""


@cache
def _extensions() -> dict[str, str]:
    # A new table holds Python's own list only, so the answer does not depend on /etc/mime.types.
    return mimetypes.MimeTypes().types_map[True] | {
        ".docx": DOCX,
        ".pptx": PPTX,
        ".xlsx": XLSX,
        ".epub": EPUB,
        ".md": "text/markdown",
        ".odt": ODT,
        ".ods": ODS,
        ".odp": ODP,
        ".xhtml": XHTML,
    }
