"""One function for each parser of ours. Each takes any bytes, and raises only if it has found a fault."""

import tempfile
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.config.load import load_config
from nutchscrapy.errors import NutchError
from nutchscrapy.fetch import outcomes
from nutchscrapy.net import decompress, robots
from nutchscrapy.parse.document import Content
from nutchscrapy.parse.mime import XHTML, mime_type
from nutchscrapy.parse.outlinks import OutlinkPipeline, RawLinks
from nutchscrapy.parse.parsers import Parsers
from nutchscrapy.steps.seeds import SeedReport, read_seeds
from nutchscrapy.store.files import Folder
from nutchscrapy.store.journal import Journal
from nutchscrapy.store.manifest import Manifest
from nutchscrapy.urls.regexfilter import RegexFilter
from nutchscrapy.urls.resolve import resolve
from nutchscrapy.urls.rules import UrlRules
from tests.fuzz import nutch_import

PAGE = "http://example.org/a/b.html?q=1"
RULES = UrlRules.from_config(Config())
PARSERS = Parsers.from_config(Config(max_tags=300, form_links=True))
OUTLINKS = OutlinkPipeline(Config(), RULES)
_SCRATCH = tempfile.TemporaryDirectory(prefix="nutchscrapy-fuzz-")


def _file(name, data):
    path = Path(_SCRATCH.name) / name
    path.write_bytes(data)
    return path


def _storable(*texts):
    pa.array(texts, pa.string())


def robots_txt(data):
    path, _, body = data.partition(b"\n")
    rules = robots.parse(body, ["nutchscrapy"])
    _storable(rules.text)
    url = RULES.normalize("http://example.org/" + path.decode(errors="replace"))
    if url:
        path = url.removeprefix("http://example.org")
        assert rules.allows(path) == robots.from_text(rules.text, ["nutchscrapy"]).allows(path)


def urls(data):
    reference = data.decode(errors="replace")
    resolved = resolve(PAGE, reference)
    url = resolved and RULES.normalize(resolved)
    if url and url.startswith(("http://", "https://")):
        assert url.isascii() and url.isprintable() and " " not in url
        assert RULES.normalize(url) == url
    accepted = OUTLINKS.accept([RawLinks(PAGE, PAGE, "utf-8", [reference], [""])], Counter())
    kept = resolved and RULES.clean_one(resolved)[0]
    assert accepted["to_url"].to_pylist() == ([kept] if kept and kept != PAGE else [])
    RULES.clean(pa.array([reference]))


def html(data):
    header, _, body = data.partition(b"\n")
    header = header.decode("latin-1")
    kind = mime_type(header, PAGE, body)
    parse = PARSERS.parse(Content(PAGE, body, kind if kind == XHTML else "text/html", header, [header]))
    if parse:
        assert not parse.failed, parse.status
        assert len(parse.hrefs) == len(parse.anchors)
        _storable(
            kind,
            parse.status,
            parse.title,
            parse.text,
            *parse.anchors,
            *parse.metadata,
            *parse.metadata.values(),
        )


def responses(data):
    head, _, body = data.partition(b"\n\n")
    headers = {}
    for line in head.split(b"\n"):
        name, _, value = line.partition(b": ")
        headers.setdefault(name.title(), []).append(value)
    for code in (200, 302, 503):
        got = outcomes.of_response(PAGE, code, headers, body, None)
        _storable(got.protocol_status, got.headers, got.content_type, got.location, got.symptom, got.etag)
        assert 0 <= got.retry_after <= 7 * 86_400
    with suppress(decompress.BrokenEncodingError):
        for encoding in decompress.layers(b",".join(headers.get(b"Content-Encoding", []))):
            body = b"".join(
                piece for piece, _ in zip(decompress.pieces(encoding, body), range(8), strict=False)
            )


def seeds(data):
    with suppress(NutchError):
        for batch in read_seeds(
            str(_file("seeds.csv" if len(data) % 2 else "seeds.txt", data)), RULES, SeedReport()
        ):
            batch.validate(full=True)
            assert all(RULES.normalize(url) == url for url in batch["url"].to_pylist())


def url_rules(data):
    with suppress(NutchError):
        rules = RegexFilter.from_file(_file("regex-urlfilter.txt", data))
        assert len(rules.rejections(pa.array([PAGE, "https://a.b/"]))) == 2


def site_file(data):
    _file("nutch-site.xml", data)
    _file("regex-urlfilter.txt", b"+.")
    with suppress(NutchError):
        load_config(conf=_SCRATCH.name)


def stored_files(data):
    with suppress(NutchError):
        Manifest.decode(data, "manifest")
    list(Journal(Folder(_file("journal-000001.log", data).parent), 1).replay())


_PROPERTY = b"<property><name>%s</name><value>%s</value></property>"

# Each target, with inputs that start the fuzzer off.
TARGETS = {
    robots_txt: [
        b"a/b%2F?x=*\n\xef\xbb\xbfUser-agent: nutchscrapy\nUser-agent: *\n"
        b"Disallow: /a*%2f$\nAllow: /a\nCrawl-delay: 1.5"
    ],
    urls: [
        b"../x/./%7e y;jsessionid=1?utm_source=a&&b=%zz#f",
        b"HTTP://u:p@B\xc3\xbccher.de:80//a\\b",
        b"//[::1]:81/",
        b"https://0x7f.1/a/b/a/c/a/",
    ],
    html: [
        b"text/html; charset=gbk\n<title>t</title><base href=/b><meta http-equiv=refresh content='1;url=x'>"
        b"<meta name=robots content=noarchive><body>"
        b"<p><a href=x rel=nofollow>a<b>b<p>c<img src=i alt=j></a>"
        b"<form action=f>x</form>"
        b"<iframe><a href=y>z</a></iframe><svg><title/></svg><table><td><select><!-- -->",
        b"application/xhtml+xml\n<?xml version='1.0'?><script/><noframes><font a=1><div><div></noframes>",
    ],
    responses: [
        b"Location: //u:p@h/\xff\nRetry-After: Sun, 03 Jan 2027 00:00:00 GMT\n"
        b"Date: 3 Jan 27 0:0 +0100\nETag: x\n\n",
        b"Content-Type: a/b\nContent-Encoding: gzip, deflate\n\n"
        b"x\x9c\x93\xef\xe6`\x00\x01\x00\x03\x00\x00\x00",
        b"Content-Encoding: br\n\n\x0b\x00\x80a\x03",
        b"Content-Encoding: zstd\n\n(\xb5/\xfd \x01\t\x00\x00a",
    ],
    seeds: [
        b'My seeds\r\n# c\r\n"http://a.org/"\tnutch.score=2\tk=v\t_maxdepth_=3\r\nexample.com\r\n',
        b'name;URL;nutch.fetchInterval\nA;"http://a.org/x;y";60\n',
    ],
    url_rules: [
        rb"-(?i)\.(gif|\p{Alpha}+)$" b"\n>a.b\n" rb"+^(?<n>[a-z&&[^b]])\k<n>\Q.\E(?=x)a{2,3}+\x41" b"\n<\n+."
    ],
    site_file: [
        b"<?xml version='1.0'?><configuration>"
        + _PROPERTY % (b"http.timeout", b"${db.fetch.retry.max}")
        + _PROPERTY % (b"http.guard.public.networks", b"127.9.0.0/16")
        + _PROPERTY % (b"db.score.injected", b"1e3")
        + b"</configuration>"
    ],
    stored_files: [Manifest("crawldb", 1, {}, {"a": 1}).encode(), b"\x01" + bytes(16)],
    nutch_import.nutch_import: nutch_import.SAMPLES,
}
