"""Real Solr, OpenSearch and Elasticsearch, and the built-in search beside them."""

from urllib.parse import quote

import pytest

from nutchscrapy.index.search import Searcher
from tests.cli.running import nutch
from tests.commands import nutchscrapy
from tests.index.memory import article, crawl, update
from tests.searchservers import PASSWORD
from tests.steps.bench import A, B, C, moved
from tests.webserver import Reply

LONG = C + "long/" + "x" * 600
ODD = C + "a+b%20c/(d):e,%7Bf%7D?g=h&i"


@pytest.fixture(params=["solr", "opensearch"])
def server(request):
    return request.getfixturevalue(request.param)


def test_every_index_mirrors_a_changing_crawl(bench, solr, opensearch):
    urls = {solr: solr.new_index(), opensearch: opensearch.new_index()}

    def check(expected):
        for target in ("local", *urls.values()):
            assert update(bench, target).documents == len(expected)
        for server, url in urls.items():
            assert {
                key: each["content"].split()[0] for key, each in server.documents(url).items()
            } == expected
        searcher = Searcher(bench.root)
        assert searcher.search("type:html").total == len(expected)
        for url, word in expected.items():
            assert url in [hit.url for hit in searcher.search(word).hits]

    def linked_as(word):
        found = [set(server.documents(url, f"anchor:{word}")) for server, url in urls.items()]
        return [*found, {hit.url for hit in Searcher(bench.root).search(word).hits} - {A}]

    names = ("changes", "moves", "vanishes", "copies", "hides", "fails")
    changes, moves, vanishes, copies, hides, fails = (B + name for name in names)
    expected = {B + name: name for name in names} | {LONG: "lengthy", C + "best": "original"}
    bench.inject(f"{C}best\tnutch.score=5")
    crawl(
        bench, {url: article(word) for url, word in expected.items()} | {A: article("home", {fails: "apple"})}
    )
    check(expected := expected | {A: "home"})
    assert linked_as("apple") == [{fails}] * 3

    bench.web |= {
        A: article("home", {fails: "pear"}),
        changes: article("different"),
        moves: moved(B + "new"),
        B + "new": article("moves"),
        vanishes: Reply(404),
        LONG: Reply(410),
        copies: article("original"),
        hides: article("hides", head="<meta name=robots content=noindex>"),
        fails: Reply(503),
    }
    bench.refetch()
    expected = {A: "home", changes: "different", B + "new": "moves", fails: "fails"}
    check(expected | {C + "best": "original"})
    assert (linked_as("apple"), linked_as("pear")) == ([set()] * 3, [{fails}] * 3)

    bench.web[C + "best"] = Reply(404)
    bench.round(add_days=100, condition=f"url = '{C}best'")
    check(expected | {copies: "original"})


def test_a_lost_index_is_filled_again_even_if_another_crawl_hides_the_loss(bench, server, tmp_path):
    url, other = server.new_index(), type(bench)(tmp_path / "other")
    crawl(bench, {ODD: article("one")})
    crawl(other, {A: article("two"), B: article("three")})
    assert [update(bench, url).added, update(bench, url).added] == [1, 0]
    server.empty(url)
    assert update(bench, url).added == 1
    server.empty(url)
    assert [update(other, url).added, update(bench, url).added] == [2, 1]
    assert len(server.documents(url)) == 3
    other.job.close()


def length_from_text(document, page):
    return document | {"contentLength": page.text.strip()}


def test_a_refused_document_holds_up_no_other_and_is_tried_again(bench, server):
    bench.configure(indexing_filters=(f"{__name__}.length_from_text",))
    _check_refusal(bench, server, server.new_index())


def test_solr_refusals_inside_a_success(bench, solr):
    chain = """<updateRequestProcessorChain default="true">
        <processor class="solr.TolerantUpdateProcessorFactory"/>
        <processor class="solr.RunUpdateProcessorFactory"/></updateRequestProcessorChain></config>"""
    bench.configure(indexing_filters=(f"{__name__}.length_from_text",))
    _check_refusal(bench, solr, solr.new_index(lambda _, text: text.replace("</config>", chain)))


def _check_refusal(bench, server, url):
    crawl(bench, {A: article("1"), B: article("many"), C: article("3")})
    for added in (2, 0):
        result = update(bench, url)
        assert (result.added, result.refused, set(server.documents(url))) == (added, 1, {A, C})
        assert result.refusal.startswith(B) and "contentLength" in result.refusal


