"""Real wikis and a real blog: every article is fetched, little else is, and nothing on the site changes."""

import re
import sqlite3
import subprocess
from contextlib import closing
from urllib.parse import unquote

import pytest

from tests.commands import _start, finish, rows, start_crawl
from tests.wikis import PASSWORD, USER, DokuWiki, MediaWiki, WordPress, needs

TITLES = ["Logout", "Sign off", "Node.js", "History", "Edit", "Delete", *(f"Kettle {n}" for n in range(24))]
SPIDER = """
import scrapy
from nutchscrapy import NutchSpider

class Member(NutchSpider):
    name = "member"

    async def login(self):
        page = await scrapy.Request({door!r})
        form = page.xpath("//form[.//input[@type='password']]")[0]
        fields = {{each.attrib["name"]: each.attrib.get("value", "") for each in form.css("[type=hidden]")}}
        await scrapy.FormRequest(page.urljoin(form.attrib["action"]), formdata=fields | {fields!r})
"""


def text_of(title):
    return f"This is article{TITLES.index(title)}x, which tells all that is known about {title}."


class Media:
    door, greeting = "/index.php?title=Special:UserLogin", "Special:UserLogout"

    def __init__(self, folder):
        articles = {title: text_of(title) + " [[Main Page]] [[A missing page]]" for title in TITLES}
        self.site = MediaWiki(folder, articles | {"Main Page": " ".join(f"[[{each}]]" for each in TITLES)})
        self.seed = self.site.url + "/index.php/Main_Page"

    def fields(self, password):
        return {"wpName": USER, "wpPassword": password}

    def data(self):
        with closing(sqlite3.connect(self.site.folder / "my_wiki.sqlite")) as db:
            tables = ("revision", "watchlist", "logging", "page_restrictions", "user_properties")
            return [db.execute(f"select * from {table}").fetchall() for table in tables]


class Doku:
    door, greeting = "/doku.php?id=start&do=login", "do=logout"

    def __init__(self, folder):
        articles = {title.lower().replace(" ", "_"): text_of(title) + " [[start]]" for title in TITLES}
        self.site = DokuWiki(folder, articles | {"start": " ".join(f"[[{each}]]" for each in TITLES)})
        self.seed = self.site.url + "/doku.php?id=start"

    def fields(self, password):
        return {"u": USER.lower(), "p": password}

    def data(self):
        kept = ("pages/**/*.txt", "attic/**/*.gz", "locks/*.lock", "meta/*.changes", "meta/*.mlist")
        files = (file for pattern in kept for file in (self.site.folder / "www/data").glob(pattern))
        return {file: file.read_bytes() for file in files}


class Press:
    door, greeting = "/wp-login.php?redirect_to=/", "action=logout"

    def __init__(self, folder):
        self.site = WordPress(folder, {title: text_of(title) for title in TITLES})
        self.seed = self.site.url + "/"

    def fields(self, password):
        return {"log": USER, "pwd": password}

    def data(self):
        query = "select * from wp_posts; select * from wp_postmeta; select * from wp_comments"
        return subprocess.check_output(
            ["mariadb", "-S", self.site.folder / "mysql.sock", "blog", "-e", query]
        )


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(Doku, marks=[needs("dokuwiki"), pytest.mark.ci]),
        pytest.param(Media, marks=[needs("mediawiki"), pytest.mark.slow]),
        pytest.param(Press, marks=[needs("wordpress"), pytest.mark.slow]),
    ],
)
def engine(request, tmp_path_factory):
    engine = request.param(tmp_path_factory.mktemp("site"))
    with closing(engine.site):
        yield engine


def crawl(engine, folder, password=None, *settings, php=""):
    """Return the finished command, and the paths that the site was asked for."""
    log = folder / "requests.txt"
    engine.site.configure(
        f"file_put_contents('{log}', $_SERVER['REQUEST_URI'] . PHP_EOL, FILE_APPEND); {php}"
    )
    command = ["crawl", "nutch"]
    if password:
        spider = SPIDER.format(door=engine.site.url + engine.door, fields=engine.fields(password))
        (folder / "member.py").write_text(spider)
        command = ["runspider", "member.py"]
    command += [f"-a{each}" for each in (f"seeds={engine.seed}", "depth=8", "scope=host")]
    command += [f"-s{each}" for each in ("DOWNLOAD_DELAY=0", "AUTOTHROTTLE_ENABLED=0", *settings)]
    finished = finish(_start(["scrapy", *command], folder, None), check=False, timeout=300)
    return finished, list(map(unquote, log.read_text().split()))


