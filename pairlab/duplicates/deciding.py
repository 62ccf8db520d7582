"""Decide which candidate pairs are duplicates, and record why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd

from pairlab.duplicates import scoring
from pairlab.duplicates.archive import Archive, Profiles
from pairlab.duplicates.arguments import DuplicateSettings
from pairlab.duplicates.grouping import Link
from pairlab.duplicates.judge import Band, judge_pairs, most_doubtful
from pairlab.duplicates.records import Record
from pairlab.duplicates.veto import Veto, differ_by_negation
from pairlab.inference.predictor import Predictor

CLEAR_MARGIN = 0.25  # of a pair that a model, a veto or a verdict has decided
SAME_VECTOR = 0.99  # the cosine of texts that may differ only in the order of their words
SAME_TERMS = 0.999  # the lexical cosine of texts that may be exact copies
ALWAYS_RERANKED = 20_000  # pairs, however few the texts


class Reasons(NamedTuple):
    """What the pairs file says of a pair that was accepted, and of one that was rejected."""

    accepted: str = ""
    rejected: str = ""


# What can decide a pair.
REASONS = {
    "exact": Reasons(accepted="the same but for case and spacing"),
    "verdict": Reasons(accepted="your verdict", rejected="your verdict"),
    "score": Reasons(accepted="alike in meaning and words", rejected="not alike enough"),
    "numbers": Reasons(rejected="alike, but their numbers or codes differ"),
    "negation": Reasons(rejected="alike, but only one is negated"),
    "contradiction": Reasons(rejected="alike, but they contradict each other"),
    "cosine": Reasons(accepted="a cosine at or above the threshold", rejected="a cosine below the threshold"),
    "model": Reasons(accepted="accepted by the pair model", rejected="rejected by the pair model"),
}
DECIDERS = pd.CategoricalDtype(list(REASONS))


def _decided_by_score(pairs: pd.DataFrame) -> np.ndarray:
    return pairs["decided_by"].array == "score"


def _overrule(pairs: pd.DataFrame, rows: list[int], decided_by: str, margin: float) -> None:
    if rows:  # setting no rows would still cost a single query milliseconds
        pairs.loc[rows, "decided_by"] = decided_by
        pairs.loc[rows, "margin"] = margin


@dataclass
class Decider:
    """Decides pairs of a query and a record of the archive.

    A pair's margin is how far it is above the threshold. That is `min_score` for the default score, and a cosine where
    `--threshold` or a pair model is given.

    Attributes:
        archive: The records that are searched.
        queries: The profiles of the queries, which may be the archive's own.
        query_neighbourhoods: The neighbourhood of each query.
        settings: Thresholds and limits.
        band: The doubtful cosines, or None if the default score decides.
        judge: The pair model, if there is one.
        veto: The NLI model, if there is one.
        correction: What verdicts have taught, if anything.
        notes: Sentences on what was done.
        caps: A sentence for each limit that cut the results.
    """

    archive: Archive
    queries: Profiles
    query_neighbourhoods: np.ndarray
    settings: DuplicateSettings
    band: Band | None
    judge: Predictor | None
    veto: Veto | None
    correction: scoring.Correction | None = None
    notes: list[str] = field(default_factory=list)
    caps: list[str] = field(default_factory=list)

    def measure(self, first: np.ndarray, second: np.ndarray) -> dict[str, np.ndarray]:
        """Compute the signals, the `score` and the `margin` of any pairs, without asking a model."""
        signals = self.archive.signals(self.queries, first, second)
        neighbourhoods = (self.query_neighbourhoods[first] + self.archive.neighbourhoods(second)) / 2
        signals["neighbourhood"] = neighbourhoods.astype(np.float32)
        signals["score"] = scoring.default_score(signals, self.settings.compare_numbers)
        if self.band is None:
            signals["margin"] = signals["score"] - self.settings.min_score
        else:
            signals["margin"] = signals["cosine"] - self.band.middle
        signals["margin"] = self._corrected(signals, signals["margin"])
        return signals

    @property
    def _strictness(self) -> float:
        """How far `min_score` is above its default. A refit ignores this, or it would learn to undo it."""
        return 0.0 if self.band else self.settings.min_score - DuplicateSettings.min_score

    def _corrected(self, signals: scoring.Signals, margins: np.ndarray) -> np.ndarray:
        if self.correction is None:
            return margins
        return self.correction.corrected(signals, margins + self._strictness) - self._strictness

    def _ask_judge(self, pairs: pd.DataFrame, queries: Sequence[Record], archive: Sequence[Record]) -> None:
        """Let the pair model decide the most doubtful pairs."""
        assert self.judge
        assert self.band
        limit = self.settings.max_reranked
        if limit is None:
            limit = max(ALWAYS_RERANKED, len(queries) // 3)
        open_pairs = pairs[pairs["decided_by"] == "cosine"]
        chosen, left_over = most_doubtful(open_pairs["cosine"].to_numpy(), self.band, limit)
        if left_over:
            self.caps.append(f"{left_over:,} doubtful pairs were decided by cosine alone (--max_reranked {limit}).")

        asked = open_pairs.iloc[chosen]
        texts = [(queries[pair.first].text, archive[pair.second].text) for pair in asked.itertuples()]
        scores, accepted = judge_pairs(self.judge, texts, self.settings)
        pairs.loc[asked.index, "decided_by"] = "model"
        pairs.loc[asked.index, "model_score"] = scores
        pairs.loc[asked.index, "margin"] = np.where(accepted, CLEAR_MARGIN, -CLEAR_MARGIN)

    def _learn(self, pairs: pd.DataFrame, verdicts: Mapping[Link, bool]) -> None:
        """Refit the scoring to the verdicts, and then let each verdict decide its own pair."""
        places = pd.MultiIndex.from_frame(pairs[["first", "second"]]).get_indexer(list(verdicts))
        same = np.array(list(verdicts.values()))
        signals = {name: pairs[name].to_numpy() for name in scoring.REFIT_SIGNALS}
        margins = pairs["margin"].to_numpy()
        judged = {name: values[places] for name, values in signals.items()}
        self.correction, note = scoring.refit(judged, margins[places] + self._strictness, same)
        self.notes.append(note)
        if self.correction:
            pairs["margin"] = np.where(pairs["decided_by"] == "exact", margins, self._corrected(signals, margins))
        pairs.loc[places, "margin"] = np.where(same, CLEAR_MARGIN, -CLEAR_MARGIN)
        pairs.loc[places, "decided_by"] = "verdict"

    def _apply_vetoes(self, pairs: pd.DataFrame, queries: Sequence[Record], archive: Sequence[Record]) -> None:
        """Check the accepted pairs. Those that the encoder cannot tell apart go first, then the weakest."""
        margins, cosines = pairs["margin"].to_numpy(), pairs["cosine"].to_numpy()
        accepted = np.flatnonzero((margins >= 0) & _decided_by_score(pairs))
        accepted = accepted[np.lexsort((margins[accepted], cosines[accepted] < SAME_VECTOR))]
        firsts, seconds = pairs["first"].to_numpy(), pairs["second"].to_numpy()
        shared_codes = pairs["shared_code"].to_numpy()
        negated = []
        to_ask: dict[int, tuple[str, str]] = {}
        unasked = 0
        for row in accepted.tolist():
            titles = (queries[firsts[row]].title, archive[seconds[row]].title)
            if differ_by_negation(*titles):
                negated.append(row)
            elif not self.veto or shared_codes[row]:
                continue
            elif len(to_ask) >= self.settings.max_vetoed:
                unasked += 1
            elif self.veto.can_judge(*titles):
                to_ask[row] = min(titles), max(titles)
        _overrule(pairs, negated, "negation", -CLEAR_MARGIN)
        if self.veto:
            contradicts = self.veto.contradictions(list(to_ask.values()))
            _overrule(pairs, list(compress(to_ask, contradicts)), "contradiction", -CLEAR_MARGIN)
        if unasked:
            limit = self.settings.max_vetoed
            self.caps.append(f"{unasked:,} accepted pairs were not checked for contradictions (--max_vetoed {limit}).")

    def _mark_differing_numbers(self, pairs: pd.DataFrame, signals: scoring.Signals) -> None:
        """Mark the pairs that would have been accepted if their numbers and codes agreed."""
        rejected = (pairs["margin"].to_numpy() < 0) & _decided_by_score(pairs)
        alike = scoring.similarity_score(signals) >= self.settings.min_score
        by_numbers = rejected & alike & (signals["conflict"] > 0)
        if self.settings.compare_numbers and by_numbers.any():
            pairs.loc[by_numbers, "decided_by"] = "numbers"

    def decide(
        self,
        first: np.ndarray,
        second: np.ndarray,
        queries: Sequence[Record],
        archive: Sequence[Record],
        verdicts: Mapping[Link, bool],
    ) -> pd.DataFrame:
        """Decide the pairs, among which are those of the `verdicts`.

        Returns:
            A row for each pair, with `first`, `second`, all that `measure` gives, `model_score`, `closeness`,
            `duplicate` and `decided_by`.
        """
        signals = self.measure(first, second)
        decided_by = np.full(len(first), list(REASONS).index("cosine" if self.band else "score"), np.int8)
        decisions = {
            "margin": signals["margin"].astype(float),
            "closeness": scoring.closeness(signals),
            "model_score": np.full(len(first), np.nan),
            "decided_by": pd.Categorical.from_codes(decided_by, dtype=DECIDERS),
        }
        pairs = pd.DataFrame({"first": first, "second": second} | signals | decisions)
        maybe_copies = np.flatnonzero(signals["lexical"] > SAME_TERMS).tolist()
        copies = [row for row in maybe_copies if queries[first[row]].key == archive[second[row]].key]
        _overrule(pairs, copies, "exact", 1.0)
        if self.judge:
            self._ask_judge(pairs, queries, archive)
        if verdicts:
            self._learn(pairs, verdicts)
        if self.band is None:
            self._apply_vetoes(pairs, queries, archive)
            self._mark_differing_numbers(pairs, signals)
        pairs["duplicate"] = pairs["margin"].to_numpy() >= 0
        return pairs
