"""Credentials, and the servers that each is for. No message here ever quotes a secret."""

from __future__ import annotations

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from nutchscrapy.errors import InputError
from nutchscrapy.urls.hosts import host_of, origin_of
from nutchscrapy.urls.resolve import resolve

_DEFAULT_PORTS = {"http": 80, "https": 443}
_SITE = re.compile(r"(?:(https?)://)?(\[[0-9a-f:.]+\]|[^\s:/?#@*\[\]]+)(?::([0-9]{1,5}))?/?", re.IGNORECASE)
_FORMS = '{"username": ..., "password": ...}, {"token": ...} or {"cookies": {...}}'


@dataclass(frozen=True, slots=True)
class Scope:
    """None matches anything, except that no host means the seeds' sites."""

    host: str | None = None
    port: int | None = None
    scheme: str | None = None
    realm: str | None = None

    @classmethod
    def parse(cls, site: str) -> Scope | None:
        """From a host, host:port or origin."""
        parts = _SITE.fullmatch(site.strip())
        url = parts and resolve("http://host/", f"//{parts[2]}/")
        if not (parts and url) or int(parts[3] or 0) > 65_535:
            return None
        scheme = parts[1] and parts[1].lower()
        return cls(host_of(url), int(parts[3]) if parts[3] else _DEFAULT_PORTS.get(scheme), scheme)

    def covers(self, origin: str, is_seed_site: bool) -> bool:
        parts = urlsplit(origin)
        if parts.scheme not in _DEFAULT_PORTS or (self.scheme == "https" and parts.scheme != "https"):
            return False
        port = parts.port or _DEFAULT_PORTS[parts.scheme]
        has_moved_to_https = (self.scheme, self.port, parts.scheme, port) == ("http", 80, "https", 443)
        is_host = is_seed_site if self.host is None else self.host == host_of(origin)
        return is_host and (self.port in (None, port) or has_moved_to_https)

    @property
    def precision(self) -> tuple[bool, ...]:
        return (bool(self.host), bool(self.port), bool(self.realm), self.scheme == "https", bool(self.scheme))


@dataclass(frozen=True, slots=True)
class Login:
    scope: Scope
    authorization: str | None = field(default=None, repr=False)
    cookies: str | None = field(default=None, repr=False)


def basic(username: str, password: str) -> str:
    return "Basic " + b64encode(f"{username}:{password}".encode(errors="surrogateescape")).decode()


def merged_cookies(*headers: str | None) -> str:
    """One Cookie header from several. A later one's value replaces an earlier one's."""
    pairs: list[str] = []
    for header in filter(None, headers):
        added = [pair.strip() for pair in header.split(";") if pair.strip()]
        names = {pair.partition("=")[0] for pair in added}
        pairs = [pair for pair in pairs if pair.partition("=")[0] not in names] + added
    return "; ".join(pairs)


def read_logins(given: object, source: str) -> list[Login]:
    if isinstance(given, str) and given.strip():
        try:
            given = json.loads(given)
        except ValueError as error:
            raise InputError(f"{source} is not valid JSON: {error}") from None
    if not given:
        return []
    if not isinstance(given, Mapping):
        raise InputError(f"{source} must map each host to {_FORMS}")
    logins = []
    for number, (site, entry) in enumerate(given.items(), 1):
        if (scope := Scope.parse(str(site))) is None:
            raise InputError(
                f"{source}: key {number} must be a host, host:port or origin, such as https://example.com"
            )
        logins.append(_login(scope, entry, f"{source}: the entry for {site}"))
    return logins


def _login(scope: Scope, entry: object, place: str) -> Login:
    kinds: tuple[set[str], ...] = ({"username", "password"}, {"token"}, set())
    if not (isinstance(entry, Mapping) and entry and set(entry) - {"cookies"} in kinds):
        raise InputError(f"{place} must be {_FORMS}")
    for name, value in entry.items():
        # As from an environment variable that is not set.
        if value is None or not (value or name == "password"):
            raise InputError(f"{place} has an empty {name}")
    authorization = None
    if "token" in entry:
        authorization = "Bearer " + str(entry["token"]).strip().removeprefix("Bearer ")
    elif "username" in entry:
        authorization = basic(entry["username"], entry["password"])
    cookies = entry.get("cookies")
    if isinstance(cookies, Mapping):
        cookies = "; ".join(f"{name}={value}" for name, value in cookies.items())
    if not isinstance(cookies, str | None):
        raise InputError(f"{place} must give its cookies as names and values, or as one Cookie header")
    cookies = cookies and cookies.strip()
    if not f"{authorization}{cookies}".isprintable():
        raise InputError(f"{place} holds a line break or another control character")
    return Login(scope, authorization, cookies)


class Keyring:
    """Says what may be sent where."""

    def __init__(self, logins: list[Login]) -> None:
        self.logins = logins
        self.seed_sites: set[str] = set()
        self._plain_origins: set[str] = set()
        self._secure_hosts: set[str] = set()

    def add_seed_sites(self, origins: Iterable[str]) -> None:
        for origin in origins:
            self.seed_sites |= {origin, origin.replace("http://", "https://")}
            self.note_chosen(origin)

    def note_chosen(self, origin: str) -> None:
        """The user has chosen this way to reach the host."""
        if origin.startswith("https:"):
            self._secure_hosts.add(host_of(origin))
        else:
            self._plain_origins.add(origin)

    def is_downgrade(self, url: str) -> bool:
        """Whether this is plain http to a host that the user has asked for only by https."""
        origin = origin_of(url)
        if not url.startswith("http:") or origin in self._plain_origins:
            return False
        host = host_of(url)
        if any(login.scope.scheme == "http" for login in self.covering(url)):
            return False
        return host in self._secure_hosts or any(
            (login.scope.host, login.scope.scheme) == (host, "https") for login in self.logins
        )

    def covering(self, url: str) -> list[Login]:
        origin = origin_of(url)
        found = [login for login in self.logins if login.scope.covers(origin, origin in self.seed_sites)]
        # As in Nutch, a server with credentials of its own never gets the default ones.
        return [login for login in found if login.scope.host] or found

    def login_for(self, url: str, realm: str | None) -> Login | None:
        """The most precise entry; of equals, the first."""
        found = [login for login in self.covering(url) if login.scope.realm in (None, realm)]
        return max(found, key=lambda login: login.scope.precision, default=None)
