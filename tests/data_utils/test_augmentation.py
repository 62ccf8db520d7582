"""Exact outputs of each rule. `outputs` collects what a rule can produce over many seeds."""

import random

import pytest

from data_utils.augmentation import augment, detect_language, hard_negative

PREDICATE_RULES = ("aav", "ae", "dn", "nt")


def outputs(text, rule, language="auto"):
    return {augment(text, rule, random.Random(seed), language) for seed in range(100)}


@pytest.mark.parametrize(
    ("text", "rule", "expected"),
    [
        ("he went to the meeting", "aav", ["he did go to the meeting", "he must have gone to the meeting"]),
        (
            "he went to the meeting",
            "ae",
            [
                f"he {words} go to the meeting"
                for words in ("must", "had to", "was bound to", "was sure to", "could not help but")
            ],
        ),
        ("he went to the meeting", "dn", ["he did not fail to go to the meeting"]),
        ("It's a fine hotel.", "aav", ["It must be a fine hotel.", "It has to be a fine hotel."]),
        ("it 's a fine hotel .", "aav", ["it must be a fine hotel .", "it has to be a fine hotel ."]),
        ("They've finished the bridge.", "aav", ["They must have finished the bridge."]),
        ("The soup is cold.", "dn", ["The soup cannot fail to be cold.", "The soup is nothing if not cold."]),
        ("A fine hotel.", "dn", ["Nothing if not a fine hotel.", "It cannot fail to be a fine hotel."]),
        ("Buy it now!", "aav", ["Do buy it now!"]),
        ("Buy it now!", "dn", ["Do not fail to buy it now!"]),
        ("Don't buy this.", "ae", ["You must not buy this."]),
        ("it does n't work .", "aav", [f"it {word} does n't work ." for word in ("certainly", "really", "definitely")]),
        (
            "The pump doesn't work.",
            "dn",
            [
                f"{frame} that the pump doesn't work."
                for frame in ("It is not untrue", "It cannot be denied", "There is no denying")
            ],
        ),
        ("房间很干净", "aav", ["房间确实很干净", "房间的确很干净", "房间真的很干净", "房间是很干净的"]),
        ("房间很干净", "ae", ["房间一定是很干净的", "房间肯定是很干净的", "房间绝对是很干净的"]),
        ("房间很干净", "dn", ["房间不可谓不干净", "不得不说，房间很干净"]),
        ("他去了北京。", "ae", ["他必须去北京。", "他一定要去北京。"]),
        ("我喜欢这本书", "dn", ["我没法不喜欢这本书"]),
        ("房间不干净", "aav", ["房间确实不干净", "房间的确不干净", "房间真的不干净"]),
        ("房间不干净", "dn", ["不得不说，房间不干净", "不能不说，房间不干净", "不可否认，房间不干净"]),
        (
            "I left because it rained.",
            "si",
            ["I left, because it rained.", "I left because it rained...", "I left because it rained!"],
        ),
        (
            "房间很小但是位置很好。",
            "si",
            ["房间很小，但是位置很好。", "房间很小但是位置很好。。", "房间很小但是位置很好！"],
        ),
        ("房间很小,床很硬", "si", ["房间很小，，床很硬", "房间很小,床很硬。", "房间很小,床很硬！"]),
        ("Is it open?", "si", ["Is it open??"]),
        ("see https://example.org/a", "si", ["see https://example.org/a .", "see https://example.org/a !"]),
        ("fine hotel", "pr", [f"fine{mark * count} hotel" for mark in ".,!?;:" for count in (1, 2)]),
        ("fine hotel", "aeda", [f"fine {mark} hotel" for mark in ".,!?;:"]),
        ("房间干净", "aeda", [f"房间{mark}干净" for mark in "。，！？；："]),
        ("not good", "pr", ["not good.", "not good!"]),
    ],
)
def test_rule_gives_exactly_these_outputs(text, rule, expected):
    assert outputs(text, rule) == set(expected)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("he went to the meeting", "he did not go to the meeting"),
        ("She likes chocolate", "She does not like chocolate"),
        ("I like it", "I do not like it"),
        ("The boat slowly sank.", "The boat did not slowly sink."),
        ("I'm happy", "I am not happy"),
        ("THIS IS AWFUL", "THIS IS NOT AWFUL"),
        ("They've finished the bridge.", "They have not finished the bridge."),
        ("If it rains, we stay at home.", "If it rains, we do not stay at home."),
        ("The man who sold it was rude.", "The man who sold it was not rude."),
        ("a fine hotel .", "not a fine hotel ."),
        ("Buy it now!", "Do not buy it now!"),
        ("it does n't work .", "it does work ."),
        ("i ca n't recommend it .", "i can recommend it ."),
        ("It won’t start.", "It will start."),
        ("We didn't get any sauce.", "We did get some sauce."),
        ("It's not good at all.", "It is good."),
        ("She has never been late.", "She has always been late."),
        ("There is some hope.", "There is not any hope."),
        ("It is undoubtedly a bargain.", "It is not a bargain."),
        ("Terrible", "Not terrible"),
        ("He is no expert.", "He is an expert."),
        ("房间很干净", "房间不干净"),
        ("房间太小了！", "房间不小！"),
        ("房间不干净", "房间很干净"),
        ("房间一点都不干净", "房间很干净"),
        ("位置不错", "位置不好"),
        ("他去了北京。", "他没有去北京。"),
        ("我不喜欢这本书。", "我喜欢这本书。"),
        ("房间里没有空调", "房间里有空调"),
        ("包裹没有送到", "包裹送到了"),
    ],
)
def test_nt_flips_polarity_once(text, expected):
    assert outputs(text, "nt") == {expected}
    assert hard_negative(text, random.Random(0)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Is it good?",
        "is it good",
        "You liked it?",
        "Nobody liked it.",
        "房间干净吗",
        "房间很干净？",
        "如果房间很干净，我很满意",
        "别住这家酒店",
        "El hotel no es bueno.",
        "この部屋はとても綺麗です。",
    ],
)
def test_predicate_rules_leave_questions_and_other_languages_alone(text):
    for rule in PREDICATE_RULES:
        assert outputs(text, rule) == {text}
    assert hard_negative(text, random.Random(0)) is None
    assert text not in outputs(text, "pr") | outputs(text, "aeda")


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("Dr. Lee paid $3,000.50 for 10 000 pins at 12:30 today", ["Dr. Lee", "$3,000.50", "10 000", "12:30"]),
        (
            "see https://example.org/a?b=1 or ask a.b@example.org now",
            ["https://example.org/a?b=1 ", "a.b@example.org "],
        ),
        ("it does n't work and it 's well-known", ["does n't work", "it 's", "well-known"]),
        (
            "这间房3.5米宽，我们12:30到的，看https://example.org/房间/1",
            ["3.5米", "12:30", "https://example.org/房间/1"],
        ),
        ("我们排了一个半小时", ["一个半小时"]),
        ("这个房间不干净", ["不干净"]),
    ],
)
def test_marks_break_no_number_address_or_word(text, kept):
    for rule in ("si", "pr", "aeda"):
        for output in outputs(text, rule):
            assert all(part in output for part in kept), output


def test_aeda_inserts_one_to_three_tenths_n_plus_one_marks():
    text = "one two three four five six seven eight nine ten"
    assert {len(output.split()) - 10 for output in outputs(text, "aeda")} == {1, 2, 3, 4}


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("great food", "en"),
        ("it does n't work .", "en"),
        ("Okonkwo and Ishikawa wrote the report.", "en"),
        ("好", "zh"),
        ("這個 iPhone 很好用", "zh"),
        ("La comida no es buena", "other"),
        ("Das Essen war sehr gut.", "other"),
        ("Die kos was baie lekker in die stad", "other"),
        ("Ina son abinci a gida", "other"),
        ("東京は日本の首都です", "other"),
        ("음식이 맛있어요", "other"),
        ("Очень вкусно", "other"),
        ("123", "other"),
        ("", "other"),
    ],
)
def test_detect_language(text, language):
    assert detect_language(text) == language


def test_a_given_language_overrides_detection():
    assert outputs("Kwame loves Ngozi.", "nt", "en") == {"Kwame does not love Ngozi."}
    assert outputs("She likes chocolate", "nt", "other") == {"She likes chocolate"}
