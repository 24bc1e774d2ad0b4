import os
import subprocess
import sys
from hashlib import md5

import pytest

from nutchscrapy.config import Config
from nutchscrapy.config.objects import name_of
from nutchscrapy.errors import InputError
from nutchscrapy.parse.document import Parse
from nutchscrapy.parse.signatures import signature_for, signed
from tests.parse.pages import content, links, parse, parsers
from tests.parse.plugins import Titled

HERE = "tests.parse.plugins."
MAPPING = """<?xml version="1.0" encoding="UTF-8"?>
<parse-plugins>
  <mimeType name="*"><plugin id="parse-tika"/></mimeType>
  <mimeType name="text/html"><plugin id="parse-html"/></mimeType>
  <mimeType name="application/zip"><plugin id="parse-zip"/></mimeType>
  <mimeType name="Text/X-Page">
    <plugin id="parse-js"/><plugin id="parse-ext"/><plugin id="parse-html"/>
  </mimeType>
  <aliases><alias name="parse-html" extension-id="HtmlParser"/></aliases>
</parse-plugins>
"""


def test_a_users_parser_wins_over_ours(tmp_path):
    (tmp_path / "parse-plugins.xml").write_text(MAPPING)
    page = parse("hello", parsers=(HERE + "Trusted",), conf_dir=tmp_path)
    assert (page.title, page.text, links(page)) == ("hello", str(os.getpid()), [("next", "")])


def test_an_instance_keeps_its_state_in_the_other_process():
    assert parse("", header="a/b", parsers=(name_of(Titled("Kept")),)).title == "Kept"


def test_a_parser_that_no_other_process_can_load_runs_in_this_one(caplog):
    class Local(Titled):
        pass

    assert parse("", header="a/b", parsers=(name_of(Local("Here")),)).title == "Here"
    assert "runs without time and memory limits" in caplog.text


def test_what_is_no_parser_is_refused_at_the_start():
    with pytest.raises(InputError, match="needs `mime_types`"):
        parsers(parsers=(HERE + "keep_main",))


@pytest.mark.parametrize(
    ("includes", "parsed"),
    [
        ("parse-html", "text/html"),
        ("parse-tika", "text/html text/plain text/xml application/rss+xml"),
        ("parse-text", "text/plain"),
        ("feed", "text/xml application/rss+xml"),
    ],
)
def test_plugin_includes(includes, parsed):
    kinds = ["text/html", "text/plain", "text/xml", "application/rss+xml"]
    with parsers(plugin_includes=includes) as chosen:
        assert [kind for kind in kinds if chosen.parse(content("a", kind))] == parsed.split()


def test_html_loads_no_other_parser():
    code = (
        "import sys; from tests.parse.pages import parse; parse('<p>a');"
        "print([name for name in sys.modules if name.startswith(('nutchscrapy.parse.formats.', 'pypdf'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_parse_plugins_xml(tmp_path, caplog, encoding):
    (tmp_path / "parse-plugins.xml").write_text(MAPPING, encoding, newline="\r\n")
    assert parse("<title>Mapped</title>", header="text/x-page", conf_dir=tmp_path).title == "Mapped"
    assert parse("a", header="application/zip", conf_dir=tmp_path) is None
    (message,) = caplog.messages
    assert message.endswith("does not have: parse-ext, parse-zip")


def test_a_broken_or_missing_mapping_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*other\.xml"):
        parsers(conf_dir=tmp_path, parse_plugins_file="other.xml")
    (tmp_path / "parse-plugins.xml").write_text("\n<parse-plugins>\n<mimeType></parse-plugins>")
    with pytest.raises(InputError, match=r"parse-plugins\.xml:3: broken XML"):
        parsers(conf_dir=tmp_path)


def test_a_parse_filter_changes_text_links_and_metadata():
    page = parse("<a href=a>menu</a><main>two words</main>", parse_filters=(HERE + "keep_main",))
    assert (page.text, page.metadata["words"]) == ("two words", "2")
    assert links(page) == [("a", "menu"), ("more", "More")]


def test_a_parse_filter_cannot_undo_robots_directives():
    page = parse("<meta name=robots content=none><main>a</main>", parse_filters=(HERE + "keep_main",))
    assert (page.text, page.hrefs) == ("", [])


def test_a_parse_filter_that_raises_is_named():
    status = parse("<p>no main", parse_filters=(HERE + "keep_main",)).status
    assert status.startswith(f"failed(2,200): the parse filter {HERE}keep_main: AttributeError")


def test_metatags():
    page = "<meta name=Keywords content=a><meta name=keywords content=b><meta property=og:type content=c>"

    def copied(**settings):
        metadata = parse(page, plugin_includes="parse-(html|metatags)", **settings).metadata
        return {key: value for key, value in metadata.items() if key.startswith("metatag.")}

    assert copied() == {"metatag.keywords": "a\tb"}
    assert copied(metatag_names=("*",)) == {"metatag.keywords": "a\tb", "metatag.og:type": "c"}


def test_a_users_signature():
    signature, page = signature_for(Config(signature=HERE + "first_word")), content("body")
    assert signed(signature, page, Parse(text="one two"))[1] == md5(b"one").digest()
    failed, fallback = signed(signature, page, Parse())
    assert failed.status.startswith(f"failed(2,200): the signature {HERE}first_word: IndexError")
    assert fallback == md5(b"body").digest()
