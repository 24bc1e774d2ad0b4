"""Real MediaWiki and WordPress: every article is fetched, and a wiki that asks for a login loses none."""

from contextlib import closing

import pytest

from benchmarks.trap_sites import Author
from tests import wikis
from tests.commands import finish, rows, scrapy_crawl, start_crawl

words = Author(8).words


def titles(count):
    return [f"{words(2, n).title()} {n}" for n in range(count)]


def wiki_articles(names):
    """A tree, in which each article also names one other."""
    articles = {}
    for n, name in enumerate(names):
        linked = [*names[8 * n + 1 : 8 * n + 9], names[n * 7919 % len(names)]]
        articles[name] = f"{words(80, n, 1)} " + " ".join(f"[[{each}]]" for each in linked)
    return articles | {"Main Page": f"[[{names[0]}]]"}


def crawled(folder, url, depth):
    process = start_crawl(folder, seeds=url + "/", scope="host", depth=depth)
    finish(process, timeout=3000)
    return rows(folder / "crawl", "select url, title from pages where not noindex")


@pytest.mark.slow
@wikis.needs("mediawiki")
def test_mediawiki_is_fetched_whole(tmp_path):
    names = titles(1000)
    with closing(wikis.MediaWiki(tmp_path / "site", wiki_articles(names))) as site:
        found = {url for url, _ in crawled(tmp_path, site.url, 6)}
    assert found >= {f"{site.url}/index.php/{name.replace(' ', '_')}" for name in names}


@pytest.mark.slow
@wikis.needs("wordpress")
def test_wordpress_is_fetched_whole(tmp_path):
    names = titles(1000)
    with closing(wikis.WordPress(tmp_path / "site", {name: words(80, name) for name in names})) as site:
        found = {title.removesuffix(" \u2013 Blog") for _, title in crawled(tmp_path, site.url, 100)}
    assert found >= set(names)


@pytest.mark.slow
@wikis.needs("mediawiki")
def test_a_wiki_that_asks_for_a_login_keeps_its_articles(tmp_path):
    names, pages = titles(9), "select url, text from pages order by url"
    with closing(wikis.MediaWiki(tmp_path / "site", wiki_articles(names))) as site:
        (tmp_path / "seeds").write_text(
            "\n".join(f"{site.url}/index.php/{name.replace(' ', '_')}" for name in names)
        )
        scrapy_crawl(
            tmp_path, seeds="seeds", scope="host", depth=1, settings={"NUTCH_DB_MAX_OUTLINKS_PER_PAGE": 0}
        )
        before = rows(tmp_path / "crawl", pages)
        site.configure("$wgGroupPermissions['*']['read'] = false;")
        done = scrapy_crawl(tmp_path, refetch="all", depth=1, check=False)
    assert (done.returncode, len(before), rows(tmp_path / "crawl", pages)) == (1, 9, before)
    assert "every page gave a notice in place of its content" in done.stderr
