"""From an HTTP answer or a download error to Nutch's statuses."""

from __future__ import annotations

import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC
from email.utils import parsedate_to_datetime

from nutchscrapy import clock
from nutchscrapy.fetch.tasks import Listed
from nutchscrapy.net.faults import Fault, fault_of
from nutchscrapy.net.guard import REFUSAL, PrivateAddressError
from nutchscrapy.parse.mime import mime_type
from nutchscrapy.status import BLOCKED, CALLBACK_FAILED, SUCCESS, Status
from nutchscrapy.text import printable, without_credentials
from nutchscrapy.urls.resolve import resolve

# Header names in title case, each with its values.
RawHeaders = Mapping[bytes, Sequence[bytes]]

_GONE = {
    400: "gone(11), lastModified=0: {}",
    401: "access_denied(17), lastModified=0: Authentication required: {}",
    404: "notfound(14), lastModified=0: {}",
    410: "gone(11), lastModified=0: Http: 410 url={}",
}
_DENIED_BY_ROBOTS = "robots_denied(18), lastModified=0"
TEMPORARY = frozenset({302, 303, 307})
THROTTLED = frozenset({429, 503})
_SECRET_HEADERS = frozenset(
    {b"Set-Cookie", b"Set-Cookie2", b"Cookie", b"Authorization", b"Proxy-Authorization"}
)
_MARK_HEADERS = (b"X-Robots-Tag", b"Tdm-Reservation", b"Content-Signal")
_SAFE_TO_SEND_BACK = re.compile(rb"[ -~]{1,1024}")
# No pause is taken at its word for longer than this, so that a site can change its mind.
LONGEST_PAUSE = 7 * 86_400.0
# Beside 5xx, these say nothing about the page: the proxy refused us, we were slow, or we are too many.
_PASSING = frozenset({407, 408, 429})
# The `symptom` of an answer that shows a site to be well.
HEALTHY = ""


class TlsError(OSError):
    pass


@dataclass(slots=True)
class Outcome:
    status: Status
    protocol_status: str
    time: int
    # What went wrong, in a few words, if the server or the network failed.
    problem: str | None = None
    is_worth_retrying: bool = False
    http_status: int | None = None
    response_ms: int | None = None
    private: bool | None = None
    authenticated: bool = False
    content_type: str | None = None
    headers: str | None = None
    body: bytes | None = None
    truncated: str | None = None
    etag: str | None = None
    last_modified: str | None = None
    # Of the headers that hold robots marks and opt-outs, which can change while the validators do not.
    marks_crc32: int | None = None
    location: str | None = None
    # Of a redirect, which may lead elsewhere once the cookie is sent back.
    sets_cookie: bool = False
    # What the pages of a site behind a login have in common, by which to stop asking for them.
    symptom: str | None = None
    fault: Fault | None = None
    retry_after: float = 0.0
    # What the spider's callback yielded, and whether the page's other links go unfollowed.
    requests: Sequence[tuple[object, ...]] | None = None
    only_requests: bool = False
    # The names of the cookies that the page, or a request of its callback, has set.
    cookies: list[str] | None = None
    error: BaseException | None = None

    @property
    def is_throttled(self) -> bool:
        return self.http_status in THROTTLED

    @property
    def cause(self) -> str:
        return self.problem or self.protocol_status.partition(": ")[2]

    @property
    def refusal(self) -> str:
        """Why a URL is gone that no server was asked for."""
        return self.cause if self.is_blocked else "forbidden by robots.txt"

    @property
    def is_denied_by_robots(self) -> bool:
        return self.protocol_status == _DENIED_BY_ROBOTS

    @property
    def is_blocked(self) -> bool:
        return self.protocol_status.startswith(BLOCKED)


def of_response(url: str, code: int, headers: RawHeaders, body: bytes, truncated: str | None) -> Outcome:
    if code == 200:
        outcome = Outcome(Status.FETCH_SUCCESS, SUCCESS, clock.now(), symptom=HEALTHY)
        # A page that was cut must be fetched whole next time, not confirmed by a 304.
        if not truncated:
            outcome.etag = _validator(headers, b"Etag")
            outcome.last_modified = _validator(headers, b"Last-Modified")
    elif code == 304:
        text = f"notmodified(21), lastModified=0: {url}"
        outcome = Outcome(Status.FETCH_NOTMODIFIED, text, clock.now(), symptom=HEALTHY)
        outcome.etag = _validator(headers, b"Etag")
        outcome.last_modified = _validator(headers, b"Last-Modified")
    elif 300 <= code < 400:
        outcome = _redirect(url, code, headers)
        outcome.sets_cookie = b"Set-Cookie" in headers
    elif code in _GONE:
        outcome = Outcome(Status.FETCH_GONE, _GONE[code].format(url), clock.now(), symptom=HEALTHY)
    else:
        outcome = _exception(f"Http code={code}, url={url}")
        if 200 < code < 300:
            outcome.body, outcome.truncated = body, truncated  # no page, but it may be a robots.txt
        elif code >= 500 or code < 200 or code in _PASSING:
            outcome.problem, outcome.is_worth_retrying = f"HTTP {code}", True
            outcome.fault = Fault.PROXY if code == 407 else None
            outcome.retry_after = _retry_after(headers) if code in THROTTLED else 0.0
    if code in (401, 403):
        outcome.symptom = "401 or 403"
    if code in (200, 304) and not headers.keys().isdisjoint(_MARK_HEADERS):
        outcome.marks_crc32 = zlib.crc32(b"\n".join(b", ".join(headers.get(n, ())) for n in _MARK_HEADERS))
    outcome.http_status = code
    outcome.headers = _as_text(headers)
    if code == 200 or outcome.location:
        declared = headers.get(b"Content-Type")
        outcome.content_type = mime_type(declared[-1].decode("latin-1") if declared else "", url, body)
        outcome.body, outcome.truncated = body, truncated
    return outcome


