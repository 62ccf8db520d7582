"""`run_predict.py`, `run_mine.py` and `run_label.py` in two real processes of one machine."""

import pandas as pd
import pytest

from tests.helpers import ROOT, SAMPLES, as_flags, command, python, table
from tests.launching import LOOPBACK, counted_command, free_port, in_two_processes

pytestmark = pytest.mark.slow


def test_two_processes_share_the_rows_and_write_one_file_in_order(trained, tmp_path):
    flags = {"model_name_or_path": trained("cross"), "input_file": SAMPLES / "pairs_test.csv", "batch_size": 3}
    first, second = in_two_processes(counted_command, "predict", flags | {"output_file": tmp_path / "two.csv"})
    assert "Wrote 60 rows" in first.printed
    assert (first.rows, second.rows, second.printed) == (30, 30, "")
    command("predict", **flags, output_file=tmp_path / "one.csv")
    assert table(tmp_path / "two.csv") == table(tmp_path / "one.csv")


def test_two_processes_share_the_encoding_for_an_index(tiny, tmp_path):
    flags = {"bi_model_name_or_path": tiny.bert, "input_file": SAMPLES / "reviews_en.csv", "batch_size": 20}
    flags |= {"max_vetoed": 0, "top_k": 1}
    files = {"index_dir": tmp_path / "index", "output_file": tmp_path / "two.csv"}
    _, second = in_two_processes(counted_command, "mine", flags | files)
    command("mine", **flags, index_dir=tmp_path / "other", output_file=tmp_path / "one.csv")
    assert table(tmp_path / "two_pairs.csv") == table(tmp_path / "one_pairs.csv")
    assert second.rows == 60


def test_two_processes_share_both_encoders_of_a_sheet(tiny, tmp_path):
    sheet = pd.read_csv(SAMPLES / "reviews_en.csv")
    sheet.loc[20:, "label"] = None
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    flags = {"model_name_or_path": tiny.bert, "second_model_name_or_path": tiny.roberta, "prompt": "review: "}
    flags |= {"input_file": tmp_path / "sheet.csv"}
    outputs = {"output_file": tmp_path / "two.csv", "output_dir": tmp_path / "model"}
    first, second = in_two_processes(counted_command, "label", flags | outputs | {"vector_cache_dir": tmp_path / "one"})
    assert (first.printed.count("Wrote "), second.printed) == (1, "")
    assert min(first.rows, second.rows) > 100
    command("label", **flags, output_file=tmp_path / "one.csv", vector_cache_dir=tmp_path / "other")
    assert table(tmp_path / "two.csv") == table(tmp_path / "one.csv")


@pytest.mark.exhaustive
def test_a_mistake_is_reported_once_and_ends_both(trained, tmp_path):
    flags = {"input_file": tmp_path / "missing.csv", "output_file": tmp_path / "out.csv"}
    done = python(
        *("-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", 2),
        *("--main_process_ip", "127.0.0.1", "--main_process_port", free_port()),
        *(ROOT / "run_predict.py", *as_flags(flags | {"model_name_or_path": trained("cross")})),
        check=False,
        **LOOPBACK,
    )
    assert done.returncode != 0
    assert done.stderr.count("error: ") == 1
    assert "missing.csv" in done.stderr
