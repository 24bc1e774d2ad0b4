"""Reading an HTML page: one tree, built in C, from which everything else is taken."""

from nutchscrapy.parse.document import Content
from nutchscrapy.text import decode_page


def as_utf8(content: Content) -> tuple[str, bytes]:
    encoding, text = decode_page(content.body, content.content_type, content.url)
    return encoding, text.lstrip("\ufeff").encode()
