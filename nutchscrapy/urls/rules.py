"""The chain of normalisers and filters that every URL passes on its way into a crawl."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.config import Config
from nutchscrapy.config.folder import RULE_FIELDS
from nutchscrapy.plugins import is_included
from nutchscrapy.urls import basic
from nutchscrapy.urls.adapters import Filter, Normalizer
from nutchscrapy.urls.columns import NO_TEXT, as_strings, int32, strings
from nutchscrapy.urls.extension_points import (
    BASIC,
    FILTERS,
    NORMALIZERS,
    PASS,
    active_filters,
    active_normalizers,
)
from nutchscrapy.urls.regexfilter import REGEX_FILTER, RegexFilter
from nutchscrapy.urls.syntax import PADDING

MALFORMED = "malformed URL"
OTHER_SCHEME = "not http or https"
FILE_FROM_WEB = "a file: URL that the web leads to"

# A URL, or the reason why there is none.
Outcome = tuple[str | None, str | None]


class UrlRules:
    """Holds no changing state, so threads may share it."""

    def __init__(self, config: Config, normalizers: Sequence[str], filters: Sequence[str]) -> None:
        """Build the named plug-ins, to run in that order."""
        # The basic normaliser is not a link in the chain: it runs before the others and after each.
        self._tidy = basic.canonical if BASIC in normalizers else basic.sendable
        self._normalizers = [
            Normalizer(name, NORMALIZERS.build(name, config))
            for name in normalizers
            if name not in (BASIC, PASS)
        ]
        if BASIC in normalizers and config.trim_host_dot:
            self._normalizers.insert(0, Normalizer(BASIC, basic.without_host_dot))
        self._filters = [Filter(name, FILTERS.build(name, config)) for name in filters]
        self._skips_actions = config.skip_action_links
        self._skips_junk = REGEX_FILTER in filters and not RULE_FIELDS[REGEX_FILTER].are_given(config)
        self._loops = config.normalizer_loops
        self._takes_files = is_included("protocol-file", config)
        self._max_length = config.max_url_length
        self._too_long = f"longer than {config.max_url_length} characters"

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return cls(config, active_normalizers(config), active_filters(config))

    def normalize(self, url: str) -> str | None:
        """None if malformed. A URL of another scheme is only escaped, and left for `rejection` to refuse."""
        if self._has_other_scheme(url):
            return basic.escape_unprintable(url.strip(PADDING))
        return self._normalize([self._well_formed(url, normalize=True)])[0][0]

    def rejection(self, url: str) -> str | None:
        """Why the URL, as it stands, is refused as a link; None if it is accepted."""
        cleaned, reason = self.clean_one(url, normalize=False, files=True)
        return reason or self.link_rejections(strings([cleaned]))[0].as_py()

    def link_rejections(self, urls: pa.Array) -> pa.Array:
        """Further reasons against links that the crawl has found. Whoever asks for such a URL means it."""
        return self._link_filter.rejections(urls)

    @cached_property
    def _link_filter(self) -> RegexFilter:
        from nutchscrapy.urls.engine_links import ACTION_RULE, junk_rules

        return RegexFilter(
            [ACTION_RULE] * self._skips_actions + (junk_rules() if self._skips_junk else []), None
        )

    def acceptances(self, url: str) -> list[str]:
        """For a URL that is accepted, what accepts it in each filter."""
        prepared = self._prepare([url], normalize=False)[0][0] or url
        return [url_filter.acceptance(prepared) for url_filter in self._filters]

    def clean_one(
        self, url: str, *, normalize: bool = True, filter: bool = True, files: bool = False
    ) -> Outcome:
        """`clean` for one URL.

        Single URLs mostly come from a server's answer, so a `file:` URL passes only if `files` says so.
        """
        cleaned, reason = self._prepare([url], normalize)[0]
        if cleaned is not None and not files and basic.is_file(cleaned):
            reason = FILE_FROM_WEB
        elif filter and cleaned is not None:
            reason = self._rejections(strings([cleaned]))[0].as_py()
        return (cleaned, None) if reason is None else (None, reason)

    def clean(
        self, urls: pa.Array, *, normalize: bool = True, filter: bool = True
    ) -> tuple[pa.Array, pa.Array]:
        """The resulting URLs, null where dropped, and the reasons for dropping, null where kept.

        Whatever the flags say, a result is a well-formed http or https URL within the length limit,
        in printable ASCII and without user info. With protocol-file it may also be `file:///path`.
        """
        urls, reasons = self._prepare_all(as_strings(urls), normalize)
        if not filter:
            return urls, reasons
        if urls.null_count:
            reasons = pc.replace_with_mask(reasons, urls.is_valid(), self._rejections(urls.drop_null()))
        else:
            reasons = self._rejections(urls)
        if len(reasons) - reasons.null_count > urls.null_count:
            urls = pc.if_else(reasons.is_null(), urls, NO_TEXT)
        return urls, reasons

    def _prepare_all(self, urls: pa.Array, normalize: bool) -> tuple[pa.Array, pa.Array]:
        short = pc.less_equal(pc.binary_length(urls), int32(self._max_length))
        ready = pc.and_kleene(basic.are_canonical(urls), short)
        for normalizer in self._normalizers if normalize else ():
            if ready.true_count:
                changing = normalizer.may_change(urls.filter(ready) if ready.false_count else urls)
                ready = pc.replace_with_mask(ready, ready, pc.invert(changing))
        reasons = pa.nulls(len(urls), pa.string())
        if ready.true_count == len(urls):
            return urls, reasons
        odd = pc.invert(ready)
        distinct = urls.filter(odd).dictionary_encode(null_encoding="encode")
        prepared = self._prepare([url or "" for url in distinct.dictionary.to_pylist()], normalize)
        new_urls = strings([url for url, _ in prepared]).take(distinct.indices)
        new_reasons = strings([reason for _, reason in prepared]).take(distinct.indices)
        return pc.replace_with_mask(urls, odd, new_urls), pc.replace_with_mask(reasons, odd, new_reasons)

    def _prepare(self, urls: list[str], normalize: bool) -> list[Outcome]:
        """Each URL as the filters will see it, or the reason it never gets that far."""
        outcomes = [
            (None, OTHER_SCHEME if self._has_other_scheme(url) else self._too_long)
            if len(url) > self._max_length
            else self._well_formed(url, normalize)
            for url in urls
        ]
        return [
            (None, self._too_long) if url and len(url) > self._max_length else (url, reason)
            for url, reason in (self._normalize(outcomes) if normalize else outcomes)
        ]

    def _well_formed(self, url: str, normalize: bool) -> Outcome:
        if self._takes_files and basic.is_file(url):
            tidied = basic.canonical_file(url)
        else:
            tidied = self._tidy(url) if normalize else basic.sendable(url)
        if tidied is not None:
            return tidied, None
        return None, OTHER_SCHEME if self._has_other_scheme(url) else MALFORMED

    def _has_other_scheme(self, url: str) -> bool:
        return basic.has_other_scheme(url) and not (self._takes_files and basic.is_file(url))

    def _normalize(self, outcomes: list[Outcome]) -> list[Outcome]:
        unsettled = {row: url for row, (url, _) in enumerate(outcomes) if url is not None}
        for _ in range(self._loops):
            current = dict(unsettled)
            for normalizer in self._normalizers:
                given = list(current.items())
                results = normalizer.normalize(list(current.values())) if given else []
                for (row, url), result in zip(given, results, strict=True):
                    if result != url:
                        outcomes[row] = new_url, _ = self._checked(normalizer, url, result)
                        if new_url is None:
                            del current[row]
                        else:
                            current[row] = new_url
            # A rule that lengthens every URL must not do so a hundred times over.
            unsettled = {
                row: url
                for row, url in current.items()
                if url != unsettled[row] and len(url) <= self._max_length
            }
        return outcomes

    def _checked(self, normalizer: Normalizer, url: str, result: str | None) -> Outcome:
        if result is None:
            return None, f"dropped by {normalizer.name}"
        tidied, _ = self._well_formed(result, normalize=True)
        if tidied is None or (basic.is_file(tidied) and not basic.is_file(url)):
            return None, f"{normalizer.name} made it unusable"
        return tidied, None

    def _rejections(self, urls: pa.Array) -> pa.Array:
        reasons = pa.nulls(len(urls), pa.string())
        for url_filter in self._filters:
            if not reasons.null_count:
                break
            if reasons.null_count == len(urls):
                reasons = url_filter.rejections(urls)
            else:
                passed = reasons.is_null()
                reasons = pc.replace_with_mask(reasons, passed, url_filter.rejections(urls.filter(passed)))
        return reasons
