"""From the links a parser found to the outlinks a segment keeps, for a batch of pages at once."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.config import Config
from nutchscrapy.urls.basic import is_file
from nutchscrapy.urls.bulkresolve import resolve_all
from nutchscrapy.urls.columns import EMPTY, FALSE, NO_TEXT, int32, strings
from nutchscrapy.urls.hosts import domain_of, host_of, hosts_of
from nutchscrapy.urls.resolve import resolve_verbatim
from nutchscrapy.urls.rules import FILE_FROM_WEB, UrlRules
from nutchscrapy.urls.syntax import escape_surrogates

OUTLINKS = pa.schema(
    [("page", pa.int32()), ("to_url", pa.string()), ("anchor", pa.string()), ("internal", pa.bool_())]
)
SELF_LINK = "a page's link to itself"
SELF_REDIRECT = "a redirect to itself"
INTERNAL = "db.ignore.internal.links"
EXTERNAL = "db.ignore.external.links"
TOO_MANY = "past db.max.outlinks.per.page"
LONG_BASE = "too many links on a page with a very long URL"

# Each relative link repeats its base, so a small page could otherwise resolve to gigabytes.
_LONG_BASE_LENGTH = 256
_MOST_REPEATED_BYTES = 16 * 1024 * 1024


@dataclass(slots=True)
class RawLinks:
    """One page's links as written, in document order."""

    url: str
    base: str
    encoding: str
    hrefs: list[str]
    anchors: list[str]


class OutlinkPipeline:
    def __init__(
        self, config: Config, rules: UrlRules, *, normalize: bool = True, filter: bool = True
    ) -> None:
        self._config = config
        self._rules = rules
        self._normalize = normalize
        self._filter = filter

    def accept(
        self, pages: Sequence[RawLinks], dropped: Counter[str], *, requested: bool = False
    ) -> pa.Table:
        """The accepted links as `OUTLINKS`, in document order; the others are counted in `dropped`.

        Links that a spider has `requested` are never taken for junk.
        """
        pages = [_bounded(page, dropped) for page in pages]
        batches = [self._accept(pages[start:end], start, dropped, requested) for start, end in _slices(pages)]
        return pa.Table.from_batches(batches, OUTLINKS)

    def redirect_target(self, source: str, target: str, dropped: Counter[str]) -> str | None:
        """The resolved target of a redirect or meta refresh as a crawldb key, or None if it is dropped.

        As in Nutch, a target is normalised and filtered even when outlinks are not.
        """
        url, reason = self._rules.clean_one(target, files=is_file(source))
        if url == source:
            reason = SELF_REDIRECT
        elif url is not None and self._config.ignore_also_redirects:
            reason = self._ignoring(self._side(host_of(source)) == self._side(host_of(url)))
        if reason is None:
            return url
        dropped[reason] += 1
        return None

    def _accept(
        self, pages: Sequence[RawLinks], first_page: int, dropped: Counter[str], requested: bool
    ) -> pa.RecordBatch:
        href_lists = _text_lists([page.hrefs for page in pages])
        hrefs = href_lists.values
        page_numbers = pc.list_parent_indices(href_lists).cast(pa.int32())
        resolved = resolve_all(
            [escape_surrogates(page.base) for page in pages],
            [page.encoding for page in pages],
            page_numbers,
            hrefs,
            keep_fragments=not self._normalize,
        ).dictionary_encode(null_encoding="encode")
        targets, reasons = self._rules.clean(
            resolved.dictionary, normalize=self._normalize, filter=self._filter
        )
        if self._filter and not requested:
            reasons = pc.coalesce(reasons, self._rules.link_rejections(pc.coalesce(targets, EMPTY)))
            targets = pc.if_else(reasons.is_null(), targets, NO_TEXT)
        to_urls = targets.take(resolved.indices)
        to_hosts = hosts_of(targets).take(resolved.indices)
        from_urls = strings([page.url for page in pages])
        from_hosts = hosts_of(from_urls).take(page_numbers)

        kept = to_urls.is_valid()
        if to_urls.null_count:
            _count(reasons.take(resolved.indices), dropped)
        if (to_files := pc.starts_with(targets, "file:")).true_count:
            from_web = pc.invert(pc.starts_with(from_urls, "file:")).take(page_numbers)
            forbidden = pc.and_kleene(kept, pc.and_(to_files.take(resolved.indices), from_web))
            dropped += Counter({FILE_FROM_WEB: forbidden.true_count})
            kept = pc.and_not(kept, forbidden)
        to_self = pc.coalesce(pc.equal(to_urls, from_urls.take(page_numbers)), FALSE)
        if not self._config.conserve:
            to_self = _written_as_own_url(pages, page_numbers, hrefs, to_self)
            dropped += Counter({SELF_LINK: to_self.true_count})
        kept = pc.and_not(kept, to_self)
        if self._config.ignore_internal_links or self._config.ignore_external_links:
            ignored = self._ignored(from_hosts.filter(kept), to_hosts.filter(kept))
            _count(ignored, dropped)
            kept = pc.replace_with_mask(kept, kept, ignored.is_null())
        if 0 <= self._config.max_outlinks < max(len(page.hrefs) for page in pages):
            within = _among_first(page_numbers.filter(kept), self._config.max_outlinks)
            dropped += Counter({TOO_MANY: within.false_count})
            kept = pc.replace_with_mask(kept, kept, within)

        anchors = _text_lists([page.anchors for page in pages]).values
        columns = [pc.add(page_numbers, int32(first_page)), to_urls, anchors, pc.equal(from_hosts, to_hosts)]
        return pa.RecordBatch.from_arrays(columns, schema=OUTLINKS).filter(kept)

    def _ignored(self, from_hosts: pa.Array, to_hosts: pa.Array) -> pa.Array:
        inside = pc.equal(self._sides(from_hosts), self._sides(to_hosts))
        return pc.if_else(inside, *strings([self._ignoring(True), self._ignoring(False)]))

    def _ignoring(self, inside: bool) -> str | None:
        if inside:
            return INTERNAL if self._config.ignore_internal_links else None
        return EXTERNAL if self._config.ignore_external_links else None

    def _side(self, host: str) -> str:
        """What the two ends of an internal link have in common."""
        return domain_of(host) if self._config.ignore_links_mode == "byDomain" else host

    def _sides(self, hosts: pa.Array) -> pa.Array:
        distinct = hosts.dictionary_encode()
        return strings(map(self._side, distinct.dictionary.to_pylist())).take(distinct.indices)


