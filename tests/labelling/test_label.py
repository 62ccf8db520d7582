"""`pairlab label`, and `--model fewshot` where it differs from the other classifiers."""

import random

import pandas as pd
import pytest

import pairlab
from data_utils.languages import common_language
from pairlab import PairlabError
from pairlab.labelling.vectors import FrozenEncoder
from pairlab.runs.files import read_predictions
from pairlab.training import presets
from tests.helpers import SAMPLES, command, read_json, results, run, table, tagged_reviews
from tests.inference.test_export import files_with_paths

WORDS = {"food": "tasty soup", "room": "clean bed", "staff": "kind waiter"}
TOPICS = list(WORDS) * 30


@pytest.fixture
def sheet():
    """Ninety texts whose words give away their topic. Thirty have it filled in."""
    texts = [f"{WORDS[topic]} number {number}" for number, topic in enumerate(TOPICS)]
    return pd.DataFrame({"stars": 5, "text": texts, "topic": TOPICS[:30] + [None] * 60}, index=range(100, 190))


@pytest.fixture
def flags(tiny, tmp_path):
    return {"model_name_or_path": tiny.bert, "vector_cache_dir": tmp_path / "cache", "use_cpu": True}


def test_every_row_comes_back_with_a_label_and_a_wrong_one_is_marked(sheet, flags):
    sheet.loc[100, "topic"] = "room"
    sheet.loc[189, "text"] = None
    found = pairlab.label(sheet, **flags)
    pd.testing.assert_frame_equal(found[sheet.columns], sheet)
    assert list(found["final_label"][:-1]) == ["room", *TOPICS[1:-1]] and found.loc[189, "final_label"] is pd.NA
    assert list(found["label_source"][:-1]) == ["given"] * 30 + ["model"] * 59
    assert list(found.index[found["suspect"].fillna(False)]) == [100] and found.loc[100, "prediction"] == "food"
    assert sorted(found["label_next"].dropna()) == list(range(1, 60))
    assert "No accuracy can be promised yet" in found.attrs["summary"]
    assert not found["accept"].any()


def test_a_second_round_takes_corrections_and_reuses_the_vectors(sheet, flags, tmp_path, monkeypatch):
    first, second, model = tmp_path / "first.xlsx", tmp_path / "second.csv", tmp_path / "model"
    sheet.to_excel(tmp_path / "in.xlsx", index=False)
    command("label", input_file=tmp_path / "in.xlsx", output_file=first, output_dir=model, **flags)
    (model / "notes.txt").write_text("mine")
    edited = pd.read_excel(first)
    edited.loc[40, "topic"] = "room"
    edited.loc[50, "final_label"] = "food"
    edited.to_excel(first, index=False)

    monkeypatch.setattr(FrozenEncoder, "_embed", lambda *_: pytest.fail("a text was embedded again"))
    command("label", input_file=first, output_file=second, output_dir=model, **flags)
    rows = table(second)
    assert list(rows[0]) == list(edited.columns)
    assert [(rows[row]["topic"], rows[row]["label_source"]) for row in (40, 50, 60)] == [
        ("room", "given"),
        ("food", "given"),
        ("", "model"),
    ]
    assert read_json(model / "run.json")["data"]["train"]["rows"] == 32 and (model / "notes.txt").exists()
    (answer,) = pairlab.load(model).predict([rows[60]["text"]])
    assert answer["score"] == pytest.approx(float(rows[60]["confidence"]), abs=1e-3)


def test_another_run_is_never_replaced(sheet, flags, trained):
    with pytest.raises(PairlabError, match="not from labelling"):
        pairlab.label(sheet, output_dir=trained("fewshot"), **flags)