def articles_in(folder):
    texts = " ".join(text for (text,) in rows(folder / "crawl", "select text from pages"))
    return {int(number) for number in re.findall(r"article(\d+)x", texts)}


@pytest.mark.parametrize("password", [None, PASSWORD], ids=["anonymous", "logged in"])
def test_every_article_is_fetched_with_little_else_and_no_harm(engine, tmp_path, password):
    before = engine.data()
    finished, asked = crawl(engine, tmp_path, password)
    assert finished.returncode == 0, finished.stderr
    assert engine.data() == before
    pages = rows(tmp_path / "crawl", "select url, text from pages where content_type = 'text/html'")
    for title in TITLES:
        name = re.sub("[ .]", "[-_.]", title)
        assert any(re.search(f"(?i)[/=]{name}/?$", url) and text_of(title) in text for url, text in pages), (
            title
        )
    # An article, or a blog's list of them, at the site's own address for it.
    content = {url for url, text in pages if text and not re.search(r"[?&](?!id=)|Special:", url)}
    print(f"{len(content)} of {len(asked)} requests are content:", *asked, finished.stderr, sep="\n")
    assert len(content) >= 0.7 * len(asked)
    assert "default rule" in finished.stderr
    ((body,),) = rows(tmp_path / "crawl", "select body from contents where url ilike '%kettle_23%' limit 1")
    assert (engine.greeting.encode() in body) == bool(password)


def test_a_wrong_password_fails_the_crawl(engine, tmp_path):
    finished, asked = crawl(engine, tmp_path, "wrong")
    assert finished.returncode == 1 and "login() failed" in finished.stderr
    assert not [path for path in asked if "kettle" in path.lower()]


def test_a_filter_file_does_not_bring_back_the_edit_links(engine, tmp_path):
    if not isinstance(engine, Doku):
        pytest.skip("only DokuWiki locks a page for whoever opens its edit link")
    before = engine.data()
    _, asked = crawl(engine, tmp_path, PASSWORD, "NUTCH_URLFILTER_REGEX_RULES=+id=(start|edit)")
    assert engine.data() == before
    assert any("do=export_raw" in path for path in asked) and not any("do=edit" in path for path in asked)


def test_a_freshly_edited_wiki_is_crawled_by_its_owner(engine, tmp_path):
    if not isinstance(engine, Doku):
        pytest.skip("only DokuWiki marks its new pages")
    fresh = "$conf['indexdelay'] = 432000;"
    (stranger := tmp_path / "stranger").mkdir()
    finished, _ = crawl(engine, stranger, php=fresh)
    assert not articles_in(stranger)
    assert re.search("1 URL, marked noindex.*NUTCH_PARSER_ROBOTS_IGNORE_HOSTS", finished.stderr)
    crawl(engine, tmp_path, None, f"NUTCH_PARSER_ROBOTS_IGNORE_HOSTS={engine.site.host}", php=fresh)
    assert len(articles_in(tmp_path)) == len(TITLES)


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind",
    [pytest.param(MediaWiki, marks=needs("mediawiki")), pytest.param(WordPress, marks=needs("wordpress"))],
)
def test_a_thousand_articles_that_look_alike_are_fetched_in_one_run(tmp_path, kind):
    def stub(n):
        related = (other for other in (2 * n + 1, 2 * n + 2, n * 7919 % 1000) if other < 1000)
        links = " ".join(f"[[Kettle {other}]]" for other in related) if kind is MediaWiki else ""
        return f"This is article{n}x, a kettle of {n % 9 + 1} litres. {links}"

    articles = {f"Kettle {n}": stub(n) for n in range(1000)}
    front = {"Main Page": "[[Kettle 0]]"} if kind is MediaWiki else {}
    with closing(kind(tmp_path / "site", articles | front)) as site:
        process = start_crawl(tmp_path, seeds=site.url + "/", depth=12, scope="host")
        log = finish(process, timeout=1800).stderr
    print(log)
    own = "select count(distinct regexp_extract(url, '(?i)kettle[-_](\\d+)/?$', 1)) from pages"
    assert rows(tmp_path / "crawl", f"{own} where regexp_matches(url, '(?i)kettle[-_]\\d+/?$')") == [(1000,)]
    assert len(articles_in(tmp_path)) == 1000 and "Held back" not in log
