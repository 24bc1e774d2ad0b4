import pytest

from benchmarks.trap_sites import Author
from nutchscrapy.cli.main import main
from tests.index.conftest import _empty_memory  # noqa: F401
from tests.index.memory import held, update
from tests.steps.bench import A, B, Bench
from tests.webserver import Reply

words = Author(3).words
TEXT, TERMS = words(200, "text"), words(600, "terms")


def page(title, text, canonical="", **headers):
    link = f'<link rel="Canonical" href="{canonical}">' * bool(canonical)
    return Reply(headers=headers, body=f"<title>{title}</title>{link}<main><p>{text}</p></main>")


def marks(bench, *flags):
    if flags:
        assert not main(["dedup", str(bench.folder.crawldb), *filter(None, flags)])
    rows = bench.sql("select url, duplicate_of, duplicate_by from crawldb where status = 'db_duplicate'")
    return {url: (kept, by) for url, kept, by in rows}


def crawled(tmp_path, web):
    bench = Bench(tmp_path / "crawl", web)
    bench.inject(*web)
    bench.round()
    return bench


@pytest.fixture(autouse=True)
def _one_fetch_time(monkeypatch):
    monkeypatch.setattr("nutchscrapy.clock.now", lambda: 1_800_000_000_000)


def test_marks_last_until_a_page_changes_or_the_user_asks(tmp_path):
    original, copy = f"{A}a", f"{B}copy"
    web = {original: page("Kettles", TEXT), copy: page("Kettles (mirror)", f"A note. {TEXT[:-20]}")}
    bench = crawled(tmp_path, web | dict.fromkeys([f"{A}s", f"{A}same"], page("Short", "Hello")))
    exact = {f"{A}same": (f"{A}s", "signature")}
    both = exact | {copy: (original, "text")}
    assert marks(bench, "") == exact == marks(bench, "-near", "-group", "host")
    assert marks(bench, "-near") == both == marks(bench, "")
    bench.refetch()
    assert marks(bench, "") == both
    update(bench)
    assert set(held()) == {original, f"{A}s"}
    assert marks(bench, "-exact") == exact
    assert marks(bench, "-near") == both
    del bench.web[original]
    bench.refetch()
    update(bench)
    assert set(held()) == {copy, f"{A}s"}
    assert marks(bench, "") == exact


def test_pages_of_one_template_stay_apart(tmp_path):
    named = {f"{A}n{n}": page(f"Model {n}", f"{TEXT} {words(2, n)}") for n in range(3)}
    unnamed = {f"{B}u{n}": page("Shop", f"{TERMS} {words(8, n)}") for n in range(40)}
    assert marks(crawled(tmp_path, named | unnamed), "-near") == {}


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (page("Phone", f"{TEXT} $499"), page("Phone Pro", f"{TEXT} $599")),
        (page("Phone | Shop", TEXT), page("Phone Pro | Shop", f"{TEXT} more")),
        (page("Recall", f"{TEXT} Batch 4471"), page("Recall", f"{TEXT} Batch 4472")),
        (page("Recall", f"{TEXT} Batch KXQ"), page("Recall", f"{TEXT} Batch MRT")),
        (page("Recall", f"{TEXT} Best by 2027-01-03"), page("Recall", f"{TEXT} Best by 2027-02-03")),
        (page("Thread", TEXT), page("Thread", words(200, "page two"), f"{A}1")),
        (page("Thread", TEXT), page("Thread", "Thanks, that worked!", f"{A}1")),
        (page("Photo", f'{TEXT[:200]}<img src="/a.jpg">'), page("Photo", f'{TEXT[:200]}<img src="/b.jpg">')),
    ],
)
def test_pages_that_differ_in_what_matters_stay_apart(tmp_path, one, other):
    assert marks(crawled(tmp_path, {f"{A}1": one, f"{A}2": other}), "-near") == {}


def test_a_mark_ends_when_the_twin_changes(tmp_path):
    bench = crawled(tmp_path, {A: page("Kettles", TEXT), f"{B}copy": page("Kettles", f"A note. {TEXT}")})
    assert marks(bench, "-near") == {f"{B}copy": (A, "text")}
    bench.web[A] = page("Toasters", words(200, "toast"))
    bench.refetch()
    update(bench)
    assert set(held()) == {A, f"{B}copy"}
    assert marks(bench, "") == {}


def test_canonical(tmp_path):
    web = {
        A: page("Home", words(50, "home")),
        f"{A}the-long-name": page("One", TEXT, "/the-long-name"),
        f"{A}a": page("One", TEXT, "the-long-name#top"),
        f"{A}chain": page("Two", TEXT[:-40], "/a"),
        f"{A}header": page("Three", "More", Link=f'<{B}>; rel=next, <{A}the-long-name>; rel="canonical"'),
        f"{A}mistake": page("Four", words(50, 4), "/"),
        f"{A}missing": page("Five", "Five", "/nowhere"),
        f"{A}r": page("Ring", "Six", "/ring"),
        f"{A}ring": page("Ring", "Seven", "/r"),
    }
    expected = {f"{A}{name}": (f"{A}the-long-name", "canonical") for name in ("a", "chain", "header")}
    assert marks(crawled(tmp_path, web), "-near") == expected | {f"{A}ring": (f"{A}r", "canonical")}
