"""Every problem that the audit finds, each as one query over the tables of site.py.

A query gives `url`, `found_on` and `detail`. The problems are in order of importance.
"""

from __future__ import annotations

from typing import NamedTuple

from nutchscrapy.audit.answers import MOST_HOPS


class Problem(NamedTuple):
    meaning: str
    # It may name the fields of Config in braces.
    query: str


# The links to a URL that is not simply live, and the seeds that are not.
DETOURED = """
    select distinct found_on, kind, hreflang, url from (
        select found_on, kind, hreflang, url from links union all select null, 'seed', null, url from seeds)
    semi join detours using (url)"""

NOT_CHECKED = "not_checked"

_DECLARED = "('canonical', 'hreflang')"
_KIND = "if(kind = 'link', '', kind || ': ')"
_WAY = "array_to_string(way, ' → ')"
_END = """case
    when verdict = 'loop' then 'a redirect loop'
    when hops = 0 then failure
    else concat_ws(': ', 'redirects to ' || final, failure) end"""
# A page that only sends its reader on needs no title or description.
_READ = "(from pages where not refreshes)"


def _links_where(condition: str, detail: str) -> str:
    return f"select url, found_on, {detail} from detoured join detours using (url) where {condition}"


def _listed_where(condition: str) -> str:
    return f"select url, found_on, {_END} from listed join detours using (url) where {condition}"


def _not_live(kind: str, detail: str) -> str:
    # An x-default page is meant to redirect, to the reader's language.
    redirects = "hops > 0 and lower(hreflang) is distinct from 'x-default'"
    return _links_where(f"kind = '{kind}' and (verdict in ('broken', 'loop') or {redirects})", detail)


def _sharing(column: str, pages: str) -> str:
    """The pages whose value another page of their host has too, with `others` and one `other`."""
    return f"""(
        select *, count(*) over same - 1 as others,
            if(url = first(url) over same, nth_value(url, 2) over same, first(url) over same) as other
        from {pages} window same as (
            partition by host, {column} order by url rows between unbounded preceding and unbounded following)
        qualify others > 0)"""


_OTHERS = "other || if(others > 1, format(' and {{:,}} more', others - 1), '')"

PROBLEMS = {
    "broken_link": Problem(
        "A link, image, script or other file gives an error, at once or after redirects.",
        _links_where(f"verdict = 'broken' and kind not in {_DECLARED}", f"{_KIND} || {_END}")
        + f"""
        union all select url, found_on, {_KIND} || 'not a well-formed URL' from links where is_malformed""",
    ),
    "broken_fragment": Problem(
        "The page that a link leads to has no element with the id after the #.",
        # #top needs no element, and #:~: starts a text fragment. #0, #/, #! and #a=b are for a page's script.
        """with wanted as (
            select links.url, found_on, fragment, coalesce(final, links.url) as final,
                split_part(fragment, ':~:', 1) as id
            from links left join detours using (url)
            where kind = 'link' and fragment != '' and sets_fragment is not true
                and not regexp_matches(id, '(?i)^(top$|0?$|/|!)|=|%3D')),
        present as (select url as final, unnest(ids) as id from ids semi join wanted on final = ids.url)
        select url || '#' || fragment, found_on, 'the page has no element with this id'
        from (from wanted semi join ids on ids.url = final anti join present using (final, id)) wanted
        anti join present on present.final = wanted.final and present.id = try(url_decode(wanted.id))""",
    ),
    "redirect_loop": Problem(
        f"Redirects lead back to themselves, or go on for more than {MOST_HOPS} hops.",
        _links_where(f"verdict = 'loop' and kind not in {_DECLARED}", _WAY),
    ),
    "redirect_chain": Problem(
        "A link takes two or more redirects to arrive.",
        _links_where("hops > 1 and verdict is distinct from 'loop'", f"hops || ' redirects: ' || {_WAY}"),
    ),
    "bad_canonical": Problem(
        "A page's canonical URL gives an error or redirects.", _not_live("canonical", _END)
    ),
    "bad_hreflang": Problem(
        "A page's version in another language gives an error or redirects.",
        _not_live("hreflang", f"hreflang || ': ' || {_END}"),
    ),
    "insecure_link": Problem(
        "An https page refers to an http URL.",
        f"""select url, found_on, {_KIND} || 'http on an https page' from links
        where starts_with(url, 'http:') and starts_with(found_on, 'https:') and not is_malformed""",
    ),
    "sitemap_dead": Problem(
        "A sitemap lists a URL that gives an error.", _listed_where("verdict in ('broken', 'loop')")
    ),
    "sitemap_redirect": Problem(
        "A sitemap lists a URL that redirects.",
        _listed_where("hops > 0 and coalesce(verdict, '') not in ('broken', 'loop')"),
    ),
    "sitemap_noindex": Problem(
        "A sitemap lists a page that says noindex.",
        "select url, found_on, 'the page says noindex' from listed join pages using (url) where noindex",
    ),
    "sitemap_orphan": Problem(
        "A sitemap lists a page that no other page links to.",
        # While a host has pages to go, one of them may have the link.
        """select url, found_on, 'no page links to it' from listed join clicks using (url)
        where not is_linked and clicks is null and host not in (select host from unfinished)""",
    ),
    "missing_title": Problem(
        "A page has no title.",
        f"select url, null, 'no <title>, or an empty one' from {_READ} where title = ''",
    ),
    "duplicate_title": Problem(
        "A page has the same title as another on its host.",
        f"""select url, null, '"' || left(title, 200) || '", as on ' || {_OTHERS}
        from {_sharing("title", f"(from {_READ} where title != '')")}""",
    ),
    "missing_description": Problem(
        "A page that may be indexed has no description.",
        f"""select url, null, 'no meta description' from {_READ}
        where description = '' and noindex is not true""",
    ),
    "duplicate_content": Problem(
        "A page has the same content as another on its host, and does not name another as canonical.",
        f"""with undeclared as (
            from {_READ} where noindex is not true and signature is not null
                and page not in (select page from links where kind = 'canonical' and url != found_on))
        select url, null, 'the same as ' || {_OTHERS} from {_sharing("signature", "undeclared")}
        union all select url, null, 'nearly the same as ' || duplicate_of
        from near_duplicates semi join undeclared using (url)""",
    ),
    "slow_page": Problem(
        "A page took longer than audit.slow.seconds to arrive.",
        """select url, null, format('{{:.1f}} s', response_ms / 1000) from answers semi join pages using (url)
        where response_ms > 1000 * {audit_slow_seconds}""",
    ),
    "large_page": Problem(
        "A page's HTML is larger than audit.large.bytes.",
        "select url, null, format('{{:,}} bytes', bytes) from pages where bytes > {audit_large_bytes}",
    ),
    "deep_page": Problem(
        "A page is more than audit.max.clicks from the nearest seed.",
        """select url, null, clicks || if(clicks = 1, ' click', ' clicks') || ' from a seed' from clicks
        where clicks > {audit_max_clicks}""",
    ),
    NOT_CHECKED: Problem(
        "A link could not be checked, so it may or may not work.",
        _links_where("verdict = 'unchecked'", f"{_KIND} || {_END}"),
    ),
}
