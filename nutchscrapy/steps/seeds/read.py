"""From seed text to Arrow batches of accepted URLs."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.config.areas.storage import Storage
from nutchscrapy.errors import InputError
from nutchscrapy.steps.seeds.addresses import FILE_ENDING
from nutchscrapy.steps.seeds.lines import LineReader
from nutchscrapy.steps.seeds.report import SeedReport, shown
from nutchscrapy.steps.seeds.sources import BLOCK_LINES, SeedText, find_seeds
from nutchscrapy.steps.seeds.table import find_table
from nutchscrapy.store.files import DEFAULT_STORAGE

if TYPE_CHECKING:
    from nutchscrapy.urls.rules import UrlRules

SEED_SCHEMA = pa.schema(
    [
        ("url", pa.string()),
        ("score", pa.float32()),
        ("interval", pa.int32()),
        ("fixed_interval", pa.int32()),
        ("max_depth", pa.int32()),
        ("metadata", pa.map_(pa.string(), pa.string())),
    ]
)
_ITEMS = SEED_SCHEMA.remove(0)
_WITH_LINE = SEED_SCHEMA.append(pa.field("line", pa.int64()))

# Lines that LineReader would leave as they are, or only put http:// before. Neither needs any Python.
_CLEAN_URL = r"^https?://[!#-+\--:=?-_a-~]+$"
_CLEAN_HOST = r"^(?:[a-z0-9-]+\.)+[a-z]{2,}$"
_SITEMAP_URL = (
    r"(?i)^https?://[^/]*/(?:[^?#]*sitemap[^?#]*\.xml|(?:[^?#]*/)?sitemap[^/?#]*\.txt)(?:\.gz)?(?:[?#]|$)"
)
_SITEMAP_KEY = "nutch.sitemap"


def read_seeds(
    source: str | Sequence[str],
    rules: UrlRules,
    report: SeedReport,
    *,
    storage: Storage = DEFAULT_STORAGE,
    normalize: bool = True,
    filter: bool = True,
    bare_scores: bool = False,
    sitemaps: list[str] | None = None,
) -> Iterator[pa.RecordBatch]:
    """Yield the accepted seeds in order, duplicates included, as batches of SEED_SCHEMA.

    `source` is a folder, a file, URLs separated by commas, or a sequence of lines. A missing source raises
    InputError at once; an unreadable file, or finding no seed line at all, raises it during iteration.
    With `bare_scores`, a number after a seed is its score. Given a list, seeds that are sitemaps go there.
    """
    texts = find_seeds(source, storage)

    def batches() -> Iterator[pa.RecordBatch]:
        lines_before, examples_before = report.accepted + report.rejected, len(report.examples)
        for text in texts:
            reader = LineReader(text.name, report, bare_scores=bare_scores)
            for lines, numbers in _numbered_lines(text, report, bare_scores):
                seeds = _parse(lines, numbers, reader)
                if sitemaps is not None:
                    seeds = _without_sitemaps(seeds, rules, sitemaps)
                if not seeds.num_rows:
                    continue
                urls, reasons = rules.clean(seeds["url"], normalize=normalize, filter=filter)
                accepted = seeds.set_column(0, "url", urls.cast(pa.string())).select(SEED_SCHEMA.names)
                if urls.null_count:
                    rejected = urls.is_null()
                    _report_rejected(seeds.filter(rejected), reasons.filter(rejected), reader)
                    accepted = accepted.filter(urls.is_valid())
                report.accepted += accepted.num_rows
                if accepted.num_rows:
                    yield accepted
        if report.accepted + report.rejected == lines_before and not sitemaps:
            raise _no_seeds(source, report.examples[examples_before:])

    return batches()


def _without_sitemaps(seeds: pa.RecordBatch, rules: UrlRules, found: list[str]) -> pa.RecordBatch:
    """A seed is a sitemap if its line says so, or else if its name does."""
    is_sitemap = pc.match_substring_regex(seeds["url"], _SITEMAP_URL)
    if seeds["metadata"].null_count < len(seeds):
        said = pc.utf8_lower(pc.utf8_trim_whitespace(pc.map_lookup(seeds["metadata"], _SITEMAP_KEY, "last")))
        is_sitemap = pc.coalesce(pc.equal(said, "true"), is_sitemap)
    if not is_sitemap.true_count:
        return seeds
    urls, _ = rules.clean(seeds["url"].filter(is_sitemap), normalize=False, filter=False)
    found += urls.drop_null().to_pylist()
    # One that is malformed stays, to be reported as any seed is.
    return seeds.filter(pc.invert(pc.replace_with_mask(is_sitemap, is_sitemap, urls.is_valid())))


def _numbered_lines(
    text: SeedText, report: SeedReport, bare_scores: bool
) -> Iterator[tuple[pa.Array, pa.Array]]:
    first = next(text.blocks, "")
    blocks = itertools.chain([first], text.blocks)
    if table := find_table(text.name, first, report):
        rows = table.lines(text.name, blocks, bare_scores=bare_scores)
        while chunk := list(itertools.islice(rows, BLOCK_LINES)):
            numbers, lines = zip(*chunk, strict=True)
            yield pa.array(lines, pa.string()), pa.array(numbers, pa.int64())
        return
    start = 1
    for block in blocks:
        split = pc.split_pattern(pa.array([block], pa.string()), "\n").flatten()
        yield split, pa.arange(start, start + len(split))
        start += len(split)


def _parse(lines: pa.Array, numbers: pa.Array, reader: LineReader) -> pa.RecordBatch:
    urls, items = lines, [pa.nulls(len(lines), column.type) for column in _ITEMS]
    clean = pc.match_substring_regex(urls, _CLEAN_URL)
    if clean.false_count:
        has_items = pc.match_substring(lines, "\t").true_count
        urls = pc.list_element(pc.split_pattern(lines, "\t", max_splits=1), 0) if has_items else lines
        file_name = pc.match_substring_regex(urls, FILE_ENDING + "$")
        bare = pc.and_not(pc.match_substring_regex(urls, _CLEAN_HOST), file_name)
        clean = pc.or_(pc.match_substring_regex(urls, _CLEAN_URL) if has_items else clean, bare)
        urls = pc.if_else(bare, pc.binary_join_element_wise("http://", urls, "/", ""), urls)
        if has_items:
            items, is_sound = _read_items(pc.if_else(clean, lines, ""), reader)
            clean = pc.and_(clean, is_sound)
    if clean.true_count:
        reader.first_seed_line = min(reader.first_seed_line, numbers[pc.index(clean, True).as_py()].as_py())
    seeds = pa.record_batch([urls, *items, numbers], schema=_WITH_LINE)
    if not clean.false_count:
        return seeds
    odd = pc.invert(clean)
    parsed = map(reader.seeds, numbers.filter(odd).to_pylist(), lines.filter(odd).to_pylist())
    rest = pa.RecordBatch.from_pylist(list(itertools.chain.from_iterable(parsed)), schema=_WITH_LINE)
    return pa.concat_batches([seeds.filter(clean), rest]).sort_by("line")


def _read_items(lines: pa.Array, reader: LineReader) -> tuple[list[pa.Array], pa.Array]:
    """The columns for what follows each line's address, and whether that gave no cause for a remark."""
    # Most files have few different endings, and each is read once.
    endings = pc.extract_regex(lines, "(?P<ending>\t.*|$)").field("ending").dictionary_encode()
    found = list(map(reader.items, endings.dictionary.to_pylist()))
    items = pa.RecordBatch.from_pylist([each or {} for each in found], schema=_ITEMS).take(endings.indices)
    return items.columns, pa.array([each is not None for each in found]).take(endings.indices)


def _report_rejected(seeds: pa.RecordBatch, reasons: pa.Array, reader: LineReader) -> None:
    report = reader.report
    for counted in reasons.value_counts().to_pylist():
        report.count_rejected(counted["values"], counted["counts"])
    wanted = report.examples_wanted
    for seed, reason in zip(seeds[:wanted].to_pylist(), reasons[:wanted].to_pylist(), strict=True):
        report.note(reader.name, seed["line"], seed["url"], reason)


def _no_seeds(source: str | Sequence[str], notes: list[str]) -> InputError:
    place = shown(source) if isinstance(source, str) else "the list given"
    hint = f" ({notes[0]})" if notes else ""
    return InputError(f"no seeds in {place}: write one URL a line{hint}")
