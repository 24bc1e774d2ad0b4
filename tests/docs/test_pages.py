"""The reference pages are complete, and the links between pages lead somewhere."""

import re

from nutchscrapy.crawl.arguments import NAMES
from tests.docs import settings_page
from tests.shared import CHECKOUT

DOCS = CHECKOUT / "docs"


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_table_of_properties_is_current():
    assert settings_page.PAGE.read_text() == settings_page.current_text(), f"run {settings_page.COMMAND}"


def test_every_spider_argument_is_described():
    assert set(NAMES) <= set(re.findall(r"`(\w+)", prose(DOCS / "tutorial.md")))


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in [CHECKOUT / "README.md", *DOCS.glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
