"""Turning what a user wrote into a property's value."""

from __future__ import annotations

import ipaddress
import math
import re
from collections.abc import Callable
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

from nutchscrapy.config.objects import ObjectName, name_of
from nutchscrapy.config.plugin_ids import url_plugin_id
from nutchscrapy.config.property import Property
from nutchscrapy.errors import suggestion
from nutchscrapy.status import Status

_TRUE = ("true", "yes", "on", "1")
_FALSE = ("false", "no", "off", "0")
_LARGEST_INTEGER = 2**63 - 1
# HTTP tokens. Spaces may join several, because Nutch's tutorial names its crawler "My Nutch Spider".
_AGENT_NAME = re.compile(r"[\w!#$%&'*+.^`|~ -]+", re.ASCII)


class UnusableValue(Exception):
    """The message says what is allowed, and reads on from the property's name and value."""


def convert(described: Property, given: object) -> Any:
    """The checked value, of the same type as the property's default."""
    text = as_text(given).strip()
    value: object
    if isinstance(described.default, bool):
        value = _boolean(text)
    elif isinstance(described.default, int | float):
        value = _number(described, text)
    elif isinstance(described.default, tuple):
        value = tuple(filter(None, map(str.strip, text.split(","))))
    else:
        value = _choice(described, text) if described.choices else text
    check = _FURTHER_CHECKS.get(described.name)
    return check(value) if check else value


def as_text(value: object) -> str:
    """A value as `nutch-site.xml` would spell it."""
    return ",".join(as_texts(value))


def as_texts(value: object) -> list[str]:
    """The items of a list, or the one value. Two objects in a list never get the same name."""
    texts: list[str] = []
    for item in value if isinstance(value, list | tuple | set | frozenset) else [value]:
        if callable(item) or is_dataclass(item) or type(item).__repr__ is object.__repr__:
            texts.append(name_of(item, texts))
        elif isinstance(item, ObjectName):
            texts.append(item)
        else:
            texts.append(str(item).lower() if isinstance(item, bool) else str(item))
    return texts


def _boolean(text: str) -> bool:
    if text.lower() not in _TRUE + _FALSE:
        raise UnusableValue("must be true or false")
    return text.lower() in _TRUE


def _number(described: Property, text: str) -> float:
    kind: type[float] = type(described.default)
    number = _finite(text)
    if number is None or (kind is int and number != int(number)):
        raise UnusableValue("must be a whole number" if kind is int else "must be a number, such as 2 or 0.5")
    least, most = described.least, described.most
    if least == -1 and number < 0:
        return kind(-1)
    if least is not None and number < least:
        raise UnusableValue(f"must be at least {least}")
    if most is not None and number > most:
        raise UnusableValue(f"must be at most {most}")
    if kind is int and number > _LARGEST_INTEGER:
        raise UnusableValue(f"must be at most {_LARGEST_INTEGER}")
    return kind(number)


def _finite(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    if not math.isfinite(number):
        return None
    return int(text) if text.isdecimal() else number


def _choice(described: Property, text: str) -> str:
    is_java = text.startswith("org.apache.")
    name = text.rpartition(".")[2] if is_java else text
    for choice in described.choices:
        if choice.lower() == name.lower():
            return choice
    if described.takes_plugins and text and not is_java:
        return text
    plugins = ", or a Python plug-in" if described.takes_plugins else ""
    raise UnusableValue(f"must be one of {', '.join(described.choices)}{plugins}")


def _agent_name(name: str) -> str:
    if not _AGENT_NAME.fullmatch(name):
        raise UnusableValue("must be a name of ASCII letters, digits, - and _, such as my-crawler")
    return name


def _header_text(text: str) -> str:
    if not text.isprintable():
        raise UnusableValue("must be one line with no control characters")
    return text


def _networks(networks: tuple[str, ...]) -> tuple[str, ...]:
    try:
        return tuple(str(ipaddress.ip_network(network, strict=False)) for network in networks)
    except ValueError:
        raise UnusableValue("must be networks such as 10.8.0.0/16, separated by commas") from None


def _status(name: str) -> str:
    labels = [status.label for status in Status if status.label.startswith("db_")]
    if name and name.lower() not in labels:
        raise UnusableValue(f"must be one of {', '.join(labels)}{suggestion(name, labels)}")
    return name.lower()


def _words(names: tuple[str, ...]) -> tuple[str, ...]:
    """Nutch separates the names in an order by spaces."""
    return tuple(word for name in names for word in name.split())


def _url_plugin_ids(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(url_plugin_id, _words(names)))


def _id_pattern(text: str) -> str:
    # No id has a space in it, and long patterns get wrapped.
    pattern = "".join(text.split())
    if "," in re.sub(r"\{[0-9,]+\}", "", pattern):
        raise UnusableValue("must have | between its ids, not commas")
    if re.search(r"\[[^\]]*(?:\[|&&)", pattern):
        raise UnusableValue("must not nest or intersect character classes")
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise UnusableValue(f"must be a pattern such as urlfilter-(regex|domain)|feed ({error})") from None
    return pattern


def _regular_expression(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise UnusableValue(f"must be a regular expression ({error})") from None
    return pattern


def _existing_file(name: str) -> str:
    if not name:
        return name
    try:
        path = Path(name).expanduser()
        if path.is_file():
            return str(path)
    except (OSError, RuntimeError, ValueError) as error:
        raise UnusableValue(f"must be a readable file ({error})") from error
    raise UnusableValue("must be a file that exists")


_FURTHER_CHECKS: dict[str, Callable[[Any], object]] = {
    "http.agent.name": _agent_name,
    "http.agent.version": _header_text,
    "http.agent.description": _header_text,
    "http.agent.url": _header_text,
    "http.agent.email": _header_text,
    "http.guard.public.networks": _networks,
    "generate.restrict.status": _status,
    "audit.check.exclude": _regular_expression,
    "plugin.includes": _id_pattern,
    "plugin.excludes": _id_pattern,
    "scoring.filter.order": _words,
    "urlfilter.order": _url_plugin_ids,
    "urlnormalizer.order": _url_plugin_ids,
    "http.tls.ca.file": _existing_file,
    "http.tls.client.certificate": _existing_file,
}
