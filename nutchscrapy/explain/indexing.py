"""Whether a URL is in the crawl's indexes, by the record of what each was sent."""

from __future__ import annotations

from nutchscrapy.config import Config
from nutchscrapy.explain.facts import Row, UrlFacts
from nutchscrapy.explain.findings import Finding
from nutchscrapy.index.extension_points import LOCAL
from nutchscrapy.index.record import Record
from nutchscrapy.status import HAS_CONTENT, Status
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.one_hit import KEYS, find_not_found, find_twins
from nutchscrapy.store import sql
from nutchscrapy.store.pages import Parses, numbered_rows


def indexed(facts: UrlFacts, row: Row) -> list[Finding]:
    targets, found = facts.crawl.index / "targets", []
    for name in targets.names():
        with Record.read(targets / name, missing_ok=True) as record:
            index = "the built-in index" if name == LOCAL else f"the outside index with the record {name}"
            found.append(_in_one(facts, row, record, index))
    if found:
        return found
    if reason := _unfit(facts, row) or (facts.page and _adds_nothing(facts, facts.page)):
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
    unfit = unfit or (_adds_nothing(facts, facts.page) if facts.page else None)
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


def _adds_nothing(facts: UrlFacts, page: Row) -> str | None:
    """The index's own tests, on the pages that share one of this page's keys."""
    if page["not_found_key"] is None and page["canonical"] in (None, facts.url):
        return None
    parses = Parses(facts.segments)
    shares = " or ".join(f"{key} = {page[key] or 'null'}" for key in ("twin_key", "not_found_key"))
    statuses = ", ".join(str(int(status)) for status in (*HAS_CONTENT, Status.DB_UNFETCHED))
    alike = f"""
        select url, {KEYS} from {numbered_rows(parses.files, "parse")} parse
        semi join {parses.newest()} newest
            on newest.file = parse.file_index and newest.row = parse.file_row_number
        where ({shares}) and url in (select url from {facts.crawldb.rows()} where status in ({statuses}))"""
    sql.keep(facts.db, "alike", alike)
    with Job(Config()) as job:
        find_not_found(job, facts.db, "alike")
        find_twins(job, facts.db, "alike")
    if facts.first(f"from not_found where url = {facts.quoted}"):
        return "it says that it was not found, in words that its site repeats (indexer.skip.notfound)"
    twin = facts.first(f"from twins where url = {facts.quoted}")
    return f"its canonical URL {twin['canonical']} says the same (indexer.skip.twins)" if twin else None
