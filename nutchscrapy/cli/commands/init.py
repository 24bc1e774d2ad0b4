"""The init command."""

from __future__ import annotations

import os
from importlib.resources import files
from pathlib import Path

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import show
from nutchscrapy.cli.project import OUR_SETTINGS, PROJECT_FILE, module_named_in, project_file, scrapy_settings
from nutchscrapy.cli.syntax import Flag, Group, Syntax
from nutchscrapy.errors import InputError

_PROFILES = ("intranet", "broad", "distributed")
SYNTAX = Syntax(
    Group.START,
    "make this folder a project for `scrapy crawl nutch` and for spiders of your own",
    ("[-profile <name>]",),
    "-profile intranet",
    (Flag("-profile", f"start from the settings for a kind of crawl: {', '.join(_PROFILES)}", "<name>"),),
    works_bare=True,
)

_PROJECT = "[settings]\ndefault = {}\n"
_SETTINGS = f"""from {OUR_SETTINGS} import *  # noqa: F403

SPIDER_MODULES = ["nutchscrapy.spiders", "spiders"]
NEWSPIDER_MODULE = "spiders"
"""
_SPIDERS = Path("spiders/__init__.py")
_SPIDERS_TEXT = (
    '"""Your own spiders: a module here for each, with a subclass of nutchscrapy.NutchSpider."""\n'
)
_SEEDS = Path("urls/seed.txt")
_SEEDS_TEXT = "# One URL on each line, such as https://example.org/\n"
_ADDON = "nutchscrapy.Addon"


def run(call: Call) -> None:
    call.positionals()
    profile = (call.text("-profile") or "").lower()
    if profile not in ("", *_PROFILES):
        raise InputError(f"-profile is {profile!r}, but must be one of {', '.join(_PROFILES)}")
    if existing := project_file():
        if profile:
            line = f"from nutchscrapy.profiles.{profile} import *"
            raise InputError(f"{existing} names a project already, so add this line to its settings: {line}")
        show(_advice(existing))
    else:
        _make_project(profile)
    if not os.path.lexists(_SEEDS.parent):
        _SEEDS.parent.mkdir()
        _create(_SEEDS, _SEEDS_TEXT)
    show(f"Put your seed URLs in {_SEEDS}, then run:\n\n    scrapy crawl nutch -a seeds=urls -a depth=3")


def _make_project(profile: str) -> None:
    module = "settings"
    while os.path.lexists(module) or os.path.lexists(f"{module}.py"):
        module = f"crawl_{module}"
    _create(Path(f"{module}.py"), _with_profile(_SETTINGS, profile) if profile else _SETTINGS)
    if not os.path.lexists(_SPIDERS):
        _SPIDERS.parent.mkdir(exist_ok=True)
        _create(_SPIDERS, _SPIDERS_TEXT)
    _create(Path(PROJECT_FILE), _PROJECT.format(module))


def _with_profile(settings: str, profile: str) -> str:
    """The profile's description, then the settings, then its values."""
    description, _, values = _profile_text(profile).partition('"""\n\n')
    based_on = "from nutchscrapy.profiles.broad import *  # noqa: F403\n"
    values = values.replace(based_on, _profile_text("broad").partition('"""\n\n')[2])
    return f'{description}"""\n\n{settings}\n{values}'


def _profile_text(profile: str) -> str:
    return files("nutchscrapy").joinpath("profiles", f"{profile}.py").read_text(encoding="utf-8")


def _create(path: Path, text: str) -> None:
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    show(f"Wrote {path}")


def _advice(project: Path) -> str:
    module = module_named_in(project)
    if module is None:
        return f"{project} names no settings. Add these lines to it:\n\n{_PROJECT.format(OUR_SETTINGS)}"
    if module == OUR_SETTINGS or _has_our_spider():
        return f"{project} is already set up."
    return (
        f"This is a Scrapy project ({project}). Add this line to its settings, {module},\n"
        f'or add the entry to the ADDONS there:\n\n    ADDONS = {{"{_ADDON}": 100}}\n'
    )


def _has_our_spider() -> bool:
    settings = scrapy_settings({})
    named = [*settings.getdict("ADDONS"), *settings.getlist("SPIDER_MODULES")]
    return any(getattr(each, "__module__", each).partition(".")[0] == "nutchscrapy" for each in named)
