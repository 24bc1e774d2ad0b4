"""What came of fetching a URL."""

from __future__ import annotations

import re

from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.explain.facts import Row, UrlFacts
from nutchscrapy.explain.findings import Finding, raising, setting
from nutchscrapy.explain.hosts import ROBOTS_ADVICE, Site
from nutchscrapy.net.guard import REFUSAL
from nutchscrapy.parse.document import TRUNCATED
from nutchscrapy.status import BLOCKED, CALLBACK_FAILED, DATA_LOST, Status
from nutchscrapy.store import sql
from nutchscrapy.urls.engine_links import ACTION

_SHOWN_ATTEMPTS = 5
_REFRESH = re.compile(r"success\(1,100\), args\[0\]=(.*), args\[1\]=\d+")
_HTTP_ERROR = re.compile(r"Http code=(\d+), url=")
_GONE = ("gone(", "notfound(", "access_denied(")
_TWINS = {"canonical": "names another as its rel=canonical", "text": "has nearly the same text as another"}


def outcome(facts: UrlFacts, attempt: Row, site: Site, config: Config) -> Finding:
    """The cause, for a `protocol_status`, `http_status` and `time`."""
    status, code, when = attempt["protocol_status"] or "", attempt["http_status"], attempt["time"]
    detail, at = status.partition(": ")[2], f" at {clock.show(when)}" if when else ""
    http = f" (HTTP {code})" if code else ""
    if status.startswith("robots_denied("):
        if site.denial:
            return Finding("", "robots", f"Not fetched: {site.denial.text}", site.denial.advice)
        advice = "-a refetch=all asks again" if site.robots else ROBOTS_ADVICE
        return Finding("", "robots", f"Not fetched: robots.txt forbade it{at}.", advice)
    if status.startswith(BLOCKED):
        return _blocked(detail)
    if status.startswith(CALLBACK_FAILED):
        text = f"Left due: its callback, a pipeline or the login failed{at} ({detail})."
        return Finding("", "callback_failed", text, "mend that, and run the crawl again")
    if status.startswith(("moved(", "temp_moved(")):
        return Finding("", "redirect", f"Redirected{http}{at} to {detail}", urls=[detail.partition("#")[0]])
    if status.startswith(_GONE):
        advice = "give the crawl a login" if status.startswith("access_denied(") else ""
        return Finding(
            "", "gone", f"Gone: the server {'refused' if advice else 'did not have'} it{http}{at}.", advice
        )
    if status.startswith("notmodified("):
        return Finding("", "unchanged", f"Fetched, and unchanged{at} (HTTP 304).")
    if status.startswith("success("):
        return _success(facts, at)
    problem = f"HTTP {found[1]}" if (found := _HTTP_ERROR.match(detail)) else detail or status
    row = facts.row
    if row and row["status"] == Status.DB_GONE and row["last_fetch_time"] == when:
        text = f"Given up: it failed in {row['retries']} rounds in a row, last{at} ({problem})."
        return Finding(
            "", "given_up", text, f"-a refetch=all tries again; {raising('retry_max')} tries longer"
        )
    text = f"Failed{at} ({problem}); it is given up after {config.retry_max} such rounds in a row."
    return Finding("", "failed", text, "-a refetch=all tries again at once")


def by_status(facts: UrlFacts, row: Row, site: Site, config: Config) -> Finding | None:
    """The cause that a crawldb row gives. None if it has never been tried."""
    status, last = Status(row["status"]), row["protocol_status"] or ""
    if status is Status.DB_DUPLICATE:
        kept = row["duplicate_of"] or twin(facts, row)
        how = _TWINS.get(row["duplicate_by"] or "", "has the same content as another")
        text = f"Fetched, but a duplicate: it {how}{f', and dedup kept {kept}' if kept else ' URL.'}"
        advice = "dedup's -group and -compareOrder decide which URLs are compared, and which is kept"
        return Finding("", "duplicate", text, advice, [kept] if kept else [])
    is_unlinked = status is Status.DB_GONE and "_orphan_" in dict(row["metadata"] or ())
    if status is Status.DB_ORPHAN or (is_unlinked and (not last or last.startswith(("success(", "notmod")))):
        text = f"Marked {status.label} by scoring-orphan: no page has linked to it for a long time."
        return Finding("", "orphan", text, raising("orphan_gone_after"))
    if last:
        return outcome(facts, row | {"time": row["last_fetch_time"]}, site, config)
    text = f"Its status is {status.label}, from a fetch of which the crawl keeps no details."
    return None if status is Status.DB_UNFETCHED else Finding("", "recorded", text)


