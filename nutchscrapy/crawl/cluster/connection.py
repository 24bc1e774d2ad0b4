"""Redis as scrapy-redis's settings describe it, with calls that leave the event loop free."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, NoPermissionError
from redis.retry import Retry
from scrapy_redis.connection import get_redis_from_settings

from nutchscrapy.crawl.cluster import sentinel
from nutchscrapy.errors import InputError, NutchError

if TYPE_CHECKING:
    from scrapy.settings import BaseSettings

T = TypeVar("T")

# How Redis words a refusal that arises inside a script.
_REFUSED_IN_SCRIPT = re.compile("user executing the script|ACL failure in script")


class RedisOutage(NutchError):
    """Redis did not answer, or answered with an error."""


class Connection:
    def __init__(self, settings: BaseSettings, timeout: float) -> None:
        # We repeat calls ourselves, where that is safe.
        ours = {"retry": Retry(NoBackoff(), 0), "retry_on_timeout": False, "decode_responses": False}
        ours |= {"protocol": 2, "socket_timeout": timeout, "socket_connect_timeout": timeout}
        try:
            chosen: dict[Any, Any] = sentinel.redis_settings(settings) | {"REDIS_DECODE_RESPONSES": False}
            chosen["REDIS_PARAMS"] |= ours
            # An option in the address would win over ours.
            chosen["REDIS_URL"] = re.sub(
                f"(?<=[?&])({'|'.join(ours)})=[^&]*", "", settings["REDIS_URL"] or ""
            )
            self.redis: Redis = get_redis_from_settings(type(settings)(chosen))
            self.redis.connection_pool.make_connection()  # checks the options, and connects to nothing
        except (TypeError, ValueError, RedisError):
            # The error's own text may quote a piece of the password.
            raise InputError(
                "REDIS_URL must be like redis://:password@host:6379/0, rediss://... or "
                f"{sentinel.FORM}, with any of /?#@ in the password percent-encoded, "
                "and its options and REDIS_PARAMS must be redis-py's"
            ) from None
        given = self.redis.connection_pool.connection_kwargs
        self.address = given.get("path") or f"{given.get('host', 'localhost')}:{given.get('port', 6379)}"
        if name := getattr(self.redis.connection_pool, "service_name", None):
            self.address = f"Sentinel's {name}"

    async def call(self, work: Callable[[Redis], T]) -> T:
        try:
            return await asyncio.to_thread(work, self.redis)
        except RedisError as error:
            raise self.explain(error) from None

    def explain(self, error: RedisError) -> NutchError:
        """A RedisOutage, unless waiting will not help."""
        if isinstance(error, AuthenticationError):
            return RedisOutage(f"Redis at {self.address} refused the user name or password in REDIS_URL")
        # Redis quotes the arguments of a command that it does not know, which may be the greeting.
        cause = str(error).partition(", with args")[0].rstrip(".")
        if isinstance(error, NoPermissionError) or _REFUSED_IN_SCRIPT.search(cause):
            return InputError(
                f"Redis at {self.address} does not allow this user what the crawl needs: +@all -@dangerous, "
                f"on the keys nutchscrapy:* and the spider's ({cause.partition(' script: ')[0]})"
            )
        return RedisOutage(f"Redis at {self.address} cannot be used: {cause}")
