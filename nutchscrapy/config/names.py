"""The names by which a property may be given, and near misses of them."""

from __future__ import annotations

import difflib

from nutchscrapy.config.properties import PROPERTIES
from nutchscrapy.config.property import as_setting

CONF_DIR = "NUTCH_CONF_DIR"

_OLD_NAMES = {
    "db.max.inlinks": "linkdb.max.inlinks",
    "db.max.anchor.length": "linkdb.max.anchor.length",
    "fetcher.threads.per.host": "fetcher.threads.per.queue",
    "generate.max.per.host": "generate.max.count",
    "urlfilter.domainblacklist.file": "urlfilter.domaindenylist.file",
    "urlfilter.domainblacklist.rules": "urlfilter.domaindenylist.rules",
}
# Real Nutch properties that we do not act on, though they are spelled almost like ours.
_LOOKALIKES = ("fetcher.min.crawl.delay", "ftp.content.limit", "ftp.timeout")
# A typo has about this many wrong characters at most.
_TYPO_EDITS = 2


def _fields_by_name() -> dict[str, str]:
    fields = {described.name: field for field, described in PROPERTIES.items()}
    fields |= {old: fields[new] for old, new in _OLD_NAMES.items()}
    fields |= {as_setting(name): field for name, field in fields.items()}
    return fields | {described.setting: field for field, described in PROPERTIES.items()}


# Every accepted spelling, and the field of Config that it sets.
FIELDS = _fields_by_name()


def intended_name(unknown: str) -> str | None:
    """The name of ours that this one is plainly a typo of."""
    if any(unknown in (name, as_setting(name)) for name in _LOOKALIKES):
        return None
    alike = {
        name.lower(): name for name in (*FIELDS, CONF_DIR) if abs(len(name) - len(unknown)) <= _TYPO_EDITS
    }
    cutoff = max(0.8, 1 - (_TYPO_EDITS + 0.25) / len(unknown or "?"))
    nearest = difflib.get_close_matches(unknown.lower(), alike, n=1, cutoff=cutoff)
    return alike[nearest[0]] if nearest else None
