"""The three papers' results, and which of them corresponds to a run."""

from pathlib import Path
from statistics import fmean
from typing import Any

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


def _after_full_pretraining(run: SavedRun) -> bool:
    """True if the run's parent was pre-trained with both weighting and augmentation, and is still at its path."""
    try:
        parent = read_json(Path(run.record["parent"]["path"]) / RUN_FILE)
        flags = parent["arguments"]
        return parent["method"] == "weighted" and flags["weighting"] is not False and flags["augmentations"] != ["none"]
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _published_ensemble(run: SavedRun) -> str | None:
    members = run.record.get("members", [])
    if {member["method"] for member in members} != {"crobi"}:
        return None
    if run.record.get("task") == "mrpc" and not any(member["intermediate_tasks"] for member in members):
        return None
    return "Sentence-CROBI ensemble"


def _published_cross_encoder(run: SavedRun) -> str | None:
    model = Path(str(run.arguments.get("model_name_or_path"))).name.lower().replace("_", "-")
    if run.arguments.get("smart"):
        return "MT-DNN SMART" if "mt-dnn" in model else "RoBERTa SMART"
    for name in BACKBONES:
        if name.lower() in model:
            return name
    return None


def _published_name(run: SavedRun) -> str | None:
    """Return the papers' name for the system that a run reproduces, if it reproduces one."""
    method = run.record["method"]
    if method == ENSEMBLE:
        return _published_ensemble(run)
    if run.arguments.get("intermediate_tasks"):
        return None
    if method == "crobi" and not run.arguments.get("smart"):
        return "Sentence-CROBI ensemble" if run.record.get("task") == "qqp" else "Sentence-CROBI"
    if method == "cross":
        return _published_cross_encoder(run)
    if method == "encoder" and run.arguments.get("aeda"):
        return "AEDA"
    if method == "encoder" and _after_full_pretraining(run):
        return "weighted contrast"
    return {"crnn": "CRNN", "lfcn": "LFCN"}.get(method)


def _is_untrained(run: SavedRun) -> bool:
    """True for the cosine of an encoder as it was downloaded, which is the control of IITK's systems."""
    return run.record["method"] == "bi" and "train_steps" not in run.results and not run.record.get("parent")


def published_beside(run: SavedRun, languages: list[str]) -> dict[str, Any] | None:
    """Look up the published test `scores`, as fractions, of the system that `run` reproduces, and their `source`."""
    task = run.record.get("task")
    name = _published_name(run)
    for tables, f1_name in ((CROBI_TABLES, "f1"), (CONTRAST_TABLES, "macro_f1")):
        for (table_task, table), rows in tables.items():
            if table_task == task and name in rows:
                accuracy, f1 = rows[name]
                scores = {"accuracy": round(accuracy / 100, 4), f1_name: round(f1 / 100, 4)}
                return {"source": f"{name}, {table}", "scores": scores}

    iitk = SEMEVAL.get(str(task), {}).get("IITK", {})
    codes = [language.split()[0] for language in languages]  # without a suffix such as " (dev)"
    if codes and set(codes) <= set(iitk) and not _is_untrained(run):
        return {"source": "IITK", "scores": {"spearman": fmean(iitk[code] for code in codes)}}
    return None
