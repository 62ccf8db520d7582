"""Find the predicates that a Chinese text asserts. A clause is read as subject, adverbs, head and tail."""

from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

import regex

from .taggers import tag_chinese

WINDOW = 500  # Characters analysed. An encoder truncates long texts, so a later edit would be lost anyway.

DEGREE = (
    "非常|特别|特別|十分|相当|相當|比较|比較|有点儿|有点|有點|有些|超级|超級|极其|实在是|实在|真的是|真的|真是|真心|"
    "确实|的确|简直|稍微|那么|这么|很|挺|太|超|真|蛮|蠻|极|巨|略|偏|最|更|特|贼"
)
_LINKS = (
    "还是|還是|还算|依然|依旧|已经|已經|一直|总是|居然|竟然|根本|完全|绝对|几乎|基本|"
    "一点儿?[都也]|再也|都|也|还|還|又|并|並"
)
_NEGATION = "不是|不算|不太|不怎么|不够|不|没有|沒有|没|沒"
_PLAIN_NEGATIONS = ("不", "没", "沒", "没有", "沒有")
_ADVERB = regex.compile(f"{_LINKS}|{_NEGATION}|{DEGREE}")
_NEGATIVE = regex.compile("[不没沒无無未别別]")
_CLAUSE = regex.compile(r"(?:[\p{Han}A-Za-z\d]|(?<=\d)[.:：](?=\d)|[《“「【][^》”」】]{0,30}[》”」】])+")
_ASKS = regex.compile(r"[^\w]{0,3}[?？]")
# Questions, conditions, wishes, commands and reported speech assert nothing that a rule could affirm or reverse.
_UNASSERTED = regex.compile(
    r"[吗嗎]|(?<![什怎这那多])[么麼]$|(?<!不)怎[么麼]|为什么|為什麼|为啥|为何|难道|難道|哪[里儿]?|谁|咋|何必|干嘛|(.)[不没]\1|"
    r"否则|不然|希望|建议|请|请问|麻烦|备注|要求|以为|(?<![特分区差类级告])[别別]|不要|"
    r"有木有|不到\d|千万|记得|能否|是否|就好|就更|不得不|不能不|没有之一|时候$|[后前时]$"
)
_CONDITION = regex.compile("如果|(?<!主)要是|假如|即使|就算|哪怕|只要|除非|无论|不管|不论|的[话話]$")
_JOINT = regex.compile("(?<=..)(?<!不)(?:但|而且|所以)")
_CONJUNCTION = regex.compile(
    "但是|可是|不过|不過|而且|所以|因为|因為|虽然|雖然|然后|结果|就是|只是|另外|关键是?|主要是|总之|其实|还好(?=..)|幸好|毕竟|甚至|尤其是?|特别是|还有|反正|可惜|但|而"
)
_PARTICLES = regex.compile("[了的啊呀哦啦哈呢吧哒滴嘛噢喔耶哟呐额]*")
_EXTENT = regex.compile("(?:死|极|透|爆)?了(?:一?点儿?|一?些)?|一?点儿?|一?些|[的得](?:要命|要死|很|不行)")
# Common adjectives that jieba's dictionary, with its one tag a word, files under another class.
_ADJECTIVES = regex.compile(
    "好吃|好喝|好看|好听|好玩|难吃|难喝|难看|实惠|新鲜|准时|及时|满意|给力|划算|热情|一般般?|可以|凑合|油腻|地道|美味|卫生|入味|靠谱|"
    "无聊|感人|精彩|失望|差劲|恶心|辛苦|周到|经典|正宗|迅速|行|值|赞|棒|咸|辣|凉|贵|足|香|淡|腻|烂|差|慢|快|少|多|干|硬|晚|坑"
)
# Verbs of state and modal verbs, which take 不 where a completed action takes 没.
_STATES = regex.compile("喜欢|喜歡|推荐|推薦|值得|适合|知道|理解|明白|支持|觉得|覺得|像|想|爱|愛|会|會|能|是|有")
# Verbs that the dictionary files under another class. After a negation they can only be verbs.
_VERBS = regex.compile("[点订定给到来放]")
# In a subject, these show that the head is only part of a larger predicate.
_GOVERNORS = regex.compile(
    r"^(?:[把被让讓比跟像说說给給想会會能才就再又越多少连連]|这么|那么|要.?|.?[有是])$|[不没沒了越令《“「【]"
)

Kind = Literal["adjective", "state", "action"]


class Predicate(NamedTuple):
    kind: Kind
    clause: int  # Offset of the subject, after any conjunction.
    start: int  # Offset of the adverbs; the head and the tail follow them.
    adverbs: tuple[str, ...]
    head: str
    tail: str

    @property
    def negated(self) -> bool:
        return any(_NEGATIVE.match(adverb) for adverb in self.adverbs)

    @property
    def end(self) -> int:
        return self.start + len("".join(self.adverbs) + self.head + self.tail)


@lru_cache(maxsize=1 << 14)
def find_predicates(text: str) -> tuple[Predicate, ...]:
    """Return at most one predicate for each clause of `text`, which the caller cuts to `WINDOW` characters."""
    clauses = list(_CLAUSE.finditer(text))
    if len(text) >= WINDOW and len(clauses) > 1:
        clauses.pop()  # It was cut short, and may be a question.
    found, supposed = [], False
    for clause in clauses:
        skip = supposed or _ASKS.match(text, clause.end()) or _UNASSERTED.search(clause[0])
        supposed = bool(_CONDITION.search(clause[0]))  # Its consequence, the next clause, is not asserted either.
        if skip or supposed:
            continue
        cuts = [clause.start(), *(match.start() for match in _JOINT.finditer(text, *clause.span())), clause.end()]
        for start, end in pairwise(cuts):
            conjunction = _CONJUNCTION.match(text, start, end)
            start = conjunction.end() if conjunction else start
            if predicate := _parse(text[start:end], start):
                found.append(predicate)
    # Adjectives carry the verdict of a review, and are found the most surely.
    return tuple([predicate for predicate in found if predicate.kind == "adjective"] or found)


