"""A Request as text that a crawldb row can hold, and back."""

from __future__ import annotations

import base64
import json
import re
import sys
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from functools import reduce
from typing import TYPE_CHECKING, Any

from itemadapter import ItemAdapter

from nutchscrapy.errors import InputError

if TYPE_CHECKING:
    from scrapy import Request, Spider

CREDENTIAL_NAME = re.compile("auth|cookie|token|secret|key|session|passw", re.IGNORECASE)
_CREDENTIAL_META = ("http_user", "http_pass", "cookiejar", "allow_offsite")
# Narrower than for headers, since a spider's own values go by names such as `key`, `author` or `page_token`.
_SECRET_KEY = re.compile("passw|secret(?!ar)|api[_-]?key|(api|access|auth)[_-]?token", re.IGNORECASE)
# What Scrapy notes about one download, which a spider that copies `response.meta` passes on unawares.
_PASSING_META = re.compile(r"_|download_(slot|latency)$|depth$|is_start_request$|redirect_|retry_times$")
_TYPE = "__type__"
_PAGE_METHOD = "scrapy_playwright.page:PageMethod"

# JSON's own types aside: how to write a value, and how to read it.
_CODECS: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    tuple: (list, tuple),
    set: (lambda values: sorted(values, key=repr), set),
    frozenset: (lambda values: sorted(values, key=repr), frozenset),
    dict: (lambda mapping: list(map(list, mapping.items())), dict),
    bytes: (lambda data: base64.b64encode(data).decode(), base64.b64decode),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    date: (date.isoformat, date.fromisoformat),
    timedelta: (timedelta.total_seconds, lambda seconds: timedelta(seconds=seconds)),
    Decimal: (str, Decimal),
}
_READERS = {kind.__name__: read for kind, (_, read) in _CODECS.items()}


class UnstorableRequest(InputError):
    pass


def is_storable(request: Request) -> bool:
    """Whether the request can wait in the crawldb: a plain GET that holds no secret."""
    meta = request.meta
    return not (
        request.method != "GET"
        or request.body
        or request.cookies
        or "@" in request.url.partition("//")[2].partition("/")[0]
        or "@" in (meta.get("proxy") or "")
        or any(name in meta for name in _CREDENTIAL_META)
        or any(_SECRET_KEY.search(str(name)) for name in (*meta, *request.cb_kwargs))
        or any(CREDENTIAL_NAME.search(name.decode("latin-1")) for name in request.headers)
    )


def encode(request: Request, spider: Spider) -> str:
    stored: dict[str, Any] = {}
    for name in ("callback", "errback"):
        if (method := getattr(request, name)) is not None:
            stored[name] = _method_name(method, spider, f"the {name} of the request for {request.url}")
    meta = {name: value for name, value in request.meta.items() if not _PASSING_META.match(str(name))}
    headers = {
        name.decode("latin-1"): [value.decode("latin-1") for value in values]
        for name, values in request.headers.items()
    }
    for name, values in (("cb_kwargs", request.cb_kwargs), ("meta", meta), ("headers", headers)):
        if values:
            stored[name] = {key: _plain(value, name, key, request) for key, value in values.items()}
    return json.dumps(stored, separators=(",", ":"))


def decode(text: str, spider: Spider) -> dict[str, Any]:
    """Keyword arguments for a Request."""
    try:
        stored: dict[str, Any] = json.loads(text, object_hook=_revived)
        for name in stored.keys() & {"callback", "errback"}:
            stored[name] = getattr(spider, stored[name])
        stored["headers"] = {
            name: [value.encode("latin-1") for value in values]
            for name, values in stored.get("headers", {}).items()
        }
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"its stored request no longer fits the spider: {error}") from error
    return stored


def _method_name(method: Any, spider: Spider, what: str) -> str:
    name = getattr(method, "__name__", "")
    if getattr(spider, name, None) == method:
        return name
    # A decorator may have changed its name.
    for name in dir(type(spider)):
        if getattr(type(spider), name) is getattr(method, "__func__", method):
            return name
    raise UnstorableRequest(
        f"{what} cannot be stored: it must be a method of the spider; pass its values in cb_kwargs"
    )


def _plain(value: Any, place: str, key: object, request: Request) -> Any:
    try:
        return _as_json(value)
    except (TypeError, RecursionError) as error:
        cause = "it contains itself" if isinstance(error, RecursionError) else error
        raise UnstorableRequest(
            f"{place}[{key!r}] of the request for {request.url} cannot be stored: {cause}. "
            "Use plain values or an item, or set dont_filter=True to fetch it at once"
        ) from None


def _as_json(value: Any) -> Any:
    kind = type(value)
    # Subclasses too, such as the strings that XPath gives. An enum would come back as something else.
    if value is None or (isinstance(value, str | int | float) and not isinstance(value, Enum)):
        return value
    if kind in (OrderedDict, defaultdict, Counter):
        return _as_json(dict(value))
    if kind is list:
        return list(map(_as_json, value))
    if kind is dict and _TYPE not in value and all(isinstance(key, str) for key in value):
        return {key: _as_json(each) for key, each in value.items()}
    if kind in _CODECS:
        return {_TYPE: kind.__name__, "value": _as_json(_CODECS[kind][0](value))}
    path = f"{kind.__module__}:{kind.__qualname__}"
    if path == _PAGE_METHOD:
        return {_TYPE: path, "value": _as_json([value.method, value.args, value.kwargs])}
    if not isinstance(value, dict) and ItemAdapter.is_item(value) and "<locals>" not in path:
        return {_TYPE: path, "value": _as_json(dict(ItemAdapter(value)))}
    raise TypeError(f"it is of type {kind.__name__}")


def _revived(stored: dict[str, Any]) -> Any:
    if _TYPE not in stored:
        return stored
    if stored[_TYPE] in _READERS:
        return _READERS[stored[_TYPE]](stored["value"])
    # Stored text never causes an import, nor builds anything but an item or a step for the browser.
    module, _, name = stored[_TYPE].partition(":")
    kind: Any = reduce(getattr, name.split("."), sys.modules[module])
    if stored[_TYPE] == _PAGE_METHOD:
        method, args, kwargs = stored["value"]
        return kind(method, *args, **kwargs)
    if not ItemAdapter.is_item_class(kind):
        raise TypeError(f"{name} is not an item class")
    return kind(**stored["value"])
