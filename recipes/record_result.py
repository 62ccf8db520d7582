"""Keep the settings and scores of a run, or the figures of a report, as a small file without texts or paths."""

import json
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pairlab.evaluation.recorded import write_probabilities
from pairlab.evaluation.runs import load_run

SETTINGS = (
    *("model_name_or_path", "bi_model_name_or_path", "guide_model_name_or_path", "num_layers", "pooling"),
    *("intermediate_tasks", "intermediate_epochs", "max_seq_length", "freeze_embeddings", "class_weights", "aeda"),
    *("num_train_epochs", "max_steps", "learning_rate", "per_device_train_batch_size", "gradient_accumulation_steps"),
    *("temperature", "threshold", "threshold_quantile", "corpus_negatives", "hard_negatives", "augmentations"),
    *("weighting", "track", "language", "bi_num_layers", "cross_encoder", "measure", "drop_stop_words", "frozen"),
    *("extend_vocabulary", "max_train_samples", "smart", "siamese"),
    *("second_model_name_or_path", "encoder_weight", "folds", "neighbour_weight"),
    *("preset", "reuse_head", "fp16", "bf16", "split_seed", "load_best_model_at_end", "symmetric", "fold_case"),
)
KEPT = re.compile(r"[^/]*|(eval_spearman|test_(lexical_|unseen_)?spearman(_low|_high)?|(test_)?member_\w+)/.*")


def summarise(folder: Path) -> dict[str, Any]:
    run, results = (json.loads((folder / name).read_text("utf-8")) for name in ("run.json", "all_results.json"))
    settings = {name: run["arguments"][name] for name in SETTINGS if run["arguments"].get(name) is not None}
    for name, value in settings.items():
        if name.endswith("model_name_or_path") and Path(value).is_dir():
            settings[name] = Path(value).name
    if settings.get("smart"):
        settings |= {name: value for name, value in run["arguments"].items() if name.startswith("smart_")}
    if teachers := run["arguments"].get("teacher"):
        settings |= {
            name: run["arguments"][name] for name in ("altered_copies", "teacher_weight", "teacher_temperature")
        }
        settings["teacher"] = [Path(name).name for name in teachers]
    if run["parent"]:
        settings["model_name_or_path"] = Path(run["parent"]["path"]).name
    return {
        **{name: run[name] for name in ("method", "task", "seed", "hardware")},
        "versions": {name: run["versions"][name] for name in ("pairlab", "torch", "transformers")},
        "revisions": run.get("revisions", {}),
        "settings": settings,
        "rows": {split: about["rows"] for split, about in run["data"].items() if "bytes" not in about},
        "corpus_bytes": sum(about.get("bytes", 0) for about in run["data"].values()),
        "stand_in": [split for split, about in run["data"].items() if not about.get("official_size", True)],
        "stages": [summarise(Path(stage["path"])) for stage in run["stages"]],
        "results": {name: value and round(value, 5) for name, value in results.items() if KEPT.fullmatch(name)},
    }


def summarise_report(folder: Path) -> dict[str, Any]:
    """Models and hardware are in the runs' own files."""
    report = json.loads(
        (folder / "report.json").read_text("utf-8"), parse_float=lambda text: float(f"{float(text):.5g}")
    )
    for system in (system for task in report["tasks"] for system in task["systems"]):
        del system["models"], system["hardware"], system["flags"]
        system["runs"] = [{"seed": run["seed"], "confusion": run.get("confusion")} for run in system["runs"]]
    return report


def main(argv: Sequence[str]) -> None:
    source, target = map(Path, argv)
    summary = summarise(source) if (source / "run.json").is_file() else summarise_report(source)
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_text(json.dumps(summary, indent=1, ensure_ascii=False) + "\n", "utf-8")
    if summary.get("task") == "mrpc":  # so that ensembles and paired tests need no weights
        write_probabilities(load_run(source), target.with_suffix(".csv"))


if __name__ == "__main__":
    main(sys.argv[1:])
