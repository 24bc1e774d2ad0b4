"""What is said about a URL, and its layouts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from nutchscrapy.config.properties import PROPERTIES
from nutchscrapy.config.values import as_text
from nutchscrapy.text import printable, without_credentials

_LONGEST_SENTENCE = 600
_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))


@dataclass(slots=True)
class Finding:
    topic: str
    # A name that scripts may rely on. docs/why.md lists those of causes.
    code: str
    text: str
    # What would change it.
    advice: str = ""
    # The URLs that the text is about.
    urls: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.text, self.advice = _line(self.text), _line(self.advice)
        self.urls = [printable(without_credentials(url)).replace("\n", "\\n") for url in self.urls]


@dataclass(frozen=True, slots=True)
class Explanation:
    given: str
    url: str
    # The crawldb's, or None.
    status: str | None
    cause: Finding
    findings: Sequence[Finding]
    # The pages whose links to it were not followed, if that is the cause.
    unfollowed_from: Sequence[str] = ()

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "unfollowed_from"}

    def as_text(self) -> str:
        rows = [("URL", printable(self.url).replace("\n", "\\n"))]
        rows += [("See", url) for url in self.cause.urls]
        if self.cause.advice:
            rows.append(("To change", self.cause.advice))
        for finding in self.findings:
            rows += [(finding.topic, finding.text), *(("", f"  {url}") for url in finding.urls)]
            if finding.advice:
                rows.append(("", f"To change: {finding.advice}"))
        width = max(len(topic) for topic, _ in rows)
        return "\n".join([self.cause.text, "", *(f"{topic:{width}}  {text}" for topic, text in rows)])


def setting(field: str, value: object) -> str:
    """How a command line sets a field of Config."""
    return f"-s {PROPERTIES[field].setting}={as_text(value)}"


def raising(field: str, word: str = "higher") -> str:
    return f"a {word} -s {PROPERTIES[field].setting}"


def span(seconds: float) -> str:
    unit, length = next((each for each in _UNITS if seconds >= 2 * each[1]), _UNITS[-1])
    count = round(seconds / length)
    return f"{count:,} {unit}{'s' * (count != 1)}"


def _line(text: str) -> str:
    """Pages and servers have a say in these, and must not add lines of their own to an answer."""
    line = printable(without_credentials(" ".join(text.split())))
    return line if len(line) <= _LONGEST_SENTENCE else line[:_LONGEST_SENTENCE] + "..."
