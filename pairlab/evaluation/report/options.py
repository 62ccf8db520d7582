"""The settings of a report. Nothing here imports NumPy or SciPy, so that `--help` can show them at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

SPLITS = ("test", "folds", "validation")  # in order of preference


@dataclass
class Options:
    """The settings of a report.

    Attributes:
        output_dir: Where the report and its ensembles go.
        split: The split to score. By default, the first of `SPLITS` that has labels.
        metric: The metric to test. By default accuracy for pairs, macro-F1 for single texts, Spearman for scores.
        baseline: The system that all others are tested against. By default every pair of systems is tested.
        ensembles: Further ensembles by name. A member is a run's path, or a pattern for folder names.
        resamples: The number of bootstrap resamples.
        tasks: Names for your own data sets, each with the folders that hold its runs.
        predictions: Other systems' predictions: a name, a table and, if the ids fit several tasks, the task.
        names: Systems to put first, in this order, each as `SYSTEM` or as `SYSTEM=NEW NAME`.
    """

    output_dir: Path
    split: str | None = None
    metric: str | None = None
    baseline: str | None = None
    ensembles: Mapping[str, Sequence[str]] = field(default_factory=dict)
    resamples: int = 5000
    tasks: Mapping[str, Sequence[str]] = field(default_factory=dict)
    predictions: Sequence[Sequence[str]] = ()
    names: Sequence[str] = ()
