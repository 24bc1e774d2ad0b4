"""Hadoop's compression codecs, as they frame a value or a block. None gives over `MOST_BYTES`."""

from __future__ import annotations

import bz2
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import pyarrow as pa

from nutchscrapy.importing.reading import MOST_BYTES, Unreadable, too_large

Decompress = Callable[[bytes], bytes]

# No input of this size can inflate past the limit.
_SAFE_TO_INFLATE = MOST_BYTES // 1032
_LZ4_MOST_RATIO = 255
# What a full chunk holds with Hadoop's default buffer.
_LZ4_USUAL_CHUNK = 261_100
_PIECE = 1024 * 1024


def decompressor(codec_class: str) -> Decompress:
    name = codec_class.rpartition(".")[2]
    if name not in _CODECS:
        raise Unreadable(f"it is compressed with {codec_class!r}, which is not supported")
    return partial(_checked, _CODECS[name])


def _checked(decompress: Decompress, data: bytes) -> bytes:
    try:
        return decompress(data)
    except (zlib.error, OSError, pa.ArrowInvalid) as error:
        raise Unreadable(f"its compressed data is damaged ({error})") from error


def _joined(parts: Iterable[bytes]) -> bytes:
    kept, size = [], 0
    for part in filter(None, parts):
        if (size := size + len(part)) > MOST_BYTES:
            raise too_large("a decompressed value")
        kept.append(part)
    return b"".join(kept)


def _streamed(encoding: bytes, data: bytes) -> bytes:
    from nutchscrapy.net import decompress

    try:
        return _joined(decompress.pieces(encoding, data))
    except decompress.BrokenEncodingError as error:
        raise OSError(str(error)) from error


def _zlib(data: bytes) -> bytes:
    return zlib.decompress(data) if len(data) < _SAFE_TO_INFLATE else _streamed(b"deflate", data)


def _bzip2(data: bytes) -> Iterator[bytes]:
    while data:
        stream = bz2.BZ2Decompressor()
        yield stream.decompress(data, _PIECE)
        while not (stream.eof or stream.needs_input):
            yield stream.decompress(b"", _PIECE)
        if not stream.eof:
            raise Unreadable("its compressed data ends early")
        data = stream.unused_data


def _in_chunks(expand: Callable[[bytes, int], bytes], data: bytes) -> Iterator[bytes]:
    """Snappy and LZ4: runs, each its plain length and then as many chunks as it takes to give that."""
    place = left = 0
    while place < len(data) or left:
        number = int.from_bytes(data[place : place + 4])
        place += 4
        if not left:
            if (left := number) > MOST_BYTES:
                raise too_large("a decompressed value")
        elif number and place + number <= len(data):
            yield (plain := expand(data[place : place + number], left))
            place, left = place + number, left - len(plain)
        else:
            raise Unreadable("its compressed data ends early")


def _snappy(chunk: bytes, most: int) -> bytes:
    size = 0
    for place, byte in enumerate(chunk[:5]):
        size |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            break
    if size > most:
        raise Unreadable("a Snappy chunk is longer than its frame says")
    return bytes(pa.decompress(chunk, size, "snappy", asbytes=True))


def _lz4(chunk: bytes, most: int) -> bytes:
    """A chunk does not state its plain length, and Arrow does not report it: it is the least that fits."""

    def within(size: int) -> bytes | None:
        try:
            return bytes(pa.decompress(chunk, size, "lz4_raw", asbytes=True)) if size > 0 else None
        except OSError:
            return None

    most = min(most, len(chunk) * _LZ4_MOST_RATIO)
    for size in (min(most, _LZ4_USUAL_CHUNK), most):
        if (plain := within(size)) and not within(size - 1):
            return plain
    if plain is None:
        raise Unreadable("its compressed data is damaged (LZ4)")
    return plain[: bisect_left(range(most), True, key=lambda size: bool(within(size)))]


_CODECS: dict[str, Decompress] = {
    "DefaultCodec": _zlib,
    "DeflateCodec": _zlib,
    "GzipCodec": partial(_streamed, b"gzip"),
    "BZip2Codec": lambda data: _joined(_bzip2(data)),
    "SnappyCodec": lambda data: _joined(_in_chunks(_snappy, data)),
    "Lz4Codec": lambda data: _joined(_in_chunks(_lz4, data)),
    "ZStandardCodec": partial(_streamed, b"zstd"),
}
