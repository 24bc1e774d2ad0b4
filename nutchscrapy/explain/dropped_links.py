"""Why a page's link to a URL was not stored, found by parsing the page again as its round did."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from turbohtml import Document, Element

from nutchscrapy.config import Config
from nutchscrapy.explain.admission import refusal
from nutchscrapy.explain.facts import Row
from nutchscrapy.explain.findings import Finding, setting
from nutchscrapy.explain.stored_links import AGAIN
from nutchscrapy.parse import outlinks
from nutchscrapy.parse.directives import RobotsDirectives
from nutchscrapy.parse.document import TRUNCATED, Content, Parse
from nutchscrapy.parse.html.head import Head
from nutchscrapy.parse.html.links import (
    ADDRESSES,
    LEADS_TO_A_PAGE,
    NOFOLLOW,
    NUTCH_TAGS,
    Links,
    without_copies,
)
from nutchscrapy.parse.html.tree import open_inert_markup, read_page
from nutchscrapy.parse.outlinks import OutlinkPipeline, RawLinks
from nutchscrapy.parse.parsers import Parsers
from nutchscrapy.status import Status
from nutchscrapy.steps.parse import content_of
from nutchscrapy.urls.hosts import host_of, origin_of
from nutchscrapy.urls.resolve import resolve
from nutchscrapy.urls.rules import FILE_FROM_WEB, UrlRules

# These say less than any other reason does.
KEPT, NOT_A_LINK = "kept", "not_a_link"
_SEED = "make it a seed"


class LinkJudge:
    def __init__(self, url: str, config: Config, rules: UrlRules) -> None:
        self._url, self._config, self._rules = url, config, rules
        self._parsers, self._pipeline = Parsers(config), OutlinkPipeline(config, rules)
        self._directives = RobotsDirectives(config)
        self._verdicts: dict[str, bool] = {}
        spellings = [url, *([path] if len(path := url.removeprefix(origin_of(url))) > 1 else [])]
        self._quoted = re.compile(
            rf"""["'`\s(>](?:{"|".join(map(re.escape, spellings))})["'`\s)<]""".encode()
        )

    def close(self) -> None:
        self._parsers.close()

    def judge(self, page: Row) -> Finding | None:
        """For a row of `fetch`. None if the page does not lead to the URL."""
        found = self._judge(page)
        if found:
            found.urls = [page["url"]]
        return found

    def _judge(self, page: Row) -> Finding | None:
        source = page["url"]
        if page["location"]:
            return self._redirect(source, page["location"])
        asked = [request["url"] for request in page["requests"] or ()]
        if found := self._among(RawLinks(source, source, "utf-8", asked, asked), requested=True):
            return found
        if page["status"] != Status.FETCH_SUCCESS or not page["body"]:
            return None
        content = content_of(source, page["body"], page["content_type"] or "", page["headers"] or "")
        parse = self._parsers.parse(content) or Parse()
        if parse.refresh and (found := self._redirect(source, parse.refresh[0])):
            return found
        links = RawLinks(source, parse.base or source, parse.encoding, parse.hrefs, parse.anchors)
        found = self._among(links) or self._in_markup(content, parse, links)
        if found and page["only_requests"]:
            advice = f"yield a Request for it; {AGAIN}"
            return _dropped("not_yielded", "the spider's callback did not yield it", advice)
        if not found and self._quoted.search(content.body):
            text = "a page names it, but only in a script, a comment or its text, not in a link."
            return Finding("Link", NOT_A_LINK, text, _SEED)
        return found

    def _leads_here(self, links: RawLinks, href: str) -> bool:
        target = resolve(links.base, href, links.encoding) or ""
        if target not in self._verdicts:
            self._verdicts[target] = self._url in (target, self._rules.normalize(target))
        return self._verdicts[target]

    def _redirect(self, source: str, target: str) -> Finding | None:
        if not self._leads_here(RawLinks(source, source, "utf-8", [], []), target):
            return None
        dropped: Counter[str] = Counter()
        self._pipeline.redirect_target(source, target, dropped)
        found = self._refused(next(iter(dropped), None))
        found.text = found.text.replace("links to it", "redirects to it", 1)
        return found

    def _among(self, links: RawLinks, *, requested: bool = False) -> Finding | None:
        href = next((href for href in links.hrefs if self._leads_here(links, href)), None)
        if href is None:
            return None
        if self._url in self._pipeline.accept([links], Counter(), requested=requested)["to_url"].to_pylist():
            return self._refused(None)
        dropped: Counter[str] = Counter()
        self._pipeline.accept(
            [RawLinks(links.url, links.base, links.encoding, [href], [""])], dropped, requested=requested
        )
        crowded = outlinks.TOO_MANY if self._config.max_outlinks >= 0 else outlinks.LONG_BASE
        return self._refused(next(iter(+dropped), crowded))

    def _refused(self, reason: str | None) -> Finding:
        if reason is None:
            return _dropped(KEPT, "the link is not stored")
        if reason in (outlinks.INTERNAL, outlinks.EXTERNAL):
            side = "internal" if reason == outlinks.INTERNAL else "external"
            advice = f"{setting(f'ignore_{side}_links', False)}; {AGAIN}"
            return _dropped(f"ignored_{side}", f"{reason} drops the link", advice)
        if reason == outlinks.TOO_MANY:
            most = self._config.max_outlinks
            text = f"only that page's first {most:,} links are kept (db.max.outlinks.per.page)"
            return _dropped("max_outlinks", text, f"{setting('max_outlinks', -1)}; {AGAIN}")
        if reason in (outlinks.LONG_BASE, FILE_FROM_WEB):
            return _dropped("unsafe_link", f"the link is dropped as {reason}", _SEED)
        rule = refusal(reason, self._url, self._config)
        text = rule.text.removesuffix(".").replace("filters reject it", "filters of its round rejected it")
        return _dropped(rule.code, text, f"{rule.advice}; {AGAIN}")

    def _in_markup(self, content: Content, parse: Parse, links: RawLinks) -> Finding | None:
        """For a link that the parser did not give."""
        if "html" not in content.mime_type:
            return None
        root = read_page(content).tree
        open_inert_markup(root)
        for node in without_copies(root.select("[href], [src], [action], object[data]")):
            values = map(node.attr, set(ADDRESSES.values()))
            if node.tag != "base" and any(value and self._leads_here(links, value) for value in values):
                return self._left_out(node, root, content, parse)
        return None

    def _left_out(self, node: Element, root: Document, content: Content, parse: Parse) -> Finding:
        tag, config = node.tag, self._config
        metas = Head(root, content.url, Parse(base=content.url), self._directives.names).directives
        own = f"{_SEED}; or, if the site is yours, {setting('own_hosts', host_of(content.url))}"
        if self._says_nofollow(content.robots_tags, content.url):
            return _dropped("nofollow_header", "that page's X-Robots-Tag header says nofollow", own)
        if not parse.hrefs and self._says_nofollow(metas, content.url):
            return _dropped("nofollow_meta", "that page's robots meta tag says nofollow", own)
        if node.matches(NOFOLLOW):
            return _dropped("nofollow_rel", "the link has rel=nofollow", _SEED)
        if (node.attr("method") or "").lower() == "post":
            return _dropped("form", "by a form that is sent with POST", "send it from a spider's callback")
        if tag in map(str.lower, config.ignored_link_tags):
            text = f"by <{tag}>, which parser.html.outlinks.ignore_tags names"
            return _dropped("ignored_tag", text, f"{setting('ignored_link_tags', '')}; {AGAIN}")
        if tag == "form" and not config.form_links:
            return _dropped("form", "only as a form's action", f"{setting('form_links', True)}; {AGAIN}")
        taken = Links(config)
        is_resource = tag == "link" and not node.matches(LEADS_TO_A_PAGE)
        if tag not in taken.tags or (is_resource and not taken.as_nutch):
            advice = f"{setting('html_links', 'nutch')}; {AGAIN}" if tag in NUTCH_TAGS else _SEED
            return _dropped("ignored_tag", f"by a <{tag}> element, which is not followed", advice)
        if taken.as_nutch and tag in ("a", "form") and not len(node):
            return _dropped("empty_link", f"by an empty <{tag}>, which is no link, as in Nutch", _SEED)
        if limit := parse.metadata.get(TRUNCATED):
            return _dropped("page_cut", f"past where the page is cut ({limit})", f"raise that limit; {AGAIN}")
        text = "the parser does not give the link: it failed, or a parse filter or a <template> hides it"
        return _dropped("parser", text, _SEED)

    def _says_nofollow(self, directives: Sequence[str], url: str) -> bool:
        self._directives.obey(directives, sample := Parse(hrefs=["/"], anchors=[""]), url)
        return not sample.hrefs


def _dropped(code: str, text: str, advice: str = "") -> Finding:
    return Finding("Link", code, f"a page links to it, but {text}.", advice)
