"""The tables of weighted contrast."""

from pairlab.evaluation.published import CONTRAST_TABLES
from recipes.tables.files import Table, figure, runs

SYSTEMS = {
    "full": "weighted contrast",
    "no-pretraining": "the encoder without pre-training",
    "crnn": "CRNN",
    "aeda": "AEDA",
    "lfcn": "LFCN",
}
BASELINES = {"tfidf_": "character TF-IDF", "majority_": "the majority class"}
VARIANTS = {
    "no-pretraining": "none",
    "full": "the paper's method",
    "no-augmentation": "without augmentation",
    "no-weighting": "without weighting",
    "neighbours": "with the neighbour term",
}


def _scores(name: str, baseline: str = "") -> list[str]:
    metrics = [f"test_{baseline}{metric}" for metric in ("accuracy", "macro_precision", "macro_recall", "macro_f1")]
    return [figure("weighted", name, metric) for metric in (f"eval_{baseline}macro_f1", *metrics)]


def paper_size() -> Table:
    """Lay out the paper's Tables 3 to 5, with the tasks and systems that have result files."""
    table = [["data", "system", "dev F1", "accuracy", "precision", "recall", "F1", "paper: accuracy", "paper: F1"]]
    for (task, number), published in CONTRAST_TABLES.items():
        data = f"{task} ({number})"
        recorded = [system for system in SYSTEMS if runs("weighted", f"paper-cpu/{task}-{system}")]
        for system in recorded:
            title = SYSTEMS[system]
            paper = [f"{score:.2f}" for score in published[title]] if title in published else ["", ""]
            table.append([data, title, *_scores(f"paper-cpu/{task}-{system}"), *paper])
        if recorded:  # every run scores the baselines too
            for baseline, title in BASELINES.items():
                table.append([data, title, *_scores(f"paper-cpu/{task}-{recorded[0]}-seed1", baseline), "", ""])
    return table


def _gains(name: str, control: str) -> str:
    """Word each run's test macro-F1 less that of the control with the same seed and labels."""
    pairs = zip(runs("weighted", name), runs("weighted", control), strict=False)
    return ", ".join(f"{100 * (run['test_macro_f1'] - plain['test_macro_f1']):+z.1f}" for run, plain in pairs)


def ablation() -> Table:
    table = [["data", "labels", "pre-training", "dev F1", "test F1", "gain on test, by seed"]]
    for task, labels in [("takeaway", "all"), ("takeaway", "64"), ("sst2", "500"), ("sst2", "64")]:
        case = f"paper-cpu/{task}" if labels == "all" else f"paper-cpu/{task}-{labels}"
        for variant, title in VARIANTS.items():
            name, control = f"{case}-{variant}", f"{case}-no-pretraining"
            if runs("weighted", name):
                scores = [figure("weighted", name, f"{split}_macro_f1") for split in ("eval", "test")]
                table.append([task, labels, title, *scores, "" if name == control else _gains(name, control)])
    return table


def preset() -> Table:
    table = [["data", "labels", "F1 of the control", "F1 after pre-training", "gain, by seed"]]
    metrics = ("test_control_macro_f1", "test_macro_f1")
    for task in ("sst2", "takeaway"):
        for size in (64, 500):
            name = f"{task}-{size}-preset"
            gains = ", ".join(f"{100 * run['test_gain']:+z.1f}" for run in runs("weighted", name))
            table.append([task, str(size), *(figure("weighted", name, metric) for metric in metrics), gains])
    return table
