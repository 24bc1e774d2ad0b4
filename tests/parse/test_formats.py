import io
import zipfile

import pytest

from nutchscrapy.parse import mime
from nutchscrapy.parse import parsers as choosing
from tests.parse.pages import DOCUMENTS, content, links, parse, parsers

TYPES = {
    "report.pdf": mime.PDF,
    "report.docx": mime.DOCX,
    "report.odt": mime.ODT,
    "stock.xlsx": mime.XLSX,
    "stock.ods": mime.ODS,
    "talk.pptx": mime.PPTX,
    "talk.odp": mime.ODP,
    "report.doc": mime.DOC,
    "report.rtf": mime.RTF,
    "report.epub": mime.EPUB,
    "stock.xls": mime.XLS,
    "talk.ppt": mime.PPT,
}
WITH_JS = "parse-(html|js)"


@pytest.fixture(scope="module")
def read():
    with parsers() as shared:
        yield lambda body, header="": shared.parse(content(body, header, "http://example.org/get"))


def archive(parts):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as written:
        for name, data in parts.items():
            written.writestr(name, data)
    return buffer.getvalue()


@pytest.mark.parametrize("name", TYPES)
def test_a_document_gives_its_title_text_and_links(read, name):
    document = read((DOCUMENTS / name).read_bytes())
    assert document.title == f"Harvest {name.partition('.')[0]}", document.status
    assert "Pears ripen slowly near the café." in document.text
    assert "Quince 42" in " ".join(document.text.split())
    if name != "talk.ppt":  # whose speaker notes the library does not find
        assert ("2020-10-03" if name.startswith("stock") else "Weighed in autumn.") in document.text
    assert links(document) == [("http://orchard.example/prices", "price list")]


@pytest.mark.parametrize("name", sorted(TYPES.keys() - {"report.rtf"}))  # which is read as far as it goes
def test_a_cut_document_fails(read, name):
    assert read((DOCUMENTS / name).read_bytes()[:2000], TYPES[name]).failed


@pytest.mark.parametrize("header", ["", "application/zip", "text/html", "image/png", mime.PDF, mime.DOC])
@pytest.mark.parametrize("name", TYPES)
def test_a_document_is_known_by_its_bytes(name, header):
    assert content((DOCUMENTS / name).read_bytes(), header).mime_type == TYPES[name]


def office_file(parts, relations):
    """A docx with these parts, to which its main part has these kinds of relation."""

    def listing(targets):
        return "<r>{}</r>".format(
            "".join(f'<r Id="{name}" Type="x/{kind}" Target="{name}"/>' for name, kind in targets.items())
        )

    main = {
        "word/document.xml": "<document><p><t>Body</t></p></document>",
        "_rels/.rels": listing({"word/document.xml": "officeDocument"}),
        "word/_rels/document.xml.rels": listing(relations),
    }
    return archive(main | {f"word/{name}": data for name, data in parts.items()})


@pytest.mark.parametrize(
    ("kind", "part"),
    [
        ("diagramData", "<dataModel><pt><t><p><r><t>Café</t></r></p></t></pt></dataModel>"),
        ("chart", "<chart><f>Sheet1!A1</f><pt><v>Café</v></pt></chart>"),
        ("header", "<hdr><p><ruby><rt><t>x</t></rt><t>Café</t></ruby><delText>x</delText></p></hdr>"),
        ("aFChunk", "<html><p>Caf&eacute;"),
        ("aFChunk", "Café"),
        ("aFChunk", r"{\rtf1 Caf\'e9}"),
        ("aFChunk", "MIME-Version: 1.0\nContent-Type: text/html\n\n<p>Caf&eacute;"),
    ],
)
def test_text_in_the_other_parts_of_a_document(read, kind, part):
    assert read(office_file({"part": part}, {"part": kind})).text == "Body\nCafé"


def test_documents_within_documents_are_read_to_a_depth(read):
    body = b"%PDF-damaged"
    assert read(office_file({"part": body}, {"part": "package"})).text == "Body"
    for _ in range(5):
        body = office_file({"part": body}, {"part": "package"})
    assert read(body).text == "Body\nBody\nBody"


def test_rtf_headers_and_text_boxes(read):
    box = r"{\shp{\*\shpinst{\sp{\sn a}{\sv 1}}{\shptxt Box\par}}{\shprslt Box}}"
    body = (r"{\rtf1\ansicpg1251{\header Top\par}\*\cs7 Да\cell b" + box + "}").encode("cp1251")
    assert read(body).text == "Top\nДа b\nBox"


@pytest.mark.parametrize("name", ["Sheet1", "Лист1", "Untitled", "Slide 1", "Microsoft Word - a.doc", "12"])
def test_a_name_that_a_program_made_up_is_no_title(read, name):
    assert read(f"<a><title>{name}</title><p>Pears</p></a>", mime.XML).title == "Pears"


def test_a_file_that_needs_a_password_says_so(read):
    locked = b"\xd0\xcf\x11\xe0" + bytes(600) + "EncryptedPackage".encode("utf-16-le")
    assert "is encrypted" in read(locked, mime.DOCX).status


@pytest.mark.parametrize(("header", "name"), [("text/markdown", "a"), ("text/plain", "llms.txt")])
def test_the_links_in_markdown(header, name):
    text = """Notes
- [Start](docs/start.md): how to begin, and [`x`](</a b> "title")
- [![badge](b.svg)](https://a.org/x_(y)) ![picture](p.png) [top](#top) `a[0](b)`, http://b.org/
```
[code](no)
```
[later]: ../later.html
[^1]: note
"""
    assert links(parse(text, f"http://example.org/{name}", header)) == [
        ("docs/start.md", "Start"),
        ("/a b", "x"),
        ("https://a.org/x_(y)", "![badge](b.svg)"),
        ("../later.html", "later"),
        ("http://b.org/", ""),
    ]
    assert parse(text, header="text/plain").hrefs == ["https://a.org/x_(y)", "http://b.org/"]
    assert parse("\ufeff# Pears\r[a](b)", header="text/plain").title == "Pears"


