"""Three workers on Redis meet each fault, in a round and in each step, and must give one process's data."""

from __future__ import annotations

import itertools
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks import kills
from benchmarks.cluster_lab import Worker, ip, link_to, namespace, wait_until
from benchmarks.report import progress
from tests.redisserver import RedisServer, SentinelGroup
from tests.s3server import S3Server
from tests.shared import CHECKOUT
from tests.webserver import Web

DELAY = 0.08
# A batch step is named by the table that it commits, and by which of those commits it is.
MOMENTS = {
    "round": None,
    "generate": ("segment", 2),
    "updatedb": ("crawldb", 2),
    "invertlinks": ("linkdb", 1),
}
_REDIS_HOST = "127.0.0.2"


@dataclass
class Scene:
    redis: RedisServer | SentinelGroup
    leader: Worker
    members: list[Worker]
    lease: float
    # Seconds that Redis or the storage is away.
    outage: float
    break_storage: Callable[[float], None]


def _kill(worker: Worker) -> None:
    worker.process.kill()


def _pause(scene: Scene, worker: Worker, until: Callable[[], object]) -> None:
    worker.process.send_signal(signal.SIGSTOP)
    time.sleep(scene.lease * 1.5)
    wait_until(until, scene.members)
    worker.process.send_signal(signal.SIGCONT)


def _pause_leader(scene: Scene) -> None:
    _pause(scene, scene.leader, lambda: any(each.said("Leading") for each in scene.members))


def _stop_redis(scene: Scene) -> None:
    scene.redis.process.send_signal(signal.SIGSTOP)
    time.sleep(scene.outage)
    scene.redis.process.send_signal(signal.SIGCONT)


def _empty_redis(scene: Scene) -> None:
    scene.redis.close()
    scene.redis.start()


def _cut_off(scene: Scene) -> None:
    """It can still reach the sites and the storage, which is the dangerous case."""
    ip("link set redis0 down")
    time.sleep(scene.lease * 3)
    ip("link set redis0 up")


FAULTS: dict[str, Callable[[Scene], None]] = {
    "kill a worker": lambda scene: _kill(scene.members[0]),
    "kill the leader": lambda scene: _kill(scene.leader),
    "pause a worker": lambda scene: _pause(scene, scene.members[0], lambda: True),
    "pause the leader": _pause_leader,
    "stop Redis": _stop_redis,
    "restart Redis empty": _empty_redis,
    "Sentinel fails over": lambda scene: scene.redis.primary.close(),
    "storage fails": lambda scene: scene.break_storage(scene.outage),
    "cut off a worker": _cut_off,
    "cut off the leader": _cut_off,
}


def run(scratch: Path, *, lease: float = 8.0, outage: float = 10.0, only: str = "", s3: int = 0) -> bool:
    results = {}
    for number, (fault, moment) in enumerate(itertools.product(FAULTS, MOMENTS)):
        if only in (name := f"{fault}, in {moment}"):
            progress(name)
            (folder := scratch / str(number)).mkdir()
            results[name] = problems(folder, fault, moment, lease, outage, s3=bool(s3))
            print(f"{name}: {results[name] or 'the same data, and no gap under the delay'}", flush=True)
    return not any(results.values())


def problems(folder: Path, fault: str, moment: str, lease: float, outage: float, *, s3: bool = False) -> str:
    """What went wrong; empty if nothing did. A network is cut inside a namespace of its own."""
    arguments = [str(folder), fault, moment, str(lease), str(outage), "s3" * s3]
    apart = ["unshare", "--net"] if fault.startswith("cut off") else []
    command = [*apart, sys.executable, "-m", "benchmarks.cluster_faults", *arguments]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, check=False)
    return (done.stdout + done.stderr).strip()


