"""Fill the tables of docs/results.md from recipes/*/results/. Each table stands below a line `<!-- NAME -->`."""

import json
import re
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

RECIPES = Path(__file__).parent
PAGE = RECIPES.parent / "docs" / "results.md"
Table = list[list[str]]


def runs(group: str, name: str) -> list[dict[str, Any]]:
    """The result file `name`, or those of its seeds."""
    folder = RECIPES / group / "results"
    paths = sorted([*folder.glob(f"{name}.json"), *folder.glob(f"{name}-seed*.json")])
    return [json.loads(path.read_text("utf-8"))["results"] for path in paths]


def figure(group: str, name: str, metric: str, scale: int = 100, digits: int = 1) -> str:
    """The mean over seeds, with the standard deviation if there are several."""
    values = [scale * run[metric] for run in runs(group, name) if metric in run]
    if not values:
        return ""
    return f"{fmean(values):.{digits}f}" + (f" ± {stdev(values):.{digits}f}" if len(values) > 1 else "")


def crobi() -> Table:
    rows = {"distilroberta-base + all-MiniLM-L6-v2, 3 epochs": "mrpc", "MNLI, then MRPC, small": "mnli-mrpc"}
    metrics = ("eval_accuracy", "test_accuracy", "test_f1")
    return [
        ["", "dev accuracy", "test accuracy", "test F1"],
        *([title, *(figure("crobi", name, metric, digits=2) for metric in metrics)] for title, name in rows.items()),
        ["majority class", *(figure("crobi", "mrpc", key.replace("_", "_majority_"), digits=2) for key in metrics)],
        ["the paper: roberta-large + bert-base-uncased", "", "89.09", "91.88"],
    ]


def paper_size() -> Table:
    return [["peak memory, GB"], [figure("crobi", "paper-size", "train_peak_memory_gb", scale=1)]]


def _macro_f1(rows: dict[str, tuple[str, str]], tasks: tuple[str, ...]) -> Table:
    columns = [(task, split) for task in tasks for split in ("eval", "test")]
    return [
        ["", *(f"{task} {split.replace('eval', 'dev')}" for task, split in columns)],
        *(
            [title, *(figure("weighted", f"{task}-{name}", f"{split}_{rival}macro_f1") for task, split in columns)]
            for title, (name, rival) in rows.items()
        ),
    ]


def all_labels() -> Table:
    rows = {"full method": ("full", ""), **{name.upper(): (name, "") for name in ("crnn", "aeda", "lfcn")}}
    rows |= {"character TF-IDF": ("full", "tfidf_"), "majority class": ("full", "majority_")}
    return _macro_f1(rows, ("takeaway", "food", "film"))


def few_labels() -> Table:
    rows = {"full method": ("500-full", "")}
    for part in ("augmentation", "weighting", "pre-training"):
        rows[f"without {part}"] = (f"500-no-{part.replace('-', '')}", "")
    return _macro_f1(rows | {"character TF-IDF": ("500-full", "tfidf_")}, ("takeaway", "sst2"))


def _spearman(rows: dict[str, tuple[str, str]], languages: str) -> Table:
    names = languages.split()
    table = [["", *names, "mean"]]
    for title, (name, rival) in rows.items():
        keys = [f"test_{rival}spearman/{language.replace('esp', 'esp (dev)')}" for language in names]
        if runs("str", name):
            table.append([title, *(figure("str", name, key, 1, 3) for key in [*keys, f"test_{rival}spearman"])])
    return table


def _published(title: str, figures: str) -> list[str]:
    return [title, *(cell.strip("-") for cell in figures.split())]


def track_a() -> Table:
    return [
        *_spearman(
            {"stack": ("a-stack", ""), "character TF-IDF": ("a-stack", "lexical_")},
            "amh arq ary eng esp hau kin mar tel",
        ),
        _published("IITK, published", "0.55 0.34 0.36 0.81 0.59 0.22 0.14 0.67 0.28 0.440"),
        _published("the task's baseline, published", "0.85 0.60 0.77 0.83 0.70 0.69 0.72 0.88 0.82 0.762"),
    ]


def tracks_b_c() -> Table:
    rows = {"stack, Track B": ("b-stack", ""), "stack, Track C": ("c-stack-all", "")}
    return [
        *_spearman(rows | {"character TF-IDF": ("b-stack", "lexical_")}, "afr amh arb arq ary eng esp hau hin kin"),
        _published("IITK, Track B, published", "- 0.07 - 0.49 0.36 0.81 0.59 0.38 - - -"),
    ]


def str_methods() -> Table:
    names = ("jaccard", "jaccard-no-stop-words", "dice", "dice-no-stop-words", "tfidf", "ngd", "bigram")
    return _spearman({name: (name, "") for name in (*names, "metric-mlp", "regressor")}, "amh eng hau")


def stsb() -> Table:
    metrics = ("eval_spearman", "test_spearman", "test_lexical_spearman")
    return [
        ["dev", "test", "character TF-IDF, test"],
        [figure("str", "stsb-stack", metric, 1, 3) for metric in metrics],
    ]


def filled(page: str) -> str:
    tables = (crobi, paper_size, all_labels, few_labels, track_a, tracks_b_c, str_methods, stsb)

    def table(marker: re.Match[str]) -> str:
        header, *rows = next(make for make in tables if make.__name__ == marker[1])()
        lines = [f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows)]
        return f"<!-- {marker[1]} -->\n" + "".join(lines)

    return re.sub(r"<!-- (\w+) -->\n(?:\|.*\n)*", table, page)


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text("utf-8")), "utf-8")
