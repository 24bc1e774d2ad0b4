import pickle
import random
from pathlib import Path

import pytest

from nutchscrapy.config import Config
from nutchscrapy.config.load import load_config, reference_table, setting_values
from nutchscrapy.config.properties import PROPERTIES
from nutchscrapy.config.values import as_text
from nutchscrapy.errors import InputError
from nutchscrapy.plugins import is_included
from nutchscrapy.store.files import Folder
from nutchscrapy.urls.extension_points import FILTERS


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NUTCH_CONF_DIR", raising=False)


def write_site(properties, folder="conf"):
    rows = [
        f"<property><name>{name}</name><value>{value}</value></property>"
        for name, value in properties.items()
    ]
    Path(folder).mkdir()
    Path(folder, "nutch-site.xml").write_text("\n".join(["<configuration>", *rows, "</configuration>"]))


def test_nothing_given_is_the_defaults():
    assert load_config() == (Config(), [])


def test_each_source_beats_the_one_before():
    given = {"project": {"DOWNLOAD_DELAY": 2, "BOT_NAME": "x"}}
    assert load_config(**given) == (Config(delay=2.0), [])
    write_site({"fetcher.server.delay": 3})
    assert load_config(**given)[0].delay == 3
    given["overrides"] = {"DOWNLOAD_DELAY": "4"}
    assert load_config(**given)[0].delay == 4
    assert load_config(**given, defines=["fetcher.server.delay=5"])[0].delay == 5


def test_which_conf_folder_is_read(monkeypatch):
    for folder in ("conf", "project", "environment", "named"):
        write_site({"http.agent.name": folder}, folder)
    project = {"NUTCH_CONF_DIR": "project"}
    assert load_config()[0].agent_name == "conf"
    assert load_config(project=project) == (Config(Path("project").absolute(), agent_name="project"), [])
    monkeypatch.setenv("NUTCH_CONF_DIR", "environment")
    assert load_config(project=project)[0].agent_name == "environment"
    assert load_config(conf="named")[0].agent_name == "named"
    with pytest.raises(InputError, match="conf folder absent does not exist"):
        load_config(conf="absent")


@pytest.mark.parametrize(
    ("define", "field", "value"),
    [
        ("fetcher.parse= TRUE ", "fetcher_parse", True),
        ("RETRY_TIMES=7", "retry_times", 7),
        ("NUTCH_FETCHER_SERVER_DELAY=0.5", "delay", 0.5),
        ("http.content.limit=-20", "content_limit", -1),
        ("http.robots.agents=a, b,", "robots_agents", ("a", "b")),
        ("fetcher.queue.mode=BYIP", "queue_mode", "byIP"),
        ("db.signature.class=org.apache.nutch.crawl.TextMD5Signature", "signature", "TextMD5Signature"),
        ("db.max.inlinks=5", "max_inlinks", 5),
        ("db.max.anchor.length=5", "max_anchor_length", 5),
        ("http.agent.name=My Nutch Spider", "agent_name", "My Nutch Spider"),
        ("generate.restrict.status=DB_GONE", "restrict_status", "db_gone"),
        ("db.fetch.interval.max=${db.fetch.interval.default}", "max_interval", 2_592_000),
    ],
)
def test_values_are_converted(define, field, value):
    assert load_config(defines=[define]) == (Config(**{field: value}), [])


@pytest.mark.parametrize(
    ("name", "value", "allowed"),
    [
        ("fetcher.parse", "maybe", "true or false"),
        ("fetcher.server.delay", "0,5", "a number"),
        ("fetcher.server.delay", "nan", "a number"),
        ("fetcher.server.delay", "-1", "at least 0"),
        ("http.timeout", "1.5", "a whole number"),
        ("http.timeout", "1e30", "at most"),
        ("db.fetch.schedule.adaptive.dec_rate", "2", "at most 1"),
        ("fetcher.queue.mode", "byPort", "byHost, byDomain, byIP"),
        ("http.agent.name", "爬虫", "ASCII letters"),
        ("http.agent.url", "a\nCookie: b", "one line"),
        ("http.guard.public.networks", "10.0.0.0/8,wiki", "networks such as"),
        ("generate.restrict.status", "fetched", "did you mean db_fetched"),
        ("http.tls.ca.file", "absent.pem", "a file that exists"),
        ("http.timeout", "${absent}", "absent is not set"),
        ("http.timeout", "${http.timeout}${http.timeout}", "refers to itself"),
    ],
)
def test_a_bad_value_is_one_line_with_its_place(name, value, allowed):
    write_site({name: value})
    with pytest.raises(InputError) as raised:
        load_config()
    message = str(raised.value)
    assert f"nutch-site.xml:2: {name} is {value!r}" in message
    assert allowed in message
    assert "\n" not in message


