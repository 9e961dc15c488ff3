"""The report in a real Chromium, which Playwright drives. It is found on the PATH, or in COVADJUST_BROWSER."""

import os
import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

SCRIPT = "<img src=x onerror=alert(1)>"
LONG = "收缩压 in $ at the first visit, as the registry recorded it long ago $x^{"


@pytest.fixture(scope="module")
def browser():
    names = filter(None, (os.environ.get("COVADJUST_BROWSER"), "chromium", "chromium-browser", "google-chrome"))
    path = next(filter(None, map(shutil.which, names)), None)
    assert path, "Install Chromium, or set COVADJUST_BROWSER to it."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.mark.parametrize("width", [1200, 400])
def test_the_report_shows_names_as_text_and_loads_nothing(browser, cli, mixed, tmp_path, width):
    data = mixed[["event", "a", "x", "g"]].rename(columns={"x": LONG, "a": "=arm</title>"})
    data.replace({"g": {"Drug": SCRIPT}}).to_csv(tmp_path / "data.csv", index=False)
    options = "--outcome", "event", "--exposure", "=arm</title>", "--covariates", ".", "--method", "ipw"
    assert cli("effect", tmp_path / "data.csv", *options, "--report", tmp_path / "out.html")[0] == 0
    page, events = browser.new_page(viewport={"width": width, "height": 800}), []
    for event in ("request", "dialog", "console", "pageerror"):
        page.on(event, lambda happened: events.append(getattr(happened, "url", happened)))
    page.goto(address := (tmp_path / "out.html").as_uri())
    assert events == [address]
    assert page.title() == "Effect of =arm</title> on event"
    assert {f"{LONG}, mean (SD)", SCRIPT} < set(page.locator("#table-characteristics tbody th").all_inner_texts())
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 300)") == [True] * 4
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    with page.expect_download() as saving:
        page.click("a[download='characteristics.csv']")
    table = pd.read_csv(saving.value.path(), index_col=0)
    assert (LONG in table.index, table.columns[1][:13]) == (True, "'=arm</title>")
