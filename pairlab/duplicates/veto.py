"""Tell which alike texts say the opposite of each other: by a word of negation, or by an NLI model."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import regex
import torch
from tqdm.auto import tqdm

from data_utils.augmentation import detect_language
from data_utils.languages import is_foreign
from pairlab.duplicates.profiles import Profiles
from pairlab.duplicates.wording import MOST_CHARACTERS, differ_by_negation, may_be_opposites
from pairlab.inference import int8
from pairlab.inference.errors import InferenceError
from pairlab.inference.exported import is_exported
from pairlab.inference.predictor import Predictor

logger = logging.getLogger(__name__)
TextPair = tuple[str, str]
Side = tuple[Profiles, np.ndarray]  # some records, and the row of each pair among them

CONTRADICTION = 0.9  # the probability, in both directions, from which a pair is vetoed
MANY_PAIRS = 150  # which a CPU reads in 8 bits: fewer do not repay converting and checking the model
_NAME_OR_ASIDE = regex.compile(r"\b\p{Lu}\p{Ll}\p{Latin}*|\([^()]*\)")
_SENTENCE_END = regex.compile(r"(?<=[.!?])\s+|(?<=[。！？\n])")


def differing_part(first: str, second: str) -> TextPair | None:
    """Leave out the sentences that two long texts share. Returns None if much or nothing is left of one."""
    if max(len(first), len(second)) <= MOST_CHARACTERS:
        return first, second
    ours, theirs = _SENTENCE_END.split(first), _SENTENCE_END.split(second)
    shared = set(ours) & set(theirs)
    one, other = (" ".join(part for part in parts if part not in shared) for parts in (ours, theirs))
    return (one, other) if 0 < min(len(one), len(other)) <= MOST_CHARACTERS else None


def needs_other_language(pair: TextPair) -> bool:
    """True for texts that the English model cannot read. Foreign names, or a word such as "war", are not enough."""
    words = _NAME_OR_ASIDE.sub("", " ".join(pair))
    return any(map(is_foreign, pair)) and is_foreign(words) and detect_language(words) != "en"


@dataclass
class Veto:
    """NLI models, each of which is loaded when it is first needed.

    Attributes:
        english: A classifier of pairs with a class `contradiction`.
        multilingual: One for all other languages.
        device: Where to run them.
        trust_remote_code: Run the code that comes with them.
        dtype: The number format to run them in. On a CPU, `auto` is int8 for many pairs.
        answers: If given, it remembers the answer for each pair.
    """

    english: str
    multilingual: str
    device: str | None
    trust_remote_code: bool
    dtype: str
    answers: dict[TextPair, bool] | None = None
    _loaded: dict[tuple[str, str], tuple[Predictor, str]] = field(default_factory=dict)

    def _dtype_for(self, name: str, pairs: int) -> str:
        if self.dtype != "auto" or pairs < MANY_PAIRS or is_exported(name):
            return self.dtype
        device = torch.device(self.device or torch.accelerator.current_accelerator(check_available=True) or "cpu")
        return "int8" if device.type == "cpu" and int8.is_available() else self.dtype

    def load(self, name: str, pairs: int = 1) -> tuple[Predictor, str]:
        """Return a model to read so many pairs, and its spelling of the class."""
        dtype = self._dtype_for(name, pairs)
        if (name, dtype) not in self._loaded:
            model = Predictor(name, self.device, self.trust_remote_code, dtype=dtype)
            classes = [own for own in model.classes or () if own.casefold() == "contradiction"]
            if not classes:
                raise InferenceError(f"{name} has no class named contradiction. Name another --nli_model_name_or_path.")
            self._loaded[name, dtype] = model, classes[0]
        return self._loaded[name, dtype]

    def _contradicting(self, name: str, pairs: Sequence[TextPair]) -> list[TextPair]:
        """Keep the pairs that contradict both ways. Only those that do one way are read the other way."""
        if len(pairs) >= MANY_PAIRS:
            logger.info(f"Checking {len(pairs):,} pairs for contradictions with {name}.")
        model, contradiction = self.load(name, len(pairs))

        def one_way(some: Sequence[TextPair]) -> list[TextPair]:
            texts = [(first[:MOST_CHARACTERS], second[:MOST_CHARACTERS]) for first, second in some]
            with tqdm(desc="Checking", total=len(texts), delay=5, smoothing=0, unit=" pairs") as bar:
                answers = model.predict(texts, progress=bar.update)
            found = compress(some, (answer["probabilities"][contradiction] >= CONTRADICTION for answer in answers))
            return [(second, first) for first, second in found]

        return one_way(one_way(pairs))

    def contradictions(self, pairs: Sequence[TextPair], english: bool) -> set[TextPair]:
        """Return the pairs in which each text contradicts the other. `english` is the language of their file."""
        answers = {} if self.answers is None else self.answers
        by_model: dict[str, list[TextPair]] = {}
        for pair in pairs:
            if pair not in answers:
                name = self.english if english and not needs_other_language(pair) else self.multilingual
                by_model.setdefault(name, []).append(pair)
        for name, own in by_model.items():
            answers |= dict.fromkeys(own, False) | dict.fromkeys(self._contradicting(name, own), True)
        return {pair for pair in pairs if answers[pair]}


def _differing_texts(ours: Profiles, theirs: Profiles, first: int, second: int) -> Iterator[tuple[TextPair, bool]]:
    """Yield what differs in the title and in each field of prose, in a fixed order, and whether it is prose."""
    for place, (left, right) in enumerate(zip(ours.columns, theirs.columns, strict=True)):
        is_prose = left.field.kind == "prose"
        words = left.words[first], right.words[second]
        differs = (is_prose or not place) and all(words) and words[0] != words[1]
        if differs and (texts := differing_part(left.texts[first], right.texts[second])):
            yield (min(texts), max(texts)), is_prose


def find_opposites(
    ours: Side, theirs: Side, veto: Veto | None, english: bool, limit: int | None
) -> dict[str, list[int]]:
    """Check pairs of records, of which the NLI model reads at most the first `limit` that may be opposites.

    Returns:
        The places of the pairs with a `negation`, of those with a `contradiction`, and of those left `unchecked`.
    """
    found: dict[str, list[int]] = {"negation": [], "contradiction": [], "unchecked": []}
    asked: dict[int, list[TextPair]] = {}
    for place, rows in enumerate(zip(ours[1].tolist(), theirs[1].tolist(), strict=True)):
        differing = list(_differing_texts(ours[0], theirs[0], *rows))
        if any(differ_by_negation(*texts) for texts, _ in differing):
            found["negation"].append(place)
        elif veto and (doubtful := [texts for texts, is_prose in differing if is_prose and may_be_opposites(*texts)]):
            if limit is None or len(asked) < limit:
                asked[place] = doubtful
            else:
                found["unchecked"].append(place)
    if veto:
        opposites = veto.contradictions(list(dict.fromkeys(pair for own in asked.values() for pair in own)), english)
        found["contradiction"] = [place for place, own in asked.items() if not opposites.isdisjoint(own)]
    return found
