"""A bad spell costs nothing, and a few deleted pages still go at once."""

from unittest import mock

import pytest

from benchmarks.simulator import Simulator
from benchmarks.trap_sites import Author
from nutchscrapy import clock
from tests.cli.running import nutch
from tests.index.conftest import _empty_memory  # noqa: F401
from tests.index.memory import held, update
from tests.steps.bench import A, B, moved, page
from tests.webserver import Reply

words = Author(9).words
URLS = [A, *(f"{A}{words(1, n)}-{n}" for n in range(1, 12))]


def skinned(title, text, head=""):
    return Reply(body=f"<title>{title}</title>{head}<nav>{words(80, 'menu')}</nav><p>{text}</p>")


def article(url, edition=0):
    return skinned(words(3, url), words(60, url, edition))


SPELLS = {
    "404": lambda url, now: None,
    "403": lambda url, now: Reply(403),
    "502": lambda url, now: Reply(502),
    "blank": lambda url, now: Reply(body=""),
    "maintenance": lambda url, now: Reply(body="<title>Back soon</title>We are making things better."),
    "notice with an id": lambda url, now: skinned(
        "Error", f"Cannot show {url}. Request {hash(url)} at {now}."
    ),
    "long notice": lambda url, now: skinned("For sale", f"{words(300, 'parked')} {url}"),
    "noindex": lambda url, now: skinned(words(3, url), "Log in", '<meta name="robots" content="noindex">'),
    "login": lambda url, now: article(url) if url.endswith("/") else moved(f"/login?next={url}", 302),
    "login by path": lambda url, now: moved(f"http://sso.example/{abs(hash(url))}", 302),
    "all to one": lambda url, now: moved("http://parked.example/"),
    "notice with teasers": lambda url, now: skinned("Not found", f"You may like {words(20, url, now)}"),
}


@pytest.fixture
def crawl(tmp_path):
    with Simulator(tmp_path / "crawl", lambda url, now: crawl.site(url, now)) as crawl:
        crawl.site, crawl.reviews = lambda url, now: article(url), True
        crawl.inject(*URLS)
        crawl.step(clock.DAY)
        yield crawl


def night(crawl, **wanted):
    return crawl.step(clock.DAY, refetch_before=crawl.now, run_started=crawl.now, **wanted)


def kept(crawl):
    has_page = "status in ('db_fetched', 'db_notmodified')"
    return crawl.sql(f"select url, {has_page}, text from crawldb left join pages using (url) order by url")


@pytest.mark.parametrize("per_site", [1, pytest.param(-1, marks=pytest.mark.ci)])
def test_a_spell_changes_nothing_whatever_the_size_of_a_round(crawl, per_site):
    sites = {f"site{number}.example": spell for number, spell in enumerate(SPELLS.values())}
    crawl.inject(*(url.replace("a.example", host) for host in sites for url in URLS))
    crawl.step(clock.DAY)
    before = kept(crawl)
    crawl.site = lambda url, now: sites[url.split("/")[2]](url, now)
    crawl.configure(max_per_key=per_site)
    for _ in range(3):
        night(crawl, condition="host != 'a.example'" + " and not url like '%example/'" * (per_site == 1))
    nutch("prune", crawl.root)
    assert kept(crawl) == before
    assert crawl.sql("select count(*) from changes where change in ('changed', 'vanished')") == [(0,)]
    bodies = "select distinct url from contents where contains(decode(body), '<nav>')"
    assert len(crawl.sql(bodies)) == len(before) == 12 * (len(SPELLS) + 1)


def test_a_held_site_is_tried_by_each_run_and_is_believed_after_a_week(crawl):
    crawl.site = SPELLS["404"]
    started = crawl.now
    crawl.step(refetch_before=started, run_started=started)
    assert not crawl.step(run_started=started)
    assert len(crawl.step(6 * clock.DAY, run_started=crawl.now)) == 12
    night(crawl)
    assert set(crawl.column("status").values()) == {"db_fetched"}
    night(crawl)
    assert set(crawl.column("status").values()) == {"db_gone"}


