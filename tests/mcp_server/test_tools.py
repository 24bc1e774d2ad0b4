"""`nutchscrapy mcp`, through the SDK's own client."""

import asyncio
import os
import sys

import pytest

from nutchscrapy.config import Config
from tests.cli.running import failure, nutch, snapshot
from tests.exporting.reading import crawled
from tests.shared import CHECKOUT
from tests.steps.bench import A, Bench, page
from tests.webserver import Reply

mcp = pytest.importorskip("mcp")
from nutchscrapy.mcp_server import build_server  # noqa: E402

SENTENCE = "The harbour office keeps these notes for all who sail here. "
MANUAL = "".join(f'<h2 id="p{n}">Part {n}</h2><p>{SENTENCE * 80}buoy{n}</p>' for n in range(5))


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path / "crawl")
    hidden = Reply(headers={"X-Robots-Tag": "noindex"}, body="secret")
    with bench.job:
        crawled(
            bench,
            {
                A: Reply(body=f"<title>Manual</title>{MANUAL}"),
                f"{A}hidden": hidden,
                f"{A}old": page(text="old"),
            },
        )
        yield bench


def called(server, *calls):
    """Each call's data, or its text if it has failed."""

    async def run():
        async with mcp.Client(server) as client:
            tools = (await client.list_tools()).tools
            assert [tool.name for tool in tools] == ["search", "read", "changes", "why", "status"]
            assert all(tool.annotations.read_only_hint and tool.description for tool in tools)
            results = [await client.call_tool(name, arguments) for name, arguments in calls]
        return [each.content[0].text if each.is_error else each.structured_content for each in results]

    return asyncio.run(run())


def in_process(bench):
    return build_server(bench.folder, Config(), print)


def test_a_hit_can_be_read_at_its_section_and_nothing_is_written(bench):
    before = snapshot(bench.root)
    found, section, first, beyond = called(
        in_process(bench),
        ("search", {"query": "buoy3"}),
        ("read", {"url": f"{A}#p3"}),
        ("read", {"url": "A.example"}),
        ("read", {"url": A, "page": 4}),
    )
    assert [(hit["url"], hit["headings"]) for hit in found["hits"]] == [(f"{A}#p3", ["Part 3"])]
    assert (section["page"], section["pages"], section["title"]) == (2, 3, "Manual")
    assert "buoy3" in section["markdown"] and first["markdown"].startswith("## Part 0\n\nThe harbour")
    assert beyond.endswith("The last page of this URL is 3.")
    assert snapshot(bench.root) == before


def test_only_live_pages_of_the_crawl_can_be_read(bench, tmp_path):
    (outside := tmp_path / "notes.txt").write_text("private")
    del bench.web[f"{A}old"]
    bench.refetch()
    urls = [f"{A}hidden", f"{A}old", f"{A}never", outside.as_uri(), str(outside), "it's"]
    said = called(in_process(bench), *(("read", {"url": url}) for url in urls))
    assert "marked noindex" in said[0] and "gone or has moved" in said[1]
    assert all("no text for this URL" in each for each in said[2:])


def test_changes_why_status_and_an_index_that_is_behind(bench):
    nutch("index", bench.root)
    server = in_process(bench)
    assert called(server, ("search", {"query": "old"}))[0]["message"] == ""
    del bench.web[f"{A}old"]
    bench.refetch()
    found, changes, none, why, status = called(
        server,
        ("search", {"query": "old"}),
        ("changes", {"rows": 1, "since": "2020-01-01"}),
        ("changes", {"since": "2999-01-01T00:00:00+02:00"}),
        ("why", {"url": f"{A}old"}),
        ("status", {}),
    )
    assert "`nutchscrapy index` brings search up to date" in found["message"]
    assert (changes["total"], none["total"]) == (4, 0)
    assert [(each["url"], each["change"]) for each in changes["changes"]] == [(f"{A}old", "vanished")]
    assert "404" in why["result"] and "Crawldb: 3 URLs" in status["result"]


@pytest.mark.ci
def test_the_command_speaks_over_stdio(bench, tmp_path):
    command = ["-m", "nutchscrapy", "mcp", str(bench.root)]
    server = mcp.StdioServerParameters(
        command=sys.executable, args=command, env={**os.environ, "PYTHONPATH": str(CHECKOUT)}
    )
    assert called(server, ("search", {"query": "buoy3"}))[0]["total"] == 1
    assert "there is no crawl" in failure("mcp", tmp_path / "missing")
