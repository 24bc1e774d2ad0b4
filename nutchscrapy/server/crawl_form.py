"""Starting a crawl from the fields of the form. A crawl that exists keeps what the form leaves empty."""

from __future__ import annotations

from collections.abc import Mapping

from nutchscrapy.config.values import as_text
from nutchscrapy.errors import InputError, LockedError
from nutchscrapy.server.errors import Conflict
from nutchscrapy.server.models import JobType, NewJob
from nutchscrapy.server.seeds import typed_seeds
from nutchscrapy.server.service import Service
from nutchscrapy.steps.round_settings import command_settings
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.segment import newest_segment
from nutchscrapy.store.status_file import read_status
from nutchscrapy.store.table import CrawlDb

_ARGUMENTS = ("scope", "depth", "topN", "delay", "refetch", "checkLinks")
_LONGEST_FIELD = 100


def start_crawl(service: Service, fields: Mapping[str, str]) -> str:
    """Return the crawl's name. A form that is refused leaves nothing behind."""
    if not (name := fields.get("name", "").strip()):
        raise InputError("the crawl needs a name")
    if "/" in name:
        raise InputError(f"the name is a folder's, so it cannot hold a slash: try {name.replace('/', '-')!r}")
    crawl = service.folder.crawl(name)
    seeds = typed_seeds(fields.get("seeds", ""))
    given = {key: value for key in _ARGUMENTS if (value := fields.get(key, "").strip())}
    if odd := [key for key, value in given.items() if len(value) > _LONGEST_FIELD or not value.isprintable()]:
        raise InputError(f"{odd[0]} is too long, or holds a control character")
    if crawl.exists():
        if service.jobs.running(name) or _is_being_written(crawl):
            raise Conflict(f"the crawl {name!r} is running: stop it first, or choose another name")
        arguments, settings = _as_it_ran(service, crawl)
    elif seeds:
        arguments, settings = {"scope": "host"}, {}
    else:
        raise InputError("a new crawl needs at least one seed")
    with service.seed_lists.on_trial(name, seeds) as path:
        args = {**arguments, **given, **({"url_dir": path} if path else {})}
        service.start_job(
            NewJob.model_validate({"type": JobType.CRAWL, "crawlId": name, "args": args}), settings
        )
    return name


def _is_being_written(crawl: CrawlFolder) -> bool:
    if crawl.root.is_remote:  # where taking the lock may mean waiting for a lease to run out
        return bool((status := read_status(crawl)) and status["running"])
    try:
        CrawlDb.write(crawl.crawldb).close()
    except LockedError:
        return True
    return False


def _as_it_ran(service: Service, crawl: CrawlFolder) -> tuple[dict[str, str], dict[str, str]]:
    """The arguments and the properties of the crawl's last command."""
    with CrawlDb.read(crawl.crawldb) as crawldb:
        state = crawldb.state
    last = newest_segment(crawl.segments)
    # The step commands record their settings only in segments.
    command = state.get("command") or {
        "settings": last.state.get("settings", {}) if last else {},
        "conf": last and last.state.get("conf"),
        "topN": last and last.state.get("top_n"),
    }
    ours = command_settings(service.config)
    lacking = [name for name in command.get("others", ()) if name not in ours["others"]]
    if command["conf"] and command["conf"] != ours["conf"]:
        lacking.insert(0, f"the conf folder {command['conf']}")
    if command.get("logs_in") and not any(flag.startswith("NUTCHSCRAPY_LOGINS=") for flag in service.flags):
        lacking += [] if service.config.conf_dir else ["a login"]
    if state.get("spider", "nutch") != "nutch":
        lacking.insert(0, f"the spider {state['spider']!r}")
    if lacking:
        raise Conflict(
            f"this crawl ran with {', '.join(lacking)}, which this server does not have: "
            "continue it with its own command"
        )
    names = ("depth", "topN", "roundTime", "workers", "index", "checkLinks")
    arguments = {name: as_text(command[name]) for name in names if command.get(name)}
    return arguments, {name: as_text(value) for name, value in command["settings"].items()}
