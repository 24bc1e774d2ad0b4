import random
import socket
from collections import Counter

import pytest

from nutchscrapy import clock
from nutchscrapy.config import Config
from nutchscrapy.status import Status
from nutchscrapy.steps.host_stats import update
from nutchscrapy.steps.hostdb import remember_servers
from nutchscrapy.steps.seeds import SeedReport, read_seeds
from nutchscrapy.store import schemas, table
from nutchscrapy.store.table import HostDb
from nutchscrapy.urls.rules import UrlRules
from tests.cli.running import failure, nutch
from tests.hosts.crawldbs import write_crawldb
from tests.shared import NUTCH, load, needs_nutch_files
from tests.steps.bench import Bench, moved, page
from tests.webserver import Reply

SHOP, BLOG, OLD = "http://shop.example.co.uk/", "https://blog.example.co.uk/", "http://old.example.org/"
UPDATE = ("updatehostdb", "-hostdb", "crawl/hostdb")
COUNT = (*UPDATE, "-crawldb", "crawl/crawldb")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def crawl(tmp_path):
    web = {
        SHOP: page(SHOP + "next", BLOG, BLOG + "new"),
        SHOP + "list.txt": Reply(headers={"Content-Type": "text/plain"}, body="list"),
        SHOP + "busy": Reply(500),
        BLOG: page(SHOP),
        OLD: moved(SHOP),
    }
    bench = Bench(tmp_path / "crawl", web)
    bench.inject(*web, SHOP + "lost")
    bench.round()
    bench.invertlinks()
    yield bench
    bench.job.close()


def written(*line):
    nutch(*line)
    with open("out/part-r-00000") as file:  # noqa: PTH123
        return file.read()


def records(*flags):
    header, *lines = nutch("readhostdb", "crawl/hostdb", *flags).stdout.splitlines()
    rows = (dict(zip(header.split("\t"), line.split("\t"), strict=True)) for line in lines)
    return {row["hostname"]: row for row in rows}


def column(name):
    return {host: row[name] for host, row in records().items()}


@needs_nutch_files
@pytest.mark.parametrize("mode", ["host", "domain"])
def test_domainstats_is_nutchs(tmp_path, mode):
    known = load("oracle/crawldb-dedup.json")
    write_crawldb("db", [{"url": url, "status": Status.named(row["status"])} for url, row in known.items()])
    assert (
        written("domainstats", "db", "out", mode)
        == (NUTCH / f"oracle/text/domainstats-{mode}.txt").read_text()
    )
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["part-r-00000"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("domainstats crawl/crawldb out domain 2", "3 FETCHED|5 NOT_FETCHED|3 example.co.uk"),
        ("domainstats crawl/crawldb/current out suffix", "3 FETCHED|5 NOT_FETCHED|3 co.uk"),
        ("domainstats crawl/crawldb,crawl/crawldb out tld", "6 FETCHED|10 NOT_FETCHED|6 uk"),
        ("protocolstats crawl/crawldb out", "3 200|1 301|1 404|1 500|2 UNFETCHED"),
        (
            "crawlcomplete -inputDirs crawl/crawldb -outputDir out -mode domain",
            "3 example.co.uk FETCHED|4 example.co.uk UNFETCHED|1 example.org UNFETCHED",
        ),
    ],
)
def test_counts(crawl, line, expected):
    assert written(*line.split()).splitlines() == [each.replace(" ", "\t", 1) for each in expected.split("|")]
    assert "already exists" in failure(*line.split())


def test_a_record_has_nutchs_layout_and_the_view_agrees(crawl, tmp_path):
    nutch("updatehostdb", "-crawlId", "crawl", "-linkDb")
    shop = nutch("readhostdb", "crawl/hostdb", "-get", "Shop.Example.co.uk").stdout.rstrip("\n").split("\t")
    assert shop[:11] == ["2", "2", "1", "0", "0", "0", "5", "0", "1", "1", "0.0"]
    assert shop[12:] == [SHOP, "Content-Type.text/html:1|||Content-Type.text/plain:1|||"]
    assert nutch("readhostdb", SHOP).stdout == "\t".join(["shop.example.co.uk", *shop]) + "\n"
    nutch(
        "readhostdb",
        "crawl/hostdb",
        "out",
        "-dumpHomepages",
        "-expr",
        "ok == 1 || !(redirs < 1) && gone != 1",
    )
    assert (tmp_path / "out/part-m-00000").read_text() == f"{BLOG}\n{SHOP}\n"
    assert crawl.sql("select records, inlinks, outlinks from hostdb where host like 'shop%'") == [
        (5, {"blog.example.co.uk": 1}, {"blog.example.co.uk": 2})
    ]


