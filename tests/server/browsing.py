"""Checks that every page in the browser must pass."""

import shutil

import pytest

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
expect.set_options(timeout=30_000)
needs_chromium = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")

PHONE = {"width": 360, "height": 740}


def assert_sound(page):
    page.wait_for_load_state()
    assert page.locator("main img, main script, main [onerror], a[href^='javascript' i]").count() == 0
    assert page.locator("html").evaluate("root => root.scrollWidth") <= PHONE["width"]


def serious_findings(page):
    from axe_playwright_python.sync_playwright import Axe

    found = Axe().run(page).response["violations"]
    return [
        (each["id"], [node["html"] for node in each["nodes"][:3]])
        for each in found
        if each["impact"] in ("serious", "critical")
    ]


def tab_to(page, name):
    """Press Tab until the focus is on something with this text or label."""
    named = "at => (at.labels?.[0] ?? at).textContent.trim() || at.ariaLabel || ''"
    for _ in range(60):
        page.keyboard.press("Tab")
        if page.evaluate(f"({named})(document.activeElement)").startswith(name):
            return
    raise AssertionError(f"Tab never reaches {name!r}")


def press_enter(page):
    with page.expect_navigation():
        page.keyboard.press("Enter")
