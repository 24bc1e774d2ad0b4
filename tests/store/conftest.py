import pytest

from nutchscrapy.store.files import Folder
from tests.s3server import s3, s3_server
from tests.steps.conftest import bench
from tests.storeservers import REAL_STORES, real_store, real_stores

__all__ = ["bench", "real_store", "real_stores", "s3", "s3_server"]


@pytest.fixture(params=["disk", "s3", *REAL_STORES])
def folder(request, tmp_path):
    """A folder that does not exist yet, on each kind of storage."""
    if request.param == "disk":
        root = tmp_path
    elif request.param == "s3":
        root = request.getfixturevalue("s3").url
    else:
        root = request.getfixturevalue("real_store")(request.param).new_location()
    return Folder(root) / "it's [a] b=c 100%20 é"
