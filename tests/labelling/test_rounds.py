"""Labelling over several rounds: nothing that a user types is lost or ignored."""

import random
import shutil

import pandas as pd
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

import pairlab
from data_utils.formats.tables import Table
from data_utils.formats.writers import Output
from pairlab import PairlabError
from tests.helpers import command, table
from tests.libreoffice import needs_libreoffice, save_as

WORDS = {"+ve": "tasty soup", "Late, lost": "clean bed", "@staff": "kind waiter"}
CLASSES = list(WORDS)
ROWS = [
    {"key": f"k{row}", "text": f"{WORDS[CLASSES[row % 3]]} number {row % 21}", "topic": CLASSES[row % 3] * (row < 12)}
    for row in range(24)  # the last three repeat the texts of the first
]
OUR_COLUMNS = ["final_label", "label_source", "prediction", "confidence", "label_next", "suspect"]
OUR_COLUMNS += ["unfamiliar", "audit", "accept", "as_written"]


@pytest.fixture(scope="module")
def flags(tiny, tmp_path_factory):
    return {"model_name_or_path": tiny.bert, "vector_cache_dir": tmp_path_factory.mktemp("cache"), "use_cpu": True}


@pytest.fixture(scope="module")
def first_round(flags):
    return pairlab.label(pd.DataFrame(ROWS), **flags)


def save(path, rows):
    """Write rows as a person's program would, which leaves no note that pairlab wrote them."""
    scratch = path.with_name(f"scratch{path.suffix}")
    Output(scratch, Table("", list(rows[0]), iter(())), escape_formulas=False).write(list(row.values()) for row in rows)
    return scratch.replace(path)


def given(rows):
    return {row["key"]: row["final_label"] for row in rows if row["label_source"] == "given"}


def another(label):
    return CLASSES[(CLASSES.index(label) + 1) % 3]


def test_a_user_over_several_rounds(flags, tmp_path_factory):
    class User(RuleBasedStateMachine):
        """Edits the newest output, and knows which label each row should have."""

        @initialize(suffix=st.sampled_from([".csv", ".xlsx", ".tsv", ".jsonl", ".parquet"]))
        def begin(self, suffix):
            self.folder = tmp_path_factory.mktemp("user")
            self.files = [save(self.folder / f"0{suffix}", ROWS)]
            self.labels = {row["key"]: row["topic"] for row in ROWS if row["topic"]}
            self.next_round(suffix)

        def edit(self, rows):
            save(self.files[-1], rows)

        @rule(suffix=st.sampled_from([".csv", ".xlsx"]))
        def next_round(self, suffix):
            output = self.folder / f"{len(self.files)}{suffix}"
            command("label", input_file=self.files[-1], output_file=output, **flags)
            self.files.append(output)
            self.typed, self.deleted = set(), False
            rows = table(output)
            assert given(rows) == self.labels
            assert sorted((row["key"], row["text"]) for row in rows) == sorted((r["key"], r["text"]) for r in ROWS)
            assert set(rows[0]) > set(OUR_COLUMNS)
            (self.own_column,) = set(rows[0]) - {"key", "text", *OUR_COLUMNS}  # in a workbook, a restored one is last
            assert {row["key"]: row[self.own_column] for row in rows if row[self.own_column]} == self.labels

        @rule(place=st.integers(0, 23), column=st.sampled_from(["own", "final_label", "prediction", "label_source"]))
        def type_a_label(self, place, column):
            rows = table(self.files[-1])
            row = rows[place]
            column = self.own_column if column == "own" else column
            if column not in row or row["key"] in self.typed or "final_label" not in row:
                return
            label = row["final_label"] if column == "label_source" else another(row[column] or row["final_label"])
            row[column] = "given" if column == "label_source" else label
            self.labels[row["key"]] = label
            self.typed.add(row["key"])
            self.edit(rows)

        @rule(seed=st.integers(0, 9))
        def sort(self, seed):
            rows = table(self.files[-1])
            self.edit(random.Random(seed).sample(rows, len(rows)))

        @precondition(lambda self: not self.deleted)
        @rule(column=st.sampled_from(["own", *OUR_COLUMNS[:-1]]))
        def delete_a_column(self, column):
            if self.typed and column not in ("confidence", "label_next", "suspect"):
                return  # it may hold what was typed
            column = self.own_column if column == "own" else column
            self.edit([{name: cell for name, cell in row.items() if name != column} for row in table(self.files[-1])])
            self.deleted = True

        @precondition(lambda self: self.typed)
        @rule()
        def repeat_the_last_command(self):
            before = table(self.files[-1])
            kept = shutil.copy(self.files[-1], self.folder / "kept")
            try:
                command("label", input_file=self.files[-2], output_file=self.files[-1], **flags)
            except PairlabError:
                assert table(self.files[-1]) == before
            else:  # what was typed changes no label
                assert given(table(self.files[-1])) == self.labels
                shutil.copy(kept, self.files[-1])

        def teardown(self):
            if hasattr(self, "typed"):
                self.next_round(".csv")

    run_state_machine_as_test(User, settings=settings(max_examples=12, stateful_step_count=12))


