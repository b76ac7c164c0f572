"""The page, in a real browser."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from bench.analysis import publish

MARKUP = '</script><b id="bold">"{{ 7 }}" & $$x$$</b>'
QUIET = (
    "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"
)
PLOT = "Bokeh.documents[0].roots()[0]"


@pytest.fixture(scope="module")
def browser(made_up, tmp_path_factory):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver on PATH")
    results = made_up(["gcn", {"name": MARKUP, "model": "appnp"}], range(1, 33), seeds=2, datasets=[MARKUP])
    results.sweep["suite"]["description"] = results.sweep["command"] = MARKUP
    page = publish(results, tmp_path_factory.mktemp("plots"))[-1]
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in ["--headless", "--disable-gpu", *QUIET.split(), *["--no-sandbox"] * as_root]:
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.set_window_size(1200, 900)
        browser.get(page.as_uri())
        WebDriverWait(browser, 30).until(
            lambda _: browser.execute_script("return Bokeh.documents[0]?.is_idle")
        )
        yield browser


def test_it_is_whole_without_a_network(browser):
    assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert (
        browser.execute_script("return [...document.images].map(each => each.naturalWidth > 0)") == [True] * 2
    )
    assert [entry for entry in browser.get_log("browser") if entry["level"] == "SEVERE"] == []
    headings = [each.text.split()[0] for each in browser.find_elements(By.TAG_NAME, "h2")]
    assert headings == ["Findings", "Accuracy", "Diagnosis", "Figures", "Tables", "To"]


def test_hovering_shows_values_and_names_stay_text(browser):
    chart = browser.find_element(By.ID, "chart0")
    browser.execute_script("arguments[0].scrollIntoView()", chart)
    x, y, test = browser.execute_script(f"""
        const view = Bokeh.index.get_one({PLOT}), data = {PLOT}.renderers[5].data_source.data;
        return [view.frame.x_scale.compute(16), view.frame.y_scale.compute(data.mean[15]), data.test[15]];""")
    offset = round(x - chart.size["width"] / 2), round(y - chart.size["height"] / 2)
    ActionChains(browser).move_to_element_with_offset(chart, *offset).perform()
    tooltip = """
        const within = root => [...root.querySelectorAll('*')].flatMap(
            each => each.shadowRoot ? [each, ...within(each.shadowRoot)] : [each]);
        return within(document).filter(each => each.matches('.bk-tooltip-row-value'))
            .map(each => each.textContent.trim());"""
    values = WebDriverWait(browser, 10).until(lambda _: browser.execute_script(tooltip))
    assert values[:3] == [MARKUP, "16", test]
    assert browser.find_element(By.TAG_NAME, "h1").text == MARKUP
    assert not browser.find_elements(By.ID, "bold")


def test_a_box_switches_its_curve(browser):
    visible = f"return {PLOT}.renderers.slice(0, 6).map(each => each.visible)"
    box = browser.find_element(By.CSS_SELECTOR, ".switches input")
    box.click()
    assert browser.execute_script(visible) == [False] * 3 + [True] * 3
    box.click()
    assert all(browser.execute_script(visible))


def test_a_diagnosis_gives_its_evidence(browser):
    browser.find_elements(By.CSS_SELECTOR, ".diagnoses button")[15].click()
    assert browser.find_element(By.CLASS_NAME, "evidence").text.startswith("gcn at depth 16: untrained. ")


def test_a_phone_needs_no_sideways_scrolling(browser):
    phone = {"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    fits = "return document.documentElement.scrollWidth <= 360"
    assert WebDriverWait(browser, 10).until(lambda _: browser.execute_script(fits))
    browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
