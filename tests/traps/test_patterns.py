import re

import duckdb
import pytest

from nutchscrapy.steps.traps.patterns import part_regex, site_of, with_patterns, without_part


def value(query, url):
    return duckdb.execute(query, [url]).fetchone()[0]


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("/", "/"),
        ("/about.html", "/*"),
        ("/news/story/", "/news/*"),
        ("/2027/01/03", "/*/*/*"),
        ("/a/b/c/d/e/f/g", "/a/**"),
        ("/list;sid=1?page=2", "/list?page=*"),
        ("/shop?size=m&next=/a/b?c", "/shop?*"),
    ],
)
def test_patterns(path, pattern):
    query = f"select pattern from ({with_patterns('(select ? as url)')})"
    assert value(query, f"http://a.example:81{path}") == f"a.example:81{pattern}"


@pytest.mark.parametrize(
    ("host", "site"),
    [
        ("a.b.shop.com", "shop.com"),
        ("a.shop.co.uk", "shop.co.uk"),
        *((h, h) for h in ("127.0.0.1", "[::1]", "nas", "")),
    ],
)
def test_sites(host, site):
    assert value(f"select {site_of('host')} from (select ? as host)", host) == site


@pytest.mark.parametrize(
    ("part", "left"),
    [
        ("?s&t.x", "http://abcd.example/efgh/page;s=?t.x=&s=1&as=mnop"),
        ("/1", "http://abcd.example//page;s=ijkl?t.x=2345&s=1&as=mnop"),
        ("/0", "http://.example/efgh/page;s=ijkl?t.x=2345&s=1&as=mnop"),
    ],
)
def test_python_and_sql_drop_the_same_part(part, left):
    url = "http://abcd.example/efgh/page;s=ijkl?t.x=2345&s=1&as=mnop"
    assert value(f"select {without_part('?', part)}", url) == re.sub(part_regex(part), r"\1", url) == left
