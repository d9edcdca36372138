"""The report, in a real browser."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select

from support.command import rows, run
from support.samples import BIASED, CLEAN, jsonl, save
from support.tiny_pack import TINY

pytestmark = pytest.mark.slow

HOSTILE = "</script><img src=x onerror=\"document.title='owned'\"><!-- {{ 7 * 7 }} \u202e"


QUIET = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"


@pytest.fixture(scope="module")
def browser():
    binary, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (binary and driver):
        pytest.skip("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = binary
    for flag in [*QUIET.split(), "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


@pytest.fixture
def page(browser, tmp_path):
    """A function that opens the report of a run's output. Its result reads the text under a CSS selector."""

    def opened(output, *options):
        run("report", output, "-o", tmp_path / "report.html", *options)
        browser.get((tmp_path / "report.html").as_uri())
        return lambda selector: [element.text for element in browser.find_elements("css selector", selector)]

    yield opened
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []


@pytest.mark.parametrize("name", ["out.jsonl.gz", "out.csv", "out.xlsx", "out.parquet"])
def test_highlights_diffs_and_counts_from_any_format(tmp_path, page, name):
    texts = [f"👩‍🔬 {CLEAN['zh']}{BIASED['zh']}", CLEAN["en"], "666", f"@lena Hello there. {BIASED['zh']} Bye now."]
    run("rewrite", *TINY, "-o", tmp_path / name, stdin=jsonl({"text": text} for text in texts))
    shown = page(tmp_path / name)
    assert shown("#totals dd")[:2] == ["4", "2\n66.7% of 3 judged"]
    assert shown("#rows mark") == [BIASED["zh"]] * 2
    assert "女人" in shown("#rows del")[0] and shown("#rows ins")
    assert shown("#rates tbody tr:first-child td")[1:3] == ["2", "66.7%"]


def test_users_text_stays_text(tmp_path, page, browser):
    content = jsonl([{"id": HOSTILE, "text": f"{BIASED['en']} {HOSTILE}"}])
    run("detect", *TINY, "-o", tmp_path / "<b>.jsonl", stdin=content)
    shown = page(tmp_path / "<b>.jsonl")
    assert shown("#rows tbody")[0].count(HOSTILE.replace("\u202e", "\\u202e")) == 2
    assert browser.title.endswith("<b>.jsonl") and not shown("img, b")


def test_a_large_run_is_counted_whole_and_listed_in_pages_that_sort_and_search(tmp_path, page, browser):
    (flagged,) = rows(run("detect", *TINY, "--text", BIASED["en"]))
    records = [
        {
            "id": f"post{n}x",
            "text": BIASED["en"],
            "bias": flagged["bias"] | {"score": 0.5 + n / 10**4, "labels": [label]},
        }
        for n, label in enumerate(["AC", "DI"] * 2500)
    ]
    shown = page(save(tmp_path / "out.jsonl", records), "--max-rows", "1000")

    def click(selector):
        browser.find_element("css selector", selector).click()
        return shown("#rows tbody tr:first-child td:first-child small")

    assert "1,000 highest scores of 5,000" in shown("#cut")[0]
    assert shown("#count") == ["1 to 50 of 1,000"] and len(shown("#rows tbody tr")) == 50
    assert click("#next") == ["id post4949x"]
    assert click("[data-key=order]") == ["id post4000x"]
    assert click("[data-key=order]") == ["id post4999x"]
    Select(browser.find_element("id", "label")).select_by_value("AC")
    assert shown("#count") == ["1 to 50 of 500"]
    browser.find_element("id", "search").send_keys("PHYSICS post4242x")
    assert shown("#count") == ["1 to 1 of 1"]
    browser.find_element("id", "search").send_keys(Keys.END, "y")
    assert shown("#count") == ["No rows"]


def test_an_empty_run(tmp_path, page):
    assert page(save(tmp_path / "out.jsonl", []))("#count") == ["No rows"]
