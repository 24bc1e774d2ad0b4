"""The shape of a URL: its site, its pattern, and the parts of it that may make no difference."""

from __future__ import annotations

import re

from nutchscrapy.store import sql

# A site with more patterns than this may be minting them, so its small ones are judged as one.
MOST_PATTERNS = 48
POOL = "*."
# Shorter values count pages, which may repeat in one listing and not in the next.
_VALUE = "{4,}"
PARAMETER = re.compile(rf"[?&;]([\w.-]{{1,40}})=([^&;?]{_VALUE})", re.ASCII)


def site_of(host: str) -> str:
    """SQL for about the registered domain. It only groups hosts for review, so it need not be exact."""
    labels = r"[^.]+\.(?:[a-z]{2,3}\.[a-z]{2}|[^.]+)$"
    return f"if({host}[-1] between 'a' and 'z' and '.' in {host}, regexp_extract({host}, '{labels}'), {host})"


def with_patterns(rows: str) -> str:
    """SQL that adds to each `url` its `pattern` (host, first folder, depth and query)."""
    return f"""
        select * exclude (address, query, steps, top), concat(
            steps[3], '/',
            if(regexp_matches(top, '[0-9]') or (len(steps) < 5 and query = '' and top != ''), '*', top),
            ['', '/*', '/*/*', '/**'][least(greatest(len(steps) - 3, 1), 4)],
            case when query = '' then '' when '&' in query or '=' not in query then '?*'
                else '?' || split_part(query, '=', 1) || '=*' end) as pattern
        from (
            select *, split_part(url, '?', 1) as address, url[length(address) + 2:] as query,
                string_split(rtrim(address, '/'), '/') as steps,
                split_part(coalesce(steps[4], ''), ';', 1) as top
            from {rows})"""


def folder_of(pattern: str) -> str:
    """SQL for a pattern's host and first folder, which the patterns of one calendar or listing share."""
    return f"regexp_extract({pattern}, '^[^/]*/[^/?]*')"


def size_of(url: str) -> str:
    """SQL for how many folders and parameters a URL has."""
    return f"length(regexp_replace({url}, '[^/?&;]+', '', 'g'))"


def part_regex(part: str) -> str:
    """For Python and SQL: replacing its matches with group 1 takes a part's value out of a URL.

    A part is `?name&name`, `/N` for a place in the path, or `/0` for the first label of the host.
    """
    if part.startswith("?"):
        return f"([?&;](?:{'|'.join(map(re.escape, part[1:].split('&')))})=)[^&;?]{_VALUE}"
    if part == "/0":
        return f"^([^/]*//)[^./]{_VALUE}"
    return f"^((?:[^/?]*/){{{int(part[1:]) + 2}}})[^/?]{_VALUE}"


def without_part(url: str, part: str) -> str:
    return rf"regexp_replace({url}, {sql.quote(part_regex(part))}, '\1', 'g')"


def describe_part(part: str) -> str:
    if part.startswith("?"):
        return " and ".join(f"{name}=" for name in part[1:].split("&"))
    return "the subdomain" if part == "/0" else f"part {part[1:]} of the path"
