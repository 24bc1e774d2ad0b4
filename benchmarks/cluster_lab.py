"""Workers of one crawl as separate processes, which say what they are doing so that a fault can be timed."""

from __future__ import annotations

import asyncio
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.shared import IMPORT_PATH

_STEP_SECONDS = 0.4


class Worker:
    def __init__(
        self, cwd: Path, options: Sequence[str], env: Mapping[str, str] = {}, prefix: Sequence[str] = ()
    ) -> None:
        self.lines: list[str] = []
        ours = {"SCRAPY_SETTINGS_MODULE": "nutchscrapy.settings", "PYTHONPATH": IMPORT_PATH}
        inherited = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        self.process = subprocess.Popen(
            [*prefix, sys.executable, "-m", "benchmarks.cluster_lab", *options],
            cwd=cwd,
            env=inherited | ours | dict(env),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    @property
    def log(self) -> str:
        return "".join(self.lines)

    def said(self, text: str) -> int:
        return self.log.count(text)

    def wait(self, seconds: float = 120) -> int:
        try:
            status = self.process.wait(seconds)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {seconds} s:\n{self.log}") from None
        self._reader.join()
        assert "Traceback" not in self.log, self.log
        return status

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._reader.join()

    def _read(self) -> None:
        assert self.process.stdout is not None
        with self.process.stdout as lines:
            for line in lines:
                self.lines.append(line)


def wait_until(is_true: Callable[[], object], workers: Sequence[Worker], seconds: float = 90) -> None:
    give_up_at = time.monotonic() + seconds
    while not is_true():
        is_hopeless = time.monotonic() > give_up_at or None not in (each.process.poll() for each in workers)
        assert not is_hopeless or is_true(), "\n".join(each.log for each in workers)
        time.sleep(0.01)


@contextmanager
def namespace() -> Iterator[tuple[int, list[str]]]:
    """A network namespace with no links. Yields a process in it, and the words that run a command there."""
    with subprocess.Popen(["unshare", "--net", "sh", "-c", "echo; read _"], stdin=-1, stdout=-1) as holder:
        assert holder.stdout is not None
        holder.stdout.readline()
        yield holder.pid, ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]


def link_to(inside: Sequence[str], link: str, number: int, target: str) -> None:
    """Let a namespace reach some of our loopback addresses, over a link whose two ends have this name."""
    for end, prefix in enumerate(([], inside), 1):
        allow = f"echo 1 > /proc/sys/net/ipv4/conf/{link}/route_localnet"
        subprocess.run([*prefix, "sh", "-c", allow], check=True)
        ip(f"address add 198.18.{number}.{end}/24 dev {link}", prefix)
        ip(f"link set {link} up", prefix)
    ip(f"route add {target} via 198.18.{number}.1", inside)


def ip(command: str, prefix: Sequence[str] = ()) -> str:
    return subprocess.check_output([*prefix, "ip", *command.split()], text=True)


def _main() -> None:
    """The real command. ANNOUNCE makes it linger before a batch step commits; SKEW sets its clock off."""
    from nutchscrapy.crawl.cluster.roster import Roster
    from nutchscrapy.store.dataset import Dataset

    real_time, skew, commit = time.time, float(os.environ.get("SKEW", 0)), Dataset.commit
    time.time = lambda: real_time() + skew

    def announced(self: Dataset, *files: Any, **state: Any) -> None:
        if "applied" in state or "due_by" in state:
            print("committing", self.kind, flush=True)
            time.sleep(_STEP_SECONDS)
        commit(self, *files, **state)

    async def refreshed(self: Roster) -> None:
        # Only once: workers start slowly on a busy machine, and a fault should find all of them at work.
        while len(self.channels) + 1 < awaited[0]:
            await asyncio.sleep(0.02)
        awaited[0] = 0

    if (awaited := [int(os.environ.get("AWAIT_WORKERS", 0))])[0]:
        Roster.refresh = refreshed  # type: ignore[method-assign]
    if os.environ.get("ANNOUNCE"):
        Dataset.commit = announced  # type: ignore[method-assign]
    if sys.argv[1] == "crawl":
        from scrapy.cmdline import execute

        execute(["scrapy", *sys.argv[1:]])
    from nutchscrapy.cli.main import main

    sys.exit(main())


if __name__ == "__main__":
    _main()
