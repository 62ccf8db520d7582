"""Every flag acts or is refused, for every row of every table of methods. An idle engine flag gets a warning."""

from dataclasses import fields
from itertools import product

import pytest

from pairlab import PairlabError
from pairlab.runs.checksums import files_in, read_checksums
from pairlab.tasks.pairs.arguments import PairModelArguments
from pairlab.tasks.pretraining.arguments import PretrainingArguments
from pairlab.tasks.relatedness.arguments import ScorerArguments
from tests.helpers import SAMPLES, results
from tests.tasks.test_methods import TASKS

MODEL_FLAGS = {
    "glue_pairs": PairModelArguments,
    "str": ScorerArguments,
    "classification": TASKS["classification"].TextModelArguments,
    "contrastive_pretrain": PretrainingArguments,
}
# For each flag, a value that no method of the `methods` fixture has already.
VALUES = {
    "num_layers": 1,
    "max_seq_length": 8,
    "pooling": "weightedmean",
    "prompt": "the shop ",
    "fold_case": False,
    "symmetric": False,
    "bi_max_seq_length": 6,
    "reuse_head": True,
    "head_hidden_size": 7,
    "head_dropout": 0.4,
    "feature_dropout": 0.6,
    "class_weights": None,  # depends on the classes
    "aeda": None,  # the opposite of the method's own
    "tfidf_baseline": False,
    "unlabelled_file": SAMPLES / "reviews_en.csv",
    "dtype": "int8",
    "bi_num_layers": 2,
    "cross_encoder": False,
    "siamese": True,
    "encoder_weight": 5.0,
    "measure": "jaccard",
    "drop_stop_words": True,
    "corpus_files": SAMPLES / "README.md",
    "max_vocabulary": 20,
    "export_bigrams": True,
    "frozen": True,
    "extend_vocabulary": True,
    "temperature": 0.3,
    "weighting": False,
    "threshold": 0.1,
    "threshold_quantile": 0.2,
    "neighbour_weight": 2.0,
    "augmentations": "none",
    "augmentation_language": "other",
    "hard_negatives": 0,
    "corpus_negatives": 2,
    "noise_negatives": None,
    "gradient_cache": 4,
    "pairs": "dropout",
    "deletion_ratio": 0.1,
    "guide_prompt": "the shop ",
}
ENGINE_VALUES = {"freeze_embeddings": True, "use_peft": True, "lora_r": 2, "learning_rate": 0.05, "weight_decay": 5.0}
# These choose the method or its models, say where to cache, or act only in a run that has tests of its own.
TESTED_ELSEWHERE = {
    *("model", "objective", "model_name_or_path", "bi_model_name_or_path", "guide_model_name_or_path"),
    *("trust_remote_code", "guide_cache_dir", "preview", "control"),
    *("second_model_name_or_path", "vector_cache_dir"),
}


def all_cases():
    """Pair each method, by its name in the `methods` fixture, with each flag of its task."""
    for script, task in TASKS.items():
        names = list(task.METHODS)
        if script == "str":
            names.remove("bi")
            names += ["bi-tuned", "bi-frozen", "stack-free"]
        flags = [field.name for field in fields(MODEL_FLAGS[script]) if field.name not in TESTED_ELSEWHERE]
        yield from product(names, flags)
        for case in product(names, ENGINE_VALUES):
            yield pytest.param(*case, marks=pytest.mark.exhaustive)


def changed_value(flag, settings):
    if flag == "class_weights":
        return "paraphrase=9" if "validation_file" in settings else "positive=9"
    if flag == "num_layers" and settings["train_file"] is None:
        return 2  # a stack without scores takes one of the two layers by itself
    if flag in ("aeda", "noise_negatives", "frozen"):
        return not settings.get(flag)
    return (VALUES | ENGINE_VALUES)[flag]


def outcome(folder):
    return read_checksums(folder), files_in(folder), sorted(results(folder))


@pytest.mark.slow
@pytest.mark.parametrize(("method", "flag"), list(all_cases()))
def test_a_flag_acts_or_is_refused(methods, train, trained, tmp_path, caplog, method, flag):
    before = outcome(trained(method))
    try:
        after = outcome(train(method, tmp_path, **{flag: changed_value(flag, methods[method][1])}))
    except PairlabError as error:
        assert f"--{flag}" in str(error) and error.pairlab_status == 2
    else:
        assert (after == before) == (f"--{flag} has no effect" in caplog.text)
