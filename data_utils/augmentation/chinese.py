"""The rules that rewrite a Chinese predicate: AAV, AE, DN and NT."""

import random
from collections.abc import Callable

import regex

from .chinese_predicates import DEGREE, WINDOW, Predicate, find_predicates

Edit = tuple[int, int, str]  # Start, end and replacement.

_DEGREE = regex.compile(f"{DEGREE}|好")
_AFFIRMED = regex.compile("真|确实|的确|实在|绝对|简直|居然|竟然")
_OUTER = ("也", "都", "还是", "還是", "又")  # Adverbs that stand before an auxiliary or a new negation.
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
    words = ("确实", "真的", "肯定") if text[place - 1 : place] == "的" else ("确实", "的确", "真的", "肯定")
    return [(place, place, word) for word in words]


def _affirmations(text: str, p: Predicate) -> list[Edit]:
    if p.kind == "action" and not p.adverbs and p.tail[1:] and _PRONOUN.fullmatch(text[p.clause : p.start]):
        return [(p.start, p.end, f"{word}{p.head}{p.tail[1:]}") for word in ("必须", "一定要")]
    if {"居然", "竟然"} & set(p.adverbs):
        return []
    place = _slot(p)
    rest = text[place : p.end]
    while affirmed := regex.match("(?:真的|真心|真|确实|的确|实在|绝对|简直)是?(?!实|诚)", rest):
        rest = rest[affirmed.end() :]
    if p.kind == "state" and p.head in "是有会會能" or regex.match("[不还還]?是", rest):
        return [(place, p.end, word + rest) for word in ("一定", "必定")]
    closing = "的" if p.kind == "adjective" and not p.tail and "太" not in p.adverbs else ""
    return [(place, p.end, word + rest + closing) for word in ("一定是", "必定是", "绝对是")]


def _double_negations(text: str, p: Predicate) -> list[Edit]:
    edits = [(p.clause, p.clause, frame + "，" * (p.end - p.clause > 6)) for frame in _FRAMES]
    plain = all(adverb in ("很", "非常", "挺", "特别", "十分", "相当") for adverb in p.adverbs)
    if plain and not p.tail and p.kind == "adjective" and p.head not in ("不错", "不錯", "一般"):
        return [(p.start, p.end, f"{words}{p.head}") for words in ("不可谓不", "不能说不")] + edits[:1]
    if plain and p.head in ("喜欢", "喜歡", "想", "知道"):
        return [(p.start, p.end, f"{words}{p.head}{p.tail}") for words in ("不是不", "不能不")] + edits[:1]
    return edits


def _negations(text: str, p: Predicate) -> list[Edit]:
    outer = "".join(adverb for adverb in p.adverbs[:1] if adverb in ("也", "都"))
    tail = p.tail
    if p.kind == "adjective":
        if p.negated:
            words = "很" + ("不好" if p.head in ("不错", "不錯") else p.head)
        elif (
            tail.startswith("了")
            and not any(map(_DEGREE.fullmatch, p.adverbs))
            and tail == "了"
            and p.head in "凉冷坏晚"
        ):
            outer, words = "", "没" + p.head
        else:
            words = "不好" if p.head in ("不错", "不錯") else "不" + p.head
        return [(p.start, p.end, outer + words)]
    if regex.search("[不没沒才就]", tail):
        return []  # A second predicate follows, and the scope of the negation would be unclear.
    if p.negated:
        if regex.search("什么|啥|怎么|任何|几|多少|过", tail) or (
            not tail.strip("了") and "连" in text[p.clause : p.start]
        ):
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
        return [(p.start, p.end, f"没有{p.head}{tail[1:].removesuffix('了')}")]
    return [(p.start, p.end, f"{outer}{'没' if p.head == '有' else '不'}{p.head}{tail}")]


def _slot(p: Predicate) -> int:
    """Return the offset for an auxiliary: 也确实很好, but 确实一点也不好."""
    outer = p.adverbs[:1] if p.adverbs[:1] in (("也",), ("都",)) and not p.negated else ()
    return p.start + len("".join(outer))
