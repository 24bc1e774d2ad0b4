"""Crawling behind a password, a token or a form."""

import json
from base64 import b64encode

import pytest

from tests.commands import rows
from tests.webserver import Reply, html

SECRET = "s3cr3t-pw"
BASIC = "Basic " + b64encode(f"ann:{SECRET}".encode()).decode()
NO_REACTOR = "TWISTED_REACTOR_ENABLED = False\n"
SPIDER = """
    class Mine(NutchSpider):
        name = "mine"
        start_urls = [SITE + "/page/0"]

        def parse(self, response):
            yield {"title": response.css("title::text").get()}
            yield from response.follow_all(css="a")
"""
YIELDING = """
        def login(self):
            yield scrapy.Request(SITE + "/login", self.fill_in)

        def fill_in(self, response):
            yield scrapy.Request(response.url, method="POST", body="x", headers={"X-Password": PASSWORD})
"""
AWAITING = """
        async def login(self):
            form = await scrapy.Request(SITE + "/login")
            await scrapy.Request(form.url, method="POST", body="x", headers={"X-Password": PASSWORD})
"""
JUDGING = """
        def is_logged_out(self, response):
            return response.css("title::text").get() == "Please log in"
"""
REFUSALS = {
    "redirect": Reply(302, {"Location": "/login?next=1"}),
    "401": Reply(401),
    "403": Reply(403),
    "200": Reply(body=html("Please log in")),
}


class Club:
    """Twelve pages behind a form. A session lasts for five of them."""

    def __init__(self, site, refusal, links=()):
        self.site, self.refusal, self.links = site, refusal, links
        self.logins = self.left = 0
        site.route("*", self._answer)

    def _answer(self, request):
        if request.method == "POST" and request.headers["X-Password"] == SECRET:
            self.logins, self.left = self.logins + 1, 5
            return Reply(302, {"Location": "/home", "Set-Cookie": f"id={SECRET}{self.logins}"})
        if request.path == "/admin":
            return Reply(403)
        if not request.path.startswith("/page/"):
            return Reply(body=html("Open"))
        if not (self.left and request.headers.get("Cookie") == f"id={SECRET}{self.logins}"):
            return self.refusal
        self.left -= 1
        return Reply(body=html(request.path, *(f"/page/{n}" for n in range(12)), *self.links))


def titles(project):
    return sorted(item["title"] for item in project.items)


PAGES = sorted(f"/page/{n}" for n in range(12))


@pytest.mark.parametrize(
    ("refusal", "hook", "settings"),
    [
        ("redirect", YIELDING, "CONCURRENT_REQUESTS_PER_DOMAIN = 8"),
        ("401", AWAITING, NO_REACTOR),
        ("403", AWAITING, ""),
        ("200", YIELDING + JUDGING, NO_REACTOR),
    ],
    ids=REFUSALS,
)
def test_an_ended_session_is_renewed_once_and_loses_no_page(web, project, refusal, hook, settings):
    club = Club(web.site(), REFUSALS[refusal], ["/logout", "/old", "/post?action=delete"])
    club.site.page("/old", status=301, headers={"Location": "/users/sign_out"})
    project.write(SPIDER + hook, settings, SITE=club.site.url(""), PASSWORD=SECRET)

    done = project.run("-L", "DEBUG")

    assert titles(project) == PAGES and club.logins == 3
    assert rows(project.crawl, "select distinct status from crawldb where url like '%/page/%'") == [
        ("db_fetched",)
    ]
    assert not any("out" in path or "delete" in path for path in club.site.paths())
    assert "3 URLs, skipped as a logout or delete link" in done.stderr
    assert SECRET not in done.stderr and SECRET.encode() not in project.stored_bytes()


