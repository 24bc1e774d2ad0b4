"""A parser that someone else wrote, in the shape of one of our formats."""

from __future__ import annotations

import logging
import pickle
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from nutchscrapy.config import Config
from nutchscrapy.config.objects import ObjectName
from nutchscrapy.errors import InputError
from nutchscrapy.parse.document import Content, Parse, ParseFunction, failed_parse
from nutchscrapy.parse.extension_points import PARSERS
from nutchscrapy.parse.results import bounded, checked

logger = logging.getLogger("nutchscrapy")


@dataclass(frozen=True, slots=True)
class CustomParser:
    """Holds all that another process needs to build the parser again."""

    name: str
    mime_types: tuple[str, ...]
    isolated: bool
    # The class or instance, if a setting held that in place of a name.
    pickled: bytes = b""
    # Where its module is: `scrapy runspider` imports one from a folder that is not on the path.
    folder: str = ""
    library: ClassVar[str] = ""

    @classmethod
    def of(cls, name: str, parser: Any) -> Self:
        named = getattr(parser, "mime_types", None)
        if named is None or not callable(getattr(parser, "parse", None)):
            raise InputError(f"the parser {name} needs `mime_types` and a method parse(content)")
        types = tuple(str(each).lower() for each in ([named] if isinstance(named, str) else named))
        if not getattr(parser, "isolated", True):
            return cls(name, types, isolated=False)
        module = type(parser).__module__
        pickled = _pickled(name.plugin) if isinstance(name, ObjectName) else b""
        if pickled is None or module == "__main__":
            logger.warning(
                "The parser %s runs without time and memory limits, since no other process can load it: "
                "move it to the top level of a module, or give it `isolated = False`",
                name,
            )
            return cls(name, types, isolated=False)
        file = getattr(sys.modules.get(module), "__file__", None)
        return cls(name, types, True, pickled, str(Path(file).parent) if file and "." not in module else "")

    def build(self, config: Config) -> ParseFunction:
        if self.folder and self.folder not in sys.path:
            sys.path.append(self.folder)
        name = ObjectName(self.name, pickle.loads(self.pickled)) if self.pickled else self.name
        return self.guarded(PARSERS.build(name, config))

    def guarded(self, parser: Any) -> ParseFunction:
        def parse(content: Content) -> Parse:
            try:
                return bounded(checked(parser.parse(content), content))
            except MemoryError:
                raise
            except (Exception, SystemExit) as error:
                return failed_parse(content, error, f"the parser {self.name}")

        return parse


def _pickled(plugin: object) -> bytes | None:
    try:
        return pickle.dumps(plugin)
    except (pickle.PicklingError, AttributeError, TypeError):
        return None
