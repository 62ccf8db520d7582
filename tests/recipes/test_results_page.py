"""The results pages and the README's picture show what the result files hold."""

import shutil

import pytest
from PIL import Image

from recipes import results_page, results_picture
from recipes.tables import contrast, crobi, files
from tests.helpers import ROOT, read_json, table

REMEDY = "run python -m recipes.results_page"


@pytest.mark.parametrize("page", results_page.PAGES, ids=lambda path: path.name)
def test_a_page_agrees_with_the_result_files(page, tmp_path):
    text = page.read_text("utf-8")
    assert results_page.filled(page) == text, REMEDY

    changed = tmp_path / page.name
    changed.write_text(text.replace("-->\n", "-->\n| changed |\n"), "utf-8")
    assert changed.read_text("utf-8") != text
    assert results_page.filled(changed) == text


def test_the_picture_agrees_with_the_result_files(tmp_path):
    results_picture.draw(tmp_path / "new.png")
    with Image.open(results_picture.PICTURE) as committed, Image.open(tmp_path / "new.png") as new:
        assert committed.info["Description"] == new.info["Description"], REMEDY


def test_the_ensemble_in_the_headlines_is_the_best_on_dev():
    dev_scores = [float(row[2]) for row in crobi.ensembles() if row[0].startswith("ours: ensemble")]
    assert 100 * crobi.chosen_ensemble()["mean"]["validation_accuracy"] == pytest.approx(max(dev_scores), abs=0.005)


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Start without result files. `record(group, name)` adds one, with the scores of a run on sst2."""
    monkeypatch.setattr(files, "RECIPES", tmp_path)

    def record(group, name):
        target = tmp_path / group / "results" / f"{name}-seed1.json"
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / "recipes/weighted/results/paper-cpu/sst2-64-full-seed1.json", target)

    return record


def test_the_contrast_tables_grow_with_their_result_files(record):
    assert contrast.paper_size()[1:] == []
    record("weighted", "paper-cpu/food-full")
    record("weighted", "paper-cpu/food-crnn")
    _, *rows = contrast.paper_size()
    assert [row[1] for row in rows] == ["weighted contrast", "CRNN", "character TF-IDF", "the majority class"]
    assert rows[1] == ["food (Table 3)", "CRNN", "81.1", "82.3", "82.3", "82.3", "82.3", "80.54", "62.55"]
    assert rows[2][2:4] == ["60.7", "56.1"]


def test_a_model_has_a_row_only_with_its_result_file(record):
    record("crobi", "bq-crobi+mdeberta")
    rows = crobi.recorded_rows({"BERT": "bq-crobi", "mDeBERTa": "bq-crobi+mdeberta"})
    assert rows == [["mDeBERTa", "1", "81.08", "82.32", "82.15"]]


@pytest.mark.parametrize(
    "file", sorted(files.RECIPES.glob("crobi/results/paper-cpu/*.csv")), ids=lambda path: path.stem
)
def test_recorded_probabilities_give_the_scores_of_their_run(file):
    rows = table(file)
    scores = read_json(file.with_suffix(".json"))["results"]
    for split, metric, count in [("validation", "eval_accuracy", 408), ("test", "test_accuracy", 1725)]:
        right = [(float(row["probability"]) > 0.5) == (row["label"] == "1") for row in rows if row["split"] == split]
        assert len(right) == count
        assert sum(right) / count == pytest.approx(scores[metric], abs=1e-5)
