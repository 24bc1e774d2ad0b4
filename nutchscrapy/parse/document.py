"""What a parser is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from nutchscrapy.config.properties import Config
from nutchscrapy.errors import NutchError

SUCCESS = "success(1,0)"
# The metadata key that names the limit at which a page was cut.
TRUNCATED = "parse.truncated"
READ_HEADERS = ("content-language", "content-signal", "link", "refresh", "tdm-reservation")
_MAX_CAUSE_LENGTH = 1000


@dataclass(slots=True)
class Content:
    url: str
    body: bytes
    mime_type: str
    content_type: str  # the raw header, or ""
    robots_tags: Sequence[str] = ()  # the values of X-Robots-Tag headers
    headers: dict[str, str] = field(default_factory=dict)  # those of READ_HEADERS that the answer has


@dataclass(slots=True)
class Parse:
    status: str = SUCCESS  # in Nutch's text form
    title: str = ""
    text: str = ""
    metadata: dict[str, str] = field(default_factory=dict)
    base: str = ""  # the absolute URL that hrefs are relative to
    encoding: str = "utf-8"  # a Python codec's name
    hrefs: list[str] = field(default_factory=list)  # as written, in document order
    anchors: list[str] = field(default_factory=list)  # one for each href
    refresh: tuple[str, float] | None = None  # absolute target, seconds
    noindex: bool = False
    main_text: str = ""  # the whole text, if a parser gives none
    description: str | None = None
    language: str | None = None  # an ISO 639 code; told from the text, if a parser gives none
    canonical: str | None = None  # an absolute URL
    author: str | None = None
    published: str | None = None  # a date, or a date and time, in ISO 8601
    structured: str | None = None  # JSON
    opt_outs: list[str] = field(default_factory=list)  # sorted, such as "noai"
    robots: list[str] = field(default_factory=list)  # sorted, such as "nosnippet" and "max-snippet:50"
    prices: str = ""  # the amounts that the markup calls prices; not stored, but a new one is a change

    @property
    def failed(self) -> bool:
        return self.status.startswith("failed")

    def add_link(self, href: str, anchor: str = "") -> None:
        self.hrefs.append(href)
        self.anchors.append(anchor)


class Parser(Protocol):
    """Runs in a process of its own, with time and memory limits, unless it has `isolated = False`."""

    @property
    def mime_types(self) -> Sequence[str]:
        """Such as "application/json" or "image/*"."""

    def parse(self, content: Content) -> Parse: ...


ParseFunction = Callable[[Content], Parse]


class Buildable(Protocol):
    """Stands for a parser, and can be sent to another process."""

    def build(self, config: Config) -> ParseFunction: ...


class ParsersClosed(NutchError):
    """Parsing was stopped from outside, which says nothing about the document."""


def redirect_status(target: str, seconds: float) -> str:
    return f"success(1,100), args[0]={target}, args[1]={int(seconds)}"


def failed_parse(content: Content, error: BaseException, who: str = "") -> Parse:
    """`who` names the plug-in at fault, if it is not ours."""
    cause = ": ".join(filter(None, (who, type(error).__name__, str(error)[:_MAX_CAUSE_LENGTH])))
    return Parse(status=f"failed(2,200): {cause.encode(errors='replace').decode()}", base=content.url)
