"""init, demo, and running inside a Scrapy project."""

import re
import runpy
import shlex
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from nutchscrapy.cli.main import main
from nutchscrapy.config.properties import PROPERTIES
from nutchscrapy.demo import server
from tests import commands
from tests.cli.running import nutch, snapshot

BY_PROJECT_FILE = {"SCRAPY_SETTINGS_MODULE": ""}


def make_project(settings):
    Path("scrapy.cfg").write_text("[settings]\ndefault = shop\n")
    Path("shop.py").write_text(settings)
    Path("seeds.txt").write_text("http://127.0.0.1/\n")


def scrapy(*arguments):
    command = [sys.executable, "-m", "scrapy", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_init_is_safe_to_repeat():
    nutch("init")
    assert Path("scrapy.cfg").read_text() == "[settings]\ndefault = settings\n"
    assert re.fullmatch("#.*\n", Path("urls/seed.txt").read_text())
    Path("urls/seed.txt").rename("urls/mine.txt")
    before = snapshot(Path())
    assert "already set up" in nutch("init").stdout
    assert snapshot(Path()) == before


@pytest.mark.parametrize("profile", ["intranet", "broad", "distributed"])
def test_init_writes_a_profile_and_a_place_for_spiders(profile):
    nutch("init", "-profile", profile)
    written, ours = runpy.run_path("settings.py"), vars(import_module(f"nutchscrapy.profiles.{profile}"))
    assert all(written[name] == value for name, value in ours.items() if name.isupper())
    assert "profiles" not in Path("settings.py").read_text()
    Path("spiders/mine.py").write_text(
        "import nutchscrapy\nclass Mine(nutchscrapy.NutchSpider): name = 'mine'"
    )
    assert scrapy("list").stdout.split() == ["mine", "nutch"]


def test_init_tells_an_existing_project_what_to_add():
    make_project("")
    assert 'ADDONS = {"nutchscrapy.Addon": 100}' in scrapy("nutch", "init").stdout
    assert "default = shop" in Path("scrapy.cfg").read_text()


def test_init_asks_nothing_of_a_project_that_has_our_spider():
    make_project("from nutchscrapy.settings import *\n")
    assert "already set up" in scrapy("nutch", "init").stdout


def test_both_entry_points_use_the_projects_settings():
    make_project("NUTCH_DB_SCORE_INJECTED = 7\nNUTCH_DB_FETCH_INTERVAL_DEFAULT = 60\n")
    script = [sys.executable, "-m", "nutchscrapy", "inject", "one/crawldb", "seeds.txt"]
    subprocess.run(script, check=True, capture_output=True)
    through_scrapy = scrapy("nutch", "-D", "db.score.injected=8", "inject", "two/crawldb", "seeds.txt")
    assert "Total new urls injected: 1" in through_scrapy.stdout, through_scrapy.stderr
    query = "select score, fetch_interval from crawldb"
    assert commands.rows("one", query) + commands.rows("two", query) == [(7, 60), (8, 60)]
    assert "TOTAL urls:\t1" in scrapy("nutch", "readdb", "two/crawldb", "-stats").stdout


def test_scrapy_nutch_fetches_and_passes_the_exit_status_on(web):
    site = web.site()
    Path("seeds.txt").write_text(site.page("/", "hello"))
    nutch("inject", "crawl/crawldb", "seeds.txt")
    segment = nutch("generate", "crawl/crawldb", "crawl/segments").stdout.split()[-1]
    statuses = [scrapy("nutch", "fetch", segment, "-s", "DOWNLOAD_DELAY=0").returncode for _ in range(2)]
    assert (statuses, site.paths()) == ([0, 255], ["/"])


def test_the_demo_ignores_the_users_setup(tmp_path):
    make_project("raise SystemExit('the project was used')")
    Path("conf").mkdir()
    Path("conf/regex-urlfilter.txt").write_text("-.\n")
    Path("temp").mkdir()
    before = snapshot(Path())
    env = {"http_proxy": "http://127.0.0.1:1", "NUTCH_CONF_DIR": "conf", "TMPDIR": str(tmp_path / "temp")}
    shown = commands.nutchscrapy("demo", cwd=tmp_path, env=env | BY_PROJECT_FILE).stdout
    for row in (r"db_redir_perm +301", r"db_gone +404", r"db_gone +robots.txt", "Prices", "how to brew it"):
        assert re.search(row, shown)
    assert {path: data for path, data in snapshot(Path()).items() if path.parts[0] != "temp"} == before
    suggested = re.findall(r"(?m)^    nutchscrapy (.*)", shown)
    assert len(suggested) == 4
    assert all(nutch(*shlex.split(line)).stdout for line in suggested)


def test_the_demo_falls_back_to_ports(monkeypatch):
    bind = server._Site.server_bind

    def bind_as_macos_does(site):
        if site.server_address[0] != "127.0.0.1":
            raise OSError("Can't assign requested address")
        bind(site)

    monkeypatch.setattr(server._Site, "server_bind", bind_as_macos_does)
    with server.serving() as sites:
        assert len(set(sites)) == 3
        assert {urlsplit(site).hostname for site in sites} == {"127.0.0.1"}


@pytest.mark.parametrize("is_in_project", [False, True])
def test_scrapys_settings_mean_the_same_with_and_without_a_project(is_in_project, monkeypatch, capsys):
    if is_in_project:
        Path("own_settings.py").write_text("BOT_NAME = 'shop'")
        monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setenv("SCRAPY_SETTINGS_MODULE", "own_settings" if is_in_project else "")
    Path("robots.txt").write_text("User-agent: foobot\nDisallow: /\n")
    Path("urls.txt").write_text("/a\n")
    assert main(["robotsparser", "robots.txt", "urls.txt", "-s", "USER_AGENT=foobot/1"]) == 0
    assert capsys.readouterr().out == "Testing robots.txt for agent names: [foobot]\nnot allowed:\t/a\n"
    assert main(["showproperties", "-changed", "-s", "RETRY_ENABLED=0"]) == 0
    assert capsys.readouterr().out == f"{PROPERTIES['retry_times'].name}=0\n"
    assert main(["showproperties", "-s", "RETRY_ENABLED=maybe"]) == 255
    assert "RETRY_ENABLED is 'maybe', but must be true or false" in capsys.readouterr().err