def _parse(clause: str, offset: int) -> Predicate | None:
    start, subject = 0, list[tuple[str, str]]()
    for word, tag in tag_chinese(clause):
        if _can_follow(subject) and (predicate := _read(clause, start, offset, subject, word)):
            return predicate
        if _GOVERNORS.search(word) or _NEGATIVE.match(word) or _STATES.fullmatch(word) or _ADVERB.fullmatch(word):
            return None
        if tag in ("d", "c") and word not in ("差别", "总体", "和"):
            return None
        subject.append((word, tag))
        start += len(word)
    return None


def _can_follow(subject: list[tuple[str, str]]) -> bool:
    """Tell whether a predicate can begin after these words."""
    if not subject:
        return True
    word, tag = subject[-1]
    return (
        tag not in ("p", "c", "ug", "uz")
        and word not in ("微", "加", "放", "等", "点", "算", "怪", "一", "各种")
        and not _is_adjective(word)
    )


def _read(clause: str, start: int, offset: int, subject: list[tuple[str, str]], word: str) -> Predicate | None:
    """Read the rest of the clause as a predicate that begins with the dictionary word `word`."""
    adverbs: list[str] = []
    position = start
    while not clause.startswith(("不错", "不錯", "特色", "真实", "真诚"), position) and (
        adverb := _ADVERB.match(clause, position)
    ):
        adverbs.append(adverb[0])
        position = adverb.end()
    rest = clause[position:]
    if not rest:
        return None
    if rest[0] == "好" and _is_adjective(rest[1:].rstrip("啊呀哦")) and not _ADJECTIVES.match(rest):
        adverbs, rest = [*adverbs, "好"], rest[1:]  # 好 as "how": 好慢啊.
    head, tag = tag_chinese(rest)[0]
    known = _ADJECTIVES.match(rest) or _STATES.match(rest) or regex.match("不[错錯]", rest)
    if known and (len(known[0]) >= len(head) or _PARTICLES.fullmatch(head[known.end() :])):
        head = known[0]
    tail = rest[len(head) :]
    if len(word) > len("".join(adverbs) + head + (tail if _PARTICLES.fullmatch(tail) else "")):
        return None
    if adverbs[:1] in (["也"], ["都"]) and any(word[0] in "一啥" or word == "什么" for word, _ in subject):
        return None  # 一个都没有: the subject belongs to the negation.
    if head == "行" and subject and subject[-1][0] in "的得":
        return None  # 老得不行 says "very".
    closed = bool(_PARTICLES.fullmatch(tail))
    last = adverbs[-1] if adverbs else ""
    graded = last in ("很", "非常", "挺", "太", "有点", "比较", "特别", "十分") and tag not in ("r", "m", "ul", "uj")
    kind: Kind
    if _STATES.fullmatch(head):
        if (head != "喜欢" and closed and not adverbs) or (subject and subject[-1][1] == "v" and not adverbs):
            return None
        if (tail.startswith("的") and not closed) or (head in ("觉得", "覺得") and not adverbs):
            return None
        kind = "state"
    elif (_is_adjective(head) or graded) and (closed or _EXTENT.fullmatch(tail)):
        if not adverbs and (tail.startswith("的") or not _takes_bare(subject, head)):
            return None
        kind = "adjective"
    elif last in ("没有", "沒有") and tag[0] == "n":
        adverbs[-1], head, tail, kind = adverbs[-1][0], "有", rest, "state"
    elif (tag == "v" or _VERBS.fullmatch(head) or head in "晚迟少") and (tail[:1] == "了" or last in _PLAIN_NEGATIONS):
        if graded or "的" in tail[:2] or (subject and subject[-1][1] in ("v", "uj") and not adverbs):
            return None
        if last in ("没", "沒") and not tail and len(head) > 1 and head[-1] not in "到来熟完好饱净透开上掉":
            return None  # Perhaps a noun that the dictionary files as a verb.
        kind = "action"
    else:
        return None
    return Predicate(kind, offset, offset + start, tuple(adverbs), head, tail)


def _takes_bare(subject: list[tuple[str, str]], head: str) -> bool:
    """Tell a bare adjective as predicate (速度快, 送的快) from a verb's result (煮烂) or a noun (他的勇敢, 钢琴乐)."""
    word, tag = subject[-1] if subject else ("", "n")
    if tag in ("uj", "ud"):
        return len(subject) > 1 and subject[-2][1] == "v" and len(subject[-2][0]) == 1
    if len(head) > 1:
        return True
    common = head in "好大小高低长冷热甜老软" or bool(_ADJECTIVES.fullmatch(head))
    return common and (tag[0] == "n" or tag == "vn" or word in ("送餐", "配送", "送货", "包装", "量"))


def _is_adjective(word: str) -> bool:
    if _ADJECTIVES.fullmatch(word) or word in ("不错", "不錯"):
        return True
    return [tag for _, tag in tag_chinese(word)] in (["a"], ["ad"], ["an"])
