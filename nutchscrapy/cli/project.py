"""The settings that a command runs with: the same as the spider's in this folder."""

from __future__ import annotations

import configparser
import os
from pathlib import Path
from typing import TYPE_CHECKING

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import tell
from nutchscrapy.config import Config
from nutchscrapy.config.scrapy_settings import load_settings
from nutchscrapy.errors import InputError

if TYPE_CHECKING:
    from collections.abc import Mapping

    from scrapy.settings import Settings

    from nutchscrapy.steps.job import Job
    from nutchscrapy.store.crawl import CrawlFolder
    from nutchscrapy.store.files import Folder

OUR_SETTINGS = "nutchscrapy.settings"
PROJECT_FILE = "scrapy.cfg"


def project_file() -> Path | None:
    here = Path.cwd()
    return next((path for folder in (here, *here.parents) if (path := folder / PROJECT_FILE).exists()), None)


def module_named_in(path: Path) -> str | None:
    parser = configparser.ConfigParser()
    try:
        parser.read(path)
        return parser.get("settings", os.environ.get("SCRAPY_PROJECT", "default"), fallback=None)
    except (configparser.Error, UnicodeError) as error:
        raise InputError(f"cannot read {path}: {str(error).splitlines()[0]}") from error


def settings_module() -> str:
    """The module that Scrapy would take its settings from, found without importing Scrapy."""
    if named := os.environ.get("SCRAPY_SETTINGS_MODULE"):
        return named
    path = project_file()
    return (module_named_in(path) if path else None) or OUR_SETTINGS


def scrapy_settings(overrides: Mapping[str, object]) -> Settings:
    from scrapy.settings import Settings
    from scrapy.utils.project import get_project_settings

    if (module := settings_module()) == OUR_SETTINGS:
        settings = Settings()
        settings.setmodule(module, "project")
    else:
        try:
            settings = get_project_settings()
        except Exception as error:  # the user's module can raise anything
            raise InputError(
                f"cannot load the settings in {module}: {type(error).__name__}: {error}"
            ) from error
    settings.setdict(dict(overrides), "cmdline")
    return settings


def config_for(call: Call, *, quietly: bool = False) -> Config:
    if settings_module() == OUR_SETTINGS:
        config, warnings = load_settings({}, call.settings, defines=call.defines)
    else:
        from nutchscrapy.crawl.chosen_settings import read_config

        config, warnings = read_config(scrapy_settings(call.settings), None, call.defines)
    call.storage = config.storage
    for warning in () if quietly else warnings:
        tell(warning)
    return config


def job_for(call: Call, *, quietly: bool = False) -> Job:
    from nutchscrapy.steps.job import Job

    return Job(config_for(call, quietly=quietly))


def folder_for(call: Call, location: str) -> Folder:
    """A folder that the command line names, to be reached as the command's settings say."""
    from nutchscrapy.store.files import Folder

    return Folder(location, call.storage or config_for(call, quietly=True).storage)


def crawl_for(call: Call, location: str) -> CrawlFolder:
    from nutchscrapy.store.crawl import CrawlFolder

    # A crawl on a disk needs no settings, and loading a project's takes longer than `status` does.
    return CrawlFolder(folder_for(call, location) if "://" in location else Path(location))
