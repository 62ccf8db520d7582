import math
import random

import numpy as np
import pytest
import torch
from torch.nn import functional as F

import pairlab
from data_utils.unlabelled import altered
from modeling.losses import distillation_loss
from pairlab.errors import UsageError
from pairlab.inference.predictor import Predictor
from pairlab.runs.files import read_predictions
from pairlab.training.trainer import PairlabTrainer
from tests.helpers import PLAIN_SGD, SAMPLES, largest_difference, read_json, sample_rows, write_csv

pytestmark = pytest.mark.slow

PAIRS = [(row["sentence1"], row["sentence2"]) for row in sample_rows("pairs_train.csv")]


@pytest.fixture
def taught(train, trained, tmp_path):
    def student(method="cross", folder="student", teacher=("crobi",), **flags):
        teachers = [trained(one) if isinstance(one, str) else one for one in teacher]
        return train(method, tmp_path / folder, teacher=teachers, teacher_cache_dir=tmp_path / "cache", **flags)

    return student


@pytest.fixture
def batches(monkeypatch):
    """The rows of each training batch, as the student's tokenizer gets them."""
    seen, build = [], PairlabTrainer.__init__

    def spying(trainer, *, data_collator, **kwargs):
        def collator(rows):
            seen.extend(row for row in rows if "teacher" in row)
            return data_collator(rows)

        build(trainer, data_collator=collator, **kwargs)

    monkeypatch.setattr(PairlabTrainer, "__init__", spying)
    return seen


def test_the_loss_is_hinton_s_and_a_row_without_a_label_has_only_the_teacher():
    logits, teacher = torch.randn(2, 2, 3, generator=torch.Generator().manual_seed(0))
    p, q = (teacher / 2).softmax(-1), (logits / 2).softmax(-1)
    soft = 4 * (p * (p / q).log()).sum(-1)
    expected = (0.75 * soft[0] + 0.25 * F.cross_entropy(logits[0], torch.tensor(2)) + soft[1]) / 2
    torch.testing.assert_close(distillation_loss(logits, teacher, torch.tensor([2, math.nan]), 0.75, 2), expected)
    scores = distillation_loss(torch.zeros(2, 1), torch.tensor([[2.0], [3.0]]), torch.tensor([4, math.nan]), 0.75, 2)
    assert scores == (0.75 * 4 + 0.25 * 16 + 9) / 2


@pytest.mark.parametrize("labels", [("no", "yes"), (100.5, 120.5)])
def test_a_student_follows_its_teacher_against_its_own_labels(taught, train, tiny, tmp_path, labels):
    def flags(shift):
        rows = [(*pair, labels[(number + shift) % 2]) for number, pair in enumerate(PAIRS[:16])]
        file = write_csv(tmp_path / f"{shift}.csv", [("text1", "text2", "label"), *rows])
        settings = {"num_train_epochs": 60, "learning_rate": 1e-2, "eval_strategy": "no", "save_strategy": "no"}
        return settings | {f"{split}_file": file for split in ("train", "validation", "test")}

    teacher = train("cross", tmp_path / "teacher", model_name_or_path=tiny.steady, **flags(0))
    student = taught(
        teacher=[teacher], model_name_or_path=tiny.steady, altered_copies=0, teacher_weight=0.9, **flags(1)
    )
    answers = [record["prediction"] for record in read_predictions(student, "test")]
    assert answers == (["no", "yes"] * 8 if "no" in labels else pytest.approx([102.5, 118.5] * 8, abs=1.5))


def test_an_ensemble_answers_copies_and_unlabelled_pairs_but_no_test_pair(taught, trained, batches, tmp_path, caplog):
    test_pair = tuple(sample_rows("pairs_test.csv")[0][name] for name in ("sentence2", "sentence1"))
    file = write_csv(tmp_path / "more.csv", [("text1", "text2"), ("a cat", "a dog"), ("a cat", ""), test_pair])
    teachers = [trained("crobi"), trained("bi")]
    folder = taught(teacher=teachers, unlabelled_file=file, altered_copies=2)
    assert len(batches) == read_json(folder / "run.json")["data"]["distillation"]["rows"] == 40 * 3 + 1
    assert sum(row["label"] is not None for row in batches) == 40
    assert "skipping 1 rows with empty text, and 1 that are validation or test pairs" in caplog.text
    answers = pairlab.load(teachers).predict([row["texts"] for row in batches], plain=True)
    expected = [[one["probabilities"][name] for name in pairlab.load(folder).classes] for one in answers]
    np.testing.assert_allclose(np.exp([row["teacher"] for row in batches]), expected, atol=1e-5)


