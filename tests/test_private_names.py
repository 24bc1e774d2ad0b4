"""After an upgrade, this names each private part of a library that we use and that is gone."""

import ast
import re
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.shared import CHECKOUT

SOURCE = CHECKOUT / "nutchscrapy"
# For each library, the one module of ours that may use its private names, and those names by their file.
USES = {
    "scrapy": (
        "components/scrapy_private.py",
        {
            "core/downloader/__init__.py": (
                "_accepting_requests _delay_deadline _download _download_slot_stamp "
                "_enqueue_request _get_slot"
            ),
            "core/downloader/middleware.py": "_count_response_size _max_active_size",
            "core/engine.py": "_slot _start_scheduled_request nextcall",
            "core/scraper.py": "call_spider_async enqueue_scrape itemproc start_itemproc_async",
            "downloadermiddlewares/cookies.py": "_split_domain",
            "extensions/feedexport.py": "_exporting _skip",
            "extensions/postprocessing.py": "_get_head_plugin",
            "spiders/__init__.py": "_parse",
            "spiders/sitemap.py": "_obey_robotstxt _robots_parsed",
        },
    ),
    "aiohttp": (
        "net/connections.py",
        {
            "base_protocol.py": "_reading_paused",
            "client_proto.py": "_payload",
            "connector.py": "_conns _factory",
            "http_writer.py": "_serialize_headers",
            "streams.py": "_buffer _buffer_offset",
        },
    ),
    "scrapy_playwright": (
        "components/browser.py",
        {"handler.py": "_create_browser_context _launch _maybe_launch_browser verify_installed_reactor"},
    ),
}


@pytest.mark.parametrize("library", USES)
def test_the_private_names_that_we_use_exist(library):
    if (spec := find_spec(library)) is None:
        pytest.skip(f"{library} is not installed")
    module, files = USES[library]
    missing = [
        f"{library}/{file}: {name}, which {module} uses"
        for file, names in files.items()
        for name in names.split()
        if not re.search(rf"\b{name}\b", (Path(spec.origin).parent / file).read_text())
    ]
    assert missing == []


def test_no_other_private_name_is_used():
    """A private name is ours if some module of ours defines it."""
    trees = {
        path.relative_to(SOURCE).as_posix(): ast.parse(path.read_text()) for path in SOURCE.rglob("*.py")
    }
    # Python documents these.
    ours = {"_make", "_fields", "_asdict", "_replace", "_exit", "_current_frames"}
    used = set()
    for module, tree in trees.items():
        for node in ast.walk(tree):
            name = getattr(node, "attr", None) or getattr(node, "name", None) or getattr(node, "id", None)
            if isinstance(name, str) and re.match("_[a-z]", name):
                is_read = isinstance(getattr(node, "ctx", None), ast.Load) or isinstance(node, ast.alias)
                used.add((module, name)) if is_read else ours.add(name)
    listed = {(module, name) for module, files in USES.values() for name in " ".join(files.values()).split()}
    assert sorted(each for each in used - listed if each[1] not in ours) == []
