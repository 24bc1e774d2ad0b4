"""This checkout's project with the intranet profile. Choose it with SCRAPY_PROJECT=intranet."""

from nutchscrapy.profiles.intranet import *  # noqa: F403
from settings import *  # noqa: F403
