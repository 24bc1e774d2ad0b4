"""Which index a user means: by what they typed, or by the conf folder."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from nutchscrapy.config import Config
from nutchscrapy.config.properties import PROPERTIES
from nutchscrapy.errors import InputError, suggestion
from nutchscrapy.index.extension_points import CSV, ELASTIC, INDEX_WRITERS, LOCAL, SOLR, IndexWriter, Target
from nutchscrapy.index.fields import conf_file
from nutchscrapy.index.mapping import FieldMapping
from nutchscrapy.index.xml_files import Element, read_tree
from nutchscrapy.plugins import blaming, is_included
from nutchscrapy.store.files import Folder

_SHORT_NAMES = {"solr": SOLR, "elastic": ELASTIC, "elasticsearch": ELASTIC, "opensearch": ELASTIC, "csv": CSV}
_JAVA_PACKAGES = _SHORT_NAMES | {"elasticrest": ELASTIC, "opensearch1x": ELASTIC}
_JAVA_WRITER = re.compile(r"org\.apache\.nutch\.indexwriter\.(\w+)\.\w+")
_URL = re.compile(r"(?i)https?://")
_FORMS = (
    "local, a URL such as http://localhost:8983/solr/nutch or http://localhost:9200/nutch, or a .csv file"
)


@dataclass(frozen=True, slots=True)
class Destination:
    writer: str
    location: str = ""
    parameters: Mapping[str, str] = field(default_factory=dict, repr=False)
    mapping: FieldMapping = field(default_factory=FieldMapping)

    def __str__(self) -> str:
        return "the built-in search" if self.writer == LOCAL else self.location or self.writer

    def target(self, folder: Folder | None = None, options: Mapping[str, str] = {}) -> Target:
        folder = folder or Folder(Path("index"))
        return Target(
            self.writer, self.location, folder, {**self.parameters, "key": self.mapping.key}, options
        )


def open_writer(config: Config, target: Target) -> IndexWriter:
    with blaming(target.writer):
        writer: IndexWriter = INDEX_WRITERS.find(target.writer)(config, target)
    return writer


def named_destination(config: Config, text: str) -> Destination:
    """`local`, a URL, a CSV file, `WRITER:LOCATION`, or the id of a writer in index-writers.xml."""
    text = text.strip()
    if text.lower() == LOCAL:
        return Destination(LOCAL)
    if text == "configured":
        only, *others = configured_destinations(config)
        if others:
            raise InputError(
                "several indexes are set up: choose one with -to, and run `index` for the others"
            )
        return only
    if _URL.match(text):
        return destination_at(config, SOLR if "/solr/" in f"{text}/".split("/", 2)[2] else ELASTIC, text)
    name, _, location = text.partition(":")
    if name.lower() in _SHORT_NAMES and location:
        return destination_at(config, _SHORT_NAMES[name.lower()], location)
    if text.lower().endswith(".csv") and not location:
        return destination_at(config, CSV, text)
    listed = {element.attributes.get("id", ""): element for element in _listed_writers(config)}
    if text in listed:
        return _from_element(config, listed[text])
    is_path = re.fullmatch(r"\w+(\.\w+)+", name) and not location[:1].isdigit() and "@" not in text
    if is_path or name in (*config.index_writers, *INDEX_WRITERS.installed()):
        return Destination(name, location)
    # What was typed may be a URL with a password, so only a plain word is repeated.
    shown = repr(text) if re.fullmatch(r"[\w-]*", text) else "that"
    raise InputError(f"{shown} is not an index{suggestion(text, [LOCAL, *listed]) or f': give {_FORMS}'}")


def configured_destinations(config: Config) -> list[Destination]:
    """Where `index` and `clean` write when they are not told."""
    found = [Destination(name) for name in config.index_writers]
    if config.solr_url:
        return [destination_at(config, SOLR, config.solr_url), *found]
    listed = [(_writer_of(element), element) for element in _listed_writers(config)]
    ours = [(writer, element) for writer, element in listed if writer in INDEX_WRITERS.built_in]
    # Nutch's template sets up every writer, and its default for plugin.includes picks Solr's.
    chosen = [element for writer, element in ours if is_included(writer, config)]
    chosen = chosen or [element for writer, element in ours if writer == SOLR] or [each for _, each in ours]
    chosen += [element for writer, element in listed if writer and writer not in INDEX_WRITERS.built_in]
    return [*(_from_element(config, element) for element in chosen), *found] or [Destination(LOCAL)]


def destination_at(
    config: Config,
    writer: str,
    location: str,
    parameters: Mapping[str, str] = {},
    mapping: FieldMapping | None = None,
) -> Destination:
    if writer == CSV:
        if "://" in location:
            raise InputError("a CSV index must be a file on this machine")
        location = str(Path(location).expanduser().resolve())
    elif writer in (SOLR, ELASTIC):
        location, credentials = _server_url(writer, location)
        parameters = {**parameters, **credentials}
    if mapping is None and writer == SOLR and (path := _given_file(config, "solr_mapping_file")):
        mapping = FieldMapping.of_solr_file(path)
    return Destination(writer, location, parameters, mapping or FieldMapping())


def _server_url(writer: str, text: str) -> tuple[str, dict[str, str]]:
    """The URL of a core or an index, and the credentials that it held."""
    example = "http://localhost:8983/solr/nutch" if writer == SOLR else "http://localhost:9200/nutch"
    wrong = InputError(f"an index's URL must be like {example}, with any password percent-encoded")
    try:
        parts = urlsplit(text.strip())
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or parts.query:
            raise wrong
    except ValueError:
        raise wrong from None
    # Solr's own pages have addresses such as /solr/#/nutch/query.
    path = (parts.path.rstrip("/") + "/".join(parts.fragment.split("/")[:2])).rstrip("/")
    if not re.fullmatch(r"(/[\w.~%+-]+)*", path, re.ASCII):
        raise wrong
    server = f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}"
    if writer == SOLR and path in ("", "/solr"):
        raise InputError(f"{server}{path} names no Solr core: give a URL like {example}")
    credentials = {"username": unquote(parts.username or ""), "password": unquote(parts.password or "")}
    return server + (path or "/nutch"), credentials if parts.username else {}


def _given_file(config: Config, name: str) -> Path | None:
    """A file that is in the conf folder, or was asked for by name."""
    path = conf_file(config, getattr(config, name))
    is_named = getattr(config, name) != PROPERTIES[name].default
    return path if is_named or (config.conf_dir and os.path.lexists(path)) else None


def _listed_writers(config: Config) -> Iterator[Element]:
    if path := _given_file(config, "writers_file"):
        yield from read_tree(path, "writers").all("writer")


def _writer_of(element: Element) -> str:
    """Empty for a writer of Nutch's that we do not have."""
    name = element.required("class")
    java = _JAVA_WRITER.fullmatch(name)
    return _JAVA_PACKAGES.get(java[1], "") if java else name