def test_what_the_user_gave_outlasts_a_recount(crawl, tmp_path):
    (tmp_path / "top").write_text("host,score\r\nSHOP.example.co.uk,2.5\r\nnew.example,7\r\n", "utf-8-sig")
    nutch(*UPDATE, "-tophosts", "top")
    (tmp_path / "hosts").write_text("https://new.example/x\tteam=a\tnote=1\nother.example\tnutch.score=3\n")
    nutch("hostinject", "hosts", "-crawlId", "crawl")
    (tmp_path / "hosts").write_text("new.example\tteam=b\nnew.example\tteam=c\n")
    nutch("hostinject", "crawl/hostdb", "hosts")
    nutch(*COUNT)
    nutch(*COUNT)
    found = records("-expr", "score > 0")
    assert {host: (row["score"], row["numRecords"]) for host, row in found.items()} == {
        "new.example": ("7.0", "0"),
        "other.example": ("3.0", "0"),
        "shop.example.co.uk": ("2.5", "5"),
    }
    assert sorted(found["new.example"]["metadata"].split("|||")) == ["", "note:1", "team:c"]


@pytest.mark.parametrize(
    "text",
    [
        "a.example\t1.5\nmünchen.example\t20\n",
        "a.example 1.5\r\n\r\nmu\u0308nchen.example  2e1\t\r\n",
        'Top hosts\n"a.example";"1,5"\n"münchen.example";"20"\n',
        "score,note,host\n1.5,x,a.example\n20,y,münchen.example\n",
    ],
)
def test_top_hosts_as_people_save_them(tmp_path, text):
    (tmp_path / "top").write_text(text, "utf-16")
    nutch(*UPDATE, "-tophosts", "top")
    assert column("score") == {"a.example": "1.5", "xn--mnchen-3ya.example": "20.0"}


@pytest.mark.parametrize("bare_scores", [False, True])
def test_items_read_as_columns_are_those_read_line_by_line(monkeypatch, bare_scores):
    rng, rules = random.Random(3), UrlRules.from_config(Config())
    starts = ["a.example", "http://b.example/x", "c.txt", "d example", "# e.example", "f.example "]
    items = [
        "k=v",
        "k=w",
        "j=a=b",
        "j=é f",
        "j=",
        "j=x ",
        "Cookie=c",
        "nutch.score=2",
        "_maxdepth_=3",
        "4.5",
        "",
    ]

    def read(lines):
        batches = read_seeds(["z.example", *lines], rules, SeedReport(), bare_scores=bare_scores)
        return [row for batch in batches for row in batch.to_pylist()]

    files = [
        ["z.example\tk=v"]
        + ["\t".join([rng.choice(starts), *rng.sample(items, rng.randrange(4))]) for _ in "1234"]
        for _ in range(60)
    ]
    found = list(map(read, files))
    for pattern in ("_CLEAN_URL", "_CLEAN_HOST"):
        monkeypatch.setattr(f"nutchscrapy.steps.seeds.read.{pattern}", "matches no line")
    assert found == list(map(read, files))


def test_a_score_that_is_no_number_is_reported(tmp_path):
    (tmp_path / "top").write_text("a.example\t1\nb.example\tn/a\n")
    assert "top:2: http://b.example/: nutch.score=n/a is ignored" in nutch(*UPDATE, "-tophosts", "top").stderr


def test_dropping_and_merging_hosts_leaves_the_fetchers_rows(crawl):
    paused = (OLD[:-1], "old.example.org", 1, 2**41, *[None] * (len(schemas.HOSTDB) - 4))
    with HostDb.write(crawl.folder.hostdb, create=True) as hostdb:
        remember_servers(crawl.job, hostdb, [paused])
    assert column("numRecords") == {"old.example.org": "0"}
    nutch(*COUNT, "-urlLimit", "2")
    assert column("numRecords") == {"blog.example.co.uk": "2", "shop.example.co.uk": "5"}
    assert crawl.sql("select host from hostdb where paused_until > now()") == [("old.example.org",)]
    rename = "<r><regex><pattern>//(blog|shop)\\.</pattern><substitution>//</substitution></regex></r>"
    rename = rename.replace("r>", "regex-normalize>")
    rules = ["-D", f"urlnormalizer.regex.rules={rename}", "-D", "urlfilter.regex.rules=+^https://example"]
    nutch(*COUNT, "-normalize", "-filter", *rules)
    assert column("numRecords") == {"example.co.uk": "7"}


