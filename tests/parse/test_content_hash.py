import pytest

from nutchscrapy.parse.content_hash import content_hash
from nutchscrapy.parse.document import Parse
from tests.parse.pages import parse


def of(footer):
    return content_hash(Parse(main_text="A kettle.", text=f"A kettle.\n{footer}"), b"")


@pytest.mark.parametrize(
    "price",
    [
        "${}.99",
        "£ {}",
        "{},50 €",
        "1 2{}0 ₽",
        "{},- Kč",
        "Rs. {}",
        "USD {}",
        "{} USD",
        "{}円",
        "{} zł",
        "$\n{}\n99",
    ],
)
def test_a_price_outside_the_main_text_counts(price):
    assert of(f"Now {price.format(7)} only") != of(f"Now {price.format(8)} only")


def test_a_price_without_a_currency_counts_by_its_class():
    def shop(price, visitors):
        box = f"<aside><span class=salePrice>Now <b>{price}</b></span> <span>{visitors}</span></aside>"
        return content_hash(parse(f"<main><p>A kettle that boils quickly.</main>{box}"), b"")

    assert shop("1,900", 7) == shop("1,900", 8) != shop("1,800", 8)


@pytest.mark.parametrize(
    "markup",
    [
        '<script type=application/ld+json>{"offers": {"price": "AMOUNT",},}</script>',
        '<script type=application/ld+json>{"name": "A 5" pan", "lowPrice": AMOUNT}</script>',
        "<meta itemprop=price content=AMOUNT>",
        "<meta property=product:price:amount content=1><meta property=product:price:amount content=AMOUNT>",
    ],
)
def test_a_price_in_markup_that_structured_data_leaves_out_counts(markup):
    old, new = (parse("<main><p>A pan.</main>" + markup.replace("AMOUNT", each)) for each in ("7.50", "7.90"))
    assert old.structured == new.structured and content_hash(old, b"") != content_hash(new, b"")


def test_other_numbers_outside_it_do_not():
    assert of("© 2026. 7 visitors. Prices in USD") == of("© 2027. 8 visitors. Prices in USD")


def test_without_text_the_signature_counts():
    assert content_hash(Parse(), b"a") != content_hash(Parse(), b"b")
