"""An index of pages that a test spells out."""

import pyarrow as pa

from nutchscrapy.config import Config
from nutchscrapy.index.extension_points import DOCUMENTS, LOCAL, Target
from nutchscrapy.index.search import Searcher
from nutchscrapy.index.search.writer import SearchWriter
from nutchscrapy.scoring.filters import replaced
from nutchscrapy.store.files import Folder
from nutchscrapy.urls.hosts import host_of


def page(url, content, title=None, anchors=(), boost=1.0, kind="text/html", **more):
    url = url if "://" in url else f"http://a.example/{url}"
    fields = {"id": url, "host": host_of(url), "title": title, "content_type": kind, "boost": boost}
    return fields | {"content": f"{title} {content}" if title else content, "anchor": list(anchors)} | more


def table(*pages):
    more = {
        name: [each.get(name) for each in pages] for each in pages for name in each.keys() - DOCUMENTS.names
    }
    return replaced(
        pa.Table.from_pylist(list(pages), DOCUMENTS), **{name: pa.array(each) for name, each in more.items()}
    )


def writer_for(root, **settings):
    return SearchWriter(Config(**settings), Target(LOCAL, "", Folder(root) / "index"))


def indexed(root, *pages, **settings):
    writer = writer_for(root, **settings)
    writer.reset()
    writer.write(table(*pages))
    writer.commit()
    writer.close()
    return Searcher(root, Config(**settings))


def names(results):
    return [hit.url.rpartition("/")[2] for hit in results.hits]


def marked(snippet):
    return "".join(f"[{text}]" if is_highlighted else text for text, is_highlighted in snippet.pieces())
