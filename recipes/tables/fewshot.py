"""The tables of the few-shot classifier."""

from statistics import fmean

from recipes.tables.files import RECIPES, Table, mean_and_deviation, stored


def fewshot_accuracy() -> Table:
    cases = [
        (f"{task}-{size}", task, size, "macro_f1") for task in ("takeaway", "sst2") for size in ("16", "64", "500")
    ]
    cases += [(f"banking77-{size}", "Banking77", f"{size} a class", "accuracy") for size in (5, 10)]
    cases += [("eprstmt", "eprstmt", "32", "accuracy"), ("tnews", "tnews", "240", "accuracy")]
    cases += [("goemotions", "GoEmotions", "2,000", metric) for metric in ("micro_f1", "macro_f1")]
    table = [["data", "labels", "metric", "fewshot", "logistic regression"]]
    for name, title, labels, metric in cases:
        draws = stored("fewshot", f"accuracy-{name}")["draws"]
        scores = [
            mean_and_deviation([100 * draw[system][metric] for draw in draws], 1) for system in ("fewshot", "baseline")
        ]
        table.append([title, labels, metric.replace("_f1", "-F1"), *scores])
    return table


def fewshot_review() -> Table:
    table = [["data", "suspects: precision", "recall", "labels", "accuracy by rank", "at random", "interval holds"]]
    for path in sorted((RECIPES / "fewshot" / "results").glob("review-*.json")):
        found = stored("fewshot", path.stem)
        suspects = [f"{fmean(draw[key] for draw in found['suspects']):.2f}" for key in ("precision", "recall")]
        orders = [found["by_rank"], found["at_random"]]
        last = [mean_and_deviation([100 * draw[-1] for draw in order["accuracy"]], 1) for order in orders]
        covered = "; ".join(f"{sum(order['covered'])} of {len(order['covered'])}" for order in orders)
        labels = found["labels_a_round"] * len(found["by_rank"]["accuracy"][0])
        table.append([path.stem.removeprefix("review-"), *suspects, str(labels), *last, covered])
    return table


def against_setfit() -> Table:
    table = [["data and labels", "fewshot", "SetFit", "seconds: fewshot", "SetFit"]]
    for path in sorted((RECIPES / "fewshot" / "results").glob("against_setfit-*.json")):
        draws = stored("fewshot", path.stem)["draws"]
        systems = [[draw[system] for draw in draws] for system in ("fewshot", "setfit")]
        scores = [mean_and_deviation([100 * draw["macro_f1"] for draw in system], 1) for system in systems]
        seconds = [f"{fmean(draw['seconds'] for draw in system):.0f}" for system in systems]
        table.append([path.stem.removeprefix("against_setfit-"), *scores, *seconds])
    return table
