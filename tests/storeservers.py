"""Real HDFS and real Ceph, which `scripts/serve` runs. Import the fixtures `real_stores` and `real_store`.

While a store is in use, this process and those it starts have its variables, and no others for S3 or Hadoop.
"""

from __future__ import annotations

import itertools
import os
import runpy
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager

import pytest

from tests.shared import CHECKOUT

_PROGRAMS = {"hdfs": ("java", "mvn"), "ceph": ("ceph-mon", "ceph-osd", "radosgw")}
# For `parametrize` or a fixture's `params`.
REAL_STORES = [pytest.param(kind, marks=pytest.mark.ci) for kind in _PROGRAMS]


class RealStore:
    def __init__(self, kind):
        if not all(map(shutil.which, _PROGRAMS[kind])):
            pytest.skip(f"{kind} needs {', '.join(_PROGRAMS[kind])}")
        self._numbers = itertools.count()
        self.env = {"AWS_EC2_METADATA_DISABLED": "true", "no_proxy": "127.0.0.1"}
        self.env |= {"AWS_CONFIG_FILE": os.devnull, "AWS_SHARED_CREDENTIALS_FILE": os.devnull}
        command = [sys.executable, CHECKOUT / "scripts/serve", kind]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        for line in self._process.stdout:
            name, _, value = line.rstrip("\n").partition("=")
            if name == "LOCATION":
                self.location = value
                return
            self.env[name] = value
        self.close()
        raise RuntimeError(f"{kind} did not start")

    def new_location(self):
        return f"{self.location}/{next(self._numbers)}"

    def hadoop_fs(self, *arguments):
        command = [f"{self.env['HADOOP_HOME']}/bin/hadoop", "fs", *map(str, arguments)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout

    @contextmanager
    def in_use(self):
        from nutchscrapy.store.remote.s3 import _client_for

        with pytest.MonkeyPatch.context() as patch:
            for name in [name for name in os.environ if name.startswith(("AWS_", "HADOOP_"))]:
                patch.delenv(name)
            for name, value in self.env.items():
                patch.setenv(name, value)
            _client_for.cache_clear()  # a client keeps the variables that it was made with
            try:
                yield self
            finally:
                _client_for.cache_clear()

    def close(self):
        self._process.terminate()
        self._process.communicate()


def hadoop_class_path():
    """Hadoop's jars, which `scripts/serve` has Maven download once."""
    script = runpy.run_path(str(CHECKOUT / "scripts/serve"))
    with script["Servers"]() as servers:
        return f"{script['hadoop_jars'](servers)}/*"


@pytest.fixture(scope="module")
def real_stores():
    """Gives the store of a kind, which runs from its first use to the end of the module."""
    started = {}
    with ExitStack() as stack:

        def store_of(kind):
            if kind not in started:
                started[kind] = stack.enter_context(closing(RealStore(kind)))
            return started[kind]

        yield store_of


@pytest.fixture
def real_store(real_stores):
    """Puts the store of a kind in use for one test."""
    with ExitStack() as stack:
        yield lambda kind: stack.enter_context(real_stores(kind).in_use())
