"""Numbers by which to tell that a page adds nothing to a search: it has a twin, or only says "not found"."""

from __future__ import annotations

import re
from urllib.parse import unquote

from nutchscrapy.parse.content_hash import hash_of
from nutchscrapy.parse.document import Parse

_LONGEST_NOTICE = 1000
_OPENING = 300
# In words, as in /404-page-not-found.
_LONGEST_PLAIN_NAME = 4
_NOT_FOUND = re.compile(
    r"not (?:be )?found|nothing (?:was )?found|(?:n['’]t|not|unable to) (?:seem to )?(?:be found|find|locate)"
    r"|(?:does(?:n['’]t| not)|no longer) exist|no longer available|no such (?:page|article|product|file)"
    r"|error:? 404|404 error|^404\b|nicht gefunden|existiert nicht|introuvable|non trouvée|n['’]existe pas"
    r"|(?:no|não) encontrad|no se (?:ha )?encontr|no existe|non trovat|niet gevonden|nie znaleziono"
    r"|bulunamadı|hittades inte|не найден|見つかりません|不存在|未找到|找不到|찾을 수 없"
)
_WORD = re.compile(r"[^\W_]+")
_SERIAL = re.compile(r"\d{4}|[a-f]\d|\d[a-f]")


def twin_key(parse: Parse) -> int | None:
    """The same for pages with the same title, main text and structured data."""
    return hash_of(parse.title, parse.main_text, parse.structured) if parse.main_text else None


def not_found_key(url: str, parse: Parse) -> int | None:
    """For a short page that says it was not found: its words, less its URL and serial numbers."""
    if len(text := parse.main_text or "") > _LONGEST_NOTICE:
        return None
    title, text = parse.title.lower(), text.lower()
    if not (_NOT_FOUND.search(title) or _NOT_FOUND.search(text, 0, _OPENING)):
        return None
    said, address = f"{title} {text}", unquote(url).lower()
    # The longest form first. A notice may quote the URL, its path, or the name that was asked for.
    path = "/" + "".join(address.split("/", 3)[3:])
    name = _WORD.findall(re.split("[/=]", path.rstrip("/"))[-1].removesuffix(".html"))
    if len(name) > _LONGEST_PLAIN_NAME and _NOT_FOUND.search(" ".join(name)):
        return None  # an article about such an error
    for quoted in (url.lower(), address, "/" + "".join(url.lower().split("/", 3)[3:]), path):
        said = said.replace(quoted, " ")
    words = " ".join(_WORD.findall(said))
    words = f" {words} ".replace(f" {' '.join(name)} ", " ")
    return hash_of(*(word for word in words.split() if not _SERIAL.search(word)))
