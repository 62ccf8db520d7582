"""A report on recorded results, which have no weights, run folders or texts."""

import shutil

import pytest

from pairlab.errors import RunError
from pairlab.runs.files import read_predictions, write_json, write_predictions
from recipes import record_result
from tests.evaluation.test_report import sweep, systems
from tests.helpers import read_json, report

RECORD = {
    "parent": None,
    "stages": [],
    "hardware": "a CPU",
    "versions": dict.fromkeys(("pairlab", "torch", "transformers"), "1"),
    "data": {"test": {"rows": 200, "official_size": False}},
}


def record(folders, target):
    """Give each run a dev split and a whole run.json, and record it."""
    for folder in folders:
        records = read_predictions(folder, "test")
        write_predictions(folder, "validation", records[:100])
        write_predictions(folder, "test", records[100:])
        write_json(folder / "run.json", read_json(folder / "run.json") | RECORD)
        record_result.main([folder, target / f"{folder.name}.json"])
    return [target / f"{folder.name}.csv" for folder in folders]


def without_folders(task):
    for system in task["systems"]:
        for run in system["runs"]:
            del run["folder"]
    return task


@pytest.mark.parametrize("split", ["validation", "test"])
def test_recorded_results_give_the_figures_of_their_run_folders(tmp_path, split):
    folders = sweep(tmp_path / "runs", "crobi", 1.2, method="crobi") + sweep(tmp_path / "runs", "cross", 0.9)
    files = record(folders, tmp_path / "kept")
    flags = ("--split", split, "--ensemble", "mixed", "mrpc-crobi-*", "mrpc-cross-seed2", "--baseline", "cross")
    (expected,) = report(tmp_path / "from-folders", folders, *flags)
    shutil.rmtree(tmp_path / "runs")
    (task,) = report(tmp_path / "from-files", files, *flags)

    assert systems(task)["mixed"]["members"] == 4
    assert {"bootstrap", "wilcoxon", "mcnemar"} <= task["comparisons"][0].keys()
    assert without_folders(task) == without_folders(expected)
    assert "text 1" not in files[0].read_text()


def test_results_are_seeds_of_one_system_only_under_one_name_and_mix_with_folders(tmp_path):
    direct, later = sweep(tmp_path, "crobi", 1, [1, 3])
    (chained,) = sweep(tmp_path, "crobi-after-paws", 1, [2], intermediate_tasks=["paws"])
    files = record([direct, chained, later], tmp_path / "kept")
    (task,) = report(tmp_path / "report", [*files[:2], later])
    assert [len(systems(task)[name]["runs"]) for name in ("crobi", "crobi-after-paws")] == [2, 1]


@pytest.mark.parametrize(
    ("suffix", "change", "message"),
    [
        (".csv", lambda text: text.replace("label", "gold"), "needs the columns split, id, label, probability"),
        (".csv", lambda text: text + "test,new,1,1.5\n", "line 302 needs a label of 0 or 1, and a probability"),
        (".csv", lambda text: text + "test,299,1,0.5\n", "the id '299' is repeated"),
        (".csv", lambda text: text + "test,new\n", "Cannot read .*csv"),
        (".json", lambda text: text.replace('"mrpc"', '"mnli"'), "two classes, and not for mnli"),
        (".json", lambda text: "{}", "Cannot read .*json: it lacks 'task'"),
    ],
)
def test_a_damaged_result_is_refused(tmp_path, suffix, change, message):
    (file,) = record(sweep(tmp_path, "cross", 1, [1]), tmp_path / "kept")
    file.with_suffix(suffix).write_text(change(file.with_suffix(suffix).read_text()))
    with pytest.raises(RunError, match=message):
        report(tmp_path / "report", [file])
