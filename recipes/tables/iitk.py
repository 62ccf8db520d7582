"""The tables of the IITK paper."""

from dataclasses import dataclass

import pandas as pd

from modeling.modeling_metric_mlp import DISTANCES
from pairlab.evaluation.published import SEMEVAL
from recipes.tables.files import RECIPES, Table, runs, stored
from recipes.tables.relatedness import by_language, correlation, scored_as

LANGUAGES = {
    "amh": "Amharic",
    "arq": "Algerian Arabic",
    "ary": "Moroccan Arabic",
    "eng": "English",
    "esp": "Spanish",
    "hau": "Hausa",
    "kin": "Kinyarwanda",
    "mar": "Marathi",
    "tel": "Telugu",
}
TRACKS = {"simcse": SEMEVAL["semrel-a"], "tsdae": SEMEVAL["semrel-b"]}


@dataclass
class Score:
    """A run's test Spearman, with the ends of its 95% interval."""

    spearman: float
    low: float
    high: float
    epochs: float


def recorded_score(objective: str, code: str) -> Score | None:
    """Read the paper-size run of an objective in a language, if there is one."""
    name = f"paper-cpu/{code}-{objective}"
    if not runs("str", name):
        return None
    results = stored("str", name)["results"]
    return Score(
        spearman=results["test_spearman"],
        low=results[f"test_spearman_low/{scored_as(code)}"],
        high=results[f"test_spearman_high/{scored_as(code)}"],
        epochs=stored("str", f"{name}-encoder")["settings"]["num_train_epochs"],
    )


def _paper_table(objective: str) -> Table:
    """Lay out the runs of an objective as the paper does, with a row for each language."""
    published = TRACKS[objective]
    table = [["language", *(f"published: {system}" for system in published), "ours", "95% interval", "our epochs"]]
    for code in published["IITK"]:
        ours = ["not run", "", ""]
        if score := recorded_score(objective, code):
            ours = [f"{score.spearman:.3f}", f"{score.low:.2f} to {score.high:.2f}", f"{score.epochs:g}"]
        table.append([LANGUAGES[code], *(f"{scores[code]:.2f}" for scores in published.values()), *ours])
    return table


def simcse() -> Table:
    return _paper_table("simcse")


def tsdae() -> Table:
    header, *rows = _paper_table("tsdae")
    for code, row in zip(TRACKS["tsdae"]["IITK"], rows, strict=True):
        row.append(correlation(f"paper-cpu/{code}-before-tsdae", "test_spearman"))
    return [[*header, "BERT before TSDAE"], *rows]


def other_methods() -> Table:
    names = {
        "word overlap (Jaccard or Dice, which rank alike)": "jaccard",
        "word overlap without stop words": "jaccard-no-stop-words",
        "character TF-IDF": "tfidf",
        "normalised Google distance": "ngd",
        "bigram corpus": "bigram",
        "42-feature network on frozen distilroberta-base": "paper-cpu/metric-mlp",
        "mBERT regressor": "paper-cpu/regressor-own-vocabulary",
        "mBERT regressor with added vocabulary": "paper-cpu/regressor",
    }
    codes = ["amh", "eng", "hau"]
    rows = [[title, *by_language(name, "test_spearman", codes)] for title, name in names.items()]
    return [["method", *(LANGUAGES[code] for code in codes)], *rows]


def supervised_simcse() -> Table:
    names = {"on MNLI's triplets": "eng-supervised-simcse", "on the task's texts, as in Table 2": "eng-simcse"}
    table = [["SimCSE in English", "dev", "test"]]
    for title, name in names.items():
        table.append([title, *(correlation(f"paper-cpu/{name}", f"{split}_spearman") for split in ("eval", "test"))])
    return table


def feature_correlation() -> Table:
    gold = pd.read_csv(RECIPES / "str/results/paper-cpu/feature_correlation.csv", index_col=0)["gold score"]
    powers = (1, 2, 5, 10)
    rows = [[name.title(), *(f"{gold[f'{name} {power}']:.2f}" for power in powers)] for name in DISTANCES]
    header = ["Pearson's r with the gold score", *(f"power {power}" for power in powers)]
    return [header, *rows, ["word overlap (Dice)", f"{gold['dice']:.2f}", "", "", ""]]