def _try(place: str, fault: str, moment: str, lease: str, outage: str, s3: str) -> str:
    folder = Path(place)
    with ExitStack() as stack:
        web = stack.enter_context(closing(Web()))
        kind = SentinelGroup if fault.startswith("Sentinel") else RedisServer
        redis = stack.enter_context(closing(kind(folder, host=_REDIS_HOST)))
        common = ["crawl", "nutch", "-a", f"seeds={','.join(kills.make_web(web))}", "-a", "depth=3"]
        common += ["-s", "RETRY_TIMES=0", "-s", "AUTOTHROTTLE_ENABLED=0"]
        alone = stack.enter_context(
            closing(Worker(folder, [*common, "-a", "dir=one", "-s", "DOWNLOAD_DELAY=0"]))
        )
        assert alone.wait() == 0, alone.log
        for site in web.sites:
            site.log.clear()

        location, break_storage = str(folder / "three"), lambda seconds: _fill_disk(workers, seconds)
        if s3:
            server = stack.enter_context(closing(S3Server()))
            stack.enter_context(server.in_use())
            location, break_storage = f"{server.new_bucket()}/three", server.fail_for
            # Less than the outage, so that the failure reaches the crawl.
            common += ["-s", f"NUTCH_STORAGE_RETRY_SECONDS={float(outage) / 2}"]
        options = [*common, "-a", f"dir={location}", "-s", f"DOWNLOAD_DELAY={DELAY}"]
        options += ["-s", f"REDIS_URL={redis.url}", "-s", f"NUTCH_CLUSTER_LEASE_SECONDS={lease}"]
        remote = {"cut off the leader": 0, "cut off a worker": 1}.get(fault)
        workers: list[Worker] = []
        for number in range(3):
            prefix = stack.enter_context(_other_network()) if number == remote else ()
            # Hours apart, since no clocks need agree.
            own = {
                "ANNOUNCE": "1",
                "SKEW": str((number - 1) * 10_000),
                "AWAIT_WORKERS": "0" if number else "3",
            }
            workers.append(stack.enter_context(closing(Worker(folder, options, own, prefix))))
            wait_until(lambda: workers[0].said("Leading"), workers)
        leader = workers[0]
        if step := MOMENTS[moment]:
            wait_until(lambda: leader.said(f"committing {step[0]}") >= step[1], workers)
        else:
            wait_until(lambda: leader.said("Round 2 of 3: ") and _are_all_busy(web), workers)
        FAULTS[fault](Scene(redis, leader, workers[1:], float(lease), float(outage), break_storage))

        statuses = [worker.wait(240) for worker in workers]
        found = {
            "an exit status is not 0": set(statuses) - {0, -signal.SIGKILL},
            "the data differs": kills.data_of(location) != kills.data_of(folder / "one"),
            "a gap is under the delay": min(gap for site in web.sites for gap in site.gaps()) < DELAY,
        }
        failed = [problem for problem, is_found in found.items() if is_found]
        return "\n\n".join([*failed, *(worker.log for worker in workers)]) if failed else ""


def _are_all_busy(web: Web) -> bool:
    """In the second round, with most of it to go."""
    return sum(len(site.log) for site in web.sites) > 40 and all(
        time.monotonic() - site.log[-1].start < 2 * DELAY for site in web.sites
    )


def _fill_disk(workers: Sequence[Worker], seconds: float) -> None:
    for limit in (0, resource.RLIM_INFINITY):
        for worker in workers:
            if worker.process.poll() is None:
                resource.prlimit(worker.process.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
        time.sleep(0 if limit else seconds)


@contextmanager
def _other_network() -> Iterator[list[str]]:
    """A namespace that reaches our loopback over two links: one for Redis, one for all else."""
    with namespace() as (pid, inside):
        for number, (link, target) in enumerate({"web0": "127.0.0.0/8", "redis0": _REDIS_HOST}.items()):
            ip(f"link add {link} type veth peer name {link} netns {pid}")
            link_to(inside, link, number, target)
        yield inside


if __name__ == "__main__":
    if sys.argv[2].startswith("cut off"):
        ip("link set lo up")
    print(_try(*sys.argv[1:]))
