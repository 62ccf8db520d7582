"""Find the predicates that a Chinese text asserts. A clause is read as subject, adverbs, head and tail."""

from collections.abc import Iterator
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

# Words that begin like an adverb, but are none.
_NOT_ADVERBS = ("不错", "不錯", "特色", "真实", "真诚")
_COMMON_DEGREES = ("很", "非常", "挺", "太", "有点", "比较", "特别", "十分")

Kind = Literal["adjective", "state", "action"]
TaggedWords = list[tuple[str, str]]  # Each word with its jieba tag.


class Predicate(NamedTuple):
    """The part of a clause after its subject: in 房间很干净啊, the adverb 很, the head 干净 and the tail 啊."""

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
    predicates = []
    for start, end in _asserted_clauses(text):
        if conjunction := _CONJUNCTION.match(text, start, end):
            start = conjunction.end()
        if predicate := _parse_clause(text[start:end], start):
            predicates.append(predicate)
    # Adjectives carry the verdict of a review, and are found the most reliably.
    adjectives = [predicate for predicate in predicates if predicate.kind == "adjective"]
    return tuple(adjectives or predicates)


def _asserted_clauses(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each clause that is not a question, wish, command, condition or a condition's consequence."""
    clauses = list(_CLAUSE.finditer(text))
    if len(text) >= WINDOW and len(clauses) > 1:
        clauses.pop()  # It was cut short, and may be a question.
    is_condition = False
    for clause in clauses:
        is_consequence = is_condition
        is_condition = bool(_CONDITION.search(clause[0]))
        if is_condition or is_consequence or _ASKS.match(text, clause.end()) or _UNASSERTED.search(clause[0]):
            continue
        joints = [match.start() for match in _JOINT.finditer(text, clause.start(), clause.end())]
        yield from pairwise([clause.start(), *joints, clause.end()])


def _parse_clause(clause: str, offset: int) -> Predicate | None:
    """Take words into the subject until the rest of the clause reads as a predicate."""
    subject: TaggedWords = []
    start = 0
    for word, tag in tag_chinese(clause):
        if _can_end_subject(subject):
            predicate = _read_predicate(clause, start, offset, subject, word)
            if predicate:
                return predicate
        if not _can_be_in_subject(word, tag):
            return None
        subject.append((word, tag))
        start += len(word)
    return None


def _can_be_in_subject(word: str, tag: str) -> bool:
    if _GOVERNORS.search(word) or _NEGATIVE.match(word) or _STATES.fullmatch(word) or _ADVERB.fullmatch(word):
        return False
    return tag not in ("d", "c") or word in ("差别", "总体", "和")


def _can_end_subject(subject: TaggedWords) -> bool:
    """True if a predicate can begin after these words."""
    if not subject:
        return True
    word, tag = subject[-1]
    return (
        tag not in ("p", "c", "ug", "uz")
        and word not in ("微", "加", "放", "等", "点", "算", "怪", "一", "各种")
        and not _is_adjective(word)
    )


def _split_adverbs(text: str) -> tuple[list[str], str]:
    """Split the leading adverbs off a text."""
    adverbs = []
    while not text.startswith(_NOT_ADVERBS) and (adverb := _ADVERB.match(text)):
        adverbs.append(adverb[0])
        text = text[adverb.end() :]
    if text.startswith("好") and _is_adjective(text[1:].rstrip("啊呀哦")) and not _ADJECTIVES.match(text):
        adverbs.append("好")  # 好 as "how": 好慢啊.
        text = text[1:]
    return adverbs, text


def _first_word(text: str) -> tuple[str, str]:
    """Return the first word of a text and its tag. The lists of adjectives and verbs of state correct the word."""
    word, tag = tag_chinese(text)[0]
    listed = _ADJECTIVES.match(text) or _STATES.match(text) or regex.match("不[错錯]", text)
    if listed and (len(listed[0]) >= len(word) or _PARTICLES.fullmatch(word[listed.end() :])):
        return listed[0], tag
    return word, tag


def _read_predicate(clause: str, start: int, offset: int, subject: TaggedWords, word: str) -> Predicate | None:
    """Read the clause from `start` on as a predicate that begins with the dictionary word `word`."""
    adverbs, rest = _split_adverbs(clause[start:])
    if not rest:
        return None
    head, tag = _first_word(rest)
    tail = rest[len(head) :]
    only_particles_follow = bool(_PARTICLES.fullmatch(tail))
    length = len("".join(adverbs) + head)
    if only_particles_follow:
        length += len(tail)
    if len(word) > length:
        return None  # This reading would split a dictionary word.
    if adverbs and adverbs[0] in ("也", "都") and _has_quantifier(subject):
        return None  # 一个都没有: the subject belongs to the negation.
    if head == "行" and subject and subject[-1][0] in "的得":
        return None  # 老得不行 says "very".

    last_adverb = adverbs[-1] if adverbs else ""
    graded = last_adverb in _COMMON_DEGREES and tag not in ("r", "m", "ul", "uj")
    is_verb = tag == "v" or _VERBS.fullmatch(head) or head in "晚迟少"
    kind: Kind
    if _STATES.fullmatch(head):
        if not _is_asserted_state(subject, last_adverb, head, tail):
            return None
        kind = "state"
    elif (_is_adjective(head) or graded) and (only_particles_follow or _EXTENT.fullmatch(tail)):
        if not adverbs and (tail.startswith("的") or not _takes_bare_adjective(subject, head)):
            return None
        kind = "adjective"
    elif last_adverb in ("没有", "沒有") and tag[0] == "n":  # Here 有 is the verb, and the noun is its object.
        adverbs[-1] = last_adverb[0]
        head, tail = "有", rest
        kind = "state"
    elif is_verb and not graded and _is_asserted_action(subject, last_adverb, head, tail):
        kind = "action"
    else:
        return None
    return Predicate(kind, offset, offset + start, tuple(adverbs), head, tail)


def _has_quantifier(subject: TaggedWords) -> bool:
    return any(word[0] in "一啥" or word == "什么" for word, _ in subject)


def _is_asserted_state(subject: TaggedWords, last_adverb: str, head: str, tail: str) -> bool:
    """True if a verb of state is the clause's predicate, and not part of a noun phrase or of another verb."""
    only_particles_follow = _PARTICLES.fullmatch(tail)
    if tail.startswith("的") and not only_particles_follow:
        return False
    if last_adverb:
        return True
    if only_particles_follow and head != "喜欢":
        return False
    follows_verb = subject and subject[-1][1] == "v"
    return not follows_verb and head not in ("觉得", "覺得")


def _is_asserted_action(subject: TaggedWords, last_adverb: str, head: str, tail: str) -> bool:
    """True if a verb is the clause's predicate, and is completed or negated."""
    if not tail.startswith("了") and last_adverb not in _PLAIN_NEGATIONS:
        return False
    if "的" in tail[:2]:
        return False
    if not last_adverb and subject and subject[-1][1] in ("v", "uj"):
        return False
    # The dictionary files many nouns as verbs. One that ends in a result is surely a verb.
    may_be_noun = not tail and len(head) > 1 and head[-1] not in "到来熟完好饱净透开上掉"
    return not (may_be_noun and last_adverb in ("没", "沒"))


def _takes_bare_adjective(subject: TaggedWords, head: str) -> bool:
    """True if a bare adjective is the predicate (速度快, 送的快), not a verb's result (煮烂) or a noun (他的勇敢)."""
    word, tag = subject[-1] if subject else ("", "n")
    if tag in ("uj", "ud"):  # 的 or 得, which must follow a verb of one character
        return len(subject) > 1 and subject[-2][1] == "v" and len(subject[-2][0]) == 1
    if len(head) > 1:
        return True
    is_common = head in "好大小高低长冷热甜老软" or bool(_ADJECTIVES.fullmatch(head))
    follows_noun = tag[0] == "n" or tag == "vn" or word in ("送餐", "配送", "送货", "包装", "量")
    return is_common and follows_noun


def _is_adjective(word: str) -> bool:
    if _ADJECTIVES.fullmatch(word) or word in ("不错", "不錯"):
        return True
    tagged = tag_chinese(word)
    return len(tagged) == 1 and tagged[0][1] in ("a", "ad", "an")
