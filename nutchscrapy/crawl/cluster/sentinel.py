"""redis+sentinel:// addresses, which name some Sentinels and the primary that they watch."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from redis import Redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry
from redis.sentinel import Sentinel

if TYPE_CHECKING:
    from scrapy.settings import BaseSettings

FORM = "redis+sentinel://:password@host1:26379,host2:26379/name/0"
_SCHEME = re.compile(r"rediss?\+sentinel:")
_URL = re.compile(
    r"(?P<scheme>rediss?)\+sentinel://(?P<user>[^/]*@|)(?P<hosts>[^/@?]+)/(?P<name>[^/?]+)(?P<rest>(/\d*)?(\?.*)?)"
)
_DEFAULT_PORT = 26379


def redis_settings(settings: BaseSettings) -> dict[str, Any]:
    """scrapy-redis's settings, with a client that can read such an address if REDIS_URL is one."""
    chosen = {str(name): settings[name] for name in settings if str(name).startswith("REDIS_")}
    chosen["REDIS_PARAMS"] = settings.getdict("REDIS_PARAMS")
    if _SCHEME.match(settings["REDIS_URL"] or ""):
        chosen["REDIS_PARAMS"] |= {"redis_cls": _Primary}
    return chosen


class _Primary:
    @staticmethod
    def from_url(url: str, **given: Any) -> Redis:
        """A client that asks the Sentinels for the primary whenever it connects."""
        if not (found := _URL.fullmatch(url)):
            raise ValueError("not a Sentinel address")
        plain = "{scheme}://{user}primary{rest}".format_map(found.groupdict())
        options = given | parse_url(plain) | {"ssl": found["scheme"] == "rediss"}  # type: ignore[no-untyped-call]
        for name in ("host", "port", "connection_class"):
            options.pop(name, None)
        theirs = {name: value for name, value in options.items() if name.startswith(("socket_", "ssl"))}
        theirs |= {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
        # One that is down must not keep us from asking the next.
        theirs |= {"retry": Retry(NoBackoff(), 0), "protocol": 2}
        addresses = list(map(_address, found["hosts"].split(",")))
        sentinels = Sentinel(addresses, sentinel_kwargs=theirs)
        primary: Redis = sentinels.master_for(found["name"], **options)
        return primary


def _address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    return (host.strip("[]"), int(port)) if colon and "]" not in port else (text.strip("[]"), _DEFAULT_PORT)
