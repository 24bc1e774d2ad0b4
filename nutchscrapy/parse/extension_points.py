"""The extension points for parsing."""

from __future__ import annotations

from nutchscrapy.plugins import ExtensionPoint

PARSERS = ExtensionPoint(
    "parsers",
    "parsers",
    {
        "parse-html": "nutchscrapy.parse.formats:PARSE_HTML",
        "parse-text": "nutchscrapy.parse.formats:PARSE_TEXT",
        "feed": "nutchscrapy.parse.formats:FEED",
        "parse-js": "nutchscrapy.parse.formats:PARSE_JS",
        "parse-tika": "nutchscrapy.parse.formats:PARSE_TIKA",
    },
)
PARSE_FILTERS = ExtensionPoint(
    "parse_filters",
    "parse_filters",
    {
        "parse-metatags": "nutchscrapy.parse.metatags:MetaTags",
        "parse-js": "nutchscrapy.parse.formats.javascript:add_inline_links",
    },
)
SIGNATURES = ExtensionPoint(
    "signatures",
    "signature",
    {
        "MD5Signature": "nutchscrapy.parse.signatures:md5_signature",
        "TextMD5Signature": "nutchscrapy.parse.signatures:text_md5_signature",
        "TextProfileSignature": "nutchscrapy.parse.signatures:TextProfileSignature",
    },
)
