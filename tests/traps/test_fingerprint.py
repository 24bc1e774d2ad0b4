import pytest

from nutchscrapy.parse.document import Content
from nutchscrapy.steps.traps.fingerprint import fingerprint


def of(text, menu="Home", mime_type="text/html"):
    body = f"<nav>{menu}</nav><main><p>The kettle holds two litres. {text}</p></main>"
    return fingerprint(Content("http://a.example/", body.encode(), mime_type, ""), text)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("2027-01-03T14:59:25Z", "2027-02-11T01:00:00.123+01:00"),
        ("Sun, 03 Jan 2027 14:59:25 GMT", "Mon, 01 Feb 2027 04:09:05 GMT"),
        ("Sun Jan  3 14:59:25 2027", "Mon Feb 11 04:09:05 2028"),
        ("January 3rd, 2027, 2:59 pm", "May 21, 2028, 11:03 am"),
        ("made in 0.031 s, 5 minutes ago", "made in 1.2 s, 1 hour ago"),
        ("at 1800000000", "at 1800003600123"),
        ("Posts: 8:15 9:15 10:15 11:15. Now 12:01", "Posts: 8:15 9:15 10:15 11:15. Now 13:40"),
    ],
)
def test_clocks_and_menus_make_no_difference(one, other):
    assert of(one) == of(other, menu="Sale")


def test_words_and_other_numbers_do():
    texts = ["It costs 12.99", "It costs 13.99", "It weighs 12.99", "Version 7", "Version 8"]
    for mime_type in ("text/html", "application/pdf"):
        assert len({of(text, mime_type=mime_type) for text in texts}) == len(texts)


def test_without_text_the_body_counts():
    assert of("", "a", "image/png") != of("", "b", "image/png")
