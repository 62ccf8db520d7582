"""A task's summary as tables with notes, in Markdown and LaTeX."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pairlab.evaluation.comparisons import ALPHA
from pairlab.evaluation.summary import markdown_table, markdown_text

Summary = Mapping[str, Any]

TITLES = {"f1": "F1", "macro_f1": "macro-F1", "spearman": "Spearman", "pearson": "Pearson"}
SPLIT_TITLES = {"folds": "cross-validation"}
LATEX = {
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}", "\n": " "},
    **{"±": r"$\pm$", "†": r"$\dagger$"},
}


@dataclass
class Table:
    title: str
    rows: list[list[str]]  # the first is the header
    notes: list[str]

    def __post_init__(self) -> None:
        filled = [place for place in range(len(self.rows[0])) if any(row[place] for row in self.rows[1:])]
        self.rows = [[row[place] for place in filled] for row in self.rows]


def metric_title(metric: str) -> str:
    return TITLES.get(metric, metric.replace("_", " "))


def _number(task: Summary, value: float | None, sign: str = "") -> str:
    """Classes are scored in percent, and correlations as they are."""
    if value is None or math.isnan(value):
        return "undefined"
    return f"{100 * value:{sign}.2f}" if task["classes"] else f"{value:{sign}.3f}"


def _mean(task: Summary, system: Summary, key: str) -> str:
    if key not in system["mean"]:
        return ""
    mean = _number(task, system["mean"][key])
    spread = key in system["deviation"] and mean != "undefined"
    return f"{mean} ± {_number(task, system['deviation'][key])}" if spread else mean


def _scores(task: Summary) -> Table:
    metrics, systems = task["metrics"], task["systems"]
    keys = [f"validation_{metrics[0]}", *metrics]
    rows = [["system", "runs", f"validation {metric_title(metrics[0])}", *map(metric_title, metrics), "published"]]
    for system in systems:
        beside = ""
        if published := system["published"]:
            figures = (
                _number(task, published["scores"][key]) if key in published["scores"] else "-" for key in metrics
            )
            beside = f"{' / '.join(figures).removesuffix(' / -')} ({published['source']})"
        runs = f"mean of {system['members']}" if system["members"] else str(len(system["runs"]))
        name = system["name"] + (" †" if system["stand_in"] else "")
        rows.append([name, runs, *(_mean(task, system, key) for key in keys), beside])
    stand_in = dict.fromkeys(split for system in systems for split in system["stand_in"])
    notes = {
        "Mean ± standard deviation over seeds.": any(system["deviation"] for system in systems),
        f"F1 is that of the class {task['positive_label']}.": "f1" in metrics and task["positive_label"],
        "Correlations are means over languages.": len(task["languages"]) > 1,
        "A correlation is undefined where predictions or labels are all equal.": any(
            "undefined" in row for row in rows
        ),
        "Published figures are test scores of the papers' own models.": any(row[-1] for row in rows[1:]),
        f"† Stand-in data: a sample or another split than the official one ({', '.join(stand_in)}).": stand_in,
        "These systems were not all trained on the same rows.": not task["same_training_data"],
    }
    title = f"{task['task']}: {SPLIT_TITLES.get(task['split'], task['split'])}, {task['rows']:,} rows"
    return Table(title, rows, [note for note, applies in notes.items() if applies])


def _by_language(task: Summary) -> Table:
    names, metric = task["languages"], task["metrics"][0]
    rows = [[one["name"], *(_mean(task, one, f"{metric}/{name}") for name in names)] for one in task["systems"]]
    for source, figures in task["published_by_language"].items() if metric == "spearman" else ():
        found = (figures.get(name.split()[0]) for name in names)
        rows.append([f"{source} (published, test)", *("" if one is None else f"{one:.2f}" for one in found)])
    return Table(f"{task['task']}: {metric_title(metric)} by language", [["system", *names], *rows], [])


def _p_values(test: Summary | None) -> str:
    if test is None:
        return ""
    if test["p"] is None or math.isnan(test["p"]):
        return "undefined"
    return "{} ({})".format(*(f"{p:.4f}" if p >= 0.0001 else f"{p:.0e}" for p in (test["p"], test["p_holm"])))


def _significance(task: Summary) -> Table:
    def interval(test: Summary) -> str:
        return f"{_number(task, test['low'], '+')} to {_number(task, test['high'], '+')}"

    tests = task["comparisons"]
    rows = [["A", "B", "A - B", "95% interval", "bootstrap p", "Wilcoxon p", "only A / only B right", "McNemar p"]]
    rows[0].append("verdict")
    for test in tests:
        row = [test["first"], test["second"], _number(task, test["difference"], "+"), interval(test["bootstrap"])]
        row += [_p_values(test["bootstrap"]), _p_values(test.get("wilcoxon"))]
        one = test.get("mcnemar")
        row += [f"{one['only_first_right']} / {one['only_second_right']} ({interval(one)})" if one else ""]
        better = "A is better" if test["better"] == test["first"] else "B is better"
        rows.append([*row, _p_values(one), better if test["better"] else "no clear difference"])
    notes = [
        f"The bootstrap draws the rows {task['resamples']:,} times and compares means over seeds; it does not cover "
        f"the luck of the seeds. The verdict is its p at {ALPHA}, after Holm's correction (in brackets)."
    ]
    if task["classes"]:
        notes.append(
            "McNemar's exact test compares the accuracy of one run each, of the lowest seed that they share or else "
            "of their lowest, with a 95% interval."
        )
    over_seeds = [test["wilcoxon"] for test in tests if "wilcoxon" in test]
    if hopeless := [test for test in over_seeds if test["smallest_p"] >= ALPHA]:
        closest = min(hopeless, key=lambda test: test["smallest_p"])
        notes.append(
            f"Too few seeds: with {closest['seeds']}, Wilcoxon's p cannot fall below {closest['smallest_p']:.4g}, so "
            f"significance at {ALPHA} is impossible. That takes at least 6 seeds with unequal scores."
        )
    if len(over_seeds) < len(tests):
        notes.append("Wilcoxon's test pairs runs by seed, and is left out where two systems share fewer than two.")
    return Table(f"{task['task']}: differences in {metric_title(task['metrics'][0])}", rows, notes)


def tables_of(task: Summary) -> list[Table]:
    tables = [_scores(task)]
    if len(task["languages"]) > 1 or task["published_by_language"]:
        tables.append(_by_language(task))
    return tables + ([_significance(task)] if task["comparisons"] else [])


def as_markdown(tables: Iterable[Table]) -> str:
    parts = []
    for table in tables:
        parts += [f"## {markdown_text(table.title)}", markdown_table(table.rows)]
        parts += ["\n".join(f"- {markdown_text(note)}" for note in table.notes)] if table.notes else []
    return "\n\n".join(parts) + "\n"


def _latex(text: str) -> str:
    return text.translate(str.maketrans(LATEX))


def as_latex(tables: Sequence[Table]) -> str:
    lines = [r"% Needs \usepackage{booktabs} and \usepackage{graphicx}."]
    for table in tables:
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in table.rows)
        lines += [
            "",
            r"\begin{table}",
            r"\centering",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        ]
        lines += [rf"\begin{{tabular}}{{{'l' * len(table.rows[0])}}}", r"\toprule", header, r"\midrule", *rows]
        lines += [r"\bottomrule", r"\end{tabular}}"]
        lines += [rf"\caption{{{_latex(' '.join([f'{table.title}.', *table.notes]))}}}", r"\end{table}"]
    return "\n".join(lines) + "\n"
