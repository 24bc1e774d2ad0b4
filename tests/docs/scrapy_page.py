"""Run this module to bring the table in docs/scrapy-users.md up to date."""

from nutchscrapy.components.compatibility import META_KEYS, SETTINGS, SIGNALS, Kind
from tests.shared import CHECKOUT

PAGE = CHECKOUT / "docs" / "scrapy-users.md"
COMMAND = "python -m tests.docs.scrapy_page"
_HOW = {
    Kind.OTHER_DEFAULT: "another default",
    Kind.CALLBACKS_ONLY: "only with callbacks",
    Kind.DIFFERENT: "different",
    Kind.REFUSED: "refused",
}


def current_text():
    prose, mark, _ = PAGE.read_text().partition(f"{COMMAND} -->\n")
    assert mark, f"{PAGE} has lost the comment that the table follows"
    rows = [
        f"| {label}`{'`, `'.join(rule.names.split())}` | {_HOW[rule.kind]} | {rule.reason} |\n"
        for label, rules in (("", SETTINGS), ("meta ", META_KEYS), ("the signal ", SIGNALS))
        for rule in rules
        if rule.kind is not Kind.SAME
    ]
    return f"{prose}{mark}\n| Scrapy's | Here | Why |\n|---|---|---|\n{''.join(rows)}"


if __name__ == "__main__":
    PAGE.write_text(current_text())
