"""Choosing a parser by MIME type, and running it."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache, lru_cache
from importlib.util import find_spec
from shlex import quote
from typing import Self

from nutchscrapy.config.properties import Config
from nutchscrapy.parse.custom import CustomParser
from nutchscrapy.parse.directives import RobotsDirectives, note_opt_outs
from nutchscrapy.parse.document import Content, Parse, ParseFunction, failed_parse
from nutchscrapy.parse.extension_points import PARSERS
from nutchscrapy.parse.formats import PARSE_HTML, PARSE_TIKA, Format
from nutchscrapy.parse.isolation import ParserProcess
from nutchscrapy.parse.language import language_of
from nutchscrapy.parse.plugins_file import plugins_by_type
from nutchscrapy.parse.refresh import canonical_url, follow_refresh

Choice = Format | CustomParser
_CANONICAL = re.compile(r"""<([^<>]*+)>[^<]*?;\s*+rel\s*+=\s*+["']?canonical\b""", re.IGNORECASE)


class Parsers:
    """Threads may share one."""

    def __init__(self, config: Config) -> None:
        from nutchscrapy.parse.html.parser import HtmlParser  # slow to import, and few commands parse

        self._config = config
        self._directives = RobotsDirectives(config)
        self._process = ParserProcess(config)
        self._built: dict[str, ParseFunction] = {}
        plugins: dict[str, tuple[Choice, ...]] = {}
        for name, plugin in PARSERS.build_all(config).items():
            if name in PARSERS.built_in:
                plugins[name] = plugin
            else:
                plugins[name] = (custom := CustomParser.of(name, plugin),)
                self._built[name] = custom.guarded(plugin)
        # Built now, so that a parse filter that cannot be loaded stops the crawl before it starts.
        self._html = HtmlParser(config)
        self._built[PARSE_HTML[0].name] = self._html.parse
        self._choose = lru_cache(maxsize=256)(_Chooser(plugins, plugins_by_type(config, plugins)).choose)

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls(config)

    def parse(self, content: Content) -> Parse | None:
        """None if no parser fits the type. Whatever goes wrong in a parser becomes a failed parse."""
        return self._completed(content, None)

    def parse_all(self, contents: Sequence[Content]) -> list[Parse | None]:
        """As `parse`, but quicker for HTML."""
        pages = [content for content in contents if self._choose(content.mime_type) in PARSE_HTML]
        done: dict[int, Parse] = {}
        try:
            done.update(zip(map(id, pages), self._html.parse_all(pages), strict=True))
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException:
            pass  # the rest are parsed one by one, so that only the page at fault fails
        return [self._completed(content, done.get(id(content))) for content in contents]

    def _completed(self, content: Content, parse: Parse | None) -> Parse | None:
        choice = self._choose(content.mime_type)
        if choice is None or (choice.library and not _is_installed(choice.library)):
            return None
        parse = parse or (
            self._process.parse(choice, content, _who(choice))
            if choice.isolated
            else self._run(choice, content)
        )
        if not parse.failed:
            parse.main_text = parse.main_text or parse.text
            if parse.language is None:
                parse.language = language_of(parse.main_text, content.headers.get("content-language", ""))
            if content.headers:
                read_headers(content, parse)
        if content.robots_tags:
            self._directives.obey(content.robots_tags, parse, content.url)
        return parse

    def advice(self, mime_type: str) -> str | None:
        """What to do about documents of this type that were not parsed for want of a library."""
        choice = self._choose(mime_type)
        if choice is None or _is_installed(choice.library):
            return None
        libraries = " ".join({each.library.replace("_", "-"): None for each in PARSE_TIKA if each.library})
        has_pip = _is_installed("pip")
        python = quote(sys.executable)
        install = f"{python} -m pip install" if has_pip else f"uv pip install --python {python}"
        return f"to parse them, run `{install} {libraries}` and then `nutchscrapy parse SEGMENT`"

    def close(self) -> None:
        """End the parsers' process. A `parse` that needs it, now or later, raises ParsersClosed."""
        self._process.close()

    def _run(self, choice: Choice, content: Content) -> Parse:
        try:
            if choice.name not in self._built:
                self._built[choice.name] = choice.build(self._config)
            return self._built[choice.name](content)
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a panic in a Rust library is not an Exception
            return failed_parse(content, error)


class _Chooser:
    def __init__(self, plugins: dict[str, tuple[Choice, ...]], listed: dict[str, list[str]]) -> None:
        self._plugins = plugins
        self._listed = listed

    def choose(self, mime_type: str) -> Choice | None:
        """Other people's parsers come before ours, and in each group those that parse-plugins.xml lists."""
        candidates = [
            *self._listed_for(mime_type, mime_type),
            *_fitting(mime_type, (choice for plugin in self._plugins.values() for choice in plugin)),
        ]
        candidates.sort(key=lambda choice: isinstance(choice, Format))
        return next(iter(candidates or self._listed_for("*", mime_type)), None)

    def _listed_for(self, entry: str, mime_type: str) -> Iterator[Choice]:
        for name in self._listed.get(entry, ()):
            plugin = self._plugins[name]
            # A plug-in with one parser takes whatever it is given.
            yield from plugin if len(plugin) == 1 else _fitting(mime_type, plugin)


def read_headers(content: Content, parse: Parse) -> None:
    """Addresses in headers are relative to the page's URL, whatever its base."""
    note_opt_outs(content.headers, parse)
    canonical = _CANONICAL.search(content.headers.get("link", ""))
    if canonical and parse.canonical is None:
        parse.canonical = canonical_url(canonical[1], Parse(base=content.url))
    said = Parse(base=content.url)
    if follow_refresh(content.headers.get("refresh", ""), content.url, said) and said.refresh:
        parse.refresh, parse.status = said.refresh, said.status


def _fitting(mime_type: str, choices: Iterable[Choice]) -> Iterator[Choice]:
    return (each for each in choices if any(fnmatchcase(mime_type, pattern) for pattern in each.mime_types))


def _who(choice: Choice) -> str:
    return f"the parser {choice.name}" if isinstance(choice, CustomParser) else ""


@cache
def _is_installed(library: str) -> bool:
    return not library or find_spec(library) is not None