def test_the_solr_commands_with_nutch_1_6s_mapping(bench, solr, tmp_path):
    def run(*arguments):
        return nutchscrapy(*arguments, cwd=tmp_path).stderr

    (tmp_path / "conf").mkdir()
    (tmp_path / "conf" / "solrindex-mapping.xml").write_text("""<mapping><fields>
        <field dest="body" source="content"/><field dest="id" source="url"/>
        <copyField source="url" dest="url"/>
        </fields><uniqueKey>id</uniqueKey></mapping>""")
    url = solr.new_index()
    bench.inject(f"{C}\tnutch.score=4")
    crawl(bench, {A: article("one", {B: "to b"}), B: article("same"), C: article("same")})
    bench.invertlinks()
    arguments = ("solrindex", url, "crawl/crawldb", "crawl/linkdb", "-dir", "crawl/segments")
    arguments += ("-Ddeduplication.group.mode=host",)
    assert "3 sent" in run(*arguments, "-noCommit")
    assert solr.documents(url) == {}
    assert "0 sent" in run(*arguments)
    found = solr.documents(url)[B]
    assert (found["url"], found["anchor"], found["body"][0].strip(), "content" in found) == (
        B,
        ["to b"],
        "same",
        False,
    )
    assert "1 document deleted" in run("solrdedup", url)
    assert set(solr.documents(url)) == {A, C}
    bench.web[A] = Reply(404)
    bench.refetch()
    run("solrclean", "crawl/crawldb", url)
    assert set(solr.documents(url)) == {C}
    missing = nutchscrapy("solrindex", url + "x", "crawl", cwd=tmp_path, check=False)
    assert (missing.returncode, "there is no Solr core there" in missing.stderr) == (255, True)


def test_indexchecker_shows_and_sends_a_document(web, opensearch, tmp_path):
    url, page = opensearch.new_index(), web.site().page("/", article("word " * 50, title="Home").body)
    more = ("-Dplugin.includes=protocol-http|parse-html|index-(basic|metadata)", "-Dindex.db.md=team")
    shown = nutchscrapy("indexchecker", *more, "-md", "team=red", "-doIndex", "-to", url, page, cwd=tmp_path)
    assert "team :\tred\n" in shown.stdout
    assert opensearch.documents(url)[page]["content"].count("word") == 50


def check_credentials(bench, server, url, ways):
    """Each way to give the right credentials sends a change, and wrong or missing ones are named."""
    crawl(bench, {A: article("one"), ODD: article("two"), LONG: article("three")})
    for target, advice in [(url, "it wants credentials"), (url.replace("//", "//admin:no@"), "check the")]:
        assert advice in nutch("index", bench.root, "-to", target, status=255).stderr
    for number, arguments in enumerate(ways):
        bench.web |= {A: article(f"way{number}"), LONG: Reply(410)}
        if number:
            bench.round(add_days=100)
        ran = nutch("index", bench.root, "-to", *arguments)
        assert "p@ss" not in ran.stderr and "p%40ss" not in ran.stderr
        documents = server.documents(url)
        assert set(documents) == ({A, ODD} if number else {A, ODD, LONG})
        assert documents[A]["content"].split()[0] == (f"way{number}" if number else "one")


def with_password(url, user):
    return url.replace("//", f"//{user}:{quote(PASSWORD, safe='')}@")


def test_solr_with_authentication(bench, solr):
    def require_password(is_required):
        solr.ask("POST", "/solr/admin/authentication", {"set-property": {"blockUnknown": is_required}})

    url, properties = solr.new_index(), ["-Dsolr.auth.username=admin", f"-Dsolr.auth.password={PASSWORD}"]
    require_password(True)
    try:
        check_credentials(bench, solr, url, [[with_password(url, "admin")], [url, *properties]])
    finally:
        require_password(False)


@pytest.mark.slow
def test_elasticsearch_with_the_documented_privileges(bench, elasticsearch):
    url, properties = (
        elasticsearch.new_index(),
        ["-Delastic.username=crawler", f"-Delastic.password={PASSWORD}"],
    )
    check_credentials(bench, elasticsearch, url, [[with_password(url, "crawler")], [url, *properties]])


@pytest.mark.slow
def test_elasticsearch_refuses_one_document_and_takes_the_others(bench, elasticsearch):
    bench.configure(indexing_filters=(f"{__name__}.length_from_text",))
    _check_refusal(bench, elasticsearch, with_password(elasticsearch.new_index(), "admin"))
