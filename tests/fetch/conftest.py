import pytest

from tests.fetch import user_components
from tests.fetch.crawls import Crawl


@pytest.fixture
def crawl(web, tmp_path):
    return Crawl(web, tmp_path)


@pytest.fixture(scope="module", params=["plain", pytest.param("extended", marks=pytest.mark.ci)])
def components(request):
    """The settings of a plain crawl, and of one with a user's pipeline, middlewares and extension."""
    return user_components.ALL if request.param == "extended" else {}