def test_an_empty_value_in_the_file_is_the_default_but_not_on_the_command_line():
    write_site({"http.agent.name": "", "http.timeout": " "})
    assert load_config()[0] == Config(Path("conf").absolute())
    with pytest.raises(InputError, match=r"-D: http\.agent\.name is ''"):
        load_config(defines=["http.agent.name="])


def test_references_see_the_winning_value():
    write_site({"pause": 2, "fetcher.server.delay": "${pause}"})
    config, warnings = load_config(defines=["pause=9"])
    assert (config.delay, warnings) == (9, [])


def test_names_without_effect_are_reported_once_per_source():
    write_site({"plugin.folders": "x", "http.timeot": 1})
    _, warnings = load_config(
        project={"NUTCH_OTHER": 1},
        overrides={"LOG_LEVEL": "INFO"},
        defines=["plugin.folders=y", "fetcher.server.min.delay=1", "fetcher.min.crawl.delay=1"],
    )
    assert warnings == [
        "settings: not acted on: NUTCH_OTHER",
        f"{Path.cwd()}/conf/nutch-site.xml: not acted on: plugin.folders, "
        "http.timeot (did you mean http.timeout?)",
        "-D: not acted on: fetcher.server.min.delay, fetcher.min.crawl.delay",
    ]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"defines": ["fetcher.sever.dely=1"]}, "did you mean fetcher.server.delay"),
        ({"overrides": {"DOWNLOAD_DELYA": 1}}, "did you mean DOWNLOAD_DELAY"),
        ({"overrides": {"nutch_http_timeout": 1}}, "did you mean NUTCH_HTTP_TIMEOUT"),
        ({"defines": ["http.timeout"]}, "name=value"),
    ],
)
def test_slips_on_the_command_line_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        load_config(**given)


def test_none_of_scrapys_settings_is_taken_for_a_typo():
    from scrapy.settings import default_settings

    theirs = {name: "x" for name in dir(default_settings) if name.isupper()}
    assert load_config(overrides=theirs | setting_values(Config())) == (Config(), [])


def test_setting_values_load_back():
    config = Config(delay=0.25, robots_agents=("a", "b"), conserve=False)
    assert load_config(project=setting_values(config)) == (config, [])


def test_any_value_loads_with_the_right_type_or_is_refused():
    rng = random.Random(1)
    pieces = ["-", "1", "9" * 400, ".", "e", ",", "true", "${", "}", "inf", " ", "\0", "~", "²", "٣"]
    for _ in range(1000):
        field, described = rng.choice(list(PROPERTIES.items()))
        try:
            config, _ = load_config(
                defines=[f"{described.name}={''.join(rng.choices(pieces, k=rng.randrange(4)))}"]
            )
        except InputError:
            continue
        value = getattr(config, field)
        assert type(value) is type(described.default)
        assert load_config(defines=[f"{described.name}={as_text(value)}"])[0] == config


def test_the_reference_has_a_row_for_each_property():
    rows = reference_table().splitlines()[2:]
    assert len(rows) == len(PROPERTIES)
    assert any(row.startswith("| `fetcher.server.delay` | `DOWNLOAD_DELAY` | `1.0` | Least") for row in rows)


