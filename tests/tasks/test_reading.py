"""What a trained model reads: long texts to their end, and words in any case."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers

import pairlab
from tests.conftest import TINY
from tests.helpers import SAMPLES, largest_difference, read_json, run, sample_rows, write_csv
from tests.scripts.test_every_model import numbers

PREAMBLE = "this is the " * 50
PAIRS = [(row["sentence1"], row["sentence2"], row["label"]) for row in sample_rows("pairs_test.csv")[:16]]
HEADER = ("sentence1", "sentence2", "label")


def answers(folder, *examples):
    """The numbers that a run gives for each pair, or for its first text, one example at a time."""
    model = pairlab.load(folder, "cpu")
    return numbers(model.predict([example[: model.texts] for example in examples], batch_size=1))


def assert_tells_apart(folder, one, other):
    first, second = answers(folder, one, other)
    assert np.abs(first - second).max() > 1e-6


@pytest.fixture(scope="module")
def backbones(tiny, tmp_path_factory):
    """`long` takes 1,024 tokens. `blind` has a vocabulary without capitals, and does not lower-case."""
    folder = tmp_path_factory.mktemp("backbones")
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny.bert)
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(tokenizer), hidden_size=16, max_position_embeddings=1024, **TINY)
    transformers.BertModel(config).save_pretrained(folder / "long")
    tokenizer.save_pretrained(folder / "long")
    shutil.copytree(tiny.bert, folder / "blind")
    transformers.BertTokenizer(vocab=tokenizer.get_vocab(), do_lower_case=False).save_pretrained(folder / "blind")
    return folder


@pytest.fixture(scope="module")
def long_pairs(tmp_path_factory):
    rows = [(PREAMBLE * 2 + first, PREAMBLE * 2 + second, label) for first, second, label in PAIRS]
    return write_csv(tmp_path_factory.mktemp("long") / "pairs.csv", [HEADER, *rows])


@pytest.mark.parametrize("method", ["crobi", "cross-scores", "bi", "stack", "simcse"])
def test_a_model_trained_on_short_texts_reads_a_long_one_to_its_end(trained, train, tiny, tmp_path, method):
    folder = trained(method)
    if method == "bi":  # the other tiny encoder takes only 128 tokens
        folder = train(method, tmp_path, model_name_or_path=tiny.bert)
    if method == "stack":  # its terms tell any two texts apart
        assert pairlab.load(folder).processor(["a"], [PREAMBLE])["bi_input_ids"].size(-1) > 150
    else:
        assert_tells_apart(folder, (PREAMBLE + "good", "a day"), (PREAMBLE + "bad", "a day"))


def test_the_length_grows_with_the_data_and_batches_are_run_in_parts(backbones, long_pairs, tmp_path, caplog):
    flags = {"model": "cross", "model_name_or_path": backbones / "long", "validation_fraction": 0}
    folder = run("glue_pairs", tmp_path / "out", train_file=long_pairs, **flags)
    assert "are cut" not in caplog.text
    assert_tells_apart(folder, (PREAMBLE * 2 + "good", PREAMBLE * 2), (PREAMBLE * 2 + "bad", PREAMBLE * 2))
    arguments = read_json(folder / "run.json")["arguments"]
    assert (arguments["per_device_train_batch_size"], arguments["gradient_accumulation_steps"]) == (4, 4)


def test_pretraining_on_long_texts_keeps_its_whole_batch_of_negatives(tiny, tmp_path):
    file = write_csv(tmp_path / "texts.csv", [("text",), *((PREAMBLE * 2 + first,) for first, _, _ in PAIRS[:4])])
    folder = run(
        "contrastive_pretrain", tmp_path / "out", objective="simcse", model_name_or_path=tiny.bert, train_file=file
    )
    arguments = read_json(folder / "run.json")["arguments"]
    assert (arguments["per_device_train_batch_size"], arguments["gradient_cache"]) == (64, 32)


def test_every_row_that_is_still_cut_is_counted(tiny, tmp_path, caplog, capsys):
    rows = [*PAIRS * 200, (PREAMBLE * 4, "b", "paraphrase")]
    file = write_csv(tmp_path / "pairs.csv", [HEADER, *rows])
    flags = {"model_name_or_path": tiny.bert, "train_file": file, "validation_fraction": 0, "check_data": True}
    run("glue_pairs", tmp_path / "out", model="cross", **flags)
    assert "1 of 3,201 train rows are cut at 512 tokens, the most that it takes" in caplog.text
    run("glue_pairs", tmp_path / "out", bi_model_name_or_path=tiny.bert, bi_max_seq_length=6, **flags)
    assert "3,201 of 3,201 train rows are cut at 6 tokens, which --bi_max_seq_length can raise" in caplog.text
    assert "3,201 of 3,201 rows are cut" in capsys.readouterr().out


def test_a_papers_task_keeps_its_lengths_also_as_an_intermediate_task(tiny, tmp_path):
    (tmp_path / "paws").mkdir()
    rows = [(first, second, int(label == "paraphrase")) for first, second, label in PAIRS]
    write_csv(tmp_path / "paws/train.tsv", [HEADER, *rows], delimiter="\t")
    flags = {"model_name_or_path": tiny.bert, "bi_model_name_or_path": tiny.bert, "data_dir": tmp_path}
    flags |= {"train_file": SAMPLES / "nli.csv", "max_train_samples": 16, "intermediate_tasks": "paws"}
    for name, own, expected in (
        ("own/stages/1-paws", {}, (128, 35)),
        ("own", {}, (512, 512)),
        ("task", {"train_file": None, "intermediate_tasks": None, "task_name": "paws"}, (128, 35)),
    ):
        run("glue_pairs", tmp_path / name.partition("/")[0], **flags | own)
        processor = pairlab.load(tmp_path / name).processor
        assert (processor.max_length, processor.bi_max_length) == expected


@pytest.mark.parametrize("script", ["glue_pairs", "str"])
def test_cut_rows_are_counted_at_the_length_that_a_model_from_a_run_reads(script, tiny, tmp_path, caplog):
    file = write_csv(tmp_path / "texts.csv", [("text",), *((first,) for first, _, _ in PAIRS[:4])])
    flags = {"objective": "simcse", "model_name_or_path": tiny.bert, "train_file": file, "max_seq_length": 8}
    encoder = run("contrastive_pretrain", tmp_path / "encoder", **flags)
    rows = [(PREAMBLE + first, second, int(label == "paraphrase")) for first, second, label in PAIRS]
    if script == "str":
        flags = {"model": "bi", "frozen": True, "track": "b", "language": "eng"}
        (folder := tmp_path / "semrel/Track B/eng").mkdir(parents=True)
        rows = [(number, f"{first}\n{second}", score) for number, (first, second, score) in enumerate(rows)]
        write_csv(folder / "eng_dev_with_labels.csv", [("PairID", "Text", "Score"), *rows])
    else:
        flags = {"model": "cross", "task_name": "paws", "do_train": True}
        (tmp_path / "paws").mkdir()
        for split in ("train", "dev"):
            write_csv(tmp_path / f"paws/{split}.tsv", [HEADER, *rows], delimiter="\t")
    flags |= {"data_dir": tmp_path, "do_eval": True}

    caplog.clear()
    first = run(script, tmp_path / "first", model_name_or_path=encoder, **flags)
    assert pairlab.load(first).processor.max_length == 128
    assert "are cut at 128 tokens" in caplog.text

    short = run(script, tmp_path / "short", model_name_or_path=encoder, max_seq_length=16, **flags)
    caplog.clear()
    again = run(script, tmp_path / "again", model_name_or_path=short, **flags)
    assert pairlab.load(again).processor.max_length == 16
    assert "are cut at 16 tokens" in caplog.text


def test_a_run_that_began_before_these_rules_ends_without_them(backbones, long_pairs, tmp_path):
    flags = {"model": "cross", "model_name_or_path": backbones / "blind", "train_file": long_pairs}
    before = {"max_seq_length": 128, "fold_case": False, "symmetric": False}
    expected = run("glue_pairs", tmp_path / "expected", **flags, **before)
    record = read_json(expected / "run.json")
    record["given_flags"] = [name for name in record["given_flags"] if name not in before]
    record["arguments"]["max_seq_length"] = None
    del record["arguments"]["fold_case"], record["arguments"]["symmetric"]
    (tmp_path / "older").mkdir()
    (tmp_path / "older/run_started.json").write_text(json.dumps(record))
    assert largest_difference(expected, run("glue_pairs", tmp_path / "older", **flags)) == 0


@pytest.mark.parametrize("method", ["cross", "encoder", "tsdae"])
def test_a_vocabulary_without_capitals_reads_them_all_the_same(train, backbones, tmp_path, method):
    folder = train(method, tmp_path, model_name_or_path=backbones / "blind")
    capitals, small, other = answers(folder, ("Good food", "a Day"), ("good food", "a day"), ("Bad food", "a Day"))
    np.testing.assert_allclose(capitals, small, atol=1e-6)
    assert np.abs(capitals - other).max() > 1e-6
    stock = transformers.AutoTokenizer.from_pretrained(folder)
    assert stock.tokenize("Good") == ["good"]


def test_such_a_backbone_also_embeds_capitals_by_itself(backbones):
    capitals, small = pairlab.load(backbones / "blind").embed(["Good food", "good food"])
    np.testing.assert_allclose(capitals, small, atol=1e-6)


@pytest.mark.parametrize("method", ["crobi", "cross", "bi", "stack-second"])
def test_a_cased_model_reads_a_text_in_capitals_as_one_in_lower_case(trained, method):
    other = "Where is the station?"
    capitals, small = answers(trained(method), ("WHERE IS THE STRAßE?", other), ("where is the straße?", other))
    np.testing.assert_allclose(capitals, small, atol=1e-5)


def test_a_cased_model_keeps_the_capitals_of_other_texts(trained):
    assert_tells_apart(trained("cross"), ("She met Bill.", "Who?"), ("She met bill.", "Who?"))
