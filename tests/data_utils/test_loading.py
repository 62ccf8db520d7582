from collections import Counter

import datasets
import pytest

from data_utils.arguments import DataArguments
from data_utils.errors import DataError
from data_utils.loading import load_data
from data_utils.submissions import glue_submission
from data_utils.tasks import TASKS
from tests.helpers import DATA, needs_data, write_csv


def load(texts=2, **flags):
    paths = {name: str(value) for name, value in flags.items() if name.endswith(("_file", "_dir"))}
    return load_data(DataArguments(**flags | paths), texts)


def pairs_file(path, labels):
    return write_csv(
        path, [("Question 1", "Question 2", "Label"), *((f"a{n}", f"b{n}", one) for n, one in enumerate(labels))]
    )


@needs_data
@pytest.mark.parametrize(
    ("task", "folder", "sizes"),
    [
        *(("mrpc", folder, [3668, 408, 1725]) for folder in ("", "mrpc", "mrpc_glue")),
        ("paws", "", [7000, 1000, 8000]),
        ("mnli", "", [9021, 794]),
        ("qqp", "", [15000, 2000, 3000]),
        ("rte", "", [2490, 277, 3000]),
        ("stsb", "", [5749, 1500, 1379]),
        ("sst2", "", [6920, 872, 1821]),
        ("takeaway", "", [8969, 1000, 2000]),
        ("food", "", [1400, 200, 400]),
        ("film", "", [12000, 1000, 2000]),
    ],
)
def test_every_row_of_the_public_sets_is_read(task, folder, sizes):
    data = load(TASKS[task].texts, task_name=task, data_dir=DATA / folder)
    assert [len({row["id"] for row in rows}) for rows in data.splits.values()] == sizes
    if task == "mrpc":
        assert Counter(row["label"] for row in data.splits["validation"])[data.positive_label] == 279


@pytest.mark.parametrize(
    ("task", "file", "header", "labels", "expected"),
    [
        ("qnli", "QNLI/train.tsv", "index question sentence label", ["not_entailment", "entailment"], None),
        ("wnli", "WNLI/train.tsv", "index sentence1 sentence2 label", "01", ["not_entailment", "entailment"]),
        ("mnli", "MNLI/train.tsv", "pairID sentence1 sentence2 gold_label", ["neutral", "entailment", "-"], None),
        ("paws", "paws/final/train.tsv", "id sentence1 sentence2 label", "10", ["paraphrase", "not_paraphrase"]),
    ],
)
def test_the_publishers_layouts(tmp_path, task, file, header, labels, expected):
    (tmp_path / file).parent.mkdir(parents=True)
    write_csv(tmp_path / file, [header.split(), *((n, n, "b", one) for n, one in enumerate(labels))], delimiter="\t")
    rows = load(task_name=task, data_dir=tmp_path, validation_fraction=0).splits["train"]
    assert [row["label"] for row in rows] == (expected or labels[:2])


def test_a_task_comes_from_the_hub_with_hidden_test_labels(monkeypatch):
    def split(labels):
        columns = {"premise": ["a", "b"], "hypothesis": ["c", "d"], "label": labels, "idx": [0, 1]}
        return datasets.Dataset.from_dict(columns).cast_column("label", datasets.ClassLabel(names=list("xyz")))

    splits = {"train": split([2, 0]), "validation_matched": split([1, 0]), "test_matched": split([-1, -1])}
    monkeypatch.setattr(datasets, "load_dataset", lambda *path: {("nyu-mll/glue", "mnli"): splits}[path])
    data = load(task_name="mnli")
    labels = [row["label"] for rows in data.splits.values() for row in rows]
    assert labels == ["contradiction", "entailment", "neutral", "entailment", None, None]
    answers = [{**row, "prediction": "neutral"} for row in data.splits["test"]]
    assert glue_submission(data.task, answers) == {"MNLI-m.tsv": "index\tprediction\n0\tneutral\n1\tneutral\n"}


def test_any_data_set_comes_through_the_datasets_library(tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    for split in ("train", "validation"):
        columns = {"text": ["a", "b"], "label": [1, 0]}
        table = datasets.Dataset.from_dict(columns).cast_column("label", datasets.ClassLabel(names=["ham", "spam"]))
        table.to_parquet(tmp_path / "set" / f"{split}.parquet")
    assert [row["label"] for row in load(1, dataset_name=str(tmp_path / "set")).splits["train"]] == ["spam", "ham"]


def test_without_validation_data_a_seeded_share_of_each_class_is_held_out(tmp_path, caplog):
    file = pairs_file(tmp_path / "a.csv", ["Same"] * 80 + ["other"] * 20)
    data = load(train_file=file)
    assert Counter(row["label"] for row in data.splits["validation"]) == {"Same": 8, "other": 2}
    assert sorted(int(row["id"]) for rows in data.splits.values() for row in rows) == list(range(100))
    assert "holding out 10 of 100" in caplog.text and data.positive_label == "Same"
    assert data.splits == load(train_file=file).splits != load(train_file=file, split_seed=1).splits


def test_training_says_what_it_skips_and_prediction_keeps_every_row(tmp_path, caplog):
    file = write_csv(
        tmp_path / "a.csv", [("id", "text", "label"), ("007", "NA", 1), (8, "", 1), (9, "b", ""), (1, "c", 0)]
    )
    data = load(1, train_file=file, test_file=file, validation_fraction=0)
    assert [(row["id"], *row["texts"]) for row in data.splits["train"]] == [("007", "NA"), ("1", "c")]
    assert len(data.splits["test"]) == 4 and "empty text (line 3)" in caplog.text and "no label (line 4)" in caplog.text


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["1", "1.0", "TRUE", "0"], ["0", "1"]),
        (["Yes", " yes", "No"], ["No", "Yes"]),
        (["0,5", "1"], None),
        (["10", "2"], ["2", "10"]),
    ],
)
def test_spellings_of_a_label_are_one_class(tmp_path, labels, names):
    assert load(train_file=pairs_file(tmp_path / "a.csv", labels), validation_fraction=0).label_names == names


def test_a_sample_is_not_the_first_rows(tmp_path):
    rows = load(train_file=pairs_file(tmp_path / "a.csv", "0" * 50 + "1" * 50), max_train_samples=20).splits["train"]
    assert len(rows) == 20 and {row["label"] for row in rows} == {"0", "1"}


def test_a_label_that_training_never_saw_is_refused_by_line(tmp_path):
    with pytest.raises(DataError, match="b.csv, line 3: the label 'c'"):
        load(train_file=pairs_file(tmp_path / "a.csv", "abab"), test_file=pairs_file(tmp_path / "b.csv", "ac"))
