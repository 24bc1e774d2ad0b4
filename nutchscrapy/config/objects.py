"""Names for plug-ins that a setting holds as objects, so that a Config reads as text."""

from __future__ import annotations

import itertools
from collections.abc import Container
from typing import Self


class ObjectName(str):
    """A name that brings its object along, since a lambda or a local class cannot be imported."""

    plugin: object

    def __new__(cls, name: str, plugin: object) -> Self:
        named = super().__new__(cls, name)
        named.plugin = plugin
        return named

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """Another process gets the name alone: few such objects can be pickled."""
        return str, (str(self),)


def name_of(plugin: object, taken: Container[object] = ()) -> ObjectName:
    """The path that imports it, if any does, numbered if that is among the names `taken`."""
    owner = plugin if hasattr(plugin, "__qualname__") else type(plugin)
    path = f"{getattr(owner, '__module__', '')}.{getattr(owner, '__qualname__', '')}"
    # Importing an instance's class would lose its state in silence, so its name cannot be imported.
    path += "" if owner is plugin else "()"
    names = (path if number == 1 else f"{path}#{number}" for number in itertools.count(1))
    return ObjectName(next(name for name in names if name not in taken), plugin)
