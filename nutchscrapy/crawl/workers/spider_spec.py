"""All that a member process needs to build the same spider as the leader has."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from scrapy.settings import BaseSettings

from nutchscrapy.errors import InputError

if TYPE_CHECKING:
    from scrapy.crawler import Crawler


@dataclass(frozen=True, slots=True)
class SpiderSpec:
    import_path: list[str]
    # Pickled apart, since reading it imports the project.
    spider: bytes
    forwards_items: bool = False

    @classmethod
    def of(cls, crawler: Crawler, arguments: Mapping[str, Any]) -> SpiderSpec:
        """Taken before we change the settings, which the member changes for itself."""
        spider, settings = crawler.spidercls, crawler.settings
        if spider.__module__ == "__main__":
            raise InputError(
                f"workers need a spider they can import: move {spider.__name__} out of the main script"
            )
        chosen = {
            name: (value.copy_to_dict() if isinstance(value, BaseSettings) else value, priority)
            for name, value in settings.items()
            if (priority := settings.getpriority(name))
        }
        parts = {"the spider": spider, **{f"the argument {name}": value for name, value in arguments.items()}}
        for what, value in (
            parts | {f"the setting {name!s}": value for name, value in chosen.items()}
        ).items():
            try:
                pickle.dumps(value)
            except Exception as error:
                raise InputError(f"{what} cannot be sent to the workers: {error}") from error
        return cls(list(sys.path), pickle.dumps((spider, dict(arguments), chosen)))
