"""Tells a URL that does something, such as /logout or ?action=delete, from a page about it."""

from __future__ import annotations

import re
from urllib.parse import parse_qsl, unquote, urlsplit

_LEAVING = r"(?:log|sign) ?(?:out|off)|end ?session"
_DESTROYING = r"delete|remove|destroy|purge|unsubscribe|deactivate|revoke"
_OWNED = r"account|user|profile|session|item|post|comment|message|file|record|entry|all|confirm"
# In a path, the verb stands alone or with a word that makes it a command.
_COMMAND = re.compile(
    rf"(?:(?:do|ajax|wp|sso|saml|auth|force|customer|member|{_OWNED})s? ?)?"
    rf"(?:{_LEAVING}|{_DESTROYING})(?: ?(?:my )?(?:now|action|{_OWNED})s?)?"
)
_STARTS_WITH_VERB = re.compile(rf"(?:do ?)?(?:{_LEAVING}|{_DESTROYING}|trash)\b")
_HAS_VERB = re.compile(rf"\b(?:{_LEAVING}|{_DESTROYING}|trash)\b")
_IS_LEAVING = re.compile(_LEAVING)
_SCRIPT = re.compile(r"\.(?:php\d?|aspx?|ashx|jspa?|jsf|do|action|cgi|pl|cfm)$", re.IGNORECASE)
_PAGE = re.compile(r"\.[xs]?html?$", re.IGNORECASE)
_ABOUT = frozenset(
    """doc docs documentation wiki manual reference help tag tags blog questions search dictionary
    doku.php title display glossary kb""".split()  # noqa: SIM905
)
_ACTION_KEYS = frozenset(
    "a act action cmd command do event func method mode op operation route task".split()  # noqa: SIM905
)
# A wiki's title after its script, a blog's dated post, and a phrase that is more often a subject.
_TITLED = re.compile(r"/index\.php/[A-Z][^/]*$|/(?:19|20)\d\d/\d\d/(?:\d\d/)?[^/]+/?$|(?i:/sign[-_]off/?$)")
_WIKI_LOGOUT = re.compile(r"(?i)[/=]special(?::|%3A)(?:user_?)?logout")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")


def is_logout_or_delete(url: str) -> bool:
    if _WIKI_LOGOUT.search(url):
        return True
    parts = urlsplit(url)
    query = parse_qsl(parts.query.replace(";", "&"), keep_blank_values=True)
    if any(_is_command_parameter(*each) for each in query):
        return True
    return not _TITLED.search(parts.path) and _is_command_path(parts.path, bool(query))


def _is_command_parameter(name: str, value: str) -> bool:
    key = _words(name)
    if key in _ACTION_KEYS:
        return bool(_HAS_VERB.search(_words(value)))
    if key in ("page", "view"):
        return value.islower() and bool(_IS_LEAVING.fullmatch(_words(value)))
    return bool(_COMMAND.fullmatch(key.removesuffix(" id"))) and value.lower() not in ("0", "false", "no")


def _is_command_path(path: str, has_query: bool) -> bool:
    segments = [unquote(segment).partition(";")[0] for segment in path.split("/") if segment]
    for place, segment in enumerate(segments):
        name = _words(_PAGE.sub("", _SCRIPT.sub("", segment)))
        if _ABOUT.intersection(map(str.lower, segments[:place])):
            # Only an application's own forms count here: /wiki/logout.action, /blog/7/delete.
            follows_id = segments[place - 1].isdigit() and place == len(segments) - 1
            if (follows_id or _SCRIPT.search(segment)) and _COMMAND.fullmatch(name):
                return True
        elif _PAGE.search(segment) and not has_query:
            if _IS_LEAVING.fullmatch(name):
                return True
        elif _COMMAND.fullmatch(name):
            return True
        elif _STARTS_WITH_VERB.match(name) and len(name.split()) == 2 and name != "trash":
            has_id = any(later.isdigit() for later in segments[place + 1 : place + 2])
            if has_id or has_query or _SCRIPT.search(segment):
                return True
    return False


def _words(text: str) -> str:
    return " ".join(_WORD_BREAK.sub(" ", text).lower().split())
