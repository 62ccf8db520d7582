"""What holds for every rule and text, the functions built on the rules, and coverage on real corpora."""

import csv
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_utils.augmentation import RULES, augment, change_rates, positive, preview, report

ROOT = Path(__file__).parents[2]
DATA = Path(__file__).parents[3] / "shared" / "data"

ENGLISH = "I he It the a hotel is 's n't not no never went does has been can good and but that if , . ? ( ) -- 3.5"
CHINESE = "房间 我 很 太 不 没有 是 有 也 好 干净 不错 喜欢 去 了 的 吗 但是 ， 。 ！ 《 》 3"
english = st.lists(st.sampled_from(ENGLISH.split()), max_size=10).map(" ".join)
chinese = st.lists(st.sampled_from([*CHINESE.split(), " "]), max_size=8).map("".join)
seeded = settings(derandomize=True, deadline=None, max_examples=120, database=None)


@seeded
@given(english | chinese | st.text(max_size=30), st.sampled_from(["auto", "en", "zh", "other"]), st.integers(0, 99))
def test_rules_are_seeded_and_never_change_only_spaces(text, language, seed):
    for rule in RULES:
        output = augment(text, rule, random.Random(seed), language)
        assert output == augment(text, rule, random.Random(seed), language)
        assert output == text or "".join(output.split()) != "".join(text.split())
        if rule in ("si", "pr", "aeda"):
            assert list(filter(str.isalnum, output)) == list(filter(str.isalnum, text))


@seeded
@given(chinese, st.integers(0, 99))
def test_chinese_gets_only_full_width_marks(text, seed):
    for rule in RULES:
        assert not set(augment(text, rule, random.Random(seed), "zh")) & set(".,!?;:")


@pytest.mark.parametrize("text", ["", " \n", "..."])
def test_text_without_words_is_returned_as_it_is(text):
    assert {augment(text, rule, random.Random(0)) for rule in RULES} == {text}


@pytest.mark.parametrize("unit", ["The soup is cold. ", "房间很干净", "a", "1 ", "a.", "(", "不", "www.", " "])
def test_long_texts_take_linear_time(unit):
    text = "a " + unit * (40_000 // len(unit)) + " b"
    augment("It is ready.", "nt", random.Random(0))
    start = time.process_time()
    for rule in RULES:
        augment(text, rule, random.Random(0), "en" if unit.isascii() else "zh")
    assert time.process_time() - start < 3  # A quadratic scan takes far longer.


def test_output_does_not_depend_on_the_hash_seed():
    texts = ["房间很干净，位置不错。", "床太硬了 但是很安静"]
    code = f"from data_utils.augmentation import preview; print(ascii(preview({texts!a}, 2, 7)))"
    environment = os.environ | {"PYTHONHASHSEED": "12345"}
    result = subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=environment, capture_output=True, check=True)
    assert result.stdout.decode().strip() == ascii(preview(texts, 2, 7))


def test_positive_is_fresh_on_each_call():
    rng = random.Random(0)
    drawn = {positive("He went to the meeting.", rng) for _ in range(40)}
    assert len(drawn) > 10
    assert not drawn & {"He went to the meeting.", "He did not go to the meeting."}


def test_positive_falls_back_to_a_rule_that_applies():
    assert {positive("Is it open?", random.Random(seed), ["aav", "si", "dn"]) for seed in range(9)} == {"Is it open??"}
    assert positive("Is it open?", random.Random(0), ["aav", "dn"]) == "Is it open?"


def test_bad_arguments_are_named():
    rng = random.Random(0)
    with pytest.raises(ValueError, match="hard negatives"):
        positive("fine", rng, ["si", "nt"])
    with pytest.raises(ValueError, match="rule 'swap'"):
        positive("fine", rng, ["si", "swap"])
    with pytest.raises(ValueError, match="language 'fr'"):
        augment("fine", "si", rng, "fr")
    with pytest.raises(ValueError, match="negative"):
        preview(["fine"], -1, 0)


def test_change_rates_count_real_changes():
    rates = change_rates(["The soup is cold.", "房间很干净", "Is it open?", ""], 0)
    assert rates == {"si": 0.75, "aav": 0.5, "dn": 0.5, "pr": 0.75, "ae": 0.5, "nt": 0.5, "aeda": 0.75}
    assert change_rates([], 0) == dict.fromkeys(RULES, 0.0)


def test_preview_shows_rates_examples_and_its_sample(monkeypatch):
    printed = preview(["The soup is cold.", "Is it open?"], 1, 42)
    assert printed.startswith("Measured on all 2 texts (seed 42).\nLanguages: en 2.\n")
    assert "hard negative): changes 50.0% of texts\n  - The soup is cold.\n  + The soup is not cold.\n" in printed
    assert printed.count("\n  + ") == len(RULES)
    monkeypatch.setattr(report, "SAMPLE_SIZE", 3)
    assert preview(["fine"] * 1200, 0, 1).startswith("Measured on a sample of 3 of the 1,200 texts (seed 1).")


@pytest.mark.parametrize("task", ["sst2", "takeaway"])
def test_predicate_rules_change_most_real_texts(task):
    path = DATA / task / "train.csv"
    if not path.exists():
        pytest.skip(f"{path} is not there")
    with path.open(encoding="utf-8", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    rates = change_rates(random.Random(0).sample(texts, 600), 42)
    assert min(rates[rule] for rule in ("aav", "ae", "dn", "nt")) >= 0.7, rates
