"""The spider's `-a` arguments, checked."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from nutchscrapy import clock
from nutchscrapy.errors import InputError, suggestion
from nutchscrapy.store.crawl import FOREVER
from nutchscrapy.urls.scope import SCOPES

NAMES = (
    "seeds",
    "depth",
    "topN",
    "round_time",
    "dir",
    "refetch",
    "scope",
    "conf",
    "workers",
    "index",
    "replay",
    "check_links",
    "render",
)
# The depth of a run that ends when nothing is due.
UNTIL_DONE = -2

_MOST_WORKERS = 128


@dataclass(frozen=True, slots=True)
class Arguments:
    seeds: str | None = None
    depth: int | None = None
    top_n: int | None = None
    round_seconds: float | None = None
    dir: str = "crawl"
    # Milliseconds; 0 is `all`.
    refetch: int | None = None
    # Whether a spider with callbacks fetches exactly what it requests, instead of what is due.
    wants_pass: bool = False
    # A digest of the arguments that are the spider's own.
    own: str = ""
    scope: str | None = None
    conf: str | None = None
    workers: int = 1
    # It may hold a password.
    index: str | None = field(default=None, repr=False)
    replay: bool = False
    check_links: bool = False

    @classmethod
    def parse(cls, given: Mapping[str, object]) -> Arguments:
        text = {name: str(value).strip() for name, value in given.items() if value is not None}
        for name, value in text.items():
            if name not in NAMES:
                hint = suggestion(name, NAMES, cutoff=0.5) or f" (it takes {', '.join(NAMES)})"
                raise InputError(f"the spider has no argument {name!r}{hint}")
            if not value:
                raise InputError(f"the argument {name} is empty")
        scope = text["scope"].lower() if "scope" in text else None
        if scope not in (None, *SCOPES):
            raise InputError(f"scope is {text['scope']!r}, but must be one of {', '.join(SCOPES)}")
        return cls(
            seeds=text.get("seeds"),
            depth=_count(
                "depth", text.get("depth"), "a number of rounds, or -1 to run until stopped", FOREVER
            ),
            top_n=_count("topN", text.get("topN"), "a number of URLs above 0"),
            round_seconds=round_seconds("round_time", text.get("round_time")),
            # Not every shell expands the ~ of dir=~/crawl. Path's own call raises for an unknown user.
            dir=os.path.expanduser(text.get("dir", "crawl")),  # noqa: PTH111
            refetch=_age(text.get("refetch")),
            scope=scope,
            conf=text.get("conf"),
            workers=_workers(text.get("workers", "1")),
            index=None if text.get("index", "off").lower() == "off" else text["index"],
            replay=switch("replay", text.get("replay", "0")),
            check_links=switch("check_links", text.get("check_links", "0")),
        )


def switch(name: str, value: object) -> bool:
    text = str(value).strip().lower()
    if text not in ("1", "true", "yes", "on", "0", "false", "no", "off"):
        raise InputError(f"{name} is {value!r}, but must be 1 or 0")
    return text in ("1", "true", "yes", "on")


def _count(name: str, text: str | None, meaning: str, also: int | None = None) -> int | None:
    if text is None:
        return None
    if re.fullmatch(r"-?[0-9]{1,15}", text) and (int(text) > 0 or int(text) == also):
        return int(text)
    raise InputError(f"{name} is {text!r}, but must be {meaning}")


def _workers(text: str) -> int:
    if text.lower() == "auto":
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, _MOST_WORKERS)
    if re.fullmatch("[0-9]{1,3}", text) and 1 <= int(text) <= _MOST_WORKERS:
        return int(text)
    raise InputError(f"workers is {text!r}, but must be `auto` or a number from 1 to {_MOST_WORKERS}")


def round_seconds(name: str, text: str | None) -> float | None:
    if text is None or text.lower() == "off":
        return None
    if not (seconds := clock.length(text)):
        raise InputError(f"{name} is {text!r}, but must be a length of time such as 30s, 10m or 1h")
    return seconds


def _age(text: str | None) -> int | None:
    if text is None or text.lower() in ("due", "off"):
        return None
    if text.lower() == "all":
        return 0
    if (seconds := clock.length(text)) is not None:
        return int(seconds * clock.SECOND)
    raise InputError(f"refetch is {text!r}, but must be `all`, `due` or an age such as 30m, 12h or 1d")