def test_a_login_that_does_not_help_loses_nothing_and_runs_only_when_needed(web, project):
    club = Club(web.site(), REFUSALS["redirect"], ["/admin"])
    project.write(SPIDER + YIELDING, NO_REACTOR, SITE=club.site.url(""), PASSWORD="wrong")
    done = project.run(check=False)
    assert done.returncode == 1 and "in spite of a fresh login" in done.stderr
    assert rows(project.crawl, "select status from crawldb") == [("db_unfetched",)]

    project.write(SPIDER + YIELDING, NO_REACTOR, SITE=club.site.url(""), PASSWORD=SECRET)
    project.run()
    assert titles(project) == PAGES and club.site.paths().count("/admin") == 2

    club.site.log.clear()
    project.run("-a", "replay=1")
    assert titles(project) == PAGES
    project.run("-a", "refetch=due")
    assert club.site.log == []

    project.write(SPIDER + YIELDING, NO_REACTOR, SITE=club.site.url(""), PASSWORD="changed")
    # A pass gets no further than its start page.
    for refetch, said in (("1s", "the login does not help"), ("all", "in spite of a fresh login")):
        done = project.run("-a", f"refetch={refetch}", check=False)
        assert done.returncode == 1 and said in done.stderr
        assert rows(project.crawl, "select count(*) from pages") == [(12,)]
        assert rows(project.crawl, "select url from crawldb where status not like '%fetched'") == []


def test_a_refused_login_stops_the_crawl_before_any_page(web, project):
    site = web.site()
    site.page("/login", status=401)
    project.write(SPIDER + YIELDING, NO_REACTOR, SITE=site.url(""), PASSWORD=SECRET)

    done = project.run(check=False)

    assert done.returncode == 1 and f"login() failed: {site.url('/login')} answered 401" in done.stderr
    assert site.paths() == ["/login"]


def test_fixed_credentials_go_only_where_they_belong(web, project):
    basic, token, cookie, realm, seed, other = sites = [web.site() for _ in range(6)]
    other_port = web.site(host=token.host)
    basic.page("/", html("", "/away", token.url(), cookie.url(), realm.url(), other.url("/logout")))
    basic.page("/away", status=302, headers={"Location": other.url()})
    token.page("/", status=302, headers={"Location": other_port.url()})
    challenge = Reply(401, {"WWW-Authenticate": 'Basic realm="wiki"'})
    realm.route("/", lambda request: Reply() if request.headers.get("Authorization") == BASIC else challenge)
    (project.folder / "conf").mkdir()
    (project.folder / "conf/httpclient-auth.xml").write_text(
        f"""<?xml version="1.0" encoding="UTF-16"?>\r
        <auth-configuration>\r
          <credentials username="ann" password="{SECRET}">\r
            <default/> <authscope host="{realm.host}" realm="wiki"/>\r
            <authscope host="{other.host}" scheme="NTLM"/>\r
          </credentials>\r
        </auth-configuration>""",
        encoding="utf-16",
    )
    (project.folder / "seeds.txt").write_text(f"{basic.url()}\n{seed.url()}")
    logins = {
        basic.url(): {"username": "ann", "password": SECRET},
        f"{token.host}:{token.port}": {"token": SECRET},
        cookie.host: {"cookies": {"id": SECRET}},
        f"https://{other.host}:{other.port}": {"token": SECRET},
    }
    project.write("", NO_REACTOR)

    done = project.run(
        "-a", "seeds=seeds.txt", "-s", f"NUTCHSCRAPY_LOGINS={json.dumps(logins)}", "-L", "DEBUG", name="nutch"
    )

    assert [
        {request.headers.get("Authorization") or request.headers.get("Cookie") for request in site.log}
        for site in (*sites, other_port)
    ] == [{BASIC}, {f"Bearer {SECRET}"}, {f"id={SECRET}"}, {None, BASIC}, {BASIC}, {None}, {None}]
    assert "/logout" in other.paths()
    assert "httpclient-auth.xml:5: not acted on: the NTLM scheme" in done.stderr
    for secret in (SECRET, BASIC[6:]):
        assert secret not in done.stderr and secret.encode() not in project.stored_bytes()
