"""Answers that are files."""

from __future__ import annotations

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import IO

from fastapi.responses import StreamingResponse

_BLOCK_BYTES = 1 << 20


def blocks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while block := file.read(_BLOCK_BYTES):
            yield block


def download(name: str, pieces: Iterable[bytes]) -> StreamingResponse:
    """All is written before any is sent, so that a slow client holds no query open."""
    with ExitStack() as cleanup:
        file = cleanup.enter_context(tempfile.TemporaryFile(prefix="nutchscrapy-"))
        file.writelines(pieces)
        file.seek(0)
        cleanup.pop_all()
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return StreamingResponse(blocks(file), media_type=f"text/{name.rpartition('.')[2]}", headers=headers)
