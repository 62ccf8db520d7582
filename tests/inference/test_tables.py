"""Predicting and embedding from tables in memory."""

import numpy as np
import pandas as pd
import pytest
from datasets import Dataset

import pairlab
from pairlab.runs.files import read_predictions
from tests.helpers import command, sample_rows

TEXTS = ["The room was clean.", None, "Cold food, and late.", "Fine."]
FILLED = [text or "" for text in TEXTS]
OTHERS = ["A clean room.", "Nothing.", "It came on time.", "Good."]
KINDS = {
    "DataFrame": pd.DataFrame,
    "dict of columns": dict,
    "Dataset": Dataset.from_dict,
    "list of dicts": lambda columns: pd.DataFrame(columns).to_dict("records"),
}


@pytest.fixture(scope="module")
def classifier(trained):
    return pairlab.load(trained("encoder"), "cpu")


@pytest.fixture(scope="module")
def pair_model(trained):
    return pairlab.load(trained("crobi"), "cpu")


@pytest.mark.parametrize("make", KINDS.values(), ids=KINDS)
def test_a_table_gets_one_answer_a_row(classifier, pair_model, make):
    expected = classifier.predict(FILLED)
    assert len({answer["score"] for answer in expected}) == 4
    assert classifier.predict(make({"text": TEXTS})) == expected
    assert classifier.predict(make({"what they wrote": TEXTS})) == expected
    assert classifier.predict(make({"stars": [5, 4, 1, 3], "review": TEXTS})) == expected
    assert classifier.predict(make({"text": OTHERS, "body": TEXTS}), text_columns="body") == expected
    np.testing.assert_array_equal(classifier.embed(make({"text": TEXTS})), classifier.embed(FILLED))

    pairs = make({"sentence2": OTHERS, "sentence1": TEXTS})
    assert pair_model.predict(pairs) == pair_model.predict(zip(FILLED, OTHERS, strict=True))
    np.testing.assert_array_equal(pair_model.embed(pairs, text_columns="sentence2"), pair_model.embed(OTHERS))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_series_gets_one_answer_a_row(classifier, dtype):
    series = pd.Series(TEXTS, index=[9, 3, 3, 0], dtype=dtype)
    assert classifier.predict(series) == classifier.predict(FILLED)
    np.testing.assert_array_equal(classifier.embed(series), classifier.embed(FILLED))
    assert list(classifier.predict_table(series).index) == [9, 3, 3, 0]


def test_a_series_may_hold_pairs_or_numbers(classifier, pair_model):
    pairs = list(zip(FILLED, OTHERS, strict=True))
    assert pair_model.predict(pd.Series(pairs, name="pair")) == pair_model.predict(pairs)
    assert classifier.predict(pd.Series(["Fine.", 10])) == classifier.predict(["Fine.", "10"])


@pytest.mark.parametrize(
    ("inputs", "options", "message"),
    [
        ({"left": OTHERS, "right": OTHERS}, {}, "Cannot tell which columns"),
        ({"text": "One text."}, {}, "is not a list"),
        ({"stars": [1, 2]}, {}, "must hold a string"),
        ({"text": OTHERS}, {"text_columns": "body"}, "no column 'body'"),
        (OTHERS, {"text_columns": "text"}, "only to a table"),
    ],
)
def test_an_unclear_table_is_refused(classifier, inputs, options, message):
    for method in (classifier.predict, classifier.embed):
        with pytest.raises(ValueError, match=message):
            method(inputs, **options)


@pytest.mark.parametrize(("method", "options"), [("crobi", {"review_below": 0.01}), ("lexical", {})])
def test_predict_table_gives_what_the_command_writes(trained, tmp_path, caplog, method, options):
    columns = {"sentence1": TEXTS, "sentence2": OTHERS, "score": [1, 2, 3, 4]}
    source, target = tmp_path / "in.parquet", tmp_path / "out.parquet"
    pd.DataFrame(columns).to_parquet(source)
    command("predict", model_name_or_path=trained(method), input_file=source, output_file=target, **options)
    written = pd.read_parquet(target)
    assert "pairlab_score" in written and list(written.get("review", [0, 1, 0, 0])) == [0, 1, 0, 0]
    predictor = pairlab.load(trained(method))
    for table in (source, str(source), *(make(columns) for make in KINDS.values())):
        caplog.clear()
        pd.testing.assert_frame_equal(
            predictor.predict_table(table, **options).convert_dtypes(), written.convert_dtypes()
        )
        assert "1 rows have an empty text" in caplog.text


