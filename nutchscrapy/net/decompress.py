"""Undoes Content-Encoding a bounded piece at a time, so that a small body cannot fill the memory."""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterable, Iterator

import brotli
from zlib_ng import zlib_ng as zlib  # twice as fast

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ACCEPTED = "gzip, deflate, br, zstd"
_PIECE = 256 * 1024
# Input is fed in slices, since a decompressor copies what it has not used yet on every call.
_SLICE = 64 * 1024
_MOST_LAYERS = 3
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


class BrokenEncodingError(Exception):
    pass


class CutShortError(BrokenEncodingError):
    """The compressed stream ends early, as it does when the body was cut on purpose."""


def layers(header: bytes) -> list[bytes]:
    """The encodings to undo, outermost first. Servers also put `none` or a charset here."""
    found = [name for part in header.lower().split(b",") if (name := part.strip()) in _DECODERS]
    if len(found) > _MOST_LAYERS:
        raise BrokenEncodingError(f"over {_MOST_LAYERS} stacked encodings")
    return found[::-1]


def pieces(encoding: bytes, data: bytes) -> Iterator[bytes]:
    try:
        yield from _DECODERS[encoding](data) if data else ()
    except (zlib.error, brotli.error, zstd.ZstdError) as error:  # type: ignore[misc]
        raise BrokenEncodingError(f"broken {encoding.decode()} encoding: {error}") from error


def marks_its_end(encoding: bytes, data: bytes) -> bool:
    """Whether data that has been decoded without an error must be whole."""
    return _DECODERS[encoding] is not _gzip or data.startswith(_GZIP_MAGIC)


def _slices(data: bytes) -> Iterable[bytes]:
    return (data[start : start + _SLICE] for start in range(0, len(data), _SLICE))


def _inflated(data: bytes, window: int) -> Iterator[bytes]:
    stream = zlib.decompressobj(window)
    for pending in _slices(data):
        while True:
            if stream.eof:
                if not (pending.startswith(_GZIP_MAGIC) or pending == _GZIP_MAGIC[:1]):
                    return  # browsers ignore what follows the end
                stream = zlib.decompressobj(window)
            piece = stream.decompress(pending, _PIECE)
            yield piece
            pending = stream.unused_data if stream.eof else stream.unconsumed_tail
            if not pending and (stream.eof or len(piece) < _PIECE):
                break
    if stream.eof:
        return
    # Four more bytes reach the trailer's check only if no data is missing. Browsers do without the trailer.
    try:
        stream.decompress(b"\xff" * 4)
    except zlib.error as error:  # type: ignore[misc]
        if str(error).endswith(" check"):
            return
    raise CutShortError("the compressed body ends early")


def _gzip(data: bytes) -> Iterator[bytes]:
    # A server that only claims to compress sends the page as it is.
    return _inflated(data, 31) if data.startswith(_GZIP_MAGIC) else _plain(data, "gzip")


def _plain(data: bytes, claimed: str) -> Iterator[bytes]:
    if _BINARY.search(data, 0, 1024):
        raise BrokenEncodingError(f"the body is not {claimed}")
    yield data


def _deflate(data: bytes) -> Iterator[bytes]:
    # Some servers leave out the zlib header that the standard asks for.
    has_header = data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
    return _inflated(data, 15 if has_header else -15)


def _brotli(data: bytes) -> Iterator[bytes]:
    stream = brotli.Decompressor()
    piece = stream.process(data, output_buffer_limit=_PIECE)
    while piece:
        yield piece
        piece = b"" if stream.is_finished() else stream.process(b"", output_buffer_limit=_PIECE)
    if not stream.is_finished():
        raise CutShortError("the compressed body ends early")


def _zstd(data: bytes) -> Iterator[bytes]:
    # RFC 9659 limits the window to 8 MB; twice that still bounds the memory.
    options = {int(zstd.DecompressionParameter.window_log_max): 24}
    stream = zstd.ZstdDecompressor(options=options)
    for pending in _slices(data):
        while pending or not (stream.needs_input or stream.eof):
            if stream.eof:
                if not _ZSTD_MAGIC.startswith(pending[:4]):
                    return
                stream = zstd.ZstdDecompressor(options=options)
            yield stream.decompress(pending, _PIECE)
            pending = stream.unused_data if stream.eof else b""
    if not stream.eof:
        raise CutShortError("the compressed body ends early")


_DECODERS: dict[bytes, Callable[[bytes], Iterator[bytes]]] = {
    b"gzip": _gzip,
    b"x-gzip": _gzip,
    b"deflate": _deflate,
    b"br": _brotli,
    b"zstd": _zstd,
}
