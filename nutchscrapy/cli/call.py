"""One command line, read as bin/nutch reads it and as people paste it."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from nutchscrapy.cli.syntax import COMMON, CONF, DEFINE, HELP, SETTING, Flag
from nutchscrapy.config.areas.storage import Storage
from nutchscrapy.errors import InputError, suggestion
from nutchscrapy.text import without_credentials

# Web pages and word processors turn a hyphen into any of the others.
_DASH = "[-\u2010-\u2015\u2212]"
_FLAG = re.compile(rf"{_DASH}{{1,2}}([A-Za-z][\w.-]*)(?:=(.*))?", re.DOTALL)
_JOINED_DEFINE = re.compile(rf"{_DASH}D([^=\s]+=.*)", re.DOTALL)
_UNDECODED = re.compile("[\udc80-\udcff]")
_SHORT_NAMES = {"-h": HELP.name, "-set": SETTING.name}
_LARGEST_COUNT = 2**63 - 1


@dataclass(slots=True)
class Call:
    command: str
    words: list[str] = field(default_factory=list)
    flags: dict[str, list[str]] = field(default_factory=dict)
    # Kept once the settings have been loaded.
    storage: Storage | None = None

    @classmethod
    def parse(cls, command: str, arguments: Sequence[str], flags: Sequence[Flag]) -> Call:
        call, rest = cls(command), iter(arguments)
        known = {flag.name.lower(): flag for flag in (*flags, *COMMON)}
        if garbled := next(filter(_UNDECODED.search, arguments), None):
            raise InputError(f"{without_credentials(garbled)!r} is not UTF-8")
        for argument in rest:
            if argument == "--":
                call.words += rest
            elif given := split_flag(argument):
                call._add(*given, rest, known)
            else:
                call.words.append(argument)
        return call

    def _add(self, name: str, value: str | None, rest: Iterator[str], known: dict[str, Flag]) -> None:
        flag = known.get(name.lower())
        if flag is None:
            hint = suggestion(name, (flag.name for flag in known.values())) or self._see_help
            raise InputError(f"there is no flag {name}{hint}")
        if flag.refusal:
            raise InputError(f"{flag.name} is not supported: {flag.refusal}")
        if flag.value and value is None:
            value = next(rest, "")
            if (following := split_flag(value)) and following[0].lower() in known:
                value = ""
        if flag.value and not value:
            raise InputError(f"{flag.name} needs a value, as in {flag.name} {flag.value}")
        if not flag.value and value is not None:
            raise InputError(f"{flag.name} takes no value")
        if flag.value and not flag.repeats and self.has(flag.name):
            raise InputError(f"{flag.name} is given twice")
        self.flags.setdefault(flag.name, []).append(value or "")

    @property
    def _see_help(self) -> str:
        return f": see `nutchscrapy {self.command} -h`"

    def positionals(self, *names: str, more: float = 0) -> list[str]:
        """The words that are not flags: one for each name, and up to `more` after them."""
        if len(self.words) < len(names):
            raise InputError(f"{names[len(self.words)]} is missing{self._see_help}")
        if len(self.words) > len(names) + more:
            extra = without_credentials(self.words[len(names) + int(more)])
            raise InputError(f"{extra!r} is one argument too many{self._see_help}")
        if "" in self.words:
            raise InputError(f"argument {self.words.index('') + 1} is empty")
        return self.words

    def required(self, flag: str) -> str:
        return self.flags[flag][-1]

    def has(self, flag: str) -> bool:
        return flag in self.flags

    def text(self, flag: str) -> str | None:
        return self.required(flag) if self.has(flag) else None

    def count(self, flag: str, least: int = 1) -> int | None:
        if (text := self.text(flag)) is None:
            return None
        if not re.fullmatch("[0-9]{1,19}", text) or not least <= int(text) <= _LARGEST_COUNT:
            raise InputError(f"{flag} is {text!r}, but must be a whole number, {least} or more")
        return int(text)

    def number(self, flag: str, least: float = -math.inf, most: float = math.inf) -> float | None:
        text = self.text(flag)
        return None if text is None else as_number(flag, text, least, most)

    def choice(self, flag: str, choices: Sequence[str]) -> str:
        """The first choice is the default."""
        text = self.text(flag) or choices[0]
        if text.lower() not in choices:
            raise InputError(f"{flag} is {text!r}, but must be one of {', '.join(choices)}")
        return text.lower()

    def one_of(self, *flags: str) -> str:
        given = [flag for flag in flags if self.has(flag)]
        if len(given) != 1:
            raise InputError(f"give {'only ' if given else ''}one of {', '.join(given or flags)}")
        return given[0]

    def only_with(self, action: str, *flags: str) -> None:
        """Refuse flags that would be ignored."""
        for flag in flags:
            if self.has(flag) and not self.has(action):
                raise InputError(f"{flag} works only with {action}")

    @property
    def defines(self) -> list[str]:
        return self.flags.get(DEFINE.name, [])

    @property
    def settings(self) -> dict[str, object]:
        """What -s and -conf set."""
        settings: dict[str, object] = {}
        for setting in self.flags.get(SETTING.name, []):
            name, equals, value = setting.partition("=")
            if not (name and equals):
                raise InputError(f"-s needs NAME=VALUE, not {without_credentials(setting)!r}")
            settings[name] = value
        return settings | ({"NUTCH_CONF_DIR": self.text(CONF.name)} if self.has(CONF.name) else {})


def split_flag(argument: str) -> tuple[str, str | None] | None:
    """A flag's name, with one plain dash, and any value joined to it. None if it is not a flag."""
    if define := _JOINED_DEFINE.fullmatch(argument):
        return DEFINE.name, define[1]
    if flag := _FLAG.fullmatch(argument):
        name = "-" + flag[1]
        return _SHORT_NAMES.get(name, name), flag[2]
    return None


def as_number(name: str, text: str, least: float = -math.inf, most: float = math.inf) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not (math.isfinite(number) and least <= number <= most):
        bounds = f" from {least:g} to {most:g}" if math.isfinite(most) else ""
        raise InputError(f"{name} is {text!r}, but must be a number{bounds}")
    return number
