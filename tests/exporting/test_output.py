import subprocess
import sys
from contextlib import closing

import pytest

from nutchscrapy.store.files import Folder
from tests.cli.running import failure, nutch
from tests.daskcluster import DaskCluster
from tests.exporting.reading import bodies, crawled, dumped, export, jsonl, markdown, warc
from tests.steps.bench import A, files_in, page

WEB = {f"{A}{number}": page(text=f"This is the page that has the number {number}.") for number in range(5)}
BODIES = {url: reply.body.encode() for url, reply in WEB.items()}
# The process dies as it writes the second shard's page.
DYING = """
import os, sys
from nutchscrapy.cli.main import main
from nutchscrapy.exporting import formats
calls = iter([formats._lines, lambda *_: os._exit(9)])
formats._lines = lambda *given: next(calls)(*given)
main(sys.argv[1:])
"""


@pytest.fixture
def crawl(bench):
    crawled(bench, WEB)
    return bench.root


def test_only_a_new_or_empty_folder_is_written(crawl, tmp_path):
    (out := tmp_path / "out").mkdir(0o700)
    assert "-where" in failure("export", crawl, out, "-where", "nothing")
    assert out.is_dir()
    nutch("export", crawl, out)
    assert out.stat().st_mode & 0o777 == 0o700
    before = files_in(tmp_path)
    for target in (out, out / "part-00000.jsonl", crawl):
        assert "already exists" in failure("export", crawl, target)
        assert "already exists" in failure("warc", target, "-dir", crawl / "segments")
        assert "already exists" in failure("dump", "-segment", crawl / "segments", "-outputDir", target)
    assert files_in(tmp_path) == before


def test_an_empty_folder_is_filled_where_it_stands(crawl, tmp_path, monkeypatch):
    for name in ("here", "volume"):
        (tmp_path / name).mkdir()
    (tmp_path / "link").symlink_to("volume")
    monkeypatch.chdir(tmp_path / "here")
    for name, given in (("here", "."), ("volume", "../link")):
        inode = (tmp_path / name).stat().st_ino
        nutch("export", crawl, given)
        assert len(jsonl(tmp_path / name)) == len(WEB) and (tmp_path / name).stat().st_ino == inode


def test_a_kill_leaves_no_output_and_no_half_shard(crawl, tmp_path):
    command = [sys.executable, "-c", DYING, "export", crawl, tmp_path / "out", "-shardSize", "2"]
    assert subprocess.run(command, cwd=tmp_path, check=False).returncode == 9
    assert not (tmp_path / "out").exists()
    assert [path.read_text().count("\n") for path in tmp_path.rglob("*.jsonl")] == [2]
    nutch("export", crawl, tmp_path / "out")


def test_a_damaged_segment_is_named_and_nothing_is_written(crawl, tmp_path):
    (path,) = crawl.glob("segments/*/fetch-*")
    path.write_bytes(path.read_bytes()[:99] + b"?" + path.read_bytes()[100:])
    assert f"{path} is damaged" in failure("export", crawl, tmp_path / "out", "-format", "warc")
    assert not (tmp_path / "out").exists()


def test_every_command_works_on_dask_and_s3(bench, crawl, s3, tmp_path):
    for name, data in files_in(crawl).items():
        if not name.endswith(".lock"):
            s3.put(f"{s3.url}/crawl/{name}", data)

    def ran(*command):
        """The output, on disk."""
        name = f"out{len(list(tmp_path.iterdir()))}"
        out = f"{root}/{name}"
        nutch(*(out if word == "OUT" else word for word in command), "-D", "export.shard.pages=2", *flags)
        if root == s3.url:
            assert "already exists" in failure(*(out if word == "OUT" else word for word in command))
            keys = s3.keys(out)
            assert keys.pop("_SUCCESS") == 0
            for key in keys:
                (path := tmp_path / name / key).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(Folder(out).read(key).replace(s3.url.encode(), bytes(tmp_path)))
        return tmp_path / name

    looped = jsonl(export(bench, "-with", "language")[0])
    with closing(DaskCluster(tmp_path / "dask", 1)) as cluster:
        on_dask = ["-D", f"step.dask.scheduler={cluster.address}"]
        for root, flags in [(s3.url, []), (s3.url, on_dask), (tmp_path, on_dask)]:  # noqa: B007
            exporting = ("export", f"{root}/crawl", "OUT")
            assert jsonl(ran(*exporting, "-where", "language = 'en'", "-with", "language")) == looped
            assert bodies(ran(*exporting, "-format", "parquet", "-with", "body"), "parquet") == BODIES
            assert set(markdown(ran(*exporting, "-format", "markdown"))) == set(WEB)
            chunks = ran(*exporting, "-chunks")
            assert jsonl(chunks) == jsonl(export(bench, "-chunks")[0]) != []
            assert jsonl(ran(*exporting, "-chunks", "-since", f"{root}/{chunks.name}")) == []
            records = warc(ran("warc", "OUT", "-dir", f"{root}/crawl/segments"))
            assert {record.url: record.payload for record in records} == BODIES
            files = dumped(ran("dump", "-segment", f"{root}/crawl/segments", "-outputDir", "OUT"))
            assert {url: path.read_bytes() for url, path in files.items()} == BODIES
