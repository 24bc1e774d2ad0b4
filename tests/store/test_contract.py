"""What holds on a disk, on S3 and on HDFS alike."""

import os
import pickle
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nutchscrapy.errors import InputError, LockedError, StorageError
from nutchscrapy.readers.output import new_file, new_folder, write_dump
from nutchscrapy.store import schemas, sql, views
from nutchscrapy.store.files import Folder
from nutchscrapy.store.inputs import input_files
from nutchscrapy.store.journal import Journal, journal_in
from nutchscrapy.store.segment import Segment, segments_in
from nutchscrapy.store.table import CrawlDb, LinkDb

WAKES_AND_COMMITS = """
import os, signal, sys
from nutchscrapy.errors import LockedError
from nutchscrapy.store.files import Folder
from nutchscrapy.store.table import CrawlDb

with CrawlDb.write(Folder(sys.argv[1]), create=True) as old:
    old.commit(by="old")
    os.kill(os.getpid(), signal.SIGSTOP)
    for _ in range(2):
        try:
            old.commit(by="woken")
        except LockedError:
            print("fenced")
"""


@pytest.fixture(autouse=True)
def quick_heartbeat(monkeypatch):
    monkeypatch.setattr("nutchscrapy.store.remote.lock.BEAT_SECONDS", 0.3)


def saved(dataset, *urls):
    return {"urls": [dataset.save_table("urls", pa.table([urls], schema=sql.URLS))]}


def urls_in(dataset):
    with views.reader() as db:
        return sql.value(
            db, f"select list(url order by url) from {sql.parquet(dataset.paths('urls'), sql.URLS)}"
        )


def stopped_writer(folder):
    command = [sys.executable, "-c", WAKES_AND_COMMITS, folder.location]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
    return process


def test_small_files(folder):
    assert (folder.exists(), folder.names()) == (False, [])
    (folder / "below").make()
    (folder / "below").write("streamed", [b"ab", b"cd"])
    folder.create("once", b"first")
    with pytest.raises(FileExistsError):
        folder.create("once", b"first")
    for data in (b"1", b"22"):
        folder.replace(".status", data)
    assert folder.names() == ["below", "once"]
    assert folder.names(hidden=True) == [".status", "below", "once"]
    assert (folder.read(".status"), folder.size("once")) == (b"22", 5)
    assert (folder / "below").read_range("streamed", 1, 2) == b"bc"
    assert [each.is_file() for each in (folder, folder / "once", folder / "none")] == [False, True, False]
    folder.delete("once", ".status", "none")
    for missing in (folder.read, folder.size):
        with pytest.raises(FileNotFoundError):
            missing("once")
    folder.discard()
    assert (folder.exists(), folder.parent.names(hidden=True)) == (False, [])


def test_a_folder_is_found_again_by_its_location_and_by_a_way(folder, tmp_path):
    for same in (Folder(folder.location), pickle.loads(pickle.dumps(folder)), (folder / "a").parent):
        assert (same.location, same.name) == (folder.location, "it's [a] b=c 100%20 é")
    for start, end in [
        (folder / "a/b", folder / "c"),
        (folder, Folder(tmp_path)),
        (Folder(tmp_path), folder),
    ]:
        assert os.path.normpath(start.follow(start.way_to(end)).location) == os.path.normpath(end.location)


def test_fetch_gives_what_was_last_uploaded(folder):
    folder.make()
    (folder.path / "file").write_bytes(b"old")
    folder.upload("file")
    assert folder.fetch("file").read_bytes() == b"old"
    folder.replace("file", b"new")
    assert folder.fetch("file").read_bytes() == b"new"
    folder.forget("file")
    assert folder.fetch("file") == folder.path / "file"


def test_a_reader_keeps_its_version_and_sees_nothing_staged(folder):
    with CrawlDb.write(folder, create=True) as writer:
        writer.commit(saved(writer, "a"))
        with CrawlDb.read(Folder(folder.location)) as first:
            writer.commit(saved(writer, "b"))
            writer.stage(saved(writer, "staged"))
            folder.forget(first.files("urls")[0].name)
            assert urls_in(first) == ["a"]
    with CrawlDb.read(folder) as last:
        assert urls_in(last) == pq.read_table(last.paths("urls")[0])["url"].to_pylist() == ["b"]
    with pytest.raises(InputError, match="is a crawldb, not a linkdb"):
        LinkDb.write(folder)


def test_a_writer_that_commits_nothing_leaves_nothing(folder):
    with CrawlDb.write(folder, create=True) as writer:
        saved(writer, "a")
        writer.shared.make()
        writer.shared.replace("exchange", b"")
    assert not folder.exists()
    with pytest.raises(InputError, match="there is no crawldb"):
        CrawlDb.read(folder)


def test_of_writers_that_race_none_overwrites_another(folder):
    def count_up(_):
        with suppress(LockedError), CrawlDb.write(Folder(folder.location)) as writer:
            writer.commit(count=writer.state["count"] + 1)
            return 1
        return 0

    with CrawlDb.write(folder, create=True) as first:
        first.commit(count=0)
        assert count_up(0) == 0
    with ThreadPoolExecutor(4) as threads:
        successes = sum(threads.map(count_up, range(8)))
    with CrawlDb.read(folder) as last:
        assert last.state["count"] == successes > 0


