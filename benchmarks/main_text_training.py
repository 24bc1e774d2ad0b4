"""Train the network that finds main text, on WCXB's dev split alone.

python -m benchmarks.main_text_training WCXB             writes the package's weights.npz
python -m benchmarks.main_text_training WCXB --folds 4   cross-validates by domain instead
"""

from __future__ import annotations

import argparse
import random
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from benchmarks import wcxb
from benchmarks.main_text_labels import matched_words
from benchmarks.report import print_figures
from nutchscrapy.parse import main_text
from nutchscrapy.parse.html.text import visible_text
from nutchscrapy.parse.html.tree import tree_of
from nutchscrapy.parse.main_text.candidates import candidates_of
from nutchscrapy.parse.main_text.features import HASH_BITS, TAG_COUNT, Features, features_of
from nutchscrapy.parse.main_text.network import Tree, forward
from nutchscrapy.parse.main_text.outline import Outline, outline_of

# In words.
_NEWS_LENGTHS = (100, 200, 300, 450, 650)


@dataclass(frozen=True, slots=True)
class Recipe:
    widths: tuple[int, ...] = (16, 16)
    vector: int = 8
    epochs: int = 18
    pages_per_step: int = 4
    rate: float = 0.004
    decay: float = 0.15
    vector_decay: float = 0.7
    # A word is learned if this many domains use it.
    name_domains: int = 8
    word_domains: int = 20
    # How often a word is hidden, and how often all of a page's are, as they are in another language.
    hide_word: float = 0.35
    hide_all: float = 0.15
    hide_number: float = 0.08
    # The weight of a page's F1 in the loss, beside that of its words' cross-entropy.
    f1_weight: float = 6.0


@dataclass(slots=True)
class Example:
    domain: str
    page: Features
    tree: Tree
    # For each row, its own words and how many of them are main text; and the words of the main text.
    words: np.ndarray
    matched: np.ndarray
    wanted: int


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--folds", type=int)
    arguments = parser.parse_args()
    pages = list(wcxb.pages_of(arguments.checkout, "dev"))
    examples = [example for page in pages for example in examples_of(page)]
    if arguments.folds:
        scores = cross_validated(pages, examples, arguments.folds)
        print_figures(wcxb.COLUMNS, [wcxb.figure_of("word F1", pages, scores)])
    else:
        np.savez_compressed(Path(main_text.__file__).with_name("weights.npz"), **train(examples, Recipe()))


def examples_of(page: wcxb.Page) -> Iterator[Example]:
    """The page, and for an article also a shortened copy, since WCXB's are much longer than most news."""
    tree, wanted = tree_of(page.content), wcxb.words_of(page.main_text)
    outline = candidates_of(tree)
    texts = list(map(wcxb.words_of, outline.texts))
    matched = matched_words(texts, wanted)
    if sum(matched) <= 0.4 * len(wanted):
        return  # scripts draw its main text
    yield _example(page, outline, texts, matched, len(wanted))
    length = random.Random(page.name).choice(_NEWS_LENGTHS)
    if page.kind != "article" or len(wanted) < 1.5 * length:
        return
    later = {
        block
        for block, words in zip(outline.owners, accumulate(matched), strict=True)
        if length < words < sum(matched)
    }
    wanted = [
        word
        for block, words, count in zip(outline.owners, texts, matched, strict=True)
        if block not in later and 2 * count > len(words)
        for word in words
    ]
    main_text.prune(outline, sorted(set(outline.owners) - later))
    outline = outline_of(outline.elements[0])
    texts = list(map(wcxb.words_of, outline.texts))
    matched = matched_words(texts, wanted)
    yield _example(page, outline, texts, matched, sum(matched))


def _example(
    page: wcxb.Page, outline: Outline, texts: list[list[str]], matched: list[int], wanted: int
) -> Example:
    features = features_of([outline])
    rows, count = features.rows[features.owners], len(features.firsts)
    words = np.bincount(rows, list(map(len, texts)), count)
    return Example(page.domain, features, Tree(features), words, np.bincount(rows, matched, count), wanted)


