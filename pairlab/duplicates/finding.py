"""Find the duplicates among some records, or their duplicates in an archive."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pairlab.duplicates.archive import Archive, pair_keys, unique_pairs
from pairlab.duplicates.arguments import DuplicateSettings
from pairlab.duplicates.candidates import Exclusions, candidate_links
from pairlab.duplicates.cleaning import readable
from pairlab.duplicates.comparing import Candidates, Rivalry
from pairlab.duplicates.deciding import Decider
from pairlab.duplicates.grouping import Groups, Link, pairs_within, small_components, spread_sample
from pairlab.duplicates.judge import choose_band
from pairlab.duplicates.matcher import Matcher
from pairlab.duplicates.models import Models
from pairlab.duplicates.profiles import Profiles
from pairlab.duplicates.records import DistinctRecords, Record, has_value
from pairlab.duplicates.retrieval import near_pairs
from pairlab.duplicates.verdicts import Review, Verdict


@dataclass
class Search:
    """The records that are looked up, and where.

    Attributes:
        queries: The records to find duplicates of.
        profiles: Theirs.
        keys: The archive's records. Within one table, `queries` again.
        archive: Searches the `keys`.
        rivalry: Who competes for a key.
        exclusions: The rows of `keys` that some queries must not match.
    """

    queries: DistinctRecords
    profiles: Profiles
    keys: DistinctRecords
    archive: Archive
    rivalry: Rivalry
    exclusions: Exclusions = field(default_factory=Exclusions)

    def candidates(
        self, settings: DuplicateSettings, judged: Sequence[Link] = (), by_cosine: bool = False
    ) -> Candidates:
        """Retrieve and measure the pairs that may be duplicates, and those that are `judged`."""
        count = max(settings.neighbours, settings.top_k or 0)
        fewest, only_plausible = settings.top_k or 1, not settings.top_k and not by_cosine
        links = candidate_links(
            self.queries, self.profiles, self.keys, self.archive, self.exclusions, count, fewest, only_plausible
        )
        links = np.vstack([links, np.array(judged, int).reshape(-1, 2)])
        if self.queries is self.keys:
            links.sort(axis=1)
        first, second = unique_pairs(*links.T)
        return Candidates(self.profiles, self.archive, first, second, self.rivalry, settings.compare_numbers)


@dataclass
class Group:
    """Rows that are duplicates.

    Attributes:
        rows: Their numbers, from 0.
        confidence: The mean score of the pairs within it.
        representative: Of the rows with the most filled fields, the one that is most like the others.
    """

    rows: list[int]
    confidence: float
    representative: int


@dataclass
class Found:
    """What mining has found.

    Attributes:
        queries: The records that were mined.
        archive: Those that they were compared with, which may be the same object.
        pairs: What `Decider.decide` gives, by the numbers of distinct records. Within one table, `first` is the lower.
        decider: Has the threshold, the notes and the caps.
        exclusions: The archive's rows that some queries must not match.
        groups: Within one table, its groups in the order of their first rows.
    """

    queries: DistinctRecords
    archive: DistinctRecords
    pairs: pd.DataFrame
    decider: Decider
    exclusions: Exclusions
    groups: list[Group] = field(default_factory=list)

    @property
    def is_within(self) -> bool:
        """True if a table was compared with itself."""
        return self.queries is self.archive

    @property
    def group_of_row(self) -> dict[int, int]:
        """The number of each grouped row's group, from 1."""
        return {row: number for number, group in enumerate(self.groups, 1) for row in group.rows}

    def copies_to_match(self, query: int, key: int, most: int) -> list[int]:
        """Return the archive's rows for a pair: the first few copies of its record that the query may match."""
        copies = self.archive.rows[key]
        # A verdict can name a row that is excluded.
        return self.exclusions.allowed(self.queries.rows[query][0], copies, most) or copies[:1]

    def matched_rows(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the archive's row for each pair: the first copy of its record that the query may match."""
        if not self.exclusions.own:
            return self.archive.first_rows[second]
        pairs = zip(first.tolist(), second.tolist(), strict=True)
        return np.array([self.copies_to_match(query, key, 1)[0] for query, key in pairs], int)


class _KnownMargins:
    """The margins of any pairs: as decided where they were candidates, and else as measured."""

    def __init__(self, pairs: pd.DataFrame, decider: Decider) -> None:
        self._decider = decider
        self._keys = pair_keys(pairs["first"].to_numpy(), pairs["second"].to_numpy())  # ascending
        self._margins = pairs["margin"].to_numpy()

    def remember(self, first: np.ndarray, second: np.ndarray) -> None:
        """Measure many pairs at once, each with its lower record first. That is far faster than a few at a time."""
        keys = np.concatenate([self._keys, pair_keys(first, second)])
        margins = np.concatenate([self._margins, self(first, second)])
        self._keys, places = np.unique(keys, return_index=True)
        self._margins = margins[places]

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        keys = pair_keys(np.minimum(first, second), np.maximum(first, second))
        places = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        margins = self._margins[places]
        unknown = self._keys[places] != keys
        if unknown.any():
            margins[unknown] = self._decider.margins(self._decider.candidates.measure(first[unknown], second[unknown]))
        return margins


def _join_crowded_groups(groups: Groups, profiles: Profiles, margins: _KnownMargins, neighbours: int) -> None:
    """Try to join groups that are so large that their members have no neighbours outside them."""
    while True:
        leaders = np.array([group[0] for group in groups.all() if len(group) > neighbours])
        if len(leaders) < 2:
            return
        links = leaders[near_pairs(profiles.vectors[leaders], neighbours)]
        first, second = links.T
        possible = (margins(first, second) >= 0) & (profiles.parts[first] == profiles.parts[second])
        joined = [groups.join((one, other)) for one, other in links[possible].tolist()]
        if not any(joined):
            return


def _filled(record: Record) -> int:
    return sum(map(has_value, record.fields))


def _is_tidy(record: Record) -> bool:
    """True if its title has no markup, garbled characters or stray spaces, and is not in capitals."""
    title = record.title
    return title == " ".join(readable(title).split()) and not title.isupper()


def _representative(records: DistinctRecords, group: Sequence[int], centrality: np.ndarray) -> int:
    """Choose the row with the most filled fields; among those the most central, and then a tidy one."""
    merits = {index: (_filled(records.records[index]), centrality[index]) for index in sorted(group)}
    best = max(merits.values())
    rows = [row for index, merit in merits.items() if merit == best for row in records.rows[index]]
    return next((row for row in rows if _is_tidy(records.all[row])), rows[0])


def _describe_groups(members: Sequence[list[int]], found: Found) -> list[Group]:
    """Give each group its rows, confidence and representative, from the scores within a sample of it."""
    samples = [spread_sample(sorted(group)) for group in members]
    first, second = pairs_within(samples)
    measured = found.decider.candidates.measure(first, second)
    scores = found.decider.scores(measured)
    # The sum of each sampled record's similarities, with 1 for that with itself.
    centrality = np.zeros(len(found.queries))
    centrality[[index for sample in samples for index in sample]] = 1
    for side in (first, second):
        np.add.at(centrality, side, measured["similarity"])
    centrality = centrality.round(5)
    groups = []
    start = 0
    for group, sample in zip(members, samples, strict=True):
        own = scores[start : start + math.comb(len(sample), 2)]
        start += own.size
        confidence = own.mean() if own.size else 1.0
        rows = sorted(row for index in group for row in found.queries.rows[index])
        groups.append(Group(rows, float(confidence), _representative(found.queries, group, centrality)))
    return sorted(groups, key=lambda group: group.rows[0])


def _group(found: Found, verdicts: dict[Link, bool]) -> list[Group]:
    margins = _KnownMargins(found.pairs, found.decider)
    groups = Groups(margins, forbidden=[link for link, same in verdicts.items() if not same])
    for link, same in verdicts.items():
        if same:
            groups.join(link, force=True)
    accepted = found.pairs[found.pairs["duplicate"]].sort_values(["margin", "cosine"], ascending=False, kind="stable")
    links = accepted[["first", "second"]].to_numpy()
    margins.remember(*pairs_within(small_components(links)))
    for link in zip(*links.T.tolist(), strict=True):
        groups.join(link)
    _join_crowded_groups(groups, found.decider.candidates.queries, margins, found.decider.settings.neighbours)

    members = groups.all()
    grouped = {index for group in members for index in group}
    for index, rows in enumerate(found.queries.rows):
        if len(rows) > 1 and index not in grouped:  # exact copies are a group by themselves
            members.append([index])
    return _describe_groups(members, found)


def _verdicts_by_index(
    verdicts: Sequence[Verdict], queries: DistinctRecords, keys: DistinctRecords
) -> dict[Link, bool]:
    if not verdicts:
        return {}
    ours, theirs = queries.index_of_row(), keys.index_of_row()
    by_index = {}
    for first, second, same in verdicts:
        link = ours[first], theirs[second]
        if queries is not keys:
            by_index[link] = same
        elif link[0] != link[1]:
            by_index[min(link), max(link)] = same
    return by_index


def _note_limits(found: Found, profiles: Profiles, count: int) -> None:
    decider = found.decider
    if unreadable := int((profiles.vector_weights == 0).sum()):
        decider.caps.append(
            f"The encoder cannot read {unreadable:,} texts, which were compared by their spelling only."
        )
    accepted = found.pairs[found.pairs["duplicate"]]
    sides = ["first", "second"] if found.is_within else ["first"]
    duplicates_of_each = np.bincount(np.concatenate([accepted[side] for side in sides]))
    if crowded := int((duplicates_of_each >= count).sum()):
        decider.caps.append(f"{crowded:,} texts may have more duplicates than --neighbours {count}.")
    if any(search.is_approximate for search in decider.candidates.archive.searches.values()):
        decider.caps.append("The search by vectors was approximate (--exact_search).")


def find_duplicates(
    search: Search, matcher: Matcher, models: Models, settings: DuplicateSettings, review: Review
) -> Found:
    """Retrieve candidates, decide them and, within one table, group them.

    Args:
        search: The records.
        matcher: That of an index, or else one with only the fields, which is then fitted to the candidates.
        models: The models.
        settings: Thresholds and limits.
        review: Verdicts by the rows of the queries and keys. Those rows should not have been merged with their copies.
    """
    binding = [*review.implied, *review.verdicts]
    verdicts, new = (_verdicts_by_index(own, search.queries, search.keys) for own in (binding, review.new))
    band = choose_band(models.encoder.model, models.judge, settings)
    candidates = search.candidates(settings, list(verdicts), by_cosine=band is not None)
    if search.rivalry != "nobody":
        matcher = candidates.fit(matcher)
    decider = Decider(candidates, matcher, settings, band, models)
    pairs = decider.decide(search.queries.records, search.keys.records, verdicts, list(new), review.kept)
    found = Found(search.queries, search.keys, pairs, decider, search.exclusions)
    if found.is_within:
        found.groups = _group(found, verdicts)
    _note_limits(found, search.profiles, max(settings.neighbours, settings.top_k or 0))
    return found
