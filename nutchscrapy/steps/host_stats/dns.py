"""Checks, on request, whether hosts' names still resolve."""

from __future__ import annotations

import socket
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.steps.executor import Step
from nutchscrapy.store import sql

RESOLVED, FAILED, UNANSWERED = "resolved", "did not resolve", "got no answer from DNS"
_ANSWERS = pa.schema({"host": pa.string(), "answer": pa.string()})
_NAMES_AT_ONCE = 4096


def is_due(config: Config, now: int) -> str:
    """SQL for the records to check; empty if no check was asked for."""
    kinds = {
        "last_check = 0": config.host_check_new,
        "last_check > 0 and dns_failures = 0": config.host_check_known,
        "dns_failures > 0": config.host_check_failed,
    }
    chosen = " or ".join(f"({test})" for test, is_wanted in kinds.items() if is_wanted)
    if not chosen or config.host_force_check:
        return chosen
    next_check = f"last_check + {config.host_recheck}::bigint * greatest(dns_failures, 1)"
    return f"({chosen}) and (last_check = 0 or {next_check} <= {now})"


def checked(step: Step[Any], records: str) -> str:
    """SQL for the records after the checks that are due. `job.notes` counts the answers."""
    db, config = step.db, step.job.config
    if not (due := is_due(config, step.now)):
        return records
    from concurrent.futures import ThreadPoolExecutor

    def answers() -> Iterator[pa.Table]:
        with ThreadPoolExecutor(config.host_resolvers) as threads:
            for names in sql.batches(db, "asked"):
                for batch in names.to_batches(_NAMES_AT_ONCE):
                    found = list(threads.map(_look_up, batch["host"].to_pylist()))
                    step.job.notes.update(found)
                    yield pa.table([batch["host"], found], schema=_ANSWERS)

    sql.keep(db, "unchecked", records)
    sql.keep(db, "asked", f"select host from unchecked where {due}")
    sql.load(db, "answers", _ANSWERS, answers())
    most = config.host_most_failures
    is_dead = f"answer = '{FAILED}' and dns_failures + 1 >= {most}" if most >= 0 else "false"
    return f"""
        select * exclude (answer) replace (
            if(answer != '{UNANSWERED}', {step.now}, last_check) as last_check,
            case answer when '{RESOLVED}' then 0 when '{FAILED}' then dns_failures + 1
                else dns_failures end as dns_failures)
        from unchecked left join answers using (host) where ({is_dead}) is not true"""


def _look_up(host: str) -> str:
    try:
        socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)
    except UnicodeError:
        return FAILED
    except OSError as error:
        # Any other error is our own network's, which says nothing about the host.
        is_unknown = error.errno in (socket.EAI_NONAME, getattr(socket, "EAI_NODATA", socket.EAI_NONAME))
        return FAILED if is_unknown else UNANSWERED
    return RESOLVED
