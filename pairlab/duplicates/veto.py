"""Tell which alike texts contradict each other: by a word of negation, or by an NLI model."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import regex

from data_utils.languages import is_foreign
from modeling.words import split_words
from pairlab.inference.errors import InferenceError
from pairlab.inference.predictor import Predictor

logger = logging.getLogger(__name__)
TextPairs = Sequence[tuple[str, str]]

CONTRADICTION = 0.9  # the probability, in both directions, from which a pair is vetoed
MOST_CHARACTERS = 300  # of each text
NEGATIONS = frozenset("not no never nicht kein keine pas não non niet не 不 没 沒 未".split())  # noqa: SIM905
MOST_OTHER_WORDS = 2  # that a negated text has beside its negation, such as "do" in "do not"

_CANNOT = regex.compile(r"\bcan(?:not|['’]?t)\b", regex.I)
_CONTRACTED_NOT = regex.compile(r"n['’]t\b|(?<=\b(?:do|does|did|is|was|are|has|have))nt\b", regex.I)


def _words(text: str) -> Counter[str]:
    spelt_out = _CONTRACTED_NOT.sub(" not", _CANNOT.sub("can not", text[:MOST_CHARACTERS]))
    return Counter(split_words(spelt_out))


def differ_by_negation(first: str, second: str) -> bool:
    """True if only one of two texts is negated, and they have nearly the same words otherwise."""
    ours, theirs = _words(first), _words(second)
    if bool(NEGATIONS & ours.keys()) == bool(NEGATIONS & theirs.keys()):
        return False
    negated, plain = (ours, theirs) if NEGATIONS & ours.keys() else (theirs, ours)
    # A word that only the plain text has may be the opposite of a negated one: "is missing" for "has not arrived".
    return (plain - negated).total() == 0 and (negated - plain).total() <= 1 + MOST_OTHER_WORDS


@dataclass
class Veto:
    """An NLI model, which is loaded when it is first needed.

    Attributes:
        name: A classifier of pairs with a class `contradiction`.
        english_only: True if it cannot judge other languages.
        device: Where to run it.
        trust_remote_code: Run the code that comes with it.
        dtype: The number format to run it in.
    """

    name: str
    english_only: bool
    device: str | None
    trust_remote_code: bool
    dtype: str

    @cached_property
    def _model_and_class(self) -> tuple[Predictor, str]:
        model = Predictor(self.name, self.device, self.trust_remote_code, dtype=self.dtype)
        for name in model.classes or ():
            if name.casefold() == "contradiction":
                return model, name
        raise InferenceError(f"{self.name} has no class named contradiction. Name another --nli_model_name_or_path.")

    def can_judge(self, first: str, second: str) -> bool:
        """False for texts in a language that the model lacks, and for those that have the same words in one order."""
        if self.english_only and (is_foreign(first) or is_foreign(second)):
            return False
        return split_words(first[:MOST_CHARACTERS]) != split_words(second[:MOST_CHARACTERS])

    def _one_way(self, pairs: TextPairs) -> np.ndarray:
        if not pairs:
            return np.zeros(0, bool)
        model, name = self._model_and_class
        answers = model.predict([(first[:MOST_CHARACTERS], second[:MOST_CHARACTERS]) for first, second in pairs])
        return np.array([answer["probabilities"][name] >= CONTRADICTION for answer in answers])

    def contradictions(self, pairs: TextPairs) -> np.ndarray:
        """Mark the pairs in which each text contradicts the other."""
        if len(pairs) > 200:
            logger.info(f"Checking {len(pairs):,} pairs for contradictions with {self.name}.")
        found = self._one_way(pairs)
        found[found] = self._one_way([pairs[index][::-1] for index in np.flatnonzero(found).tolist()])
        return found
