"""Reading users' text files, and showing crawled text safely."""

from __future__ import annotations

import re
from pathlib import Path

from nutchscrapy.errors import InputError

# C0 and C1 controls but tab and newline, and the marks that reorder a line.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_USER_INFO = re.compile(r"(?<=//)[^/\s]*@")


def decode(data: bytes) -> str:
    """A file's bytes as text, whatever an editor saved it as."""
    return decode_page(data)[1]


def decode_page(body: bytes, content_type: str | None = None, url: str | None = None) -> tuple[str, str]:
    """The codec that a browser would choose, and the text."""
    import w3lib.encoding  # slow to import, and most commands never need it

    return w3lib.encoding.html_to_unicode(content_type, safe_to_decode(body), url=url)


def safe_to_decode(body: bytes) -> bytes:
    """frostwork 0.2.2, which w3lib calls, panics on bytes that end in `<meta`."""
    return body + b"\n" if body[-5:].lower() == b"<meta" else body


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def printable(text: str) -> str:
    """Replace what a terminal would act on with a visible escape."""
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def without_credentials(text: str) -> str:
    """Remove `user:password@` from every URL in the text."""
    return _USER_INFO.sub("", text)


def spreadsheet_text(cell: str) -> str:
    """An apostrophe keeps a spreadsheet from reading a cell as a formula."""
    return "'" + cell if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def as_sentence(text: str) -> str:
    """With a capital, unless it begins with a name such as robots.txt."""
    return text if "." in text.partition(" ")[0] else text[:1].upper() + text[1:]
