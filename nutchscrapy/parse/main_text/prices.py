"""Prices count as main text wherever they stand, so that a site monitor sees them change."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import takewhile

from nutchscrapy.parse.main_text.outline import Outline

# A longer text mentions money rather than states a price.
_LONGEST = 80

_CODES = (
    "USD EUR GBP CHF CAD AUD NZD JPY CNY INR SEK NOK DKK PLN CZK HUF BRL MXN ZAR AED"
    " Rs Rp RM TL Ft kr zł Kč lei руб грн"
)
# Each choice starts with a character, which lets the search skip ahead.
_CURRENCY = re.compile(
    "|".join(
        [*"$£¥€₹₽₩₪₫₺₴₦₱฿円元원￥", *(f"{code}(?<![A-Za-z]{code})(?![A-Za-z])" for code in _CODES.split())]
    ).replace("$", r"\$")
)
_DIGIT = re.compile(r"\d")
_OF_OTHER_PAGES = re.compile(
    r"related|recommend|similar|upsell|(?<![a-z])(?:ads?|advert\w*|comments?)(?![a-z])", re.I
)


def is_price(text: str) -> bool:
    """Or the currency of one."""
    return len(text) <= _LONGEST and bool(_CURRENCY.search(text))


def priced_blocks(outline: Outline, texts: Iterable[int]) -> set[int]:
    """The blocks of those of these texts that state a price, unless it is another page's."""
    is_own = {0: True}
    found = set()
    for number in texts:
        if not is_price(outline.texts[number]):
            continue
        # The currency and the amount may be in elements of their own.
        if _DIGIT.search("".join(outline.texts[max(number - 1, 0) : number + 2])):
            block = outline.owners[number]
            for each in reversed(list(takewhile(lambda each: each not in is_own, outline.lineage(block)))):
                is_own[each] = is_own[outline.parents[each]] and not _OF_OTHER_PAGES.search(
                    outline.names[each]
                )
            if is_own[block]:
                found.add(block)
    return found