def cross_validated(pages: Sequence[wcxb.Page], examples: Sequence[Example], folds: int) -> list[float]:
    """Each page's F1, by a network that has seen no page of its domain."""

    def fold_of(domain: str) -> int:
        return zlib.crc32(domain.encode()) % folds

    weights = [
        train([each for each in examples if fold_of(each.domain) != fold], Recipe()) for fold in range(folds)
    ]
    scores = []
    for page in pages:
        kept = main_text.main_element(tree_of(page.content), weights=weights[fold_of(page.domain)])
        scores.append(wcxb.word_f1(visible_text(kept), page.main_text))
    return scores


def train(examples: Sequence[Example], recipe: Recipe, seed: int = 0) -> dict[str, np.ndarray]:
    """AdamW with a rate that rises briefly and falls to nothing."""
    chance = np.random.default_rng(seed)
    fixed = _constants(examples, recipe)
    learned = _first_weights(fixed, recipe, chance)
    weights = fixed | learned
    means = {name: np.zeros_like(values) for name, values in learned.items()}
    squares = {name: np.zeros_like(values) for name, values in learned.items()}
    order = np.concatenate([chance.permutation(len(examples)) for _ in range(recipe.epochs)])
    batches = np.array_split(order, len(order) // recipe.pages_per_step)
    for step, batch in enumerate(batches, 1):
        slopes = {name: np.zeros_like(values) for name, values in learned.items()}
        for number in batch:
            example = _with_hidden_words(examples[number], recipe, chance)
            shown = chance.random(len(fixed["scale"])) >= recipe.hide_number
            scale = fixed["scale"] * shown / (1 - recipe.hide_number)
            _add_slopes(slopes, example, weights | {"scale": scale}, recipe)
        rate = recipe.rate * min(step / 60, 1 - step / len(batches))
        norm = sum(float(np.vdot(slope, slope)) for slope in slopes.values()) ** 0.5
        for name, slope in slopes.items():
            slope /= max(norm / len(batch), 1)
            means[name] += 0.1 * (slope - means[name])
            squares[name] += 0.01 * (slope * slope - squares[name])
            learned[name] *= 1 - rate * (recipe.vector_decay if name in ("names", "words") else recipe.decay)
            learned[name] -= rate * means[name] / (np.sqrt(squares[name] / (1 - 0.99**step)) + 1e-3)
        learned["names"][0] = learned["words"][0] = 0
    return weights


def _constants(examples: Sequence[Example], recipe: Recipe) -> dict[str, np.ndarray]:
    numbers = np.concatenate([example.page.numbers for example in examples])
    return {
        "mean": numbers.mean(0),
        "scale": 1 / (numbers.std(0) + 0.05),
        "name_numbers": _vocabulary(examples, "name_words", recipe.name_domains),
        "word_numbers": _vocabulary(examples, "text_words", recipe.word_domains),
        "layers": np.array(len(recipe.widths)),
    }


def _vocabulary(examples: Sequence[Example], field: str, least: int) -> np.ndarray:
    """For each hash, the number of its vector, or 0."""
    used = defaultdict(list)
    for example in examples:
        used[example.domain].append(getattr(example.page, field).ravel())
    hashes = np.concatenate([np.unique(np.concatenate(each)) for each in used.values()])
    is_known = np.bincount(hashes, minlength=1 << HASH_BITS) >= least
    is_known[0] = False
    return (is_known.cumsum() * is_known).astype(np.uint16)


def _first_weights(
    fixed: dict[str, np.ndarray], recipe: Recipe, chance: np.random.Generator
) -> dict[str, np.ndarray]:
    weights = {
        "names": chance.normal(0, 0.02, (fixed["name_numbers"].max() + 1, recipe.vector)),
        "words": chance.normal(0, 0.02, (fixed["word_numbers"].max() + 1, recipe.vector)),
        "tags": chance.normal(0, 0.3, (TAG_COUNT, recipe.vector)),
    }
    inputs = 2 * recipe.vector + len(fixed["mean"])
    for layer, width in enumerate(recipe.widths):
        weights[f"w{layer}"] = chance.normal(0, inputs**-0.5, (inputs, width))
        weights[f"b{layer}"] = np.zeros(width)
        inputs = 9 * width
    weights |= {"w_out": chance.normal(0, 0.1, (width, 1)), "b_out": np.zeros(1)}
    return {name: values.astype(np.float32) for name, values in weights.items()}


def _with_hidden_words(example: Example, recipe: Recipe, chance: np.random.Generator) -> Example:
    def thinned(words: np.ndarray) -> np.ndarray:
        return words * (chance.random(words.shape) > recipe.hide_word) * (chance.random() > recipe.hide_all)

    page = example.page
    page = replace(page, name_words=thinned(page.name_words), text_words=thinned(page.text_words))
    return replace(example, page=page)


def _loss_slope(scores: np.ndarray, example: Example, recipe: Recipe) -> np.ndarray:
    """Of the words' cross-entropy, less the page's expected F1."""
    words, matched = example.words, example.matched
    kept = 1 / (1 + np.exp(-scores.clip(-30, 30)))
    weight = words + 2 * (words > 0)
    entropy = (kept - matched / np.maximum(words, 1)) * weight / (example.wanted + 0.25 * weight.sum() + 20)
    total = kept @ words + example.wanted + 20
    f1 = 2 * (kept @ matched) / total
    return entropy - recipe.f1_weight * (2 * matched - f1 * words) / total * kept * (1 - kept)


def _add_slopes(
    slopes: dict[str, np.ndarray], example: Example, weights: dict[str, np.ndarray], recipe: Recipe
) -> None:
    """Back-propagation through `network.forward`."""
    page, tree = example.page, example.tree
    *steps, scores = forward(page, tree, weights)
    slope = _loss_slope(scores[:, 0], example, recipe).astype(np.float32)[:, None]
    slopes["w_out"] += steps[-1].T @ slope
    slopes["b_out"] += slope.sum()
    slope = slope @ weights["w_out"].T
    for layer in reversed(range(len(recipe.widths))):
        inputs, state = steps[2 * layer : 2 * layer + 2]
        slope *= state > 0
        slopes[f"w{layer}"] += inputs.T @ slope
        slopes[f"b{layer}"] += slope.sum(0)
        slope = slope @ weights[f"w{layer}"].T
        if layer:
            slope = _through_context(slope, tree, recipe.widths[layer - 1])
    of_blocks, of_words = slope[page.rows, : recipe.vector], slope[:, recipe.vector : 2 * recipe.vector]
    of_names = np.zeros((page.name_words.shape[1], recipe.vector), np.float32)
    _add_at(of_names, page.names, of_blocks)
    _add_at(slopes["tags"], page.tags, of_blocks)
    for name, numbers, each in (
        ("names", weights["name_numbers"][page.name_words], of_names),
        ("words", weights["word_numbers"][page.text_words], of_words),
    ):
        known = numbers.nonzero()
        _add_at(slopes[name], numbers[known], each[known[1]])


def _through_context(slope: np.ndarray, tree: Tree, width: int) -> np.ndarray:
    """A sum over ancestors passes its slope back as a sum over descendants, and the other way round."""
    of_means = np.zeros((len(slope), width), np.float32)
    _add_at(of_means, tree.seen.ravel(), slope[:, 2 * width :])
    of_means /= tree.totals
    of_above = tree.sum_below(slope[:, width : 2 * width]) * 0.25
    return slope[:, :width] + of_above + tree.sum_above(of_means) * tree.weights


def _add_at(totals: np.ndarray, rows: np.ndarray, values: np.ndarray) -> None:
    """`add.at` is only fast in one dimension."""
    width = totals.shape[1]
    np.add.at(
        totals.ravel(), (rows.astype(np.intp)[:, None] * width + np.arange(width)).ravel(), values.ravel()
    )


if __name__ == "__main__":
    main()
