"""The rules that rewrite a Chinese predicate: AAV, AE, DN and NT."""

import random
from collections.abc import Callable

import regex

from .chinese_predicates import DEGREE, WINDOW, Predicate, find_predicates

Edit = tuple[int, int, str]  # Start, end and replacement.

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
    choices = [edits for predicate in find_predicates(text[:WINDOW]) if (edits := rule(text, predicate))]
    if not choices:
        return text
    start, end, replacement = rng.choice(rng.choice(choices))
    return text[:start] + replacement + text[end:]


def _auxiliaries(text: str, p: Predicate) -> list[Edit]:
    if any(_AFFIRMED.match(adverb) for adverb in p.adverbs):
        return []
    place = _slot(p)
    words = ("确实", "真的") if text[place - 1 : place] == "的" else ("确实", "的确", "真的")
    edits = [(place, place, word) for word in words]
    if _is_plain(p) and p.adverbs and p.start > p.clause and text[place - 1] not in "的得":
        edits.append((place, p.end, f"是{text[place : p.end]}的"))
    return edits


def _affirmations(text: str, p: Predicate) -> list[Edit]:
    if p.kind == "action" and not p.adverbs and p.tail[1:] and _PRONOUN.fullmatch(text[p.clause : p.start]):
        return [(p.start, p.end, f"{word}{p.head}{p.tail[1:]}") for word in ("必须", "一定要")]
    if {"居然", "竟然"} & set(p.adverbs):
        return []
    place = _slot(p)
    rest = text[place : p.end]
    for adverb in p.adverbs:
        if _AFFIRMED.match(adverb):
            rest = rest.removeprefix(adverb)  # The new words take its place.
    if (p.kind == "state" and p.head in "是有会會能") or regex.match("[不还還]?是", rest):
        return [(place, p.end, word + rest) for word in ("一定", "肯定")]
    closing = "的" if _is_plain(p) else ""
    return [(place, p.end, word + rest + closing) for word in ("一定是", "肯定是", "绝对是")]


def _double_negations(text: str, p: Predicate) -> list[Edit]:
    if _is_plain(p) and p.head not in _IRREGULAR:
        return [(p.start, p.end, f"不可谓不{p.head}"), (p.clause, p.clause, f"{_FRAMES[0]}，")]
    if _PLAIN.issuperset(p.adverbs) and p.head in ("喜欢", "喜歡"):
        return [(p.start, p.end, f"没法不{p.head}{p.tail}")]
    return [(p.clause, p.clause, f"{frame}，") for frame in _FRAMES]


def _negations(text: str, p: Predicate) -> list[Edit]:
    outer = "".join(adverb for adverb in p.adverbs[:1] if adverb in ("也", "都"))
    tail = p.tail
    if p.kind == "adjective":
        if p.negated:
            words = "还行" if p.head in ("行", "可以") else "很" + p.head
        elif tail == "了" and len(p.head) == 1 and not any(map(_DEGREE.fullmatch, p.adverbs)):
            outer, words = "", "没" + p.head
        else:
            words = _IRREGULAR.get(p.head, "不" + p.head)
        return [(p.start, p.end, outer + words)]
    if regex.search("[不没沒才就]|什么|啥|怎么", tail):
        return []  # A second predicate follows, and the scope of the negation would be unclear.
    if p.negated:
        if regex.search("任何|几|多少|过|那么|这么", tail):
            return []  # These words need their negation.
        if "再也" in p.adverbs:
            words = "还会" + p.head.strip("会會") + tail.removesuffix("了")
        elif "不是" in p.adverbs:
            words = "是" + p.head + tail
        elif p.kind == "action" and p.adverbs[-1][0] in "没沒":
            words = p.head + tail.removesuffix("了") + "了"
        else:
            words = p.head + tail.removesuffix("了")
        return [(p.start, p.end, words)]
    if p.kind == "action":
        return [(p.start, p.end, f"{'没有' if tail[1:] else '没'}{p.head}{tail[1:].removesuffix('了')}")]
    return [(p.start, p.end, f"{outer}{'没' if p.head == '有' else '不'}{p.head}{tail}")]


def _slot(p: Predicate) -> int:
    """Return the offset for an auxiliary: 也确实很好, but 确实一点也不好."""
    return p.start + (p.adverbs[:1] == ("也",))


def _is_plain(p: Predicate) -> bool:
    return p.kind == "adjective" and not p.tail and _PLAIN.issuperset(p.adverbs)
