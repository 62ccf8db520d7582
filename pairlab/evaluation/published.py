"""The three papers' figures, and which of them belongs beside a run."""

from pathlib import Path
from statistics import fmean
from typing import Any

from pairlab.evaluation.records import RUN_FILE, read_json
from pairlab.evaluation.runs import ENSEMBLE, SavedRun

# Accuracy and F1 in percent, by task and table of the Sentence-CROBI paper. The first table that fits is used.
CROBI_TABLES = {
    ("mrpc", "Table 5"): {
        **{"Sentence-CROBI": (89.09, 91.88), "DeBERTa": (89.30, 91.96), "ERNIE": (89.11, 91.89)},
        **{"RoBERTa SMART": (88.83, 91.75), "MT-DNN SMART": (87.71, 90.84)},
        **{"ALBERT": (87.58, 90.83), "StructBERT": (86.56, 90.06)},
    },
    ("mrpc", "Table 2"): {"Sentence-CROBI ensemble": (91.07, 93.35), "BORT": (92.30, 94.10), "Funnel": (91.20, 93.40)},
    ("paws", "Table 4"): {
        **{"Sentence-CROBI": (94.80, 94.21), "DeBERTa": (94.69, 94.12), "ERNIE": (93.86, 93.18)},
        **{"RoBERTa SMART": (94.93, 94.34), "MT-DNN SMART": (94.16, 93.52)},
        **{"ALBERT": (94.70, 94.08), "StructBERT": (93.13, 92.41)},
    },
    ("qqp", "Table 3"): {
        **{"Sentence-CROBI ensemble": (90.10, 73.80), "Funnel": (90.70, 75.40), "ERNIE": (90.10, 73.80)},
        **{"RoBERTa SMART": (90.01, 74.00), "MT-DNN SMART": (90.20, 73.90), "BORT": (85.90, 66.00)},
        **{"ALBERT": (90.50, 74.20), "StructBERT": (90.70, 74.40)},
    },
}
BACKBONES = ("DeBERTa", "ALBERT", "ERNIE", "StructBERT", "Funnel", "BORT")

# Accuracy and macro-F1 in percent, of the weighted-contrast paper on its private data.
CONTRAST_TABLES = {
    ("food", "Table 3"): {"CRNN": (80.54, 62.55), "AEDA": (75.7, 43.08), "LFCN": (75.7, 43.08)},
    ("takeaway", "Table 4"): {"CRNN": (75.18, 69.99), "AEDA": (66.58, 39.96), "LFCN": (66.58, 33.96)},
    ("film", "Table 5"): {"CRNN": (67.18, 37.82), "AEDA": (47.35, 16.06), "LFCN": (47.35, 16.06)},
}
for _table, _figures in zip(CONTRAST_TABLES.values(), ((85.14, 85.96), (84.71, 81.35), (71.85, 55.15)), strict=True):
    _table["weighted contrast"] = _figures


def _by_language(languages: str, *figures: float) -> dict[str, float]:
    return dict(zip(languages.split(), figures, strict=True))


# Spearman, from Tables 2 and 3 of the IITK paper.
_A, _B = "amh arq ary eng esp hau kin mar tel", "amh arq ary eng esp hau"
SEMEVAL = {
    "semrel-a": {
        "IITK": _by_language(_A, 0.55, 0.34, 0.36, 0.81, 0.59, 0.22, 0.14, 0.67, 0.28),
        "the task's baseline": _by_language(_A, 0.85, 0.60, 0.77, 0.83, 0.70, 0.69, 0.72, 0.88, 0.82),
    },
    "semrel-b": {
        "IITK": _by_language(_B, 0.07, 0.49, 0.36, 0.81, 0.59, 0.38),
        "the task's baseline": _by_language(_B, 0.72, 0.43, 0.27, 0.68, 0.69, 0.16),
    },
}


def _after_full_pretraining(run: SavedRun) -> bool:
    """False also where the parent run is no longer at its recorded path."""
    try:
        before = read_json(Path(run.record["parent"]["path"]) / RUN_FILE)
        flags = before["arguments"]
        return before["method"] == "weighted" and flags["weighting"] is not False and flags["augmentations"] != ["none"]
    except (OSError, ValueError, KeyError, TypeError):
        return False


def _counterpart(run: SavedRun) -> str | None:
    method, flags = run.record["method"], run.arguments
    if method == ENSEMBLE:
        members = run.record.get("members", [])
        like_the_paper = run.record.get("task") != "mrpc" or any(one["intermediate_tasks"] for one in members)
        return "Sentence-CROBI ensemble" if like_the_paper and {one["method"] for one in members} == {"crobi"} else None
    if flags.get("intermediate_tasks"):
        return None
    if method == "crobi" and not flags.get("smart"):
        return "Sentence-CROBI ensemble" if run.record.get("task") == "qqp" else "Sentence-CROBI"
    if method == "cross":
        model = Path(str(flags.get("model_name_or_path"))).name.lower().replace("_", "-")
        if flags.get("smart"):
            return "MT-DNN SMART" if "mt-dnn" in model else "RoBERTa SMART"
        return next((name for name in BACKBONES if name.lower() in model), None)
    if method == "encoder":
        return "AEDA" if flags.get("aeda") else "weighted contrast" if _after_full_pretraining(run) else None
    return {"crnn": "CRNN", "lfcn": "LFCN"}.get(method)


def published_beside(run: SavedRun, languages: list[str]) -> dict[str, Any] | None:
    """The published test `scores`, as fractions, of the system that `run` stands for, and their `source`."""
    task, name = run.record.get("task"), _counterpart(run)
    for tables, metrics in ((CROBI_TABLES, ("accuracy", "f1")), (CONTRAST_TABLES, ("accuracy", "macro_f1"))):
        for (own_task, table), rows in tables.items():
            if own_task == task and name in rows:
                scores = {metric: round(value / 100, 4) for metric, value in zip(metrics, rows[name], strict=True)}
                return {"source": f"{name}, {table}", "scores": scores}
    iitk, names = SEMEVAL.get(str(task), {}).get("IITK", {}), [language.split()[0] for language in languages]
    if names and set(names) <= set(iitk):
        return {"source": "IITK", "scores": {"spearman": fmean(iitk[language] for language in names)}}
    return None
