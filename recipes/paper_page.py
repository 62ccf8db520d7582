"""Set a paper's figures beside ours on one page, from the reports of its recipes. Usage: REPORTS PAGE"""

import os
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from pairlab.markdown import markdown_table
from pairlab.runs.files import read_json

Task = Mapping[str, Any]  # as in report.json

STAND_IN_NOTE = "† The data is a sample or a stand-in, so the figure is not comparable with the paper's."


def _percent(scores: Mapping[str, Any], metric: str) -> str:
    return "" if scores.get(metric) is None else f"{100 * scores[metric]:.2f}"


def _mark(system: Mapping[str, Any]) -> str:
    return " †" if system["stand_in"] else ""


def table_of_systems(task: Task) -> str:
    """Make a table with a row for each system, and the paper's figure beside each of ours."""
    metrics = task["metrics"]
    rows = [["system", "runs", *(title for name in metrics for title in (name, "paper")), "in the paper"]]
    for system in task["systems"]:
        published = system["published"] or {"source": "", "scores": {}}
        figures = [_percent(scores, name) for name in metrics for scores in (system["mean"], published["scores"])]
        count = system["members"] or len(system["runs"])
        rows.append([system["name"] + _mark(system), str(count), *figures, published["source"]])
    for baseline in task["baselines"]:
        figures = [cell for name in metrics for cell in (_percent(baseline["mean"], name), "")]
        rows.append([baseline["name"], "", *figures, ""])
    return markdown_table(rows)


def table_of_languages(tasks: Sequence[Task]) -> str:
    """Make one table of Spearman's correlation from tasks of one language each, with a row for each system."""
    scores: dict[str, dict[str, float]] = defaultdict(dict)
    marks = {}
    for task in tasks:
        (language,) = task["languages"]
        code = language.split()[0]  # without a suffix such as " (dev)"
        for system in task["systems"]:
            name = system["name"].removeprefix(f"{code}-") + _mark(system)
            scores[name][code] = system["mean"]["spearman"]
            marks[code] = language
        for name, published in task["published_by_language"].items():
            if code in published:
                scores[f"published: {name}"][code] = published[code]
    rows = [["", *marks.values(), "mean"]]
    for name in sorted(scores, key=lambda name: name.startswith("published")):
        own = [scores[name].get(code) for code in marks]
        known = [score for score in own if score is not None]
        mean = f"{fmean(known):.3f}" if len(known) == len(own) else ""
        rows.append([name, *("" if score is None else f"{score:.3f}" for score in own), mean])
    return markdown_table(rows)


def page(reports: Path, folder: Path) -> str:
    """Write a section for each report, with a link to it from `folder`."""
    parts = ["# The paper's figures and ours"]
    for file in sorted(reports.glob("*/report.json")):
        link = Path(os.path.relpath(file.with_suffix(".html"), folder)).as_posix()
        parts.append(f"## [{file.parent.name}]({link})")
        tasks = read_json(file)["tasks"]
        if all(len(task["languages"]) == 1 for task in tasks):
            parts.append(table_of_languages(tasks))
            continue
        for task in tasks:
            parts += [f"{task['task']}, {task['rows']:,} {task['split']} rows:", table_of_systems(task)]
    if any("†" in part for part in parts):
        parts.append(STAND_IN_NOTE)
    return "\n\n".join(parts) + "\n"


def main(argv: Sequence[str]) -> None:
    reports, target = map(Path, argv)
    text = page(reports, target.parent)
    target.write_text(text, "utf-8")
    print(f"{text}\nWrote {target}.")


if __name__ == "__main__":
    main(sys.argv[1:])
