"""Named sets of properties, and which properties a request may set."""

from __future__ import annotations

from collections.abc import Mapping

from nutchscrapy.config import Config
from nutchscrapy.config.names import FIELDS
from nutchscrapy.config.properties import PROPERTIES
from nutchscrapy.config.values import UnusableValue, as_text, convert
from nutchscrapy.errors import InputError, suggestion
from nutchscrapy.server.errors import Conflict, Forbidden, NotFound
from nutchscrapy.steps.round_settings import INLINE_RULES, SETTABLE

DEFAULT = "default"

_SHOWN = SETTABLE | {name: FIELDS[name] for name in ("plugin.includes", "plugin.excludes")}


class Configurations:
    """Each lies over the configuration that the server was started with."""

    def __init__(self, base: Config) -> None:
        self._base = {name: as_text(getattr(base, field)) for name, field in sorted(_SHOWN.items())}
        self._changes: dict[str, dict[str, str]] = {DEFAULT: {}}

    def ids(self) -> list[str]:
        return list(self._changes)

    def changes(self, config_id: str) -> dict[str, str]:
        if (changes := self._changes.get(config_id)) is None:
            raise NotFound(f"there is no configuration {config_id!r}{suggestion(config_id, self.ids())}")
        return changes

    def values(self, config_id: str) -> dict[str, str]:
        return self._base | self.changes(config_id)

    def value(self, config_id: str, name: str) -> str:
        values = self.values(config_id)
        if name not in values:
            raise NotFound(f"the server shows no property {name!r}{suggestion(name, values, cutoff=0.9)}")
        return values[name]

    def create(self, config_id: str, given: Mapping[str, object], *, force: bool) -> None:
        changes = checked(given)
        if config_id in self._changes and not force:
            raise Conflict(f"there is already a configuration {config_id!r}: set force to replace it")
        self._changes[config_id] = changes

    def set(self, config_id: str, name: str, value: str) -> None:
        self._changes[config_id] = self.changes(config_id) | checked({name: value})

    def delete(self, config_id: str) -> None:
        self.changes(config_id)
        if config_id == DEFAULT:
            raise Conflict("the default configuration cannot be deleted")
        self._changes.pop(config_id, None)


def checked(given: Mapping[str, object]) -> dict[str, str]:
    return dict(_checked(name, as_text(value)) for name, value in given.items())


def _checked(name: str, text: str) -> tuple[str, str]:
    if name not in FIELDS:
        raise InputError(f"there is no property {name!r}{suggestion(name, SETTABLE, cutoff=0.8)}")
    described = PROPERTIES[FIELDS[name]]
    if described.name not in SETTABLE:
        raise Forbidden(f"a request cannot set {name}: give it to nutchserver with -D")
    if "\0" in text:
        raise InputError(f"{name} has a NUL character")
    if described.name in INLINE_RULES:
        return described.name, text
    if "${" in text:  # which could copy a password into the User-Agent
        raise Forbidden(f"{name} cannot refer to another property")
    try:
        value = convert(described, text)
    except UnusableValue as error:
        raise InputError(f"{name} is {text!r}, but {error}") from None
    if described.choices and value not in described.choices:
        raise Forbidden(f"a request can set {name} only to one of {', '.join(described.choices)}")
    return described.name, as_text(value)
