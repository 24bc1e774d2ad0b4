"""The indexing filters: Nutch's, and a user's."""

from datetime import UTC, datetime

import pytest

from nutchscrapy.config.objects import name_of
from nutchscrapy.errors import InputError
from nutchscrapy.plugins import PluginError
from tests.index.memory import article, crawl, held, update
from tests.steps.bench import A, B, C
from tests.webserver import Reply

ALL = "parse-(html|tika|metatags)|scoring-opic|index-.*|subcollection"
COLLECTIONS = """<subcollections>
  <subcollection><name>Docs</name><id>docs</id><whitelist>
    a.example
    b.example</whitelist><blacklist>/report</blacklist></subcollection>
  <subcollection><name>Bees</name><key>team</key><whitelist>b.example</whitelist><blacklist/></subcollection>
</subcollections>"""


def test_the_fields_of_each_filter(bench, tmp_path):
    (tmp_path / "subcollections.xml").write_text(COLLECTIONS)
    (tmp_path / "contenttype-mapping.txt").write_text("# types\nnotes\ttext/plain\n")
    bench.configure(
        conf_dir=tmp_path,
        plugin_includes=ALL,
        add_domain=True,
        map_types=True,
        max_title_length=5,
        index_db_keys=("owner",),
        index_content_keys=("X-Tags",),
        multivalued_fields=("X-Tags",),
        metadata_separator=",",
        static_fields="team:red green,origin:web",
    )
    head = '<meta name=keywords content=" a, b "><meta name=robots content=noarchive>'
    headers = {"Last-Modified": "Tue, 15 Nov 1994 08:12:31 GMT", "Content-Length": "12", "X-Tags": "x, y,"}
    attached = {
        "Content-Type": "text/plain",
        "Content-Disposition": 'attachment; filename="q.txt"',
        "Last-Modified": "0",
    }
    home, report = "http://www.a.example.com/a.example", B + "report"
    bench.inject(f"{home}\towner=Ann")
    crawl(
        bench,
        {
            home: article("te\ufffdxt", title="Éléphant", head=head, headers=headers),
            report: Reply(200, attached, " "),
        },
    )
    update(bench)
    then = datetime(1994, 11, 15, 8, 12, 31, tzinfo=UTC)
    first, second = held()[home], held()[report]
    assert first == {name: first[name] for name in ("segment", "digest", "tstamp")} | {
        "id": home,
        "url": home,
        "host": "www.a.example.com",
        "domain": "example.com",
        "boost": 1,
        "title": "Éléph",
        "content": "Éléphant\ntext",
        "cache": "content",
        "lastModified": then,
        "date": then,
        "contentLength": 12,
        "type": ["text/html", "text", "html"],
        "owner": ["Ann"],
        "metatag.keywords": ["a, b"],
        "X-Tags": ["x", "y"],
        "team": ["red", "green"],
        "origin": ["web"],
        "subcollection": ["Docs"],
    }
    assert (second["title"], second["type"], second["team"]) == ("q.txt", ["notes"], ["red", "green", "Bees"])
    assert (second["date"], second.keys() & {"lastModified", "subcollection"}) == (second["tstamp"], set())

    (tmp_path / "subcollections.xml").write_text(COLLECTIONS.replace("Docs", "Manuals"))
    update(bench)
    assert held()[home]["subcollection"] == ["Manuals"]
    (tmp_path / "subcollections.xml").write_text(COLLECTIONS.replace("<name>Bees</name>", ""))
    with pytest.raises(InputError, match=r"subcollections.xml:5: .*needs a <name>"):
        update(bench)


def test_an_anchor_counts_once_for_each_host(bench):
    links = {A: article("a", {C: "Sea"}), A + "2": article("a2", {C: "Sea"}), B: article("b", {C: "Sea"})}
    crawl(bench, links | {B + "2": article("b2", {C: "sea"}), C: article("c")})
    update(bench)
    assert held()[C]["anchor"] == ["Sea", "Sea", "sea"]
    bench.configure(distinct_anchors=True)
    update(bench)
    assert held()[C]["anchor"] == ["Sea"]


def no_print_views(document, page):
    return None if "print" in page.url + page.text else document | {"words": len(page.text.split())}


def test_a_filter_adds_and_discards_and_a_discarded_twin_keeps_out_no_page(bench):
    bench.configure(indexing_filters=(name_of(no_print_views),))
    bench.inject(f"{A}print\tnutch.score=9")
    crawl(bench, {A + "print": article("two words"), A: article("two words"), B: article("one")})
    crawl(bench, {f"{A}print/{number}": article("two words") for number in range(6)})
    bench.inject(*(f"{A}print/{number}\tnutch.score=3" for number in range(6)), update=True)
    update(bench)
    assert {url: each["words"] for url, each in held().items()} == {A: 2, B: 1}
    bench.web[B] = article("print")
    bench.refetch()
    result = update(bench)
    assert (result.added, result.deleted, set(held())) == (0, 1, {A})


@pytest.mark.parametrize(
    ("plugin", "problem"),
    [
        (lambda document, page: 1 / 0, r"test_fields.py line \d+\): ZeroDivisionError"),
        (lambda document, page: True, "returned bool"),
        (lambda document, page: document | {"id": "x"}, "id must stay"),
        (lambda document, page: document | {"deep": {"a": 1}}, "the field deep"),
    ],
)
def test_a_faulty_filter_is_named(bench, plugin, problem):
    bench.configure(indexing_filters=(name_of(plugin),))
    crawl(bench, {A: article("one")})
    with pytest.raises(PluginError, match=problem):
        update(bench)


def test_what_a_page_says_is_sent_and_a_new_footer_is_not(bench):
    def dated(footer, about="Tides"):
        head = f"<meta name=description content={about}>"
        return Reply(body=f"{head}<main><p>High water is at noon.</main><footer>Made {footer}</footer>")

    bench.configure(plugin_includes="parse-html|index-basic|page-fields")
    crawl(bench, {A: dated("Monday"), B: dated("Friday", "Ebb")})
    update(bench)
    assert (held()[A]["description"], held()[A]["main_text"]) == ("Tides", "High water is at noon.")
    bench.web.update({A: dated("Tuesday"), B: dated("Friday", "Flood")})
    bench.refetch()
    assert (update(bench).added, held()[B]["description"]) == (1, "Flood")
