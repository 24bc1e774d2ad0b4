"""`export -since`, and pages with AI opt-outs."""

import json
import random
import shutil

import pytest

from tests.cli.running import failure, nutch
from tests.exporting.reading import crawled, export, jsonl, pages, warc
from tests.steps.bench import A, B, Bench, C, moved, page
from tests.webserver import Reply

REAL = ("url", "title", "main_text", "description", "canonical", "structured", "opt_outs", "robots")
PROSE = "The harbour office keeps these notes up to date for all who sail along this coast. " * 2


def article(texts, title="Notes", head="", footer=""):
    sections = "".join(
        f'<h2 id="s{at}">Part {text}</h2><p>{PROSE}{text}</p>' for at, text in enumerate(texts)
    )
    return Reply(body=f"<title>{title}</title>{head}<main>{sections}</main><footer>Made {footer}</footer>")


def deleted(out):
    return [json.loads(line) for line in (out / "deleted.jsonl").read_text().splitlines()]


def any_answer(chance):
    if chance.random() < 0.3:
        return chance.choice([Reply(404), Reply(503), moved(A)])
    marks = chance.choices(["", "noindex", "noai", "nosnippet"], [6, 1, 1, 1])[0]
    texts = chance.choices("abc", k=chance.randint(1, 3))
    return article(texts, chance.choice(["Notes", "Notes", "News"]), f'<meta name=robots content="{marks}">')


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.ci) for seed in (1, 2))])
def test_a_chain_of_incremental_exports_equals_a_full_one(bench, frozen, seed):
    chance, urls = random.Random(seed), [f"{A}{number}" for number in range(14)]
    bench.inject(*urls)
    kinds = {"url": ["-skipOptOuts"] * (seed % 2), "id": ["-chunks"]}
    copies, last, deletions = {key: {} for key in kinds}, {}, 0
    for night in range(8 if seed else 4):
        bench.web.update({url: any_answer(chance) for url in urls if not night or chance.random() < 0.4})
        frozen.wait(86_400)
        bench.refetch()
        if chance.random() < 0.5:
            nutch("prune", bench.root)
        for key, flags in kinds.items():

            def rows(out, key=key):
                return {row[key]: row if key == "id" else [row[name] for name in REAL] for row in jsonl(out)}

            out, copy = export(bench, *flags, *(["-since", last[key]] if night else []))[0], copies[key]
            assert all(copy.get(name) != row for name, row in rows(out).items())
            for line in deleted(out) if night else ():
                assert line["url"] in urls and line[key] not in rows(out)
                del copy[line[key]]
                deletions += 1
            copy |= rows(out)
            assert copy == rows(export(bench, *flags)[0])
            if night:
                for path in last[key].iterdir():
                    path.unlink()
            last[key] = out
    assert deletions > 5


def test_only_a_real_change_is_written(bench, frozen):
    crawled(bench, {A: article("ab", footer="Monday"), B: article("cd"), C: article("e")})
    whole, chunked = export(bench)[0], export(bench, "-chunks")[0]
    bench.web.update({A: article("ab", footer="Tuesday"), B: article("cf"), C: Reply(410)})
    frozen.wait(1)
    bench.refetch()
    out, said = export(bench, "-since", whole)
    assert ([row["url"] for row in jsonl(out)], deleted(out)) == ([B], [{"url": C}])
    assert "deleted.jsonl lists 1 page" in said and "left out 1 page that the earlier export has" in said
    archive = export(bench, "-since", whole, "-format", "warc")[0]
    assert [record.url for record in warc(archive)] == [B]
    assert warc(export(bench, "-since", archive, "-format", "warc")[0]) == []
    out = export(bench, "-chunks", "-since", chunked)[0]
    assert [row["headings"] for row in jsonl(out)] == [["Part f"]]
    old = {row["headings"][0]: {"url": row["url"], "id": row["id"]} for row in jsonl(chunked)}
    assert deleted(out) == [old["Part d"], old["Part e"]]
    assert "0 chunks of 0 pages" in export(bench, "-chunks", "-since", out)[1]
    assert "of 2 pages" in export(bench, "-chunks", "-since", out, "-D", "export.chunk.characters=200")[1]


def test_an_earlier_export_that_does_not_fit_gets_one_line(bench, tmp_path):
    crawled(bench, {A: page(text="one")})
    other = Bench(tmp_path / "other")
    with other.job:
        crawled(other, {A: page(text="one")})
    ours, out = export(bench)[0], tmp_path / "new"
    damaged = shutil.copytree(ours, tmp_path / "damaged")
    (damaged / ".contents").write_bytes((ours / ".contents").read_bytes()[:-20])
    for earlier, flags, cause in [
        (export(other)[0], [], "is an export of another crawl"),
        (ours, ["-chunks"], "is an export of whole pages: leave out -chunks"),
        (export(bench, "-chunks")[0], [], "is an export of chunks: add -chunks"),
        (tmp_path / "missing", [], "-since needs the folder of a finished export"),
        (damaged, [], ".contents cannot be read"),
    ]:
        assert cause in failure("export", bench.root, out, "-since", earlier, *flags)
        assert not out.exists()


def test_pages_with_ai_opt_outs_are_counted_and_can_be_left_out(bench):
    reserved = Reply(headers={"TDM-Reservation": "1"}, body="two")
    crawled(
        bench, {A: article("a", head="<meta name=robots content=noai>"), B: reserved, C: page(text="free")}
    )
    assert "kept 2 pages with an AI opt-out (-skipOptOuts omits them)" in export(bench)[1]
    assert "left out 2 pages with an AI opt-out" in export(bench, "-skipOptOuts")[1]
    assert list(pages(bench, "-skipOptOuts")) == [C]
