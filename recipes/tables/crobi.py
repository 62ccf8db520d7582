"""The tables of Sentence-CROBI."""

from recipes.tables.files import Table, figure, runs, stored

PAIRS_HEADER = ["", "runs", "dev accuracy", "test accuracy", "test F1"]


def pairs_row(title: str, name: str, rival: str = "", group: str = "crobi") -> list[str]:
    metrics = (f"eval_{rival}accuracy", f"test_{rival}accuracy", f"test_{rival}f1")
    return [
        title,
        "" if rival else str(len(runs(group, name))),
        *(figure(group, name, key, digits=2) for key in metrics),
    ]


def ensemble_row(title: str, group: str, report: str, name: str) -> list[str]:
    (task,) = stored(group, f"{report}.report")["tasks"]
    ensemble = next(system for system in task["systems"] if system["name"] == name)
    scores = (f"{100 * ensemble['mean'][key]:.2f}" for key in ("validation_accuracy", "accuracy", "f1"))
    return [title, str(ensemble["members"]), *scores]


def mrpc() -> Table:
    mixed = "paper-cpu/mrpc-mixed-ensemble"
    return [
        PAIRS_HEADER,
        pairs_row("CROBI at the paper's size", "paper-cpu/mrpc-crobi"),
        pairs_row("the same from roberta-large-mnli", "paper-cpu/mrpc-crobi+large-mnli"),
        pairs_row("that with `--reuse_head --learning_rate 1e-5`", "paper-cpu/mrpc-crobi+large-mnli-reused-head"),
        ensemble_row("ensemble of the first row and the second's seed 2", "crobi", mixed, "large"),
        ensemble_row("the same with the preset's CROBI after PAWS", "crobi", mixed, "with-mrpc-crobi-after-paws-seed1"),
        pairs_row("CROBI, `--preset cpu`", "mrpc-crobi"),
        pairs_row("its cross-encoder alone", "mrpc-cross"),
        pairs_row("CROBI on distilroberta-base and MiniLM, 3 epochs at 3e-5", "mrpc-crobi+distilroberta"),
        pairs_row("majority class", "mrpc-cross", "majority_"),
        ["published: CROBI", "5", "", "89.09", "91.88"],
        ["published: its ensemble", "15", "", "91.07", "93.35"],
    ]


def comparison_systems() -> Table:
    return [
        PAIRS_HEADER,
        pairs_row("nli-deberta-v3-small, the preset's cross-encoder", "mrpc-cross"),
        pairs_row("ModernBERT-base", "mrpc-modernbert"),
        pairs_row("albert-base-v2", "mrpc-albert"),
    ]


def chains() -> Table:
    return [
        PAIRS_HEADER,
        pairs_row("the preset's CROBI", "mrpc-crobi"),
        pairs_row("after PAWS", "mrpc-crobi-after-paws"),
        pairs_row("CROBI on two distilroberta-base", "mrpc-crobi+plain-encoders"),
        pairs_row("after MNLI", "mrpc-crobi-after-mnli+plain-encoders"),
    ]


def smart() -> Table:
    return [
        PAIRS_HEADER,
        pairs_row("six epochs with SMART", "mrpc-cross-smart+6-epochs"),
        pairs_row("the same with `--smart_momentum 0.99`", "mrpc-cross-smart+6-epochs-short-average"),
        pairs_row("six epochs without SMART", "mrpc-cross+6-epochs"),
        pairs_row("the preset's three epochs", "mrpc-cross"),
    ]


def student() -> Table:
    return [
        PAIRS_HEADER,
        pairs_row("teacher", "paper-cpu/mrpc-crobi"),
        pairs_row("student", "mrpc-cross+student"),
        pairs_row("control: labels alone, with as many steps", "mrpc-cross+control"),
        pairs_row("labels alone, for the preset's three epochs", "mrpc-cross"),
    ]


def chinese_cosine_row() -> list[str]:
    results = stored("crobi", "bq-cosine")["results"]
    scores = (f"{100 * results[key]:.2f}" for key in ("eval_accuracy", "test_accuracy", "test_f1"))
    return ["BQ: multilingual MiniLM's cosine, with a fitted threshold", "", *scores]


def preset_tasks() -> Table:
    return [
        PAIRS_HEADER,
        pairs_row("QQP: CROBI, 15,000 pairs", "qqp-crobi"),
        pairs_row("QQP: majority class", "qqp-crobi", "majority_"),
        pairs_row("PAWS: CROBI, 7,000 pairs", "paws-crobi"),
        pairs_row("PAWS: CROBI, 2,000 pairs", "paws-crobi+2000"),
        pairs_row("PAWS: majority class", "paws-crobi+2000", "majority_"),
        pairs_row("BQ: CROBI, 7,020 pairs", "bq-crobi"),
        chinese_cosine_row(),
    ]


def few_pairs() -> Table:
    random_head = "with `--reuse_head false`"
    rows = [
        ("MRPC, accuracy: CROBI", "mrpc-crobi+300", "accuracy"),
        ("with `--metric_for_best_model loss`", "mrpc-crobi+300-lowest-loss", "accuracy"),
        ("with that and `--reuse_head false`", "mrpc-crobi+300-random-head-lowest-loss", "accuracy"),
        ("STS-B, Spearman: CROBI", "stsb-crobi+300", "spearman"),
        (random_head, "stsb-crobi+300-random-head", "spearman"),
        ("MNLI, accuracy: CROBI", "mnli-crobi+300", "accuracy"),
        (random_head, "mnli-crobi+300-random-head", "accuracy"),
        ("its cross-encoder before training", "mnli-cross+untrained", "accuracy"),
    ]
    table = [["", "dev", "test"]]
    for title, name, metric in rows:
        table.append([title, *(figure("crobi", name, f"{split}_{metric}") for split in ("eval", "test"))])
    return table


def mrpc_minilms() -> Table:
    rows = {"CROBI": "crobi", "its cross-encoder alone": "cross", "its bi-encoder alone": "bi"}
    return [PAIRS_HEADER, *(pairs_row(title, f"minilms/mrpc-{name}") for title, name in rows.items())]


def _paired_tests(report: str, first_seed: int) -> Table:
    table = [["A", "B", "A − B", "95% interval", "bootstrap p", f"McNemar p, seed {first_seed}", "Wilcoxon p"]]
    for test in stored("crobi", f"{report}.report")["tasks"][0]["comparisons"]:
        low, high, difference = (
            f"{100 * value:+.2f}" for value in (*map(test["bootstrap"].get, ("low", "high")), test["difference"])
        )
        p_values = (f"{test[kind]['p_holm']:.2g}" for kind in ("bootstrap", "mcnemar", "wilcoxon"))
        table.append([test["first"], test["second"], difference, f"{low} to {high}", *p_values])
    return table


def ablation() -> Table:
    return _paired_tests("minilms/ablation", first_seed=1)


def preset_ablation() -> Table:
    return _paired_tests("ablation", first_seed=2)


def paper_size() -> Table:
    return [["peak memory, GB"], [figure("crobi", "paper-size", "train_peak_memory_gb", scale=1)]]
