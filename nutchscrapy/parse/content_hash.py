"""One number that changes when a page really changes, and not with its menus, footer or tokens."""

from __future__ import annotations

import hashlib
import re
from itertools import repeat

import numpy as np

from nutchscrapy.parse.document import Parse

_SIGN = "[$¢£¥₡₦₩₪₫€₱₴₸₹₺₽₿฿﷼＄￡￥円元원đ]"
_CODE = (
    "AED|ARS|AUD|BRL|CAD|CHF|CLP|CNY|COP|CZK|DKK|EGP|EUR|GBP|HKD|HUF|IDR|ILS|INR|JPY|KRW|MXN|MYR|NGN|NOK|NZD"
    r"|PHP|PKR|PLN|RMB|RON|RUB|SAR|SEK|SGD|THB|TRY|TWD|UAH|USD|VND|ZAR|Fr\.|Rs\.|kr\.|\sR[Mps]|\skr"
)
_WORD = r"(?:[Ee]uro|[Dd]ollar|[Pp]ound)s?\b|(?:Fr|Ft|Kč|TL|kr|lei|zł|лв)\b|грн|руб"
_REST = r"[0-9.,'’\s]{0,20}+"
# A number beside a currency, from its first digit.
_PRICE = re.compile(
    rf"[0-9](?:(?<={_SIGN}.)|(?<={_SIGN}\s.)|(?<=(?:{_CODE}).)|(?<=(?:{_CODE})\s.)"
    rf"|(?={_REST}(?:[-–]\s?)?(?:{_SIGN}|{_CODE}|{_WORD}))){_REST}"
)


def content_hash(parse: Parse, signature: bytes) -> int:
    """Without any text, the page's `signature` stands for it."""
    said = parse.main_text or parse.text or signature.hex()
    parts = (
        *(said, parse.status, parse.title, parse.description, parse.canonical, parse.structured),
        *map(" ".join, (parse.robots or (), parse.opt_outs or ())),
        "noindex" * parse.noindex,
        # A shop may show its price in a box that is not taken for main text.
        " ".join(_prices(parse.text)) if said is not parse.text else "",
        parse.prices,
    )
    return hash_of(*parts)


def _prices(text: str) -> list[str]:
    """numpy finds the numbers ten times as fast as a search would."""
    is_digit = np.frombuffer(f" {text}".encode("ascii", "replace"), np.uint8) - ord("0") < 10
    starts = (is_digit[1:] > is_digit[:-1]).nonzero()[0].tolist()
    return [price[0] for price in filter(None, map(_PRICE.match, repeat(text), starts))]


def hash_of(*parts: str | None) -> int:
    digest = hashlib.sha1(
        "\0".join(part or "" for part in parts).encode(errors="replace"), usedforsecurity=False
    )
    return int.from_bytes(digest.digest()[:8], signed=True)
