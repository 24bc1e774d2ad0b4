"""What the chain needs of a URL plug-in, and how a few lines of someone's Python come to provide it.

A normaliser is a function of one URL, or has `normalize(url)` or `normalize_all(urls)`.
A filter is a function of one URL, or has `accepts(url)`, `accepts_all(urls)` or `rejections(urls)`.
"""

from __future__ import annotations

import reprlib
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.plugins import PluginError, blaming
from nutchscrapy.urls.columns import NO_TEXT, TRUE, strings
from nutchscrapy.urls.syntax import escape_surrogates


class _Adapter:
    def __init__(self, name: str, plugin: object, *methods: str) -> None:
        """`methods` are those it may have, the preferred first. The last is what a function stands for."""
        self.name = name
        self.plugin = plugin
        self._method = next((method for method in methods if hasattr(plugin, method)), methods[-1])
        function = getattr(plugin, self._method, plugin)
        if not callable(function):
            raise PluginError(
                f"the plug-in {name} is not a function, and has no method {' or '.join(methods)}"
            )
        self._function: Callable[[Any], Any] = function

    def _each(self, urls: list[str], allowed: tuple[type, ...], wanted: str) -> list[Any]:
        with blaming(self.name):
            results = list(map(self._function, urls))
        # A StopIteration from the plug-in would end `map` in silence.
        if len(results) != len(urls):
            raise PluginError(f"the plug-in {self.name} failed: StopIteration")
        for url, result in zip(urls, results, strict=True):
            if not isinstance(result, allowed):
                raise self._bad_result(f"{reprlib.repr(result)} for {url[:100]}", wanted)
        return results

    def _column(self, function: Callable[[Any], Any], urls: pa.Array, kind: pa.DataType) -> pa.Array:
        with blaming(self.name):
            result = function(urls)
        wanted = f"an Arrow {kind} array with one value for each URL"
        try:
            column = pa.array(result, kind) if isinstance(result, list) else result
            column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
            column = column.dictionary_decode() if isinstance(column, pa.DictionaryArray) else column
        except (pa.ArrowException, ValueError, TypeError):
            column = None
        if not isinstance(column, pa.Array):
            raise self._bad_result(reprlib.repr(result), wanted)
        is_text = kind == pa.string() and column.type in (pa.large_string(), pa.string_view(), pa.null())
        if len(column) != len(urls) or not (column.type == kind or is_text):
            raise self._bad_result(f"{len(column)} of {column.type} for {len(urls)} URLs", wanted)
        if kind == pa.bool_() and column.null_count:
            raise self._bad_result("a null", "true or false for each URL")
        return column if column.type == kind else column.cast(kind)

    def _bad_result(self, got: str, wanted: str) -> PluginError:
        return PluginError(
            f"the plug-in {self.name} returned {' '.join(got.split())}, but must return {wanted}"
        )


class Normalizer(_Adapter):
    """Sees URLs that the basic normaliser has tidied, which then tidies whatever this one changes."""

    def __init__(self, name: str, plugin: object) -> None:
        super().__init__(name, plugin, "normalize_all", "normalize")

    def normalize(self, urls: list[str]) -> list[str | None]:
        """Each URL's new form, or None to drop it."""
        if self._method == "normalize":
            return self._each(urls, (str, type(None)), "a URL or None")
        return list(self._column(self._function, strings(urls), pa.string()).to_pylist())

    def may_change(self, urls: pa.Array) -> pa.Array:
        """Booleans without nulls: false only where `normalize` is sure to return the URL as it is."""
        if quick_test := getattr(self.plugin, "may_change", None):
            return self._column(quick_test, urls, pa.bool_())
        if self._method == "normalize":
            given = urls.to_pylist()
            return pa.array([a != b for a, b in zip(given, self.normalize(given), strict=True)], pa.bool_())
        return pc.coalesce(pc.not_equal(self._column(self._function, urls, pa.string()), urls), TRUE)


class Filter(_Adapter):
    def __init__(self, name: str, plugin: object) -> None:
        super().__init__(name, plugin, "rejections", "accepts_all", "accepts")
        self._reason = pa.scalar(escape_surrogates(f"rejected by {name}"), pa.string())

    def rejections(self, urls: pa.Array) -> pa.Array:
        """For each well-formed URL, a short reason to refuse it, or null to accept it.

        Reasons are counted, so they never hold the URL.
        """
        if self._method == "rejections":
            return self._column(self._function, urls, pa.string())
        if self._method == "accepts_all":
            accepted = self._column(self._function, urls, pa.bool_())
        else:
            accepted = pa.array(self._each(urls.to_pylist(), (bool,), "True or False"), pa.bool_())
        return pc.if_else(accepted, NO_TEXT, self._reason)

    def acceptance(self, url: str) -> str:
        """The rule that accepts the URL, if this filter can name one; else the filter's name."""
        naming = getattr(self.plugin, "deciding_rule", None)
        with blaming(self.name):
            return str((naming and naming(url)) or self.name)
