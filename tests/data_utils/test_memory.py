"""Data in memory gives the rows of the same data saved as CSV."""

import copy
import dataclasses
import json

import datasets
import numpy as np
import pandas as pd
import pytest

from data_utils.arguments import DataArguments, SourceArguments
from data_utils.corpus import load_corpus
from data_utils.errors import DataError
from data_utils.formats.tables import read_table
from data_utils.formats.writers import Output
from data_utils.inputs import InputArguments
from data_utils.loading import load_data
from data_utils.unlabelled import with_unlabelled

TEXTS = ["good, very", None, "NA", "007", None, 'a "b"', " 房间 ", "last"]
LABELS = {
    "names": ["yes", "no", "no", None, None, "yes", "no", "yes"],
    "numbers": [1, 0, 0, None, None, 1, 0, 1],
    "booleans": [True, False, False, None, None, True, False, True],
    "scores": [0.1, 2.0, 1e-7, None, None, 3.25, 0.3, 5.0],
}
FORMS = {
    "DataFrame": lambda columns: pd.DataFrame(columns, index=range(20, 12, -1)),
    "nullable DataFrame": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "categorical DataFrame": lambda columns: pd.DataFrame(columns).astype("category"),
    "Dataset": datasets.Dataset.from_dict,
    "formatted Dataset": lambda columns: datasets.Dataset.from_dict(columns).with_format("numpy"),
    "dicts": lambda columns: [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)],
    "dicts with NaN": lambda columns: pd.DataFrame(columns).to_dict("records"),
    "columns": dict,
    "Series columns": lambda columns: dict(pd.DataFrame(columns).items()),
}


def load(data):
    return load_data(DataArguments(train_file=data, validation_file=data, test_file=data), texts=1)


def texts_of(data, count=1, **flags):
    return [texts for _, texts in InputArguments(data, **flags).open(count)[1]]


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_rows_and_fingerprints_of_its_csv(tmp_path, form, labels):
    columns = {"text": TEXTS, "label": LABELS[labels]}
    pd.DataFrame(columns).to_csv(tmp_path / "a.csv", index=False)
    found, expected = load(FORMS[form](columns)), load(tmp_path / "a.csv")
    assert found.splits == expected.splits and found.label_names == expected.label_names
    assert found.describe()["train"]["fingerprint"] == expected.describe()["train"]["fingerprint"]
    assert [len(rows) for rows in found.splits.values()] == [5, 7, 7]


def test_cells_are_spelled_as_pandas_writes_them(tmp_path):
    frame = pd.DataFrame(
        {
            " text ": ["a", "b"],
            7: np.array([0.1, np.nan], "float32"),
            "id": [2**60 + 1, 2],
            "day": pd.to_datetime(["2024-05-06", None]),
            "time": pd.to_datetime(["2024-05-06 07:08", "2024-05-07 00:00"]),
            "count": pd.array([1, pd.NA], "Int64"),
        }
    )
    frame.to_csv(tmp_path / "a.csv", index=False)
    found, expected = read_table(frame), read_table(tmp_path / "a.csv")
    assert found.columns == expected.columns and list(found.records) == list(expected.records)


def test_a_dataset_gives_class_names_and_short_floats():
    features = {"label": datasets.ClassLabel(names=["ham", "spam"]), "weight": datasets.Value("float32")}
    dataset = datasets.Dataset.from_dict(
        {"label": [1, -1, 0], "weight": [0.1, 2.0, None]}, datasets.Features(features)
    ).select([2, 1, 0])
    assert [cells for _, cells in read_table(dataset).records] == [["ham", ""], ["", "2.0"], ["spam", "0.1"]]


@pytest.mark.parametrize(
    "make",
    [
        list,
        tuple,
        np.array,
        pd.Series,
        lambda texts: pd.Series(texts, name="Feedback"),
        lambda texts: pd.DataFrame({"Feedback": texts}),
        lambda texts: datasets.Dataset.from_dict({"Feedback": texts})["Feedback"],
    ],
)
def test_single_texts_keep_every_row_for_prediction(make):
    assert texts_of(make([None, "a, b", "text", "", None])) == [("",), ("a, b",), ("text",), ("",), ("",)]


def test_pairs_as_tuples_or_as_the_only_two_columns():
    assert texts_of([("a", "b"), ("c", None)], 2) == [("a", "b"), ("c", "")]
    assert texts_of({"left": ["a"], "right": ["b \ud83d"]}, 2) == [("a", "b \ufffd")]
    assert texts_of([(1, "a", "b")], 2, column_names=["id", "text1", "text2"]) == [("a", "b")]


def test_a_corpus_and_unlabelled_pairs(tmp_path):
    texts = pd.Series(["one", None, "two, three"], name="text")
    texts.to_csv(tmp_path / "a.csv", index=False)
    expected = load_corpus(SourceArguments(train_file=tmp_path / "a.csv")).splits
    assert load_corpus(SourceArguments(train_file=list(texts))).splits == expected
    args = DataArguments(train_file={"text1": ["a", "b"], "text2": ["c", "d"], "label": [0, 1]})
    rows = with_unlabelled(load_data(args, 2), args, pd.DataFrame({"text1": ["e"], "text2": ["f"]}), 0)
    assert [row["texts"] for row in rows] == [("a", "c"), ("b", "d"), ("e", "f")]


def test_arguments_record_a_name_and_never_the_rows():
    args = DataArguments(train_file=[{"text": "secret", "label": 0}, {"text": "b", "label": 1}])
    assert json.loads(json.dumps(dataclasses.asdict(args)))["train_file"] == "<train_file: list>"
    for same in (dataclasses.replace(args, split_seed=1), copy.deepcopy(args)):
        assert load_data(same, 1).splits["train"][0]["texts"] == ("secret",)


def test_values_are_written_back_with_their_types(tmp_path):
    table = read_table(pd.DataFrame({"n": [7], "ok": [True], "tags": [np.array(["a", "b"])], "gap": [np.nan]}))
    Output(tmp_path / "a.jsonl", table).write(cells for _, cells in table.records)
    assert json.loads((tmp_path / "a.jsonl").read_text()) == {"n": 7, "ok": True, "tags": ["a", "b"], "gap": None}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"text": ["a"], "label": [0, 1]}, "'label' has 2 rows, and 'text' has 1"),
        ({"text": "a"}, "'text' is not a list"),
        (["a", {"text": "b"}], "not alike"),
        ([("a", "b"), ("c",)], "not alike"),
        ([("a", "b", 1)], "--column_names"),
        (datasets.DatasetDict(train=datasets.Dataset.from_dict({"text": ["a"]})), "has the splits train"),
        (iter(["a"]), "Give a path, a DataFrame"),
        (pd.DataFrame(), "is empty"),
        ([], "has no label column"),
        (pd.DataFrame({"text": [], "label": []}), "<train_file: DataFrame> has no rows"),
    ],
)
def test_what_is_no_table_is_refused(data, message):
    with pytest.raises(DataError, match=message):
        load(data)
