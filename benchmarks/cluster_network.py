"""Four workers, each in a network namespace 40 ms from Redis and the store, meet three faults."""

from __future__ import annotations

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from benchmarks import kills
from benchmarks.cluster_lab import Worker, ip, link_to, namespace, wait_until
from benchmarks.report import BenchmarkError, Figure, print_figures, progress
from nutchscrapy.config import Config
from tests.redisserver import RedisServer
from tests.shared import CHECKOUT
from tests.storeservers import RealStore, hadoop_class_path
from tests.webserver import Web

WORKERS = 4
ROUND_TRIP_MS = 40
DELAY = 0.25
MOST_FAILOVER_SECONDS = 10
# Redis and the store. The sites are on other loopback addresses, which no partition cuts off.
_FAR_HOST = "127.0.0.1"
_SPIDER = """
import time
from nutchscrapy import NutchSpider

class Hanging(NutchSpider):
    name = "hanging"
    follow_outlinks = True

    def parse(self, response):
        while response.url in self.hangs.split():
            try:
                time.sleep(3600)
            except Exception:
                if response.url != self.resists:
                    raise
"""


def run(scratch: Path, *, store: str = "hdfs") -> bool:
    """It needs root. `store` is hdfs or ceph."""
    found = measured(scratch, store)
    failover, gap = found["failover"], found["least gap"]
    figures = [
        Figure("round trip to Redis, ms", [f"{found['round trip'] * 1000:.0f}"]),
        Figure("problems", [", ".join(found["problems"]) or "none"], "none", not found["problems"]),
        Figure("least gap, s", [f"{gap:.3f}"], f"at least {DELAY}", gap >= DELAY),
        Figure(
            "from the leader's death to the next one, s",
            [f"{failover:.1f}"],
            f"under {MOST_FAILOVER_SECONDS}",
            failover < MOST_FAILOVER_SECONDS,
        ),
    ]
    return print_figures([store], figures)


