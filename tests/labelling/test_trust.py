"""Audit rows, unfamiliar rows and the cold start, through `pairlab label` and its model."""

import math
import re

import pandas as pd
import pytest

import pairlab
from data_utils.tags import MULTI_LABEL
from pairlab import PairlabError
from pairlab.parsing import as_words
from recipes.fewshot import person
from tests.helpers import command, table
from tests.labelling.test_label import WORDS

STRAY = "late train ticket"


@pytest.fixture(scope="module")
def flags(tiny, tmp_path_factory):
    return {"model_name_or_path": tiny.bert, "vector_cache_dir": tmp_path_factory.mktemp("cache"), "use_cpu": True}


def sheet_of(rows, strays=0):
    """Texts whose words give away their class, of which the first 30 are labelled, and the true classes."""
    truth = pd.Series(list(WORDS) * (rows // 3) + [""] * strays)
    texts = [f"{WORDS.get(name, STRAY)} number {number}" for number, name in enumerate(truth)]
    return pd.DataFrame({"text": texts, "label": truth.where(truth.index < 30, "")}), truth


def label_next(found, truth, count):
    chosen = found["label_next"].nsmallest(count).index
    return found.assign(label=found["label"].mask(found.index.isin(chosen), truth))


def audited(found):
    return int(re.search(r"from (\d+) audit rows", found.attrs["summary"])[1])


def test_rows_are_accepted_once_enough_audit_rows_are_right_in_any_order_of_the_sheet(flags):
    sheet, truth = sheet_of(450)
    first = pairlab.label(sheet, target_precision=0.9, **flags)
    assert list(first.sort_values("label_next")["audit"][:6]) == [False, True] * 3
    assert not first["accept"].any()
    edited = label_next(first, truth, 90)
    second = pairlab.label(edited, target_precision=0.9, **flags)
    assert second["accept"].sum() > 250
    assert (second["final_label"] == truth)[second["accept"]].all()
    assert "33% (" in second.attrs["summary"]
    assert audited(pairlab.label(edited.sample(frac=1, random_state=0), **flags)) == audited(second) >= 45
    assert audited(pairlab.label(edited.drop(columns="audit"), **flags)) == audited(second)


def test_the_audit_survives_gaps_formulas_and_new_rows(flags):
    sheet, truth = sheet_of(300)
    first = pairlab.label(sheet, **flags)
    edited = label_next(first, truth, 100)
    gap = edited.index[edited["label_next"] == 4]
    edited.loc[gap, "label"] = ""
    found = pairlab.label(edited, **flags)
    assert f"1 audit row has no label (row {gap[0] + 2})" in found.attrs["summary"]
    as_formulas = edited.assign(audit=edited["audit"].map({True: "=TRUE()", False: "=FALSE()"}))
    assert audited(pairlab.label(as_formulas, **flags)) == audited(found) >= 50

    longer, truth = sheet_of(360)
    grown = pairlab.label(pd.concat([found, longer[300:]]), **flags)
    assert "do not count yet" in grown.attrs["summary"]
    assert audited(pairlab.label(label_next(grown, truth, 40), **flags)) > audited(found)


def test_a_class_that_only_an_audit_row_has_brought_counts_as_missed(flags):
    sheet, truth = sheet_of(300)
    first = pairlab.label(sheet, **flags)
    edited = label_next(first, truth, 60)
    new = edited.index[edited["audit"] & (edited["label_next"] <= 60)][:15]
    edited.loc[new, "label"] = edited["text"][new] + " too"  # a name that gives the row away
    value = int(re.search(r"accuracy: (\d+)%", pairlab.label(edited, **flags).attrs["summary"])[1])
    assert value < 60


def test_audit_rows_marked_unsure_count_against_accepting(flags):
    sheet, truth = sheet_of(450)
    edited = label_next(pairlab.label(sheet, **flags), truth, 140)
    unsure = edited.index[edited["audit"] & (edited["label_next"] <= 140)][::3]
    edited.loc[unsure, "label"] = "?"
    assert pairlab.label(edited, target_precision=0.9, **flags)["accept"].sum() == 0


def test_a_tag_that_only_one_row_has_does_not_lower_the_confidence_by_which_it_is_judged(flags):
    sheet, _ = sheet_of(60)
    sheet.loc[0, "label"] += "; " + sheet["text"][0]  # a name that gives the row away
    _, found = person.label(sheet, as_words(flags | {"problem_type": MULTI_LABEL}), seed=0)
    probabilities = found.records[0]["probabilities"]
    others = [probabilities[tag] if tag in found.records[0]["prediction"] else 1 - probabilities[tag] for tag in WORDS]
    assert found.audit.wrong[0]
    assert found.audit.confidence[0] == pytest.approx(math.prod(others))


def test_labels_that_were_not_drawn_at_random_promise_nothing(flags):
    sheet, truth = sheet_of(450)
    found = pairlab.label(sheet.assign(label=truth.where(truth.index < 200, "")), **flags)
    assert "Expected accuracy" not in found.attrs["summary"]
    assert not found["accept"].any()


def test_audit_rows_that_fit_no_class_lower_the_estimate(flags):
    sheet, truth = sheet_of(300, strays=100)
    found = pairlab.label(label_next(pairlab.label(sheet, **flags), truth, 160), **flags)
    value, low = map(int, re.search(r"accuracy: (\d+)% \(95% interval (\d+)%", found.attrs["summary"]).groups())
    true = 100 * (found["final_label"] == truth)[found["label_source"] == "model"].mean()
    assert low <= true < 75
    assert abs(value - true) < 15
    assert not found["accept"][truth == ""].any()


@pytest.fixture(scope="module")
def with_strays(flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("strays") / "model"
    sheet, _ = sheet_of(120, strays=12)
    return pairlab.label(sheet, output_dir=folder, **flags), folder


def test_unfamiliar_rows_are_marked_doubted_counted_and_shown_first(with_strays):
    found, _ = with_strays
    assert found["unfamiliar"][120:].mean() > 0.7
    assert found["unfamiliar"][:120].mean() < 0.2
    assert found["confidence"][found["unfamiliar"]].max() <= 0.4
    assert found["label_next"][120:].min() <= 5
    assert f"{found['unfamiliar'].sum()} rows are unfamiliar" in found.attrs["summary"]


@pytest.mark.parametrize("form", ["run", "ensemble", pytest.param("onnx", marks=pytest.mark.slow)])
def test_the_saved_model_marks_the_same_rows(with_strays, tmp_path, form):
    found, folder = with_strays
    if form == "onnx":
        command("export", model_name_or_path=folder, output_dir=tmp_path / "onnx")
    model = pairlab.load({"run": folder, "ensemble": [folder, folder], "onnx": tmp_path / "onnx"}[form])
    answers = model.predict_table(found[["text"]][30:], review_below=0.1)
    assert list(answers["unfamiliar"]) == list(answers["review"]) == list(found["unfamiliar"][30:])
    assert list(answers["score"]) == pytest.approx(list(found["confidence"][30:]), abs=1e-3)
    assert model.predict([""])[0]["unfamiliar"] is None


def test_descriptions_alone_label_a_sheet_and_claim_nothing(flags, tmp_path):
    sheet, truth = sheet_of(90)
    sheet = sheet[["text"]].assign(country=["fr", "de", None] * 30)
    found = pairlab.label(sheet, classes=WORDS, output_dir=tmp_path / "model", **flags)
    assert list(found["final_label"]) == list(truth)
    assert set(found["label_source"]) == {"model"}
    assert "%" not in found.attrs["summary"].replace("95% precision", "")
    assert "cv_accuracy" not in (tmp_path / "model/all_results.json").read_text()
    assert pairlab.load(tmp_path / "model").predict(["clean bed"])[0]["prediction"] == "room"
    found.loc[0, "label"] = "Food"
    again = pairlab.label(found, classes=WORDS, **flags)
    assert list(again["final_label"].str.lower()) == list(truth)


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_a_sheet_without_labels_gets_topics_and_goes_on_from_there(flags, tmp_path, suffix):
    sheet, truth = sheet_of(60)
    first, second = tmp_path / f"first.{suffix}", tmp_path / "second.csv"
    sheet[["text"]].to_csv(tmp_path / "in.csv", index=False)
    command("label", input_file=tmp_path / "in.csv", output_file=first, **flags)
    found = pd.DataFrame(table(first))
    assert list(found) == ["text", "label", "label_next", "audit", "topic"]
    assert (truth.groupby(found["topic"]).nunique() == 1).all()
    assert "soup" in found["topic"][0]
    batch = found["label_next"].astype(int).nsmallest(12).index
    assert set(truth[batch]) == set(WORDS)

    found.loc[batch, "label"] = truth
    found.to_csv(tmp_path / "edited.csv", index=False)
    command("label", input_file=tmp_path / "edited.csv", output_file=second, **flags)
    assert (truth == [row["final_label"] for row in table(second)]).mean() > 0.9
    assert "topic" not in table(second)[0]


@pytest.mark.parametrize("name", ["accept", "topic", "audit"])
def test_a_user_s_own_column_with_one_of_our_names_is_kept(flags, name):
    sheet, _ = sheet_of(45)
    older = pairlab.label(sheet, **flags).drop(columns=["unfamiliar", "audit", "accept"])
    own = [True, False, False] * 15
    found = pairlab.label(pairlab.label(older.assign(**{name: own}), **flags), **flags)
    assert list(found[name]) == own


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"classes": ["food"]}, "at least two"),
        ({"classes": ["food", "=a bed"]}, "a name is empty"),
        ({"target_precision": 95}, "--target_precision must be"),
        ({"output_dir": "model"}, "no model to save"),
    ],
)
def test_a_cold_start_that_cannot_work_gets_a_message(flags, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PairlabError, match=message):
        pairlab.label(sheet_of(30)[0][["text"]], **flags, **options)
