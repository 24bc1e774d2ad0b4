"""Markdown as chunks, and `export -chunks`."""

import random
import re

import pytest

from nutchscrapy.parse.chunks import chunks_of, plain_text
from nutchscrapy.parse.main_text.markdown import of_text
from tests.cli.running import failure
from tests.exporting.reading import crawled, document, export, jsonl
from tests.steps.bench import A, B
from tests.webserver import Reply

CODE = "```sh\n# not a heading {#x}\n\nls *\n```"
TABLE = "| a | b |\n| --- | --- |\n| 1 | 2 |"


def test_a_chunk_is_a_section_with_the_headings_above_it():
    markdown = f"Intro\n\n# Top {{#t}}\n\n## `One` {{#o}}\n\n{CODE}\n\nf(x) {{#f}}\nDoes.\n\n"
    markdown += f"## Bare\n\n## Two\n\n{TABLE}\n"
    assert [tuple(chunk) for chunk in chunks_of(markdown, 200)] == [
        ("", (), "Intro", "Intro"),
        ("o", ("Top", "One"), f"# Top\n\n## `One`\n\n{CODE}", "Top\nOne\n# not a heading {#x}\nls *"),
        ("f", ("Top", "One", "f(x)"), "f(x)\n\nDoes.", "f(x)\nDoes."),
        ("t", ("Top", "Bare"), "## Bare", "Bare"),
        ("t", ("Top", "Two"), f"## Two\n\n{TABLE}", "Two\na b\n1 2"),
    ]


def test_tables_and_code_stay_whole_where_they_fit_and_are_framed_where_they_do_not():
    prose, long_table = "word " * 37, TABLE + "\n| 3 | 4 |" * 50
    texts = [chunk.markdown for chunk in chunks_of(f"{prose}\n\n{CODE}\n\n{prose}\n\n{TABLE}", 200)]
    assert texts == [prose, CODE, prose, TABLE]
    for chunk in chunks_of(long_table, 200):
        assert re.fullmatch(r"\| a \| b \|\n\| --- \| --- \|(\n\| \d \| \d \|)+", chunk.markdown)
    for chunk in chunks_of("```py\n" + "x = 1\n" * 100 + "```", 200):
        assert re.fullmatch(r"```py\n(x = 1\n)+```", chunk.markdown)


def test_any_markdown_keeps_its_words_in_chunks_of_bounded_size():
    chance = random.Random(4)
    marks = [
        " ",
        " ",
        ". ",
        "\n",
        "\n\n",
        "\n## ",
        "\n- ",
        "\n```\n",
        "\n\n| - |\n| --- |\n| ",
        "。",
        " " * 300,
        "-" * 500,
    ]
    for _ in range(200):
        size, count = chance.randint(200, 600), chance.randrange(300)
        markdown = "".join(
            chr(0x4E00 + n) + chance.choices(marks, [40, 40, 9, 5, 3, 1, 2, 1, 1, 2, 0.2, 0.2])[0]
            for n in range(count)
        )
        chunks = list(chunks_of(markdown, size))
        assert all(0 < len(chunk.markdown) <= size for chunk in chunks)
        kept = dict.fromkeys(re.findall("[\u4e00-\u9fff]", "".join(chunk.text for chunk in chunks)))
        assert list(kept) == [chr(0x4E00 + n) for n in range(count)]


def test_plain_text_undoes_the_markup_and_nothing_else():
    assert plain_text("> 1. **A** [b_c](http://x/(y)) ![d](e) ``f`*`` *g*&amp;\\[1\\]") == "A b_c d f`* g&[1]"
    chance = random.Random(2)
    for _ in range(500):
        text = " ".join("".join(chance.choices("ab1.#*_-+=>|`~[]()<&;{}\\! ", k=12)).split())
        assert plain_text(of_text(text)) == text


def manual(**sections):
    parts = (f'<h2 id="s{at}">{name}</h2><p>{text}</p>' for at, (name, text) in enumerate(sections.items()))
    return Reply(body=f"<title>Manual</title><main>{''.join(parts)}</main>")


def test_an_unchanged_section_keeps_its_id_when_its_neighbours_change(bench):
    crawled(
        bench, {A: manual(Tides="High water.", Fees="Ten coins."), B: document(b"1. *Plain*", "text/plain")}
    )
    out, said = export(bench, "-chunks")
    tides, fees, plain = sorted(jsonl(out), key=lambda row: row["url"])
    assert "3 chunks of 2 pages in 1 shard" in said and plain["text"] == r"1\. \*Plain\*"
    assert fees == {"id": fees["id"], "url": A, "anchor": "s1", "title": "Manual"} | {
        "headings": ["Fees"],
        "text": "## Fees\n\nTen coins.",
    }
    bench.web[A] = manual(Winds="Westerly.", Tides="Low water.", Fees="Ten coins.")
    bench.refetch()
    ids = {row["id"] for row in jsonl(export(bench, "-chunks")[0])}
    assert len(ids) == 4 and fees["id"] in ids and tides["id"] not in ids


@pytest.mark.parametrize(
    ("flags", "cause"), [(["-format", "warc"], "jsonl or parquet"), (["-with", "body"], "takes language")]
)
def test_what_chunks_cannot_be_is_refused(bench, flags, cause):
    assert cause in failure("export", bench.root, bench.root.with_name("out"), "-chunks", *flags)
