"""`accelerate launch run_predict.py`, `run_mine.py` and `run_label.py`, with two real processes."""

import socket

import pandas as pd
import pytest

from tests.helpers import ROOT, SAMPLES, as_flags, command, python, table

pytestmark = pytest.mark.slow

# Runs a script, and has each process note every batch that it computes.
COUNTING = """
import os, runpy, sys
from pairlab.inference.precision import Precision
run_all = Precision.run_all
def counted(self, compute, sample, batches, **options):
    with open(os.environ["COUNTS"] + os.environ["RANK"], "a") as file:
        print(*map(len, batches), file=file)
    return run_all(self, compute, sample, batches, **options)
Precision.run_all = counted
sys.argv.pop(0)
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def launch(script, folder, **flags):
    (folder / "counting.py").write_text(COUNTING)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    return python(
        *("-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", 2),
        *("--main_process_ip", "127.0.0.1", "--main_process_port", port),
        *(folder / "counting.py", ROOT / f"run_{script}.py", *as_flags(flags)),
        GLOO_SOCKET_IFNAME=socket.if_nameindex()[0][1],
        PYTHONPATH=ROOT,
        COUNTS=folder / "rows",
        check=False,
    )


def rows_computed(folder):
    return [sum(map(int, (folder / f"rows{rank}").read_text().split())) for rank in (0, 1)]


def test_two_processes_share_the_rows_and_write_one_file_in_order(trained, tmp_path):
    flags = {"model_name_or_path": trained("cross"), "input_file": SAMPLES / "pairs_test.csv", "batch_size": 3}
    done = launch("predict", tmp_path, **flags, output_file=tmp_path / "two.csv")
    assert done.returncode == 0 and done.stdout.count("Wrote 60 rows") == 1, done.stderr
    command("predict", **flags, output_file=tmp_path / "one.csv")
    assert table(tmp_path / "two.csv") == table(tmp_path / "one.csv") and rows_computed(tmp_path) == [30, 30]


def test_two_processes_share_the_encoding_for_an_index(tiny, tmp_path):
    flags = {"bi_model_name_or_path": tiny.bert, "input_file": SAMPLES / "reviews_en.csv", "batch_size": 20}
    flags |= {"max_vetoed": 0, "top_k": 1}
    done = launch("mine", tmp_path, **flags, index_dir=tmp_path / "index", output_file=tmp_path / "two.csv")
    assert done.returncode == 0, done.stderr
    command("mine", **flags, index_dir=tmp_path / "other", output_file=tmp_path / "one.csv")
    assert table(tmp_path / "two_pairs.csv") == table(tmp_path / "one_pairs.csv") and rows_computed(tmp_path)[1] == 60


def test_two_processes_share_both_encoders_of_a_sheet(tiny, tmp_path):
    sheet = pd.read_csv(SAMPLES / "reviews_en.csv")
    sheet.loc[20:, "label"] = None
    sheet.to_csv(tmp_path / "sheet.csv", index=False)
    flags = {"model_name_or_path": tiny.bert, "second_model_name_or_path": tiny.roberta, "prompt": "review: "}
    flags |= {"input_file": tmp_path / "sheet.csv"}
    outputs = {"output_file": tmp_path / "two.csv", "output_dir": tmp_path / "model"}
    done = launch("label", tmp_path, **flags, **outputs, vector_cache_dir=tmp_path / "cache")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Wrote ") == 1
    assert min(rows_computed(tmp_path)) > 100
    command("label", **flags, output_file=tmp_path / "one.csv", vector_cache_dir=tmp_path / "other")
    assert table(tmp_path / "two.csv") == table(tmp_path / "one.csv")


@pytest.mark.exhaustive
def test_a_mistake_is_reported_once_and_ends_both(trained, tmp_path):
    files = {"input_file": tmp_path / "missing.csv", "output_file": tmp_path / "out.csv"}
    done = launch("predict", tmp_path, model_name_or_path=trained("cross"), **files)
    assert done.returncode != 0 and done.stderr.count("error: ") == 1 and "missing.csv" in done.stderr