def test_an_archive_of_documents_is_not_a_document(read):
    assert read(archive({name: (DOCUMENTS / name).read_bytes() for name in TYPES})) is None


def test_a_zip_bomb_is_not_unpacked(read):
    body = bytearray(archive({"content.xml": "<a/>"}))
    size = body.rindex(b"PK\x01\x02") + 24
    body[size : size + 4] = (2**31).to_bytes(4, "little")
    assert "unpacks to more than" in read(bytes(body), mime.ODT).status


def test_without_its_library_a_document_waits(monkeypatch):
    monkeypatch.setattr(choosing, "_is_installed", lambda library: library in ("", "pip"))
    with parsers() as lacking:
        assert lacking.parse(content(b"%PDF-1.4")) is None
        assert "pip install pypdfium2 office-oxide striprtf` and then" in lacking.advice(mime.PDF)
        assert lacking.advice("image/png") is lacking.advice(mime.HTML) is None


def test_plain_text(read):
    text = "\r\n Café  notes\r\n\r\n(see http://a.org/x_(y)), <https://b.org/?q=1>\0http://c.org/z. http://"
    notes = read(text.encode("cp1252"), "text/plain; charset=windows-1252")
    assert notes.title == "Café notes"
    assert notes.text.startswith("Café notes\n(see ")
    assert notes.hrefs == ["http://a.org/x_(y)", "https://b.org/?q=1", "http://c.org/z"]


def test_xml(read):
    xml = """<?xml version="1.0" encoding="ISO-8859-1"?><book xmlns:x="urn:x"><title>Café</title>
        <ref x:href="one.xml">One</ref><!-- no --><loc>http://a.org/?a=1&amp;b=2</loc></book>"""
    book = read(xml.encode("latin-1"), "text/xml")
    assert (book.title, book.text) == ("Café", "Café\nOne\nhttp://a.org/?a=1&b=2")
    assert links(book) == [("one.xml", "One"), ("http://a.org/?a=1&b=2", "")]


def test_xml_expands_no_entity_and_fetches_nothing(read, web, tmp_path):
    site, secret = web.site(), tmp_path / "secret"
    secret.write_text("hidden")
    xml = f"""<!DOCTYPE a SYSTEM "{site.url("/dtd")}" [<!ENTITY own "expanded">
        <!ENTITY file SYSTEM "{secret.as_uri()}"><!ENTITY % far SYSTEM "{site.url("/far")}">%far;]>
        <a href="&own;">&own; &file;</a>"""
    kept = read(xml, mime.XML)
    assert (kept.text, kept.hrefs, site.log) == ("&own; &file;", ["&own;"], [])


def test_rss_with_the_usual_mistakes(read):
    feed = read(
        """<rss><channel><title>Pears & <![CDATA[a<b]]></title><link>http://a.org/</link>
        <item><title>Caf&eacute;</title><link> /one?a=1&b=2 </link><enclosure url="/one.mp3"/>
          <description><![CDATA[<p>Ripe &amp; <a href="/ripe">ready</a></p>]]></description></item>
        <item><guid>http://a.org/two</guid><description>&lt;b&gt;Late&lt;/b&gt;</description></item>
        </channel></rss>""",
        "text/xml",
    )
    assert (feed.title, feed.text) == ("Pears & a<b", "Pears & a<b\nCafé\nRipe & ready\nLate")
    assert links(feed) == [
        ("http://a.org/", "Pears & a<b"),
        ("/one?a=1&b=2", "Café"),
        ("/one.mp3", "Café"),
        ("/ripe", "ready"),
        ("http://a.org/two", ""),
    ]


def test_atom(read):
    feed = read(
        """<feed xmlns="http://www.w3.org/2005/Atom" xml:base="/blog/"><title>News</title>
        <link rel="self" href="feed"/><entry><title type="html">&lt;i>One&lt;/i></title><link href="one"/>
        <content type="xhtml"><div xmlns="http://www.w3.org/1999/xhtml">Ri<b>pe</b></div></content>
        </entry></feed>"""
    )
    assert (feed.title, feed.text) == ("News", "News\nOne\nRipe")
    assert links(feed) == [("http://example.org/blog/one", "One")]


def test_rss_1(read):
    feed = read(
        """<r:RDF xmlns:r="urn:r" xmlns="http://purl.org/rss/1.0/"><channel><title>Old</title></channel>
        <item><title>One</title><link>/one</link></item></r:RDF>""",
        "application/rdf+xml",
    )
    assert (feed.title, links(feed)) == ("Old", [("/one", "One")])


def test_scripts_are_read_only_on_request():
    script = r"""// it's here
        go("/a/b"); load('c.html?x=1', "https:\/\/d.org\/e"); type = "text/html"; name = 'a.b'; "/" """
    assert parse(script, header="text/javascript") is None
    found = parse(script, header="text/javascript", plugin_includes=WITH_JS)
    assert found.hrefs == ["/a/b", "c.html?x=1", "https://d.org/e"]


def test_inline_scripts():
    page = """<a href=/a onclick="go('/b')">a</a><script>go("/a"); go("/c")</script>"""
    assert parse(page).hrefs == ["/a"]
    assert parse(page, plugin_includes=WITH_JS).hrefs == ["/a", "/b", "/c"]
