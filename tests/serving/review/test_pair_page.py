"""`pairlab mine --review`: in a real browser, and what it keeps."""

import re
from functools import partial
from pathlib import Path

import pytest
from playwright.sync_api import expect

import pairlab
from data_utils.inputs import InputArguments, OutputArguments
from pairlab import PairlabError
from pairlab.duplicates.arguments import DuplicateSettings, MineArguments
from pairlab.duplicates.inputs import read_inputs
from pairlab.duplicates.mining import Miner
from pairlab.serving.review.pairs import PairWork
from tests.browser import needs_browser
from tests.helpers import command, table, write_csv

SCRIPT = "<img src=x onerror='window.ran = 1'>"
HEADER = ("id", "name", "town")
ROWS = [
    ("a", "Golden Dragon Restaurant", "Leeds"),
    ("b", "golden dragon restaurant", "Leeds"),
    ("c", "Golden Dragon  Restaurant", "Leeds"),
    ("d", f"Blue Moon Bakery {SCRIPT}", "York"),
    ("e", "Blue Moon Bakers", "York"),
    ("f", "老王牛肉面馆", "北京"),
    ("g", "老李牛肉面馆", "北京"),
    ("h", "مطعم النور الجديد", "دبي"),
    ("i", "مطعم النور", "دبي"),
]
COLUMNS = {"text_columns": ["name", "town"], "id_column": "id"}


@pytest.fixture
def flags(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_csv(Path("in.csv"), [HEADER, *ROWS])
    return COLUMNS | {"bi_model_name_or_path": tiny.bert, "max_vetoed": 0, "output_file": "out.csv"}


@pytest.fixture
def start(tiny, flags):
    """Do what the command does before it opens the page. To drop the result is as good as a kill."""

    def start(**more):
        source = InputArguments("in.csv", COLUMNS["text_columns"])
        args = MineArguments(bi_model_name_or_path=tiny.bert, id_column="id", **more)
        miner = Miner(read_inputs(source, args, DuplicateSettings(max_vetoed=0)))
        work = PairWork(miner, source, OutputArguments("out.csv"))
        work.refit()
        work.update()
        return work

    return start


def judge(work, ids, verdict):
    work.update()
    work.save("-".join(str("abcdefghi".index(one)) for one in ids), verdict and [verdict])
    work.update()


def verdicts(flags, **more):
    """Run the command without the page, and return the verdicts that have decided pairs."""
    command("mine", input_file="in.csv", **flags, **more)
    pairs = [pair for pair in table("out_pairs.csv") if pair["decided_by"] == "verdict"]
    return {pair["id_1"] + pair["id_2"]: pair["duplicate"].lower() == "true" for pair in pairs}


def press(page, key):
    """Press a key that leads on from a pair, and return its ids."""
    heading = page.text_content(".heading")
    page.keyboard.press(key)
    expect(page.locator(".heading", has_text=heading)).to_have_count(0)
    _, first, _, second, *_ = heading.split()
    return first, second


@needs_browser
def test_pairs_are_judged_skipped_and_undone_by_keyboard(reviewing, flags):
    with reviewing(partial(command, "mine", input_file="in.csv", review=True, **flags)) as page:
        expect(page.locator(".fields th bdi")).to_have_text(["name", "town"])
        assert float(page.text_content(".fields th small"))
        undone = press(page, "y")
        press(page, "ArrowLeft")
        assert press(page, "n") == undone
        skipped = press(page, "ArrowRight")
        same = press(page, "y")
    written = {(row["id_1"], row["id_2"]): row["verdict"] for row in table("out_review.csv")}
    assert written == {undone: "no", skipped: "?", same: "yes"}
    assert verdicts(flags) == {"".join(undone): False, "".join(same): True}


@needs_browser
def test_a_group_is_split_and_differences_are_marked_as_text(reviewing, flags):
    write_csv(Path("out_review.csv"), [("id_1", "id_2", "verdict"), *((*ids, "yes") for ids in ("de", "fg", "hi"))])
    with reviewing(partial(pairlab.mine, "in.csv", review=True, **flags)) as page:
        page.set_viewport_size({"width": 320, "height": 600})
        page.get_by_role("button", name="Answered").click()
        for text, marks in (("老王", ["王", "李"]), ("مطعم", ["الجديد"]), (SCRIPT, None)):
            page.locator(".items button", has_text=text).click()
            expect(page.locator(".fields")).to_contain_text(text)
            assert marks in (None, page.locator("mark").all_text_contents())
            assert page.locator("td:dir(rtl)").count() == (4 if text == "مطعم" else 0)
            assert page.evaluate("document.documentElement.scrollWidth") <= 320
            page.keyboard.press("Escape")
        page.get_by_role("button", name="Grouped").click()
        page.locator(".items button", has_text="c: Golden").click()
        expect(page.locator(".heading")).to_contain_text("and c duplicates")
        page.keyboard.press("n")
        expect(page.locator("#saved")).to_contain_text("Saved: no")
        expect(page.locator(".items button", has_text="c: Golden").filter(has_text=re.compile("no$"))).to_have_count(0)
    groups = page.outcome.result().set_index("id")["canonical_id"]
    assert groups["a"] != groups["c"]
    assert groups["d"] == groups["e"]


def test_page_and_sheets_follow_each_other_after_kills(start, flags):
    judge(start(), "de", "yes")
    judge(start(), "fg", "yes")
    assert verdicts(flags) == {"de": True, "fg": True}

    rows = table("out_review_2.csv")
    for row in rows:
        row["verdict"] = "no" if row["id_1"] + row["id_2"] == "fg" else row["verdict"]
    write_csv(Path("out_review_2.csv"), [list(rows[0]), *(row.values() for row in rows)])
    Path("out_review.csv").unlink()  # the newest sheet holds all
    work = start()
    assert work.card("5-6").answer == ["no"]
    judge(work, "hi", "yes")
    assert verdicts(flags) == {"de": True, "fg": False, "hi": True}

    judge(work, "de", None)  # this page has stayed open
    judge(work, "hi", "no")
    assert verdicts(flags) == {"fg": False, "hi": False}


def test_a_verdict_that_contradicts_the_others_is_refused(start, flags):
    work = start()
    judge(work, "ad", "yes")
    judge(work, "de", "yes")
    with pytest.raises(PairlabError, match="no to a and e, but yes along a - d - e"):
        judge(work, "ae", "no")
    with pytest.raises(PairlabError, match="yes or no"):
        judge(work, "ae", "perhaps")
    assert [work.card(key) for key in ("1-1", "2-1", "0-99", "x", "00-1")] == [None] * 5
    assert verdicts(flags) == {"ad": True, "de": True}


def test_an_index_keeps_no_verdict_that_was_undone(start, flags):
    write_csv(Path("old.csv"), [HEADER, *((f"old {id}", *fields) for id, *fields in ROWS)])
    work = start(against_file="old.csv", index_dir="index")
    assert work.item("3-3", "Grouped").group.startswith("old d")
    judge(work, "dd", "no")
    judge(work, "ee", "no")
    work.refit()
    judge(work, "dd", None)
    assert verdicts(flags, against_file="old.csv", index_dir="index") == {"eold e": False}
