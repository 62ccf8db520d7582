"""Fit the matcher's prior weights on dev data: on all sets, and with each left out. Usage: DATA_DIR FOLDER

It writes FOLDER/prior.json, which is pairlab/duplicates/prior.json, and FOLDER/prior-without-SET.json for each set.
Each set is used whole, as one table and as two, and in samples down to eight rows, so that the prior suits any size.
"""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from pairlab.duplicates.archive import Archive
from pairlab.duplicates.arguments import DuplicateSettings
from pairlab.duplicates.comparing import Candidates, unfitted_matcher
from pairlab.duplicates.encoding import ENGLISH, RecordEncoder
from pairlab.duplicates.finding import Search
from pairlab.duplicates.fitting import take
from pairlab.duplicates.matcher import SET_WEIGHTS, Matcher, prior_weights
from pairlab.duplicates.profiles import profile_tables
from pairlab.duplicates.records import DistinctRecords, Record
from pairlab.inference.predictor import Predictor
from recipes.duplicates import sets
from recipes.mistakes import explained

SAMPLES = {300: 2, 40: 6, 8: 16}  # rows, and how many samples have so many
ALSO_THE_OTHER_WAY = ("dblp_acm", "fodors_zagats", "abt_buy", "comqa", "qqp", "people", "catalogue")
FEWER_DUPLICATES = ("amazon_google", "dblp_acm", "abt_buy", "comqa", "people", "catalogue")
MADE_FROM = {"papers": "dblp_acm", "places": "fodors_zagats"}  # and left out with it
# Made-up sets count for less than real ones, and Hadoop, the only set of tickets, for more.
SET_SHARES = {
    "papers": 0.5,
    "places": 0.5,
    "catalogue": 0.5,
    "people": 0.6,
    "households": 0.6,
    "firms": 0.6,
    "names": 0.6,
    "variants": 0.3,
    "qqp": 0.5,
    "hadoop": 1.5,
}
# The weight of the pairs that are not labelled as duplicates, where many of them are.
UNLABELLED = {"hadoop": 0.7, "qqp": 0.5}
# The least and the most of each weight. Agreement never counts against a pair, and other numbers or words always do.
FREE, FOR, AGAINST = (None, None), (0, None), (None, 0)
BOUNDS: dict[str, tuple[float | None, float | None]] = {
    "start of prose": FREE,
    "start of name": FREE,
    "linked prose": FREE,
    "linked name": FREE,
    "single": FREE,
    "copied": FOR,
    "overlap of prose": FOR,
    "overlap of name": FOR,
    "containment of prose": FOR,
    "containment of name": FOR,
    "rarity": (0, 1.2),
    "other words of prose": (None, -1.5),
    "other words of name": (None, -3.5),
    "other half": (None, -2),
    "variant": (None, -3),
    "shared code": FOR,
    "code conflict": AGAINST,
    "numbers of title differ": (0.3, None),
    "field agrees": FOR,
    "field differs": (0.7, None),
    "numbers differ": (1.2, None),
    "other words": AGAINST,
    "meaning of prose": FOR,
    "meaning of name": FOR,
    "similarity of prose": FOR,
    "smaller lead": FOR,
    "larger lead": FOR,
}
ROUNDS = 3  # of fitting each file, and then the weights
PENALTY = 3e-6


@dataclass
class Job:
    """The candidates of a table of the set `name`, with the truth and the weight of those that are fitted to."""

    name: str
    start: Matcher
    candidates: Candidates
    chosen: np.ndarray
    same: np.ndarray
    weights: np.ndarray


def dev_sets(data_dir: Path) -> dict[str, sets.RecordSet]:
    found = {name: sets.load(data_dir, name, "dev") for name in sets.FILES} | sets.generated_sets(data_dir)
    pairs = sets.read(data_dir / "qqp" / "dev.tsv", "\t")
    questions = sets.clusters_of_pairs(pairs, "question1", "question2", "is_duplicate")
    cluster = questions.set_index("text")["cluster"]
    different = pairs[pairs["is_duplicate"] == "0"]
    questions.attrs["different"] = set(
        map(frozenset, zip(cluster[different["question1"]], cluster[different["question2"]], strict=True))
    )
    return found | {"qqp": sets.RecordSet(questions, ["text"])}


