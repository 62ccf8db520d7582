"""The tables of labelling and of the few-shot classifier."""

from statistics import fmean

from recipes.tables.files import Table, mean_and_deviation, stored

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
METRICS = {"takeaway": ["macro_f1"], "sst2": ["macro_f1"], "GoEmotions": ["micro_f1", "macro_f1"]}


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
    table = [["data", "labels", "fewshot: macro-F1", "SetFit: macro-F1", "fewshot: seconds", "SetFit: seconds"]]
    for case in ("takeaway-16", "sst2-16", "banking77-5"):
        name = f"against_setfit-{case}"
        scores = [percent(name, system, "macro_f1") for system in systems]
        seconds = [f"{fmean(over_draws(name, system, 'seconds')):.0f}" for system in systems]
        table.append([*CASES[case], *scores, *seconds])
    return table


def suspects() -> Table:
    table = [["data", "precision of `suspect`", "recall of `suspect`"]]
    for data in ("takeaway", "Banking77"):
        draws = stored("fewshot", f"review-{data.lower()}")["suspects"]
        table.append([data, *(f"{fmean(draw[key] for draw in draws):.2f}" for key in ("precision", "recall"))])
    return table


def rounds() -> Table:
    table = [["data", "labels", "rows chosen", "accuracy of the sheet", "rounds in which the 95% interval held"]]
    for data in ("takeaway", "Banking77"):
        found = stored("fewshot", f"review-{data.lower()}")
        for order, title in {"by_rank": "by `label_next`", "at_random": "at random"}.items():
            draws, covered = found[order]["accuracy"], found[order]["covered"]
            labels = found["labels_a_round"] * len(draws[0])
            last = mean_and_deviation([100 * draw[-1] for draw in draws], 1)
            table.append([data, str(labels), title, last, f"{sum(covered)} of {len(covered)}"])
    return table
