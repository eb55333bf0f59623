# SPDX-License-Identifier: GPL-2.0-only
"""The .html export, in a real browser."""

import re

import pytest
from selenium.webdriver.common.by import By

from harness import KNOWN, kscope, kscope_json, wait_until
from planted_causes import CAUSES, table, times
from test_flame_graph import browser  # noqa: F401

MARKUP = "<img src=x>&\"'"
ARGUMENT = "</script><script>document.title='broken'</script>"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    directory = tmp_path_factory.mktemp("page")
    (directory / MARKUP).symlink_to(CAUSES)
    result = kscope_json("why", "-F", 2000, "--export", directory / "report.html", "--", "sh", "-c",
                         '"$0" cpu 100; exec "$0" pipe 400', directory / MARKUP, ARGUMENT)
    assert result.status == 0, result.stderr
    return directory / "report.html", result


@pytest.fixture
def page(browser, saved):  # noqa: F811
    browser.get(saved[0].as_uri())
    return browser


def texts(page, selector):
    return [element.text for element in page.find_elements(By.CSS_SELECTOR, selector)]


def names_in_flame_graph(page, name):
    page.switch_to.frame(page.find_element(By.ID, name))
    try:
        wait_until(lambda: page.find_elements(By.ID, "search"), "the flame graph's script")
        return page.execute_script(
            "return JSON.parse(document.getElementById('data').textContent).names")
    finally:
        page.switch_to.default_content()


def test_the_file_refers_to_no_other(saved):
    text = saved[0].read_text()
    assert set(re.findall(r"https?://([^/]*)", text)) == {"www.w3.org"}
    assert re.findall(r"<\w+ [^>]*(?:src|href)=\"([^\"]*)", text) == ["data:,"]


def test_it_loads_nothing_and_keeps_names_as_text(page):
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert page.get_log("browser") == []
    assert not page.find_elements(By.TAG_NAME, "img") and "</script>" in page.title
    assert any(name.startswith(MARKUP) for name in texts(page, "#lanes td"))


def test_the_breakdown_is_that_of_the_json(page, saved):
    rows = [row for row in table(saved[1], "why") if row["values"]["share"] >= 0.001]
    shares = [row["values"]["share"] for row in rows]
    shown = [float(text.rstrip("%")) / 100 for text in texts(page, "#causes td:first-child")]
    assert shown == pytest.approx(shares, abs=0.001)
    whole = page.find_element(By.ID, "bar").rect["width"]
    assert [part.rect["width"] / whole for part in page.find_elements(By.CSS_SELECTOR, "#bar div")
            ] == pytest.approx(shares, abs=0.02)
    counts = [sum(int(bar.get_attribute("title").split(": ")[1])
                  for bar in figure.find_elements(By.CSS_SELECTOR, "div[style*='max(']"))
              for figure in page.find_elements(By.CSS_SELECTOR, "#distributions .bars")]
    assert counts == [row["values"]["count"] for row in rows]


def test_it_says_what_the_shares_leave_out(page):
    notes = "\n".join(texts(page, "#notes div"))
    assert re.search(r"\d+ pool threads: .*idle or stuck.*\n100% +in .* from idle", notes), notes


def test_a_lane_is_painted_with_its_threads_time(page, saved):
    tid = table(saved[1], "threads", cause="pipe")[0]["key"]["tid"]
    seen = times(table(saved[1], "threads", tid=tid))
    painted = page.execute_script(
        """const row = [...document.querySelectorAll('#lanes tr')]
               .find(row => row.textContent.endsWith(' ' + arguments[0]));
           const canvas = row.querySelector('canvas');
           const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
           let all = 0, pipe = 0;
           for (let i = 0; i < data.length; i += 4) {
               all += data[i + 3] > 127;
               pipe += data[i] === 0x17 && data[i + 1] === 0xa2;
           }
           return pipe / all""", tid)
    assert painted == pytest.approx(seen["pipe"] / sum(seen.values()), abs=0.05)


def test_each_flame_graph_has_its_half_and_idle_threads_are_in_neither(page):
    on, off = (names_in_flame_graph(page, name) for name in ("on-cpu", "off-cpu"))
    assert "spin" in on and "[pipe]" not in on
    assert {"receive", "[pipe]"} <= set(off) and "pool" not in off


def test_another_profiler_gets_its_flame_graph(browser, tmp_path):  # noqa: F811
    kscope("record", "--export", tmp_path / "p.html", "--", KNOWN, "burn", 100, 5)
    browser.get((tmp_path / "p.html").as_uri())
    assert "main" in names_in_flame_graph(browser, "on-cpu")
    assert not browser.find_elements(By.ID, "causes")
