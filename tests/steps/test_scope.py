import pytest

from tests.steps.bench import moved, page

HOME = "https://www.example.com/docs/index.html"
PREFIX = {"https://www.example.com/docs/a/b?next=/x/", "http://www.example.com/docs/plain"}
HOST = PREFIX | {"https://www.example.com/docs-old/", "https://www.example.com:8443/", "http://example.org/z"}
HOST |= {"https://example.com/", "http://www.example.org/"}
DOMAIN = HOST | {"https://blog.example.com/"}
ANY = DOMAIN | {"https://notexample.com/", "https://example.com.example.net/"}


@pytest.mark.parametrize("redirect_max", [0, 10])
@pytest.mark.parametrize(
    ("scope", "reached"), [("prefix", PREFIX), ("host", HOST), ("domain", DOMAIN), ("any", ANY)]
)
def test_a_scope_takes_in_where_a_seed_redirects(bench, scope, reached, redirect_max):
    bench.configure(redirect_max=redirect_max)
    seed = "http://example.org/start/"
    bench.web = {seed: moved(HOME), HOME: page(*ANY)}
    bench.inject(seed, scope=scope)
    while bench.round():
        pass
    assert set(bench.requests) == set(bench.records()) == reached | {seed, HOME}
    assert {url for (url,) in bench.sql("select to_url from outlinks")} == ANY


def test_another_pages_redirect_does_not_widen_it(bench):
    bench.web = {HOME: page("out"), HOME.replace("index.html", "out"): moved("http://example.net/")}
    bench.inject(HOME, scope="host")
    while bench.round():
        pass
    assert set(bench.requests) == set(bench.records()) == set(bench.web)
    assert bench.job.dropped["outside scope=host"] == 1


def test_a_narrower_scope_holds_back_urls_already_known(bench):
    bench.web = {HOME: page(*ANY)}
    bench.inject(HOME)
    bench.round()
    bench.inject(HOME, scope="prefix")
    assert bench.select(top_n=2) == [PREFIX]
