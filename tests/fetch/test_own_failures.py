"""What is wrong with this machine is charged to no site, and a 304 for another version confirms nothing."""

import errno
import socket

import pytest

from nutchscrapy.net.faults import Fault, fault_of
from tests.fetch.crawls import ordinary
from tests.webserver import Reply, html


@pytest.mark.parametrize(
    ("cause", "fault"),
    [
        (OSError(errno.EMFILE, ""), Fault.RESOURCES),
        (OSError(errno.ENETUNREACH, ""), Fault.NETWORK),
        (socket.gaierror(socket.EAI_AGAIN, ""), Fault.DNS),
        (ConnectionRefusedError(errno.ECONNREFUSED, ""), None),
    ],
)
def test_the_first_cause_tells(cause, fault):
    error = RuntimeError()
    error.__cause__ = cause
    assert fault_of(error) is fault


@pytest.mark.ci
def test_a_low_limit_on_open_files_costs_no_host(crawl, tmp_path):
    for number in range(400):
        crawl.seed(str(number))
    (tmp_path / "limit.py").write_text(
        "import resource\nresource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))\n"
        "from nutchscrapy.settings import *\nCONCURRENT_REQUESTS = 400\n"
    )
    crawl.run(env={"SCRAPY_SETTINGS_MODULE": "limit"})
    assert crawl.rows("select status, count(*) from crawldb group by 1") == [("db_fetched", 400)]
    assert "`ulimit -n` is 256" in crawl.log and "Set aside" not in crawl.log


@pytest.mark.ci
def test_a_name_is_believed_to_be_gone_only_while_others_are_found(crawl):
    for name in ("a.example", "b.example"):
        crawl[name].route("/", ordinary)
        crawl.seeds.append(crawl.named(name, crawl[name]))
    crawl.run()
    found, crawl.names = crawl.names, {}
    for days in (2, 12):
        crawl.run({"RETRY_TIMES": 0}, days=days, refetch="all", check=False)
        assert crawl.exit_code == 1 and "no host name can be looked up" in crawl.log
    assert crawl.rows("select distinct status, retries from crawldb") == [("db_fetched", 0)]
    assert crawl.rows("select distinct failing_since from hostdb") == [(None,)]
    crawl.names = {"a.example": found["a.example"]}
    crawl.run({"RETRY_TIMES": 1}, days=13, refetch="all", check=False)
    assert "Set aside http://b.example" in crawl.log and "no host name" not in crawl.log


def test_a_304_for_another_version_is_followed_by_a_whole_fetch(crawl):
    def serve(version, modified):
        def answer(request):
            headers = {"Last-Modified": f"Mon, {modified} Jan 2024 00:00:00 GMT"}
            return Reply(304 if "If-Modified-Since" in request.headers else 200, headers, html(version))

        crawl["site"].route("/0", answer)

    crawl.seed("site")
    serve("Stand-in", 22)
    crawl.run()
    serve("Real", 15)
    crawl.run({"RETRY_TIMES": 0}, refetch="all")
    assert crawl.rows("select title from pages") == [("Real",)]


def test_a_304_with_other_marks_is_followed_by_a_whole_fetch(crawl):
    noindex, reserved = {"X-Robots-Tag": "noindex"}, {"TDM-Reservation": "1"}
    nights = {"/0": ({}, noindex), "/1": (noindex, {}), "/2": ({}, reserved), "/3": (reserved, reserved)}

    def answer(request):
        headers = {"ETag": '"1"', **nights[request.path][night]}
        return Reply(304 if "If-None-Match" in request.headers else 200, headers, html(request.path))

    crawl.seed("site", len(nights), answer)
    for night in (0, 1):  # noqa: B007
        crawl.run(refetch="all")
    marks = crawl.rows("select robots || opt_outs from pages order by url")
    assert marks == [(["noindex"],), ([],), (["tdm-reservation"],), (["tdm-reservation"],)]
    assert [crawl["site"].paths().count(path) for path in nights] == [3, 3, 3, 2]
