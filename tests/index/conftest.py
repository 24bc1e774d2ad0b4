import pytest

from tests import searchservers
from tests.index.memory import INDEXES
from tests.steps.conftest import bench, frozen  # noqa: F401


@pytest.fixture(autouse=True)
def _empty_memory():
    INDEXES.clear()


@pytest.fixture(scope="session")
def solr():
    with searchservers.solr() as server:
        yield server


@pytest.fixture(scope="session")
def opensearch():
    with searchservers.opensearch() as server:
        yield server


@pytest.fixture(scope="module")
def elasticsearch():
    with searchservers.elasticsearch() as server:
        yield server
