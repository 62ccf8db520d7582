"""The tables of Sentence-CROBI."""

from functools import cache
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Any

from pairlab.evaluation.published import CROBI_TABLES
from pairlab.evaluation.report.content import Options, Section, build_sections
from pairlab.evaluation.report.files import load_runs
from pairlab.evaluation.significance import signed_rank_test
from recipes.tables.files import RECIPES, Table, figure, runs, stored

HEADER = ["model", "runs", "dev accuracy", "test accuracy", "test F1"]
PARAPHRASE = "equivalent"
CHOSEN_RUNS = ("mrpc-crobi-seed*", "mrpc-crobi-after-paws-seed*")
# The paper's Figure 4. Rows are the labels and columns the answers, each with the paraphrases first.
PUBLISHED_CONFUSION = [[1081, 66], [88, 490]]
# The paper's Table 6: Wilcoxon's p on MRPC, for CROBI against each system.
PUBLISHED_WILCOXON = {
    "ALBERT": 0.0625,
    "ERNIE": 0.8125,
    "StructBERT": 0.0625,
    "RoBERTa SMART": 0.3125,
    "MT-DNN SMART": 0.0625,
}
# The test pairs that the paper's Tables 8 and 9 quote.
PUBLISHED_FALSE_POSITIVES = ("749900_749726", "1657996_1657704", "44397_44620", "2287353_2287336", "1703392_1703451")
PUBLISHED_FALSE_NEGATIVES = ("2453843_2453998", "197693_197750", "1596213_1596237", "1401946_1401697", "864267_864579")


@cache
def _report_on(*patterns: str, together: bool = False) -> Section:
    """Score and compare the paper-size runs whose files of probabilities fit the patterns, as `pairlab report` does.

    The report ends with the ensemble of each system's seeds, and then, if `together`, with that of all the runs.
    """
    folder = RECIPES / "crobi/results/paper-cpu"
    files = [file for pattern in patterns for file in sorted(folder.glob(f"{pattern}.csv"))]
    options = Options(Path("not written"), ensembles={"all": patterns} if together else {})
    (section,) = build_sections(load_runs(files), options)
    return section


def _scores(name: str, baseline: str = "") -> list[str]:
    metrics = (f"eval_{baseline}accuracy", f"test_{baseline}accuracy", f"test_{baseline}f1")
    return [figure("crobi", name, metric, digits=2) for metric in metrics]


def recorded_rows(names: dict[str, str]) -> Table:
    """Make a row for each title whose result files exist."""
    table = []
    for title, name in names.items():
        if found := runs("crobi", name):
            table.append([title, str(len(found)), *_scores(name)])
    return table


def _majority_row(name: str) -> list[str]:
    return ["the majority class", "", *_scores(name, "majority_")]


def _published_row(task: str, table: str, system: str, count: str = "") -> list[str]:
    accuracy, f1 = CROBI_TABLES[task, table][system]
    return [f"published: {system}", count, "", f"{accuracy:.2f}", f"{f1:.2f}"]


def _mixed_ensemble() -> Any:
    """Look up the ensemble of mrpc_mixed_ensemble.sh that is best on dev."""
    (task,) = stored("crobi", "paper-cpu/mrpc-mixed-ensemble.report")["tasks"]
    return next(system for system in task["systems"] if system["name"] == "with-mrpc-crobi-after-paws-seed1")


def _seed_ensemble(system: str) -> Any:
    """Score the ensemble of a system's seeds at the paper's size."""
    return _report_on(f"mrpc-{system}-seed*").summary["systems"][-1]


def chosen_ensemble() -> Any:
    """Score the ensemble that is best on dev."""
    return _report_on(*CHOSEN_RUNS, together=True).summary["systems"][-1]


def _ensemble_row(title: str, ensemble: Any) -> list[str]:
    scores = [f"{100 * ensemble['mean'][key]:.2f}" for key in ("validation_accuracy", "accuracy", "f1")]
    return [title, str(ensemble["members"]), *scores]


def single_models() -> Table:
    ours = {
        "ours: Sentence-CROBI": "paper-cpu/mrpc-crobi",
        "ours: roberta-large without a bi-encoder": "paper-cpu/mrpc-cross",
    }
    published = [_published_row("mrpc", "Table 5", system, "5") for system in CROBI_TABLES["mrpc", "Table 5"]]
    return [HEADER, *recorded_rows(ours), *published, _majority_row("mrpc-cross-seed1")]


def ensembles() -> Table:
    members = {
        "ours: CROBI after PAWS": "paper-cpu/mrpc-crobi-after-paws",
        "ours: CROBI from roberta-large-mnli": "paper-cpu/mrpc-crobi+large-mnli",
        "ours: CROBI from roberta-large-mnli and its head, at 1e-5": "paper-cpu/mrpc-crobi+large-mnli-reused-head",
    }
    return [
        HEADER,
        _ensemble_row("ours: ensemble of CROBI's seeds and CROBI after PAWS", chosen_ensemble()),
        _published_row("mrpc", "Table 2", "Sentence-CROBI ensemble", "15"),
        _ensemble_row("ours: ensemble of CROBI's seeds", _seed_ensemble("crobi")),
        _ensemble_row("ours: ensemble of two paper-size CROBIs and a small one", _mixed_ensemble()),
        _ensemble_row("ours: ensemble of roberta-large's seeds", _seed_ensemble("cross")),
        *recorded_rows(members),
    ]


