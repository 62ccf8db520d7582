"""The tables of labelling and of the few-shot classifier."""

from statistics import fmean
from typing import Any

from recipes.tables.files import RECIPES, Table, cost, mean_and_deviation, stored

RESULTS = RECIPES / "fewshot" / "results"

# The data and the labels, by the end of a result file's name.
CASES = {
    "takeaway-16": ("takeaway", "16"),
    "takeaway-64": ("takeaway", "64"),
    "takeaway-500": ("takeaway", "500"),
    "sst2-16": ("sst2", "16"),
    "sst2-64": ("sst2", "64"),
    "sst2-500": ("sst2", "500"),
    "banking77-5": ("Banking77", "5 a class"),
    "banking77-10": ("Banking77", "10 a class"),
    "eprstmt": ("eprstmt", "32"),
    "tnews": ("tnews", "240"),
    "goemotions": ("GoEmotions", "2,000"),
}
SHEETS = {
    "clinc_cards": "clinc_cards",
    "clinc_cards_clean": "clinc_cards without strays",
    "atis": "ATIS",
    "counterfactual": "counterfactual",
    "takeaway": "takeaway",
    "sst2": "sst2",
    "tnews": "tnews",
    "banking77": "Banking77",
}
RANDOM_SHEETS = [task for task in SHEETS if task != "clinc_cards_clean"]
HARD = ("tnews", "banking77")  # which have too many classes for 50 labels
PRECISIONS = (0.95, 0.9, 0.8)
METRICS = {"takeaway": ["macro_f1"], "sst2": ["macro_f1"], "GoEmotions": ["micro_f1", "macro_f1"]}
LARGE_JOBS = {
    "first_round": "first round",
    "next_round": "next round",
    "every_row": "`--estimate_easy_rows false`",
    "release": "the release",
}


def over_draws(name: str, system: str, metric: str) -> list[float]:
    return [draw[system][metric] for draw in stored("fewshot", name)["draws"]]


def percent(name: str, system: str, metric: str) -> str:
    return mean_and_deviation([100 * score for score in over_draws(name, system, metric)], 1)


def accuracy() -> Table:
    table = [["data", "labels", "metric", "fewshot", "logistic regression"]]
    for case, (data, labels) in CASES.items():
        for metric in METRICS.get(data, ["accuracy"]):
            scores = [percent(f"accuracy-{case}", system, metric) for system in ("fewshot", "baseline")]
            table.append([data, labels, metric.replace("_f1", "-F1"), *scores])
    return table


def against_setfit() -> Table:
    systems = ("fewshot", "setfit")
    header = ["data", "labels", "rows", "draws", "pairlab: macro-F1", "SetFit: macro-F1"]
    table = [[*header, "pairlab: seconds", "SetFit: seconds", "times as fast", "hardware"]]
    for case in ("takeaway-16", "sst2-16", "banking77-5"):
        name = f"against_setfit-{case}"
        if not (RESULTS / f"{name}.json").is_file():
            continue
        found = stored("fewshot", name)
        scores = [percent(name, system, "macro_f1") for system in systems]
        ours, theirs = (fmean(over_draws(name, system, "seconds")) for system in systems)
        sizes = [f"{found['unlabelled']:,}", str(len(found["draws"]))]
        times = [f"{ours:.0f}", f"{theirs:.0f}", f"{theirs / ours:.1f}"]
        table.append([*CASES[case], *sizes, *scores, *times, found["hardware"]])
    return table


def large_sheets() -> Table:
    table = [["sheet", "job", "easy rows", "accuracy", "macro-F1", "seconds", "GB", "times as fast as the release"]]
    for path in sorted(RESULTS.glob("large_sheet-*.json")):
        found = stored("fewshot", path.stem)
        sheet = f"{found['data']}: {found['rows']:,} rows, {found['labelled']} labels; {found['hardware']}"
        release = found["jobs"].get("release")
        for name, job in found["jobs"].items():
            scores = [f"{100 * job[metric]:.1f}" for metric in ("accuracy", "macro_f1")]
            costs = ["", ""] if name == "every_row" else cost(job)  # it finds some vectors cached, and not others
            ratio = f"{release['seconds'] / job['seconds']:.1f}" if release and name == "first_round" else ""
            table.append([sheet, LARGE_JOBS[name], f"{job['easy_rows'] / found['rows']:.0%}", *scores, *costs, ratio])
            sheet = ""
    return table


