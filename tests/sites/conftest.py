from tests.fetch.conftest import crawl  # noqa: F401
