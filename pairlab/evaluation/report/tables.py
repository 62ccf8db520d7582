"""Turn a task's summary into tables with notes, and render them as Markdown."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from pairlab.evaluation.comparisons import ALPHA, Comparison
from pairlab.evaluation.published import Published
from pairlab.evaluation.report.summaries import SystemSummary, TaskSummary
from pairlab.evaluation.significance import IntervalOutcome, Outcome
from pairlab.evaluation.systems import format_setting
from pairlab.markdown import markdown_table, markdown_text

TITLES = {"f1": "F1", "macro_f1": "macro-F1", "micro_f1": "micro-F1", "spearman": "Spearman", "pearson": "Pearson"}
SPLIT_TITLES = {"folds": "cross-validation"}
UNDEFINED = "undefined"
MOST_FLAGS = 6  # in the table of settings


@dataclass
class Table:
    """A table whose first row is its header. Columns that are empty below the header are dropped.

    Attributes:
        label: What a LaTeX label is made from.
        best: The best score of each column: the row's number below the header, and the column's title.
        baselines: How many of the last rows are baselines.
        name_columns: The titles of the columns that hold names, which are never read as numbers.
    """

    title: str
    rows: list[list[str]]
    notes: list[str]
    label: str = ""
    best: set[tuple[int, str]] = field(default_factory=set)
    baselines: int = 0
    name_columns: Sequence[str] = ("system", "A", "B")

    def __post_init__(self) -> None:
        columns = [column for column in zip(*self.rows, strict=True) if any(column[1:])]
        self.rows = [list(row) for row in zip(*columns, strict=True)]


def metric_title(metric: str) -> str:
    """Return a metric's name as it is printed, such as `macro-F1`."""
    return TITLES.get(metric, metric.replace("_", " "))


def _format_score(task: TaskSummary, value: float, sign: str = "") -> str:
    """Format a classification metric in percent, and a correlation as it is."""
    if math.isnan(value):
        return UNDEFINED
    if task.classes:
        return f"{100 * value:{sign}.2f}"
    return f"{value:{sign}.3f}"


def _format_mean(task: TaskSummary, system: SystemSummary, metric: str) -> str:
    if metric not in system.mean:
        return ""
    mean = _format_score(task, system.mean[metric])
    if metric not in system.deviation or mean == UNDEFINED:
        return mean
    return f"{mean} ± {_format_score(task, system.deviation[metric])}"


def _format_published(task: TaskSummary, published: Published | None) -> str:
    if not published:
        return ""
    cells = []
    for metric in task.metrics:
        if metric in published.scores:
            cells.append(_format_score(task, published.scores[metric]))
        else:
            cells.append("-")
    return f"{' / '.join(cells).removesuffix(' / -')} ({published.source})"


def _each_once(groups: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(groups)))


def _has_collapsed(system: SystemSummary) -> bool:
    return any(run.collapsed for run in system.runs)


def _score_notes(task: TaskSummary, rows: Sequence[Sequence[str]]) -> list[str]:
    systems = task.systems
    notes = []
    if any(system.deviation for system in systems):
        notes.append("Mean ± standard deviation over seeds.")
    if "f1" in task.metrics and task.positive_label:
        notes.append(f"F1 is that of the class {task.positive_label}.")
    if len(task.languages) > 1:
        notes.append("Correlations are means over languages.")
    if any(UNDEFINED in row for row in rows):
        notes.append("A correlation is undefined where predictions or labels are all equal.")
    if any(system.published for system in systems):
        notes.append("Published figures are test scores of the papers' own models.")
    stand_in = _each_once(system.stand_in for system in systems)
    if stand_in:
        notes.append(f"† Stand-in data: a sample or another split than the official one ({', '.join(stand_in)}).")
    if any(map(_has_collapsed, systems)):
        notes.append("‡ Has a run that gives the same answer for every row.")
    if not task.same_training_data:
        notes.append("These systems were not all trained on the same rows.")
    return notes


def _best_cells(rows: Sequence[Sequence[str]], titles: Sequence[str]) -> set[tuple[int, str]]:
    """Find the highest score, as it is shown, in each of the columns with these titles."""
    best = set()
    for title in titles:
        cells = [row[rows[0].index(title)] for row in rows[1:]]
        scores = {row: float(cell.split()[0]) for row, cell in enumerate(cells) if cell not in ("", UNDEFINED)}
        if len(scores) > 1:
            best |= {(row, title) for row, score in scores.items() if score == max(scores.values())}
    return best


def _score_table(task: TaskSummary) -> Table:
    metrics = task.metrics
    rows = [["system", "runs", f"validation {metric_title(metrics[0])}", *map(metric_title, metrics), "published"]]
    for system in task.systems:
        name = system.name
        if system.stand_in:
            name += " †"
        if _has_collapsed(system):
            name += " ‡"
        runs = f"mean of {system.members}" if system.members else str(len(system.runs))
        means = [_format_mean(task, system, metric) for metric in [f"validation_{metrics[0]}", *metrics]]
        rows.append([name, runs, *means, _format_published(task, system.published)])
    for baseline in task.baselines:
        means = [_format_score(task, baseline.mean[metric]) for metric in metrics]
        rows.append([baseline.name, "", "", *means, ""])
    split = SPLIT_TITLES.get(task.split, task.split)
    title = f"{task.task}: {split}, {task.rows:,} rows"
    best = _best_cells(rows, rows[0][2:-1])
    return Table(title, rows, _score_notes(task, rows), f"{task.task} scores", best, len(task.baselines))