def test_a_good_night_starts_the_week_again_and_the_user_may_end_it(crawl):
    good = crawl.site
    for crawl.site, days in ((SPELLS["404"], 5), (good, 5), (SPELLS["404"], 0)):
        night(crawl)
        crawl.now += days * clock.DAY
    assert "db_gone" not in crawl.column("status").values()
    crawl.configure(believed_sites=("A.example",))
    night(crawl)
    assert set(crawl.column("status").values()) == {"db_gone"}


@pytest.mark.parametrize("spell", ["404", "maintenance", "all to one"])
def test_a_few_retired_pages_leave_at_once_after_others_are_rechecked(crawl, spell):
    retired = URLS[1:4]
    crawl.site = lambda url, now: SPELLS[spell](url, now) if url in retired else article(url)
    fetched = night(crawl, condition=f"url in {tuple(retired)}")
    assert len(set(fetched) & set(URLS)) == 3 + 5
    update(crawl)
    assert not any(words(60, url, 0) in str(held().get(url)) for url in retired)
    assert set(URLS[4:]) <= set(held())


@pytest.mark.parametrize(
    "site",
    [
        lambda url, now: article(url, now),
        lambda url, now: skinned(words(3, url, now), words(40, url, now)),
        lambda url, now: Reply(
            body=f"<title>New look</title><p>{words(60, url, 0)}<p>{words(400, 'footer')}"
        ),
    ],
)
def test_a_site_that_is_rewritten_or_redesigned_is_believed_with_no_recheck(crawl, site):
    crawl.site = site
    assert len(night(crawl)) == 12
    assert crawl.sql("select count(distinct segment), min(segment) = max(segment) from pages") == [(1, True)]
    assert crawl.sql("select count(*) from fetches where status = 'fetch_success'") == [(24,)]


def test_a_spell_that_begins_late_in_a_round_is_found_by_its_run(crawl):
    crawl.inject(*(f"{A}more{n}" for n in range(30)))
    night(crawl)
    last = len(crawl.requests) + 36
    crawl.site = lambda url, now: article(url) if len(crawl.requests) < last else None
    night(crawl)
    assert crawl.sql("select count(*) from fetches where http_status = 404") == [(6,)]
    assert "db_gone" not in crawl.column("status").values()


@pytest.mark.parametrize("target", ["http://staging.example/{}", B + "{}.gif", B + "error/{}"])
def test_pages_that_move_out_of_the_crawl_or_to_notices_are_kept(crawl, target):
    def site(url, now):
        if "error" in url:
            return SPELLS["notice with an id"](url, now)
        return moved(target.format(url.removeprefix(B))) if url in linked else good(url, now)

    linked = [f"{B}{n}" for n in range(6)]

    # These are no seeds, whose redirects would widen the scope.
    crawl.site = good = lambda url, now: page(*linked) if url == B else article(url)
    crawl.inject(B, scope="host")
    crawl.crawl(2)
    before, crawl.site = kept(crawl), site
    night(crawl)
    assert kept(crawl) == before


@pytest.mark.parametrize("spell", ["404", "notice with an id"])
def test_new_pages_that_meet_a_spell_stay_due(crawl, spell):
    good, crawl.site = crawl.site, SPELLS[spell]
    crawl.inject(*(new := [f"{A}new{n}" for n in range(5)]))
    assert len(crawl.step(clock.DAY)) == 5 + 5
    crawl.site = good
    crawl.step(run_started=crawl.now)
    assert kept(crawl) == [(url, True, mock.ANY) for url in sorted(URLS + new)]
    assert not crawl.sql("from pages where title = 'Error'")


def test_broken_links_are_believed_and_make_no_run_repeat_itself(crawl):
    crawl.site = lambda url, now: article(url) if url in URLS else None
    crawl.inject(*(f"{A}broken{n}" for n in range(5)))
    assert len(crawl.step()) == 5 + 5
    crawl.step(refetch_before=crawl.now)
    crawl.inject(*(f"{A}also{n}" for n in range(5)))
    assert len(crawl.step()) == 5
    assert list(crawl.column("status").values()).count("db_gone") == 10


def test_a_segment_that_is_parsed_later_is_judged_too(crawl):
    before, crawl.site = kept(crawl), SPELLS["notice with an id"]
    (folder,) = crawl.generate(add_days=100)
    crawl.fetch(folder, parse=False)
    crawl.parse(folder)
    crawl.updatedb(folder)
    assert kept(crawl) == before