def test_with_bf16_the_teacher_answers_in_it_and_has_a_cache_file_of_its_own(taught, tmp_path, monkeypatch):
    for module in ("pairlab.tasks.pairs.setup", "pairlab.inference.precision"):
        monkeypatch.setattr(f"{module}.bf16_is_faster", lambda: True)
    taught(folder="float32", max_steps=1)
    taught(folder="bfloat16", max_steps=1, bf16=True)
    first, second = (np.load(path) for path in (tmp_path / "cache").glob("*.npy"))
    assert 0 < np.abs(np.exp(first) - np.exp(second)).max() < 0.02


def test_classes_are_matched_by_name_or_by_side(taught, trained, batches, tmp_path):
    rows = [(*pair, ("different", "alike")[number % 2]) for number, pair in enumerate(PAIRS[:20])]
    file = write_csv(tmp_path / "own.csv", [("text1", "text2", "label"), *rows])
    flags = {"train_file": file, "validation_file": None, "test_file": None, "validation_fraction": 0}
    with pytest.raises(UsageError, match="The teacher gives not_paraphrase, paraphrase, and the data has alike"):
        taught(**flags)
    place = pairlab.load(taught(**flags, positive_label="alike")).classes.index("alike")
    answers = pairlab.load(trained("crobi")).predict([row["texts"] for row in batches], plain=True)
    np.testing.assert_allclose(
        [math.exp(row["teacher"][place]) for row in batches], [one["score"] for one in answers], 1e-4
    )


def test_the_teacher_runs_once_and_resuming_is_exact(taught, monkeypatch):
    flags, step = {"save_steps": 1, "smart": True}, PairlabTrainer.training_step
    whole = taught(folder="whole", **flags)
    stream = Predictor.stream

    def only_the_student(predictor, *args, **kwargs):  # whose saved model is checked
        assert predictor.members[0].name.startswith(str(whole.parent)), "the teacher ran again"
        return stream(predictor, *args, **kwargs)

    monkeypatch.setattr(Predictor, "stream", only_the_student)

    def failing(trainer, *args, **kwargs):
        if trainer.state.global_step == 2:
            raise KeyboardInterrupt
        return step(trainer, *args, **kwargs)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(PairlabTrainer, "training_step", failing)
        taught(**flags)
    assert largest_difference(whole, taught(**flags)) == 0


def test_small_batches_add_up_to_a_large_one(taught, tiny):
    flags = PLAIN_SGD | {"model_name_or_path": tiny.steady, "max_train_samples": 21}
    small = taught(folder="small", per_device_train_batch_size=4, gradient_accumulation_steps=4, **flags)
    assert largest_difference(taught(**flags), small) < 1e-5


@pytest.mark.parametrize("pair", [PAIRS[0], ("这家店很好吃", "送餐太慢了"), ("one", "two")])
def test_an_altered_pair_differs_and_keeps_both_texts(pair):
    copies = [altered(pair, random.Random(seed)) for seed in range(50)]
    assert all(copy != pair and all(copy) and set("".join(copy)) <= set("".join(pair)) for copy in copies)
    assert len(set(copies)) > 10 or pair == ("one", "two")


@pytest.mark.parametrize(
    ("teacher", "flags", "message"),
    [
        ("encoder", {}, "reads single texts"),
        ("crobi-scores", {}, "The teacher gives a score"),
        ("crobi", {"teacher_weight": 2}, "at most 1"),
        ("crobi", {"unlabelled_file": SAMPLES / "pairs_test.csv"}, "no pair of texts beyond"),
    ],
)
def test_mistakes_write_nothing(taught, tmp_path, teacher, flags, message):
    with pytest.raises(ValueError, match=message):
        taught(teacher=[teacher], **flags)
    assert not (tmp_path / "student").exists()


def test_a_flag_of_distillation_needs_a_teacher(train, tmp_path):
    with pytest.raises(UsageError, match="--unlabelled_file needs --teacher"):
        train("cross", tmp_path, unlabelled_file="more.csv")