def _from_element(config: Config, element: Element) -> Destination:
    if not (writer := _writer_of(element)):
        raise element.error(f"{element.required('class')} is not supported")
    given = {
        each.required("name"): each.attributes.get("value", "") for each in element.all("parameters", "param")
    }
    parameters = {name: value for name, value in given.items() if value}
    # Nutch's template holds made-up credentials, which these two conditions switch off.
    if parameters.get("auth", "true").lower() != "true" or not parameters.get("password"):
        parameters = {
            name: value for name, value in parameters.items() if name not in ("username", "password")
        }
    get, location = parameters.get, parameters.get("location", "")
    if writer == SOLR:
        location = get("url", "").split(",")[0].strip().rstrip("/")
        if get("type") == "cloud" and not location.endswith(collection := f"/{get('collection', '')}"):
            location += collection
    elif writer == ELASTIC:
        host = get("host", "localhost").split(",")[0].strip()
        location = f"{get('scheme', 'http')}://{host}:{get('port', '9200')}/{get('index', 'nutch')}"
    elif writer == CSV:
        location = f"{get('outpath', 'csvindexwriter')}/nutch.csv"
    mapping = FieldMapping.of_writer(element)
    try:
        return destination_at(config, writer, location, parameters, mapping)
    except InputError as error:
        raise element.error(str(error)) from None
