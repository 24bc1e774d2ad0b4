"""How a property is declared and named, and the properties that only plug-ins know."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")
SETTING_PREFIX = "NUTCH_"


@dataclass(frozen=True, slots=True)
class Property:
    name: str
    setting: str
    default: Any
    help: str
    least: float | None
    most: float | None
    choices: tuple[str, ...]
    # Whether a plug-in's id or path may stand in place of one of the choices.
    takes_plugins: bool


@dataclass_transform(frozen_default=True)
def area(properties: type[T]) -> type[T]:
    """Marks a base class of Config. It gets no methods, since making them delays every command."""
    return dataclass(frozen=True, init=False, repr=False, eq=False)(properties)


def prop(
    name: str,
    default: T,
    help: str,
    *,
    setting: str = "",
    least: float | None = None,
    most: float | None = None,
    choices: tuple[str, ...] = (),
    takes_plugins: bool = False,
) -> T:
    setting = setting or as_setting(name)
    described = Property(name, setting, default, help, least, most, choices, takes_plugins)
    return field(default=default, kw_only=True, metadata={"property": described})


def as_setting(name: str) -> str:
    """`NUTCH_A_B_C` for `a.b.c`."""
    return name if name.startswith(SETTING_PREFIX) else SETTING_PREFIX + re.sub("[.-]", "_", name.upper())


class OtherProperties(Mapping[str, str]):
    """`my.key` and `NUTCH_MY_KEY` are one name. The repr shows no values, since any may be a secret."""

    def __init__(self, values: Iterable[tuple[str, str]] = ()) -> None:
        self._values = {as_setting(name): (name, value) for name, value in values}

    def __getitem__(self, name: str) -> str:
        if as_setting(name) not in self._values:
            raise KeyError(name)
        return self._values[as_setting(name)][1]

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self._values.values())

    def __len__(self) -> int:
        return len(self._values)
