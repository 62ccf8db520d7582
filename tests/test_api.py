"""The Python interface: it does what the commands do, and leaves the caller's process as it was."""

import importlib
import inspect
import json
import logging
import shutil
import signal

import datasets
import pandas as pd
import pytest
from transformers import TrainerCallback

import pairlab
from pairlab import runtime
from pairlab.runs.files import read_predictions
from tests.helpers import SAMPLES, largest_difference, read_json, results, write_csv
from tests.stored.release import module_names

FUNCTIONS = {
    "glue_pairs": "train_pairs",
    "str": "train_relatedness",
    "classification": "train_classifier",
    "contrastive_pretrain": "pretrain",
}
FORMS = {
    "path": lambda path: path,
    "DataFrame": lambda path: pd.read_csv(path, float_precision="round_trip"),
    "Dataset": lambda path: datasets.Dataset.from_pandas(FORMS["DataFrame"](path)),
    "list": lambda path: FORMS["DataFrame"](path).to_dict("records"),
}


@pytest.fixture
def call(methods, tmp_path):
    """`call(method, form, **changes)` trains a method of conftest.py through its Python function."""

    def call(method, form="path", **changes):
        script, flags = methods[method]
        flags = {"output_dir": tmp_path / "run", "disable_tqdm": True, "use_cpu": True, "num_train_epochs": 1, **flags}
        for split in ("train", "validation", "test"):
            if file := flags.pop(f"{split}_file", None):
                flags[split] = FORMS[form](file)
        return getattr(pairlab, FUNCTIONS[script])(**flags | changes)

    return call


@pytest.mark.parametrize(
    ("method", "form"),
    [*(("crobi", form) for form in FORMS), ("stack", "DataFrame"), ("encoder", "Dataset"), ("weighted", "list")],
)
def test_a_function_gives_the_command_s_weights_and_results(call, trained, method, form, capsys):
    expected = trained(method)
    capsys.readouterr()
    run = call(method, form)
    assert largest_difference(run.folder, expected) == 0 and capsys.readouterr().out == ""
    assert run.results.keys() == results(expected).keys()
    assert run.results["train_loss"] == results(expected)["train_loss"]


@pytest.mark.parametrize("case", ["chain", "teacher", "folds", "control", "fewshot"])
def test_a_function_takes_the_script_s_steps_in_each_kind_of_run(call, train, trained, tmp_path, case):
    (tmp_path / "mnli").mkdir()
    shutil.copy(SAMPLES / "nli.csv", tmp_path / "mnli/train.csv")
    chain = {"intermediate_tasks": "mnli", "data_dir": tmp_path, "intermediate_max_train_samples": 8}
    method, flags = {
        "chain": ("cross", chain | {"smart": True, "class_weights": "balanced"}),
        "teacher": ("cross", {"teacher": trained("crobi"), "teacher_cache_dir": tmp_path}),
        "folds": ("regressor", {"folds": 2}),
        "control": ("encoder", {"model_name_or_path": trained("simcse")}),
        "fewshot": ("fewshot", {}),
    }[case]
    expected = train(method, tmp_path / "command", **flags)
    run = call(method, **flags)
    assert largest_difference(run.folder, expected) == 0
    scores = {name: value for name, value in results(expected).items() if not name.startswith("train_")}
    assert {name: run.results[name] for name in scores} == scores
    ours, theirs = (read_json(folder / "run.json")["arguments"] for folder in (run.folder, expected))
    assert json.dumps(ours | {"output_dir": None}) == json.dumps(theirs | {"output_dir": None})


