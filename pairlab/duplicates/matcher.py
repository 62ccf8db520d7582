"""The matcher: the log odds that two records are the same, as a sum of what each field and each signal adds."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from pairlab.duplicates.columns import NUMBERED, PHONE, STREET, is_named_like
from pairlab.duplicates.fields import TEXT_KINDS, Field
from pairlab.duplicates.signals import Signals
from pairlab.duplicates.witnesses import Witnesses, find_witnesses

LEVELS = np.linspace(0, 1, 5)  # of agreement
# What each level adds to the log odds before the file has shown anything: log(m / u) in Fellegi and Sunter's terms.
PRIOR_EVIDENCE = {
    "prose": (-1.4, -0.7, 0.3, 1.1, 1.5),
    "name": (-2.1, -1.0, 0.2, 1.3, 1.6),
    "amount": (-1.7, -0.8, 0.0, 0.6, 1.3),
    "numbers": (-2.8, -1.4, -0.9, 0.9, 1.2),
    "date": (-7.0, -6.0, -2.0, 0.7, 1.3),
    "identifier": (-3.5, -1.5, 0.0, 0.7, 2.6),
    "identifier of prose": (-8.0, -7.0, -6.0, 0.7, 2.6),  # the same words about another order are another matter
}
# Weights that are set and not fitted: data with few such pairs would say too little of them.
SET_WEIGHTS = {"series": -12.0, "contradiction": -18.0, "exact field differs": 1.0, "sibling": -9.0}
MIDDLING = 0.65  # an agreement that counts neither for nor against a pair
OTHER_NAME = 0.12  # the containment of names that have next to nothing in common
SAME_TEXT = 0.8  # an agreement that texts reach only by copying
EXACT_KINDS = ("date", "identifier")

Weights = Mapping[str, float]


@cache
def prior_weights() -> dict[str, float]:
    """The weights of the signals, which `recipes/duplicates/prior.py` has fitted."""
    return SET_WEIGHTS | json.loads(files(__package__).joinpath("prior.json").read_text())


class Term(NamedTuple):
    """One summand of the log odds, before it is weighted.

    Attributes:
        source: The field, or whatever else it is shown under.
        name: By which it has a prior weight. Without one, only verdicts give it any.
        values: For each pair.
    """

    source: str
    name: str
    values: np.ndarray

    @property
    def key(self) -> str:
        return f"{self.source}: {self.name}"


@dataclass
class Matcher:
    """What has been learnt from a file without labels.

    Attributes:
        fields: The title, and then the details.
        english: True if nearly all records are.
        size: The number of records that it was fitted to.
        length: That of the median record, in characters.
        single: From 0 to 1, how seldom a record with a duplicate has a second one. Rivals count by this.
        copied: The share of the records that have a clearly alike one.
        linked: True for two tables, which word their records in their own ways.
        evidence: For each comparison, what each of the `LEVELS` adds to the log odds.
        shift: Is added to all log odds.
        typical: The mean value of each term in doubtful pairs.
        loose: The places of the fields in which the file's duplicates can have wholly other values.
        has_relatives: Whether half-alike names at one address are those of families, if birth dates have shown it.
    """

    fields: list[Field]
    english: bool
    size: int
    length: float
    single: float = 0.5
    copied: float = 0.0
    linked: bool = False
    evidence: dict[str, list[float]] = field(default_factory=dict)
    shift: float = 0.0
    typical: dict[str, float] = field(default_factory=dict)
    loose: list[int] = field(default_factory=list)
    has_relatives: bool | None = None

    def comparisons(self) -> dict[str, tuple[float, ...]]:
        """Name the signals whose evidence is learnt from the file, each with its prior."""
        found: dict[str, tuple[float, ...]] = {}
        for place, (_, kind, _) in enumerate(self.fields):
            of_prose = kind == "identifier" and self.fields[0].kind == "prose"
            if place:
                found[f"agreement {place}"] = PRIOR_EVIDENCE["identifier of prose" if of_prose else kind]
            if kind in TEXT_KINDS:
                found[f"numbers {place}"] = PRIOR_EVIDENCE["numbers"]
        return found

    def differ_in_numbers(self, signals: Signals) -> np.ndarray:
        """Mark the pairs that may be of a series, which are alike without being duplicates."""
        differ = (signals["numbers 0"] < 0.5) | (signals["code conflict"] > 0)
        for place, (_, kind, _) in enumerate(self.fields):
            if kind == "prose":
                differ |= signals[f"series {place}"] > 0
            elif kind in EXACT_KINDS and self.evidence.get(f"agreement {place}", PRIOR_EVIDENCE[kind])[0] < 0:
                differ |= signals[f"agreement {place}"] < 0.75
        return differ

    def without_numbers(self, signals: Signals) -> dict[str, np.ndarray]:
        """Return the signals that some pairs would have if no numbers, codes and dates were compared."""
        zeros = np.zeros(len(signals["meaning"]))
        changed = {"code conflict": zeros}
        for place, (_, kind, _) in enumerate(self.fields):
            if kind in TEXT_KINDS:
                changed |= {f"numbers {place}": zeros + np.nan, f"series {place}": zeros}
            elif kind in EXACT_KINDS:
                changed[f"agreement {place}"] = zeros + np.nan
        return {**signals, **changed}

    def evidence_of(self, comparison: str, signals: Signals) -> np.ndarray:
        """Return what a comparison says of each pair. An empty cell says nothing."""
        by_level = self.evidence.get(comparison) or self.comparisons()[comparison]
        return np.nan_to_num(np.interp(signals[comparison], LEVELS, by_level))

    def field_terms(self, place: int, signals: Signals, flatmates: np.ndarray) -> Iterator[Term]:
        """Yield the terms of a field's own comparisons. What `flatmates` have in common does not make them one."""
        name, kind, _ = self.fields[place]
        # Fields repeat each other, as a postcode does a town, so each of many counts for less.
        share = max(1, len(self.fields) - 1) ** -0.25 if place else 1
        if place:
            evidence = self.evidence_of(f"agreement {place}", signals)
            yield Term(name, "field agrees", share * evidence.clip(min=0) * signals[f"rarity {place}"] * ~flatmates)
            if kind in EXACT_KINDS:
                yield Term(name, "exact field differs", evidence.clip(max=0))
            else:
                yield Term(name, "field differs", share * evidence.clip(max=0))
            yield Term(name, "agreement", 2 * np.nan_to_num(signals[f"agreement {place}"] - MIDDLING))
        if kind in TEXT_KINDS:
            against = self.evidence_of(f"numbers {place}", signals).clip(max=0)
            yield Term(name, "numbers differ" if place else "numbers of title differ", share * against)
            if place:
                yield Term(name, "other words", share * (signals[f"other words {place}"] > 0))
            yield Term(name, "more numbers", 1.0 * (signals[f"numbers {place}"] == 0.75))
        if kind == "prose":
            yield Term(name, "series", signals[f"series {place}"])
        elif place == 0:  # a shop may add a number of its own to the maker's code
            yield Term(name, "series", signals["series 0"] * (signals["shared code"] <= 0.5))

    def other_half(self, signals: Signals) -> np.ndarray:
        """Mark the pairs of names that differ as those of relatives do. Of people and places, a third is enough."""
        has_home = any(is_named_like(name, f"{STREET}|{PHONE}") for name, _, _ in self.fields)
        return (signals["other words 0"] >= (0.33 if has_home else 0.5)) & (self.fields[0].kind == "name")

    def other_values(self, place: int, signals: Signals) -> tuple[np.ndarray, np.ndarray]:
        """Mark the pairs with two labels in a field of names, and those with two house numbers or sizes."""
        is_numbered = is_named_like(self.fields[place].name, f"{STREET}|{NUMBERED}")
        return signals[f"other label {place}"] > 0, (signals[f"numbers {place}"] < 0.5) & is_numbered

    def _sibling_terms(self, signals: Signals, witnesses: Witnesses) -> Iterator[Term]:
        """Yield for each text field whether it alone makes two things of alike records."""
        for place, (name, kind, _) in enumerate(self.fields):
            if kind == "prose":
                differs = (signals[f"other names {place}"] > 0) & self.english & ~witnesses.own
                if not place:  # nobody writes the same body twice: it is a form, filled in for another thing
                    differs |= (signals["one word"] > 0) & self._have_one_body(signals) & ~witnesses.own
                    differs |= (signals["two editions"] > 0) & ~witnesses.own
                else:
                    differs |= (signals[f"uncased {place}"] > 0) & ~witnesses.own
            elif kind != "name":
                continue
            elif not place:
                differs = (signals["one word"] > 0) & ~witnesses.identified
            else:
                label, number = self.other_values(place, signals)
                differs = (label & ~witnesses.placed) | (number & ~witnesses.identified)
                if place in self.loose:
                    differs &= witnesses.refuted
            yield Term(name, "sibling", 1.0 * differs)

    def _have_one_body(self, signals: Signals) -> np.ndarray:
        same = np.zeros(len(signals["meaning"]), bool)
        for place, (_, kind, _) in enumerate(self.fields):
            if place and kind == "prose":
                same |= signals[f"agreement {place}"] >= SAME_TEXT
        return same

    def terms(self, signals: Signals) -> Iterator[Term]:
        """Yield all terms. Prose and names have weights of their own."""
        title, kind, _ = self.fields[0]
        ones = np.ones(len(signals["meaning"]), np.float32)
        witnesses = find_witnesses(self.fields, signals, self.has_relatives)
        relatives = self.other_half(signals) & ~witnesses.own
        flatmates = relatives | ((signals["contained"] < OTHER_NAME) & (kind == "name") & ~witnesses.own)
        yield Term("start", f"start of {kind}", ones)
        yield Term("start", "single", self.single * ones)
        yield Term("start", f"linked {kind}", self.linked * ones)
        yield Term("start", "copied", self.copied * ones)
        yield Term(title, f"overlap of {kind}", signals["overlap"] - MIDDLING)
        yield Term(title, f"containment of {kind}", signals["contained"] - MIDDLING)
        yield Term(title, "rarity", np.log1p(signals["shared mass"]) / 3 - 1)
        # In prose, a synonym in a word's place leaves the meaning as it is.
        changed = (5 * (1 - signals["meaning"])).clip(max=1) if kind == "prose" else 1.0 * ~witnesses.renamed
        yield Term(title, f"other words of {kind}", (signals["other words 0"] > 0) * changed)
        if kind == "name":
            yield Term(title, "other half", 1.0 * relatives)
            is_variant = (signals["other words 0"] > 0) & ~witnesses.identified
            yield Term(title, "variant", float(not self.linked) * is_variant)
        yield Term(title, "shared code", signals["shared code"])
        yield Term(title, "code conflict", signals["code conflict"])
        for place in range(len(self.fields)):
            yield from self.field_terms(place, signals, flatmates)
        yield from self._sibling_terms(signals, witnesses)
        yield Term("whole record", f"meaning of {kind}", signals["meaning"] - MIDDLING)
        yield Term("whole record", f"similarity of {kind}", signals["similarity"] - MIDDLING)
        yield Term("rivals", "smaller lead", self.single * signals["smaller lead"])
        yield Term("rivals", "larger lead", self.single * signals["larger lead"])
        yield Term("contradiction", "contradiction", signals["contradiction"])

    def contributions(self, signals: Signals, lesson: Weights) -> dict[str, np.ndarray]:
        """Return what each source adds to each pair's log odds, with the `lesson` of verdicts."""
        found = {"start": np.full(len(signals["meaning"]), self.shift + lesson.get("start", 0), np.float32)}
        for term in self.terms(signals):
            weight = prior_weights().get(term.name, 0) + lesson.get(term.key, 0)
            found[term.source] = found.get(term.source, 0) + (weight * term.values).astype(np.float32)
        return found

    def as_siblings(self, signals: Signals, lesson: Weights) -> np.ndarray:
        """Return what the one word or value that makes two things of a pair has added to its log odds."""
        added = np.zeros(len(signals["meaning"]))
        for term in self._sibling_terms(signals, find_witnesses(self.fields, signals, self.has_relatives)):
            added += (SET_WEIGHTS[term.name] + lesson.get(term.key, 0)) * term.values
        return added

    def log_odds(self, signals: Signals, lesson: Weights) -> np.ndarray:
        return np.sum(list(self.contributions(signals, lesson).values()), axis=0, dtype=float)

    def closeness(self, signals: Signals, lesson: Weights) -> np.ndarray:
        """Order a record's unlikely pairs. One number or word is not held against them: a person will read them."""
        signals = self.without_numbers(signals)
        return self.log_odds(signals, lesson) - self.as_siblings(signals, lesson)
