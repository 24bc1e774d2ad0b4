"""Nutch's tutorial, typed as its readers type it."""

from collections import Counter
from pathlib import Path

from nutchscrapy.store.files import Folder
from tests import commands
from tests.cli.running import nutch


def anchors(links):
    return "".join(f'<a href="{url}">{text}</a>' for url, text in links)


def test_the_tutorial_replays_step_by_step(web):
    replay(web, Folder(Path()), lambda path: Path(path).read_bytes())


def replay(web, root, cat):
    """Everything is kept below `root`. `cat` gives the bytes of a dump."""

    def text_of(name):
        return cat(str(root / name)).decode()

    seeds, crawldb, linkdb = root / "urldir", root / "data/crawldb", root / "data/linkdb"
    segments = root / "data/segments"
    blog, portal, elsewhere = web.site(), web.site(), web.site()
    posts = [(f"/post/{number}", f"文章 {number}") for number in range(54)]
    blog_links = [*posts, *posts[:2], (elsewhere.url("/docs"), "中文文档")]
    portal_links = [*((f"/topic/{number}", "话题") for number in range(7)), (elsewhere.url("/news"), "新闻")]
    seeds.make()
    seeds.replace("one", blog.page("/", anchors(blog_links)).encode())
    seeds.replace("two", portal.page("/", anchors(portal_links)).encode())

    assert nutch("inject", crawldb, seeds).stdout.splitlines() == [
        "Injector: Total urls rejected by filters: 0",
        "Injector: Total urls injected after normalization and filtering: 2 (unique URLs: 2)",
        "Injector: Total urls injected but already in CrawlDb: 0",
        "Injector: Total new urls injected: 2",
    ]
    nutch("readdb", crawldb, "-dump", root / "tmp/a/crawldb_dump")
    assert text_of("tmp/a/crawldb_dump/part-r-00000").count("Status: 1 (db_unfetched)") == 2

    generated = nutch("generate", crawldb, segments).stdout
    (segment,) = (segments / name for name in segments.names())
    assert generated == f"Generator: segment: {segment}\n"
    pasted = ["-nocontent", "-nofetch", "-noparse", "-noparsedata", "–noparsetext"]
    nutch("readseg", "-dump", segment, root / "tmp/seg", *pasted)
    assert text_of("tmp/seg/dump").count("_ngt_=") == 2

    commands.nutchscrapy("fetch", segment, "-D", "fetcher.server.delay=0", cwd=Path())
    nutch("parse", segment)
    nutch("readseg", "-dump", segment, root / "tmp/all")
    lines = Counter(text_of("tmp/all/dump").splitlines())
    assert (lines["Status: 33 (fetch_success)"], lines["Status: 67 (linked)"]) == (2, 65)
    assert (lines["Score: 0.01754386"], lines["Score: 0.125"]) == (57, 8)
    assert (lines["Outlinks: 57"], lines["Outlinks: 8"]) == (1, 1)

    nutch("updatedb", crawldb, "-dir", segments)
    assert {
        "TOTAL urls:\t65",
        "status 1 (db_unfetched):\t63",
        "status 2 (db_fetched):\t2",
        "max score:\t1.0",
    } <= set(nutch("readdb", crawldb, "-stats").stdout.splitlines())

    nutch("invertlinks", linkdb, "-dir", segments)
    nutch("readlinkdb", linkdb, "-dump", root / "tmp/linkdb_dump")
    assert text_of("tmp/linkdb_dump/part-r-00000") == (
        f"{elsewhere.url('/docs')}\tInlinks:\n fromUrl: {blog.url()} anchor: 中文文档 metadata: \n\n"
        f"{elsewhere.url('/news')}\tInlinks:\n fromUrl: {portal.url()} anchor: 新闻 metadata: \n\n"
    )


def test_the_one_line_crawl(web, tmp_path):
    site = web.site()
    for page in range(20):
        site.page(f"/{page}", anchors((f"/{other}", "link") for other in range(20)))
    Path("urldir").mkdir()
    Path("urldir/seeds").write_text(site.url("/0"))
    Path("elsewhere").mkdir()
    Path("elsewhere/regex-urlfilter.txt").write_text("-/1$\n+.\n")
    line = "crawl urldir -dir data -depth 3 -topN 5 -threads 10 -s DOWNLOAD_DELAY=0 -conf elsewhere"
    commands.nutchscrapy(*line.split(), cwd=tmp_path)
    assert len(site.paths()) == 11
    assert commands.rows("data", "select count(*) from crawldb") == [(19,)]
