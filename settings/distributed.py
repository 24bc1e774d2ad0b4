"""This checkout's project with the distributed profile. Choose it with SCRAPY_PROJECT=distributed."""

from nutchscrapy.profiles.distributed import *  # noqa: F403
from settings import *  # noqa: F403
