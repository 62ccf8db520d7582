"""`pairlab label --review` in a real browser."""

import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import pairlab
from tests.browser import needs_browser
from tests.helpers import ROOT, as_flags, command, write_csv
from tests.serving.review.sheets import WORDS, labels, truth, write_sheet

pytestmark = needs_browser

SCRIPT = "</script><img src=x onerror='window.ran = 1'>"
CHINESE, ARABIC = "房间很干净，服务也好。", "هل المتجر مفتوح اليوم؟"


@pytest.fixture
def flags(model_flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_sheet(Path("in.csv"))
    return model_flags | {"input_file": "in.csv", "output_file": "out.csv", "review": True}


def press(page, *keys):
    """Press keys that lead to another row, and return the text of the one before."""
    text, heading = page.text_content(".text"), page.text_content(".heading")
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator(".heading")).not_to_have_text(heading)
    return text


def test_rows_are_labelled_skipped_and_undone_by_keyboard(reviewing, flags):
    before = labels("in.csv")
    with reviewing(partial(command, "label", **flags)) as page:
        suggested = press(page, "Enter")
        expect(page.locator(".heading")).to_contain_text("Audit row")
        expect(page.locator("#choices .default")).to_have_count(0)
        undone = press(page, "1")
        press(page, "ArrowLeft")
        assert press(page, "3") == undone
        skipped = press(page, "ArrowRight")
        new = press(page, *"wine 2", "Enter")
        found = press(page, *"ROO", "Enter")
        expect(page.locator("#saved")).to_contain_text("Saved: room")
        expect(page.locator("#counts tr").last).to_have_text("wine 21")

        page.keyboard.press("[")
        expect(page.locator(".items button").first).to_have_text(f"{found}room")
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        expect(page.locator(".text")).to_have_text(new)
        page.keyboard.press("ArrowRight")  # it keeps its label
        expect(page.locator(".items button")).to_have_count(4)
        page.get_by_role("button", name=new).click()
        expect(page.locator("#choices .default bdi")).to_have_text("wine 2")
        page.keyboard.press("Enter")  # and so it does here
        expect(page.locator(".items button")).to_have_count(4)
    given = {suggested: truth(suggested), undone: "staff", skipped: "?", new: "wine 2", found: "room"}
    assert labels("out.csv") == before | given
    assert sorted(path.name for path in Path().iterdir()) == ["in.csv", "out.csv", "out.csv.review.sqlite"]


def test_a_start_without_labels_in_a_narrow_window_keeps_any_text_as_text(reviewing, flags):
    names = {SCRIPT: SCRIPT, CHINESE: "好评", ARABIC: "سؤال", "long" * 300: "=1+1"}
    write_csv(Path("in.csv"), [("text",), *((text,) for text in names)])
    with reviewing(partial(command, "label", **flags)) as page:
        page.set_viewport_size({"width": 320, "height": 600})
        for count in range(1, 5):
            text = page.text_content(".text")
            assert page.locator(".text:dir(rtl)").count() == (text == ARABIC)
            page.keyboard.press("/")
            page.keyboard.insert_text(names[text])
            assert page.evaluate("document.documentElement.scrollWidth") <= 320
            page.keyboard.press("Enter")
            expect(page.locator("#counts tr")).to_have_count(count)
        expect(page.locator("#view")).to_contain_text("Nothing is left")
        page.get_by_role("button", name="Answered").click()
        expect(page.locator(".items")).to_contain_text(SCRIPT)
        assert page.locator("img").count() == 0
    assert labels("out.csv") == names


def test_tags_are_ticked_and_come_back_in_a_data_frame(reviewing, flags):
    frame = pd.read_csv(flags.pop("input_file")).set_axis(range(100, 148))
    with reviewing(partial(pairlab.label, frame, problem_type="multi_label_classification", **flags)) as page:
        expect(page.locator("#choices")).to_contain_text("%")
        expect(page.locator("[aria-pressed=true], .default")).to_have_count(0)
        untagged = press(page, "Enter", "0")
        tagged = press(page, "1", "2", "3", "2", *"wine", "Enter", "Enter")
    found = page.outcome.result().set_index("text").loc[tagged]
    assert found["label"] == labels("out.csv")[tagged] == "food; staff; wine"
    assert found["final_label"] == ["food", "staff", "wine"]
    assert labels("out.csv")[untagged] == "[]"
    assert frame["label"].count() == 12


@pytest.mark.exhaustive
def test_a_second_tab_overwrites_nothing_and_a_bad_sheet_stops_nothing(reviewing, flags):
    with reviewing(partial(command, "label", **flags)) as page:
        other = page.context.new_page()
        other.goto(page.url)
        expect(other.locator(".text")).to_have_text(page.text_content(".text"))
        first = press(page, "1")
        other.keyboard.press("2")
        expect(other.locator("#problem")).to_contain_text("Not saved")
        expect(other.locator("[aria-pressed=true] bdi")).to_have_text("food")

        Path("in.csv").rename("away.csv")
        expect(page.locator("#problem")).to_contain_text("in.csv")
        second = press(page, "3")
        Path("away.csv").rename("in.csv")
    assert labels("out.csv").items() >= {first: "food", second: "staff"}.items()


def test_only_the_page_with_the_secret_reads_and_answers(reviewing, flags):
    with reviewing(partial(command, "label", **flags)) as page:
        address, secret = page.url.split("#")

        def send(path, headers, data=None):
            return page.request.fetch(address + path, method="POST" if data else "GET", headers=headers, data=data)

        right = {"authorization": f"Bearer {secret}"}
        change = {"key": send("state", right).json()["card"]["key"], "before": None, "answer": ["x"]}
        foreign = right | {"origin": "http://localhost:1"}
        for headers in ({}, {"authorization": "Bearer é"}, foreign):
            for path, data in (("state", None), ("list?name=Next", None), ("answer", change), ("finish", change)):
                assert send(path, headers, data).status == 403
        assert send("answer", right, change | {"key": "none"}).status == 409
        assert send("answer", right, change | {"answer": 1}).status == 422
        shell = send("", {})
        assert secret not in shell.text()
        assert "default-src 'none'" in shell.headers["content-security-policy"]
        assert shell.headers["x-frame-options"] == "DENY"
    assert labels("out.csv") == labels("in.csv")


@pytest.mark.slow
@pytest.mark.exhaustive
def test_a_kill_loses_nothing(browser, reviewing, flags, tmp_path):
    given, page = labels("in.csv"), browser.new_page()
    words = [sys.executable, ROOT / "run_label.py", *as_flags(flags)]
    environment = os.environ | {"BROWSER": "true", "HF_HOME": str(tmp_path / "home")}
    with subprocess.Popen(words, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            page.goto(next(found[1] for line in process.stderr if (found := re.search("page is at (.+)", line))))
            given |= {press(page, str(number)): name for number, name in enumerate(WORDS, 1)}
        finally:
            process.kill()
    page.keyboard.press("1")
    expect(page.locator("#problem")).to_contain_text("The command has stopped")
    expect(page.locator("#saved")).to_be_empty()

    with reviewing(partial(command, "label", **flags)) as page:
        expect(page.locator("#sentences")).to_contain_text("15 of 48 rows")
    assert labels("out.csv") == given
