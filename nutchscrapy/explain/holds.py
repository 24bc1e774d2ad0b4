"""What keeps a URL of the crawldb off the next fetch list, whatever room that has."""

from __future__ import annotations

from collections.abc import Iterator

from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.explain.facts import Row, UrlFacts
from nutchscrapy.explain.findings import Finding, raising, setting, span
from nutchscrapy.status import HAS_CONTENT
from nutchscrapy.steps import traps
from nutchscrapy.steps.eligibility import row_conditions, score_condition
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
    tests = row_conditions(config, clock.now()) | {"min_score": score_condition(config)}
    record = f"(select *, '{sort_value!r}'::double::float as sort_value from record)"
    for reason, test in tests.items():
        if not sql.value(facts.db, f"select {test} from {record}"):
            yield Finding("Held", reason, *_explained(reason, row, config, sort_value))


def _explained(reason: str, row: Row, config: Config, sort_value: float) -> tuple[str, str]:
    """What a failed condition of generate's means, and what to do about it."""
    match reason:
        case "marked":
            until = clock.show(row["generate_time"] + config.generate_delay)
            text = f"generate marked it as listed, and skips it until updatedb or {until}."
            return text, f"fetch that segment and run updatedb, or {setting('generate_delay', 0)}"
        case "not_requested":
            text = "the spider no longer requests it, or has not yet in this pass."
            return text, "it is fetched when a callback or start() yields it again, or when it is injected"
        case "restricted_status":
            text = f"generate.restrict.status selects only {config.restrict_status}."
            return text, setting("restrict_status", "")
        case "interval":
            text = f"its interval, {row['fetch_interval']} s, is over generate.min.interval"
            return f"{text} ({config.interval_at_most}).", setting("interval_at_most", -1)
        case "min_score":
            text = f"its score, {sort_value:.3g}, is under generate.min.score ({config.min_score:g})."
            return text, raising("min_score", "lower")
    raise AssertionError(f"generate's condition {reason!r} has no explanation")
