import pytest

from nutchscrapy.parse.mime import mime_type

DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"


@pytest.mark.parametrize(
    ("header", "path", "body", "expected"),
    [
        ("Text/HTML; charset=utf-8", "a.pdf", b"words", "text/html"),
        ("text/html, text/html", "", b"", "text/html"),
        ("text/html", "", b"%PDF-1.4", "application/pdf"),
        ("text/html", "", b"\x89PNG\r\n\x1a\n", "image/png"),
        ("application/json", "", b"<html>", "application/json"),
        ("text/plain", "", b"\xef\xbb\xbf\n<!-- a --><!DOCTYPE html>", "text/html"),
        ("text/plain", "a.html", b"<p>A readme</p>", "text/plain"),
        ("application/octet-stream", "a.bin", b"<HTML>", "text/html"),
        ("application/octet-stream", "a.docx?v=1", b"PK\x03\x04", DOCX),
        ("", "a.html", b"PK\x03\x04", "application/zip"),
        ("html", "", b"<p>a", "text/html"),
        ("*/*", "", "<html>".encode("utf-16"), "text/html"),
        ("", "a.HTML#top", b"words", "text/html"),
        ("", "a.html", b"\0\1\2", "application/octet-stream"),
        ("", "", b"<?xml version='1.0'?><list>", "application/xml"),
        ("", "", b"<?xml version='1.0'?><?xml-stylesheet href='a'?>\n<rss>", "application/rss+xml"),
        ("text/plain", "", b"<feed xmlns='a'>", "application/atom+xml"),
        ("application/force-download", "", b"%PDF-1.4", "application/pdf"),
        ("application/zip", "a.docx", b"PK\x03\x04", "application/zip"),
        ("application/vnd.ms-excel", "", b"a,b", "text/plain"),
        ("application/pdf", "a.pdf", b"<html>Log in", "text/html"),
        ("application/pdf", "", b"junk\n%PDF-1.4", "application/pdf"),
        ("application/json", "", b"%PDF-1.4", "application/pdf"),
        ("", "a.doc", b"<?xml version='1.0'?><wordDocument>", "application/xml"),
        ("", "", b"words", "text/plain"),
        ("", "a.html", b"", "application/octet-stream"),
    ],
)
def test_mime_type(header, path, body, expected):
    assert mime_type(header, f"http://example.org/{path}", body) == expected
