"""Keep the import paths of earlier releases working."""

import importlib
import pkgutil
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

from pairlab.shadowing import find_after

# A module that is gone, and the one that has its contents now.
MODULES: dict[str, str] = {
    "pairlab.training.chain": "pairlab.jobs.pairs.chain",
    "pairlab.training.checkpoints": "pairlab.runs.checkpoints",
    "pairlab.training.control": "pairlab.jobs.classification.control",
    "pairlab.training.data_check": "pairlab.training.tokens",
    "pairlab.training.errors": "pairlab.errors",
    "pairlab.training.guide": "pairlab.jobs.pretraining.guide",
    "pairlab.training.model_card": "pairlab.runs.card",
    "pairlab.training.pair_models": "pairlab.jobs.pairs.arguments",
    "pairlab.training.parsing": "pairlab.parsing",
    "pairlab.training.pretraining": "pairlab.jobs.pretraining.arguments",
    "pairlab.training.relatedness": "pairlab.jobs.relatedness",
    "pairlab.training.relatedness.arguments": "pairlab.jobs.relatedness.arguments",
    "pairlab.training.relatedness.counted": "pairlab.jobs.relatedness.counted",
    "pairlab.training.relatedness.encoders": "pairlab.jobs.relatedness.models",
    "pairlab.training.relatedness.metric_mlp": "pairlab.jobs.relatedness.metric_mlp",
    "pairlab.training.relatedness.results": "pairlab.jobs.relatedness.results",
    "pairlab.training.relatedness.scoring": "pairlab.jobs.relatedness.scoring",
    "pairlab.training.relatedness.stack": "pairlab.jobs.relatedness.stack",
    "pairlab.training.run_folder": "pairlab.runs.folder",
    "pairlab.training.text_models": "pairlab.jobs.classification.arguments",
}

