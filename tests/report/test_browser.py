import os
import shutil

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from support import leaderboard, save, table

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
pytestmark = pytest.mark.skipif(
    not CHROMIUM and not os.environ.get("CI"), reason="Chromium is not on PATH"
)


@pytest.fixture
def browser():
    assert CHROMIUM, "CI must have Chromium"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=CHROMIUM, args=["--disable-background-networking"]
        )


def test_sorting_filtering_and_the_slider(foldboard, browser):
    frame = table(200).replace({"yes": "</script><img src=x onerror=alert(1)>"})
    metrics = "metrics=[roc_auc,log_loss,{name:cost,fp:1,fn:5}]"
    run = foldboard(
        *save(frame), "models=[baseline,logistic,knn,decision_tree,svm]", metrics, "positive=no"
    )
    foldboard("export", run.folder)
    address, page, noise = (run.folder / "leaderboard.html").as_uri(), browser.new_page(), []
    page.on("request", lambda request: request.url != address and noise.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: noise.append(what))
    page.goto(address)

    def models():
        return page.locator(".leaderboard tbody tr:visible th").all_inner_texts()

    losses = leaderboard(run.folder).xs("log_loss", level="metric")["mean"].dropna().sort_values()
    heading = page.locator(".leaderboard thead button", has_text="log_loss")
    heading.click()
    assert models() == [*losses.index, "svm"]
    heading.press("Enter")
    assert models() == [*losses.index[::-1], "svm"]
    page.locator(".filter").first.fill("TREE")
    assert models() == ["decision_tree"]

    page.locator("select[name=model]").select_option("logistic")
    for _ in range(20):
        page.locator("input[name=cut]").press("ArrowLeft")
    rows = pd.read_csv(run.folder / "predictions.csv").query("model == 'logistic'")
    alarm, positive = rows.probability_no >= 0.3, rows.actual == "no"
    tp, fp, fn = (alarm & positive).sum(), (alarm & ~positive).sum(), (~alarm & positive).sum()
    expected = {"cut": 0.3, "tp": tp, "fp": fp, "fn": fn, "tn": 200 - tp - fp - fn}
    expected |= {"precision": tp / (tp + fp), "recall": tp / (tp + fn), "cost": (fp + 5 * fn) / 200}
    shown = {name: float(page.locator(f"output[name={name}]").inner_text()) for name in expected}
    assert shown == pytest.approx(expected, abs=0.0006)

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert noise == []

    plain = browser.new_context(java_script_enabled=False, color_scheme="dark").new_page()
    plain.goto(address)
    assert plain.locator(".leaderboard tbody tr:visible").count() == 5
    assert (
        plain.locator("figure svg:visible").count() == 5
        and not plain.locator(".slider").is_visible()
    )
