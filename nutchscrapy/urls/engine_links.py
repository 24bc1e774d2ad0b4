"""The links that wikis, blogs and forges put around each page, and that lead to no page worth having.

A pattern names something of one engine's own, so that a page called /history or /edit is still crawled.
"""

from __future__ import annotations

from nutchscrapy.urls.javaregex import translate
from nutchscrapy.urls.rulelist import Rule


def _parameter(pattern: str) -> str:
    return rf"[?&;](?:{pattern})(?:[&;]|$)"


def _wiki_parameter(pattern: str) -> str:
    """In a URL that names a page as MediaWiki, MoinMoin, PmWiki and Trac do."""
    page = r"(?:/wiki/|/index\.php/|/(?:pm)?wiki\.php|/moin|[?&]title=|[?&]n=\w+\.)"
    return rf"{page}.*{_parameter(pattern)}|[?&](?:{pattern})&(?:.*&)?title="


def _dokuwiki_parameter(pattern: str) -> str:
    return rf"(?:/doku\.php|/start\b|//.*/[^/?]*:).*{_parameter(pattern)}"


# MediaWiki's namespace of generated pages, in the languages of the largest wikis.
_SPECIAL = (
    r"(?:/|[?&]title=)(?:Special|Spezial|Sp%C3%A9cial|Especial|Speciale|Speciaal|Specjalna"
    r"|%D0%A1%D0%BB%D1%83%D0%B6%D0%B5%D0%B1%D0%BD%D0%B0%D1%8F|%E7%89%B9%E5%88%A5|%E7%89%B9%E6%AE%8A)(?::|%3A)"
)
_REPOSITORY = r"^https?://github\.com/[^/]+/[^/]+"
_COMMIT = "[0-9a-f]{40}"

# Merely opening one of these may lock a page, make a draft, or change a watch list or a basket.
_ACTIONS = (
    _parameter("do=(?:edit|draft|draftdel|recover|revert|subscribe)|action=edit|veaction=edit(?:source)?"),
    _wiki_parameter(
        "action=(?:(?:un)?watch|rollback|markpatrolled|purge|delete|(?:un)?protect|revert|submit)"
    ),
    # The tokens with which DokuWiki and WordPress sign an action.
    _parameter(r"(?:sectok|_wpnonce)=\w+|add[-_]to[-_](?:cart|wishlist)=\d+|(?:un)?watch=(?:topic|forum)"),
    r"/wp-admin/(?:[\w-]+/)?(?:[\w-]+\.php)?(?:\?|$)",
    r"/bin/(?:edit|inline|lock|save|delete)/[A-Z]",
    r"/pages/(?:editpage|createpage|copypage|resumedraft)\.action",
    r"/node/\d+/edit(?:\?|$)",
)
_VIEWS = {
    "a page's history, or a difference between versions": (
        _wiki_parameter(r"action=(?:history|info|diff|recall|credits)|oldid=\d+|diff=\w+|redirect=no"),
        r"/index\.php\?(?:oldid|diff)=\d",
        _parameter("do=(?:revisions|diff|backlink)"),
        _dokuwiki_parameter(r"do=recent|rev=\d+"),
        r"/pages/(?:diffpages\w*|viewpreviousversions|viewinfo)\.action|/node/\d+/revisions",
        r"/bin/rdiff/[A-Z]|/bin/view/.*[?&]viewer=(?:history|changes|code)|/wiki/.*/_(?:history|compare)\b",
        r"/-/(?:blame|commits?|compare|network|graphs)/|/(?:blame|commits)/(?:branch|commit|tag)/",
        rf"{_REPOSITORY}/(?:blame|commits|compare)(?:[/?]|$)|/(?:commit|blame)/{_COMMIT}",
        rf"/(?:commit|diff|log|patch|blame)/.*[?&]id={_COMMIT}",
        r"\?p=[^;&]+[;&]a=(?:commit|commitdiff|blobdiff|history|blame|shortlog|log|patch)\b",
    ),
    "an export, a print view or the comment feed of a page": (
        _wiki_parameter("action=(?:raw|print|render|source)|printable=yes|format=txt|mobileaction=\\w+"),
        _parameter(r"do=export_\w+|feed=comments-rss2|feed=rss2&p=\d+|rest_route=(?:/|%2F)oembed[^&]*"),
        r"/api\.php\?.*action=(?:rsd|feed\w+)|/feed\.php\?mode=list&ns=|/xmlrpc\.php",
        r"/wp-json/(?:oembed/|wp/v2/\w+/\d+$)",
        r"/(?:comments|\d{4}/\d\d/(?:\d\d/)?[^/?]+|(?:category|tag|author)/[^?]+)/feed/$",
        r"/exportword\?pageId=|/pdfpageexport\.action|/bin/export/[A-Z]|/-/archive/|\?p=[^;&]+[;&]a=snapshot",
    ),
    "a form to edit, reply, share or log in": (
        _parameter(r"replytocom=\d+|showComment=\d+|like_comment=\d+|share=(?:twitter|facebook|email|x)"),
        r"/\d{4}/\d\d/(?:\d\d/)?[^/?]+/trackback/?$|/wp-(?:login|trackback)\.php|/comment/reply/(?:node/)?\d",
        r"/posting\.php\?.*mode=|/new(?:reply|thread)\.php\?|blogger\.com/(?:share-post|post-edit|email-post)\.g",
        _dokuwiki_parameter("do=(?:login|register|resendpwd|profile|admin|media)"),
        r"[?&]do=(?:login&sectok=|media&ns=)",
        rf"/-/(?:edit|new|ide)/|/_(?:edit|new|upload)/|{_REPOSITORY}/(?:edit/|new/|issues/new\b)",
    ),
}
# These lead to articles.
_LISTS = rf"{_SPECIAL}(?:AllPages|SpecialPages|Categories|MyLanguage|FilePath)\b|/start\?do=index$"

ACTION = "a link that edits or changes something (urlfilter.skip.actions)"
ACTION_RULE = Rule(translate("|".join(_ACTIONS)), ACTION)


def junk_rules() -> list[Rule]:
    return [
        *(Rule(translate("|".join(forms)), f"default rule: {what}") for what, forms in _VIEWS.items()),
        Rule(translate(_LISTS), "default rule: a wiki's list of pages", accepts=True),
        Rule(translate(rf"{_SPECIAL}[A-Z%]|//.*/[^/?.]+\?do=index$"), "default rule: a wiki's special page"),
    ]
