"""Reading Nutch's `parse-plugins.xml`, which says which plug-ins parse which types."""

from __future__ import annotations

import logging
from collections.abc import Container
from functools import cache
from pathlib import Path

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError
from nutchscrapy.parse.extension_points import PARSERS
from nutchscrapy.text import read_text

logger = logging.getLogger("nutchscrapy")


def plugins_by_type(config: Config, active: Container[str]) -> dict[str, list[str]]:
    """For each type in the file, the plug-ins that it lists and that are switched on."""
    path = (config.conf_dir or Path()) / config.parse_plugins_file
    is_default = config.parse_plugins_file == Config().parse_plugins_file
    if not config.parse_plugins_file or (is_default and not (config.conf_dir and path.exists())):
        return {}
    listed = _read(path)
    others = {name for names in listed.values() for name in names if name not in active}
    if lacking := others.difference(PARSERS.built_in, PARSERS.installed()):
        _warn_once(f"{path}: ignoring parsers that nutchscrapy does not have: {', '.join(sorted(lacking))}")
    return {kind: [name for name in names if name in active] for kind, names in listed.items()}


def _read(path: Path) -> dict[str, list[str]]:
    from xml.etree import ElementTree
    from xml.parsers.expat import ErrorString

    text = read_text(path)
    # XML allows nothing before its declaration, but pasted files often start with a blank line.
    document = text.lstrip()
    try:
        root = ElementTree.fromstring(document)
    except ElementTree.ParseError as error:
        line = error.position[0] + text.count("\n") - document.count("\n")
        raise InputError(f"{path}:{line}: broken XML: {ErrorString(error.code)}") from error
    if root.tag.rpartition("}")[2] != "parse-plugins":
        raise InputError(f"{path}: the outermost element is <{root.tag}>, but must be <parse-plugins>")
    listed: dict[str, list[str]] = {}
    for entry in root.iterfind("{*}mimeType"):
        kind = entry.get("name", "").strip().lower()
        names = [plugin.get("id", "").strip() for plugin in entry.iterfind("{*}plugin")]
        if not (kind and all(names)):
            raise InputError(f"{path}: each <mimeType> needs a name, and each <plugin> an id")
        listed.setdefault(kind, []).extend(names)
    return listed


@cache
def _warn_once(message: str) -> None:
    logger.warning("%s", message)
