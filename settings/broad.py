"""This checkout's project with the broad profile. Choose it with SCRAPY_PROJECT=broad."""

from nutchscrapy.profiles.broad import *  # noqa: F403
from settings import *  # noqa: F403
