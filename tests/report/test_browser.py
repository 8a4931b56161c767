import json
import os
import shutil
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright
from sklearn.metrics import roc_curve
from support import leaderboard, save, table

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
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
    page.emulate_media(media="print")
    assert page.locator(".count:visible").inner_text() == "1 of 5 rows match “TREE”."
    page.emulate_media(media="screen")
    page.locator(".filter").first.fill("zz")
    assert page.locator(".count:visible").inner_text() == "None of 5 rows match “zz”."

    page.locator("select[name=model]").select_option("logistic")
    slider = page.get_by_role("slider", name="Threshold")
    while float(slider.get_attribute("aria-valuetext")) > 0.3:
        slider.press("ArrowLeft")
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


def test_the_slider_is_fine_enough_for_rare_positives_and_finds_the_cheapest(foldboard, browser):
    frame = table(20_000, signal=0.7, classes=0)
    frame["y"] = (frame.y.rank() > 19_920).astype(int)
    run = foldboard(
        *save(frame), "models=[logistic]", "split.folds=3", "threshold=tune", "metrics=[f1]"
    )
    foldboard("export", run.folder)
    rows, page = pd.read_csv(run.folder / "predictions.csv"), browser.new_page()
    page.goto((run.folder / "leaderboard.html").as_uri())

    def shown(name):
        return page.locator(f"output[name={name}]").inner_text()

    assert f"threshold {float(shown('cut')):.3g} on average" in run.out
    assert "20,000 held-out rows" in page.locator(".slider").inner_text()
    found = json.loads(page.locator(".slider script").text_content())["models"][0]["tp"]
    assert np.abs(np.diff(found)).max() <= 5
    page.locator("input[name=fn]").fill("500")
    page.get_by_role("button", name="cheapest").click()
    fpr, tpr, _ = roc_curve(rows.actual, rows.probability_1)
    least = (19_920 * fpr + 500 * 80 * (1 - tpr)).min() / 20_000
    assert float(shown("cost")) == pytest.approx(least, rel=0.01)
    page.locator("input[name=fn]").fill("-1")
    assert shown("cost") == "–" and page.get_by_role("alert").is_visible()


LONG = "a_model_with_a_very_long_name_that_goes_on_and_on_and_on_past_any_column"
# What is wrong with a page at its present width, in words.
LAYOUT_FAULTS = """
const faults = [], box = (node) => node.getBoundingClientRect();
for (const part of document.querySelectorAll("details")) part.open = true;
if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
for (const scroller of document.querySelectorAll(".scroll")) {
  const name = scroller.querySelector("tbody th"), corner = scroller.querySelector("thead .name");
  const scrolls = scroller.scrollWidth > scroller.clientWidth;
  if (scrolls && box(name).width > innerWidth * 0.42) faults.push(`${name.textContent} is wide`);
  if (scroller.matches(".changes") && box(name.parentNode.cells[2]).right > innerWidth) {
    faults.push("the judgement is off screen");
  }
  scroller.scrollLeft = 9999;
  if (Math.abs(box(name).left - box(corner).left) > 1) faults.push("a heading slides over names");
}
for (const figure of document.querySelectorAll("figure svg")) {
  const texts = [...figure.querySelectorAll("text")], outer = box(figure);
  texts.forEach((text, at) => {
    const a = box(text);
    if (a.left < outer.left - 1 || a.right > outer.right + 1 || a.top < outer.top - 1) {
      faults.push(`${text.textContent} is clipped`);
    }
    for (const b of texts.slice(at + 1).map(box)) {
      const across = Math.min(a.right, b.right) - Math.max(a.left, b.left);
      const down = Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top);
      if (across > 1 && down > 3) faults.push(`${text.textContent} is overprinted`);
    }
  });
}
return faults;
"""
SLIDER = """
const value = (name) => document.querySelector(`output[name=${name}]`).value;
const data = JSON.parse(document.querySelector(".slider script").textContent);
const model = data.models[document.querySelector("select").selectedIndex];
const at = document.querySelector("input[name=cut]").valueAsNumber;
return [value("cut") - model.cuts[at], value("tp") - model.tp[at], value("fp") - model.fp[at]];
"""


