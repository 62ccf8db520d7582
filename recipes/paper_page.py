"""Set a paper's figures beside ours on one page, from the reports of its recipes.

Usage: PAPER PROFILE REPORTS PAGE
"""

import os
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from pairlab.evaluation.report.tables import metric_title
from pairlab.markdown import markdown_table
from pairlab.runs.files import read_json

Task = Mapping[str, Any]  # as in report.json

PAPERS = {
    "crobi": "[Sentence-CROBI](https://doi.org/10.3390/math10193578)",
    "iitk": "[IITK at SemEval-2024 Task 1](https://arxiv.org/abs/2404.04513)",
    "contrast": "[Instance-level weighted contrast](https://www.mdpi.com/2076-3417/15/8/4236)",
}
PROFILES = {
    "paper": "the paper's models and settings",
    "paper-cpu": "the paper's models, mostly with one seed and fewer epochs",
    "small": "mostly smaller models and less training than the paper's",
    "smoke": "a tiny random encoder. **Our figures only show that the commands run**",
}
# The reports in the order of their papers. Others follow under their own names.
HEADINGS = {
    "mrpc-ensemble": "Table 2: the ensemble on MRPC",
    "qqp": "Table 3: QQP",
    "paws-systems": "Table 4: PAWS-Wiki",
    "mrpc-systems": "Table 5: single models on MRPC",
    "significance": "Tables 6 and 7: the systems whose tests are in the report",
    "errors": "Figure 4, Tables 8 and 9: the ensemble whose errors are in the report",
    "ablation": "Not in the paper: each encoder alone",
    "simcse": "Table 2: Spearman of SimCSE",
    "tsdae": "Table 3: Spearman of TSDAE",
    "supervised-simcse": "Not in the paper's tables: Spearman of supervised SimCSE",
    "tables": "Tables 3 to 5: weighted contrast (full) and the comparison systems",
    "few-labels": "Figures 3 to 5: weighted contrast (full) without each of its parts",
}
FEW_LABELS = "A number in a name is the count of labels. The paper's scores are for all labels, so they are left out."
FEATURE_CORRELATION = "feature-correlation/feature_correlation.png"
NOTES = {
    "†": "The data is a sample or a stand-in, so the figure is not comparable with the paper's.",
    "‡": "A run of this system gives the same answer for every row.",
}


def _percent(scores: Mapping[str, Any], metric: str) -> str:
    return "" if scores.get(metric) is None else f"{100 * scores[metric]:.2f}"


def _mark(system: Mapping[str, Any]) -> str:
    return " †" * bool(system["stand_in"]) + " ‡" * any(run["collapsed"] for run in system["runs"])


def table_of_systems(task: Task, with_paper: bool) -> str:
    """Make a table with a row for each system. If `with_paper`, the paper's figures follow ours."""
    metrics = task["metrics"]
    titles = list(map(metric_title, metrics))
    rows = [["system", "runs", *titles, *(f"paper's {title}" for title in titles), "in the paper"]]
    for system in task["systems"]:
        published = system["published"] or {"source": "", "scores": {}}
        figures = [_percent(scores, name) for scores in (system["mean"], published["scores"]) for name in metrics]
        count = system["members"] or len(system["runs"])
        rows.append([system["name"] + _mark(system), str(count), *figures, published["source"]])
    for baseline in task["baselines"]:
        figures = [_percent(baseline["mean"], name) for name in metrics] + [""] * len(metrics)
        rows.append([baseline["name"], "", *figures, ""])
    return markdown_table(rows if with_paper else [row[: 2 + len(metrics)] for row in rows])


def table_of_languages(tasks: Sequence[Task]) -> str:
    """Make one table of Spearman's correlation from tasks of one language each, with a row for each system."""
    scores: dict[str, dict[str, float | None]] = defaultdict(dict)
    marks: dict[str, str] = defaultdict(str)
    titles = {}
    for task in tasks:
        (language,) = task["languages"]
        code = language.split()[0]  # without a suffix such as " (dev)"
        for system in task["systems"]:
            name = system["name"].removeprefix(f"{code}-")
            scores[name][code] = system["mean"].get("spearman")
            marks[name] = max(marks[name], _mark(system), key=len)
            titles[code] = language
        for name, published in task["published_by_language"].items():
            if code in published:
                scores[f"published: {name}"][code] = published[code]
    rows = [["", *titles.values(), "mean"]]
    for name in sorted(scores, key=lambda name: name.startswith("published")):
        own = [scores[name].get(code) for code in titles]
        known = [score for score in own if score is not None]
        mean = f"{fmean(known):.3f}" if len(known) == len(own) else ""
        rows.append([name + marks[name], *("" if score is None else f"{score:.3f}" for score in own), mean])
    return markdown_table(rows)


def _section(file: Path) -> list[str]:
    tasks = read_json(file)["tasks"]
    if all(len(task["languages"]) == 1 for task in tasks):
        return [table_of_languages(tasks)]
    with_paper = file.parent.name != "few-labels"
    parts = [] if with_paper else [FEW_LABELS]
    for task in tasks:
        parts += [f"{task['task']}, {task['rows']:,} {task['split']} rows:", table_of_systems(task, with_paper)]
    return parts


def page(paper: str, profile: str, reports: Path, folder: Path) -> str:
    """Write a section for each report, with a link to it from `folder`."""
    parts = [
        f"# {PAPERS[paper]}: the paper's figures and ours",
        f"From `PROFILE={profile} recipes/reproduce.sh {paper}`, with {PROFILES[profile]}. The tables hold only "
        "what was run. Each heading leads to a report with the settings, intervals and errors.",
    ]
    base = Path(os.path.relpath(reports, folder)).as_posix()
    files = {file.parent.name: file for file in sorted(reports.glob("*/report.json"))}
    for name in HEADINGS | files:
        if name in files:
            parts += [f"## [{HEADINGS.get(name, name)}]({base}/{name}/report.html)", *_section(files[name])]
    parts += [f"{mark} {note}" for mark, note in NOTES.items() if mark in "".join(parts)]
    if (reports / FEATURE_CORRELATION).is_file():
        parts += ["## Figure 3: the 42 features", f"![Pearson's r between the features]({base}/{FEATURE_CORRELATION})"]
    return "\n\n".join(parts) + "\n"


def main(argv: Sequence[str]) -> None:
    paper, profile = argv[:2]
    reports, target = map(Path, argv[2:])
    text = page(paper, profile, reports, target.parent)
    target.write_text(text, "utf-8")
    print(f"{text}\nWrote {target}.")


if __name__ == "__main__":
    main(sys.argv[1:])
