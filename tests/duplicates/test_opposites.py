"""Alike texts that say the opposite stay apart, in whichever field and language."""

import pandas as pd
import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import pairlab
from pairlab.duplicates.veto import MANY_PAIRS, Veto, differing_part, needs_other_language
from pairlab.duplicates.wording import differ_by_negation, may_be_opposites, other_words
from pairlab.inference import int8
from tests.helpers import command, table

ALIKE = [
    (
        "The printer jams on every page that I print",
        "The printer jams at every page that I print",
    ),
    (
        "Please add a dark theme to the whole site today",
        "Please add a dark theme to the whole site tonight",
    ),
]
TEXTS = [text for pair in ALIKE for text in pair]


@pytest.fixture(scope="module")
def always_contradicts(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("nli")
    model = AutoModelForSequenceClassification.from_pretrained(tiny.bert, id2label={0: "other", 1: "contradiction"})
    model.classifier.bias.data = torch.tensor([0.0, 50.0])
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(tiny.bert).save_pretrained(folder)
    return folder


@pytest.fixture
def checking(flags, always_contradicts):
    return flags | {"nli_model_name_or_path": always_contradicts, "max_vetoed": None, "min_score": 0.2}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("I can log in", "I can't log in", True),
        ("我想取消订单", "我不想取消订单", True),
        ("I cannot log in", "I can't log in", False),
        ("My parcel is missing", "My parcel has not arrived", False),
        ("No. 5 Mill Street", "5 Mill Street", False),
    ],
)
def test_negation(first, second, expected):
    assert differ_by_negation(first, second) == differ_by_negation(second, first) == expected


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Please increase my limit", "Please decrease my limit", True),
        ("The screen is locked", "The screen is unlocked", True),
        ("It is useful", "It is useless", True),
        ("Log in is slow", "Log out is slow", True),
        ("Flight from Paris to Rome", "Flight from Rome to Paris", True),
        ("The payment went through", "The payment failed to go through", True),
        ("I can open the door", "I am unable to open the door", True),
        ("My card works abroad", "My card hardly works abroad", True),
        ("Licht an", "Licht aus", True),
        ("I recieved my parcel", "I received my parcels", False),
        ("The printer jams", "The printer jams again today", False),
        ("A fan at 29.90", "A fan at 29.9", False),
    ],
)
def test_which_pairs_the_nli_model_is_asked_about(first, second, expected):
    assert may_be_opposites(first, second) == may_be_opposites(second, first) == expected


@pytest.mark.parametrize(
    ("first", "second", "share"),
    [
        ("anna example", "lena example", 1 / 2),
        ("norvik aa 4 pack", "norvik aaa 4 pack", 1 / 4),
        ("norvik phone 15", "norvik phone 15 pro", 1 / 4),
        ("norvik phone 128gb black", "phone 128 gb black", 0),
        ("j example", "john example", 0),
        ("garden planner deluxe", "gardne planner dlx", 0),
        ("garden planner", "garden planner software", 0),
    ],
)
def test_other_words(first, second, share):
    assert other_words(first, second) == other_words(second, first) == share


def test_of_long_texts_the_sentences_that_differ_are_checked():
    start = "I have been your customer for years. " * 12
    ends = ("Open my account.", "Close my account.")
    assert differing_part(*(f"{start}{end} Thank you." for end in ends)) == ends


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("Jörg Müller beat Björn Åberg", "Björn Åberg beat Jörg Müller", False),
        ("The dog opens the door", "The dog shuts the door", False),
        ("Mein Konto ist gesperrt", "Mein Konto ist entsperrt", True),
        ("Ik wil mijn account openen", "Ik wil mijn account sluiten", True),
        ("iPhone 蓝牙打开", "iPhone 蓝牙关闭", True),
    ],
)
def test_which_texts_of_an_english_file_need_the_multilingual_model(first, second, expected):
    assert needs_other_language((first, second)) == expected


