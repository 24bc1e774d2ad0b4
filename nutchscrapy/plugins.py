"""Finding and building what stands at an extension point: our plug-ins, and other people's."""

from __future__ import annotations

import inspect
import os
import pkgutil
import sys
import traceback
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nutchscrapy.config import Config
from nutchscrapy.config.objects import ObjectName
from nutchscrapy.config.plugin_ids import is_included
from nutchscrapy.errors import InputError, NutchError, suggestion
from nutchscrapy.text import printable

__all__ = ["ExtensionPoint", "PluginError", "blaming", "is_included"]

_OUR_FOLDER = f"{Path(__file__).parent}{os.sep}"


@dataclass(frozen=True, slots=True)
class ExtensionPoint:
    # Also the entry-point group, after "nutchscrapy.".
    name: str
    # The field of Config that names plug-ins, beside those that `plugin.includes` matches.
    setting: str
    # Nutch's plug-in ids, in the order they run, each with "module:object".
    built_in: Mapping[str, str] = field(default_factory=dict)

    def active(self, config: Config) -> list[str]:
        """The names of the plug-ins that are switched on."""
        offered = list(self.built_in)
        # Looking for entry points takes longer than a small round does.
        if config.plugin_includes != Config().plugin_includes:
            offered += self.installed()
        named = getattr(config, self.setting)
        if isinstance(named, str):
            return [named]
        return list(dict.fromkeys([*(name for name in offered if is_included(name, config)), *named]))

    def installed(self) -> dict[str, str]:
        from importlib.metadata import entry_points

        return {point.name: point.value for point in entry_points(group=f"nutchscrapy.{self.name}")}

    def build(self, name: str, config: Config) -> Any:
        """A class gives an instance, built with the Config if it takes one. A function stays as it is."""
        found = self.find(name)
        try:
            if hasattr(found, "from_config"):
                return found.from_config(config)
            if isinstance(found, type):
                return found(config) if "config" in inspect.signature(found).parameters else found()
        except NutchError:
            raise
        except Exception as error:
            raise InputError(f"the plug-in {name} cannot start: {type(error).__name__}: {error}") from error
        return found

    def build_all(self, config: Config, order: Iterable[str] = ()) -> dict[str, Any]:
        """Every active plug-in by name. Those in `order` come first."""
        active = self.active(config)
        names = dict.fromkeys([*(name for first in order for name in active if name == first), *active])
        return {name: self.build(name, config) for name in names}

    def find(self, name: str) -> Any:
        """The class or function itself."""
        if isinstance(name, ObjectName):
            return name.plugin
        path = self.built_in.get(name) or (name if "." in name or ":" in name else self.installed().get(name))
        if path is None:
            hint = suggestion(name, [*self.built_in, *self.installed()])
            raise InputError(f"there is no plug-in {name!r} among the {self.name.replace('_', ' ')}{hint}")
        # As in a Scrapy project, a plug-in may be a file in the present folder.
        if name not in self.built_in and (here := str(Path.cwd())) not in sys.path:
            sys.path.append(here)
        try:
            return pkgutil.resolve_name(path)
        except Exception as error:
            raise InputError(f"cannot load the plug-in {name}: {type(error).__name__}: {error}") from error


class PluginError(NutchError):
    """A plug-in raised an exception, or returned something that cannot be used."""


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Turn what a plug-in raises into one line that names it, and the line of its own that raised."""
    try:
        yield
    except (NutchError, BrokenPipeError):
        raise
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(_OUR_FOLDER)]
        place = f" ({Path(theirs[0].filename).name} line {theirs[0].lineno})" if theirs else ""
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise PluginError(printable(f"the plug-in {name} failed{place}: {cause}")) from error