def sampled_rows(
    clusters: np.ndarray, vectors: np.ndarray, size: int, one_topic: bool, draws: np.random.Generator
) -> np.ndarray:
    """Draw clusters, at random or near one record. Some keep only one row, so that duplicates may be rare."""
    order = (
        np.argsort(-vectors @ vectors[draws.integers(len(vectors))]) if one_topic else draws.permutation(len(vectors))
    )
    whole = draws.choice([0.3, 0.7, 1])
    rows: list[int] = []
    for cluster in pd.unique(clusters[order]):
        members = draws.permutation(np.flatnonzero(clusters == cluster))
        rows += list(members[: max(2, size // 8) if draws.random() < whole else 1])
        if len(rows) >= size:
            break
    return np.array(rows)


def tables_of(name: str, data: sets.RecordSet, vectors: np.ndarray) -> Iterator[tuple[list[np.ndarray], float]]:
    """Yield the rows of one table or of two, and their weight."""
    draws = np.random.default_rng(0)
    clusters = pd.factorize(data.table["cluster"])[0]
    is_input = data.is_input
    if is_input is None:
        is_input = (data.table.groupby("cluster").cumcount().to_numpy() + clusters) % 2 == 0

    def parted(rows: np.ndarray, in_two: bool) -> list[np.ndarray]:
        return [rows[~is_input[rows]], rows[is_input[rows]]] if in_two else [rows]

    every_row, is_two = np.arange(len(clusters)), data.is_input is not None
    yield parted(every_row, is_two), 1
    if name in ALSO_THE_OTHER_WAY:
        yield parted(every_row, not is_two), 0.5
    is_kept = (data.table.groupby("cluster").cumcount().to_numpy() == 0) | (clusters % 8 == 0)  # duplicates are rare
    if name in FEWER_DUPLICATES:
        yield parted(every_row[is_kept], is_two), 0.5
    for size, count in SAMPLES.items():
        for number in range(count):
            rows = sampled_rows(clusters, vectors, size, number % 2 == 1, draws)
            tables = parted(
                rows, name == "amazon_google" or number % 4 >= 2
            )  # it has unlabelled duplicates within a shop
            if all(map(len, tables)):
                yield tables, 0.5 / count


def make_job(
    name: str, data: sets.RecordSet, vectors: np.ndarray, tables: list[np.ndarray], weight: float, unrelated: float
) -> Job:
    cells = data.table[data.columns].to_numpy()
    distinct = [DistinctRecords([Record("", tuple(cells[row])) for row in rows]) for rows in tables]
    rows = [own[records.first_rows] for own, records in zip(tables, distinct, strict=True)]
    start = unfitted_matcher(data.columns, [record for own in distinct for record in own.records])
    profiles = profile_tables(
        [(own.records, vectors[at]) for own, at in zip(distinct, rows, strict=True)], start.fields
    )
    search = Search(
        distinct[-1],
        profiles[-1],
        distinct[0],
        Archive(profiles[0], unrelated),
        "queries" if len(tables) > 1 else "table",
    )
    candidates = search.candidates(DuplicateSettings())

    first, second = data.table.iloc[rows[-1][candidates.first]], data.table.iloc[rows[0][candidates.second]]
    same = first["cluster"].to_numpy() == second["cluster"].to_numpy()
    similarity = candidates.signals["similarity"]
    weights = np.where(same, 1.0, UNLABELLED.get(name, 1.0))
    weights *= weight * SET_SHARES.get(name, 1) / max(same.sum(), sum(map(len, tables)) / 4)
    if "answers" in data.table:  # two questions with one answer may be paraphrases
        shared = [
            set(a.split("|")) & set(b.split("|")) - {""}
            for a, b in zip(first["answers"], second["answers"], strict=True)
        ]
        weights[np.array(list(map(bool, shared)), bool) & ~same] = 0
    if different := data.table.attrs.get("different"):  # and so may alike questions that nobody has compared
        is_labelled = np.array(
            [frozenset(pair) in different for pair in zip(first["cluster"], second["cluster"], strict=True)], bool
        )
        weights[~same & ~is_labelled & (similarity > 0.55)] = 0
    if len(same) > 2000:  # every tenth of the easy pairs stands for ten
        is_easy = ~same & (similarity < np.median(similarity))
        weights[is_easy] *= 10 * (np.arange(is_easy.sum()) % 10 == 0)
    chosen = np.flatnonzero(weights)
    return Job(name, start, candidates, chosen, same[chosen], weights[chosen])


def inputs_of(job: Job) -> np.ndarray:
    """Fit the job's matcher, and sum its terms by the names in `BOUNDS`. The last column has all other terms."""
    inputs = np.zeros((len(job.chosen), len(BOUNDS) + 1))
    for term in job.candidates.fit(job.start).terms(take(job.candidates.signals, job.chosen)):
        if term.name in BOUNDS:
            inputs[:, list(BOUNDS).index(term.name)] += term.values
        else:
            inputs[:, -1] += SET_WEIGHTS.get(term.name, 0) * term.values
    return inputs


def fit_weights(jobs: Sequence[Job], inputs: Sequence[np.ndarray]) -> dict[str, float]:
    """Fit a logistic regression within the `BOUNDS`."""
    stacked, same = np.vstack(inputs), np.concatenate([job.same for job in jobs])
    free, fixed = np.ascontiguousarray(stacked[:, :-1]), stacked[:, -1]
    weights = np.concatenate([job.weights for job in jobs])
    weights /= weights.sum()

    def loss_and_gradient(prior: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = fixed + free @ prior
        loss = -weights @ log_expit(np.where(same, log_odds, -log_odds)) + PENALTY / 2 * prior @ prior
        return 1000 * loss, 1000 * (free.T @ (weights * (expit(log_odds) - same)) + PENALTY * prior)

    found = minimize(
        loss_and_gradient, np.zeros(len(BOUNDS)), jac=True, method="L-BFGS-B", bounds=list(BOUNDS.values())
    )
    return dict(zip(BOUNDS, found.x.round(2).tolist(), strict=True))


def fit_prior(jobs: Sequence[Job]) -> dict[str, float]:
    """Fit the files and the weights in turns. The first weights accept no pair, so that no file teaches anything."""
    prior = dict.fromkeys(BOUNDS, 0.0) | {"start of prose": -20.0, "start of name": -20.0}
    for _ in range(ROUNDS):
        with patch.dict(prior_weights(), prior):
            prior = fit_weights(jobs, [inputs_of(job) for job in jobs])
    return prior


def make_jobs(data_dir: Path, folder: Path) -> list[Job]:
    """Prepare all tables. Each set's vectors are kept in `folder`."""
    encoder = RecordEncoder(Predictor(ENGLISH, dtype="float32"))
    jobs = []
    for name, data in dev_sets(data_dir).items():
        path = folder / f"vectors-{name}.npy"
        if not path.exists():
            np.save(path, encoder.encode([Record("", tuple(cells)) for cells in data.table[data.columns].to_numpy()]))
        vectors = np.load(path)
        jobs += [
            make_job(name, data, vectors, *own, encoder.unrelated_cosine) for own in tables_of(name, data, vectors)
        ]
    return jobs


@explained()
def main(argv: Sequence[str]) -> None:
    data_dir, folder = map(Path, argv)
    folder.mkdir(parents=True, exist_ok=True)
    jobs = make_jobs(data_dir, folder)
    for left_out in (None, *sets.FILES):
        prior = fit_prior([job for job in jobs if MADE_FROM.get(job.name, job.name) != left_out])
        name = f"prior-without-{left_out}.json" if left_out else "prior.json"
        (folder / name).write_text(json.dumps(prior, indent=2) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
