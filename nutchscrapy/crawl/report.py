"""The lines that a crawl logs: a few for each round, and a summary."""

from __future__ import annotations

import logging
import shlex
from collections import Counter
from collections.abc import Mapping
from time import monotonic

from nutchscrapy import clock
from nutchscrapy.crawl.history import Run
from nutchscrapy.fetch.tally import Tally
from nutchscrapy.status import Status
from nutchscrapy.steps.inject import Injected
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.overview import Overview
from nutchscrapy.steps.traps.verdicts import ADVICE
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.segment import Segment
from nutchscrapy.text import printable

logger = logging.getLogger("nutchscrapy")

_MOST_LISTED = 8
_WORTH_FREEING = 1_000_000


def round_name(run: Run) -> str:
    return f"Round {run.rounds_done + 1}" + (
        "" if run.depth < 0 else f" of {max(run.depth, run.rounds_done + 1)}"
    )


def resuming(run: Run) -> None:
    logger.info("Resuming the run that began at %s", clock.show(run.started))


def injected(result: Injected, job: Job) -> None:
    report = result.report
    rejected = f", {report.rejected:,} rejected" if report.rejected else ""
    logger.info(
        "Seeds: %s new, %s known%s", f"{result.unique - result.known:,}", f"{result.known:,}", rejected
    )
    for example in report.examples:
        logger.warning("%s", example)
    job.dropped.update({f"seed: {reason}": count for reason, count in report.reasons.items()})


def replayed(pages: int, added: int) -> None:
    found = f"; {_urls(added)} added for the next run" if added else ""
    logger.info("Replayed %s stored pages%s", f"{pages:,}", found)


def unfinished(pages: int) -> None:
    logger.error("A callback or pipeline failed; %s left due for the next run", _urls(pages))


def round_begins(name: str, segment: Segment) -> None:
    logger.info("%s: %s due, segment %s", name, _urls(segment.count("generate")), segment.name)


def round_ends(name: str, tally: Tally, added: int | None = None) -> None:
    took = f"{monotonic() - tally.began:.1f} s, {tally.pages_per_second:,.1f} pages/s"
    found = "" if added is None else f"; {_urls(added)} added"
    logger.info("%s: %s (%s)%s", name, _statuses(tally.statuses) or "nothing fetched", took, found)
    if tally.deferred:
        logger.info(
            "%s: %s left for a later round%s",
            name,
            _urls(tally.deferred),
            f": {tally.cut_short}" if tally.cut_short else "",
        )
    _list_hosts(
        logging.WARNING, "Set aside", {o: why for o, why in tally.set_aside.items() if o not in tally.outages}
    )


def outages(tally: Tally, job: Job) -> bool:
    """Say which sites are in an outage, and any fault of this machine. Return False if one hit a seed."""
    level = logging.ERROR if tally.misses_seed else logging.WARNING
    _list_hosts(level, "Set aside", tally.outages)
    if tally.outages:
        logger.log(
            level,
            "Their pages are kept unless this lasts %g days. If a site has really changed, add %s",
            job.config.outage_seconds / 86_400,
            f"-s NUTCH_FETCHER_OUTAGE_BELIEVE={printable(next(iter(tally.outages)))}",
        )
    if tally.own_failure:
        logger.log(level, "Some URLs stay due, at no cost to their sites: %s", tally.own_failure)
    return not tally.misses_seed


def losses(tally: Tally, job: Job) -> None:
    for heading, counts in (("Dropped", job.dropped), ("Noted", tally.refusals + job.notes)):
        for reason, count in (+counts).most_common(_MOST_LISTED):
            logger.info("%s: %s, %s", heading, _urls(count), printable(reason))