# A function or class that was renamed or moved on its own: old module, then old name, then "new.module:new_name".
# The old module may still exist, be a script, or be in MODULES.
NAMES: dict[str, dict[str, str]] = {
    "run_export": {"rows_to_check": "pairlab.inference.export:rows_to_check"},
    "run_mine": {
        "load_models": "pairlab.duplicates.models:load_models",
        "pairs_path": "pairlab.duplicates.outputs:pairs_path",
    },
    "pairlab.training.relatedness.stack": {"build_stack": "pairlab.jobs.relatedness.stack_model:build_stack"},
    "pairlab.inference.members": {
        "Checkpoint": "pairlab.inference.checkpoint:Checkpoint",
        "is_encoder": "pairlab.inference.checkpoint:is_encoder",
    },
    "pairlab.inference.predictor": {
        "BATCH_SIZE": "pairlab.inference.members:BATCH_SIZE",
        "COUNTING_BATCH_SIZE": "pairlab.inference.checkpoint:COUNTING_BATCH_SIZE",
    },
    "pairlab.inference.mining": {"flag": "data_utils.arguments:flag"},
    "pairlab.evaluation.records": {
        "FORMAT_VERSION": "pairlab.runs.files:FORMAT_VERSION",
        "LOG_FILE": "pairlab.runs.files:LOG_FILE",
        "RESULTS_FILE": "pairlab.runs.files:RESULTS_FILE",
        "RUN_FILE": "pairlab.runs.files:RUN_FILE",
        "STARTED_FILE": "pairlab.runs.files:STARTED_FILE",
        "read_json": "pairlab.runs.files:read_json",
        "read_predictions": "pairlab.runs.files:read_predictions",
        "write_json": "pairlab.runs.files:write_json",
        "write_predictions": "pairlab.runs.files:write_predictions",
        "write_text": "data_utils.atomic:write_text",
        "FREE_FLAGS": "pairlab.runs.identity:FREE_FLAGS",
    },
    "pairlab.evaluation.report.tables": {
        "LATEX": "pairlab.evaluation.report.latex:ESCAPES",
        "as_latex": "pairlab.evaluation.report.latex:as_latex",
    },
    "pairlab.evaluation.scores": {"CLASS_METRICS": "pairlab.evaluation.summary:CLASS_METRICS"},
    "pairlab.training.arguments": {
        "BackboneArguments": "pairlab.training.flags:BackboneArguments",
        "flag": "data_utils.arguments:flag",
    },
    "pairlab.training.checkpoints": {
        "is_whole": "pairlab.runs.checkpoints:is_complete",
        "seal": "pairlab.runs.checkpoints:write_manifest",
    },
    "pairlab.training.data_check": {"token_reader": "pairlab.legacy:token_reader"},
    "pairlab.training.distillation": {"Lessons": "pairlab.training.distillation:DistillationData"},
    "pairlab.training.pair_models": {
        "build_pair_model": "pairlab.jobs.pairs.models:build_pair_model",
        "resolve_models": "pairlab.legacy:resolve_pair_models",
        "trained_method": "pairlab.legacy:trained_pair_method",
    },
    "pairlab.training.pretraining": {
        "WarnOfIdleContrast": "pairlab.jobs.pretraining.callbacks:WarnOfIdleContrast",
        "build_pretraining_model": "pairlab.jobs.pretraining.models:build_pretraining_model",
        "resolve_models": "pairlab.jobs.pretraining.models:choose_encoders",
    },
    "pairlab.training.relatedness.arguments": {
        "resolve_scorer": "pairlab.legacy:resolve_scorer",
        "saw_labels": "pairlab.jobs.relatedness.tracks:saw_labels",
        "trained_method": "pairlab.legacy:trained_scorer_method",
    },
    "pairlab.training.relatedness.encoders": {
        "build_scorer": "pairlab.legacy:build_scorer",
        "warn_of_unspelled": "pairlab.legacy:warn_of_unspelled",
    },
    "pairlab.training.relatedness.scoring": {
        "Fitted": "pairlab.jobs.relatedness.scoring:Scorer",
        "rising_line": "pairlab.jobs.relatedness.scoring:fit_calibration",
    },
    "pairlab.training.run_folder": {"parent_run": "pairlab.runs.identity:parent_run"},
    "pairlab.training.sampling": {"Draws": "pairlab.training.sampling:SeededRows"},
    "pairlab.training.steps": {
        "input_length": "pairlab.training.tokens:input_length",
        "token_counts": "pairlab.training.tokens:token_counts",
        "publish": "pairlab.runs.publishing:publish",
    },
    "pairlab.training.supervised": {"evaluate_and_save": "pairlab.legacy:evaluate_and_save"},
    "pairlab.training.text_models": {
        "build_text_model": "pairlab.jobs.classification.models:build_text_model",
        "class_weights": "pairlab.training.class_weights:class_weights",
        "resolve_model": "pairlab.legacy:resolve_text_model",
        "trained_method": "pairlab.legacy:trained_text_method",
    },
    "run_classification": {
        "default_settings": "pairlab.legacy:classification_defaults",
        "train_classifier": "pairlab.legacy:train_classifier",
    },
    "run_contrastive_pretrain": {
        "default_settings": "pairlab.legacy:pretraining_defaults",
        "load_guide": "pairlab.jobs.pretraining.guide:load_guide",
        "pretrain": "pairlab.legacy:pretrain",
    },
    "run_glue_pairs": {
        "PAPER_SETTINGS": "pairlab.jobs.pairs.arguments:PAPER_SETTINGS",
        "load_lessons": "pairlab.jobs.pairs.job:load_teacher",
        "load_stage": "pairlab.jobs.pairs.job:load_stage",
        "train_task": "pairlab.legacy:train_task",
    },
    "run_str": {
        "default_settings": "pairlab.legacy:relatedness_defaults",
        "count_words": "pairlab.legacy:count_words",
        "cross_validate": "pairlab.legacy:cross_validate",
        "fit": "pairlab.legacy:fit",
        "tune": "pairlab.legacy:tune",
    },
    "run_report": {"submissions": "pairlab.evaluation.report.files:submissions"},
}


def _serve_old_names(module: ModuleType, names: dict[str, str]) -> None:
    def find(name: str) -> Any:
        if name not in names:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return pkgutil.resolve_name(names[name])

    vars(module)["__getattr__"] = find


class _LoaderWithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        _serve_old_names(module, NAMES[self.name])
        super().exec_module(module)


class _Finder(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if fullname in MODULES:
            return ModuleSpec(fullname, self, is_package=True)
        if fullname not in NAMES:
            return None
        spec = find_after(self, fullname, path, target)
        if spec and spec.origin:
            spec.loader = _LoaderWithOldNames(fullname, spec.origin)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        old_path = module.__name__
        successor = importlib.import_module(MODULES[old_path])
        if old_path not in NAMES and not hasattr(successor, "__path__"):
            sys.modules[old_path] = successor
            return
        for name, value in vars(successor).items():
            if not name.startswith("__") and name not in NAMES.get(old_path, {}):
                setattr(module, name, value)
        _serve_old_names(module, NAMES.get(old_path, {}))


def install() -> None:
    """Serve the old paths. Nothing is loaded until one of them is used."""
    sys.meta_path.insert(0, _Finder())
    for path in NAMES.keys() & sys.modules.keys():  # a script, which imports pairlab while it is being imported itself
        _serve_old_names(sys.modules[path], NAMES[path])