def test_names_are_checked_only_on_request_and_when_due(tmp_path, monkeypatch):
    asked, real, now = Counter(), socket.getaddrinfo, [clock.now()]

    def look_up(host, *args, **kwargs):
        asked[host] += 1
        if host == "localhost":
            return real(host, *args, **kwargs)
        raise socket.gaierror(socket.EAI_AGAIN if "slow" in host else socket.EAI_NONAME, "")

    def checked(days, *flags):
        now[0] += days * clock.DAY
        asked.clear()
        nutch(*UPDATE, *flags)
        return sorted(name.removesuffix(".localhost") for name in asked)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    monkeypatch.setattr(clock, "now", lambda: now[0])
    (tmp_path / "top").write_text("localhost\ndead.localhost\nslow.localhost\n")
    assert checked(0, "-tophosts", "top") == checked(0, "-checkKnown", "-checkFailed") == []
    assert checked(0, "-checkNew") == ["dead", "localhost", "slow"]
    assert checked(0, "-checkAll") == ["slow"]
    assert checked(1, "-checkFailed") == ["dead"]
    assert checked(1, "-checkFailed", "-checkKnown") == ["localhost"]
    assert column("dnsFail") == {"dead.localhost": "2", "localhost": "0", "slow.localhost": "0"}
    assert checked(0, "-checkFailed", "-force") == ["dead"]
    assert list(records()) == ["localhost", "slow.localhost"]


def test_a_host_ends_at_a_query_whatever_the_normalisers(tmp_path):
    (tmp_path / "hosts").write_text("http://a.example?x=1\nhttp://b.example#top\n")
    nutch("hostinject", "-Dplugin.includes=urlnormalizer-pass", "crawl/hostdb", "hosts")
    assert list(records()) == ["a.example", "b.example"]


def test_injected_hosts_keep_their_records_as_the_census_grows_and_shrinks(tmp_path, monkeypatch):
    monkeypatch.setattr(update, "_PARTITION_HOSTS", 7)
    expected = {}
    for turn, numbers in enumerate([range(9), range(7, 11), range(10, 30), range(29, 31)]):
        hosts = [f"h{number}.example" for number in numbers]
        (tmp_path / "hosts").write_text("".join(f"{host}\tturn{turn}=yes\n" for host in hosts))
        nutch("hostinject", "crawl/hostdb", "hosts")
        expected |= {host: expected.get(host, "") + f"turn{turn}:yes|||" for host in hosts}
        assert column("metadata") == expected
    monkeypatch.setattr(update, "_PARTITION_HOSTS", 100)
    nutch(*UPDATE, "-normalize")
    assert column("metadata") == expected
    assert len(list(tmp_path.glob("crawl/hostdb/census-*"))) == 1


@pytest.mark.parametrize("seed", range(2))
def test_any_partitioning_gives_the_counts_of_a_loop(monkeypatch, seed):
    monkeypatch.setattr(table, "PARTITION_ROWS", 150)
    monkeypatch.setattr(update, "_PARTITION_HOSTS", 7)
    rng = random.Random(seed)
    statuses = [status for status in Status if status <= Status.DB_ORPHAN]
    rows = [
        {"url": f"http://h{rng.randrange(12)}.example/{n}", "status": rng.choice(statuses), "response_ms": n}
        for n in range(400)
    ]
    write_crawldb("crawl/crawldb", rows)
    nutch(*COUNT)
    nutch(*COUNT)
    found = records()
    assert len(found) == 12
    for host, record in found.items():
        own = [row for row in rows if f"//{host}/" in row["url"]]
        counts = Counter(row["status"] for row in own)
        names = ("unfetched", "fetched", "gone", "redirTemp", "redirPerm", "notModified")
        assert [int(record[name]) for name in names] == [counts[status] for status in statuses[:6]]
        times = sorted(row["response_ms"] for row in own if row["status"] in (2, 6))
        said = dict(each.split(":") for each in record["metadata"].split("|||")[:-1])
        spread = [float(said[f"{name}._rs_"]) for name in ("min", "pct50", "pct99", "max", "avg")]
        middle = times[(len(times) - 1) // 2]
        assert spread == pytest.approx([times[0], middle, times[-1], times[-1], sum(times) / len(times)])


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("domainstats crawl/crawldb out hosts", "must be one of host, domain"),
        ("domainstats nowhere out host", "there is no crawldb at nowhere"),
        ("crawlcomplete -inputDirs crawl/crawldb", "-outputDir is missing"),
        ("updatehostdb -hostdb nowhere", "there is no hostdb at nowhere"),
        ("updatehostdb -hostdb crawl/crawldb -crawldb crawl/crawldb", "is a crawldb, not a hostdb"),
        ("updatehostdb -crawlId crawl -D hostdb.percentiles=50,x", "whole numbers from 0 to 100"),
        ("readhostdb crawl/hostdb out -expr fetchd>1", "-expr must be a condition"),
        ("readhostdb crawl/hostdb -expr fetchd>1", "-expr must be a condition"),
        ("readhostdb crawl/hostdb -get b.example", "has no host 'b.example'"),
        ("hostinject missing.txt", "no such file"),
        ("sitemap crawl/crawldb", "give -sitemapUrls, -hostdb or both"),
    ],
)
def test_a_mistake_is_named_and_leaves_nothing(tmp_path, line, said):
    write_crawldb("crawl/crawldb", [{"url": SHOP, "status": 1}])
    nutch(*COUNT)
    assert said in failure(*line.split())
    assert [path.name for path in tmp_path.iterdir()] == ["crawl"]
