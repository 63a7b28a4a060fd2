"""What the tests of the page share."""

import pytest

from support.browser import Browser


@pytest.fixture(scope="module")
def browser():
    with Browser() as started:
        yield started


@pytest.fixture
def show(browser, sonde, tmp_path):
    def open_page(*arguments):
        sonde(*arguments, "-o", "page.html").check()
        browser.prefer("light")
        browser.open((tmp_path / "page.html").as_uri())
        return browser

    yield open_page
    assert browser.errors() == []
