"""Link one set with Splink, without labels. Usage: DATA_DIR SET JSON

Splink wants a comparison for each field and rules for blocking. These follow from the fields' names by one recipe:
Jaro-Winkler levels for text, with term frequencies; edit distances for numbers; and blocks by the start of each field.
It needs only Splink, pandas and SciPy, so it can run in an environment of its own.
"""

import json
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from splink import DuckDBAPI, Linker, SettingsCreator, block_on
from splink import comparison_library as comparisons

from recipes.duplicates import sets

NUMBERS = ("price", "year", "phone", "postcode", "street_number", "date_of_birth")
FEW_VALUES = ("venue", "year", "city", "type", "state", "street_number", "price")  # too few to block by
THRESHOLD = 0.5


def predicted_pairs(data: sets.RecordSet) -> pd.DataFrame:
    rows = data.table[data.columns].apply(lambda column: column.str.lower().str.replace(r"[^\w ]", "", regex=True))
    rows = rows.astype(object).where(rows != "", None).rename_axis("unique_id").reset_index()
    tables = [rows] if data.is_input is None else [rows[data.is_input], rows[~data.is_input]]
    blocks = [name for name in data.columns if name not in FEW_VALUES]
    settings = SettingsCreator(
        link_type="dedupe_only" if data.is_input is None else "link_only",
        comparisons=[
            comparisons.DamerauLevenshteinAtThresholds(name, [1, 2])
            if name in NUMBERS
            else comparisons.JaroWinklerAtThresholds(name, [0.95, 0.88, 0.8]).configure(term_frequency_adjustments=True)
            for name in data.columns
        ],
        blocking_rules_to_generate_predictions=[block_on(f"substr({name}, 1, 6)") for name in blocks],
    )
    database = DuckDBAPI()
    linker = Linker([database.register(table) for table in tables], settings)
    linker.training.estimate_probability_two_random_records_match([block_on(*blocks[:2])], recall=0.5)
    linker.training.estimate_u_using_random_sampling(max_pairs=1e6, seed=0)
    for name in blocks[:2]:
        linker.training.estimate_parameters_using_expectation_maximisation(block_on(name))
    return linker.inference.predict(threshold_match_probability=THRESHOLD).as_pandas_dataframe()


def main(argv: Sequence[str]) -> None:
    data = sets.load(Path(argv[0]), argv[1])
    pairs = predicted_pairs(data).sort_values("match_weight", ascending=False)
    left, right = pairs["unique_id_l"].tolist(), pairs["unique_id_r"].tolist()
    found: sets.Pairs = set()
    if data.is_input is None:
        links = coo_array(([1] * len(left), (left, right)), (len(data.table),) * 2)
        found = sets.pairs_within(connected_components(links, directed=False)[1])
    else:
        taken: set[int] = set()
        for pair in zip(left, right, strict=True):
            if taken.isdisjoint(pair):
                taken.update(pair)
                found.add((min(pair), max(pair)))
    result = {"version": version("splink"), **sets.pairwise_scores(data.table, found)}
    Path(argv[2]).write_text(json.dumps(result, indent=2) + "\n")


if __name__ == "__main__":
    main(sys.argv[1:])