def random_labels() -> Table:
    table = [["data", "labels", "fewshot", "logistic regression"]]
    for task in RANDOM_SHEETS:
        for size in (200,) if task in HARD else (50, 200):
            scores = [
                percent(f"accuracy-{task}-random{size}", system, "macro_f1") for system in ("fewshot", "baseline")
            ]
            table.append([SHEETS[task], str(size), *scores])
    return table


def untuned() -> Table:
    table = [["film: labels", "metric", "fewshot", "logistic regression", "TF-IDF"]]
    for size in (50, 200):
        for metric in ("macro_f1", "accuracy"):
            scores = [percent(f"accuracy-film-random{size}", one, metric) for one in ("fewshot", "baseline", "tfidf")]
            table.append([str(size), metric.replace("_f1", "-F1"), *scores])
    return table


def _draws(task: str) -> list[list[dict[str, Any]]]:
    return [draw["rounds"] for draw in stored("fewshot", f"rounds-{task}")["draws"]]


def _held(outcomes: list[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)}" if outcomes else "none made"


def claims() -> Table:
    table = [["sheet", "accuracy in its interval", "shares in theirs", *(f"accept at {one:.0%}" for one in PRECISIONS)]]
    for task, title in SHEETS.items():
        rounds = [one for draw in _draws(task) for one in draw if one["estimate"]]
        shares = sum(one["shares_held"][0] for one in rounds) / sum(one["shares_held"][1] for one in rounds)
        row = [
            title,
            _held([one["estimate"][1] <= one["accuracy"] <= one["estimate"][2] for one in rounds]),
            f"{shares:.0%}",
        ]
        for precision in PRECISIONS:
            counts = [one[f"accepted_{precision}"] for one in rounds]
            row.append(_held([right >= precision * accepted for accepted, right in counts if accepted]))
        table.append(row)
    return table


def worst_case() -> Table:
    table = [["target", "rounds that miss it", "at the worst size of sample", "sheets with a miss in ten rounds"]]
    for precision, missed in stored("fewshot", "worst_case-1000")["missed"].items():
        rates = fmean(missed["each_round"]), max(missed["each_round"]), missed["any_round"]
        table.append([f"{float(precision):.0%}", *(f"{rate:.1%}" for rate in rates)])
    return table


def after_200_labels() -> Table:
    table = [
        [
            "sheet",
            "model's rows right",
            "accepted at 95%",
            "at 90%",
            "at 80%",
            "whole sheet right",
            "with random labels",
            "its macro-F1",
            "with random labels",
        ]
    ]
    for task, title in SHEETS.items():
        rounds = [one for draw in _draws(task) for one in draw if one["labels"] == 200]
        accepted = [
            fmean(one[f"accepted_{precision}"][0] / one["unlabelled"] for one in rounds) for precision in PRECISIONS
        ]
        row = [title, f"{fmean(one['accuracy'] for one in rounds):.1%}", *(f"{one:.0%}" for one in accepted)]
        for key in ("sheet_accuracy", "macro_f1"):
            at_random = fmean(draw[f"{key}_at_random"] for draw in stored("fewshot", f"rounds-{task}")["draws"])
            row += [f"{fmean(one[key] for one in rounds):.1%}", f"{at_random:.1%}"]
        table.append(row)
    return table


def unfamiliar() -> Table:
    draws = stored("fewshot", "strays-clinc_cards")["draws"]
    kinds = {
        "stray_far": "far strays",
        "left_out": "the class left out",
        "stray_near": "near strays",
        "rest": "the rest",
    }
    return [
        ["", *kinds.values()],
        ["marked unfamiliar", *(f"{fmean(draw[kind] for draw in draws):.1%}" for kind in kinds)],
    ]


def from_names() -> Table:
    found = stored("fewshot", "strays-clinc_cards")["from_names"]
    return [
        ["", "accuracy", "mean confidence"],
        ["ten class names", f"{found['accuracy']:.1%}", f"{found['confidence']:.2f}"],
    ]


def suspects() -> Table:
    table = [["data", "precision of `suspect`", "recall of `suspect`"]]
    for task in ("takeaway", "banking77"):
        draws = stored("fewshot", f"suspects-{task}")["draws"]
        table.append([SHEETS[task], *(f"{fmean(draw[key] for draw in draws):.2f}" for key in ("precision", "recall"))])
    return table