def twin(facts: UrlFacts, row: Row) -> str | None:
    """The best of the other pages with its signature that are not marked as duplicates."""
    found = facts.first(f"""
        select url from {facts.crawldb.rows()}
        where signature = unhex({sql.quote((row["signature"] or b"").hex())}) and url != {facts.quoted}
            and status in ({Status.DB_FETCHED}, {Status.DB_NOTMODIFIED})
        order by host = {sql.quote(row["host"])} desc, score desc""")
    return found["url"] if found else None


def history(facts: UrlFacts) -> list[Finding]:
    attempts, total = facts.history
    found = []
    for each in attempts[:_SHOWN_ATTEMPTS]:
        answer = f"HTTP {each['http_status']}" if each["http_status"] else each["protocol_status"] or ""
        tries = f", {each['tries']} tries" if (each["tries"] or 0) > 1 else ""
        answer = answer.replace(", lastModified=0", "")
        answer += ", with no request sent" * each["is_blocked"]
        text = f"{clock.show(each['time'])}: {each['status']}, {answer}{tries}, in segment {each['segment']}."
        found.append(Finding("Attempt", "attempt", text))
    if total > len(found):
        found.append(Finding("Attempt", "attempts", f"And {total - len(found):,} before these."))
    return found


def _blocked(reason: str) -> Finding:
    if reason == REFUSAL:
        advice = f"make it a seed, or {setting('public_networks', 'NETWORK')}"
        return Finding("", "private_address", f"Not fetched: it is at {reason}.", advice)
    if reason.endswith(ACTION):
        text = "Not fetched: it may edit or change something, on a site that the crawl is logged in to."
        return Finding("", "action_link", text, setting("skip_action_links", False))
    if "logout" in reason:
        text = "Not fetched: it looks like a logout or delete link, on a site that the crawl is logged in to."
        return Finding("", "logout_link", text, setting("skip_logout_links", False))
    return Finding("", "blocked", f"Not fetched: it is {reason}.")


def _success(facts: UrlFacts, at: str) -> Finding:
    parse = next(iter(facts.parses), None)
    stored = next((each for each in facts.history.rows if each["status"] == "fetch_success"), None)
    if stored is None:
        text = f"Fetched{at}, but no segment holds the page any more."
        return Finding("", "pruned", text, "-a refetch=all fetches it again")
    if parse is None or parse["segment"] != stored["segment"]:
        segment = facts.segment(stored["segment"])
        advice = f"nutchscrapy parse {segment.folder}" if segment.is_fetched else ""
        return Finding("", "unparsed", f"Fetched{at}, and not parsed yet.", advice)
    if (said := parse["status"] or "").startswith("failed"):
        text = f"Fetched{at}, but its parser failed: {said.partition(': ')[2]}"
        cut = f"it was cut at {stored['truncated']}: raise that, then -a refetch=all"
        cut = "the server cut it off: try -a refetch=all" if stored["truncated"] == DATA_LOST else cut
        return Finding("", "parse_failed", text, cut if stored["truncated"] else "")
    if not parse["parsed"]:
        advice = "for PDF and spreadsheets, pip install 'nutchscrapy[documents]'; else add a parser plug-in"
        return Finding(
            "", "no_parser", f"Fetched{at}, but no parser read its {parse['content_type']}.", advice
        )
    if parse["noindex"]:
        return Finding("", "noindex", f"Fetched{at}, but it says noindex, so its text is not kept.")
    if stored["truncated"] == DATA_LOST:
        return Finding("", "truncated", f"Fetched{at}, but the server may have cut its end off.")
    if limit := dict(parse["metadata"] or ()).get(TRUNCATED):
        text = f"Fetched{at}, but cut short by the limit on {limit}."
        return Finding("", "truncated", text, f"raise {limit}, then -a refetch=all" if "." in limit else "")
    if target := _REFRESH.fullmatch(said):
        return Finding(
            "", "refresh", f"Fetched{at}; a meta refresh leads on to {target[1]}", urls=[target[1]]
        )
    if facts.row and facts.row["status"] == Status.DB_NOTMODIFIED:
        return Finding("", "unchanged", f"Fetched, and unchanged{at}.")
    return Finding("", "fetched", f"Fetched{at}.")


def link_check(facts: UrlFacts) -> Finding | None:
    if not (check := facts.check):
        return None
    return Finding("Checked", "checked", f"At {clock.show(check['fetch_time'])}: {check['answer']}")
