"""A response's status line and headers, mended where browsers forgive what aiohttp's parser refuses."""

from __future__ import annotations

import re

_NAME = rb"[-\w!#$%&'*+.^`|~]++"
_TIDY_HEAD = re.compile(rb"HTTP/[^\n]*+\n(?:%s:[ -~\t]*+\r\n)*+\r\n" % _NAME)
# The group is empty unless the value is a usual one.
_FRAMING = re.compile(rb"\n(?:content-length|transfer-encoding):( (?:\d+|chunked)\r)?")
_END = re.compile(rb"\n\r?\n")
_FOLD = re.compile(rb"\r?\n[ \t]+")
_FIELD = re.compile(rb"\n(%s)[ \t]*:([^\n]*)" % _NAME)
_CONTROLS = bytes(range(32)).replace(b"\t", b"") + b"\x7f"
_LENGTH, _CHUNKING = b"content-length", b"transfer-encoding"


def split_head(data: bytes, searched: int = 0) -> tuple[bytes, bytes] | None:
    """The head and what follows it, or None if it has not ended. The first `searched` bytes hold no end."""
    if not searched and (tidy := _TIDY_HEAD.match(data)):
        framing = _FRAMING.findall(tidy[0].lower())
        if len(framing) < 2 and all(framing):
            return tidy[0], data[tidy.end() :]
    end = _END.search(data, max(searched - 2, 0))
    return (_mended(data[: end.start()].lstrip()), data[end.end() :]) if end else None


def _mended(head: bytes) -> bytes:
    fields = [
        (name.lower(), value.translate(None, _CONTROLS).strip())
        for name, value in _FIELD.findall(_FOLD.sub(b" ", head))
    ]
    lengths = {part.strip() for name, value in fields if name == _LENGTH for part in value.split(b",")}
    is_chunked = any(name == _CHUNKING and b"chunked" in value.lower() for name, value in fields)
    # Lengths that disagree are left for the parser to refuse.
    framing = [(_CHUNKING, b"chunked")] if is_chunked else [(_LENGTH, n) for n in lengths if n.isdigit()]
    kept = [field for field in fields if field[0] not in (_LENGTH, _CHUNKING)] + framing
    return b"\r\n".join([head.partition(b"\n")[0].rstrip(), *map(b": ".join, kept), b"", b""])
