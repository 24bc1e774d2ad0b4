"""An ordinary Scrapy project, before and after its spider's base class is changed."""

import json

from tests.commands import finish
from tests.install.environments import run, start
from tests.spiders.project import SHOP_SPIDER, Shop, by_price

SETTINGS = "\nDOWNLOAD_DELAY = 0\nTELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False\n"


def test_changing_the_base_class_is_all_it_takes(from_wheel, web, tmp_path):
    shop = Shop(web.site(), pages=40)
    scrapy = (from_wheel / "python", "-m", "scrapy")
    run(*scrapy, "startproject", "shop", ".", cwd=tmp_path)
    with (tmp_path / "shop" / "settings.py").open("a") as settings:
        settings.write(SETTINGS)

    def base_it_on(module, base):
        source = SHOP_SPIDER.replace("\n    ", "\n").replace("START", repr(shop.site.url("/list/0")))
        spider = f"import {module}\n" + source.replace("NutchSpider", f"{module}.{base}")
        (tmp_path / "shop" / "spiders" / "mine.py").write_text(spider)

    def crawl(feed, *options):
        run(*scrapy, "crawl", "mine", "-o", feed, *options, cwd=tmp_path)
        return by_price(map(json.loads, (tmp_path / feed).read_text().splitlines()))

    base_it_on("scrapy", "Spider")
    before = crawl("stock.jsonl")
    assert before == shop.expected()

    base_it_on("nutchscrapy", "NutchSpider")
    assert crawl("converted.jsonl", "-a", "dir=whole") == before

    shop.site.log.clear()
    process = start(*scrapy, "crawl", "mine", "-o", "killed.jsonl", cwd=tmp_path)
    shop.on_request = lambda: len(shop.site.log) == 83 and process.kill()
    assert finish(process, check=False).returncode == -9
    resumed = crawl("killed.jsonl")
    assert list({item["name"]: item for item in resumed}.values()) == before
    assert shop.site.paths().count("/list/0") == 1

    shop.site.log.clear()
    assert crawl("due.jsonl", "-a", "refetch=due") == [] and shop.site.log == []
    assert crawl("again.jsonl") == before == crawl("refetched.jsonl", "-a", "refetch=all")
    assert all("If-None-Match" in hit.headers for hit in shop.site.log if hit.path != "/robots.txt")
