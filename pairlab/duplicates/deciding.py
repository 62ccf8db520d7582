"""Decide which candidate pairs are duplicates, and record why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from pairlab.duplicates.arguments import DuplicateSettings
from pairlab.duplicates.comparing import Candidates
from pairlab.duplicates.fitting import learn_verdicts, take
from pairlab.duplicates.grouping import Link
from pairlab.duplicates.judge import Band, judge_pairs, most_doubtful
from pairlab.duplicates.kept import KeptVerdict, stacked_signals
from pairlab.duplicates.matcher import Matcher
from pairlab.duplicates.models import Models
from pairlab.duplicates.records import Record
from pairlab.duplicates.signals import SAME_TERMS, Signals
from pairlab.duplicates.veto import find_opposites

CLEAR_MARGIN = 0.5  # of a pair that a model or a verdict has decided
ALWAYS_RERANKED = 20_000  # pairs, however few the texts
HIGHEST_SCORE = 0.9999  # but for exact copies
LOG_ODDS_PER_COSINE = 10  # how sharply the odds of a duplicate rise around a threshold of cosines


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
    "siblings": Reasons(rejected="alike, but one word or value makes them two things"),
    "negation": Reasons(rejected="alike, but only one is negated"),
    "contradiction": Reasons(rejected="alike, but they contradict each other"),
    "unchecked": Reasons(rejected="alike, but not checked for a contradiction"),
    "one_to_one": Reasons(rejected="alike, but one of them has a better match"),
    "cosine": Reasons(accepted="a cosine at or above the threshold", rejected="a cosine below the threshold"),
    "model": Reasons(accepted="accepted by the pair model", rejected="rejected by the pair model"),
}
DECIDERS = pd.CategoricalDtype(list(REASONS))
CODES = {name: code for code, name in enumerate(REASONS)}


@dataclass
class Decider:
    """Decides the candidate pairs of a job.

    A pair's margin is how far it is above the threshold. That is `min_score` for the matcher's score, and a cosine
    where `--threshold` or a pair model is given.

    Attributes:
        candidates: The pairs, with their signals.
        matcher: What has been learnt without labels.
        settings: Thresholds and limits.
        band: The doubtful cosines, or None if the matcher decides.
        models: The pair model and the NLI models, if there are any.
        lesson: The changes of the matcher's weights that verdicts have taught.
        notes: Sentences on what was done.
        caps: A sentence for each limit that cut the results.
    """

    candidates: Candidates
    matcher: Matcher
    settings: DuplicateSettings
    band: Band | None
    models: Models
    lesson: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    caps: list[str] = field(default_factory=list)

    def scores(self, signals: Signals) -> np.ndarray:
        """Return the matcher's probability that each pair is a duplicate."""
        return expit(self.matcher.log_odds(signals, self.lesson)).clip(max=HIGHEST_SCORE)

    def _taught_margins(self, signals: Signals) -> np.ndarray | float:
        """Return how far verdicts move the margins of cosines."""
        if not self.lesson:
            return 0.0
        return (self.matcher.log_odds(signals, self.lesson) - self.matcher.log_odds(signals, {})) / LOG_ODDS_PER_COSINE

    def margins(self, signals: Signals) -> np.ndarray:
        """Return the margins of any pairs, without asking a model."""
        if self.band is None:
            return self.scores(signals) - self.settings.min_score
        return signals["cosine"].astype(float) - self.band.middle + self._taught_margins(signals)

    def _learn(self, judged: Signals, log_odds: np.ndarray, same: np.ndarray) -> None:
        if len(same):
            self.lesson = learn_verdicts(self.matcher, judged, log_odds, same)
            self.notes.append(
                f"The matcher has learnt from {len(same):,} verdicts: {same.sum():,} yes, {(~same).sum():,} no."
            )

    def _check(self, places: np.ndarray, decided_by: np.ndarray, limit: int | None) -> None:
        """Look for contradictions in some pairs, and note them in their signals and in `decided_by`."""
        candidates = self.candidates
        sides = (candidates.queries, candidates.first[places]), (candidates.archive.profiles, candidates.second[places])
        veto = self.models.veto if limit != 0 else None
        for name, marked in find_opposites(*sides, veto, self.matcher.english, limit).items():
            decided_by[places[marked]] = CODES[name]
            candidates.signals["contradiction"][places[marked]] = name != "unchecked"

    def _mark_differing_numbers(self, scores: np.ndarray, decided_by: np.ndarray) -> None:
        """Mark the pairs that would have been accepted if their numbers, codes and dates had not been compared."""
        signals, settings = self.candidates.signals, self.settings
        rejected = np.flatnonzero((scores < settings.min_score) & (decided_by == CODES["score"]))
        differing = rejected[self.matcher.differ_in_numbers(signals)[rejected]]
        otherwise = self.scores(self.matcher.without_numbers(take(signals, differing)))
        decided_by[differing[otherwise >= settings.min_score]] = CODES["numbers"]

    def _mark_siblings(self, scores: np.ndarray, decided_by: np.ndarray) -> None:
        """Mark the pairs that only another brand, variant, name or house number has kept apart."""
        against = self.matcher.as_siblings(self.candidates.signals, self.lesson)
        rejected = (against < 0) & (scores < self.settings.min_score) & (decided_by == CODES["score"])
        otherwise = expit(logit(scores) - against)
        decided_by[rejected & (otherwise >= self.settings.min_score)] = CODES["siblings"]

    def _by_matcher(
        self, decided_by: np.ndarray, taught: np.ndarray, same: np.ndarray, kept: Sequence[KeptVerdict]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the score and the margin of each pair. `taught` are the places of the new verdicts."""
        signals, settings = self.candidates.signals, self.settings
        # Verdicts teach how much a contradiction counts, so their pairs are checked too, but stay theirs to decide.
        self._check(taught, decided_by.copy(), None if settings.max_vetoed != 0 else 0)
        judged = stacked_signals(take(signals, taught), kept)
        self._learn(judged, self.matcher.log_odds(judged, {}), np.array([*same, *(one.same for one in kept)], bool))

        scores = self.scores(signals)
        accepted = np.flatnonzero((scores >= settings.min_score) & (decided_by == CODES["score"]))
        self._check(accepted[np.argsort(-scores[accepted], kind="stable")], decided_by, settings.max_vetoed)
        scores[accepted] = self.scores(take(signals, accepted))
        is_unchecked = decided_by == CODES["unchecked"]
        if unchecked := int(is_unchecked.sum()):
            self.caps.append(
                f"{unchecked:,} alike pairs were not checked for contradictions (--max_vetoed {settings.max_vetoed}), "
                "and are left for review."
            )
        # Where verdicts have taught that a contradiction counts for little, the score still accepts the pair.
        still_accepted = (scores[accepted] >= settings.min_score) & ~is_unchecked[accepted]
        decided_by[accepted[still_accepted]] = CODES["score"]

        self._mark_differing_numbers(scores, decided_by)
        self._mark_siblings(scores, decided_by)
        scores[decided_by == CODES["exact"]] = 1
        return scores, np.where(is_unchecked, -CLEAR_MARGIN, scores - settings.min_score)

    def _by_cosine(
        self, decided_by: np.ndarray, taught: np.ndarray, same: np.ndarray, texts: Sequence[Sequence[Record]]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the pair model's score, where it was asked, and the margin of each pair."""
        assert self.band
        candidates, judge = self.candidates, self.models.judge
        margins, scores = self.margins(candidates.signals), np.full(len(decided_by), np.nan)
        if judge:
            limit = self.settings.max_reranked
            if limit is None:
                limit = max(ALWAYS_RERANKED, len(texts[0]) // 3)
            is_open = np.flatnonzero(decided_by != CODES["exact"])
            chosen, left_over = most_doubtful(candidates.signals["cosine"][is_open], self.band, limit)
            if left_over:
                self.caps.append(f"{left_over:,} doubtful pairs were decided by cosine alone (--max_reranked {limit}).")
            asked = is_open[chosen]
            links = zip(candidates.first[asked], candidates.second[asked], strict=True)
            pairs = [(texts[0][first].text, texts[1][second].text) for first, second in links]
            scores[asked], accepted = judge_pairs(judge, pairs, self.settings)
            margins[asked] = np.where(accepted, CLEAR_MARGIN / 2, -CLEAR_MARGIN / 2)
            decided_by[asked[decided_by[asked] != CODES["verdict"]]] = CODES["model"]
        self._learn(take(candidates.signals, taught), LOG_ODDS_PER_COSINE * margins[taught], same)
        return scores, margins + self._taught_margins(candidates.signals)

    def _keep_one_match_each(self, margins: np.ndarray, decided_by: np.ndarray) -> None:
        """Reject the pairs of which either record is in a better pair. Scores near 1 are told apart by their odds."""
        candidates = self.candidates
        accepted = np.flatnonzero(margins >= 0)
        odds = self.matcher.log_odds(take(candidates.signals, accepted), self.lesson)
        order = np.lexsort((-odds, -margins[accepted], decided_by[accepted] != CODES["verdict"]))
        queries, keys = set(), set()
        for place in accepted[order].tolist():
            first, second = candidates.first[place], candidates.second[place]
            if first in queries or second in keys:
                margins[place], decided_by[place] = -CLEAR_MARGIN, CODES["one_to_one"]
            else:
                queries.add(first)
                keys.add(second)

    def decide(
        self,
        queries: Sequence[Record],
        archive: Sequence[Record],
        verdicts: Mapping[Link, bool],
        new: Sequence[Link],
        kept: Sequence[KeptVerdict],
    ) -> pd.DataFrame:
        """Decide the pairs, among which are those of the `verdicts`.

        Args:
            queries: The records that `first` counts.
            archive: Those that `second` counts.
            verdicts: They bind.
            new: Those of them that the matcher learns from as the pairs are now.
            kept: The verdicts of an index, which it learns from as the pairs were then.

        Returns:
            A row for each candidate, with `first`, `second`, `cosine`, `score`, `margin`, `duplicate` and `decided_by`.
        """
        candidates = self.candidates
        first, second, signals = candidates.first, candidates.second, candidates.signals
        decided_by = np.full(len(first), CODES["cosine" if self.band else "score"], np.int8)
        maybe_copies = np.flatnonzero((signals["lexical"] > SAME_TERMS) | (signals["lexical"] == 0)).tolist()
        copies = [place for place in maybe_copies if queries[first[place]].key == archive[second[place]].key]
        decided_by[copies] = CODES["exact"]
        bound, taught = candidates.places(list(verdicts)), candidates.places(new)
        decided_by[bound] = CODES["verdict"]

        same = np.array([verdicts[link] for link in new], bool)
        if self.band is None:
            scores, margins = self._by_matcher(decided_by, taught, same, kept)
        else:
            scores, margins = self._by_cosine(decided_by, taught, same, (queries, archive))
        margins[copies] = 1.0
        margins[bound] = np.where(list(verdicts.values()), CLEAR_MARGIN, -CLEAR_MARGIN)
        if self.settings.one_to_one:
            self._keep_one_match_each(margins, decided_by)
        pairs = {"first": first, "second": second, "cosine": signals["cosine"], "score": scores, "margin": margins}
        reasons = {"duplicate": margins >= 0, "decided_by": pd.Categorical.from_codes(decided_by, dtype=DECIDERS)}
        return pd.DataFrame(pairs | reasons, copy=False)