def measured(scratch: Path, store: str) -> dict:
    """Everything runs in namespaces of its own, with no route out of them."""
    if store == "hdfs":
        hadoop_class_path()  # downloads Hadoop while there is a network
    command = ["unshare", "--net", sys.executable, "-m", "benchmarks.cluster_network", str(scratch), store]
    done = subprocess.run(command, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        raise BenchmarkError("the cluster did not finish")
    return json.loads(done.stdout)


def _try(folder: Path, kind: str) -> dict:
    with ExitStack() as stack:
        web = stack.enter_context(closing(Web()))
        redis = stack.enter_context(closing(RedisServer(folder, host=_FAR_HOST)))
        store = stack.enter_context(stack.enter_context(closing(RealStore(kind))).in_use())
        seeds = kills.make_web(web)
        hung = [web.sites[0].url("/0"), web.sites[1].url("/0")]
        (folder / "hanging.py").write_text(_SPIDER)
        common = ["crawl", "hanging", f"-aseeds={','.join(seeds)}", "-adepth=3", f"-ahangs={' '.join(hung)}"]
        common += ["-sSPIDER_MODULES=hanging", "-sRETRY_TIMES=0", "-sAUTOTHROTTLE_ENABLED=0"]
        common += ["-sNUTCH_FETCHER_CALLBACK_TIMEOUT=3"]
        alone = Worker(folder, [*common, "-adir=one", "-aresists=", "-sDOWNLOAD_DELAY=0"])
        stack.enter_context(closing(alone)).wait()
        for site in web.sites:
            site.log.clear()

        crawl, workers = store.new_location(), []
        options = [*common, f"-adir={crawl}", f"-aresists={hung[1]}", f"-sDOWNLOAD_DELAY={DELAY}"]
        for number in range(WORKERS):
            inside = stack.enter_context(_far_machine(folder, number))
            own = {"AWAIT_WORKERS": "0" if number else str(WORKERS), "TMPDIR": str(folder)}
            worker = Worker(folder, [*options, f"-sREDIS_URL={redis.url}"], own, inside)
            workers.append(stack.enter_context(closing(worker)))
            wait_until(lambda: workers[0].said("Leading"), workers)
        round_trip = _round_trip(inside, redis.port)

        def alive() -> list[Worker]:
            return [each for each in workers if each.process.poll() is None]

        def leader_in(round: int) -> Worker:
            """The leader, once that round's requests have begun."""
            wait_until(lambda: any(each.said(f"Round {round} of 3: ") for each in alive()), alive(), 300)
            before = sum(len(site.log) for site in web.sites)
            wait_until(lambda: sum(len(site.log) for site in web.sites) > before + 4, alive())
            return next(each for each in alive() if each.said(f"Round {round} of 3: "))

        progress("Round 1: two callbacks hang, and one of them cannot be stopped")
        leader = leader_in(2)
        progress("Round 2: a worker is cut off from Redis and the store")
        cut_off = next(each for each in alive() if each is not leader)
        with _partitioned(workers.index(cut_off)):
            time.sleep(Config().lease_seconds * 2)
        leader = leader_in(3)
        progress("Round 3: the leader is killed")
        others = [each for each in alive() if each is not leader]
        terms, killed_at = sum(each.said("Leading") for each in others), time.monotonic()
        leader.process.kill()
        wait_until(lambda: sum(each.said("Leading") for each in others) > terms, others)
        failover = time.monotonic() - killed_at
        for worker in workers:
            worker.wait(300)

        log = "\n".join(worker.log for worker in workers)
        asked = [site.url(path) for site in web.sites for path in site.paths()]
        problems = {
            "the data differs": kills.data_of(crawl) != kills.data_of(folder / "one"),
            "a hung URL is not named": not all(f"{url} has run for over" in log for url in hung),
            "a hung URL was handed on": any(asked.count(url) != 1 for url in hung),
            "the partition cost no lease": not cut_off.said("lost its lease"),
        }
        if any(problems.values()):
            progress(log)
        return {
            "problems": [problem for problem, is_found in problems.items() if is_found],
            "least gap": min(gap for site in web.sites for gap in site.gaps()),
            "failover": failover,
            "round trip": round_trip,
        }


@contextmanager
def _far_machine(folder: Path, number: int) -> Iterator[list[str]]:
    """Yields the words that run a command there. Its slow link is two taps with wirefilter between them."""
    near, far, switch = f"near{number}", f"far{number}", folder / f"switch{number}"
    with ExitStack() as stack:
        pid, inside = stack.enter_context(namespace())
        log = stack.enter_context((folder / "links.log").open("a"))
        for tap in (far, "slow"):
            ip(f"tuntap add {tap} mode tap")
        for command, tap in [
            (["vde_switch", "--hub", "--tap", "slow", "--sock", str(switch)], "slow"),
            (["wirefilter", "-v", f"{switch}:tap://{far}", "-d", str(ROUND_TRIP_MS / 2)], far),
        ]:
            # Each runs until its input ends.
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=log, stderr=log)
            stack.callback(stack.enter_context(process).kill)
            ip(f"link set {tap} up")
            while "LOWER_UP" not in ip(f"link show {tap}") or not (switch / "ctl").exists():
                assert process.poll() is None
                time.sleep(0.05)
        ip(f"link set slow netns {pid} name {far}")
        ip(f"link add {near} type veth peer name {near} netns {pid}")
        link_to(inside, near, 2 * number, "127.0.0.0/8")
        link_to(inside, far, 2 * number + 1, _FAR_HOST)
        yield inside


@contextmanager
def _partitioned(number: int) -> Iterator[None]:
    """Packets vanish, so nothing tells the worker. It still reaches the sites, which is the danger."""
    chains = [
        f"chain {hook} {{ type filter hook {hook} priority 0; {side} far{number} drop; }}"
        for hook, side in [("input", "iifname"), ("output", "oifname")]
    ]
    subprocess.run(["nft", f"table ip partition {{ {'; '.join(chains)}; }}"], check=True)
    yield
    subprocess.run(["nft", "delete table ip partition"], check=True)


def _round_trip(inside: Sequence[str], port: int) -> float:
    connect = f"lambda: socket.create_connection({(_FAR_HOST, port)}).close()"
    script = f"import socket, timeit; print(min(timeit.repeat({connect}, number=1)))"
    return float(subprocess.check_output([*inside, sys.executable, "-c", script]))


if __name__ == "__main__":
    ip("link set lo up")
    print(json.dumps(_try(Path(sys.argv[1]), sys.argv[2])))
