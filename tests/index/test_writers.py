"""Servers that are busy, down or locked; CSV files; and how a user names an index."""

import base64
import csv
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from nutchscrapy.config import Config
from nutchscrapy.errors import InputError
from nutchscrapy.index.extension_points import WriterError
from nutchscrapy.index.targets import configured_destinations, named_destination
from nutchscrapy.index.update import check_target
from nutchscrapy.index.writers import server as writers
from tests.cli.running import failure
from tests.commands import nutchscrapy
from tests.index.memory import article, crawl, update
from tests.steps.bench import A, B, files_in
from tests.webserver import Reply

WRITERS = """<writers xmlns="http://lucene.apache.org/nutch">
  <writer id="one" class="org.apache.nutch.indexwriter.solr.SolrIndexWriter"><parameters>
    <param name="url" value="http://localhost:8983/solr/nutch"/><param name="auth" value="false"/>
    <param name="username" value="username"/><param name="password" value="password"/></parameters></writer>
  <writer id="two" class="org.apache.nutch.indexwriter.kafka.KafkaIndexWriter"/>
  <writer id="three" class="org.apache.nutch.indexwriter.elastic.ElasticIndexWriter"><parameters>
    <param name="host" value="localhost"/><param name="index" value="web"/></parameters></writer>
  <writer id="four" class="org.apache.nutch.indexwriter.csv.CSVIndexWriter">
    <parameters><param name="fields" value="id,name,search,content"/>
      <param name="separator" value=";"/></parameters>
    <mapping><copy><field source="title" dest="title,search"/><field source="host" dest="search"/></copy>
      <rename><field source="title" dest="name"/></rename><remove><field source="content"/></remove></mapping>
  </writer></writers>"""


