"""Results go to stdout and progress to stderr, with nothing in them that a terminal would act on."""

from __future__ import annotations

import sys
from collections.abc import Iterable

from nutchscrapy.text import printable


def show(result: str) -> None:
    print(printable(result))


def stream(results: Iterable[bytes]) -> None:
    """Show a reader's UTF-8, which it has already made printable."""
    for piece in results:
        sys.stdout.write(piece.decode())


def tell(progress: str) -> None:
    print(printable(progress), file=sys.stderr)
