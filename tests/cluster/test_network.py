"""The benchmark of the same name also times the failover."""

import shutil

import pytest

from benchmarks.cluster_network import DELAY, measured
from tests.cluster.test_faults import needs_namespaces
from tests.redisserver import needs_redis

_PROGRAMS = ("ceph-mon", "ceph-osd", "radosgw", "nft", "vde_switch", "wirefilter")


@pytest.mark.slow
@needs_redis
@needs_namespaces
@pytest.mark.skipif(not all(map(shutil.which, _PROGRAMS)), reason=f"needs {', '.join(_PROGRAMS)}")
def test_far_workers_survive_a_partition_hung_callbacks_and_their_leaders_death(tmp_path):
    found = measured(tmp_path, "ceph")
    assert found["problems"] == []
    assert found["least gap"] >= DELAY
