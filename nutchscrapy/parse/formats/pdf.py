"""The parser for PDF, on PDFium."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import islice

import pypdfium2 as pdfium
from pypdfium2 import raw

from nutchscrapy.parse.document import Content, Parse
from nutchscrapy.parse.formats.embedded import read_embedded
from nutchscrapy.parse.formats.extract import Extract

# What PDFium leaves where it has joined a word that was hyphenated over two lines.
_JOINTS = dict.fromkeys(map(ord, "\x02\ufffe"))
_MOST_BOOKMARKS = 10_000


def parse_pdf(content: Content) -> Parse:
    extract = Extract(content)
    with closing(pdfium.PdfDocument(content.body)) as document:
        for page in document:
            with closing(page), closing(page.get_textpage()) as text:
                extract.add_text(text.get_text_range().translate(_JOINTS))
                for words in _annotation_texts(page):
                    extract.add_text(words)
                for href, anchor in _links(document, page, text):
                    extract.add_link(href, anchor.translate(_JOINTS))
            if extract.is_full:
                break
        for bookmark in islice(document.get_toc(), _MOST_BOOKMARKS):
            extract.add_text(bookmark.get_title())
        for index in range(document.count_attachments()):
            with suppress(pdfium.PdfiumError):  # an empty one
                read_embedded(bytes(document.get_attachment(index).get_data()), extract)
        return extract.finish(document.get_metadata_value("Title"))


def _annotation_texts(page: pdfium.PdfPage) -> Iterator[str]:
    """Notes, typed-on text, and the labels and values of a form's fields."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        if raw.FPDFAnnot_GetSubtype(annotation) != raw.FPDF_ANNOT_POPUP:  # which repeats its note
            for key in (b"Contents", b"TU", b"V"):
                if raw.FPDFAnnot_GetValueType(annotation, key) == raw.FPDF_OBJECT_STRING:
                    size = raw.FPDFAnnot_GetStringValue(annotation, key, None, 0)
                    value = (ctypes.c_ushort * (size // 2))()
                    raw.FPDFAnnot_GetStringValue(annotation, key, value, size)
                    yield bytes(value).decode("utf-16-le", "replace")
        raw.FPDFPage_CloseAnnot(annotation)


def _links(
    document: pdfium.PdfDocument, page: pdfium.PdfPage, text: pdfium.PdfTextPage
) -> Iterator[tuple[str, str]]:
    position, link, box = ctypes.c_int(0), raw.FPDF_LINK(), raw.FS_RECTF()
    while raw.FPDFLink_Enumerate(page, position, link):
        action = raw.FPDFLink_GetAction(link)
        if not action or raw.FPDFAction_GetType(action) != raw.PDFACTION_URI:
            continue
        href = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(document, action, None, 0) or 1)
        raw.FPDFAction_GetURIPath(document, action, href, len(href))
        anchor = ""
        if raw.FPDFLink_GetAnnotRect(link, box):
            bottom, top = sorted((box.bottom, box.top))
            anchor = text.get_text_bounded(box.left, bottom, box.right, top)
        yield href.value.decode(errors="replace"), anchor
