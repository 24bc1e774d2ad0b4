"""Properties for what real sites do: action links, robots marks and pages that add nothing."""

from __future__ import annotations

from nutchscrapy.config.property import area, prop


# fmt: off
@area
class SiteProperties:
    skip_action_links: bool = prop(
        "urlfilter.skip.actions", True, "Skip wikis' and blogs' edit and watch links, whatever the rules.")
    own_hosts: tuple[str, ...] = prop(
        "parser.robots.ignore.hosts", (), "Your own hosts, whose pages' noindex and nofollow are ignored.")
    skip_twins: bool = prop(
        "indexer.skip.twins", True, "Leave out of indexes and exports a page that its canonical URL repeats.")
    skip_not_found: bool = prop(
        "indexer.skip.notfound", True, "Leave out pages that answer 200 with their site's not-found notice.")
# fmt: on