@pytest.mark.parametrize("form", ["cell", "list", "columns"])
def test_tags_are_found_in_each_form(flags, form):
    tags = [sorted({TOPICS[row], TOPICS[row // 3]}) for row in range(90)]
    sheet = pd.DataFrame({"text": [f"{' and '.join(map(WORDS.get, own))} {row}" for row, own in enumerate(tags)]})
    if form == "columns":
        sheet = sheet.join(pd.DataFrame([{name: int(name in own) for name in WORDS} for own in tags[:63]]))
    else:
        sheet["labels"] = pd.Series([own if form == "list" else "; ".join(own) for own in tags[:63]])
    found = pairlab.label(sheet, **flags)
    assert list(found["final_label"]) == tags and set(found["label_source"][63:]) == {"model"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sheet: sheet.assign(team=sheet["topic"]), "--label_column, from: 'topic', 'team'"),
        (lambda sheet: sheet.assign(category=["shop", "web"] * 44 + ["shop", None]), "from: 'topic', 'category'"),
        (lambda sheet: sheet.assign(topic=TOPICS[:3] + [None] * 87, category=["a"] * 89 + [None]), "Cannot tell"),
        (lambda _: [{"text": f"t{row}", "label": f"note {row}"} for row in range(250)], "250 different labels"),
        (lambda sheet: sheet.assign(topic=["food"] * 30 + [None] * 60), "needs at least two"),
    ],
)
def test_labels_that_cannot_be_used_get_a_message(sheet, flags, change, message):
    with pytest.raises(PairlabError, match=message):
        pairlab.label(change(sheet), **flags)


def test_a_begun_column_named_label_is_taken_beside_others_with_gaps(sheet, flags):
    sheet = sheet.rename(columns={"topic": "label"}).assign(country=["fr", "de", None] * 30)
    assert list(pairlab.label(sheet, **flags)["final_label"]) == TOPICS


def test_slips_are_named_and_do_not_spread(sheet, flags):
    sheet.loc[[102, 140, 141], "topic"] = ["staf", "?", "tbd"]
    found = pairlab.label(sheet, **flags)
    assert list(found["final_label"]) == [*TOPICS[:2], "staf", *TOPICS[3:]]
    assert list(found.loc[102, ["prediction", "suspect"]]) == ["staff", True]
    assert "'staf' looks like a typo of 'staff' (row 4); '?' is a placeholder (row 42)" in found.attrs["summary"]


def test_the_end_of_a_long_text_is_read_by_label_and_by_its_model(sheet, flags, tmp_path):
    sheet["text"] = "the " * 700 + sheet["text"]
    sheet.loc[189, "text"] = "the " * 5000
    found = pairlab.label(sheet, output_dir=tmp_path / "model", **flags)
    assert list(found["final_label"][:-1]) == TOPICS[:-1]
    assert "1 text was too long" in found.attrs["summary"]
    answers = pairlab.load(tmp_path / "model").predict_table(sheet[30:])
    assert list(answers["score"]) == pytest.approx(list(found["confidence"][30:]), abs=1e-3)
    assert "90 texts were too long" in pairlab.label(sheet, max_seq_length=128, **flags).attrs["summary"]


@pytest.mark.slow
def test_an_export_reads_long_texts_and_the_columns_of_its_model(sheet, flags, tmp_path):
    sheet = sheet.rename(columns={"text": "title"}).assign(body=["the " * 1100, "", "so so"] * 30)
    found = pairlab.label(sheet, output_dir=tmp_path / "model", **flags)
    command("export", model_name_or_path=tmp_path / "model", output_dir=tmp_path / "onnx")
    assert files_with_paths(tmp_path / "onnx", tmp_path.parent) == []
    for rows in (slice(30, 36), slice(31, 33)):
        answers = pairlab.load(tmp_path / "onnx").predict_table(sheet[rows].assign(description="Something else"))
        assert list(answers["score"]) == pytest.approx(list(found["confidence"][rows]), abs=1e-3)


def test_the_saved_model_holds_no_text_and_a_bad_folder_is_refused_first(sheet, flags, tmp_path, monkeypatch):
    pairlab.label(sheet, output_dir=tmp_path / "model", **flags)
    assert not [path for path in (tmp_path / "model").rglob("*.*") if b"tasty soup" in path.read_bytes()]
    monkeypatch.setattr(FrozenEncoder, "vectors", lambda *_, **__: pytest.fail("the work has begun"))
    with pytest.raises(PairlabError, match="Cannot write to .* --output_dir"):
        pairlab.label(sheet, output_dir=tmp_path / "model" / "run.json" / "below", **flags)


def test_a_model_can_be_replaced_by_one_that_starts_from_it(sheet, flags, tmp_path):
    model = tmp_path / "model"
    pairlab.label(sheet, output_dir=model, **flags)
    renamed = sheet.assign(topic=sheet["topic"].str.upper())
    pairlab.label(renamed, output_dir=model, **flags | {"model_name_or_path": model})
    assert pairlab.load(model).predict(["clean bed"])[0]["prediction"] == "ROOM"


def test_a_damaged_cache_changes_no_answer(sheet, flags):
    expected = pairlab.label(sheet, **flags)
    (path,) = flags["vector_cache_dir"].glob("*.sqlite")
    whole, rng = path.read_bytes(), random.Random(0)
    damaged = [b"", b"hello" * 99, whole[: len(whole) // 2]]
    for start in range(20, len(whole) - 600, len(whole) // 6):
        damaged.append(whole[:start] + rng.randbytes(600) + whole[start + 600 :])
    for content in damaged:
        path.write_bytes(content)
        pd.testing.assert_frame_equal(pairlab.label(sheet, **flags), expected, atol=2e-4)


def test_one_label_for_each_class_is_enough(sheet, flags):
    found = pairlab.label(sheet.assign(topic=TOPICS[:3] + [None] * 87), **flags)
    assert found["final_label"].notna().all() and not found["suspect"].any()


def test_empty_labels_and_a_further_file_are_unlabelled_text_and_no_label_is_held_out(sheet, flags, tmp_path):
    more = {"unlabelled_file": ["tasty soup again", "", "a bed"], "label_column": "topic", "model": "fewshot"}
    finished = pairlab.train_classifier(sheet, tmp_path / "run", **more, **flags)
    data = read_json(finished.folder / "run.json")["data"]
    assert {split: about["rows"] for split, about in data.items()} == {"train": 30, "unlabelled": 62}
    assert finished.results["cv_accuracy"] > 0.9 and len(read_predictions(finished.folder, "folds")) == 30


def test_a_trained_model_gives_its_encoders_to_other_classes(sheet, flags, trained, tmp_path):
    flags |= {"model_name_or_path": trained("fewshot"), "label_column": "topic"}
    model = pairlab.train_classifier(sheet, tmp_path / "run", **flags).load()
    assert len(model.model.encoders) == 2 and model.predict(["clean bed"])[0]["prediction"] == "room"


def test_the_cpu_preset_is_fewshot_until_there_are_many_labels(tiny, tmp_path, monkeypatch):
    monkeypatch.setitem(presets.FEWSHOT_ENCODERS, "zh", (tiny.bert, tiny.steady))
    monkeypatch.setitem(presets.CLASSIFIER_ENCODERS, "zh", tiny.steady)
    data = {"train_file": SAMPLES / "reviews_zh.csv", "preset": "cpu", "max_train_samples": 40}
    few = read_json(run("classification", tmp_path / "few", vector_cache_dir=tmp_path, **data) / "run.json")
    assert (few["method"], few["arguments"]["second_model_name_or_path"]) == ("fewshot", tiny.steady)
    monkeypatch.setattr(presets, "MANY_LABELS", 40)
    many = read_json(run("classification", tmp_path / "many", **data) / "run.json")
    assert (many["method"], many["arguments"]["model_name_or_path"]) == ("encoder", tiny.steady)


@pytest.mark.parametrize("method", ["encoder-tags", "fewshot-tags"])
def test_a_run_on_tags_predicts_lists_by_its_own_thresholds(trained, method):
    folder = trained(method)
    stored = read_predictions(folder, "test")
    assert [record["label"] for record in stored] == [sorted(tags.split("; ")) for _, tags in tagged_reviews()]
    answers = pairlab.load(folder).predict_table([{"text": record["texts"][0]} for record in stored])
    assert list(answers["prediction"]) == [record["prediction"] for record in stored]
    right = sum(len(set(record["label"]) & set(record["prediction"])) for record in stored)
    total = sum(len(record["label"]) + len(record["prediction"]) for record in stored)
    assert results(folder)["test_micro_f1"] == pytest.approx(2 * right / total)


ENGLISH = ["The parcel has not arrived.", "Sony KX-TG93 DECT 6.0", "ABFS: NPE in getFileStatus"]


@pytest.mark.parametrize(
    ("others", "expected"), [([], "en"), (["退款没有到账"], "other"), (["El paquete no ha llegado a mi casa"], "other")]
)
def test_the_encoder_follows_all_the_languages_present(others, expected):
    assert common_language([*ENGLISH, *others]) == expected


@pytest.mark.network
def test_a_real_encoder_learns_sentiment_from_sixteen_labels(tmp_path):
    reviews = pd.read_csv(SAMPLES / "reviews_en.csv")
    sheet = reviews.assign(label=reviews.groupby("label")["label"].head(8))
    found = pairlab.label(sheet, vector_cache_dir=tmp_path)
    assert (found["final_label"] == reviews["label"]).mean() > 0.8
