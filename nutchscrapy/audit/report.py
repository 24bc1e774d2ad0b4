"""The audit as one HTML file, which has no script and loads nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from html import escape

from nutchscrapy import clock
from nutchscrapy.audit.findings import counts
from nutchscrapy.audit.problems import PROBLEMS
from nutchscrapy.store import sql
from nutchscrapy.text import counted, printable

# A browser slows down long before a large site's rows run out.
_MOST_URLS, _MOST_PAGES = 2000, 20
_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root { background: Canvas; color-scheme: light dark; --line: #8885; }
body { font: 0.9375rem/1.5 system-ui, sans-serif; margin: 2rem auto; max-width: 72rem; padding: 0 1rem; }
main { overflow-wrap: anywhere; }
a { color: light-dark(#1a61c0, #6eaaf8); }
h2 { font-size: 1.15rem; margin: 2.5rem 0 0; }
table { border-collapse: collapse; font-size: 0.88rem; table-layout: fixed; width: 100%; }
th, td { border-bottom: 1px solid var(--line); padding: 0.35rem 1rem 0.35rem 0; text-align: left; }
tr { vertical-align: baseline; }
.problem { width: 28%; }
.rows { width: 14%; }
summary { cursor: pointer; }
</style>
"""


def html_report(db: sql.Database, rows: str, name: str, notes: Sequence[str]) -> Iterator[bytes]:
    return (f"{line}\n".encode() for line in _lines(db, rows, name, notes))


def _lines(db: sql.Database, rows: str, name: str, notes: Sequence[str]) -> Iterator[str]:
    found = counts(db, rows)
    yield f"{_HEAD}<title>Audit of {_text(name)}</title>\n<main>\n<h1>Audit of {_text(name)}</h1>"
    yield f"<p>{clock.show(clock.now())}. {_text(' '.join(notes))}</p>"
    if found:
        yield '<table><tr><th class="problem">Problem<th class="rows">Rows<th>Meaning'
        for problem, count in found.items():
            meaning = _text(PROBLEMS[problem].meaning)
            yield f'<tr><td><a href="#{problem}">{problem}</a><td>{count:,}<td>{meaning}'
        yield "</table>"
    else:
        yield "<p>No problem was found.</p>"
    for problem in found:
        yield from _section(db, f"(from {rows} where problem = '{problem}')", problem)
    yield "</main>\n</html>"


def _section(db: sql.Database, rows: str, problem: str) -> Iterator[str]:
    """One row for each URL, since a broken link in a menu is on every page."""
    query = f"""
        select url, detail, count(found_on) as pages, min(found_on, {_MOST_PAGES}), count(*) over ()
        from {rows} group by url, detail order by pages desc, url, detail limit {_MOST_URLS}"""
    groups = db.execute(query).fetchall()
    has_pages = bool(groups[0][2])
    yield f'<h2 id="{problem}">{problem}</h2>\n<p>{_text(PROBLEMS[problem].meaning)}</p>'
    yield f"<table><tr><th>URL<th>Detail{'<th>Found on' * has_pages}"
    for url, detail, count, pages, _ in groups:
        where = "<br>".join(map(_link, pages or ()))
        if count > 1:
            more = f"<br>and {count - len(pages):,} more" * (count > len(pages))
            where = f"<details><summary>{counted(count, 'page')}</summary>{where}{more}</details>"
        yield f"<tr><td>{_link(url)}<td><bdi>{_text(detail or '')}</bdi>{f'<td>{where}' * has_pages}"
    yield "</table>"
    if left := groups[0][-1] - len(groups):
        yield f"<p>And {left:,} more, which <code>-format csv</code> lists.</p>"


def _link(url: str) -> str:
    is_web = url.startswith(("http://", "https://"))
    return f'<a href="{_text(url)}">{_text(url)}</a>' if is_web else _text(url)


def _text(text: str) -> str:
    return escape(printable(text))
