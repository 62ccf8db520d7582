"""Find the predicates that a Chinese text asserts. A clause is read as subject, adverbs, head and tail."""

from functools import lru_cache
from typing import Literal, NamedTuple

import regex

from .taggers import tag_chinese

WINDOW = 500  # Characters analysed. An encoder truncates long texts, so a later edit would be lost anyway.

DEGREE = (
    "非常|特别|特別|十分|相当|相當|比较|比較|有点儿|有点|有點|有些|超级|超級|极其|实在是|实在|真的是|真的|真是|真心|"
    "确实|的确|简直|稍微|那么|这么|很|挺|太|超|真|蛮|蠻|极|巨|略|偏|最|更|特|贼"
)
_LINKS = "还是|還是|还算|依然|依旧|已经|已經|一直|总是|居然|竟然|根本|完全|绝对|几乎|基本|一点儿?[都也]|再也|都|也|还|還|又|并|並"
_NEGATION = "不是|不算|不太|不怎么|不够|不|没有|沒有|没|沒"
_ADVERB = regex.compile(f"{_LINKS}|{_NEGATION}|{DEGREE}")
_NEGATIVE = regex.compile("[不没沒无無未别別]")
_CLAUSE = regex.compile(r"(?:[\p{Han}A-Za-z\d]|(?<=\d)[.:：](?=\d)|[《“「【][^》”」】]{0,30}[》”」】])+")
_ASKS = regex.compile(r"[^\w]{0,3}[?？]")
# Questions, conditions, wishes, commands and reported speech assert nothing that a rule could affirm or reverse.
_UNASSERTED = regex.compile(
    r"[吗嗎]|(?<![什怎这那多])[么麼]$|(?<!不)怎[么麼]|为什么|為什麼|为啥|为何|难道|難道|哪[里儿]?|谁|咋|何必|干嘛|(.)[不没]\1|"
    r"如果|要是|假如|即使|就算|哪怕|只要|除非|无论|不管|不论|否则|不然|的话|的話|希望|建议|请|请问|麻烦|备注|要求|以为|(?<![特分区差类级告])[别別]|不要|"
    r"千万|记得|能否|是否|就好|就更|不得不|不能不|没有之一|时候$|[后前时]$"
)
_CONJUNCTION = regex.compile(
    "但是|可是|不过|不過|而且|所以|因为|因為|虽然|雖然|然后|结果|就是|只是|另外|关键是?|主要是|总之|其实|反正|可惜|但|而"
)
_PARTICLES = regex.compile("[了的啊呀哦啦哈呢吧哒滴嘛噢喔耶哟呐额]*")
_EXTENT = regex.compile("(?:死|极|透|爆)?了(?:一?点儿?|一?些)?|一?点儿?|一?些")
# Common adjectives that jieba's dictionary, with its one tag a word, files under another class.
_ADJECTIVES = regex.compile(
    "好吃|好喝|好看|好听|好玩|难吃|难喝|难看|实惠|新鲜|准时|及时|满意|给力|划算|热情|一般|油腻|地道|美味|卫生|入味|靠谱|"
    "无聊|感人|精彩|失望|差劲|恶心|辛苦|周到|经典|正宗|迅速|值|赞|棒|咸|辣|凉|贵|足|香|淡|腻|烂|差|慢|快|少|多|干|硬|晚|坑"
)
# Verbs of state and modal verbs, which take 不 where a completed action takes 没.
_STATES = regex.compile("喜欢|喜歡|推荐|推薦|值得|适合|知道|理解|明白|支持|觉得|覺得|像|想|爱|愛|会|會|能|是|有")
# In front of a head, these show that it is part of a larger predicate.
_GOVERNORS = regex.compile("[不没沒是有把被让讓比跟像要说說了给給想会會能才就再又越多少]|这么|那么")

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
    found = []
    for clause in clauses:
        if not _ASKS.match(text, clause.end()) and not _UNASSERTED.search(clause[0]):
            conjunction = _CONJUNCTION.match(clause[0])
            start = clause.start() + (conjunction.end() if conjunction else 0)
            if predicate := _parse(text[start : clause.end()], start):
                found.append(predicate)
    # Adjectives carry the verdict of a review, and are found the most surely.
    return tuple([predicate for predicate in found if predicate.kind == "adjective"] or found)


def _parse(clause: str, offset: int) -> Predicate | None:
    start, subject = 0, list[tuple[str, str]]()
    for word, tag in tag_chinese(clause):
        if _split_after(subject, word) and (predicate := _read(clause, start, offset, subject, word)):
            return predicate
        if word[0] in "《“「【" or (_GOVERNORS.fullmatch(word) or _NEGATIVE.match(word) or _STATES.fullmatch(word)):
            return None
        if _ADVERB.fullmatch(word) or tag in ("d", "c") and word not in ("差别", "总体"):
            return None
        subject.append((word, tag))
        start += len(word)
    return None


def _split_after(subject: list[tuple[str, str]], word: str) -> bool:
    """Tell whether a predicate can begin after these words."""
    return not subject or subject[-1][1] not in ("p", "c", "ul", "ug", "uz") and subject[-1][0] not in "好微加放"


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
    if known := _ADJECTIVES.match(rest) or _STATES.match(rest) or regex.match("不[错錯]", rest):
        if len(known[0]) >= len(head) or _PARTICLES.fullmatch(head[known.end() :]):
            head = known[0]
    tail = rest[len(head) :]
    if len(word) > len("".join(adverbs) + head + (tail if _PARTICLES.fullmatch(tail) else "")):
        return None
    closed = bool(_PARTICLES.fullmatch(tail))
    graded = bool(adverbs) and adverbs[-1] in ("很", "非常", "挺", "太", "有点", "比较", "特别", "十分", "不太", "不够")
    kind: Kind
    if _STATES.fullmatch(head):
        if (head != "喜欢" and closed and not adverbs) or (subject and subject[-1][1] == "v" and not adverbs):
            return None
        if "的" in tail[:1] and not closed or head in ("觉得", "覺得") and not adverbs:
            return None
        kind = "state"
    elif (_is_adjective(head) or graded and tag != "r") and (closed or _EXTENT.fullmatch(tail)):
        if not adverbs and (tail.startswith("的") or len(head) == 1 and subject and not _takes_bare(subject[-1])):
            return None
        kind = "adjective"
    elif adverbs and adverbs[-1] in ("没有", "沒有") and tag[0] in "nv":
        adverbs[-1], head, tail, kind = adverbs[-1][0], "有", rest, "state"
    elif tag == "v" and (tail.startswith("了") or adverbs and _NEGATIVE.match(adverbs[-1])) and "的" not in tail[:2]:
        if subject and subject[-1][1] in ("v", "uj") and not adverbs:
            return None
        kind = "action"
    else:
        return None
    return Predicate(kind, offset, offset + start, tuple(adverbs), head, tail)


def _takes_bare(before: tuple[str, str]) -> bool:
    """Tell a subject (速度快) from a verb with its result (煮烂) or a number (一点多)."""
    word, tag = before
    return tag[0] == "n" or tag in ("vn", "uj", "ud") or word in ("送餐", "配送", "送货", "包装", "量")


def _is_adjective(word: str) -> bool:
    tags = tag_chinese(word)
    return (
        bool(_ADJECTIVES.fullmatch(word))
        or word in ("不错", "不錯")
        or len(tags) == 1
        and tags[0][1] in ("a", "ad", "an")
    )