def summary(crawl: CrawlFolder, total: Tally, job: Job, state: Overview, *, resumed: bool) -> bool:
    """Return whether the run counts as a success."""
    if total.statuses:
        logger.info("This run: %s", _statuses(total.statuses))
    logger.info("Crawldb: %s: %s", _urls(sum(state.statuses.values())), _statuses(state.statuses))
    losses(total, job)
    _held_back(state.traps)
    is_fine = outages(total, job)
    if total.answers or total.resumed:
        if total.last_problem and total.statuses.keys() <= {Status.FETCH_GONE, Status.FETCH_RETRY}:
            logger.warning("No page was fetched: every answer was an error (%s)", total.last_problem)
        if state.due_now:
            logger.info("%s still due: run the same command for more rounds", _urls(state.due_now))
    elif total.last_problem:
        has_worked = state.statuses.keys() - {Status.DB_UNFETCHED}
        logger.log(
            logging.WARNING if has_worked else logging.ERROR,
            "Nothing was fetched: no host answered (%s)",
            total.last_problem,
        )
        is_fine = is_fine and bool(has_worked)
    elif total.refusals:
        logger.warning("Nothing was fetched: every URL was %s", total.refusals.most_common(1)[0][0])
    elif total.cut_short:
        logger.warning("Nothing was fetched: the crawl was cut short (%s)", total.cut_short)
    elif not resumed:
        logger.info("Nothing was fetched: %s", _why_idle(state))
    folder = shlex.quote(str(crawl.root))
    logger.info("Look further: nutchscrapy readdb %s -stats", shlex.quote(str(crawl.crawldb)))
    logger.info('Look further: nutchscrapy sql %s "select url, title from pages limit 10"', folder)
    return is_fine


def size(crawl: CrawlFolder, total: int, freeable: int) -> None:
    advice = ""
    if freeable >= max(total // 3, _WORTH_FREEING):
        command = f"nutchscrapy prune {shlex.quote(str(crawl.root))}"
        advice = f", of which `{command}` would free about {freeable / 1e6:,.0f} MB of old versions"
    logger.info("Size: %s MB%s", f"{total / 1e6:,.1f}", advice)


def sleeping(state: Overview, refetch: int | None) -> float:
    """Say when there will be work, and return the seconds until then; 0 if it cannot be told."""
    moments = [state.next_due, *(until for _, until in state.pauses)]
    if refetch and state.oldest_fetch:
        moments.append(state.oldest_fetch + refetch)
    soonest = min((moment for moment in moments if moment), default=None)
    seconds = max(soonest - clock.now(), 0) / clock.SECOND + 0.01 if soonest else 0.0
    logger.info(
        "Waiting: %s",
        _why_idle(state) if state.due_now or not soonest else f"nothing is due until {clock.show(soonest)}",
    )
    return min(seconds, 60.0) if state.due_now else seconds


def _held_back(traps: list[tuple[str, int]]) -> None:
    for pattern, count in traps[:_MOST_LISTED]:
        logger.info("Held back: %s like %s, which bring nothing new", _urls(count), printable(pattern))
    if traps:
        logger.info("Held back: %s in all; %s", _urls(sum(count for _, count in traps)), ADVICE)


def _why_idle(state: Overview) -> str:
    if state.due_now and state.pauses:
        waits = ", ".join(f"{host} until {clock.show(until)}" for host, until in state.pauses)
        return f"{_urls(state.due_now)} due, but hosts have asked for a pause: {waits}"
    if state.due_now:
        causes = "the URL rules, the scope, generate's settings or a failing host"
        return f"{_urls(state.due_now)} due, but held back by {causes}"
    if state.next_due:
        return f"nothing is due until {clock.show(state.next_due)} (-a refetch=all fetches everything again)"
    return "the crawldb is empty"


def _list_hosts(level: int, heading: str, reasons: Mapping[str, str]) -> None:
    for origin in list(reasons)[:_MOST_LISTED]:
        logger.log(level, "%s %s: %s", heading, origin, printable(reasons[origin]))
    if len(reasons) > _MOST_LISTED:
        logger.log(level, "%s %s more hosts: see the hostdb view", heading, len(reasons) - _MOST_LISTED)


def _statuses(counts: Mapping[Status, int] | Counter[Status]) -> str:
    return ", ".join(f"{count:,} {status.label}" for status, count in sorted(counts.items()) if count)


def _urls(count: int) -> str:
    return f"{count:,} URL{'' if count == 1 else 's'}"