def _bounded(page: RawLinks, dropped: Counter[str]) -> RawLinks:
    if len(page.base) <= _LONG_BASE_LENGTH:
        return page
    most = _MOST_REPEATED_BYTES // len(page.base)
    dropped += Counter({LONG_BASE: len(page.hrefs) - most})
    return RawLinks(page.url, page.base, page.encoding, page.hrefs[:most], page.anchors[:most])


def _slices(pages: Sequence[RawLinks]) -> Iterator[tuple[int, int]]:
    """Runs of pages small enough to work on at once."""
    start = size = 0
    for end, page in enumerate(pages, 1):
        size += len(page.base) * len(page.hrefs)
        if size >= _MOST_REPEATED_BYTES or end == len(pages):
            yield start, end
            start, size = end, 0


def _text_lists(lists: list[list[str]]) -> pa.ListArray:
    try:
        return pa.array(lists, pa.list_(pa.string()))
    except UnicodeEncodeError:
        return _text_lists([[escape_surrogates(text) for text in texts] for texts in lists])


def _count(reasons: pa.Array, dropped: Counter[str]) -> None:
    counted = reasons.drop_null().value_counts()
    dropped.update(dict(zip(counted.field(0).to_pylist(), counted.field(1).to_pylist(), strict=True)))


def _among_first(page_numbers: pa.Array, most: int) -> pa.Array:
    """True for each page's first `most` rows: those whose page is not also `most` rows further up."""
    earlier = pa.concat_arrays([pa.repeat(int32(-1), min(most, len(page_numbers))), page_numbers])
    return pc.not_equal(page_numbers, earlier[: len(page_numbers)])


def _written_as_own_url(
    pages: Sequence[RawLinks], page_numbers: pa.Array, hrefs: pa.Array, to_self: pa.Array
) -> pa.Array:
    """Of the links from a page to itself, those that Nutch notices: it compares before normalising."""
    suspects = pc.and_not(to_self, pc.match_substring(hrefs, "#"))
    links = zip(page_numbers.filter(suspects).to_pylist(), hrefs.filter(suspects).to_pylist(), strict=True)
    noticed = [resolve_verbatim(pages[number].base, href) == pages[number].url for number, href in links]
    return pc.replace_with_mask(suspects, suspects, pa.array(noticed, pa.bool_()))
