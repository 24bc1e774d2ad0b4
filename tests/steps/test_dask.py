"""The steps on a real Dask cluster: the loop's results, and clear ends to what can go wrong."""

import os
import random
import shutil
import signal
import socket
import sys
import threading
import time
from contextlib import closing, contextmanager
from functools import partial

import duckdb
import pytest
from distributed import get_task_stream

from nutchscrapy.config.objects import name_of
from nutchscrapy.errors import InputError, StorageError
from nutchscrapy.plugins import PluginError
from nutchscrapy.steps import executor, ranking_cache
from nutchscrapy.steps.dask import cluster as dask
from nutchscrapy.steps.executor import Step
from nutchscrapy.store import table
from nutchscrapy.store.crawl import CrawlFolder
from nutchscrapy.store.table import CrawlDb
from tests.commands import rows, scrapy_crawl
from tests.daskcluster import DaskCluster
from tests.s3server import s3, s3_server  # noqa: F401
from tests.steps.bench import A, B, Bench, files_in
from tests.steps.test_layouts import URLS, random_reply

PLUGIN = """
import dask_helper

class Scores:
    def seed_score(self, seed):
        return seed.score + dask_helper.bonus(seed.url)

    def new_score(self, record):
        return record.score + 1

    def sort_value(self, record):
        return 1 / record.sort_value
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, s3_server):  # noqa: F811
    with s3_server.in_use(), closing(DaskCluster(tmp_path_factory.mktemp("dask"), 2)) as started:
        started.client.run(exec, "from nutchscrapy.store import table; table.SMALL_BASE_ROWS = 2")
        yield started


@pytest.fixture
def spread(bench, cluster):
    bench.configure(dask_scheduler=cluster.address)
    return bench


@pytest.fixture
def tiny(monkeypatch):
    monkeypatch.setattr(table, "PARTITION_ROWS", 24)
    monkeypatch.setattr(executor, "LEAST_TASK_ROWS", 4)
    monkeypatch.setattr(ranking_cache, "LEAST_ROWS", 1)
    monkeypatch.setattr(ranking_cache, "ROUNDS", 1)
    monkeypatch.setattr(ranking_cache, "RARITY", 2)


def history(bench, frozen, turns, scope=None):
    rng, start = random.Random(1), frozen.time
    bench.web = {url: random_reply(rng) for url in URLS}
    seeds = (f"{url}\tnutch.score={rng.random()}" for url in rng.sample(URLS[:60], 22) if "host3" not in url)
    seen = [bench.inject(*seeds, f"{URLS[0]}?jsessionid=0123456789abcdef0123", scope=scope, normalize=False)]
    for turn in range(turns):
        made = bench.generate(top_n=7, segments=2 - turn)
        for folder in made:
            bench.fetch(folder)
        seen += [bench.requests.copy(), bench.updatedb(*made, normalize=not turn).added]
        frozen.wait(31)
    bench.invertlinks()
    frozen.time = start
    bench.job.close()
    return seen, bench.records(), bench.sql("from linkdb order by all"), bench.job.dropped


def test_the_results_are_the_loops(cluster, frozen, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {"mark_generated": True, "purge_gone": True, "max_per_key": 2, "max_inlinks": 2}
    expected = history(Bench(tmp_path / "loop", **settings), frozen, 2, "host")
    spread = Bench(tmp_path.relative_to(tmp_path) / "dask", dask_scheduler=cluster.address, **settings)
    assert history(spread, frozen, 2, "host") == expected
    assert expected[-1]["outside scope=host"]
    with CrawlDb.read(spread.folder.crawldb) as crawldb:
        assert crawldb.partitions > 1
        assert set(files_in(spread.root / "crawldb")) == {
            *crawldb.manifest.file_names(),
            crawldb.manifest.name,
            ".lock",
        }


def test_the_results_are_the_loops_on_s3(cluster, s3, frozen, tiny, tmp_path):  # noqa: F811
    expected = history(Bench(tmp_path / "loop"), frozen, 1)
    spread = Bench(tmp_path / "seeds", dask_scheduler=cluster.address)
    spread.folder = CrawlFolder(f"{s3.url}/crawl")
    assert history(spread, frozen, 1) == expected
    assert any(asked.path.endswith(".arrow") and asked.method == "GET" for asked in s3.asked)
    assert not [key for key in s3.keys(s3.url) if key.endswith(".arrow")]


def test_plugins_and_rule_files_come_from_the_caller(cluster, frozen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "dask_scores.py").write_text(PLUGIN)
    (tmp_path / "dask_helper.py").write_text("def bonus(url):\n    return len(url)")
    found, not_host5 = [], name_of(lambda url: "host5" not in url)
    for name, address in (("loop", ""), ("dask", cluster.address)):
        (tmp_path / "conf").mkdir()
        (tmp_path / "conf/regex-urlfilter.txt").write_text("-host4\n+.")
        bench = Bench(
            tmp_path / name,
            dask_scheduler=address,
            conf_dir=tmp_path / "conf",
            scoring_filters=("dask_scores.Scores", "scoring-orphan"),
            url_filters=(not_host5,),
        )
        assert bench.job.rules.rejection(URLS[4])
        shutil.rmtree(tmp_path / "conf")
        bench.inject(URLS[4], URLS[5], URLS[6], filter=False)
        bench.updatedb(filter=True)
        assert bench.column("score") == {URLS[6]: 1 + len(URLS[6])}
        found.append(history(bench, frozen, 1, "prefix"))
    del sys.modules["dask_scores"], sys.modules["dask_helper"]
    assert found[0] == found[1]


def test_a_whole_crawl_takes_the_setting(cluster, web, tmp_path):
    site = web.site()
    site.page("/", '<a href="/next">next</a>')
    with get_task_stream(cluster.client) as done:
        settings = {"NUTCH_STEP_DASK_SCHEDULER": cluster.address}
        finished = scrapy_crawl(tmp_path, seeds=site.url(), depth=1, settings=settings)
    assert done.data
    assert "distributed" not in finished.stderr
    found = rows(tmp_path / "crawl", "select url, status from crawldb order by url")
    assert found == [(site.url(), "db_fetched"), (site.url("/next"), "db_unfetched")]


def test_a_plugin_that_fails_or_cannot_be_sent_is_named(spread):
    class Broken:
        def seed_score(self, seed):
            return 1 / 0

    spread.configure(scoring_filters=(name_of(Broken),))
    with pytest.raises(PluginError, match=r"Broken failed .*ZeroDivisionError.*on the Dask worker tcp:"):
        spread.inject(A)
    holder = Broken()
    holder.lock = threading.Lock()
    spread.configure(scoring_filters=(name_of(holder),))
    with pytest.raises(InputError, match=r"scoring filters cannot be pickled .*lock"):
        spread.inject(A)


@contextmanager
def step_of(bench):
    with CrawlDb.write(bench.folder.crawldb, create=True) as crawldb, Step.begin(bench.job, crawldb) as step:
        yield step


def meet(step, folder):
    (folder / str(os.getpid())).touch()
    deadline = time.monotonic() + 20
    while len(list(folder.iterdir())) < 2 and time.monotonic() < deadline:
        time.sleep(0.01)
    return os.getpid()


def test_tasks_go_to_every_worker(spread, cluster, tmp_path):
    (folder := tmp_path / "pids").mkdir()
    with step_of(spread) as step:
        step.map(lambda step: None, [()] * 4)  # Dask does not move tasks that it takes for quick ones
        assert set(step.map(meet, [(folder,)] * 2)) == {worker.pid for worker in cluster.workers}


def test_a_worker_that_cannot_see_the_crawl_says_so(spread):
    with (
        step_of(spread) as step,
        pytest.raises(StorageError, match=r"cannot see .*crawldb: share it.*worker"),
    ):
        step.table.shared.delete_all()
        step.map(lambda step: None, [()])


@pytest.mark.parametrize("name", ["nutchscrapy", "duckdb"])
def test_another_version_is_refused(spread, name, monkeypatch):
    spread.inject(A)
    before = files_in(spread.root)
    monkeypatch.setattr(sys.modules[name], "__version__", "99")
    with pytest.raises(dask.ClusterError, match=rf"worker tcp:\S+ has {name} \S+: install 99"):
        spread.inject(B)
    assert files_in(spread.root) == before


def wait_for(step, path):
    path.with_name("started").touch()
    while not path.exists():
        time.sleep(0.01)


@pytest.mark.parametrize("stop", [duckdb.InterruptException, KeyboardInterrupt])
def test_an_interrupt_ends_the_wait(spread, tmp_path, stop):
    def interrupt():
        while not (tmp_path / "started").exists():
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT) if stop is KeyboardInterrupt else spread.job.interrupt()

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    try:
        with pytest.raises(stop), step_of(spread) as step:
            step.map(wait_for, [(tmp_path / "go",)])
    finally:
        (tmp_path / "go").touch()
        signal.signal(signal.SIGINT, usual)
    assert spread.inject(A).unique == 1


@pytest.mark.parametrize("address", ["tcp://127.0.0.1:{}", "nonsense://127.0.0.1:{}", "127.0.0.1:port"])
def test_an_unreachable_scheduler_leaves_nothing(bench, monkeypatch, address):
    monkeypatch.setattr(dask, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        bench.configure(dask_scheduler=address.format(unused.getsockname()[1]))
        with pytest.raises(dask.ClusterError, match=r"^cannot reach the Dask scheduler at [^\n]+$"):
            bench.inject(A)
    assert not bench.root.exists()


def test_a_missing_extra_is_named(bench, monkeypatch):
    monkeypatch.setitem(sys.modules, dask.__name__, None)
    bench.configure(dask_scheduler="127.0.0.1:1")
    with pytest.raises(InputError, match=r"pip install 'nutchscrapy\[cluster\]'"):
        bench.inject(A)


def write_then_die(step, part, out, fuse):
    step.table.rewrite(step.db, part, f"select 'u{part}' as url")
    out.add(step.db, f"select 'h{part}' as host")
    step.job.notes["tasks"] += 1
    if part == 2 and not fuse.exists():
        fuse.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return part


def test_a_cluster_that_dies_bit_by_bit(spread, cluster, tmp_path, monkeypatch):
    """Last, since it ends the cluster."""
    with step_of(spread) as step:
        step.table.stage(partitions=4)
        out = step.exchange("out")
        assert step.map(partial(write_then_die, out=out, fuse=tmp_path / "fuse"), step.parts()) == [
            0,
            1,
            2,
            3,
        ]
        assert (len(step.table), out.rows, spread.job.notes) == (4, 4, {"tasks": 4})
        step.table.commit()
        assert len(list(spread.root.glob("crawldb/base-*"))) == 4
        assert [worker.poll() for worker in cluster.workers].count(None) == 1

        monkeypatch.setattr(dask, "WORKERLESS_SECONDS", 0.2)
        with pytest.raises(dask.ClusterError, match="has had no workers"):
            step.map(partial(write_then_die, out=out, fuse=tmp_path / "other"), [(2,)])
    with pytest.raises(dask.ClusterError, match=f"no workers .* `dask worker {cluster.address}`"):
        spread.inject(A)

    monkeypatch.setattr(dask, "WORKERLESS_SECONDS", 60)
    threading.Timer(0.2, cluster.scheduler.kill).start()
    with pytest.raises(dask.ClusterError, match="lost the Dask scheduler"):
        spread.inject(A)