def test_repeating_the_first_command_stops_at_typed_labels_and_keeps_typed_notes(flags, tmp_path):
    source, output = save(tmp_path / "in.csv", ROWS), tmp_path / "out.csv"
    files = {"input_file": source, "output_file": output}
    command("label", **files, **flags)
    save(source, [ROWS[0] | {"topic": "@staff"}, *ROWS[1:]])  # a label that is changed in the input is no obstacle
    command("label", **files, **flags)
    rows = table(output)
    assert rows[0]["final_label"] == "@staff"

    save(output, [row | {"note": "ask Jo"} for row in rows])
    command("label", **files, **flags)
    assert table(tmp_path / "out.backup-1.csv")[0]["note"] == "ask Jo"

    save(output, [*rows[:15], *(row | {"topic": "+ve"} for row in rows[15:])])
    with pytest.raises(PairlabError, match="out.csv has 9 labels of yours that .*in.csv lacks"):
        command("label", **files, **flags)


def test_two_labels_for_one_row_are_named(first_round, flags):
    edited = first_round.copy()
    edited.loc[13, ["topic", "final_label"]] = ["+ve", "other"]
    with pytest.raises(PairlabError, match="row 15: your own column has '\\+ve' and final_label has 'other'"):
        pairlab.label(edited, **flags)


def test_a_label_can_be_taken_back_and_a_placeholder_overwritten(first_round, flags):
    edited = first_round.copy()
    edited.loc[0, "topic"] = ""
    edited.loc[13, ["topic", "final_label"]] = ["?", "other"]
    found = pairlab.label(edited, **flags)
    assert found.loc[0, "label_source"] == "model"
    assert list(found.loc[13, ["topic", "final_label", "label_source"]]) == ["other", "other", "given"]


@pytest.mark.parametrize("columns", [["topic"], ["topic", "final_label"], ["final_label"], ["topic", *OUR_COLUMNS[:3]]])
def test_renaming_a_class_labels_no_further_row(first_round, flags, columns):
    found = pairlab.label(first_round.replace(dict.fromkeys(columns, {"+ve": "food"})), **flags)
    assert list(found["topic"]) == [row["topic"].replace("+ve", "food") for row in ROWS]


def test_all_classes_can_be_renamed_at_once(first_round, flags):
    found = pairlab.label(first_round.assign(topic=first_round["topic"].str[1:]), **flags)
    assert set(found["final_label"]) == {"ve", "ate, lost", "staff"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sheet: sheet.assign(more=[""] * 22 + CLASSES[:2]), "both 'topic' and 'more' hold labels"),
        (lambda sheet: sheet.rename(columns={"final_label": "Our label"}), "both 'topic' and 'Our label'"),
        (
            lambda sheet: sheet.assign(final_label=["", *sheet["final_label"][1:]]),
            "row 2: final_label has been emptied",
        ),
        (lambda sheet: sheet.assign(label_source="model"), "row 2: label_source says model"),
    ],
)
def test_an_edit_that_cannot_count_is_named(first_round, flags, change, message):
    with pytest.raises(PairlabError, match=message):
        pairlab.label(change(first_round), **flags)


def test_the_next_round_reads_the_same_text_columns(flags, tmp_path):
    sheet = pd.DataFrame(ROWS).assign(reply=[f"We have filed it as {CLASSES[row % 3]} {row}" for row in range(24)])
    first = pairlab.label(sheet, text_columns=["text"], **flags)
    second = pairlab.label(first, output_dir=tmp_path / "model", **flags)
    pd.testing.assert_frame_equal(second, first)
    assert pairlab.load(tmp_path / "model").predict(sheet[["text"]][:1])[0]["prediction"] == "+ve"


