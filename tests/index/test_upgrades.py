"""A newer DuckDB or tantivy costs no data, and no work but that of building the built-in index."""

import tantivy

from nutchscrapy.store import sql
from tests.cli.running import nutch
from tests.index.memory import article, crawl, update
from tests.steps.bench import A, B


def test_another_hash_function_in_duckdb_sends_nothing_again(bench, monkeypatch):
    def connect(*arguments):
        db = real_connect(*arguments)
        forms = [f"({names}) as system.main.hash({names}, 1)" for names in ("a", "a, b", "a, b, c")]
        db.execute(f"create macro hash {', '.join(forms)}")
        assert sql.value(db, "select hash('a') != system.main.hash('a')")
        connections.append(db)
        return db

    crawl(bench, {A: article("one", {B: "to b"}), B: article("two")})
    assert update(bench).added == 2
    bench.job.close()
    real_connect, connections = sql.connect, []
    monkeypatch.setattr(sql, "connect", connect)
    bench.web[A] = article("changed", {B: "to b"})
    bench.refetch()
    assert update(bench).added == 1 and connections


def test_an_index_from_another_tantivy_is_built_again_with_a_message(bench, monkeypatch, caplog):
    crawl(bench, {A: article("otter")})
    with monkeypatch.context() as patch:
        patch.setattr(tantivy, "__version__", "tantivy v0.1.0, index_format v1")
        nutch("search", bench.root, "otter")
    for _ in range(2):
        assert A in nutch("search", bench.root, "otter").stdout
    assert caplog.text.count("tantivy version") == 1
