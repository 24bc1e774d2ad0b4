"""Finding seed files, and reading them as blocks of whole lines."""

from __future__ import annotations

import gzip
import itertools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from io import BufferedIOBase

from nutchscrapy.config.areas.storage import Storage
from nutchscrapy.errors import InputError
from nutchscrapy.steps.seeds.addresses import is_plainly_url, unwrapped
from nutchscrapy.steps.seeds.report import shown
from nutchscrapy.store.inputs import InputFile, input_files, is_location
from nutchscrapy.text import decode, printable

BLOCK_BYTES = 4 * 1024 * 1024
BLOCK_LINES = 50_000
GIVEN_LINES = "seeds"

_GZIP_MAGIC = b"\x1f\x8b"
_DOCUMENT_MAGICS = (b"PK\x03\x04", b"%PDF-", b"\xd0\xcf\x11\xe0", b"{\\rtf", b"PAR1", b"BZh9")


@dataclass(frozen=True, slots=True)
class SeedText:
    name: str
    # Each block is whole lines joined by "\n", with none after the last.
    blocks: Iterator[str]


def find_seeds(source: str | Sequence[str], storage: Storage) -> Iterator[SeedText]:
    """Raises at once if there is no such source; no file is opened until its blocks are read."""
    if not isinstance(source, str):
        return iter([SeedText(GIVEN_LINES, _line_blocks(source))])
    if not source.strip():
        raise InputError("no seeds were named: give a folder, a file or a URL")
    if is_location(source):
        return (SeedText(printable(file.name), _file_blocks(file)) for file in input_files(source, storage))
    urls = _listed_urls(source)
    if not is_plainly_url(urls[0]):
        raise InputError(
            f"seeds {shown(source)}: no such file or folder (a URL starts with http:// or https://)"
        )
    return find_seeds(urls, storage)


def _listed_urls(argument: str) -> list[str]:
    """Split at the commas that start another URL."""
    urls: list[str] = []
    for piece in argument.strip(", ").split(","):
        if not urls or is_plainly_url(unwrapped(piece)):
            urls.append(piece)
        else:
            urls[-1] += "," + piece
    return [unwrapped(url) for url in urls]


def _unreadable(name: str, error: Exception) -> InputError:
    cause = getattr(error, "strerror", None) or f"damaged gzip file ({error})"
    return InputError(printable(f"cannot read {name}: {cause}"))


def _line_blocks(lines: Iterable[str]) -> Iterator[str]:
    remaining = (line.rstrip("\r\n") for line in lines)
    while block := list(itertools.islice(remaining, BLOCK_LINES)):
        # An argument's undecodable bytes arrive as surrogates, which Arrow refuses.
        yield _with_newlines("\n".join(block).encode(errors="replace").decode())


def _file_blocks(source: InputFile) -> Iterator[str]:
    try:
        with source.fetch().open("rb") as file:
            zipped = file.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC)
            with gzip.GzipFile(fileobj=file) if zipped else nullcontext(file) as stream:
                for data in _whole_lines(stream, source.name):
                    text = decode(data)
                    if data.startswith(_DOCUMENT_MAGICS) or "\0" in text:
                        raise _not_a_list(source.name, "is not a text file")
                    yield _with_newlines(text).removesuffix("\n")
    except (OSError, EOFError, zlib.error) as error:
        raise _unreadable(source.name, error) from error


def _whole_lines(stream: BufferedIOBase, name: str) -> Iterator[bytes]:
    """Blocks that each decode alone: they end with a line, and start with the file's byte-order mark."""
    from w3lib.encoding import read_bom  # slow to import, and most commands never need it

    pending = stream.read(BLOCK_BYTES)
    encoding, mark = read_bom(pending)
    while more := stream.read(BLOCK_BYTES):
        end = _last_line_end(pending, encoding or "ascii")
        if not end:
            raise _not_a_list(name, f"has a line of over {BLOCK_BYTES:,} bytes")
        yield pending[:end]
        pending = (mark or b"") + pending[end:] + more
    yield pending


def _last_line_end(data: bytes, encoding: str) -> int:
    for character in "\n\r":
        newline = character.encode(encoding)
        width = len(newline)
        # Never the last character, which could be half of a CRLF.
        found = data.rfind(newline, 0, len(data) - width)
        while found > 0 and found % width:  # straddles two UTF-16 characters
            found = data.rfind(newline, 0, found + width - 1)
        if found >= 0:
            return found + width
    return 0


def _with_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _not_a_list(name: str, problem: str) -> InputError:
    return InputError(printable(f"{name} {problem}: save the seeds as UTF-8 text, one URL a line, or as CSV"))
