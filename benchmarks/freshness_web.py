"""Pages that change at known rates, and how fresh a list of fetches keeps them. Times are days."""

from __future__ import annotations

import math
import random
from bisect import bisect
from collections.abc import Callable, Sequence
from itertools import pairwise

from tests.webserver import Reply

_HOSTS = 20
# For each kind of web: the spread of its log-normal scores, and a page's changes a day.
KINDS: dict[str, tuple[float, Callable[[random.Random], float]]] = {
    "yearly to hourly": (1.0, lambda rng: math.exp(rng.uniform(math.log(1 / 365), math.log(24)))),
    "half static": (1.5, lambda rng: 0.001 if rng.random() < 0.5 else rng.lognormvariate(-1, 1.5)),
    "much alike": (0.3, lambda rng: rng.lognormvariate(math.log(1 / 20), 1.5)),
}


class ChangingWeb:
    """Freshness and fetches count over the second half of the days."""

    def __init__(self, kind: str, pages: int, days: int, seed: int) -> None:
        rng, (spread, rate_of) = random.Random(seed), KINDS[kind]
        self.days = days
        self.urls = [f"http://site{page % _HOSTS}.example/{page}" for page in range(pages)]
        self.scores = {url: rng.lognormvariate(0, spread) for url in self.urls}
        self.rates = {url: rate_of(rng) for url in self.urls}
        self._changes: dict[str, list[float]] = {url: [] for url in self.urls}
        for url, times in self._changes.items():
            time = 0.0
            while (time := time + rng.expovariate(self.rates[url])) < days:
                times.append(time)

    def version(self, url: str, day: float) -> int:
        return bisect(self._changes[url], day)

    def reply(self, url: str, day: float, *, has_clock: bool) -> Reply:
        shown = int(day) if has_clock else 0
        story = f"<p>Edition {self.version(url, day)} of {url}"
        footer = f"Served at {shown % 24}:{shown % 60:02} to visitor {shown}"
        return Reply(body=f"<main>{story}</main><footer>{footer}</footer>")

    def spent(self, fetches: dict[str, list[int]]) -> float:
        """Fetches a day."""
        return sum(day >= self.days / 2 for days in fetches.values() for day in days) / (self.days / 2)

    def freshness(self, fetches: dict[str, list[int]]) -> float:
        """The expected share of the score whose copy is current."""
        start, fresh = self.days / 2, 0.0
        for url, days in fetches.items():
            rate = self.rates[url]
            for day, following in pairwise([*days, self.days]):
                if following > start:
                    lasts = math.exp(-rate * max(start - day, 0)) - math.exp(-rate * (following - day))
                    fresh += self.scores[url] * lasts / rate
        return fresh / start / sum(self.scores.values())

    def optimum(self, budget: float) -> float:
        """The best freshness for so many fetches a day, with the true rates and no limit on intervals."""

        def waits(price: float) -> Sequence[float]:
            return [_best_wait(self.scores[url], self.rates[url], price) for url in self.urls]

        low, price = 1e-6, 1e6
        for _ in range(24):
            middle = math.sqrt(low * price)
            low, price = (
                (low, middle) if sum(1 / wait for wait in waits(middle)) <= budget else (middle, price)
            )
        changes = {url: self.rates[url] * wait for url, wait in zip(self.urls, waits(price), strict=True)}
        fresh = sum(self.scores[url] * -math.expm1(-x) / x for url, x in changes.items())
        return fresh / sum(self.scores.values())


def _best_wait(score: float, rate: float, price: float) -> float:
    if (cost := price * rate / score) >= 1:
        return math.inf
    loss = -math.log1p(-cost)
    x = loss + math.sqrt(2 * loss)
    for _ in range(4):
        x -= (x - math.log1p(x) - loss) * (1 + x) / x
    return x / rate
