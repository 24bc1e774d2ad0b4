"""What keeps a URL of the crawldb off the next fetch list, whatever room that has."""

from __future__ import annotations

from collections.abc import Iterator

from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.explain.facts import Row, UrlFacts
from nutchscrapy.explain.findings import Finding, raising, setting, span
from nutchscrapy.status import HAS_CONTENT, Status
from nutchscrapy.steps import traps
from nutchscrapy.steps.fetchlist import is_due
from nutchscrapy.store import sql


def schedule(facts: UrlFacts, row: Row, config: Config) -> Finding:
    now, due = clock.now(), row["fetch_time"]
    if sql.value(facts.db, f"select {is_due(config, now, None)} from record"):
        return Finding("Due", "due", f"Since {clock.show(due)}." if due <= now else "Now.")
    text = f"At {clock.show(due)}, in {span((due - now) / clock.SECOND)}"
    text += f" (its interval is {span(row['fetch_interval'])})."
    advice = "-a refetch=all, or an age such as 1d, fetches it sooner"
    if facts.crawldb.state.get("freshness") and row["status"] in HAS_CONTENT:
        text += f" The freshness schedule chose that by its score, {row['score']:.3g}, and by the changes"
        text += f" that its fetches found, {row['changes_seen'] or 0:.3g}."
        advice += f"; so does {raising('freshness_budget')}"
    return Finding("Due", "not_due", text, advice)


def holds(facts: UrlFacts, row: Row, config: Config, sort_value: float) -> Iterator[Finding]:
    if held := traps.explain(facts.db, facts.crawl, facts.url):
        yield Finding("Trap", "trap", f"it is held back as part of a trap: {held.reason}.", held.advice)
    if (
        row["generate_time"] is not None
        and (until := row["generate_time"] + config.generate_delay) > clock.now()
    ):
        text = f"generate marked it as listed, and skips it until updatedb or {clock.show(until)}."
        advice = f"fetch that segment and run updatedb, or {setting('generate_delay', 0)}"
        yield Finding("Held", "marked", text, advice)
    if config.restrict_status and row["status"] != Status.named(config.restrict_status):
        text = f"generate.restrict.status selects only {config.restrict_status}."
        yield Finding("Held", "restricted_status", text, setting("restrict_status", ""))
    if 0 <= config.interval_at_most < row["fetch_interval"]:
        text = f"its interval, {row['fetch_interval']} s, is over generate.min.interval"
        yield Finding(
            "Held", "interval", f"{text} ({config.interval_at_most}).", setting("interval_at_most", -1)
        )
    if sql.value(facts.db, f"select '{sort_value!r}'::double::float < {config.min_score}::float"):
        text = f"its score, {sort_value:.3g}, is under generate.min.score ({config.min_score:g})."
        yield Finding("Held", "min_score", text, raising("min_score", "lower"))