@pytest.mark.skipif(not int8.is_available(), reason="needs AVX2")
@pytest.mark.parametrize(
    ("dtype", "count", "expected"),
    [("auto", 2, "auto"), ("auto", MANY_PAIRS, "int8"), ("float32", MANY_PAIRS, "float32")],
)
def test_many_pairs_are_checked_in_8_bits_unless_a_format_is_named(always_contradicts, dtype, count, expected):
    name = str(always_contradicts)
    veto = Veto(name, name, "cpu", False, dtype)
    pairs = [(f"Open door {number}", f"Close door {number}") for number in range(count)]
    assert veto.contradictions(pairs, english=True) == set(pairs)
    assert list(veto._loaded) == [(name, expected)]


def test_a_pair_that_the_cap_left_unchecked_is_in_no_group_and_on_the_sheet(checking, tmp_path, capsys):
    pd.DataFrame({"text": TEXTS}).to_csv(tmp_path / "in.csv", index=False)
    files = {"input_file": tmp_path / "in.csv", "output_file": tmp_path / "out.csv"}
    command("mine", **files, **checking | {"max_vetoed": 1, "review_pairs": 1})
    assert {row["group"] for row in table(tmp_path / "out.csv")} == {""}
    pairs = {row["decided_by"]: row["id_1"] for row in table(tmp_path / "out_pairs.csv")}
    assert pairs.keys() == {"contradiction", "unchecked"}
    assert table(tmp_path / "out_review.csv")[0]["id_1"] == pairs["unchecked"]
    assert "1 alike pairs were not checked" in capsys.readouterr().out


def test_prose_is_checked_in_any_field_and_names_are_not(checking):
    rows = {"title": ["Printer Room Hall"] * 2 + ["Site Theme Wish"] * 2, "body": TEXTS}
    _, pairs = pairlab.mine(rows, return_pairs=True, **checking)
    assert list(pairs["decided_by"]) == ["contradiction"] * 2
    names = {"name": ["Harbour Area Community Center", "Harbour Area Family Center"], "phone": ["5550188"] * 2}
    assert list(pairlab.mine(names, **checking)["group"]) == [1, 1]


@pytest.mark.network
def test_real_models_keep_opposites_and_editions_apart_and_join_paraphrases():
    apart = [
        ("I want to cancel my subscription", "I do not want to cancel my subscription"),
        ("Flight from Paris to Rome", "Flight from Rome to Paris"),
        ("The payment went through", "The payment did not go through"),
        ("Order 8465677 has not arrived", "Order 8471769 has not arrived"),
        ("Please increase my limit (case AB7001)", "Please decrease my limit (case AB7001)"),
        ("A phase II trial of inhaled insulin", "A phase III trial of inhaled insulin"),
        ("Tunesmith Pro 7.2 upgrade", "Tunesmith Pro 7.2 retail"),
    ]
    same = [
        ("How do I reset my password?", "How can I reset my password?"),
        ("Desk fan with timer at 29.90", "Desk fan with timer at 29.9"),
        ("Uptake of CO<sub>2</sub> by restored peat bogs", "Uptake of CO2 by restored peat bogs"),
    ]
    found = pairlab.mine([text for pair in apart + same for text in pair])
    assert [tuple(texts) for _, texts in found.groupby("group")["text"]] == same


@pytest.mark.network
def test_real_models_keep_opposites_apart_in_other_languages():
    apart = [
        ("Bitte erhöhen Sie das Kreditlimit auf meiner Karte", "Bitte senken Sie das Kreditlimit auf meiner Karte"),
        ("如何在应用里打开消息通知？", "如何在应用里关闭消息通知？"),
    ]
    same = [("Wie kann ich mein Passwort ändern?", "Wie ändere ich mein Passwort?")]
    found = pairlab.mine([text for pair in apart + same for text in pair])
    assert [tuple(texts) for _, texts in found.groupby("group")["text"]] == same
