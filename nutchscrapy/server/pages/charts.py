"""The geometry of the dashboard's pictures, which its templates draw as SVG."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from nutchscrapy.server.figures import HIGHEST_BAND, LOWEST_BAND, Edge, Round
from nutchscrapy.status import Status

# The parts of a round's column, each with the list page's filter for it.
_ROUND_PARTS = {
    "fetched": {"status": Status.FETCH_SUCCESS.label},
    "unchanged": {"status": Status.FETCH_NOTMODIFIED.label},
    **{outcome: {"outcome": outcome} for outcome in ("redirected", "failed", "blocked", "waiting")},
}
GRAPH_WIDTH, GRAPH_HEIGHT = 620, 330

_FEWEST_COLUMNS = 6
_MOST_LABELS = 8
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_MOST_NODES = 16
_MOST_ARROWS = 60
_LONGEST_LABEL = 18
_RADIUS_X, _RADIUS_Y = 125, 148


class Bar(NamedTuple):
    """In percent of the plot, from its top left."""

    kind: str
    x: float
    y: float
    width: float
    height: float
    tip: str
    # The list page's filters for its URLs.
    filters: Mapping[str, object]


class Columns(NamedTuple):
    bars: list[Bar]
    labels: list[tuple[float, str]]
    # The value at the top of the plot.
    top: float


class Node(NamedTuple):
    host: str
    label: str
    x: float
    y: float
    radius: float
    links_in: int
    links_out: int


class Arrow(NamedTuple):
    edge: Edge
    path: str
    width: float


class Graph(NamedTuple):
    nodes: list[Node]
    arrows: list[Arrow]


def pages_per_round(rounds: Sequence[Round]) -> Columns:
    def stack(each: Round) -> dict[str, float]:
        done = {kind: each.outcomes.get(kind, 0) for kind in _ROUND_PARTS}
        return {**done, "waiting": 0 if each.is_fetched else max(each.listed - each.pages, 0)}

    return _columns(
        [(str(each.number), f"Round {each.number}", stack(each)) for each in rounds],
        lambda place, kind: {"round": rounds[place].number, **_ROUND_PARTS[kind]},
    )


def rate_per_round(rounds: Sequence[Round]) -> Columns:
    return _columns(
        [(str(each.number), f"Round {each.number}", {"pages/s": round(each.rate, 1)}) for each in rounds],
        lambda place, _: {"round": rounds[place].number, "sort": "time", "order": "desc"},
    )


def band_name(band: int) -> str:
    low, high = (f"{float(f'{10 ** (edge / 2):.2g}'):g}" for edge in (band, band + 1))
    return {LOWEST_BAND: f"Under {high}", HIGHEST_BAND: f"{low} or more"}.get(band, f"{low} to {high}")


def score_distribution(bands: Mapping[int, int]) -> Columns:
    def column(band: int) -> tuple[str, str, Mapping[str, float]]:
        power = f"{10 ** (band / 2):g}" if -6 < band < 6 else "10" + str(band // 2).translate(_RAISED)
        return "" if band % 2 else power, band_name(band), {"URLs": bands.get(band, 0)}

    first, last = min(bands, default=0), max(bands, default=-1)
    # A labelled power of ten must be in sight.
    shown = range(max(first - first % 2, LOWEST_BAND), last + 1)
    return _columns([column(band) for band in shown], lambda place, _: {"band": str(shown[place])}, at=0)


def _columns(
    columns: Sequence[tuple[str, str, Mapping[str, float]]],
    filters: Callable[[int, str], Mapping[str, object]],
    at: float = 0.5,
) -> Columns:
    """Each column has a label, a name and a stack of values. `at` is where in its width the label goes."""
    top = _round_up(max((sum(stack.values()) for *_, stack in columns), default=0))
    slot = 100 / max(len(columns), _FEWEST_COLUMNS)
    bars, labels = [], []
    for place, (label, name, stack) in enumerate(columns):
        y = 100.0
        for kind, value in stack.items():
            if value:
                y -= (height := 100 * value / top)
                tip = f"{name}: {value:,} {kind}"
                bars.append(Bar(kind, (place + 0.1) * slot, y, slot * 0.8, height, tip, filters(place, kind)))
        if label:
            labels.append(((place + at) * slot, label))
    return Columns(bars, labels[:: math.ceil(len(labels) / _MOST_LABELS) or 1], top)


def _round_up(value: float) -> float:
    """To a number whose half is round too."""
    scale = 10.0 ** math.floor(math.log10(max(value, 1)))
    return next(step * scale for step in (2, 4, 6, 8, 10) if step * scale >= value)


def host_graph(edges: Sequence[Edge]) -> Graph:
    """The best-linked hosts on a ring, in order of name, so that the picture holds still as it grows."""
    links_in, links_out = Counter[str](), Counter[str]()
    for edge in edges:
        links_in[edge.target] += edge.links
        links_out[edge.source] += edge.links
    hosts: set[str] = set()
    # By edge, so that no host is drawn without a link.
    for edge in sorted(edges, key=lambda each: (-each.links, -links_in[each.target], each)):
        if len(hosts | {edge.source, edge.target}) <= _MOST_NODES:
            hosts |= {edge.source, edge.target}
    most_in = max((links_in[host] for host in hosts), default=1)
    nodes = {}
    for place, host in enumerate(sorted(hosts)):
        radius = 4 + 8 * math.sqrt(links_in[host] / most_in)
        nodes[host] = Node(
            host, _label(host), *_position(place, len(hosts)), radius, links_in[host], links_out[host]
        )
    drawn = [edge for edge in edges if edge.source in hosts and edge.target in hosts][:_MOST_ARROWS]
    most = max((edge.links for edge in drawn), default=1)
    arrows = [
        Arrow(edge, _curve(nodes[edge.source], nodes[edge.target]), 0.8 + 2.2 * edge.links / most)
        for edge in drawn
    ]
    return Graph(list(nodes.values()), arrows)


def _position(place: int, count: int) -> tuple[float, float]:
    """Down the right side and up the left, evenly in height, so that no labels overlap."""
    right = math.ceil(count / 2)
    side, row, rows = (1, place, right) if place < right else (-1, count - 1 - place, count - right)
    height = (2 * row + 1) / rows - 1
    return GRAPH_WIDTH / 2 + side * _RADIUS_X * math.sqrt(
        1 - height**2
    ), GRAPH_HEIGHT / 2 + _RADIUS_Y * height


def _curve(source: Node, target: Node) -> str:
    """Bent toward the middle, and to one side, so that the two directions between hosts stay apart."""
    middle_x, middle_y = (source.x + target.x) / 2, (source.y + target.y) / 2
    x = middle_x + (GRAPH_WIDTH / 2 - middle_x) * 0.5 + (target.y - source.y) * 0.1
    y = middle_y + (GRAPH_HEIGHT / 2 - middle_y) * 0.5 - (target.x - source.x) * 0.1
    share = (target.radius + 3) / max(math.hypot(x - target.x, y - target.y), 1)
    end_x, end_y = target.x + (x - target.x) * share, target.y + (y - target.y) * share
    return f"M{source.x:.1f} {source.y:.1f}Q{x:.1f} {y:.1f} {end_x:.1f} {end_y:.1f}"


def _label(host: str) -> str:
    name = host.removeprefix("www.")
    return name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"