def test_a_run_loads_stands_for_its_folder_and_is_not_trained_twice(call, tmp_path):
    run = call("cross", "DataFrame")
    stored = read_predictions(run.folder, "test")[0]
    assert run.load("cpu").predict([stored["texts"]], plain=True)[0]["prediction"] == stored["prediction"]
    assert call("cross", "list").results == run.results
    unlabelled = [("a text", "another"), ("a third", "a fourth")]
    options = {"teacher": [run], "unlabelled_file": unlabelled, "teacher_cache_dir": tmp_path, "altered_copies": 0}
    student = call("cross", output_dir=tmp_path / "student", **options)
    assert read_json(student.folder / "run.json")["data"]["distillation"]["rows"] == 42


def test_rows_with_missing_text_are_treated_as_in_a_file(call, train, tmp_path):
    rows = [("good food", "yes"), (None, "no"), ("bad room", "no"), ("kind staff", "yes"), ("late train", "no")]
    file = write_csv(tmp_path / "gaps.csv", [("text", "label"), *rows])
    table = pd.DataFrame(rows, columns=["text", "label"])
    run = call("encoder", train=table, test=table)
    command = train("encoder", tmp_path / "command", train_file=file, test_file=file)
    assert len(read_predictions(run.folder, "test")) == 5
    assert read_predictions(run.folder, "test") == read_predictions(command, "test")


def process_state():
    loggers = [logging.getLogger(name) for name in (None, "pairlab", "data_utils", "transformers")]
    handlers = [signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)]
    return handlers, [(one.getEffectiveLevel(), one.propagate, list(one.handlers)) for one in loggers]


@pytest.mark.parametrize("method", ["cross", "regressor", "metric_mlp", "crnn", "simcse"])
def test_callbacks_see_every_step_in_a_process_that_is_left_alone(call, monkeypatch, method):
    seen = []

    class Watch(TrainerCallback):  # a local class, which cannot be pickled
        def on_step_end(self, *args, **kwargs):
            seen.append(process_state())

    monkeypatch.setattr(runtime, "tune_process", lambda: pytest.fail("the allocator was tuned"))
    before = process_state()
    run = call(method, callbacks=[Watch()])
    assert seen == [before] * run.results["train_steps"] and seen and process_state() == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"lerning_rate": 1}, "Did you mean --learning_rate"),
        ({"num_layers": 1.5}, "--num_layers cannot be 1.5"),
        ({"learning_rate": -1}, "--learning_rate must be above 0"),
        ({"model": "bert"}, "invalid choice"),
        ({"text_columns": []}, "--text_columns needs at least one value"),
        ({"train": 3}, "Cannot read rows"),
        ({"train": [{"a": 1}]}, "--label_column"),
        ({"train_file": "other.csv"}, "train or train_file"),
        ({"callbacks": [print]}, "TrainerCallbacks"),
        ({"model_name_or_path": SAMPLES}, "Name the folder"),
    ],
)
def test_a_mistake_raises_a_pairlab_error(call, tmp_path, changes, message):
    with pytest.raises(pairlab.PairlabError, match=message):
        call("cross", **changes)
    assert not (tmp_path / "run").exists()


def test_keywords_take_arrays_and_dicts_for_lists(call):
    run = call("cross", text_columns=pd.Index(["sentence1", "sentence2"]), class_weights={"paraphrase": 2})
    used = read_json(run.folder / "run.json")["arguments"]
    assert (used["text_columns"], used["class_weights"]) == (["sentence1", "sentence2"], ["paraphrase=2"])


def test_checking_the_data_trains_nothing(call, capsys):
    run = call("cross", check_data=True, report_to=[])
    assert run.results == {} and not run.folder.exists() and capsys.readouterr().out.startswith("train: 40 rows")


def test_every_error_of_ours_is_a_pairlab_error():
    errors = set()
    for path in module_names():
        for _, kind in inspect.getmembers(importlib.import_module(path), inspect.isclass):
            if kind.__module__ == path and issubclass(kind, Exception):
                errors.add(kind)
    assert {kind.__module__.partition(".")[0] for kind in errors} == {"pairlab", "modeling", "data_utils"}
    assert [kind for kind in errors if not issubclass(kind, pairlab.PairlabError)] == []
