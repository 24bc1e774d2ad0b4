"""Building a Config from the project's settings, `nutch-site.xml`, `-s` and `-D`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nutchscrapy.config.areas.storage import Credentials
from nutchscrapy.config.folder import RULE_FIELDS, unused_files
from nutchscrapy.config.names import CONF_DIR, FIELDS, intended_name
from nutchscrapy.config.objects import ObjectName
from nutchscrapy.config.plugin_ids import is_ours, missing_plugins
from nutchscrapy.config.properties import PROPERTIES, Config
from nutchscrapy.config.property import SETTING_PREFIX, OtherProperties
from nutchscrapy.config.site_file import SITE_FILE, read_site_file
from nutchscrapy.config.values import UnusableValue, as_text, as_texts, convert
from nutchscrapy.errors import InputError
from nutchscrapy.text import printable, without_credentials

_REFERENCE = re.compile(r"\$\{([^${}\s]+)\}")
# Hadoop's limit. It ends a cycle, and keeps a value from doubling again and again.
_MOST_SUBSTITUTIONS = 20
_INLINE_RULES = frozenset(fields.inline for fields in RULE_FIELDS.values())


@dataclass(frozen=True, slots=True)
class _Assignment:
    name: str
    value: object
    source: str
    line: int | None = None

    def error(self, problem: str) -> InputError:
        place = self.source if self.line is None else f"{self.source}:{self.line}"
        shown = without_credentials(repr(as_text(self.value)))
        return InputError(printable(f"{place}: {self.name} is {shown}, but {problem}"))


def load_config(
    *,
    conf: str | None = None,
    project: Mapping[str, object] = {},
    overrides: Mapping[str, object] = {},
    defines: Sequence[str] = (),
) -> tuple[Config, list[str]]:
    """Return the checked configuration, and warnings about names that have no effect.

    Each of these beats those before it: the defaults, `project` (Scrapy settings), the conf folder's
    `nutch-site.xml`, `overrides` (from `-s`) and `defines` (`name=value`, from `-D`).
    """
    overridden, defined = _from_settings(overrides, "-s"), [_from_define(define) for define in defines]
    _refuse_typos(overridden + defined)
    typed_in = {given.name: given.value for given in overridden + defined}
    conf_dir = _conf_dir(conf or typed_in.get(CONF_DIR) or os.environ.get(CONF_DIR) or project.get(CONF_DIR))
    assignments = [
        *_ours(_from_settings(project, "settings")),
        *_from_site_file(conf_dir),
        *_ours(overridden),
        *defined,
    ]
    # Unknown names stay, since a value may refer to one.
    winners = {FIELDS.get(given.name, "${" + given.name + "}"): given for given in assignments}
    values = {field: _value(field, winners) for field in PROPERTIES if field in winners}
    other = OtherProperties(
        (given.name, _other_value(given, winners)) for given in assignments if _is_unknown(given.name)
    )
    credentials = Credentials.among({**project, **overrides})
    config = Config(conf_dir=conf_dir, other=other, credentials=credentials, **values)
    return config, [printable(warning) for warning in _warnings(config, assignments)]


def setting_values(config: Config) -> dict[str, object]:
    """Every property's value, by its Scrapy setting's name."""
    return {described.setting: getattr(config, field) for field, described in PROPERTIES.items()}


def reference_table() -> str:
    """Every property as a row of a Markdown table, under its heading row."""
    rows = ["| Property | Scrapy setting | Default | Meaning |", "|---|---|---|---|"]
    for described in sorted(PROPERTIES.values(), key=lambda each: each.name):
        default = as_text(described.default)
        meaning = described.help
        if described.choices:
            meaning += " One of " + ", ".join(f"`{choice}`" for choice in described.choices) + "."
        cells = (f"`{described.name}`", f"`{described.setting}`", default and f"`{default}`", meaning)
        rows.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(rows) + "\n"


def _from_settings(settings: Mapping[str, object], source: str) -> list[_Assignment]:
    given = [_Assignment(name, value, source) for name, value in settings.items() if value is not None]
    # A project often inherits DOWNLOAD_DELAY; one that also spells out Nutch's name for it means that one.
    return sorted(given, key=lambda assignment: assignment.name.startswith(SETTING_PREFIX))


def _ours(settings: Iterable[_Assignment]) -> list[_Assignment]:
    """Leave out the settings that belong to Scrapy or to another extension."""
    return [
        given
        for given in settings
        if given.name in FIELDS or given.name.startswith(SETTING_PREFIX) or "." in given.name
    ]


def _from_define(define: str) -> _Assignment:
    name, equals, value = define.partition("=")
    if not (equals and name.strip()):
        raise InputError(f"-D needs name=value, not {without_credentials(define)!r}")
    return _Assignment(name.strip(), value, "-D")


def _from_site_file(conf_dir: Path | None) -> list[_Assignment]:
    if conf_dir is None or not os.path.lexists(path := conf_dir / SITE_FILE):
        return []
    return [
        _Assignment(row.name, row.value, str(path), row.line) for row in read_site_file(path) if row.value
    ]


def _conf_dir(named: object) -> Path | None:
    if not named:
        return Path("conf").absolute() if Path("conf").is_dir() else None
    # Unlike Path's, these two calls do not raise for an unknown user or an unreadable parent.
    folder = os.path.expanduser(str(named))  # noqa: PTH111
    if not os.path.isdir(folder):  # noqa: PTH112
        problem = "is not a folder" if os.path.lexists(folder) else "does not exist"
        raise InputError(printable(f"the conf folder {named} {problem}"))
    return Path(folder).absolute()


def _is_unknown(name: str) -> bool:
    return name not in FIELDS and name != CONF_DIR


def _refuse_typos(assignments: Iterable[_Assignment]) -> None:
    for given in assignments:
        if _is_unknown(given.name) and (intended := intended_name(given.name)):
            raise InputError(f"{given.source}: there is no {given.name!r} (did you mean {intended}?)")


def _value(field: str, winners: Mapping[str, _Assignment]) -> Any:
    given = winners[field]
    if field in _INLINE_RULES:
        # Commas and ${name} mean something else in a rule.
        lines = given.value if isinstance(given.value, list | tuple | set | frozenset) else [given.value]
        return "\n".join(map(str, lines))
    texts = as_texts(given.value)
    try:
        value = convert(PROPERTIES[field], _substitute(",".join(texts), winners))
    except UnusableValue as error:
        raise given.error(str(error)) from None
    objects: dict[str, str] = {text: text for text in texts if isinstance(text, ObjectName)}
    return (
        tuple(objects.get(name, name) for name in value)
        if isinstance(value, tuple)
        else objects.get(value, value)
    )


def _other_value(given: _Assignment, winners: Mapping[str, _Assignment]) -> str:
    try:
        return _substitute(as_text(given.value), winners)
    except UnusableValue:  # such as ${hadoop.tmp.dir}, in a property that nothing here reads
        return as_text(given.value)


def _substitute(text: str, winners: Mapping[str, _Assignment]) -> str:
    def referred_to(reference: re.Match[str]) -> str:
        key = FIELDS.get(reference[1], reference[0])
        if key in winners:
            return as_text(winners[key].value)
        if key in PROPERTIES:
            return as_text(PROPERTIES[key].default)
        raise UnusableValue(f"{reference[1]} is not set")

    for _ in range(_MOST_SUBSTITUTIONS):
        text = _REFERENCE.sub(referred_to, text, count=1)
    if _REFERENCE.search(text):
        raise UnusableValue(f"that refers to itself or needs over {_MOST_SUBSTITUTIONS} substitutions")
    return text


def _warnings(config: Config, assignments: Sequence[_Assignment]) -> Iterator[str]:
    missing = missing_plugins(config)
    verdict = "not acted on, unless by a plug-in" if _names_plugins(config) else "not acted on"
    for source, names in _unknown_names(assignments).items():
        yield f"{source}: {verdict}: {', '.join(names)}"
    if missing:
        yield f"plugin.includes: no such plug-in here: {', '.join(missing)}"
    if unused := unused_files(config):
        yield f"{config.conf_dir}: {verdict}: {', '.join(unused)}"


def _names_plugins(config: Config) -> bool:
    lists = (config.url_filters, config.url_normalizers, config.parsers, config.parse_filters)
    more = (config.scoring_filters, config.merge_filters, config.indexing_filters, config.index_writers)
    chosen = (field for field, described in PROPERTIES.items() if described.takes_plugins)
    named = [name for names in (*lists, *more) for name in names]
    return any(not is_ours(name) for name in named) or any(
        getattr(config, field) not in PROPERTIES[field].choices for field in chosen
    )


def _unknown_names(assignments: Sequence[_Assignment]) -> dict[str, list[str]]:
    reported = {name for given in assignments for name in _REFERENCE.findall(as_text(given.value))}
    by_source: dict[str, list[str]] = {}
    for given in assignments:
        if _is_unknown(given.name) and given.name not in reported:
            reported.add(given.name)
            intended = intended_name(given.name)
            hint = f" (did you mean {intended}?)" if intended else ""
            by_source.setdefault(given.source, []).append(given.name + hint)
    return by_source
