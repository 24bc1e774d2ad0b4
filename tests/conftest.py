from contextlib import closing
from pathlib import Path

import pytest

from tests.webserver import Web


def pytest_addoption(parser):
    parser.addoption("--ci", action="store_true", help="also run the tests marked `ci` or in ci.txt")
    parser.addoption("--slow", action="store_true", help="run every test, also those in slow.txt")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--slow"):
        return
    listed = {
        tier: set(Path(__file__).with_name(f"{tier}.txt").read_text().splitlines()) for tier in ("ci", "slow")
    }
    for item in items:
        file = f"{item.path.parent.name}/{item.path.name}"
        names = {file, f"{item.path.name}::{item.name}"}
        if item.get_closest_marker("slow") or names & listed["slow"]:
            item.add_marker(pytest.mark.skip(reason="needs --slow"))
        elif (item.get_closest_marker("ci") or names & listed["ci"]) and not config.getoption("--ci"):
            item.add_marker(pytest.mark.skip(reason="needs --ci"))


@pytest.fixture(autouse=True)
def no_settings_module(monkeypatch):
    """Scrapy leaves this behind in a process that has read a project's settings."""
    monkeypatch.delenv("SCRAPY_SETTINGS_MODULE", raising=False)


@pytest.fixture
def web():
    with closing(Web()) as scripted:
        yield scripted
