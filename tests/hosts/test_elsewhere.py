"""On a Dask cluster and S3 together, the steps give what they give on one machine's disk."""

from contextlib import closing

from nutchscrapy.steps import executor
from nutchscrapy.steps.host_stats import update
from nutchscrapy.store import table
from nutchscrapy.store.files import Folder
from tests.cli.running import nutch
from tests.commands import nutchscrapy, rows
from tests.daskcluster import DaskCluster
from tests.hosts.crawldbs import write_crawldb
from tests.s3server import s3, s3_server  # noqa: F401
from tests.sitemaps.pages import entry, urlset


def test_dask_and_s3(s3, web, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setattr(table, "PARTITION_ROWS", 40)
    monkeypatch.setattr(executor, "LEAST_TASK_ROWS", 10)
    monkeypatch.setattr(update, "_PARTITION_HOSTS", 8)
    site = web.site()
    site.page("/sitemap.xml", urlset(entry(site.url("/old"), lastmod="2026-01-01"), site.url("/new")))
    known = [{"url": f"http://h{n % 7}.a{n % 2}.com/{n}", "status": 1 + n % 6} for n in range(60)]
    known.append({"url": site.url("/old"), "status": 2, "last_fetch_time": 1, "fetch_time": 2**42})
    (tmp_path / "top").write_text("h1.a1.com\t4\nlocalhost\t2\n")

    def results(root, *more):
        write_crawldb(f"{root}/crawl/crawldb", known)
        given = ("-sitemapUrls", site.url("/sitemap.xml"), "-s", "DOWNLOAD_DELAY=0")
        nutchscrapy("sitemap", f"{root}/crawl/crawldb", *given, *more, cwd=tmp_path)
        nutch("updatehostdb", "-crawlId", f"{root}/crawl", "-tophosts", tmp_path / "top", "-filter", *more)
        nutch("domainstats", f"{root}/crawl/crawldb", f"{root}/out", "domain", *more)
        nutch("readhostdb", f"{root}/crawl/hostdb", f"{root}/hosts")
        return (
            Folder(f"{root}/out").read("part-r-00000"),
            Folder(f"{root}/hosts").read("part-m-00000"),
            rows(f"{root}/crawl", "select url from crawldb where fetch_time <= now() order by url"),
        )

    expected = results(tmp_path / "disk")
    assert expected[2] == [(site.url("/new"),), (site.url("/old"),)] and expected[1].count(b"\n") == 17
    with closing(DaskCluster(tmp_path / "dask", 1)) as cluster:
        assert results(s3.url, "-D", f"step.dask.scheduler={cluster.address}") == expected
    assert [key.rpartition("out/")[2] for key in s3.keys(s3.url) if "out/" in key] == ["part-r-00000"]
