"""How far from its seeds a crawl may go."""

from __future__ import annotations

from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from nutchscrapy.urls.hosts import host_of, hosts_of, site_of

SCOPES = ("any", "domain", "host", "prefix")

# A URL's folder without its scheme and `www.`, which sites use and leave out as they please.
_FOLDER = r"^[a-z]+://(?:www\.)?([^?]*/)[^/?]*(?:\?.*)?$"


class Scope:
    """One of `domain`, `host` and `prefix`, around some root URLs."""

    def __init__(self, mode: str, roots: Iterable[str]) -> None:
        self.mode = mode
        self._keys: set[str] = set()
        self.widen(roots)

    def widen(self, roots: Iterable[str]) -> None:
        if self.mode == "prefix":
            # `/docs`, once it has redirected to `/docs/`, stands for that folder and not the one above.
            bare = {url.partition("://")[2].removeprefix("www."): url for url in roots}
            kept = [url for rest, url in bare.items() if rest + "/" not in bare]
            self._keys.update(_folders(pa.array(kept, pa.string())).to_pylist())
        else:
            self._keys.update(self._host_key(host_of(url)) for url in roots)

    def admits(self, urls: pa.Array) -> pa.Array:
        by_folder = self.mode == "prefix"
        places = pc.dictionary_encode(_folders(urls) if by_folder else hosts_of(urls))
        inside = [
            self._is_under_root(place) if by_folder else self._host_key(place) in self._keys
            for place in places.dictionary.to_pylist()
        ]
        return pc.take(pa.array(inside, pa.bool_()), places.indices)

    def _host_key(self, host: str) -> str:
        return site_of(host) if self.mode == "domain" else host.removeprefix("www.")

    def _is_under_root(self, folder: str) -> bool:
        end = 0
        while end := folder.find("/", end) + 1:
            if folder[:end] in self._keys:
                return True
        return False


def _folders(urls: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(urls, _FOLDER, r"\1")
