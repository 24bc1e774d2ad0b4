"""The table of Scrapy's options is complete, and nothing in it is ignored in silence."""

import re
from pathlib import Path

import pytest
import scrapy
from scrapy.settings import default_settings

from nutchscrapy.components.compatibility import META_KEYS, SETTINGS, SIGNALS, by_name
from tests.docs import scrapy_page

SPIDER = """
    class Mine(NutchSpider):
        name = "mine"

        async def start(self):
            for path in "ab":
                yield scrapy.Request(START + path, meta={"priority_adjust": 1})

        @classmethod
        def from_crawler(cls, crawler, *args, **kwargs):
            spider = super().from_crawler(crawler, *args, **kwargs)
            crawler.signals.connect(spider.note, scrapy.signals.robots_parsed)
            return spider

        def note(self):
            pass

        def parse(self, response):
            pass
"""


def test_every_setting_of_the_installed_scrapy_is_in_the_table():
    assert {name for name in dir(default_settings) if name.isupper()} - by_name(SETTINGS).keys() == set()


def test_every_signal_is():
    named = {name for name, value in vars(scrapy.signals).items() if type(value) is object}
    assert named == by_name(SIGNALS).keys()


def test_every_meta_key_that_scrapy_reads_is():
    source = "".join(path.read_text() for path in Path(scrapy.__file__).parent.rglob("*.py"))
    read = re.findall(
        r'(?:request|response)\.meta(?:\.get\(|\.pop\(|\[)\s*"([a-z]\w+)"|:reqmeta:`(\w+)`', source
    )
    assert {in_code or in_docs for in_code, in_docs in read} - by_name(META_KEYS).keys() <= {"site"}


@pytest.mark.parametrize("rules", [SETTINGS, META_KEYS, SIGNALS])
def test_no_name_stands_twice(rules):
    assert len(by_name(rules)) == sum(len(rule.names.split()) for rule in rules)


def test_the_docs_show_the_table():
    assert scrapy_page.PAGE.read_text() == scrapy_page.current_text(), f"run {scrapy_page.COMMAND}"


def test_each_choice_that_differs_gets_one_line(project, web):
    project.write(SPIDER, "DNS_TIMEOUT = 5\nREDIRECT_ENABLED = False", START=web.site().url())
    lines = re.findall(r"(\w+) works differently here", project.run().stderr)
    assert lines == ["DNS_TIMEOUT", "robots_parsed", "priority_adjust"]


def test_a_choice_that_would_change_results_is_refused(project, web):
    project.write(SPIDER, 'DUPEFILTER_CLASS = "scrapy.dupefilters.BaseDupeFilter"', START=web.site().url())
    done = project.run(check=False)
    assert done.returncode == 1 and "DUPEFILTER_CLASS cannot be used" in done.stderr
    assert not project.crawl.exists()
