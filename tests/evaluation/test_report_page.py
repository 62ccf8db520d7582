"""The report's page in a real browser."""

import shutil
import subprocess

import pytest
from playwright.sync_api import sync_playwright

from tests.browser import BROWSER, needs_browser
from tests.helpers import report, write_run

pytestmark = needs_browser

SCRIPT = "</script><script>window.ran = 1</script><img src=x onerror='window.ran = 1'><!--"
CHINESE, ARABIC = "房间很干净，服务也好。", "هل المتجر مفتوح اليوم؟ 123"
GOOD, BAD = "好评 $x$", "<script>window.ran = 1</script>"
ROWS = [(SCRIPT, BAD, 0.95), (CHINESE, GOOD, 0.2), (ARABIC, BAD, 0.6), ("right", GOOD, 0.7), ("also right", BAD, 0.1)]


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    for seed, rows in enumerate((ROWS, [(text, label, 1 - p) for text, label, p in ROWS])):
        records = [
            {"id": str(n + 8), "texts": [text, "other"], "label": label, "prediction": GOOD if p > 0.5 else BAD}
            | {"probabilities": {GOOD: p, BAD: 1 - p}}
            for n, (text, label, p) in enumerate(rows)
        ]
        run = write_run(folder / f"<b>模型-seed{seed}", records, seed, positive=GOOD)
        (run / "training_log.json").write_text(
            '[{"step": 1, "loss": 1.0}, {"step": 2, "loss": 0.5, "eval_loss": null}]'
        )
    write_run(folder / "scorer", [(n, n + (-1) ** n * n / 100) for n in range(60)], task="stsb")
    report(folder / "report", [folder])
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER), (folder / "report/report.html").as_uri()


@pytest.fixture
def page(opened):
    browser, url = opened
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda request: request.url.startswith((url, "data:")) or problems.append(request.url))
    page.goto(url)
    yield page
    assert not problems and page.evaluate("window.ran") is None
    page.close()


def column(page, number, task=1):
    return page.locator(f"#task-{task} .errors tbody td:nth-child({number})").all_inner_texts()


def test_users_text_stays_text(page):
    assert column(page, 2) == [SCRIPT, CHINESE, ARABIC]
    assert page.locator(".confusion th[scope=row]").all_inner_texts()[:2] == [BAD, GOOD]
    assert page.locator(".figures td").first.inner_text() == "<b>模型"
    assert page.locator("b, td img").count() == 0 and page.locator("script:not([type])").count() == 1


def test_arabic_runs_from_the_right(page):
    places = """cell => [0, cell.textContent.length - 5].map(place => {
        const range = new Range();
        range.setStart(cell.firstChild, place), range.setEnd(cell.firstChild, place + 1);
        return range.getBoundingClientRect().left;
    })"""
    cells = page.locator("#task-1 .errors td:nth-child(2)")
    (chinese_first, chinese_last), (arabic_first, arabic_last) = (cells.nth(n).evaluate(places) for n in (1, 2))
    assert chinese_first < chinese_last and arabic_first > arabic_last
    assert cells.nth(2).evaluate("cell => getComputedStyle(cell).direction") == "rtl"


def test_chinese_and_arabic_have_glyphs(page):
    if shutil.which("fc-list") and not all(
        subprocess.check_output(["fc-list", f":lang={one}"]) for one in ("zh", "ar")
    ):
        pytest.skip("this machine has no fonts for them")
    cells, pictures = page.locator("#task-1 .errors td:nth-child(2)"), set()
    for text in ("房", "间", "م", "ك"):  # without a font, each would be the same box
        cells.nth(1).evaluate("(cell, text) => { cell.textContent = text }", text)
        pictures.add(cells.nth(1).screenshot())
    assert len(pictures) == 4


def test_errors_can_be_filtered_and_sorted(page):
    errors = page.locator("#task-1 .errors")
    errors.get_by_role("button", name="confidence").click()
    assert column(page, 6) == ["0.600", "0.800", "0.950"]
    errors.get_by_role("button", name="id", exact=True).click()
    assert column(page, 1) == ["8", "9", "10"]
    errors.get_by_label("Kind").select_option("false positive")
    assert column(page, 2) == [SCRIPT, ARABIC]
    errors.get_by_label("Containing").fill("المتجر")
    assert column(page, 2) == [ARABIC] and errors.locator("output").inner_text() == "1 of 3 errors"
    errors.get_by_label("Containing").fill("")
    errors.get_by_label("Run").select_option("<b>模型, seed 1")
    assert column(page, 2) == ["also right"]


def test_scores_list_their_largest_misses_a_page_at_a_time(page):
    assert column(page, 1, task=2) == [str(n) for n in range(59, 34, -1)]
    page.locator("#task-2").get_by_role("button", name="Show more").click()
    page.locator("#task-2").get_by_label("Kind").select_option("too high")
    assert column(page, 1, task=2) == [str(n) for n in range(58, 0, -2)]


def test_every_chart_is_drawn_and_a_phone_needs_no_sideways_scrolling(page):
    captions = [text.split()[0] for text in page.locator("figcaption").all_inner_texts()]
    assert captions == ["Scores.", "Training", "Calibration", "Scores.", "Predicted"]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