def of_error(error: BaseException) -> Outcome:
    if isinstance(error, PrivateAddressError):
        return skipped(REFUSAL)
    text = (str(error) or type(error).__name__).encode(errors="replace").decode()
    text = printable(without_credentials(text.partition("\n")[0]))[:300]
    outcome = _exception(text)
    outcome.problem = text
    outcome.is_worth_retrying = not isinstance(error, TlsError)
    outcome.fault = fault_of(error)
    return outcome


def contradicts(outcome: Outcome, listed: Listed) -> bool:
    """Whether a 304 is about another version than the stored one, or has other marks."""
    tags = {tag.removeprefix("W/") for tag in (outcome.etag, listed.etag) if tag}
    dates = {_moment(date) for date in (outcome.last_modified, listed.last_modified) if date}
    return len(tags) > 1 or len(dates) > 1 or outcome.marks_crc32 != listed.marks_crc32


def skipped(reason: str) -> Outcome:
    return Outcome(Status.FETCH_GONE, f"{BLOCKED}, lastModified=0: {reason}", clock.now())


def left_due(reason: str) -> Outcome:
    """For an answer that says nothing about its page, which waits for the next run."""
    return Outcome(Status.FETCH_RETRY, f"{CALLBACK_FAILED}, lastModified=0: {reason}", clock.now())


def denied_by_robots() -> Outcome:
    return Outcome(Status.FETCH_GONE, _DENIED_BY_ROBOTS, clock.now())


def refused(reason: str) -> Outcome:
    """For a request that a middleware would not let through."""
    return _exception(printable(without_credentials(reason))[:300])


def _exception(text: str) -> Outcome:
    return Outcome(Status.FETCH_RETRY, f"exception(16), lastModified=0: {text}", clock.now())


def _redirect(url: str, code: int, headers: RawHeaders) -> Outcome:
    written = headers.get(b"Location") or [b""]
    target = resolve(url, written[0].decode(errors="surrogateescape"))
    if target is None:
        return _exception(f"Http code={code} with a malformed Location, url={url}")
    target = without_credentials(target) if "@" in target.partition("//")[2].partition("/")[0] else target
    if code in TEMPORARY:
        status, name = Status.FETCH_REDIR_TEMP, "temp_moved(13)"
    else:
        status, name = Status.FETCH_REDIR_PERM, "moved(12)"
    # A login page is told in its query which page to return to; a site that moves keeps path and query.
    has_moved = target.split("/", 3)[3:] == url.split("/", 3)[3:]
    symptom = "a redirect to " + (target if has_moved else re.split("[?#;]", target, maxsplit=1)[0])
    return Outcome(status, f"{name}, lastModified=0: {target}", clock.now(), location=target, symptom=symptom)


def _validator(headers: RawHeaders, name: bytes) -> str | None:
    values = headers.get(name)
    return values[0].decode() if values and _SAFE_TO_SEND_BACK.fullmatch(values[0]) else None


def _as_text(headers: RawHeaders) -> str:
    lines = [
        name + b": " + value
        for name, values in headers.items()
        if name not in _SECRET_HEADERS
        for value in values
    ]
    text = b"\n".join(lines).decode(errors="replace")
    return without_credentials(text) if "@" in text else text


def _retry_after(headers: RawHeaders) -> float:
    value = (headers.get(b"Retry-After") or [b""])[0].decode("latin-1").strip()
    if re.fullmatch(r"[0-9]+(\.[0-9]*)?", value):
        return min(float(value), LONGEST_PAUSE)
    until = _moment(value)
    if until is None:
        return 0.0
    # By the server's own clock if it gives one, since ours may differ.
    sent = _moment((headers.get(b"Date") or [b""])[0].decode("latin-1")) or clock.now() / 1000
    return min(max(until - sent, 0.0), LONGEST_PAUSE)


def _moment(text: str) -> float | None:
    try:
        moment = parsedate_to_datetime(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
