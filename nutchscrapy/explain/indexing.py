"""Whether a URL is in the crawl's indexes, by the record of what each was sent."""

from __future__ import annotations

from nutchscrapy.explain.facts import Row, UrlFacts
from nutchscrapy.explain.findings import Finding
from nutchscrapy.index.extension_points import LOCAL
from nutchscrapy.index.record import Record
from nutchscrapy.status import HAS_CONTENT, Status
from nutchscrapy.store import sql


def indexed(facts: UrlFacts, row: Row) -> list[Finding]:
    targets, found = facts.crawl.index / "targets", []
    for name in targets.names():
        with Record.read(targets / name, missing_ok=True) as record:
            index = "the built-in index" if name == LOCAL else f"the outside index with the record {name}"
            found.append(_in_one(facts, row, record, index))
    if found:
        return found
    if reason := _unfit(facts, row):
        return [Finding("Index", "not_indexed", f"It is in no index: {reason}.")]
    advice = "`nutchscrapy search` builds one, and so does -a index=local"
    return [Finding("Index", "no_index", "The crawl has no index yet.", advice)]


def _in_one(facts: UrlFacts, row: Row, record: Record, index: str) -> Finding:
    sent = facts.first(f"from {facts.beside(record)} where url = {facts.quoted}")
    unfit, update = _unfit(facts, row), "bring the index up to date: a search does, for the built-in one"
    if sent and sent["held"]:
        if sent["fingerprint"] is None:
            return Finding("Index", "in_doubt", f"An update of {index} has not finished with it.", update)
        leaving = f", which it leaves at the next update: {unfit}" if unfit else ""
        return Finding("Index", "indexed", f"It is in {index}{leaving}.")
    text = f"It is not in {index}"
    if unfit or sent:
        return Finding("Index", "not_indexed", f"{text}: {unfit or 'an indexing filter discarded it'}.")
    signature = f"unhex({sql.quote((row['signature'] or b'').hex())})"
    if twin := facts.first(f"select url from {record.rows()} where held and signature = {signature}"):
        text += ", which has another URL with the same content:"
        return Finding("Index", "twin_indexed", text, urls=[twin["url"]])
    return Finding("Index", "not_indexed", f"{text} yet.", update)


def _unfit(facts: UrlFacts, row: Row) -> str | None:
    status = Status(row["status"])
    if status is Status.DB_DUPLICATE:
        return "it is a duplicate"
    if status not in (*HAS_CONTENT, Status.DB_UNFETCHED):
        return f"its status is {status.label}"
    if facts.page is None:
        return "the crawl holds no text of it"
    return "it says noindex" if facts.page["noindex"] else None