@pytest.mark.parametrize("name", ["db.signature.class", "db.fetch.schedule.class"])
def test_a_class_property_takes_a_plugin_but_no_other_java_class(name):
    config, _ = load_config(defines=[f"{name}=mine.MD5Signature"])
    assert "mine.MD5Signature" in (config.signature, config.schedule)
    with pytest.raises(InputError, match="or a Python plug-in"):
        load_config(defines=[f"{name}=org.apache.nutch.crawl.MimeAdaptiveFetchSchedule"])


def test_a_plugin_can_read_its_own_properties():
    write_site({"my.key": "a", "my.path": "${my.key}/x", "tmp": "${hadoop.tmp.dir}"})
    config, warnings = load_config(
        overrides={"NUTCH_MY_WORD": "hush"}, defines=["my.key=b", "url.filters=m.f"]
    )
    assert [config.other[name] for name in ("my.key", "my.path", "my.word")] == ["b", "b/x", "hush"]
    assert config.other.get("absent") is None
    assert all("unless by a plug-in" in warning for warning in warnings)
    assert "hush" not in repr(config)
    assert {pickle.loads(pickle.dumps(config))} == {config}


def test_plugins_that_we_lack_are_reported_in_one_line():
    includes = "protocol-(okhttp|ftp)|urlfilter-(regex|regx)|\n parse-.*|index-(basic|anchor)|indexer-.*|tld"
    config, warnings = load_config(defines=[f"plugin.includes={includes}", "plugin.excludes=tld|parse-js"])
    missing = "protocol-ftp, urlfilter-regx"
    assert warnings == [f"plugin.includes: no such plug-in here: {missing}"]
    assert [is_included(name, config) for name in ("protocol-http", "parse-js")] == [True, False]


@pytest.mark.parametrize("includes", ["parse-(html", "feed,urlmeta", "[a-z&&[^b]]"])
def test_plugin_includes_is_checked(includes):
    with pytest.raises(InputError, match=r"plugin\.includes is"):
        load_config(defines=[f"plugin.includes={includes}"])


def test_files_without_effect_are_reported_in_one_line():
    write_site({"url.filters": "urlfilter-domain", "urlfilter.regex.rules": "+."})
    used = (
        "domain-urlfilter.txt",
        "regex-normalize.xml",
        "parse-plugins.xml",
        "httpclient-auth.xml",
        ".hidden",
    )
    for name in (
        *used,
        "regex-urlfilter.txt",
        "slashes.txt",
        "nutch-default.xml",
        "log4j2.xml",
        "a.template",
    ):
        Path("conf", name).touch()
    (warning,) = load_config()[1]
    assert warning.split(": ", 2)[2] == (
        "nutch-default.xml (nutchscrapy has its own defaults), "
        "regex-urlfilter.txt (urlfilter.regex.rules takes its place), "
        "slashes.txt (urlnormalizer-slash is off), log4j2.xml, a.template"
    )


def test_each_configuration_keeps_its_own_storage_and_keys():
    first, _ = load_config(project={"AWS_ENDPOINT_URL": "http://127.0.0.1:1", "AWS_ACCESS_KEY_ID": "hush"})
    folder = Folder("crawl", first.storage)
    second, _ = load_config()
    assert (second.storage.endpoint, second.credentials) == ("", {})
    inherited = (folder / "a").parent.follow("../b").storage
    assert (inherited.endpoint, inherited.credentials) == (
        "http://127.0.0.1:1",
        {"aws_access_key_id": "hush"},
    )
    assert b"hush" not in pickle.dumps((first, folder)) + repr((first, inherited)).encode()
    assert pickle.loads(pickle.dumps(folder)).storage == first.storage


def test_each_configuration_keeps_its_own_plugin_objects():
    one, two, three = (lambda url, number=number: number for number in range(3))
    first, _ = load_config(project={"NUTCH_URL_FILTERS": [one, two]})
    second, _ = load_config(project={"NUTCH_URL_FILTERS": [three]})
    assert second.url_filters == first.url_filters[:1]
    assert [FILTERS.find(name) for name in (*first.url_filters, *second.url_filters)] == [one, two, three]
    assert pickle.loads(pickle.dumps(first)) == first
