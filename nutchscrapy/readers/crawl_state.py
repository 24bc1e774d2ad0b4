"""How a crawl that is not running stands, in one sentence."""

from __future__ import annotations

from typing import Literal, NamedTuple

from nutchscrapy import clock
from nutchscrapy.store import outcomes, sql
from nutchscrapy.store.snapshot import Snapshot
from nutchscrapy.text import counted, printable


class CrawlState(NamedTuple):
    kind: Literal["stopped", "unfinished", "empty", "finished"]
    text: str
    # Whether running the crawl again has work to do at once.
    can_continue: bool


def state_of(now: Snapshot) -> CrawlState:
    # The URLs of a server that does not answer wait too, but more rounds would not bring them.
    is_waiting = f"""{outcomes.OUTCOME} = 'waiting' and trap is null
        and {sql.origin_of("url")} not in (select origin from {now.failing_servers()})"""
    counts = f"[count(*) filter ({outcomes.OUTCOME} = 'fetched'), count(*) filter ({is_waiting})]"
    pages, waiting = sql.value(now.db, f"select {counts} from {now.urls()}")
    kept, state = f"{counted(pages, 'page')} kept", now.crawldb.state
    if run := state.get("run"):
        open_round = [each for each in now.unapplied if each.state.get("run_started") == run["started"]]
        done, depth = run["rounds_done"], run["depth"]
        if open_round:
            waiting = sum(each.count("generate") for each in open_round)
            waiting -= sql.count(now.db, now.attempts(open_round))
        where = f"in round {done + 1}" if open_round else f"after round {done}" if done else "before round 1"
        text = f"Stopped {where}{f' of {depth}' * (depth > 0)}: {kept}, {max(waiting, 0):,} to go"
        return CrawlState("stopped", text, True)
    if not (past := state.get("past_runs")):  # it is made with the step commands
        return CrawlState("unfinished" if waiting else "finished", f"{kept}, {waiting:,} to go", waiting > 0)
    started, ended = past[-1]
    rounds = sum(each.state.get("run_started") == started for each in now.segments)
    if not pages:
        return CrawlState("empty", f"Nothing was fetched: {printable(_commonest_failure(now))}", True)
    if now.outages:
        origin, how = next(iter(now.outages.items()))
        return CrawlState(
            "unfinished", f"The last run met an outage: on {origin}, {printable(how)}. {kept}", True
        )
    if not rounds and not any(each.files("origins") for each in now.segments):
        return CrawlState("finished", f"The last run fetched nothing: {_why_idle(now)}. {kept}", False)
    if waiting and rounds >= state.get("command", {}).get("depth", rounds):
        return CrawlState(
            "unfinished", f"Ran out of rounds after {rounds:,}: {kept}, {waiting:,} to go", True
        )
    text = f"Finished at {clock.show(ended)}: {kept}, "
    return CrawlState("finished", text + (f"{waiting:,} held back" if waiting else "none to go"), waiting > 0)


def _commonest_failure(now: Snapshot) -> str:
    failures = f"""
        select {outcomes.REASON} as reason from {now.urls()} where {outcomes.OUTCOME} != 'waiting'
        union all select problem from {now.failing_servers()}"""
    # A redirect is the cause only if it led nowhere.
    order = "starts_with(reason, 'redirects'), count(*) desc, reason"
    found = now.first(f"select reason from ({failures}) group by reason order by {order}")
    return found["reason"] if found else _why_idle(now)


def _why_idle(now: Snapshot) -> str:
    soonest = sql.value(now.db, f"select min(fetch_time) from {now.crawldb.rows()} where trap is null")
    if soonest is None:
        return "the crawldb has no URL to fetch"
    if soonest > clock.now():
        return f"nothing is due until {clock.show(soonest)}"
    return "the URLs that are due are held back by the URL rules, the scope, a pause or a failing host"
