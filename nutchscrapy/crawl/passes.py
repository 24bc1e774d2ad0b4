"""Passes: a spider with callbacks fetches, from start() on, exactly what it requests on the way."""

from __future__ import annotations

import json
import logging
import zlib
from collections.abc import Mapping
from datetime import timedelta
from enum import Enum, auto
from typing import Any

from nutchscrapy import clock
from nutchscrapy.components.stored_requests import SECRET_KEY
from nutchscrapy.crawl.arguments import Arguments
from nutchscrapy.steps.job import Job
from nutchscrapy.steps.passes import begin_pass, count_waiting
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.text import counted

logger = logging.getLogger("nutchscrapy")


class Plan(Enum):
    # Only what is due is fetched.
    INCREMENTAL = auto()
    NEW_PASS = auto()
    OPEN_PASS = auto()


def digest_of(arguments: Mapping[Any, object]) -> str:
    """Too short to give a secret away. An object counts only by its type, and a known secret not at all."""
    named = {str(name): value for name, value in arguments.items() if not SECRET_KEY.search(str(name))}
    text = json.dumps(sorted(named.items()), skipkeys=True, default=lambda value: type(value).__name__)
    return f"{zlib.crc32(text.encode()) % 2**16:x}"


def plan_for(job: Job, crawldb: CrawlDb, arguments: Arguments) -> Plan:
    """What the run is, if the spider has callbacks."""
    state = crawldb.state
    if not arguments.wants_pass:
        return Plan.INCREMENTAL
    if arguments.refetch == 0:
        return Plan.NEW_PASS
    if "pass_started" in state:
        return Plan.OPEN_PASS if state["pass_started"] else Plan.NEW_PASS
    # Format 1 knows no passes. Its unfinished run ends as it began, and its waiting Requests are a pass.
    if state.get("run") and state.get("has_callbacks"):
        return Plan.INCREMENTAL
    return Plan.OPEN_PASS if state.get("has_callbacks") and count_waiting(job, crawldb) else Plan.NEW_PASS


def begin(job: Job, crawldb: CrawlDb, plan: Plan, arguments: Arguments, now: int) -> None:
    """Stage the start of a run."""
    state = crawldb.state
    if plan is Plan.NEW_PASS:
        begin_pass(job, crawldb)
        crawldb.stage(pass_started=now, pass_arguments=arguments.own)
    elif plan is Plan.OPEN_PASS:
        began = state.get("pass_started") or state.get("past_runs", [[now]])[-1][0]
        crawldb.stage(pass_started=began)
        age = timedelta(seconds=max(now - began, 0) // clock.SECOND)
        logger.info(
            "Going on with the pass that began at %s, %s ago (-a refetch=all begins a new one)",
            clock.show(began),
            age,
        )
        if state.get("pass_arguments", arguments.own) != arguments.own:
            logger.warning("That pass had other arguments, and the requests that it has made keep them")
    else:
        crawldb.stage(pass_started=None)


def end(job: Job, crawldb: CrawlDb, *, was_cut_short: bool) -> None:
    """Stage the end of a run that is a pass."""
    waiting = count_waiting(job, crawldb)
    if waiting and was_cut_short:
        logger.info("The pass stays open, with %s to go: run the same command", counted(waiting, "request"))
        return
    if waiting:
        causes = "a host's pause, the URL rules or generate's settings"
        logger.warning("The pass has ended without %s, held back by %s", counted(waiting, "request"), causes)
    crawldb.stage(pass_started=None)
