"""Fit an index's matcher to its records, when it has none or has doubled."""

from dataclasses import replace

import numpy as np

from data_utils.rows import sample
from pairlab.duplicates.archive import Archive, unique_pairs
from pairlab.duplicates.arguments import DuplicateSettings
from pairlab.duplicates.comparing import Candidates, unfitted_matcher
from pairlab.duplicates.kept import Learnt
from pairlab.duplicates.matcher import Matcher
from pairlab.duplicates.profiles import profile_tables
from pairlab.duplicates.records import DistinctRecords
from pairlab.duplicates.snapshot import Stored

FITTED_RECORDS = 2000  # are looked up in the others


def kept_matcher(learnt: Learnt, size: int) -> Matcher | None:
    """Return the matcher of an index of `size` records, unless it has doubled since that was fitted."""
    return learnt.matcher if learnt.matcher and size < 2 * max(1, learnt.matcher.size) else None


def fit_to_index(stored: Stored, unrelated_cosine: float, device: str | None) -> Matcher:
    """Fit a matcher to all records of an index."""
    keys = DistinctRecords(stored.records)
    start = replace(unfitted_matcher(stored.about.settings["text_columns"], keys.records), size=len(stored.records))
    (profiles,) = profile_tables([(keys.records, stored.vectors[keys.first_rows])], start.fields)
    archive = Archive(profiles, unrelated_cosine, exact=True, device=device)  # too few queries to pay for FAISS
    rows = np.array(sample(list(range(len(keys))), FITTED_RECORDS, seed=0), int)
    first, second = unique_pairs(*archive.nearest(profiles, rows, DuplicateSettings.neighbours).T)
    return Candidates(profiles, archive, first, second, "nobody", compare_numbers=True).fit(start)
