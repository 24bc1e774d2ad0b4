"""`-since`: leaving out the problems that were there before."""

from __future__ import annotations

import csv
import json
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from nutchscrapy import clock
from nutchscrapy.audit.findings import keep_findings
from nutchscrapy.audit.view import FINDINGS
from nutchscrapy.config import Config
from nutchscrapy.errors import InputError
from nutchscrapy.store import schemas, sql
from nutchscrapy.store.snapshot import Snapshot
from nutchscrapy.text import read_text

# A problem is the same one though its detail, such as a response time, has changed.
NEW = """(
    from findings anti join earlier on earlier.problem = findings.problem and earlier.url = findings.url
        and earlier.found_on is not distinct from findings.found_on)"""

_KEY = ("problem", "url", "found_on")
# The line of a CSV file that names the columns, and what separates them.
_HEADING = re.compile(r"(?im)^(?!\s*\{)(?=.*\bfound.on\b)[^,;\t\n]*([,;\t])")


def keep_earlier(now: Snapshot, config: Config, since: str) -> None:
    """Fill the temporary table `earlier`, from an earlier report or from the crawl as it was."""
    if Path(since).is_file():
        sql.load(now.db, "earlier", FINDINGS, [schemas.batch_of(list(_reported(Path(since))), FINDINGS)])
    else:
        keep_findings(now, config, "earlier", max(_moment(now, since), 1))


def _moment(now: Snapshot, since: str) -> int:
    if since.lower() == "last":
        state = now.crawldb.state
        if run := state.get("run"):
            return int(run["started"])
        return state["past_runs"][-1][0] if state.get("past_runs") else 0
    if (seconds := clock.length(since)) is not None:
        return clock.now() - int(seconds * clock.SECOND)
    # A segment's name may lie ahead of its time, since each is a second later than the last.
    if segment := next((each for each in now.segments if each.name == Path(since).name), None):
        first = sql.value(now.db, f"select min(fetch_time) from {segment.rows('fetch')}")
        return int(first or clock.now())
    try:
        return int(datetime.fromisoformat(since).timestamp() * clock.SECOND)
    except (ValueError, OverflowError):
        raise InputError(
            f"-since is {since!r}, but must be the file of an earlier CSV or JSON report, `last`, "
            "an age such as 12h, a date or time such as 2027-01-03, or a segment"
        ) from None


def _reported(path: Path) -> Iterator[tuple[str | None, ...]]:
    text = read_text(path)
    try:
        if heading := _HEADING.search(text):
            table = csv.reader(text[heading.start() :].splitlines(keepends=True), delimiter=heading[1])
            names = [name.strip().lower().replace(" ", "_") for name in next(table)]
            rows = [dict(zip(names, row, strict=True)) for row in table if any(map(str.strip, row))]
        else:
            rows = [json.loads(line) for line in text.split("\n") if line.strip()]
        for row in rows:
            yield (*((row[name] or "").strip() or None for name in _KEY), None)
    except (ValueError, KeyError, TypeError, AttributeError, csv.Error):
        raise InputError(f"{path} is not a report that `audit` wrote with -format csv or json") from None
