"""The three papers' results, and which of them corresponds to a run."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from pairlab.evaluation.records import column
from pairlab.evaluation.runs import ENSEMBLE, SavedRun
from pairlab.runs.files import RUN_FILE, read_json

# Accuracy and F1 in percent, by task and table of the Sentence-CROBI paper. The first table that fits is used.
CROBI_TABLES = {
    ("mrpc", "Table 5"): {
        "Sentence-CROBI": (89.09, 91.88),
        "DeBERTa": (89.30, 91.96),
        "ERNIE": (89.11, 91.89),
        "RoBERTa SMART": (88.83, 91.75),
        "MT-DNN SMART": (87.71, 90.84),
        "ALBERT": (87.58, 90.83),
        "StructBERT": (86.56, 90.06),
    },
    ("mrpc", "Table 2"): {
        "Sentence-CROBI ensemble": (91.07, 93.35),
        "BORT": (92.30, 94.10),
        "Funnel": (91.20, 93.40),
    },
    ("paws", "Table 4"): {
        "Sentence-CROBI": (94.80, 94.21),
        "DeBERTa": (94.69, 94.12),
        "ERNIE": (93.86, 93.18),
        "RoBERTa SMART": (94.93, 94.34),
        "MT-DNN SMART": (94.16, 93.52),
        "ALBERT": (94.70, 94.08),
        "StructBERT": (93.13, 92.41),
    },
    ("qqp", "Table 3"): {
        "Sentence-CROBI ensemble": (90.10, 73.80),
        "Funnel": (90.70, 75.40),
        "ERNIE": (90.10, 73.80),
        "RoBERTa SMART": (90.01, 74.00),
        "MT-DNN SMART": (90.20, 73.90),
        "BORT": (85.90, 66.00),
        "ALBERT": (90.50, 74.20),
        "StructBERT": (90.70, 74.40),
    },
}
BACKBONES = ("DeBERTa", "ALBERT", "ERNIE", "StructBERT", "Funnel", "BORT")

# Accuracy and macro-F1 in percent, of the weighted-contrast paper on its private data.
CONTRAST_TABLES = {
    ("food", "Table 3"): {
        "CRNN": (80.54, 62.55),
        "AEDA": (75.70, 43.08),
        "LFCN": (75.70, 43.08),
        "weighted contrast": (85.14, 85.96),
    },
    ("takeaway", "Table 4"): {
        "CRNN": (75.18, 69.99),
        "AEDA": (66.58, 39.96),
        "LFCN": (66.58, 33.96),
        "weighted contrast": (84.71, 81.35),
    },
    ("film", "Table 5"): {
        "CRNN": (67.18, 37.82),
        "AEDA": (47.35, 16.06),
        "LFCN": (47.35, 16.06),
        "weighted contrast": (71.85, 55.15),
    },
}


def _by_language(languages: str, *figures: float) -> dict[str, float]:
    return dict(zip(languages.split(), figures, strict=True))


# Spearman, from Tables 2 and 3 of the IITK paper.
_TRACK_A = "amh arq ary eng esp hau kin mar tel"
_TRACK_B = "amh arq ary eng esp hau"
SEMEVAL = {
    "semrel-a": {
        "IITK": _by_language(_TRACK_A, 0.55, 0.34, 0.36, 0.81, 0.59, 0.22, 0.14, 0.67, 0.28),
        "the task's baseline": _by_language(_TRACK_A, 0.85, 0.60, 0.77, 0.83, 0.70, 0.69, 0.72, 0.88, 0.82),
    },
    "semrel-b": {
        "IITK": _by_language(_TRACK_B, 0.07, 0.49, 0.36, 0.81, 0.59, 0.38),
        "the task's baseline": _by_language(_TRACK_B, 0.72, 0.43, 0.27, 0.68, 0.69, 0.16),
    },
}


# The methods that the papers' systems are, where a name depends on more than the run's own method.
CROBI_METHOD = "crobi"
CONTRAST_METHOD = "weighted"
COSINE_METHOD = "bi"  # IITK's control, if it is untrained


@dataclass
class Published:
    """The test `scores` of a system in a paper, as fractions, and the row and table that are their `source`."""

    source: str
    scores: dict[str, float]


def _ensemble_name(run: SavedRun) -> str | None:
    if set(column(run.members, "method")) != {CROBI_METHOD}:
        return None
    if run.task == "mrpc" and not any(column(run.members, "intermediate_tasks")):
        return None
    return "Sentence-CROBI ensemble"


def _crobi_name(run: SavedRun) -> str | None:
    if run.arguments.get("smart"):
        return None
    return "Sentence-CROBI ensemble" if run.task == "qqp" else "Sentence-CROBI"


def _cross_encoder_name(run: SavedRun) -> str | None:
    model = Path(str(run.arguments.get("model_name_or_path"))).name.lower().replace("_", "-")
    if run.arguments.get("smart"):
        return "MT-DNN SMART" if "mt-dnn" in model else "RoBERTa SMART"
    return next((name for name in BACKBONES if name.lower() in model), None)


def _encoder_name(run: SavedRun) -> str | None:
    """Weighted contrast needs a parent that had both weighting and augmentation, and is still at its path."""
    if run.arguments.get("aeda"):
        return "AEDA"
    with suppress(OSError, ValueError, KeyError, TypeError):
        parent = read_json(Path(run.record["parent"]["path"]) / RUN_FILE)
        flags = parent["arguments"]
        is_complete = flags["weighting"] is not False and flags["augmentations"] != ["none"]
        if parent["method"] == CONTRAST_METHOD and is_complete:
            return "weighted contrast"
    return None


# By method, the row of the tables above that a run reproduces. Other methods have no published figures.
ROW_NAMES: dict[str, Callable[[SavedRun], str | None]] = {
    ENSEMBLE: _ensemble_name,
    CROBI_METHOD: _crobi_name,
    "cross": _cross_encoder_name,
    "encoder": _encoder_name,
    "crnn": lambda _: "CRNN",
    "lfcn": lambda _: "LFCN",
}


def _published_classifier(run: SavedRun) -> Published | None:
    if run.method not in ROW_NAMES or run.arguments.get("intermediate_tasks"):
        return None
    name = ROW_NAMES[run.method](run)
    for tables, f1_name in ((CROBI_TABLES, "f1"), (CONTRAST_TABLES, "macro_f1")):
        for (task, table), rows in tables.items():
            if task == run.task and name in rows:
                accuracy, f1 = rows[name]
                scores = {"accuracy": round(accuracy / 100, 4), f1_name: round(f1 / 100, 4)}
                return Published(f"{name}, {table}", scores)
    return None


def published_beside(run: SavedRun, languages: list[str]) -> Published | None:
    """Look up the published scores of the system that `run` reproduces on these languages, if it reproduces one."""
    if run.task not in SEMEVAL:
        return _published_classifier(run)
    iitk = SEMEVAL[run.task]["IITK"]
    codes = [language.split()[0] for language in languages]  # without a suffix such as " (dev)"
    is_untrained = "train_steps" not in run.results and not run.record.get("parent")
    if not codes or not set(codes) <= set(iitk) or (run.method == COSINE_METHOD and is_untrained):
        return None
    return Published("IITK", {"spearman": fmean(iitk[code] for code in codes)})
