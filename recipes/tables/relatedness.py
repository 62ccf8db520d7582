"""The tables of the relatedness stack."""

from statistics import fmean

from pairlab.evaluation.published import SEMEVAL
from recipes.tables.files import Table, figure, stored

TUNED_STACK = "paper-cpu/a-stack"
BASELINE = SEMEVAL["semrel-a"]["the task's baseline"]
TRACK_C_RUNS = ("paper-cpu/c-stack-afr-amh-arb-ary-esp-hin-ind-kin-pan", "paper-cpu/c-stack-arq-eng-hau")


def scored_as(code: str) -> str:
    """Name a language as the result files do. Spanish has no public test labels."""
    return "esp (dev)" if code == "esp" else code


def correlation(name: str, metric: str) -> str:
    return figure("str", name, metric, scale=1, digits=3)


def by_language(name: str, metric: str, codes: list[str]) -> list[str]:
    return [correlation(name, f"{metric}/{scored_as(code)}") for code in codes]


def _with_means(rows: dict[str, tuple[str, str]], codes: list[str]) -> Table:
    """Make a row for each title, from the name of its run and that of its metric."""
    return [
        [title, *by_language(name, metric, codes), correlation(name, metric)] for title, (name, metric) in rows.items()
    ]


def track_a() -> Table:
    rows = {
        "tuned stack": (TUNED_STACK, "test_spearman"),
        "tuned stack, on pairs with no sentence from train": (TUNED_STACK, "test_unseen_spearman"),
        "frozen stack": ("a-stack", "test_spearman"),
        "frozen stack without labels": ("a-stack", "test_member_spearman_label_free"),
        "frozen LaBSE's cosine": ("a-stack", "test_member_spearman_frozen_encoder"),
        "character TF-IDF": ("a-stack", "test_lexical_spearman"),
    }
    baseline = [*(f"{score:.2f}" for score in BASELINE.values()), f"{fmean(BASELINE.values()):.3f}"]
    return [
        ["method", *BASELINE, "mean"],
        *_with_means(rows, list(BASELINE)),
        ["published: the task's baseline", *baseline],
    ]


def few_scores() -> Table:
    metrics = ("spearman", "member_spearman_label_free", "lexical_spearman")
    cases = [(100, "test"), (100, "cv"), (300, "cv"), (1000, "cv")]
    table = [["language", "training pairs", "scored by", "stack", "label-free score", "character TF-IDF"]]
    for code in ("arq", "hau", "mar"):
        for size, split in cases:
            scores = [correlation(f"few-{code}-{size}", f"{split}_{metric}") for metric in metrics]
            table.append([code, f"{size:,}", "cross-validation" if split == "cv" else "the test set", *scores])
    return table


def _track_c_row(codes: list[str]) -> list[str]:
    """Take each language from the run that has it as a target."""
    results = {}
    for name in TRACK_C_RUNS:
        results.update(stored("str", name)["results"])
    values = [results[f"test_spearman/{scored_as(code)}"] for code in codes]
    return ["Track C stack, full depth", *(f"{value:.3f}" for value in [*values, fmean(values)])]


def tracks_b_c() -> Table:
    codes = ["afr", "amh", "arb", "arq", "ary", "eng", "esp", "hau", "hin", "kin"]
    rows = {
        "Track C stack, CPU preset": ("c-stack-all", "test_spearman"),
        "Track B stack": ("b-stack", "test_spearman"),
        "Track B stack, with equal weights": ("b-stack", "test_member_spearman_equal_weights"),
        "character TF-IDF": ("b-stack", "test_lexical_spearman"),
    }
    return [
        ["method", *codes, "mean"],
        _track_c_row(codes),
        *_with_means(rows, codes),
    ]


def stsb() -> Table:
    rows = {
        "stack": "spearman",
        "stack without labels": "member_spearman_label_free",
        "paraphrase-mpnet-base-v2's cosine": "member_spearman_frozen_encoder",
        "all-MiniLM-L6-v2's cosine": "member_spearman_second_encoder",
        "character TF-IDF": "lexical_spearman",
    }
    table = [["method", "dev", "test"]]
    for title, metric in rows.items():
        table.append([title, *(correlation("stsb-stack", f"{split}_{metric}") for split in ("eval", "test"))])
    return table
