"""What `status` shows: a running crawl's own news, and what its files say."""

from __future__ import annotations

import time
from datetime import timedelta

from nutchscrapy import clock
from nutchscrapy.readers.crawl_state import state_of
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.snapshot import Snapshot
from nutchscrapy.store.status_file import REFRESH_SECONDS, STOPPED, Status, read_status
from nutchscrapy.store.table import CrawlDb
from nutchscrapy.text import printable


def survey(crawl: CrawlFolder) -> Status:
    news = read_status(crawl)
    if news is None:
        crawl.require()
    elif not news["running"] and news["step"] != STOPPED:
        # Our clock may not be the crawl's, so only a file that stands still proves that it has died.
        time.sleep(REFRESH_SECONDS * 1.5)
        if (later := read_status(crawl)) != news:
            news = later and later | {"running": later["step"] != STOPPED}
    with CrawlDb.read(crawl.crawldb, missing_ok=True) as crawldb:
        run, past = crawldb.state.get("run"), crawldb.state.get("past_runs")
        found: Status = {
            "state": "unfinished" if run else "finished",
            "urls": len(crawldb),
            "rounds_done": run and run["rounds_done"],
            "last_run_ended": past[-1][1] if past else None,
        }
    if news and news["running"]:
        found |= {key: value for key, value in news.items() if key not in ("running", "used")}
        found["state"] = "running"
    elif crawl.exists():
        with Snapshot(crawl) as now:
            found["summary"] = state_of(now).text
    return found


def as_text(found: Status) -> str:
    summary = [f"{found['summary']}."] if "summary" in found else []
    lines = [_headline(found), *summary, f"Crawldb: {found['urls']:,} URLs"]
    if blocked := found.get("blocked"):
        lines.insert(1, f"The leader is not answering. {blocked}.")
    if found["state"] == "running":
        lines.append(f"\nWorkers: {len(found['workers'])}")
        width = max(len(worker["name"]) for worker in found["workers"])
        lines += [
            f"  {each['name']:{width}}  {each['done']:>9,} done  {each['pages_per_second']:>8,.1f} pages/s"
            if found["step"] == "fetch"
            else f"  {each['name']}"
            for each in found["workers"]
        ]
        if lagging := [host for host in found["lagging"] if host["seconds"]]:
            lines.append("\nLagging hosts:")
            lines += [
                f"  {each['host']}: {each['queued']:,} queued, {timedelta(seconds=each['seconds'])} or more"
                for each in lagging
            ]
    return "\n".join(printable(part) for line in lines for part in line.split("\n"))


def _headline(found: Status) -> str:
    if found["state"] == "unfinished":
        return "Not running. The same command goes on where the last run stopped."
    if found["state"] == "finished":
        ended = found["last_run_ended"]
        return "Not running." + (f" The last run ended at {clock.show(ended)}." if ended else "")
    if found["step"] != "fetch":
        return f"Running: {found['step']}" + (f" ({found['round']})" if found["round"] else "")
    progress = f"{found['done']:,} of {found['due']:,} URLs, {found['errors']:,} errors"
    return f"Running: {found['round']}, {progress}, {found['pages_per_second']:,.1f} pages/s"
