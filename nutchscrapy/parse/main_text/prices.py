"""Prices count as main text wherever they stand, so that a site monitor sees them change."""

from __future__ import annotations

import re
from collections.abc import Iterable

from nutchscrapy.parse.main_text.outline import Outline

# A longer text mentions money rather than states a price.
LONGEST = 60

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


def priced_blocks(outline: Outline, texts: Iterable[int]) -> set[int]:
    """The blocks of those of these texts that state a price, unless it is another page's."""
    found = set()
    for number in texts:
        text, block = outline.texts[number], outline.owners[number]
        if len(text) > LONGEST or block in found:
            continue
        # The currency and the amount are often in elements of their own.
        is_price = _CURRENCY.search(text) and _DIGIT.search(
            "".join(outline.texts[max(number - 1, 0) : number + 2])
        )
        if is_price and not any(
            _OF_OTHER_PAGES.search(outline.names[each]) for each in outline.lineage(block)
        ):
            found.add(block)
    return found
