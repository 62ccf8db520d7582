import signal
import subprocess
import sys
import time

import pytest

import pairlab
from data_utils.formats.tables import Table
from data_utils.formats.writers import Output
from data_utils.tags import join_tags
from tests.helpers import ROOT, SAMPLES, as_flags, command, table, write_csv
from tests.scripts.test_every_model import CLASSIFIERS, ENCODERS

HEADER = ["note", "Question 1", "Question 2", "score"]
ROWS = [
    ["007", "A long question, and then some more?", "Short?", "x"],
    ["", "", "", ""],
    ["NA", "房间\n很干净", "", "1.0"],
]


def predict(model, source, target, **flags):
    command("predict", model_name_or_path=model, input_file=source, output_file=target, **flags)
    return table(target)


@pytest.mark.parametrize("method", CLASSIFIERS + ENCODERS)
def test_every_kind_of_checkpoint_answers_a_file(trained, tmp_path, method):
    predictor = pairlab.load(trained(method))
    source = SAMPLES / ("pairs_test.csv" if predictor.texts == 2 else "reviews_zh.csv")
    found, given = predict(trained(method), source, tmp_path / "out.csv"), table(source)
    expected = predictor.predict([list(row.values())[1:-1] for row in given])
    assert [{name: row[name] for name in given[0]} for row in found] == given
    assert [float(row["score"]) for row in found] == pytest.approx([one["score"] for one in expected], abs=1e-6)
    shown = join_tags if predictor.tags else str
    for name in predictor.classes or ():
        assert [row["prediction"] for row in found] == [shown(one["prediction"]) for one in expected]
        assert float(found[3][f"probability_{name}"]) == pytest.approx(expected[3]["probabilities"][name], abs=1e-6)


@pytest.mark.parametrize(
    ("source", "target"),
    [("csv", "xlsx"), ("tsv", "jsonl"), ("jsonl", "parquet"), ("parquet", "csv"), ("xlsx", "tsv")],
)
def test_every_row_and_column_is_kept_in_any_form(trained, tmp_path, caplog, source, target):
    Output(tmp_path / f"in.{source}", Table("", HEADER, iter(()))).write(ROWS)
    found = predict(
        [trained("crobi"), trained("bi")], tmp_path / f"in.{source}", tmp_path / f"out.{target}", review_below=0.01
    )
    added = ["prediction", "pairlab_score", "probability_not_paraphrase", "probability_paraphrase", "review"]
    assert list(found[0]) == HEADER + added and [list(row.values())[:4] for row in found] == ROWS
    assert [row["review"] for row in found] == ["false", "true", "true"] and "2 rows have an empty text" in caplog.text


def test_rows_with_low_confidence_are_flagged(trained, tmp_path, capsys):
    def confidence(row):
        return float(row[f"probability_{row['prediction']}"])

    arguments = (trained("crobi"), SAMPLES / "pairs_test.csv", tmp_path / "out.csv")
    ranked = sorted(map(confidence, predict(*arguments)))
    cut = max(range(10, 50), key=lambda place: ranked[place] - ranked[place - 1])  # clear of the rounding
    found = predict(*arguments, review_below=(limit := (ranked[cut - 1] + ranked[cut]) / 2))
    assert [row["review"] == "true" for row in found] == [confidence(row) < limit for row in found]
    assert f"{cut} rows are flagged" in capsys.readouterr().out


def test_plain_lines_semeval_cells_and_a_file_without_rows(trained, tmp_path):
    (tmp_path / "a.txt").write_text("good, very\nbad\n")
    assert [row["text"] for row in predict(trained("encoder"), tmp_path / "a.txt", tmp_path / "a.csv")] == [
        "good, very",
        "bad",
    ]
    semeval = write_csv(tmp_path / "b.csv", [("PairID", "Text"), ("1", "a cat\na cat"), ("2", "a cat\nsome dogs")])
    same, other = predict(trained("lexical"), semeval, tmp_path / "a.csv")
    assert same["Text"] == "a cat\na cat" and float(same["score"]) > float(other["score"])
    assert predict(trained("lexical"), write_csv(tmp_path / "c.csv", [HEADER]), tmp_path / "a.parquet") == []


@pytest.mark.parametrize(
    ("method", "flags", "message"),
    [
        ("encoder", {}, "Cannot tell which columns"),
        ("crobi", {"text_columns": "sentence1"}, "takes 2 names"),
        ("crobi", {"threshold": 2}, "--threshold takes a probability"),
        ("lexical", {"review_below": 0.5}, "gives classes"),
        ("encoder", {"text_columns": "sentence1", "both_orders": True}, "Only pairs"),
        ("crobi", {"device": "abacus"}, "Cannot use the device"),
    ],
)
def test_mistakes_write_nothing(trained, tmp_path, method, flags, message):
    with pytest.raises(ValueError, match=message) as error:
        predict(trained(method), SAMPLES / "pairs_test.csv", tmp_path / "out.csv", **flags)
    assert error.value.pairlab_status == 2 and not list(tmp_path.iterdir())


def test_a_stopped_job_leaves_no_output(trained, tmp_path):
    source = write_csv(tmp_path / "in.csv", [("text1", "text2"), *((f"a {n}", "b") for n in range(200_000))])
    flags = as_flags(
        {"model_name_or_path": trained("lexical"), "input_file": source, "output_file": tmp_path / "out.csv"}
    )
    with subprocess.Popen([sys.executable, ROOT / "run_predict.py", *flags], stderr=subprocess.DEVNULL) as job:
        while job.poll() is None and not any(path.exists() and path.stat().st_size for path in tmp_path.glob(".out*")):
            time.sleep(0.2)
        assert not (tmp_path / "out.csv").exists()
        job.send_signal(signal.SIGTERM)
    assert job.returncode == 143 and list(tmp_path.iterdir()) == [source]
