"""The Python names that a release's docs or examples showed stay where they were."""

import dataclasses
import inspect
import pkgutil

import pytest

from tests.cli.running import nutch

# Each name, with the attributes or parameters that were shown with it.
SHOWN_BY_0_1_0 = {
    "nutchscrapy:Addon": "",
    "nutchscrapy:NutchSpider": "follow_outlinks",
    "nutchscrapy:open": "",
    "nutchscrapy.config:Config": "other",
    "nutchscrapy.errors:InputError": "",
    "nutchscrapy.errors:NutchError": "",
    "nutchscrapy.index.search:Clause": "terms excluded",
    "nutchscrapy.index.search:Hit": "url title score snippet",
    "nutchscrapy.index.search:Results": "hits total message more",
    "nutchscrapy.index.search:Searcher": "refresh search",
    "nutchscrapy.index.search:Searcher.search": "start rows per_site",
    "nutchscrapy.index.search:Snippet": "text pieces",
    "nutchscrapy.index.search:Term": "text field quoted",
    "nutchscrapy.maintext:main_text": "",
    "nutchscrapy.parse.document:Content": "url body",
    "nutchscrapy.parse.document:Parse": "title text hrefs",
    "nutchscrapy.readers.output:new_file": "",
    "nutchscrapy.readers.output:new_folder": "",
    "nutchscrapy.scoring.schedules:Change": "MODIFIED UNMODIFIED UNKNOWN",
    "nutchscrapy.scoring.schedules:Plan": "due interval modified_time",
    "nutchscrapy.scoring.schedules:Visit": "url time change interval fixed_interval modified_time",
    "nutchscrapy.settings": "SPIDER_MODULES",
    "nutchscrapy.spiders": "",
    "nutchscrapy.store.inputs:InputFile": "fetch",
    "nutchscrapy.store.inputs:input_files": "location",
}
ENTRY_POINT_GROUPS = {
    *("url_normalizers", "url_filters", "parsers", "parse_filters", "scoring_filters", "schedules"),
    *("signatures", "merge_filters", "indexing_filters", "index_writers"),
    *("analysers", "query_filters", "summarisers"),
}


def members(found):
    if inspect.isfunction(found):
        return set(inspect.signature(found).parameters)
    fields = dataclasses.fields(found) if dataclasses.is_dataclass(found) else ()
    return {*dir(found), *(field.name for field in fields)}


@pytest.mark.parametrize("name", SHOWN_BY_0_1_0)
def test_a_name_stays(name):
    assert set(SHOWN_BY_0_1_0[name].split()) - members(pkgutil.resolve_name(name)) == set()


def test_the_entry_point_groups_stay():
    listed = nutch("plugin").stdout.replace(" ", "_").splitlines()
    assert ENTRY_POINT_GROUPS - set(listed) == set()