@pytest.fixture
def pages(foldboard):
    """A page of each kind, with long names and six-digit numbers."""
    prices = table(classes=0).assign(y=lambda rows: 400_000 + 90_000 * rows.y)
    words = [
        *save(prices.rename(columns={"a": LONG}), "p.csv"),
        "split.folds=3",
        "against=previous",
    ]
    words += ["models=[baseline,linear,knn]", f"+models.{LONG}={{base:knn,grid:{{p:[1,2]}}}}"]
    foldboard(*words)
    run = foldboard(*words, "models.knn.params.n_neighbors=60", "explain=true", "by=b").folder
    default = foldboard(*save(table()), "split.folds=3").folder / "leaderboard.html"
    return [default, run / "leaderboard.html", run / "comparison.html", run.parent / "history.html"]


def test_layout_and_back_in_chromium(pages, browser):
    page = browser.new_page()
    for width, file in product((390, 768, 1280), pages):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(file.as_uri())
        assert page.evaluate(f"() => {{{LAYOUT_FAULTS}}}") == [], (width, file.name)
    page.goto(pages[0].as_uri())
    assert page.locator(".leaderboard").evaluate("box => box.scrollWidth - box.clientWidth") == 0
    assert page.locator(".facts").bounding_box()["y"] < 400
    page.locator("select").select_option("knn")
    page.get_by_role("slider").fill("20")
    page.goto(pages[1].as_uri())
    page.go_back()
    page.wait_for_timeout(100)
    assert page.evaluate(f"() => {{{SLIDER}}}") == pytest.approx([0, 0, 0], abs=1e-3)
    page.goto(pages[1].as_uri())
    for name, file in (
        ("History", 3),
        ("comparison", 2),
        (pages[1].parent.name, 1),
        ("Comparison", 2),
    ):
        page.get_by_role("link", name=name, exact=True).first.click()
        assert page.url == pages[file].as_uri()


@pytest.mark.skipif(not FIREFOX, reason="Firefox is not on PATH")
def test_layout_and_back_in_firefox(pages, project):
    from marionette_driver.marionette import Marionette

    firefox = Marionette(bin=FIREFOX, headless=True, port=0, gecko_log=str(project / "gecko.log"))
    try:
        firefox.start_session()
        for width, file in product((390, 768, 1280), pages):
            # A window cannot be made as narrow as a phone, but a frame can.
            frame = f'<iframe src="{file.as_uri()}" width="{width}" height="800"></iframe>'
            (project / "frame.html").write_text(frame)
            firefox.navigate((project / "frame.html").as_uri())
            firefox.switch_to_frame(0)
            assert firefox.execute_script("return innerWidth") == width
            assert firefox.execute_script(LAYOUT_FAULTS) == [], (width, file.name)
        firefox.navigate(pages[0].as_uri())
        firefox.find_element("css selector", "option:nth-child(3)").click()
        firefox.find_element("css selector", "input[name=cut]").send_keys("20")
        firefox.navigate(pages[1].as_uri())
        firefox.go_back()
        assert firefox.execute_script(SLIDER) == pytest.approx([0, 0, 0], abs=1e-3)
    finally:
        firefox.cleanup()


def test_links_open_closed_sections_and_print_loses_no_column(foldboard, browser):
    Path("sets").mkdir()
    for number in range(24):
        table(40 + 30 * bool(number), seed=number).to_csv(f"sets/set{number}x.csv", index=False)
    words = ["data=sets/*.csv", "target=y", "models=[logistic,knn]", "split.folds=2"]
    run = foldboard(*words, "models.knn.params.n_neighbors=25", status=3)
    page = browser.new_page()
    page.goto((run.folder / "leaderboard.html").as_uri())
    page.get_by_role("link", name="set0x").first.click()
    page.get_by_role("link", name="failed", exact=True).click()
    assert "n_neighbors = 25" in page.locator(":target").inner_text()
    page.get_by_role("link", name="Back to all datasets").first.click()
    assert page.url.endswith("#overall-1")
    page.get_by_role("link", name="Method").click()
    assert page.get_by_text("Every model is scored on the same folds").is_visible()
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on PATH")
    page.pdf(path="page.pdf", format="A4", margin=dict.fromkeys(["left", "right"], "15mm"))
    text = subprocess.run(["pdftotext", "page.pdf", "-"], capture_output=True, text=True).stdout
    matrix, _, datasets = text.partition("Each dataset\n")
    assert all(f"set{number}x" in matrix for number in range(24))
    assert datasets.count("predict") >= 24 and "Nadeau" in datasets
