"""A writer is stopped at every call it makes, and another seizes its dataset meanwhile."""

import itertools
import sys
from contextlib import suppress
from functools import partial

import pyarrow as pa
import pytest

from nutchscrapy.config import Config
from nutchscrapy.errors import StorageError
from nutchscrapy.store import sql
from nutchscrapy.store.files import Folder
from nutchscrapy.store.table import CrawlDb

ROW = pa.table([["u"]], schema=sql.URLS)
SYSTEM_CALLS = {"link", "unlink", "rmdir", "mkdir", "scandir", "flock", "fstat", "open"}


def add(dataset, role):
    dataset.commit({role: [dataset.save_table(role, ROW)]})


def commits_twice(folder):
    with CrawlDb.write(folder, create=True) as old:
        old.scratch.make()
        add(old, "old")
        add(old, "old")


def gives_up(folder):
    with CrawlDb.write(folder, create=True) as old:
        old.save_table("old", ROW)


def paused_at(step, work, meanwhile):
    """Run `work`, and `meanwhile` just before its nth system call. Return what `meanwhile` did."""
    calls, results = itertools.count(), []

    def watch(frame, event, function):
        if event == "c_call" and function.__name__ in SYSTEM_CALLS and next(calls) == step:
            results.append(meanwhile())

    sys.setprofile(watch)
    try:
        with suppress(StorageError, FileNotFoundError):
            work()
    finally:
        sys.setprofile(None)
    return results[0] if results else None


def paused_on_the_wire(s3, step, work, meanwhile):
    """As `paused_at`, with the nth request held up on its way to S3."""
    calls, results = itertools.count(), []

    def hold(_):
        if next(calls) == step:
            results.append(meanwhile())

    s3.fault = hold
    with suppress(StorageError):
        work()
    s3.mend()
    return results[0] if results else None


def steps_survived(root, work, commits, pause):
    for step in itertools.count():
        folder = root / str(step)
        if work is commits_twice:
            with CrawlDb.write(folder, create=True) as first:
                add(first, "first")

        def seize(folder=folder):
            new = CrawlDb.write(Folder(folder.location), create=True, seize=True)
            for _ in range(commits):
                add(new, "new")
            new.stage({"staged": [new.save_table("staged", ROW)]})
            new.shared.make()
            new.shared.replace("spill", b"kept")
            return new

        new = pause(step, lambda folder=folder: work(folder), seize)
        if new is None:
            break
        with new:
            assert new.shared.read("spill") == b"kept"
            assert f".lock{new.manifest.epoch}" in folder.names(hidden=True)
            with CrawlDb.read(folder) as seen:
                assert seen.manifest.epoch == new.manifest.epoch
            new.commit()
        with CrawlDb.write(folder) as last:
            assert last.manifest == new.manifest
        assert folder.names() == sorted({last.manifest.name, *last.manifest.file_names()})
    return step


@pytest.mark.parametrize("commits", [0, 2])
@pytest.mark.parametrize("work", [commits_twice, gives_up])
def test_a_writer_paused_anywhere_harms_nothing_of_its_successor(tmp_path, monkeypatch, work, commits):
    monkeypatch.setattr("os.fsync", lambda _: None)
    gives_up(Folder(tmp_path / "imports"))
    assert steps_survived(Folder(tmp_path), work, commits, paused_at) > 20


@pytest.mark.parametrize(("work", "commits"), [(commits_twice, 1), (gives_up, 0)])
def test_nor_does_a_request_to_s3_that_arrives_late(s3, work, commits):
    folder = Folder(s3.url, Config(s3_keep_minutes=0).storage)
    assert steps_survived(folder, work, commits, partial(paused_on_the_wire, s3)) > 10
