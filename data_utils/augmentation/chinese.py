"""The rules that rewrite a Chinese predicate: AAV, AE, DN and NT."""

import random
from collections.abc import Callable

import regex

from .chinese_predicates import DEGREE, WINDOW, Predicate, find_predicates
from .edits import Edit, apply_edits, choose_option

_DEGREE = regex.compile(f"{DEGREE}|好")
_AFFIRMED = regex.compile("真|确实|的确|实在|绝对|简直|居然|竟然")
# Degree adverbs that fit into the frame 是……的, and that 不可谓不 can replace.
_PLAIN = {"很", "非常", "挺", "特别", "十分", "相当"}
_IRREGULAR = {"不错": "不好", "不錯": "不好", "可以": "不行", "凑合": "不行", "一般": "很不一般", "一般般": "很不一般"}
_PRONOUN = regex.compile("[我你他她]们?")
_FRAMES = ("不得不说", "不能不说", "不可否认")


def add_auxiliary(text: str, rng: random.Random) -> str:
    """AAV: put an affirming word before the predicate. 味道很好 becomes 味道确实很好."""
    return _rewrite(text, rng, _auxiliaries)


def affirm(text: str, rng: random.Random) -> str:
    """AE: rewrite the predicate as a necessity. 味道很好 becomes 味道一定是很好的, 他去了北京 becomes 他必须去北京."""
    return _rewrite(text, rng, _affirmations)


def negate_twice(text: str, rng: random.Random) -> str:
    """DN: add two negations that cancel. 速度很快 becomes 速度不可谓不快 or 不得不说速度很快."""
    return _rewrite(text, rng, _double_negations)


def negate(text: str, rng: random.Random) -> str:
    """NT: add a negation, or remove the one that is there. 味道很好 becomes 味道不好, 不新鲜 becomes 很新鲜."""
    return _rewrite(text, rng, _negations)


def _rewrite(text: str, rng: random.Random, rule: Callable[[str, Predicate], list[Edit]]) -> str:
    """Draw a predicate to which `rule` applies, and then one of the edits that the rule offers for it."""
    options = [rule(text, predicate) for predicate in find_predicates(text[:WINDOW])]
    edit = choose_option(options, rng)
    if edit is None:
        return text
    return apply_edits(text, [edit])


def _auxiliaries(text: str, predicate: Predicate) -> list[Edit]:
    if any(map(_AFFIRMED.match, predicate.adverbs)):
        return []
    offset = _auxiliary_offset(predicate)
    words = ["确实", "的确", "真的"]
    if text.endswith("的", 0, offset):
        words.remove("的确")
    edits = [(offset, offset, word) for word in words]
    has_subject = predicate.start > predicate.clause
    if _is_plain_adjective(predicate) and predicate.adverbs and has_subject and text[offset - 1] not in "的得":
        edits.append((offset, predicate.end, f"是{text[offset : predicate.end]}的"))
    return edits


def _affirmations(text: str, predicate: Predicate) -> list[Edit]:
    subject = text[predicate.clause : predicate.start]
    complement = predicate.tail[1:]  # what follows 了
    if predicate.kind == "action" and not predicate.adverbs and complement and _PRONOUN.fullmatch(subject):
        return [(predicate.start, predicate.end, word + predicate.head + complement) for word in ("必须", "一定要")]
    if "居然" in predicate.adverbs or "竟然" in predicate.adverbs:
        return []

    offset = _auxiliary_offset(predicate)
    rest = text[offset : predicate.end]
    for adverb in predicate.adverbs:
        if _AFFIRMED.match(adverb):
            rest = rest.removeprefix(adverb)  # The new words take its place.
    if (predicate.kind == "state" and predicate.head in "是有会會能") or regex.match("[不还還]?是", rest):
        return [(offset, predicate.end, word + rest) for word in ("一定", "肯定")]
    if _is_plain_adjective(predicate):
        rest += "的"
    return [(offset, predicate.end, word + rest) for word in ("一定是", "肯定是", "绝对是")]


def _double_negations(text: str, predicate: Predicate) -> list[Edit]:
    frames = [(predicate.clause, predicate.clause, f"{frame}，") for frame in _FRAMES]
    if _is_plain_adjective(predicate) and predicate.head not in _IRREGULAR:
        return [(predicate.start, predicate.end, f"不可谓不{predicate.head}"), frames[0]]
    if _PLAIN.issuperset(predicate.adverbs) and predicate.head in ("喜欢", "喜歡"):
        return [(predicate.start, predicate.end, f"没法不{predicate.head}{predicate.tail}")]
    return frames


def _negations(text: str, predicate: Predicate) -> list[Edit]:
    words: str | None
    if predicate.kind == "adjective":
        words = _reverse_adjective(predicate)
    elif regex.search("[不没沒才就]|什么|啥|怎么", predicate.tail):
        words = None  # A second predicate follows, and the scope of the negation would be unclear.
    elif predicate.negated:
        words = _affirm_verb(predicate)
    else:
        words = _negate_verb(predicate)
    if words is None:
        return []
    return [(predicate.start, predicate.end, words)]


def _reverse_adjective(predicate: Predicate) -> str:
    head = predicate.head
    link = _linking_adverb(predicate)
    if predicate.negated and head in ("行", "可以"):
        return f"{link}还行"
    if predicate.negated:
        return f"{link}很{head}"
    if predicate.tail == "了" and len(head) == 1 and not any(map(_DEGREE.fullmatch, predicate.adverbs)):
        return f"没{head}"  # a change of state, such as 凉了
    return link + _IRREGULAR.get(head, f"不{head}")


def _affirm_verb(predicate: Predicate) -> str | None:
    """Rewrite a negated verb without its negation. None if other words need that negation."""
    head, tail = predicate.head, predicate.tail
    if regex.search("任何|几|多少|过|那么|这么", tail):
        return None
    if "再也" in predicate.adverbs:
        return "还会" + head.strip("会會") + tail.removesuffix("了")
    if "不是" in predicate.adverbs:
        return "是" + head + tail
    if predicate.kind == "action" and predicate.adverbs[-1][0] in "没沒":
        return head + tail.removesuffix("了") + "了"
    return head + tail.removesuffix("了")


def _negate_verb(predicate: Predicate) -> str:
    if predicate.kind == "action":
        complement = predicate.tail[1:]  # what follows 了
        negation = "没有" if complement else "没"
        return negation + predicate.head + complement.removesuffix("了")
    negation = "没" if predicate.head == "有" else "不"
    return _linking_adverb(predicate) + negation + predicate.head + predicate.tail


def _linking_adverb(predicate: Predicate) -> str:
    """Return a leading 也 or 都, which stays in front of a negation, or an empty string."""
    if predicate.adverbs and predicate.adverbs[0] in ("也", "都"):
        return predicate.adverbs[0]
    return ""


def _auxiliary_offset(predicate: Predicate) -> int:
    """Return the offset for an auxiliary: 也确实很好, but 确实一点也不好."""
    if _linking_adverb(predicate) == "也":
        return predicate.start + 1
    return predicate.start


def _is_plain_adjective(predicate: Predicate) -> bool:
    return predicate.kind == "adjective" and not predicate.tail and _PLAIN.issuperset(predicate.adverbs)
