"""The query language. Any text is a query: what is not an operator is words."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from urllib.parse import unquote

from nutchscrapy.index.search.analysis import UNSPACED

FIELDS = ("site", "url", "title", "type", "lang", "after", "before")
_QUOTES = '"“”„«»＂「」'
# Between words: white space, and the punctuation of scripts that have none.
_GAPS = r"\s、。，！？；"
_TERM = re.compile(
    rf"(?P<minus>[-−](?![-−]))?\+?(?:(?:in)?(?P<field>{'|'.join(FIELDS)}|filetype):)?"
    rf"(?:[{_QUOTES}](?P<phrase>[^{_QUOTES}]*)[{_QUOTES}]?|(?P<word>[^{_GAPS}{_QUOTES}]+))",
    re.IGNORECASE | re.ASCII,
)
_ADDRESS = re.compile(r"(?i)https?://(\S+)")
_NOT_TEXT = re.compile(r"[\s\x00-\x1f\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Term:
    """Text whose words must stand together, in this order."""

    text: str
    # One of FIELDS, or "" for anywhere.
    field: str = ""
    quoted: bool = False


@dataclass(frozen=True, slots=True)
class Clause:
    """A page must have one of the terms, or if it is excluded, none."""

    terms: tuple[Term, ...]
    excluded: bool = False

    @property
    def is_plain(self) -> bool:
        """Whether it is only words, with no quotes, field or minus sign."""
        return not (self.excluded or any(term.field or term.quoted for term in self.terms))


def parse(query: str) -> list[Clause]:
    found = list(_TERM.finditer(_NOT_TEXT.sub(" ", query)))
    clauses: list[Clause] = []
    operator = ""
    for match in found:
        # With nothing on one side, as in a search for SQL's `NOT`, it is a word.
        if match[0] in ("AND", "OR") and clauses and not operator and match is not found[-1]:
            operator = match[0]
            continue
        field = (match["field"] or "").lower().removeprefix("file")
        text = match["word"] or match["phrase"]
        # A page's URL is indexed unescaped, and without its scheme.
        if field in ("", "url") and (address := _ADDRESS.fullmatch(text)):
            text = unquote(address[1])
        term = Term(text, field, quoted=match["word"] is None)
        if operator == "OR" and not match["minus"] and not clauses[-1].excluded:
            clauses[-1] = replace(clauses[-1], terms=(*clauses[-1].terms, term))
        else:
            clauses.append(Clause((term,), excluded=bool(match["minus"])))
        operator = ""
    return [part for clause in clauses for part in _in_parts(clause)]


def _in_parts(clause: Clause) -> list[Clause]:
    """`Python教程` and `--format=custom` are two words each, which need not stand together."""
    if len(clause.terms) > 1 or not clause.is_plain:
        return [clause]
    text = clause.terms[0].text
    is_mixed = not text.isascii() and re.search(f"[{UNSPACED}]", text)
    return [Clause((Term(part),)) for part in re.split("([A-Za-z][!-~]*)" if is_mixed else "=", text) if part]
