"""Each answer lands on its own row, however untidy the table is."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl import Workbook

import pairlab
from pairlab.runs.files import read_predictions
from tests.helpers import command, table, write_csv

WORDS = {"food": "tasty soup", "room": "clean bed", "staff": "kind waiter"}
TOPICS = list(WORDS) * 6
ROWS = [[f"k{row}", f"{WORDS[topic]} number {row % 15}", topic * (row < 9)] for row, topic in enumerate(TOPICS)]
ROWS += [["k18", "", "food"], ["k19", "", ""]]  # k15 to k17 repeat the texts of k0 to k2
HEADER = ["key", "text", "topic"]
BLANK = ["", "", ""]


@st.composite
def untidy_rows(draw):
    return draw(st.permutations([*ROWS, *[BLANK] * draw(st.integers(1, 3))]))


@pytest.fixture(scope="module")
def jobs(tiny, trained, tmp_path_factory):
    """For each command: its flags, and the function that does the same."""
    cache = tmp_path_factory.mktemp("cache")
    label = {"model_name_or_path": tiny.bert, "vector_cache_dir": cache, "use_cpu": True}
    mine = {"bi_model_name_or_path": tiny.bert, "min_score": 0.999, "max_vetoed": 0, "device": "cpu"}
    return {
        "label": (label, lambda rows: pairlab.label(rows, **label)),
        "mine": (mine, lambda rows: pairlab.mine(rows, **mine)),
        "predict": ({"model_name_or_path": trained("encoder")}, pairlab.load(trained("encoder"), "cpu").predict_table),
    }


def check_label(rows, _):
    for key, text, topic in ROWS:
        assert rows[key]["final_label"] == (topic or (TOPICS[int(key[1:])] if text else ""))
        assert rows[key]["label_source"] == ("given" if topic else "model" if text else "")


def check_mine(rows, _):
    groups = {}
    for key, row in rows.items():
        groups.setdefault(row["group"], set()).add(key)
    del groups[""]
    assert sorted(map(sorted, groups.values())) == [["k0", "k15"], ["k1", "k16"], ["k17", "k2"]]


def check_predict(rows, answer):
    alone = answer([text for _, text, _ in ROWS[:18]])["score"]
    assert [float(rows[key]["score"]) for key, _, _ in ROWS[:18]] == pytest.approx(list(alone), abs=2e-6)
    assert rows["k18"]["prediction"] == ""


CHECKS = {"label": check_label, "mine": check_mine, "predict": check_predict}


def check(name, jobs, rows, answered):
    """Compare with the input, of which blank rows at the end may be gone, and then check the answers."""
    assert [[row[column] for column in HEADER] for row in answered] == rows[: len(answered)]
    assert all(row == BLANK for row in rows[len(answered) :])
    CHECKS[name]({row["key"]: row for row in answered if row["key"]}, jobs[name][1])


@settings(max_examples=8)
@given(rows=untidy_rows(), title=st.booleans(), suffix=st.sampled_from([".csv", ".xlsx"]))
@pytest.mark.parametrize("name", CHECKS)
def test_by_command(jobs, tmp_path_factory, name, rows, title, suffix):
    folder = tmp_path_factory.mktemp(name)
    lines = [*[["Export of May", "", ""], BLANK][: 2 * title], HEADER, *rows]
    source, target = folder / f"in{suffix}", folder / "out.jsonl"
    if suffix == ".csv":
        write_csv(source, lines)
    else:
        book = Workbook()
        for line in lines:
            book.active.append([cell or None for cell in line])
        book.save(source)
    command(name, input_file=source, output_file=target, **jobs[name][0])
    check(name, jobs, rows, table(target))


@settings(max_examples=8)
@given(rows=untidy_rows(), index=st.sampled_from(["reversed", "repeated", "words", "levels"]))
@pytest.mark.parametrize("name", CHECKS)
def test_by_frame(jobs, name, rows, index):
    numbers = range(len(rows))
    indexes = {
        "reversed": numbers[::-1],
        "repeated": [number % 2 for number in numbers],
        "words": [f"r{7 * number % 5}" for number in numbers],
        "levels": pd.MultiIndex.from_tuples([divmod(number, 4)[::-1] for number in numbers]),
    }
    frame = pd.DataFrame([[cell or None for cell in row] for row in rows], indexes[index], HEADER)
    found = jobs[name][1](frame)
    pd.testing.assert_frame_equal(found[HEADER], frame)
    check(name, jobs, rows, found.astype(object).where(found.notna(), "").astype(str).to_dict("records"))


def test_the_id_of_a_test_row_counts_the_blank_rows_above_it(train, tmp_path):
    test = write_csv(tmp_path / "test.csv", [["text", "note"], ["good", ""], ["", ""], ["bad", ""]])
    records = read_predictions(train("encoder", tmp_path / "run", test_file=test), "test")
    assert [(record["id"], record["texts"]) for record in records] == [("0", ["good"]), ("2", ["bad"])]