def test_predict_table_keeps_a_frame_s_index_and_types_and_leaves_it_unchanged(classifier):
    frame = pd.DataFrame({"text": TEXTS, 7: pd.Categorical(list("abab")), "day": pd.Timestamp(0)}, index=[9, 3, 3, 0])
    before = frame.copy()
    answers = classifier.predict_table(frame)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(answers[list(frame)].set_axis(frame.columns, axis=1), frame)
    assert list(answers["score"].isna()) == [False, True, False, False]
    assert list(answers["score"].dropna()) == [
        round(one["score"], 6) for one in classifier.predict(filter(None, TEXTS))
    ]
    empty = classifier.predict_table(frame[:0])
    assert empty.empty
    assert list(empty.dtypes.items()) == list(classifier.predict_table(frame[:1]).dtypes.items())


@pytest.mark.parametrize("method", ["encoder", "crobi", "bi", "fewshot", "crnn", "lfcn", "lexical"])
def test_rows_that_are_cut_are_counted(trained, caplog, method):
    model = pairlab.load(trained(method), "cpu")
    texts = ["the " * 9000, "the " * 50, "so " * 9000]
    model.predict([(text, "Fine.") for text in texts] if model.texts == 2 else texts)
    assert "are answered from their beginning: 2." in caplog.text


@pytest.mark.parametrize(
    ("named", "columns"), [(None, ["title", "description", "feedback"]), (["feedback"], ["feedback"])]
)
def test_a_model_reads_the_columns_that_it_was_trained_on(tiny, tmp_path, named, columns):
    reviews = pd.DataFrame(sample_rows("reviews_en.csv")[:24]).rename(columns={"text": "feedback"})
    reviews = reviews.assign(description="Blue cotton shirt", title=["Hello", "Hi"] * 12)
    flags = {"model_name_or_path": tiny.bert, "num_train_epochs": 1, "use_cpu": True, "tfidf_baseline": False}
    run = pairlab.train_classifier(reviews, tmp_path / "run", text_columns=named, **flags)
    model = run.load("cpu")
    texts = ["\n".join(row) for row in reviews[columns].to_numpy()]
    later = reviews.assign(text="Something else")
    assert model.predict(later) == model.predict(texts)
    with pytest.raises(pairlab.PairlabError, match="is read from .*'feedback', but .* has only 'title', 'description'"):
        model.predict(reviews.drop(columns="feedback"))

    evaluated = pairlab.train_classifier(
        test=later, output_dir=tmp_path / "test", **flags | {"model_name_or_path": run}
    )
    assert [record["texts"][0] for record in read_predictions(evaluated.folder, "test")] == texts


def test_a_pair_model_reads_its_columns_in_their_order(tiny, tmp_path):
    pairs = pd.DataFrame(sample_rows("pairs_test.csv")[:24]).rename(columns={"sentence1": "ask", "sentence2": "reply"})
    flags = {"model": "cross", "model_name_or_path": tiny.bert, "num_train_epochs": 1, "use_cpu": True}
    model = pairlab.train_pairs(pairs, tmp_path, symmetric=False, **flags).load("cpu")
    assert model.predict(pairs[["reply", "ask"]]) == model.predict(zip(pairs["ask"], pairs["reply"], strict=True))


def test_an_empty_text_gets_no_answer(pair_model):
    empty, half, whole = pair_model.predict([("", " "), ("Fine.", ""), ("Fine.", "Good.")], review_below=0)
    nothing = {"prediction": None, "score": None, "probabilities": dict.fromkeys(pair_model.classes), "review": True}
    assert empty == half == nothing
    assert whole == pair_model.predict([("Fine.", "Good.")], review_below=0)[0]
