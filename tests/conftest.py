"""Tiny backbones, and one trained run of each method."""

import logging
import lzma
from functools import cache
from types import SimpleNamespace
from unittest.mock import patch

import pytest
import torch
import transformers
from hypothesis import settings
from tokenizers import ByteLevelBPETokenizer

from modeling import CrobiForSequenceClassification, CrobiProcessor
from modeling.backbones import load_tokenizer
from pairlab.runtime import collect_seldom
from pairlab.training.vocabulary import build_tokenizer
from tests.helpers import PLAIN_SGD, ROOT, SAMPLES, STEADY_CASES, run, sample_rows, tagged_reviews, write_csv

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

TINY = {"num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32, "initializer_range": 0.2}
NO_DROPOUT = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    torch.set_num_threads(1)  # tiny models lose time to more


@pytest.fixture(scope="session", autouse=True)
def no_waiting_for_the_collector_or_the_disk():
    collect_seldom()
    with patch("os.fsync", lambda _: None):  # it matters only if the power fails
        yield


@pytest.fixture(scope="session", autouse=True)
def own_notes_of_written_files(tmp_path_factory):
    with patch("data_utils.formats.replacing.notes_folder", return_value=tmp_path_factory.mktemp("written")):
        yield


@pytest.fixture(autouse=True)
def logs_reach_caplog(caplog):
    for name in ("pairlab", "data_utils"):
        logging.getLogger(name).handlers, logging.getLogger(name).propagate = [], True
        caplog.set_level(logging.INFO, name)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """Folders of random encoders: `bert`, `roberta` (another width and tokenizer), and `steady` without dropout."""
    folder = tmp_path_factory.mktemp("backbones")
    # A fixed copy of the samples: with another vocabulary, every random weight would change.
    texts = lzma.decompress((ROOT / "tests/fixtures/tiny_corpus.txt.xz").read_bytes()).decode().splitlines()
    pieces = build_tokenizer(texts)
    wordpiece = transformers.BertTokenizer(vocab={**pieces.get_vocab(), "[MASK]": len(pieces)})
    bpe = ByteLevelBPETokenizer()
    bpe.train_from_iterator(
        texts, 1000, special_tokens=["<s>", "<pad>", "</s>", "<unk>", "<mask>"], show_progress=False
    )
    (folder / "roberta").mkdir()
    bpe.save_model(str(folder / "roberta"))
    byte_level = transformers.RobertaTokenizer.from_pretrained(folder / "roberta")
    for name, kind, tokenizer, options in (
        ("bert", "bert", wordpiece, {"hidden_size": 16}),
        ("steady", "bert", wordpiece, {"hidden_size": 16, **NO_DROPOUT}),
        ("roberta", "roberta", byte_level, {"hidden_size": 24, "max_position_embeddings": 130}),
    ):
        torch.manual_seed(len(name))
        config = transformers.AutoConfig.for_model(kind, vocab_size=len(tokenizer), **TINY, **options)
        transformers.AutoModel.from_config(config).save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    return SimpleNamespace(**{path.name: str(path) for path in folder.iterdir()})


@pytest.fixture(scope="session")
def methods(tiny, tmp_path_factory):
    """The script and flags of each method. A new model joins the generic tests here."""
    folder = tmp_path_factory.mktemp("data")
    scored = [
        (row["sentence1"], row["sentence2"], 100 + len(row["sentence1"]) / 8) for row in sample_rows("pairs_test.csv")
    ]
    scores_file = write_csv(folder / "scores.csv", [("sentence1", "sentence2", "score"), *scored])
    pairs = {f"{split}_file": SAMPLES / f"pairs_{split}.csv" for split in ("train", "validation", "test")}
    pairs |= {"max_train_samples": 40, "model_name_or_path": tiny.roberta, "learning_rate": 1e-3}
    scores = pairs | {f"{split}_file": scores_file for split in ("train", "validation", "test")}
    corpus = {"train_file": SAMPLES / "reviews_zh.csv", "max_train_samples": 40, "per_device_train_batch_size": 16}
    corpus |= {"model_name_or_path": tiny.bert, "learning_rate": 1e-3}
    reviews = corpus | {"test_file": SAMPLES / "reviews_en.csv"}
    crobi = {"model": "crobi", "bi_model_name_or_path": tiny.bert}
    guide = {"guide_model_name_or_path": tiny.roberta, "guide_cache_dir": folder, "threshold_quantile": 0.7}
    fewshot = {"model": "fewshot", "second_model_name_or_path": tiny.roberta, "vector_cache_dir": folder}
    fewshot |= {"learning_rate": None, "per_device_train_batch_size": None, "num_train_epochs": None}
    tags_file = write_csv(folder / "tags.csv", [("text", "labels"), *tagged_reviews()])
    tags = {f"{split}_file": tags_file for split in ("train", "validation", "test")}
    tags["problem_type"] = "multi_label_classification"
    counted = scores | {"model_name_or_path": None}
    return {
        **{name: ("str", counted | {"model": name}) for name in ("lexical", "ngd", "bigram")},
        "metric_mlp": ("str", scores | {"model": "metric_mlp", "per_device_train_batch_size": 16}),
        "regressor": ("str", scores | {"model": "regressor"}),
        "lexical-dice": ("str", counted | {"model": "lexical", "measure": "dice", "drop_stop_words": True}),
        "bi-tuned": ("str", scores | {"model": "bi"}),
        "bi-frozen": ("str", scores | {"model": "bi", "frozen": True}),
        "stack": ("str", scores | {"bi_model_name_or_path": tiny.bert}),
        "stack-siamese": ("str", scores | {"bi_model_name_or_path": tiny.bert, "siamese": True}),
        "stack-second": (
            "str",
            scores | {"bi_model_name_or_path": tiny.bert, "second_model_name_or_path": tiny.roberta},
        ),
        "stack-free": ("str", scores | {"train_file": None, "validation_file": None}),
        "crobi": ("glue_pairs", pairs | crobi),
        "crobi-scores": ("glue_pairs", scores | crobi),
        "cross": ("glue_pairs", pairs | {"model": "cross"}),
        "cross-scores": ("glue_pairs", scores | {"model": "cross", "model_name_or_path": tiny.bert}),
        "bi": ("glue_pairs", pairs | {"model": "bi"}),
        "bi-scores": ("glue_pairs", scores | {"model": "bi", "pooling": "max"}),
        "encoder": ("classification", reviews | {"aeda": True, "class_weights": "balanced"}),
        "crnn": ("classification", reviews | {"model": "crnn", "model_name_or_path": None}),
        "lfcn": ("classification", reviews | {"model": "lfcn"}),
        "fewshot": ("classification", reviews | fewshot),
        "encoder-tags": ("classification", reviews | tags),
        "fewshot-tags": ("classification", reviews | fewshot | tags | {"second_model_name_or_path": None}),
        "weighted": ("contrastive_pretrain", corpus | guide | {"noise_negatives": True}),
        "simcse": ("contrastive_pretrain", corpus | {"objective": "simcse", "train_file": SAMPLES / "nli.csv"}),
        "tsdae": ("contrastive_pretrain", corpus | {"objective": "tsdae", "model_name_or_path": tiny.roberta}),
    }


@pytest.fixture(scope="session")
def train(methods):
    """`train(method, folder, **flags)` runs a method with some flags changed; None leaves a flag out."""
    return lambda method, folder, **changes: run(methods[method][0], folder, **methods[method][1] | changes)


@pytest.fixture(scope="session")
def trained(train, tmp_path_factory):
    """The folder of a finished run of a method. Tests must not change it."""
    return cache(lambda method: train(method, tmp_path_factory.mktemp(method) / "run"))


@pytest.fixture(scope="session")
def cases(tiny, methods, tmp_path_factory):
    """Script and flags for models without dropout, with 16 rows in a step."""
    crobi = tmp_path_factory.mktemp("crobi")
    labels = {"id2label": {0: "not_paraphrase", 1: "paraphrase"}}
    torch.manual_seed(0)
    model = CrobiForSequenceClassification.from_backbones(
        tiny.steady, tiny.steady, feature_dropout=0.0, head_dropout=0.0, **labels
    )
    model.save_pretrained(crobi)
    CrobiProcessor(load_tokenizer(tiny.steady), load_tokenizer(tiny.steady)).save_pretrained(crobi)
    shared = PLAIN_SGD | {"model_name_or_path": tiny.steady, "per_device_train_batch_size": 16, "max_train_samples": 48}
    own = {
        "crobi": {"model_name_or_path": crobi, "bi_model_name_or_path": None, "max_predict_samples": 37},
        "weighted": {"noise_negatives": False, "temperature": 0.5, "corpus_negatives": 1.5, "neighbour_weight": 1.0},
        "simcse": {"max_train_samples": 16, "num_train_epochs": 2, "temperature": 0.5},
    }
    # Without dropout only the smoothness term is random, and at this step size it weighs next to nothing.
    own["smart"] = {"smart": True, "smart_noise": 1e-7, "smart_step_size": 1e-7}
    methods = methods | {"smart": methods["cross"]}
    return {name: (methods[name][0], methods[name][1] | shared | own.get(name, {})) for name in STEADY_CASES}
