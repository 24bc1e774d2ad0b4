"""parse-js: strings in a script that look like addresses. Nothing is run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, islice

from turbohtml import Document

from nutchscrapy.parse.document import Content, Parse
from nutchscrapy.parse.formats.extract import Extract
from nutchscrapy.parse.formats.text import text_of
from nutchscrapy.parse.results import MAX_LINKS

# Looking for quotes around URL characters, not for whole strings, survives a stray quote in a comment.
_QUOTED = re.compile(r"""(["'`])((?:[^\s"'`<>\\{}|^]|\\/|\\u0026){2,2048}+)\\?(?=\1)""")
# "a.b" and "text/html" are far more often a name and a type than links.
_ADDRESS = re.compile(
    r"https?://\w|//[\w-]+\.\w|\.{0,2}/\w"
    r"|\w[\w/.%~-]*\.(?:aspx?|cfm|cgi|docx|html?|jsp|od[pst]|pdf|php|pptx|shtml|txt|xhtml|xlsx|xml)(?:[?#]|$)",
    re.IGNORECASE,
)


def parse_script(content: Content) -> Parse:
    script = text_of(content)
    extract = Extract(content)
    for address in dict.fromkeys(islice(_addresses(script), MAX_LINKS + 1)):
        extract.add_link(address)
    extract.add_text(script)
    return extract.finish(find_urls=False)


def add_inline_links(parse: Parse, tree: Document) -> None:
    known = set(parse.hrefs)
    files = (script.attr("src") or "" for script in tree.select("script[src]"))
    found = chain(files, (address for script in _inline_scripts(tree) for address in _addresses(script)))
    for address in dict.fromkeys(islice(found, MAX_LINKS)):
        if address not in known:
            parse.add_link(address)


def _inline_scripts(tree: Document) -> Iterator[str]:
    for node in tree.iter_elements():
        if node.tag == "script":
            yield node.text
        for name, value in node.attrs.items():
            if isinstance(value, str) and (
                name.startswith("on") or value.lstrip()[:11].lower() == "javascript:"
            ):
                yield value


def _addresses(script: str) -> Iterator[str]:
    for match in _QUOTED.finditer(script):
        string = match[2].replace("\\/", "/").replace("\\u0026", "&")
        if _ADDRESS.match(string):
            yield string
