"""Read the sets of records with known duplicates, and score what mining finds in them."""

import random
from collections.abc import Iterable
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from recipes.duplicates import generated

Pairs = set[tuple[int, int]]


class RecordSet(NamedTuple):
    """A `table` with the true `cluster`, and the `columns` to compare. A `source` parts it into two tables."""

    table: pd.DataFrame
    columns: list[str]

    @property
    def is_input(self) -> np.ndarray | None:
        """Mark the rows of the larger of two tables, which are looked up in the other."""
        if "source" not in self.table:
            return None
        return (self.table["source"] == self.table["source"].mode()[0]).to_numpy()


FILES = {
    "amazon_google": ("records.csv", "title manufacturer price"),
    "dblp_acm": ("records.csv", "title authors venue year"),
    "fodors_zagats": ("records.csv", "name addr city phone type"),
    "cora": ("records.csv", "title author venue year pages"),
    "abt_buy": ("{split}.csv", "title description"),
    "comqa": ("{split}.csv", "text"),
    "hadoop": ("tickets.csv", "title body"),
}
FEBRL_COLUMNS = "given_name surname street_number address_1 address_2 suburb postcode state date_of_birth"


def read(path: Path, separator: str = ",") -> pd.DataFrame:
    return pd.read_csv(path, sep=separator, dtype=str, keep_default_na=False, skipinitialspace=True)


def clusters_of_pairs(pairs: pd.DataFrame, first: str, second: str, label: str) -> pd.DataFrame:
    """Close the positive pairs into clusters."""
    texts = pd.Index(sorted({*pairs[first], *pairs[second]}))
    same = pairs[pairs[label] == "1"]
    places = (texts.get_indexer(same[first]), texts.get_indexer(same[second]))
    _, clusters = connected_components(coo_array((np.ones(len(same)), places), (len(texts),) * 2), directed=False)
    return pd.DataFrame({"text": texts, "cluster": clusters})


def _febrl(folder: Path, name: str) -> RecordSet:
    """Read FEBRL's dataset3.csv, or dataset4a.csv and dataset4b.csv as two tables."""
    if name == "febrl3":
        table = read(folder / "dataset3.csv")
    else:
        table = pd.concat(
            [read(folder / f"dataset4{part}.csv").assign(source=part) for part in "ba"], ignore_index=True
        )
    return RecordSet(table.assign(cluster=table["rec_id"].str.split("-").str[1]), FEBRL_COLUMNS.split())


def load(data_dir: Path, name: str, split: str = "test") -> RecordSet:
    """Read a set. Only some have a `dev` split."""
    if name == "bq":  # every third cluster is dev data
        table = clusters_of_pairs(read(data_dir / "bq" / "pairs.csv"), "sentence1", "sentence2", "label")
        return RecordSet(table[(table["cluster"] % 3 == 0) == (split == "dev")].reset_index(drop=True), ["text"])
    if name.startswith("febrl"):
        return _febrl(data_dir / "febrl", name)
    file, columns = FILES[name]
    return RecordSet(read(data_dir / name / file.format(split=split)), columns.split())


def generated_sets(data_dir: Path) -> dict[str, RecordSet]:
    """Make tables with known duplicates. Places and papers are in large clusters, and the last four have few."""
    draws = random.Random(0)
    papers, places = (load(data_dir, name).table.drop_duplicates("cluster") for name in ("dblp_acm", "fodors_zagats"))
    names = [name.strip() for authors in papers[papers["source"] == "dblp"]["authors"] for name in authors.split(",")]
    people = generated.people(names, places, 600, draws)
    some_places = places[["name", "addr", "city", "phone"]].to_dict("records")[:300]
    some_papers = papers[["title", "authors", "venue", "year"]].to_dict("records")[:150]
    tables = {
        "people": generated.with_copies(people, lambda: draws.choice([1, 1, 1, 2, 2, 3, 5]), 0.15, draws),
        "places": generated.with_copies(some_places, lambda: min(20, int(draws.paretovariate(0.9))), 0.25, draws),
        "papers": generated.with_copies(some_papers, lambda: min(50, int(draws.paretovariate(0.6))), 0.3, draws),
        "catalogue": generated.catalogue(300, random.Random(0)),
    }

    def seldom_twice(rows: list[generated.Row]) -> pd.DataFrame:
        return generated.with_copies(rows, lambda: draws.choice([1] * 10 + [2, 2, 3]), 0.2, draws)

    tables["firms"] = seldom_twice(generated.firms(names, places, 700, draws))
    tables["variants"] = seldom_twice(generated.variants(200, draws))
    only_names = dict.fromkeys(row["name"] for row in [*people[:400], *generated.firms(names, places, 500, draws)])
    tables["names"] = seldom_twice([{"name": name} for name in only_names])
    tables["households"] = seldom_twice([{name: row[name] for name in ("name", "address", "phone")} for row in people])
    return {name: RecordSet(table, list(table.columns.drop("cluster"))) for name, table in tables.items()}


def pairs_within(groups: Iterable[object]) -> Pairs:
    series = pd.Series(list(groups), dtype=object).replace("", None)
    return {pair for rows in series.groupby(series).groups.values() for pair in combinations(rows, 2)}


def true_pairs(table: pd.DataFrame) -> Pairs:
    """List the pairs in one cluster. Of two tables, only those across them count."""
    pairs = pairs_within(table["cluster"])
    if "source" not in table:
        return pairs
    source = table["source"].to_numpy()
    return {(one, other) for one, other in pairs if source[one] != source[other]}


def share_an_answer(table: pd.DataFrame, first: int, second: int) -> bool:
    """True for two of ComQA's questions that may be paraphrases, although they are in different clusters."""
    if "answers" not in table:
        return False
    ours, theirs = (set(table["answers"].iat[row].split("|")) for row in (first, second))
    return bool(ours & theirs - {""})


def pairwise_scores(table: pd.DataFrame, found: Pairs) -> dict[str, float]:
    """Score pairs of rows, the lower first. One from two clusters that share an answer is left out."""
    true = true_pairs(table)
    found = {pair for pair in found if pair in true or not share_an_answer(table, *pair)}
    right = len(found & true)
    return {
        "precision": right / max(len(found), 1),
        "recall": right / max(len(true), 1),
        "f1": 2 * right / max(len(found) + len(true), 1),
    }
