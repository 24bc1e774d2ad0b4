"""check, backup and restore."""

import shutil
import time

import pytest

from nutchscrapy import clock
from nutchscrapy.store.table import CrawlDb
from tests.cli.running import failure, nutch
from tests.steps.bench import A, files_in, page


@pytest.fixture
def crawl(bench):
    bench.configure(linkdb_ignore_internal=False)
    bench.web = {A: page("/1", text="first"), A + "1": page(text="one")}
    bench.inject(A)
    bench.round()
    bench.round()
    bench.invertlinks()
    return bench


def faults(crawl):
    return nutch("check", crawl.root, status=1).stdout


def test_a_sound_crawl_is_left_as_it_is_and_unfinished_work_is_only_noted(crawl):
    (listed,) = crawl.generate(add_days=100)
    before = files_in(crawl.root)
    said = nutch("check", crawl.root).stdout
    assert f"nutchscrapy fetch {listed}" in said and said.endswith("is sound\n")
    assert files_in(crawl.root) == before
    assert "there is no crawl" in failure("check", crawl.root / "nowhere")


@pytest.mark.parametrize(
    ("pattern", "advice"),
    [
        ("crawldb/base*", "updatedb"),
        ("crawldb/manifest*", "updatedb"),
        ("linkdb/manifest*", "invertlinks"),
        ("segments/*/fetch*", "fetches its pages again"),
    ],
)
@pytest.mark.parametrize("is_deleted", [False, True])
def test_damage_is_named_with_its_remedy_and_is_not_backed_up(crawl, tmp_path, pattern, advice, is_deleted):
    file = min(crawl.root.glob(pattern))
    data = file.read_bytes()
    file.unlink() if is_deleted else file.write_bytes(data[:40] + bytes([data[40] ^ 1]) + data[41:])
    assert str(file.parent) in faults(crawl) and advice in faults(crawl)
    assert str(file.parent) in failure("backup", crawl.root, tmp_path / "backup")
    assert not list(tmp_path.glob("*backup*"))


def test_following_the_advice_mends_the_crawl(crawl):
    shutil.rmtree(crawl.root / "crawldb")
    crawl.inject(A)
    nutch("updatedb", crawl.root / "crawldb", "-dir", crawl.root / "segments")
    shutil.rmtree(min(crawl.root.glob("segments/*")))
    assert "the newest copy of 1 page" in faults(crawl)
    crawl.round()
    nutch("check", crawl.root)


def test_a_clock_that_was_ahead_is_found(crawl, monkeypatch):
    earlier = clock.now() - clock.DAY
    monkeypatch.setattr(clock, "now", lambda: earlier)
    assert "2 URLs are in the future" in faults(crawl)


def test_a_backup_restores_the_crawl_and_one_that_is_copied_over_it_is_refused(crawl, tmp_path):
    backup, then = tmp_path / "backups/monday", (crawl.records(), crawl.sql("from pages order by url"))
    nutch("backup", crawl.root, backup)
    assert "already exists" in failure("backup", crawl.root, backup)
    assert "outside each other" in failure("backup", crawl.root, crawl.root / "copy")
    assert "is not a crawl" in failure("restore", backup, tmp_path / "seeds.txt")
    crawl.web[A] = page(text="second")
    crawl.refetch()
    with CrawlDb.write(crawl.folder.crawldb):
        assert "is locked" in failure("backup", crawl.root, tmp_path / "other")
        assert "is locked" in failure("restore", backup, crawl.root)
    time.sleep(0.15)
    shutil.copytree(backup, crawl.root, dirs_exist_ok=True)
    assert "nothing has been restored" in faults(crawl)
    assert "nutchscrapy restore" in failure("generate", crawl.root / "crawldb", crawl.root / "segments")
    nutch("restore", backup, crawl.root)
    assert (crawl.records(), crawl.sql("from pages order by url")) == then
    assert len(list(tmp_path.glob("crawl.replaced-*"))) == 1
    assert crawl.refetch()