def test_without_the_record_an_edit_counts_where_it_is_clear_and_is_named_where_not(first_round, flags):
    edited = first_round.drop(columns="as_written")
    edited.loc[13, "final_label"] = corrected = another(edited.loc[13, "prediction"])
    edited.loc[14, "prediction"] = "other"
    found = pairlab.label(edited, **flags)
    assert list(found["topic"][12:16]) == ["", corrected, "other", ""]
    with pytest.raises(PairlabError, match="neither prediction nor as_written"):
        pairlab.label(edited.drop(columns="prediction"), **flags)
    edited.loc[0, "final_label"] = "other"
    with pytest.raises(PairlabError, match="row 2: your own column has '\\+ve' and final_label has 'other'"):
        pairlab.label(edited, **flags)


def test_own_columns_with_our_names_survive_each_round(flags):
    sheet = pd.DataFrame(ROWS).assign(prediction="theirs", confidence=range(24))
    edited = pairlab.label(sheet, **flags).drop(columns="pairlab_confidence")
    edited.loc[13, "pairlab_prediction"] = "other"
    found = pairlab.label(edited, **flags)
    pd.testing.assert_frame_equal(found[["prediction", "confidence"]], sheet[["prediction", "confidence"]])
    assert found.loc[13, "topic"] == "other"


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("form", ["cell", "columns"])
def test_tags_go_through_a_second_round(flags, tmp_path, form, suffix):
    rows = []
    for number, row in enumerate(ROWS):
        marks = {"odd": number % 2, "third": int(number % 3 == 0), "any": 1}
        own = {"tags": "; ".join(name for name in marks if marks[name])} if form == "cell" else marks
        rows.append({"text": row["text"], **(own if number < 12 else dict.fromkeys(own, ""))})
    output = tmp_path / f"out{suffix}"
    command("label", input_file=save(tmp_path / "in.csv", rows), output_file=output, **flags)
    edited = table(output)
    edited[13] |= {"final_label": "new; odd"} if form == "cell" else {"third": "x"}
    found = pairlab.label(save(output, edited), **flags)
    assert list(found.index[found["label_source"] == "given"]) == [*range(12), 13]
    assert found.loc[13, "final_label"] == (["new", "odd"] if form == "cell" else ["third"])


def test_classes_that_are_named_like_columns_do_not_pass_for_the_header(flags, tmp_path):
    names = {"+ve": "comment", "Late, lost": "review", "@staff": "text", "": ""}
    rows = [{"id": row["key"], "opinion": f"such a {row['text']}", "kind": names[row["topic"]]} for row in ROWS]
    output = tmp_path / "out.csv"
    command("label", input_file=save(tmp_path / "in.csv", rows), output_file=output, **flags)
    header, *lines = output.read_text().splitlines()
    output.write_text("\n".join([f"{header},,", *(f"{line},a note,another" for line in lines)]))
    assert list(pairlab.label(output, **flags)["kind"]) == [row["kind"] for row in rows]


@needs_libreoffice
@pytest.mark.slow
@pytest.mark.parametrize(
    ("written", "saved"), [("csv", "csv"), ("csv", "xlsx"), ("xlsx", "xlsx"), ("xlsx", "csv"), ("xlsx", "ods")]
)
def test_a_round_goes_on_after_libreoffice_has_saved_the_sheet(flags, tmp_path, written, saved):
    texts = ['=1+1 "soup"', "two\nlines", "@shop 好吃", "a_x000D_b", "'quoted'", "-- dashes"]
    rows = [row | {"text": f"{texts[number % 6]} {row['text']}"} for number, row in enumerate(ROWS)]
    output = tmp_path / f"out.{written}"
    command("label", input_file=save(tmp_path / "in.jsonl", rows), output_file=output, **flags)
    resaved = save_as(output, saved, tmp_path / "saved")
    found = pairlab.label(resaved, **flags)
    before = table(output)
    assert given(found.to_dict("records")) == given(before)
    assert list(found["final_label"]) == [row["final_label"] for row in before]
    assert list(found["text"]) == [row["text"] for row in rows]
