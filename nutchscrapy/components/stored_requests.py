"""A Request as text that a crawldb row can hold, and back."""

from __future__ import annotations

import base64
import json
import re
import sys
from collections.abc import Callable, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache, reduce
from typing import TYPE_CHECKING, Any

from itemadapter import ItemAdapter

from nutchscrapy.components.scrapy_private import CHOSEN_SLOT
from nutchscrapy.errors import InputError

if TYPE_CHECKING:
    from scrapy import Request, Spider

CREDENTIAL_NAME = re.compile("auth|cookie|token|secret|key|session|passw", re.IGNORECASE)
_CREDENTIAL_META = ("http_user", "http_pass", "cookiejar", "allow_offsite")
# A retry must not wait behind the answer that it rejects, and a file is no part of a stored page.
# A list is checked against robots.txt before its Requests are read.
_FETCHED_AT_ONCE = ("skip_dupefilter_once", "body_file", "dont_obey_robotstxt")
# Narrower than for headers, since a spider's own values go by names such as `key`, `author` or `page_token`.
SECRET_KEY = re.compile("passw|secret(?!ar)|api[_-]?key|(api|access|auth)[_-]?token", re.IGNORECASE)
# What Scrapy notes about one download, which a spider that copies `response.meta` passes on unawares.
_PASSING_META = re.compile(
    "nutch_task$|download_latency$|_(nutch_|login_|for_login|had_login|auth_proxy|scheme_proxy|dont_cache|download_slot)"
)
# A URL with none of these is its own normal form.
_MAY_BE_NORMALISED = re.compile(r"[^!-~]|[%#]|[^:]//|/\.|\?$|://[^/]*($|[A-Z?]|\.[:/]|:(80|443)/)")
# Marks a download slot as one that we chose.
OUR_SLOT = "_nutch_slot"
_TYPE = "__type__"
_PLAIN = frozenset({str, int, float, bool, type(None)})
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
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


class UnstorableRequest(Exception):
    """A callback is no method of the spider, or a value would not come back as it is."""


def is_storable(request: Request) -> bool:
    """Whether the request can wait in the crawldb: a plain GET that holds no secret."""
    meta = request.meta
    return not (
        request.method != "GET"
        or request.body
        or request.cookies
        or not type(request).__module__.startswith("scrapy.http")
        or not request.url.startswith(("http:", "https:", "file:"))
        or any(map(meta.get, _FETCHED_AT_ONCE))
        or "@" in request.url.partition("//")[2].partition("/")[0]
        or "@" in (meta.get("proxy") or "")
        or _names_a_secret(tuple(meta), tuple(request.cb_kwargs), tuple(request.headers))
    )


@lru_cache
def _names_a_secret(meta: tuple[Any, ...], cb_kwargs: tuple[str, ...], headers: tuple[bytes, ...]) -> bool:
    return (
        any(name in meta for name in _CREDENTIAL_META)
        or any(SECRET_KEY.search(str(name)) for name in (*meta, *cb_kwargs))
        or any(CREDENTIAL_NAME.search(name.decode("latin-1")) for name in headers)
    )


@lru_cache
def _lasting(meta: tuple[Any, ...]) -> list[Any]:
    return [name for name in meta if not _PASSING_META.match(str(name))]


def has_own_slot(meta: dict[str, Any]) -> bool:
    """Whether the spider chose the request's download slot."""
    return meta.get("download_slot") not in (None, meta.get(OUR_SLOT), meta.get(CHOSEN_SLOT))


def encode(request: Request, spider: Spider, shared: Sequence[tuple[str, str, str]] = ()) -> str:
    # The priority comes first, where SQL looks for it.
    stored = {
        name: value for name in ("priority", "dont_filter", "flags") if (value := getattr(request, name))
    }
    given = request.meta
    if _MAY_BE_NORMALISED.search(request.url) or given.get("verbatim_url"):
        stored["url"] = request.url
    for name in ("callback", "errback"):
        if (method := getattr(request, name)) is not None:
            stored[name] = _method_name(method, spider)
    meta = {name: given[name] for name in _lasting(tuple(given))}
    meta.setdefault("depth", 0)  # or the row's would stand in, as it must for format 1
    if not has_own_slot(given):
        meta.pop("download_slot", None)
    headers = {
        name.decode("latin-1"): [value.decode("latin-1") for value in values]
        for name, values in dict.items(request.headers)
    }
    try:
        for name, values in (("cb_kwargs", request.cb_kwargs), ("meta", meta)):
            if values:
                stored[name] = _as_json(values)
    except RecursionError:  # a value contains itself
        raise UnstorableRequest from None
    if headers:
        stored["headers"] = headers
    if shared:
        stored["shared"] = shared
    return _to_json(stored)


def decode(text: str, spider: Spider) -> dict[str, Any]:
    """Keyword arguments for a Request, and under `shared` the tokens of `SharedValues`."""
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


def _method_name(method: Any, spider: Spider) -> str:
    name = getattr(method, "__name__", "")
    if getattr(spider, name, None) == method:
        return name
    # A decorator may have changed its name.
    for name in dir(type(spider)):
        if getattr(type(spider), name) is getattr(method, "__func__", method):
            return name
    raise UnstorableRequest


def _as_json(value: Any) -> Any:
    kind = type(value)
    # Subclasses too, such as the strings that XPath gives. An enum would come back as something else.
    if value is None or (isinstance(value, str | int | float) and not isinstance(value, Enum)):
        return value
    if kind is list:
        return list(map(_as_json, value))
    if kind is dict and _TYPE not in value and all(isinstance(key, str) for key in value):
        return {key: each if type(each) in _PLAIN else _as_json(each) for key, each in value.items()}
    if kind in _CODECS:
        return {_TYPE: kind.__name__, "value": _as_json(_CODECS[kind][0](value))}
    path = f"{kind.__module__}:{kind.__qualname__}"
    if path == _PAGE_METHOD:
        return {_TYPE: path, "value": _as_json([value.method, value.args, value.kwargs])}
    if not isinstance(value, dict) and ItemAdapter.is_item(value) and "<locals>" not in path:
        fields = dict(ItemAdapter(value))
        stored = _as_json(fields)
        if _is_made_from(kind, fields):
            return {_TYPE: path, "value": stored}
    raise UnstorableRequest


def _is_made_from(kind: type, fields: dict[str, Any]) -> bool:
    """An item's constructor may lack a field, or convert one."""
    try:
        return dict(ItemAdapter(kind(**fields))) == fields
    except Exception:
        return False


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
