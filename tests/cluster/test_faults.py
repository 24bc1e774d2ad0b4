"""Each fault once. The benchmark of the same name tries each in a round and in every batch step."""

import os
import shutil

import pytest

from benchmarks.cluster_faults import problems
from tests.redisserver import needs_redis

pytestmark = needs_redis
needs_namespaces = pytest.mark.skipif(
    os.geteuid() or not shutil.which("ip"), reason="needs root and iproute2"
)


@pytest.mark.parametrize(
    ("fault", "moment"),
    [
        ("kill a worker", "round"),
        ("kill the leader", "updatedb"),
        ("pause a worker", "round"),
        ("pause the leader", "generate"),
        ("stop Redis", "updatedb"),
        ("restart Redis empty", "round"),
        pytest.param("Sentinel fails over", "round", marks=pytest.mark.ci),
        ("storage fails", "round"),
        pytest.param("cut off a worker", "round", marks=needs_namespaces),
    ],
)
def test_no_page_is_lost_no_score_doubled_and_no_delay_cut(tmp_path, fault, moment):
    assert problems(tmp_path, fault, moment, lease=2, outage=2.5) == ""


@pytest.mark.parametrize(("fault", "moment"), [("pause the leader", "round"), ("storage fails", "updatedb")])
def test_the_same_holds_on_s3(tmp_path, fault, moment):
    assert problems(tmp_path, fault, moment, lease=3, outage=2.5, s3=True) == ""