def test_a_pickled_dataset_saves_files_that_its_writer_commits(folder):
    with CrawlDb.write(folder, create=True) as writer:
        writer.stage(saved(writer, "staged"))
        with pickle.loads(pickle.dumps(writer)) as handle:
            assert urls_in(handle) == ["staged"]
            files = saved(handle, "from a task")
        writer.commit(files)
        with LinkDb.write(folder.parent / "other", create=True) as other:
            other.commit({"urls": other.take(writer, "urls")})
    folder.discard()
    assert urls_in(other) == ["from a task"]


def test_a_guard_stops_a_commit(folder):
    def lost():
        raise LockedError("the lease is lost")

    with CrawlDb.write(folder, create=True) as writer:
        writer.commit(by="holder")
        writer.guard = lost
        for change in (
            lambda: writer.commit(by="loser"),
            lambda: CrawlDb.write(folder, seize=True, guard=lost),
        ):
            with pytest.raises(LockedError, match="lease"):
                change()
    with CrawlDb.read(folder) as last:
        assert (last.state, last.manifest.epoch) == ({"by": "holder"}, "")


def test_a_stopped_process_wakes_to_find_itself_fenced(folder):
    with stopped_writer(folder) as process:
        try:
            # On a remote store its silence is enough.
            new = CrawlDb.write(folder, seize=not folder.is_remote)
            new.commit(by="new")
            new.commit(saved(new, "committed"))
            folder.delete("manifest-0000000002.json")
            staged = saved(new, "staged")
        finally:
            process.send_signal(signal.SIGCONT)
        assert process.communicate()[0].split() == ["fenced"] * 2
    with new:
        with pytest.raises(LockedError):
            CrawlDb.write(folder)
        new.commit(staged)
    with CrawlDb.write(folder) as last:
        assert (last.state, urls_in(last)) == ({"by": "new"}, ["staged"])


def test_a_lock_dies_with_its_process(folder, monkeypatch):
    with stopped_writer(folder) as process:
        process.kill()
    monkeypatch.delattr("nutchscrapy.store.remote.lock.time")  # on the same machine nobody waits
    with CrawlDb.write(folder) as writer:
        assert writer.state == {"by": "old"}


def test_a_fenced_writer_does_not_bring_back_a_discarded_dataset(folder):
    with CrawlDb.write(folder, create=True) as old:
        old.commit(by="old")
        with CrawlDb.write(folder, seize=True):
            folder.discard()
        with pytest.raises(LockedError):
            old.commit(by="woken")
    assert not CrawlDb.exists(folder)


def test_a_paused_generate_is_fenced_by_the_next(folder):
    with Segment.begin(folder) as old:
        listed = saved(old, "a")
        with Segment.begin(folder) as new:
            new.commit()
        with pytest.raises(LockedError):
            old.commit(listed)
    assert [segment.identity for segment in segments_in(folder)] == [new.identity]
    assert new.name > old.folder.name


def test_a_missing_or_changed_file_is_named(folder):
    with CrawlDb.write(folder, create=True) as writer:
        writer.commit(saved(writer, "a"))
    [file] = writer.files("urls")
    folder.forget(file.name)
    folder.replace(file.name, bytes(file.size))
    with CrawlDb.read(folder) as reader, pytest.raises(StorageError, match=f"{file.name} is damaged"):
        reader.path(file).read_bytes()
    folder.delete(file.name)
    with pytest.raises(StorageError, match=f"{file.name} is missing"):
        CrawlDb.write(folder)


def test_a_journal_gives_back_what_was_synced(folder):
    folder.make()
    blank = [None] * (len(schemas.HOSTDB) - 1)
    written = [("hosts", schemas.batch_of([(f"http://{n}", *blank)], schemas.HOSTDB)) for n in range(3)]
    journal = journal_in(folder, 7, "-2-ab")
    for part, batch in written:
        journal.append(part, batch)
        journal.sync()
    journal.close()
    [found] = Journal.all_in(folder)
    assert (found.number, found.epoch, list(found.replay())) == (7, "-2-ab", written)
    found.delete()
    assert folder.names() == []


def test_outputs_appear_whole_or_not_at_all_and_are_read_as_inputs(folder):
    for new in (new_folder, new_file):
        with pytest.raises(ZeroDivisionError), new(folder / "failed") as draft:
            draft.write("half", [b"x"]) if new is new_folder else draft.write_bytes(b"x")
            raise ZeroDivisionError
        assert folder.names(hidden=True) == []
    write_dump(folder / "a", [b"1", b"2"])
    with new_folder(folder / "b") as draft:
        (draft / "below").make()
        (draft.path / "below/file").write_bytes(b"3")
        (draft.path / "file.bak").write_bytes(b"no input")
    with new_file(folder / "c") as path:
        path.write_bytes(b"4")
    for taken in "ac":
        with pytest.raises(InputError, match="already exists"):
            write_dump(folder / taken, [])
    assert [file.fetch().read_bytes() for file in input_files(folder.location)] == [b"12", b"3", b"4"]
    assert [file.name for file in input_files((folder / "c").location)] == [f"{folder}/c"]
    with pytest.raises(InputError, match="no such file or folder"):
        input_files((folder / "d").location)