def confusion() -> Table:
    (ours,) = chosen_ensemble()["runs"]
    table = [["model", "true positives", "false negatives", "false positives", "true negatives"]]
    matrices = {"ours: the best ensemble on dev": ours["confusion"], "published: the ensemble": PUBLISHED_CONFUSION}
    for title, (paraphrases, others) in matrices.items():
        table.append([title, *(f"{count:,}" for count in (*paraphrases, *others))])
    return table


def wilcoxon() -> Table:
    """Test each two of the paper-size systems that have several seeds, on the seeds that they share."""
    systems = {"CROBI": "crobi", "roberta-large": "cross", "CROBI from roberta-large-mnli": "crobi+large-mnli"}
    scores = {
        title: [100 * run["test_accuracy"] for run in runs("crobi", f"paper-cpu/mrpc-{name}")]
        for title, name in systems.items()
    }
    table = [["first system", "second system", "seeds", "the first's gain on test", "Wilcoxon p"]]
    for first, second in combinations(systems, 2):
        seeds = min(len(scores[first]), len(scores[second]))
        ours, theirs = scores[first][:seeds], scores[second][:seeds]
        p = signed_rank_test(ours, theirs).p
        table.append([f"ours: {first}", second, str(seeds), f"{fmean(ours) - fmean(theirs):+.2f}", f"{p:g}"])
    published = CROBI_TABLES["mrpc", "Table 5"]
    for second, p in PUBLISHED_WILCOXON.items():
        gain = published["Sentence-CROBI"][0] - published[second][0]
        table.append(["published: CROBI", second, "5", f"{gain:+.2f}", f"{p:g}"])
    return table


def errors() -> Table:
    """List the first five errors of each kind, as the paper does, and our answers to the paper's own."""
    report = _report_on(*CHOSEN_RUNS, together=True)
    ensemble = report.new_ensembles[-1]
    records = {record["id"]: record for record in report.records[ensemble]}
    wrong = [record for record in records.values() if record["prediction"] != record["label"]]
    columns = {
        "our false positives": [record["id"] for record in wrong if record["label"] != PARAPHRASE][:5],
        "the paper's false positives": list(PUBLISHED_FALSE_POSITIVES),
        "our false negatives": [record["id"] for record in wrong if record["label"] == PARAPHRASE][:5],
        "the paper's false negatives": list(PUBLISHED_FALSE_NEGATIVES),
    }
    table = [list(columns)]
    for pairs in zip(*columns.values(), strict=True):
        table.append([f"{pair}: {records[pair]['probabilities'][PARAPHRASE]:.2f}" for pair in pairs])
    return table


def qqp() -> Table:
    ours = recorded_rows({"ours: the CPU preset's CROBI, from 15,000 pairs": "qqp-crobi"})
    return [HEADER, *ours, _published_row("qqp", "Table 3", "Sentence-CROBI ensemble"), _majority_row("qqp-crobi")]


def paws() -> Table:
    ours = {
        "ours: the CPU preset's CROBI, from 7,000 pairs": "paws-crobi",
        "ours: the CPU preset's CROBI, from 2,000 pairs": "paws-crobi+2000",
    }
    published = _published_row("paws", "Table 4", "Sentence-CROBI", "5")
    return [HEADER, *recorded_rows(ours), published, _majority_row("paws-crobi+2000")]


def by_seed() -> Table:
    table = [["seed", "CROBI: dev", "roberta-large: dev", "CROBI: test", "roberta-large: test", "CROBI's gain on test"]]
    for seed in (1, 2, 3):
        both = [stored("crobi", f"paper-cpu/mrpc-{system}-seed{seed}")["results"] for system in ("crobi", "cross")]
        dev = [100 * run["eval_accuracy"] for run in both]
        test = [100 * run["test_accuracy"] for run in both]
        table.append([str(seed), *(f"{score:.2f}" for score in (*dev, *test)), f"{test[0] - test[1]:+.2f}"])
    return table


def paired_tests() -> Table:
    reports = {
        "the paper's": _report_on("mrpc-cross-seed*", "mrpc-crobi-seed*").summary,
        "the CPU preset's": stored("crobi", "ablation.report")["tasks"][0],
    }
    table = [["encoders", "CROBI's gain on test", "95% interval", "bootstrap p", "McNemar p", "Wilcoxon p"]]
    for title, report in reports.items():
        (test,) = report["comparisons"]
        sign = 100 if test["first"] == "crobi" else -100  # a report gives the first system less the second
        low, high = sorted(sign * test["bootstrap"][end] for end in ("low", "high"))
        p_values = [f"{test[kind]['p']:.2g}" for kind in ("bootstrap", "mcnemar", "wilcoxon")]
        table.append([title, f"{sign * test['difference']:+.2f}", f"{low:+.2f} to {high:+.2f}", *p_values])
    return table


def chinese() -> Table:
    ours = {
        "CROBI on bert-base-chinese and multilingual MiniLM": "bq-crobi",
        "CROBI on bert-base-chinese and multilingual MiniLM, with `--symmetric`": "bq-crobi+symmetric",
        "CROBI on bert-base-chinese and multilingual MPNet, with `--symmetric`": "bq-crobi+symmetric-mpnet",
        "CROBI on mDeBERTa-v3-base-mnli-xnli and multilingual MiniLM": "bq-crobi+mdeberta",
    }
    (task,) = stored("crobi", "chinese.report")["tasks"]
    ensemble = _ensemble_row("ensemble of the three on bert-base-chinese", task["systems"][-1])
    cosine = ["multilingual MiniLM's cosine, with a fitted threshold", "", *_scores("bq-cosine")]
    return [HEADER, *recorded_rows(ours), ensemble, cosine]