class Elastic(BaseHTTPRequestHandler):
    """Answers as Elasticsearch does, after the troubles in `server.script`."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        state, status, answer = self.server, 200, {"count": len(self.server.ids), "found": True}
        state.credentials.add(self.headers.get("Authorization"))
        if self.path.endswith("/_bulk"):
            ids = [json.loads(line)["index"]["_id"] for line in body.splitlines()[::2]]
            trouble = state.script.pop(0) if state.script else None
            items = [{"status": 201} for _ in ids]
            if trouble == "item":
                items[0] = {"status": 429, "error": {"type": "es_rejected_execution_exception"}}
            elif trouble:
                status, items = trouble, []
            state.ids += [url for url, item in zip(ids, items, strict=False) if item["status"] == 201]
            answer = {"items": [{"index": item} for item in items]}
        self.send_response(status)
        self.send_header("Retry-After", "2" if status == 429 else "")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def elastic(*script):
    with HTTPServer(("127.0.0.1", 0), Elastic) as server:
        server.script, server.ids, server.credentials = list(script), [], set()
        server.url = f"http://127.0.0.1:{server.server_port}/web"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def crawled(bench):
    crawl(bench, {A: article('=1+1, "x"'), B: article("two", title="Bee")})
    return bench


@pytest.fixture
def pauses(monkeypatch):
    slept = []
    monkeypatch.setattr(writers.time, "sleep", slept.append)
    return slept


def test_a_busy_server_is_waited_for(crawled, pauses):
    with elastic(429, 503, 413, "item") as server:
        assert update(crawled, server.url).added == 2
    assert sorted(server.ids) == [A, B]
    assert [pause for pause in pauses if pause] == [2, 0.2, 0.1]


def test_a_server_that_fails_loses_nothing(crawled, pauses):
    with elastic(401, *[503] * 9) as server:
        for problem in ("401.*wants credentials", "503"):
            with pytest.raises(WriterError, match=problem):
                update(crawled, server.url)
        assert update(crawled, server.url).added == 2
    with pytest.raises(WriterError, match="Connection refused"):
        update(crawled, server.url)


def test_credentials_are_sent_but_never_shown_or_stored(crawled):
    with elastic() as server:
        result = update(crawled, server.url.replace("//", "//me:s%40cret@"))
        assert server.credentials == {"Basic " + base64.b64encode(b"me:s@cret").decode()}
        crawled.configure(elastic_api_key="a2V5")
        assert update(crawled, server.url).added == 0
        assert "ApiKey a2V5" in server.credentials
    assert "cret" not in str(result)
    assert not any(b"cret" in data for data in files_in(crawled.root).values())


def test_a_csv_file_mirrors_the_crawl_and_holds_no_formula(crawled, tmp_path):
    def written():
        update(crawled, str(path))
        return sorted(
            [url, title, text.strip()] for url, title, text in csv.reader(path.read_text().splitlines(True))
        )

    path, header = tmp_path / "out" / "pages.csv", ["id", "title", "content"]
    assert written() == [[A, "", '\'=1+1, "x"'], [B, "Bee", "Bee\ntwo"], header]
    crawled.web[A] = Reply(404)
    crawled.refetch()
    assert written() == [[B, "Bee", "Bee\ntwo"], header]
    path.unlink()
    assert (len(written()), list(path.parent.iterdir())) == (2, [path])


@pytest.mark.parametrize(
    ("params", "problem"),
    [("feilds=id", "did you mean fields"), ('separator="', "must differ"), ("charset=base64", "no charset")],
)
def test_a_csv_parameter_that_cannot_work_is_refused(crawled, tmp_path, params, problem):
    assert problem in failure("index", crawled.root, "-to", tmp_path / "pages.csv", "-params", params)


def test_index_writers_xml(crawled, tmp_path):
    (conf := tmp_path / "conf").mkdir()
    (conf / "index-writers.xml").write_text(WRITERS)
    [solr] = configured_destinations(Config(conf))
    assert (solr.location, "password" in solr.parameters) == ("http://localhost:8983/solr/nutch", False)
    [chosen] = configured_destinations(Config(conf, plugin_includes="indexer-opensearch-1x"))
    assert chosen.location == "http://localhost:9200/web"
    with pytest.raises(InputError, match=r"index-writers.xml:5: .*Kafka.* is not supported"):
        named_destination(Config(conf), "two")
    nutchscrapy("index", "crawl", "-Dplugin.includes=index-basic|indexer-csv", cwd=tmp_path)
    assert f"{B};Bee;Bee|b.example;" in (tmp_path / "csvindexwriter" / "nutch.csv").read_text().splitlines()


def test_only_the_named_segment_is_added_but_in_its_newest_version(crawled, tmp_path):
    [first] = (crawled.root / "segments").iterdir()
    crawled.web |= {B: article("newer"), B + "more": article("more")}
    crawled.inject(B + "more")
    crawled.refetch()
    fields = ("-params", "fields=id,binaryContent&header=false", "-addBinaryContent", "-base64")
    nutchscrapy("index", "crawl/crawldb", first, "-to", "a.csv", *fields, cwd=tmp_path)
    found = dict(csv.reader((tmp_path / "a.csv").read_text().splitlines()))
    assert {url: base64.b64decode(body).decode() for url, body in found.items()} == {
        url: crawled.web[url].body for url in (A, B)
    }
    rules = ("-Durlfilter.regex.rules=-a.example\n+.", "-Durlnormalizer.hosts.rules=b.example z.example")
    rules += ("-Durl.normalizers=urlnormalizer-host", "-filter", "-normalize", "-params", "fields=id")
    nutchscrapy("index", "-nocrawldb", "-dir", "crawl/segments", "-to", "a.csv", *rules, cwd=tmp_path)
    assert sorted((tmp_path / "a.csv").read_text().split()) == [
        "http://z.example/",
        "http://z.example/more",
        "id",
    ]


@pytest.mark.parametrize(
    ("typed", "writer", "location"),
    [
        ("HTTP://LocalHost:8983/solr/nutch/", "indexer-solr", "http://localhost:8983/solr/nutch"),
        ("http://localhost:8983/solr/#/nutch/query", "indexer-solr", "http://localhost:8983/solr/nutch"),
        ("solr:https://localhost/core", "indexer-solr", "https://localhost/core"),
        ("http://localhost:9200", "indexer-elastic", "http://localhost:9200/nutch"),
        ("http://solr/web", "indexer-elastic", "http://solr/web"),
    ],
)
def test_targets(typed, writer, location):
    found = named_destination(Config(), typed)
    assert (found.writer, found.location) == (writer, location)


@pytest.mark.parametrize(
    ("typed", "problem"),
    [
        ("locl", "did you mean local"),
        ("me:secret@localhost:9200", "is not an index"),
        ("127.0.0.1:8983/solr/nutch", "is not an index"),
        ("http://me:secret@localhost:8983/solr", "names no Solr core"),
        ("http://me:se/cret@localhost/web", "percent-encoded"),
        ("solr:localhost", "must be like"),
        ("no.such.Writer", "cannot load"),
    ],
)
def test_bad_targets(typed, problem):
    with pytest.raises(InputError, match=problem) as caught:
        check_target(Config(), typed)
    assert "cret" not in str(caught.value)
