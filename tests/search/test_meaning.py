"""Search by meaning. The tests marked `ci` download a real model."""

import json
import shutil

import pytest

from nutchscrapy.cli.main import main
from nutchscrapy.config import Config
from nutchscrapy.exits import FAILED
from nutchscrapy.index.search import Searcher
from nutchscrapy.index.search.model import Model, _downloaded
from nutchscrapy.store.files import Folder
from tests.exporting.reading import crawled
from tests.search.pages import names
from tests.steps.bench import A, Bench
from tests.webserver import Reply

np = pytest.importorskip("numpy")
pytest.importorskip("onnxruntime")
from nutchscrapy.index.search import vectors  # noqa: E402

MODEL = "Xenova/all-MiniLM-L6-v2"
TEXTS = {
    "cars": "Automobiles need their oil and tyres checked by a mechanic twice yearly.",
    "pets": "Puppies and kittens should see a veterinarian for their vaccinations.",
    "bread": "Knead the dough, let it rise, and bake the loaf in a hot oven.",
    "code": "The xq_frobnicate option is reserved.",
}


def article(text, more="Ask at the desk."):
    return Reply(body=f'<h2 id="one">Notes</h2><p>{text}</p><h2 id="two">Further</h2><p>{more}</p>')


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path / "crawl")
    with bench.job:
        crawled(bench, {f"{A}{name}": article(text) for name, text in TEXTS.items()})
        yield bench


def refreshed(bench, model=MODEL):
    searcher, told = Searcher(bench.root, Config(search_model=model)), []
    searcher.refresh(told.append)
    return searcher, told


@pytest.mark.ci
def test_meaning_finds_what_words_miss_and_an_exact_name_still_wins(bench):
    searcher, told = refreshed(bench)
    assert told == ["Indexing 4 pages", "Embedding 5 sections"]
    results = searcher.search("dog doctor")
    assert results.hits[0].link == f"{A}pets#one"
    assert results.message == "No page has these words. These pages are the nearest in meaning."
    assert names(searcher.search("Where can I get my car repaired?"))[0] == "cars"
    assert names(searcher.search("xq_frobnicate"))[0] == "code"
    assert "pets" not in names(searcher.search("dog doctor -kittens"))
    assert names(searcher.search("dog doctor url:bread")) == ["bread"]
    assert searcher.search('"dog doctor"').total == 0
    whole = searcher.search("oven", rows=10)
    assert [searcher.search("oven", at, 1).hits[0] for at in range(whole.total)] == list(whole.hits)


@pytest.mark.ci
def test_a_section_is_embedded_once_even_if_a_run_is_stopped(bench, monkeypatch):
    def passages(model, texts, embed=Model.passages):
        if len(seen) == 2:
            seen.append(None)
            raise KeyboardInterrupt
        seen.extend(texts)
        return embed(model, texts)

    seen = []
    monkeypatch.setattr(Model, "passages", passages)
    monkeypatch.setattr(vectors, "_EMBEDDED_AT_ONCE", 1)
    monkeypatch.setattr(vectors, "_SAVE_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        refreshed(bench)
    told = refreshed(bench)[1]
    assert told[0] == "Embedding 3 sections" and told[1].startswith("Embedded 1 of 3 sections")
    assert refreshed(bench)[1] == []
    bench.web[f"{A}cars"] = article(TEXTS["cars"], "Ships are mended in a dry dock.")
    bench.refetch()
    assert refreshed(bench)[1][1:] == ["Embedding 1 section"]
    assert len(seen) == len(set(seen)) == 7
    shutil.rmtree(bench.root / "index/vectors")
    assert names(refreshed(bench)[0].search("boat repair"))[0] == "cars"


@pytest.mark.ci
def test_a_folder_is_a_model_and_says_how_it_is_pooled(bench, tmp_path):
    folder = shutil.copytree(_downloaded(MODEL), tmp_path / "model")
    refreshed(bench)
    assert refreshed(bench, str(folder))[1] == []
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    first, mean = Model(folder), Model(_downloaded(MODEL))
    assert first.identity != mean.identity and first.query("tide") @ mean.query("tide") < 0.99


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (None, "it is no folder, and Hugging Face offers no model of that name"),
        ((), "it needs tokenizer.json, and model.onnx or onnx/model.onnx"),
        (("tokenizer.json", "model.onnx"), ""),
    ],
)
def test_a_model_that_cannot_be_used_gets_one_line(bench, tmp_path, capsys, files, cause):
    folder = tmp_path / "model"
    if files is not None:
        folder.mkdir()
        for name in files:
            (folder / name).write_text("nonsense")
    assert main(["search", str(bench.root), "oven", "-D", f"searcher.model={folder}"]) == FAILED
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith(f"nutchscrapy search: searcher.model is {folder}, which cannot be used: {cause}")


class MadeUp:
    identity, dimensions = "made-up", 48


def test_stored_vectors_give_the_exact_neighbours_through_rewrites_and_damage(tmp_path):
    chance, stored = np.random.default_rng(1), vectors.Vectors(Folder(tmp_path), MadeUp)
    every = chance.standard_normal((1200, MadeUp.dimensions), np.float32)
    every /= np.linalg.norm(every, axis=1, keepdims=True)
    for start in range(0, 1200, 100):
        stored.add([vectors.Rows.of(range(start, start + 100), every[start : start + 100])])
    (tmp_path / "vectors/made-up/cut.vectors").write_bytes(b"x" * 100)
    used = np.arange(0, 1200, 3, dtype=np.uint64)
    stored.keep_only(used)
    assert sorted(stored.keys()) == list(used) and len(list(tmp_path.glob("vectors/*/*"))) == 1
    for query in every[:20]:
        found, exact = stored.nearest(query, 10), used[np.argsort(every[used] @ query)[-10:]]
        assert len(found.keys() & set(exact.tolist())) >= 9
        assert list(found.values()) == pytest.approx(every[list(found)] @ query, abs=0.01)
    assert stored.nearest(every[0], 10, among=[3, 4, 6]).keys() == {3, 6}
