"""Programs that put the functions of release 0.1 together as its scripts did get the weights of today's commands."""

import importlib

import pytest
from transformers import set_seed

from data_utils.arguments import DataArguments, SourceArguments
from data_utils.checks import check_data
from data_utils.corpus import load_corpus
from data_utils.folds import make_folds
from data_utils.loading import load_data
from data_utils.relatedness import load_pairs
from pairlab.runs.files import read_predictions
from tests.helpers import as_flags, largest_difference


def old(path):
    return importlib.import_module(f"pairlab.training.{path}")


@pytest.fixture
def parse(methods, tmp_path):
    def parse(method, kinds, defaults):
        flags = methods[method][1] | {"output_dir": tmp_path, "use_cpu": True, "num_train_epochs": 1}
        return old("parsing").parse_arguments((*kinds, old("arguments").RunArguments), as_flags(flags), "", defaults)

    return parse


def open_run(args, data):
    return old("run_folder").open_run(args, (), "method", None, data.describe(), None)


def test_pairs(parse, trained):
    script, models = importlib.import_module("run_glue_pairs"), old("pair_models")
    kinds = (models.PairModelArguments, DataArguments, old("smart").SmartArguments)
    model_args, data_args, smart, args = parse("crobi", kinds, lambda _: script.PAPER_SETTINGS)
    data = load_data(data_args, texts=2)
    old("supervised").choose_metric(args, data.label_names, "accuracy")
    model_args = models.resolve_models(model_args, train=True)
    report = check_data(data.splits, data.label_names, old("data_check").token_reader(model_args, 6, apart=False))
    with open_run(args, data) as run:
        script.train_task(run, model_args, smart, data, reset_output=False)
    assert largest_difference(run.folder, trained("crobi")) == 0 and report["train"]["truncated"]["share"] == 1
    assert models.trained_method(str(run.folder), False) == "crobi"


def test_classification(parse, trained):
    script, models = importlib.import_module("run_classification"), old("text_models")
    model_args, data_args, args = parse("crnn", (models.TextModelArguments, DataArguments), script.default_settings)
    data = load_data(data_args, texts=1)
    old("supervised").choose_metric(args, data.label_names, "macro_f1")
    with open_run(args, data) as run:
        targets, results = script.train_classifier(run, models.resolve_model(model_args, "zh", True), data, None)
    assert largest_difference(run.folder, trained("crnn")) == 0
    assert targets.names == data.label_names and {"train_loss", "test_f1"} < set(results)


def test_pretraining(parse, trained):
    script, models = importlib.import_module("run_contrastive_pretrain"), old("pretraining")
    method, data_args, args = parse("weighted", (models.PretrainingArguments, SourceArguments), script.default_settings)
    data = load_corpus(data_args)
    with open_run(args, data) as run:
        script.pretrain(run, models.resolve_models(method, "zh"), data)
    assert largest_difference(run.folder, trained("weighted")) == 0


@pytest.mark.parametrize("method", ["regressor", "ngd"])
def test_relatedness(parse, trained, method):
    script, scorers = importlib.import_module("run_str"), old("relatedness.arguments")
    spec, data_args, args = parse(method, (scorers.ScorerArguments, DataArguments), script.default_settings)
    data = load_pairs(data_args, None, None, ())
    train, test = data.splits["train"], data.splits["test"]
    old("supervised").choose_metric(args, None, "spearman")
    spec = scorers.resolve_scorer(spec, None, labelled=True)
    with open_run(args, data) as run:
        assert len(script.cross_validate(run, spec, make_folds(data, 2, False, 0), None)) == len(train)
        if method == "ngd":
            fitted = script.count_words(run, spec, data.texts(), None)
            fitted.calibrate(train)
        else:
            set_seed(args.seed)
            model, processor = old("relatedness.encoders").build_scorer(spec, train, data.texts())
            fitted = script.tune(args, model, processor, data, goes_on=False)
        fitted.keep_in_range(train)
        expected = [record["prediction"] for record in read_predictions(trained(method), "test")]
        assert fitted.scores(test) == pytest.approx(expected)
        assert script.fit(run, spec, data, None).scores(test) == pytest.approx(expected)
