"""One module for each command, with its `SYNTAX` and its `run`. A module is imported only when it is used."""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

from nutchscrapy.errors import InputError, suggestion

if TYPE_CHECKING:
    from nutchscrapy.cli.call import Call
    from nutchscrapy.cli.syntax import Syntax

NAMES = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py"))


class Command(Protocol):
    SYNTAX: Syntax

    def run(self, call: Call) -> int | None:
        """Return the exit status, if it is not 0."""


def syntax_of(name: str) -> Syntax:
    """With its Nutch 2.x form, if it has one."""
    from nutchscrapy.cli import nutch2

    return nutch2.widened(name, load(name).SYNTAX)


def load(name: str) -> Command:
    if name not in NAMES:
        hint = suggestion(name, NAMES) or ": run `nutchscrapy` for the list"
        raise InputError(f"there is no command {name!r}{hint}")
    return cast(Command, import_module(f"{__name__}.{name}"))
