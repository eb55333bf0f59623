# SPDX-License-Identifier: GPL-2.0-only
"""The flame graph, used in a real browser."""

import os
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from folded import Folded
from harness import KNOWN, SANITIZED, kscope, wait_until

SVG = "{http://www.w3.org/2000/svg}"
MARKUP = "]]></metadata><script>alert(1)</script>&\"'"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """`warm` is renamed to markup, which the title holds too."""
    directory = tmp_path_factory.mktemp("flame")
    program = directory / "known"
    subprocess.run(["objcopy", "--strip-debug", f"--redefine-sym=warm={MARKUP}", KNOWN, program],
                   check=True)
    result = kscope("record", "--flame-graph", directory / "p", "--", "sh", "-c",
                    f"{program} burn 200 5; exec {program} sleeps 5 20000", MARKUP)
    assert result.status == 0, result.stderr
    return directory


@pytest.fixture(scope="module")
def folded(saved):
    return Folded((saved / "p.folded").read_text())


@pytest.fixture(scope="module")
def browser():
    if SANITIZED:
        pytest.skip("the release build's files are the same")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                 "disable-background-networking", "disable-component-update",
                 "disable-dev-shm-usage", *["no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


class Page:
    def __init__(self, browser):
        self.browser = browser

    def __getitem__(self, name):
        return self.browser.find_element(By.ID, name)

    def frames(self, label):
        """The rectangles of the frames that show this label, widest first."""
        return self.browser.execute_script(
            """return [...document.querySelectorAll('#frames text')]
                   .filter(text => text.textContent === arguments[0])
                   .map(text => text.previousSibling)
                   .sort((a, b) => b.getBBox().width - a.getBBox().width)""", label)

    def share(self, label):
        return self.frames(label)[0].rect["width"] / self.frames("all")[0].rect["width"]

    def text(self, name):
        return self[name].get_property("textContent")

    def keys(self, *keys):
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def point_at(self, label):
        return webdriver.ActionChains(self.browser, duration=0).move_to_element(
            self.frames(label)[0])


@pytest.fixture
def page(browser, saved):
    browser.set_window_size(1600, 900)
    browser.get((saved / "p.svg").as_uri())
    yield Page(browser)
    assert browser.get_log("browser") == []


def test_the_picture_is_right_without_scripting(saved, folded):
    boxes = ElementTree.parse(saved / "p.svg").find(f"{SVG}svg[@id='frames']")
    hot, = (box for box in boxes if box.findtext(f"{SVG}text") == "hot")
    assert float(hot.get("width")[:-1]) == pytest.approx(100 * folded.under("hot") / folded.total,
                                                         abs=0.001)
    assert hot.findtext(f"{SVG}title").startswith(f"hot ({folded.under('hot'):,} samples")


def test_a_click_zooms_and_reset_undoes_it(page, folded):
    whole = pytest.approx(folded.under("hot") / folded.total, abs=0.005)
    assert page.share("hot") == whole
    page.point_at("burn").click().perform()
    assert page.share("burn") == pytest.approx(1)
    assert page.share("hot") == pytest.approx(folded.under("hot") / folded.under("burn"), abs=0.005)
    assert page.frames("sh") == []
    page["reset"].click()
    assert page.share("hot") == whole
    page.point_at("hot").click().perform()
    page.keys(Keys.ESCAPE)
    assert page.share("hot") == whole


@pytest.mark.parametrize("query, names", [
    ("DESCEND", ["descend"]),
    ("[off-cpu]", ["[off-cpu]"]),
    ("^(hot|nap)$", ["hot", "nap"]),
    ("no such (", []),
])
def test_search_gives_the_matched_share(query, names, page, folded):
    page.keys("/", query)
    share = float(page.text("matched").removeprefix("Matched ").removesuffix("%"))
    assert share == pytest.approx(100 * folded.under(*names) / folded.total, abs=0.006)
    assert bool(page.browser.find_elements(By.CLASS_NAME, "match")) == bool(names)
    page.keys(Keys.ESCAPE)
    assert page.text("matched") == ""


def test_search_in_a_zoomed_view_gives_both_shares(page):
    page.point_at("hot").click().perform()
    page.keys("/", "descend")
    assert page.text("matched").endswith("% of all, 100.00% of this view")


def test_hovering_gives_the_details(page, folded):
    page.point_at("hot").perform()
    assert page["details"].is_displayed()
    assert page.text("details").startswith(f"hot  user\ntotal: {folded.under('hot'):,} samples, ")


def test_kinds_of_frame_have_their_own_colours(page):
    page.point_at("nap").click().perform()
    fills = {page.frames(name)[0].value_of_css_property("fill")
             for name in ("known", "main", "[off-cpu]")}
    assert len(fills) == 3
    assert "off-CPU" in page.text("header")


def test_the_picture_fits_the_window(page):
    for width in 700, 1900:
        page.browser.set_window_size(width, 900)
        wait_until(lambda: 0.93 * width < page.browser.execute_script(
            "return document.querySelector('#frames rect').getBoundingClientRect().right") < width,
            "the picture to fit")


def test_markup_in_names_stays_text(page):
    assert page.browser.title.startswith("sh -c ")
    assert len(page.browser.find_elements(By.TAG_NAME, "script")) == 1
    page.point_at("burn").click().perform()
    page.keys("/", MARKUP)
    match = page.browser.find_element(By.CSS_SELECTOR, ".match rect")
    webdriver.ActionChains(page.browser, duration=0).move_to_element(match).perform()
    assert page.text("details").startswith(MARKUP)