def _settings_table(task: TaskSummary) -> Table:
    systems = [system for system in task.systems if system.flags or system.parameters]
    flags = _each_once(system.flags for system in systems)
    rows = [["system", *flags[:MOST_FLAGS], "parameters, M", "training, min"]]
    for system in systems:
        values = [system.flags.get(name) for name in flags[:MOST_FLAGS]]
        shown = ["-" if value is None else format_setting(value) for value in values]
        size = f"{system.parameters / 1e6:,.2f}" if system.parameters else ""
        minutes = f"{system.training_seconds / 60:,.1f}" if system.training_seconds else ""
        rows.append([system.name, *shown, size, minutes])
    notes = []
    if flags[MOST_FLAGS:]:
        notes.append(f"They also differ in: {', '.join(flags[MOST_FLAGS:])}.")
    return Table(f"{task.task}: settings", rows, notes, f"{task.task} settings", name_columns=["system", *flags])


def _language_table(task: TaskSummary) -> Table:
    languages = task.languages
    metric = task.metrics[0]
    rows = [["system", *languages]]
    for system in task.systems:
        means = [_format_mean(task, system, f"{metric}/{language}") for language in languages]
        rows.append([system.name, *means])
    best = _best_cells(rows, languages)
    if metric == "spearman":
        for source, scores in task.published_by_language.items():
            row = [f"{source} (published, test)"]
            for language in languages:
                code = language.split()[0]  # without a suffix such as " (dev)"
                row.append(f"{scores[code]:.2f}" if code in scores else "")
            rows.append(row)
    return Table(f"{task.task}: {metric_title(metric)} by language", rows, [], f"{task.task} languages", best)


def _format_p(p: float) -> str:
    return f"{p:.4f}" if p >= 0.0001 else f"{p:.0e}"


def _format_p_values(test: Outcome | None) -> str:
    """Format a test's p-value, with Holm's adjusted one in brackets."""
    if test is None:
        return ""
    if math.isnan(test.p):
        return UNDEFINED
    return f"{_format_p(test.p)} ({_format_p(test.p_holm)})"


def _format_interval(task: TaskSummary, test: IntervalOutcome) -> str:
    return f"{_format_score(task, test.low, '+')} to {_format_score(task, test.high, '+')}"


def _comparison_row(task: TaskSummary, comparison: Comparison) -> dict[str, str]:
    mcnemar = comparison.mcnemar
    disagreements = ""
    if mcnemar:
        counts = f"{mcnemar.only_first_right} / {mcnemar.only_second_right}"
        disagreements = f"{counts} ({_format_interval(task, mcnemar)})"
    if not comparison.better:
        verdict = "no clear difference"
    elif comparison.better == comparison.first:
        verdict = "A is better"
    else:
        verdict = "B is better"
    return {
        "A": comparison.first,
        "B": comparison.second,
        "A - B": _format_score(task, comparison.difference, "+"),
        "95% interval": _format_interval(task, comparison.bootstrap),
        "bootstrap p": _format_p_values(comparison.bootstrap),
        "Wilcoxon p": _format_p_values(comparison.wilcoxon),
        "only A / only B right": disagreements,
        "McNemar p": _format_p_values(mcnemar),
        "verdict": verdict,
    }


def _significance_notes(task: TaskSummary) -> list[str]:
    notes = [
        f"The bootstrap draws the rows {task.resamples:,} times and compares means over seeds; it does not cover "
        f"the luck of the seeds. The verdict is its p at {ALPHA}, after Holm's correction (in brackets)."
    ]
    if task.classes:
        notes.append(
            "McNemar's exact test compares the accuracy of one run each, of the lowest seed that they share or else "
            "of their lowest, with a 95% interval."
        )
    wilcoxon_tests = [comparison.wilcoxon for comparison in task.comparisons if comparison.wilcoxon]
    underpowered = [test for test in wilcoxon_tests if test.smallest_p >= ALPHA]
    if underpowered:
        closest = min(underpowered, key=lambda test: test.smallest_p)
        notes.append(
            f"Too few seeds: with {closest.seeds}, Wilcoxon's p cannot fall below {closest.smallest_p:.4g}, so "
            f"significance at {ALPHA} is impossible. That takes at least 6 seeds with unequal scores."
        )
    if len(wilcoxon_tests) < len(task.comparisons):
        notes.append("Wilcoxon's test pairs runs by seed, and is left out where two systems share fewer than two.")
    return notes


def _significance_table(task: TaskSummary) -> Table:
    comparisons = [_comparison_row(task, comparison) for comparison in task.comparisons]
    rows = [list(comparisons[0])] + [list(comparison.values()) for comparison in comparisons]
    title = f"{task.task}: differences in {metric_title(task.metrics[0])}"
    return Table(title, rows, _significance_notes(task), f"{task.task} significance")


def tables_of(task: TaskSummary) -> list[Table]:
    """Build a task's tables: its scores and, where they apply, those by language, the tests and the settings."""
    tables = [_score_table(task)]
    if len(task.languages) > 1 or task.published_by_language:
        tables.append(_language_table(task))
    if task.comparisons:
        tables.append(_significance_table(task))
    settings = _settings_table(task)
    if settings.rows:
        tables.append(settings)
    return tables


def as_markdown(tables: Iterable[Table]) -> str:
    """Render tables as Markdown, each with its title above and its notes below."""
    blocks = []
    for table in tables:
        blocks.append(f"## {markdown_text(table.title)}")
        blocks.append(markdown_table(table.rows))
        if table.notes:
            blocks.append("\n".join(f"- {markdown_text(note)}" for note in table.notes))
    return "\n\n".join(blocks) + "\n"
