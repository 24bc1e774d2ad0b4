"""Properties for what real sites do: action links, robots marks, twins and JavaScript."""

from __future__ import annotations

from nutchscrapy.config.property import area, prop


# fmt: off
@area
class SiteProperties:
    skip_action_links: bool = prop(
        "urlfilter.skip.actions", True, "Skip wikis' and blogs' edit and watch links, whatever the rules.")
    own_hosts: tuple[str, ...] = prop(
        "parser.robots.ignore.hosts", (), "Your own hosts, whose pages' noindex and nofollow are ignored.")
# fmt: on
